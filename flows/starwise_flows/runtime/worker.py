"""The process that executes a manual or scheduled run. It reports as JSON lines on stdout."""

import json
import os
import pickle
import signal
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import NoReturn

from starwise.core import progress
from starwise.core.home import Home
from starwise_flows import environment, failures
from starwise_flows.runtime.runner import run_datasets
from starwise_flows.state.plan import RunOptions


def main() -> NoReturn:
    """Run the request in `sys.argv`: the home, and the JSON that `supervise_run` passes."""
    messages = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    home, request = Home.locate(sys.argv[1]), json.loads(sys.argv[2])
    environment.configure_environment(home)
    progress.enable_display()
    signal.signal(signal.SIGINT, lambda *_: _abort_run(home))
    try:
        options = RunOptions.model_validate(request["options"])
        with _enter_parent_flow_run(context_path := request["context_path"]):
            for status in run_datasets(home, request["datasets"], options, bool(context_path)):
                print(json.dumps(asdict(status)), file=messages)
    except Exception as error:
        if not (cause := failures.explain_error(error, home)):
            raise
        print(json.dumps({"error": str(cause), "exit_code": cause.exit_code}), file=messages)
    _exit(0)


def _enter_parent_flow_run(context_path: str | None) -> AbstractContextManager[object]:
    """Make this process's flow runs subflows of the scheduled run that pickled its context."""
    if context_path is None:
        return nullcontext()
    from prefect.context import hydrated_context

    context = pickle.loads(Path(context_path).read_bytes())
    Path(context_path).write_bytes(b"")  # it may hold credentials, and a kill would leave the file
    return hydrated_context(context)


def _abort_run(home: Home) -> NoReturn:
    """Close the open records and exit. Unwinding would wait for every fit to finish."""
    if "starwise_flows.pipeline" in sys.modules:
        from starwise_flows.publishing import run_registry
        from starwise_flows.tracking import flow_runs
        from starwise_flows.tracking.store import TrackingStore

        with suppress(Exception):
            TrackingStore(home).close_open_runs(run_registry.read_runs(home))
            flow_runs.close_orphans(home)
    _exit(128 + signal.SIGINT)


def _exit(code: int) -> NoReturn:
    # The libraries' exit handlers take seconds, and wait for a server that has already stopped.
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    main()
