"""The calls to CmdStanPy. They run in a child process, in a temporary working directory."""

import os
import re
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np

from starwise.ordinal.stan.child_process import report_progress

_ITERATION = re.compile(r"Iteration:\s+(\d+)")


def compile_source(source: str, stanc_options: dict[str, Any], cpp_options: dict[str, Any]) -> None:
    cmdstanpy.compile_stan_file(
        source, force=True, stanc_options=stanc_options, cpp_options=cpp_options
    )


def sample(executable: str, variables: Sequence[str] | None, **options: Any) -> None:
    """Sample `data.npz` from `inits.npz`, and write `variables` (or all) to `draws.npz`."""
    model = cmdstanpy.CmdStanModel(exe_file=executable)
    threading.Thread(target=_report_chain_progress, daemon=True).start()
    if "inv_metric" in options:
        options["inv_metric"] = np.array(options["inv_metric"])
    started = os.times()
    fit = model.sample(
        data=dict(np.load("data.npz")),
        inits=dict(np.load("inits.npz")) or None,
        output_dir="chains",
        refresh=10,
        show_progress=False,
        **options,
    )
    ended = os.times()
    method = fit.method_variables()
    arrays: dict[str, Any] = {
        "divergent__": method.get("divergent__", 0),
        "n_leapfrog__": method.get("n_leapfrog__", 0),
        "cpu_seconds__": sum(ended[2:4]) - sum(started[2:4]),
    }
    for name in variables or fit.metadata.stan_vars:
        draws = fit.stan_variable(name)
        arrays[name] = draws.reshape(fit.chains, len(draws) // fit.chains, *draws.shape[1:])
    np.savez("draws.npz", **arrays)


def _report_chain_progress() -> None:
    """CmdStanPy has no progress callback, but it copies each chain's console to a file."""
    reported_count = 0
    while True:
        time.sleep(0.5)
        consoles = (path.read_text(errors="replace") for path in Path("chains").glob("*stdout*"))
        iteration_count = sum(
            max(map(int, _ITERATION.findall(text)), default=0) for text in consoles
        )
        report_progress(iteration_count - reported_count)
        reported_count = iteration_count
