"""Runs the pipeline in a worker process, so that even a kill is reported with its cause."""

import json
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from starwise.core.errors import StarwiseError
from starwise.core.home import Home
from starwise.core.subprocesses import build_module_command, run_supervised
from starwise_flows.failures import LockTimeoutError, ServiceUnavailableError
from starwise_flows.state import lock
from starwise_flows.state.run_state import RunStatus

_SHUTDOWN_TIMEOUT_SECONDS = 5  # for the worker to close its MLflow and Prefect runs


def supervise_run(
    home: Home, datasets: Sequence[str], options: dict[str, Any], context_path: Path | None = None
) -> Iterator[RunStatus]:
    """Run the pipeline in a worker process, and yield each dataset's status as it finishes.

    Args:
        home: The home to run in.
        datasets: The datasets to run; by default those that `select_datasets` selects.
        options: The fields of `RunOptions`.
        context_path: For a scheduled run, a file with its pickled Prefect context. Such a run
            waits for the home's lock instead of failing.

    Raises:
        StarwiseError: The worker failed as a whole or was killed. It carries the exit code.
    """
    request = {"datasets": datasets, "options": options, "context_path": context_path}
    command = build_module_command(
        "starwise_flows.runtime.worker", home.root, json.dumps(request, default=str)
    )
    with (
        run_supervised(command, stdout=subprocess.PIPE) as worker,
        _forward_signals(worker) as received_signals,
    ):
        for line in worker.stdout or ():
            message = json.loads(line)
            if "error" in message:
                raise _create_error(message["error"], message["exit_code"])
            yield RunStatus(**message)
        worker.wait()
    if worker.returncode == 0:
        return
    if received_signals:
        error = _create_error(
            f"The run was stopped by {received_signals[0].name}.", 128 + received_signals[0]
        )
    elif worker.returncode < 0:
        signal_name = signal.Signals(-worker.returncode).name
        error = ServiceUnavailableError(
            f"The run was killed by {signal_name}, as happens when memory runs out."
        )
    else:
        error = StarwiseError("The run ended on an unexpected error.")
    with suppress(LockTimeoutError), lock.acquire_lock(home, "run"):
        lock.recover_interrupted_runs(home, str(error), error.exit_code)
    raise _create_error(f"{error} The last good results are still published.", error.exit_code)


def _create_error(message: str, exit_code: int) -> StarwiseError:
    error = StarwiseError(message)
    error.exit_code = exit_code
    return error


@contextmanager
def _forward_signals(worker: subprocess.Popen[bytes]) -> Iterator[list[signal.Signals]]:
    """Interrupt `worker` on the first signal, and kill it on a second or after a timeout."""
    received_signals: list[signal.Signals] = []

    def stop_worker(number: int, _: object) -> None:
        worker.send_signal(signal.SIGKILL if received_signals else signal.SIGINT)
        received_signals.append(signal.Signals(number))
        signal.alarm(_SHUTDOWN_TIMEOUT_SECONDS)

    handled_signals = (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)
    previous_handlers = [signal.signal(number, stop_worker) for number in handled_signals]
    try:
        yield received_signals
    finally:
        signal.alarm(0)
        for number, handler in zip(handled_signals, previous_handlers, strict=True):
            signal.signal(number, handler)
