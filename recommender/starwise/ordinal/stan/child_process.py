"""Function calls in a supervised child process, whose compilers and chains end with the parent.

This also keeps CmdStanPy's changes to the environment and working directory out of the parent.
"""

import contextlib
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from starwise.core.errors import StarwiseError
from starwise.core.subprocesses import build_module_command, run_supervised

_ARGUMENTS_FILE = "arguments.json"
_PROGRESS_PREFIX = "starwise-advance "
_FAILURE_PREFIX = "starwise-failure "


class ChildCallError(StarwiseError):
    """The child's exception, or the end of its output if it crashed."""


@contextlib.contextmanager
def create_scratch_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="starwise-stan-", ignore_cleanup_errors=True) as name:
        yield Path(name)


def call_in_child(
    function: str,
    arguments: Mapping[str, Any],
    scratch: Path,
    *,
    environment: Mapping[str, str] | None = None,
    advance: Callable[[int], object] = lambda steps: None,
) -> None:
    """Call `module:function` with JSON `arguments`, in the working directory `scratch`.

    `environment` is added to the child's. `advance` receives the steps of `report_progress`.

    Raises:
        ChildCallError: The function raised, or the process crashed.
    """
    (scratch / _ARGUMENTS_FILE).write_text(json.dumps(arguments, default=str))
    last_line = ""
    with run_supervised(
        build_module_command(__name__, function),
        scratch_directories=[scratch],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=scratch,
        env={**os.environ, "TMPDIR": str(scratch), **(environment or {})},
    ) as child:
        for raw_line in child.stdout or ():
            line = raw_line.decode(errors="replace")
            if line.startswith(_PROGRESS_PREFIX):
                advance(int(line.removeprefix(_PROGRESS_PREFIX)))
            elif line.strip():
                last_line = line.removeprefix(_FAILURE_PREFIX).strip()
        child.wait()
    if child.returncode:
        raise ChildCallError(last_line or f"The process ended with status {child.returncode}.")


def report_progress(steps: int) -> None:
    """Advance the parent's progress bar by `steps`. It is called in the child."""
    os.write(sys.stdout.fileno(), f"{_PROGRESS_PREFIX}{steps}\n".encode())


def _run_function(function: str) -> int:
    arguments = json.loads(Path(_ARGUMENTS_FILE).read_text())
    try:
        pkgutil.resolve_name(function)(**arguments)
    except Exception as error:
        words = " ".join(traceback.format_exception_only(error)).split()
        print(f"\n{_FAILURE_PREFIX}{' '.join(words)[:1500]}", flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # py-rattler sometimes crashes while the interpreter shuts down, so skip that.
    os._exit(_run_function(sys.argv[1]))
