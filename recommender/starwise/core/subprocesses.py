"""Child processes that cannot outlive their parent, even one that receives SIGKILL.

Each child leads a process group, which includes its descendants: Stan's chains, Dask's workers. A
watchdog process, this module run as a program, kills the group when the child or its parent exits.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

_POLL_INTERVAL_SECONDS = 0.05
_TERMINATION_TIMEOUT_SECONDS = 5


def build_module_command(name: str, *arguments: object) -> list[str]:
    """Return the command that runs the module `name` in this interpreter."""
    # -P keeps the working directory off the import path.
    return [sys.executable, "-P", "-m", name, *map(str, arguments)]


@contextmanager
def run_supervised(
    command: Sequence[str], scratch_directories: Sequence[Path] = (), **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Run `command` in a new process group, and terminate the group when the block exits.

    Args:
        command: The program and its arguments.
        scratch: Directories that the watchdog deletes if this process is killed.
        options: Passed to `subprocess.Popen`.
    """
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, start_new_session=True, **options
    ) as child:
        watchdog = _start_watchdog(child.pid, os.getpid(), *scratch_directories)
        try:
            yield child
        finally:
            _terminate_group(child.pid)
            watchdog.kill()
            watchdog.wait()


def supervise_current_process() -> None:
    """Kill this process and its descendants when its parent, such as Prefect's runner, exits."""
    if os.getpgrp() != os.getpid():
        os.setsid()
    _start_watchdog(leader_pid=os.getpid(), parent_pid=os.getppid())


def _start_watchdog(leader_pid: int, parent_pid: int, *scratch: Path) -> subprocess.Popen[bytes]:
    command = build_module_command(__name__, leader_pid, parent_pid, *scratch)
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _is_alive(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _has_members(group_id: int) -> bool:
    for pid in psutil.pids():
        with suppress(OSError):
            if os.getpgid(pid) == group_id and _is_alive(pid):
                return True
    return False


def _terminate_group(group_id: int) -> None:
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group_id, signal_number)
        deadline = time.monotonic() + _TERMINATION_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            if not _has_members(group_id):
                return
            time.sleep(_POLL_INTERVAL_SECONDS)


def _run_watchdog(leader_pid: int, parent_pid: int, scratch: Sequence[str]) -> None:
    while _is_alive(leader_pid) and _is_alive(parent_pid):
        time.sleep(_POLL_INTERVAL_SECONDS)
    # No graceful shutdown: nothing reads the result, and the next run may be waiting for the lock.
    with suppress(ProcessLookupError):
        os.killpg(leader_pid, signal.SIGKILL)
    for directory in () if _is_alive(parent_pid) else scratch:
        shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    _run_watchdog(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
