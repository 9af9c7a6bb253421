"""Keeping users' data out of the error texts that Prefect, MLflow and the run state store.

Prefect stores the message and the traceback of every exception that leaves a task or a flow, with
its notes and its causes. Any of those can quote an input row.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from starwise.core.errors import InsufficientDataError, StarwiseError
from starwise.core.urls import redact_urls


class RedactedError(StarwiseError):
    """Stands in for the exception `original`, with a message that is safe to store."""

    original: Exception


@contextmanager
def redact_errors() -> Iterator[None]:
    """Replace any exception from the block or decorated function by a `RedactedError`."""
    try:
        yield
    except RedactedError, InsufficientDataError:
        raise
    except Exception as error:
        redacted = RedactedError(summarize_error(error))
        redacted.original = error
        raise redacted from None


def summarize_error(error: Exception) -> str:
    """Return the message of one of our errors, which holds no user data, or else only the type."""
    if isinstance(error, StarwiseError):
        return redact_urls(str(error).partition("\n")[0])
    return f"Starwise hit an unexpected error ({type(error).__name__})"


def get_original_error(error: Exception) -> Exception:
    """Return the exception that `error` stands in for, or `error` itself."""
    return error.original if isinstance(error, RedactedError) else error
