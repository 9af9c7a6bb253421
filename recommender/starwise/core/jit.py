"""Compilation, caching and threading of numba kernels.

Kernels release the GIL and run on Python threads. numba's parallel mode takes several times longer
to compile, and its default thread pool aborts when two tasks use it at once.
"""

import ast
import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import cast

import numba

from starwise.core.home import compute_digest, get_cache_directory

# Every fast-math flag except nnan and ninf, which would remove the checks for NaN and infinity.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _find_imports(source: Path) -> set[Path]:
    """Return the files of this library that `source` imports at module level."""
    root = Path(inspect.getfile(sys.modules[__name__.partition(".")[0]])).parents[1]
    modules = []
    for node in ast.parse(source.read_bytes()).body:
        if isinstance(node, ast.Import):
            modules += [root.joinpath(*alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = source.parents[node.level - 1] if node.level else root
            parent = base.joinpath(*(node.module or "").split("."))
            modules += [parent, *(parent / alias.name for alias in node.names)]
    library = root / __name__.partition(".")[0]
    files = (file for path in modules for file in (path.with_suffix(".py"), path / "__init__.py"))
    return {file for file in files if file.is_relative_to(library) and file.is_file()}


@cache
def _get_cache_directory(source: Path) -> str:
    """Return a directory keyed by the content of `source`, its transitive imports and this file.

    numba checks only a kernel's own file, but compiles in the functions and constants it imports.
    """
    visited, pending = {Path(__file__)}, {source}
    while pending:
        visited |= pending
        pending = {file for path in pending for file in _find_imports(path)} - visited
    return str(get_cache_directory() / "numba" / compute_digest(visited))


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` on its first call, and cache the result outside the installed package."""
    previous_directory = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _get_cache_directory(Path(inspect.getfile(function)))
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = previous_directory


def inline_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` into the kernels that call it, so that their loops can vectorize."""
    compiled = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    return cast(Function, compiled(function))


def higher_order_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Inline a `function` that takes a function argument, which would otherwise prevent caching."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def get_thread_count() -> int:
    """Return `NUMBA_NUM_THREADS`, or else the number of cores available to this process."""
    return int(os.environ.get("NUMBA_NUM_THREADS") or numba.config.NUMBA_DEFAULT_NUM_THREADS)


def map_in_threads[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job], threads: int | None = None
) -> list[Result]:
    """Return `function(job)` for each of `jobs`, in order, on `threads` threads (default: all)."""
    threads = threads or get_thread_count()
    if threads == 1:
        return [function(job) for job in jobs]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, jobs))


def run_interruptibly(jobs: Sequence[Iterator[None]], threads: int) -> None:
    """Exhaust `jobs` on `threads` threads. On Ctrl-C or an error, each stops at its next yield."""
    stop = threading.Event()

    def run_job(job: Iterator[None]) -> None:
        for _ in job:
            if stop.is_set():
                return

    with ThreadPoolExecutor(threads) as pool:
        try:
            list(pool.map(run_job, jobs))
        finally:
            stop.set()
