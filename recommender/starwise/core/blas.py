"""The process-wide BLAS thread limit, shared by concurrent fits."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_lock = threading.Lock()
_limits = ExitStack()
_holder_count = 0


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread until the last of all overlapping blocks has ended.

    `threadpool_limits` alone restores the count that it saw on entry, so the first of two
    concurrent fits to end would lift the other's limit, and the second would leave it at one.
    """
    global _holder_count
    with _lock:
        # Entered for every holder, because a BLAS library may have been loaded since the first.
        _limits.enter_context(threadpool_limits(1, "blas"))
        _holder_count += 1
    try:
        yield
    finally:
        with _lock:
            _holder_count -= 1
            if _holder_count == 0:
                _limits.close()
