"""One run at a time in a home, and the outcome of runs that ended early.

The operating system releases the lock of a process that dies.
"""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Literal

from filelock import FileLock, Timeout

from starwise.core.home import Home, write_atomically
from starwise.core.urls import redact_urls
from starwise_flows.environment import get_home_tag
from starwise_flows.failures import LockTimeoutError, ServiceUnavailableError, explain_error
from starwise_flows.publishing import recovery, run_registry
from starwise_flows.redaction import get_original_error, summarize_error
from starwise_flows.state import run_state
from starwise_flows.state.run_state import RunStatus

type LockName = Literal["run", "schedule"]

_KILLED_MESSAGE = "The run was killed, by a signal, a lack of memory or a power failure."
_LOCK_TIMEOUT_SECONDS = 2  # longer than `starwise status` holds the lock to test it
_locked_homes: set[Home] = set()


@contextmanager
def acquire_lock(home: Home, name: LockName, wait: bool = False) -> Iterator[None]:
    """Hold the lock `name`. Unless `wait`, raise `LockTimeoutError` if another process has it."""
    home.restrict_access()
    get_home_tag(home)  # records the home's path, by which a later copy is recognized
    try:
        held_lock = FileLock(home.state / f"{name}.lock").acquire(
            timeout=-1 if wait else _LOCK_TIMEOUT_SECONDS
        )
    except Timeout:
        message = f"Another {name} is using {home.root}: wait for it, or stop it."
        raise LockTimeoutError(message) from None
    with held_lock:
        yield


def is_locked(home: Home, name: LockName) -> bool:
    """Return whether any process holds the lock `name`."""
    if not home.state.exists():
        return False
    try:
        with FileLock(home.state / f"{name}.lock", blocking=False):
            return False
    except Timeout:
        return True


@contextmanager
def lock_and_recover(home: Home, wait: bool = False) -> Iterator[bool]:
    """Hold the run lock and recover the home. Yield whether files were quarantined.

    Inside another such block of this process, it does nothing.
    """
    if home in _locked_homes:
        yield False
        return
    with acquire_lock(home, "run", wait):
        has_quarantined = recover_interrupted_runs(home)
        _locked_homes.add(home)
        try:
            yield has_quarantined
        finally:
            _locked_homes.remove(home)


def recover_interrupted_runs(
    home: Home, message: str = _KILLED_MESSAGE, exit_code: int = ServiceUnavailableError.exit_code
) -> bool:
    """Recover the home, and end each run that is recorded as running. The caller holds the lock.

    Returns:
        Whether files were quarantined.
    """
    has_quarantined = recovery.recover_home(home)
    for status in run_state.read_statuses(home).values():
        if status.state == "running":
            run_state.write_status(home, resolve_interrupted_run(home, status, message, exit_code))
    return has_quarantined


def resolve_interrupted_run(
    home: Home,
    status: RunStatus,
    message: str = _KILLED_MESSAGE,
    exit_code: int = ServiceUnavailableError.exit_code,
) -> RunStatus:
    """Return `status` as published if its warehouse is in place, or else as failed."""
    current = run_registry.get_current_run(run_registry.read_runs(home), status.dataset)
    if current and current.run_id == status.run_id:
        return replace(status, state="published", stage=None)
    return status.to_failure(message, exit_code)


def record_failure(home: Home, dataset: str, error: Exception) -> RunStatus:
    """Record that `error` ended the run of `dataset`, at the stage that was last recorded.

    Returns:
        The status. Unlike the stored one, its message includes the error's notes.
    """
    error = get_original_error(error)
    if cause := explain_error(error, home):
        message = "\n".join([str(cause), *getattr(cause, "__notes__", [])])
    else:
        log = run_state.get_failure_log(home, dataset)
        with suppress(OSError):
            write_atomically(log, redact_urls("".join(traceback.format_exception(error))))
        message = f"{summarize_error(error)}: see {log}."
    status = run_state.read_statuses(home).get(dataset, RunStatus(dataset, "running"))
    exit_code = cause.exit_code if cause else 1
    status = resolve_interrupted_run(home, status, redact_urls(message), exit_code)
    run_state.write_status(home, status)
    return status
