"""How every task of the pipeline is declared."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from hashlib import sha256
from typing import Any

import pandas as pd
from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed

from starwise.core.errors import InsufficientDataError
from starwise_flows.context import RunContext
from starwise_flows.redaction import redact_errors

_skip_reasons: ContextVar[list[str]] = ContextVar("skip_reasons")


def pipeline_task[**Parameters, Result](
    name: str, run_name: str | None = None, **options: Any
) -> Callable[[Callable[Parameters, Result]], Task[Parameters, Result]]:
    """Declare an uncached Prefect task whose errors are stored without user data.

    The task ends in the state `Skipped` if it skips an analysis with `skip_on_insufficient_data`.
    Prefect then returns that state from a direct call, so read the value of such a task with
    `task(..., return_state=True).result()` or from its future.

    Args:
        name: The task's name.
        run_name: A template over the task's parameters that names each run; by default `name`.
        options: Passed to `prefect.task`.
    """

    def decorate(function: Callable[Parameters, Result]) -> Task[Parameters, Result]:
        @wraps(function)
        def run_task(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Any:
            return _run_task(function, *arguments, **keywords)

        return task(name=name, task_run_name=run_name or name, cache_policy=NO_CACHE, **options)(
            run_task
        )

    return decorate


def _run_task(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """A module-level function, so that Dask pickles it, and not `_skip_reasons`, by name."""
    reasons: list[str] = []
    with _skip_reasons.set(reasons), redact_errors():
        result = function(*arguments, **keywords)
    return Completed(name="Skipped", message=" ".join(reasons), data=result) if reasons else result


@contextmanager
def skip_on_insufficient_data(context: RunContext, analysis: str) -> Iterator[None]:
    """End the block on `InsufficientDataError`, and record why in `results.not_applicable`."""
    try:
        yield
    except InsufficientDataError as error:
        row = pd.DataFrame({"analysis": [analysis], "reason": [str(error)]})
        context.write_table("not_applicable", row, sha256(analysis.encode()).hexdigest()[:12])
        _skip_reasons.get([]).append(f"{analysis}: {error}")
