"""Compiling the programs in `stan/` once, and sampling from them."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from starwise.core import progress
from starwise.core.arrays import Floats
from starwise.core.errors import StarwiseError
from starwise.core.home import get_bundled_directory
from starwise.ordinal.stan.child_process import (
    ChildCallError,
    call_in_child,
    create_scratch_directory,
)
from starwise.ordinal.stan.toolchain import get_stan_directory, provision

_INCLUDE = re.compile(r"^[ \t]*#include[ \t]+(\S+)[ \t]*$", re.MULTILINE)
STANC_OPTIONS = {"O1": True}
# The data blocks bound every index. CmdStan's own switch for this would rebuild its main object.
CPP_OPTIONS = {"CXXFLAGS_NO_RANGE_CHECKS": "-DSTAN_NO_RANGE_CHECKS"}


@dataclass(frozen=True)
class StanFit:
    draws: dict[str, Floats]  # chains x draws x the variable's own shape
    divergences: int  # after warm-up
    gradient_count: int  # after warm-up
    cpu_seconds: float  # of the chains alone, warm-up included

    def merge_chains(self) -> dict[str, Floats]:
        """Return each variable's draws with the chains concatenated."""
        return {name: np.concatenate(chains) for name, chains in self.draws.items()}


def read_source(program: str | Path) -> str:
    """Return a file or a bundled program, such as `ordinal/pooled`, with includes expanded."""
    path = (
        program if isinstance(program, Path) else get_bundled_directory("stan") / f"{program}.stan"
    )
    return _INCLUDE.sub(
        lambda match: read_source(get_bundled_directory("stan") / match[1]),
        path.read_text(encoding="utf-8"),
    )


def get_executable_path(program: str | Path) -> Path:
    """Return the executable's path in the cache, keyed by source, flags and CmdStan."""
    cache_key_source = repr((read_source(program), STANC_OPTIONS, CPP_OPTIONS, provision().cmdstan))
    key = hashlib.sha256(cache_key_source.encode()).hexdigest()[:16]
    return get_stan_directory() / "programs" / key / Path(program).stem


def compile_program(program: str | Path) -> Path:
    """Compile `program` unless it is cached, and return the executable's path."""
    executable = get_executable_path(program)
    executable.parent.mkdir(parents=True, exist_ok=True)
    marker = executable.with_name("compiled")
    with FileLock(executable.with_name("lock")):
        if not (marker.exists() and executable.exists()):
            executable.with_suffix(".stan").write_text(read_source(program), encoding="utf-8")
            arguments = {
                "source": executable.with_suffix(".stan"),
                "stanc_options": STANC_OPTIONS,
                "cpp_options": {**CPP_OPTIONS, "CXX": provision().compiler},
            }
            label = f"Compiling Stan program {executable.name} (first use only)"
            with create_scratch_directory() as scratch, progress.track_step(label):
                _call_driver("compile_source", arguments, scratch, f"compile {executable.name}")
            marker.touch()
    return executable


def sample(
    program: str | Path,
    data: Mapping[str, Any],
    *,
    chains: int,
    warmup: int,
    draws: int,
    seed: int,
    inits: Mapping[str, Any] | None = None,
    variables: Sequence[str] | None = None,
    **options: Any,
) -> StanFit:
    """Run NUTS and return `variables`, or all. `options` go to CmdStanPy's `sample`.

    Raises:
        StarwiseError: CmdStan cannot be installed, or compilation or sampling fails.
    """
    executable = compile_program(program)
    options |= {"chains": chains, "iter_warmup": warmup, "iter_sampling": draws}
    arguments = {"executable": executable, "variables": variables, "seed": seed % 2**31, **options}
    label = f"Sampling {executable.name} in Stan"
    with (
        create_scratch_directory() as scratch,
        progress.track_step(label, chains * (warmup + draws)) as bar,
    ):
        np.savez(scratch / "data.npz", **data)
        np.savez(scratch / "inits.npz", **(inits or {}))
        _call_driver("sample", arguments, scratch, f"sample {executable.name}", advance=bar.advance)
        with np.load(scratch / "draws.npz") as archive:
            arrays = dict(archive)
    divergences, gradients = arrays.pop("divergent__").sum(), arrays.pop("n_leapfrog__").sum()
    return StanFit(arrays, int(divergences), int(gradients), float(arrays.pop("cpu_seconds__")))


def _call_driver(
    name: str, arguments: Mapping[str, Any], scratch: Path, action: str, **options: Any
) -> None:
    function = f"{__package__}.driver:{name}"
    try:
        call_in_child(function, arguments, scratch, environment=provision().environment, **options)
    except ChildCallError as error:
        raise StarwiseError(f"Stan could not {action}; run `starwise doctor`. {error}") from error
