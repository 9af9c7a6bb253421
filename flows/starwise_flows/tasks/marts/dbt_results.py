"""The results of a dbt build: row counts and test outcomes, or an error."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starwise.core.errors import StarwiseError
from starwise.warehouse import Connection, fetch_rows
from starwise_flows.context import RunContext
from starwise_flows.tasks.marts.dbt_project import OUTPUT_FILE

_MAX_ROWS_SHOWN = 5
# The parts of dbt's error text that hold no row content, and that determine the exit code.
_RESOURCE_ERROR = re.compile(
    "No space left on device|Disk quota exceeded|File too large|Permission denied|Out of Memory"
)


@dataclass(frozen=True)
class DbtTestResult:
    """The outcome of one data test, without row content.

    Attributes:
        status: dbt's status: pass, fail, error or skipped.
        n_failing_rows: None if the test did not run.
    """

    name: str
    status: str
    n_failing_rows: int | None


@dataclass(frozen=True)
class DbtBuildResult:
    """The outcome of a successful build.

    Attributes:
        summary: The result of `count_marts`, stored in `results.runs.diagnostics` under "data".
        tests: The outcome of each data test.
    """

    summary: dict[str, Any]
    tests: list[DbtTestResult]


class DataTestError(StarwiseError):
    """The input failed a data test. The rows are in a note, because messages are stored."""

    tests: list[DbtTestResult]


def count_marts(connection: Connection) -> dict[str, Any]:
    """Return `n_ratings`, `n_users`, `n_items`, `n_seen`, and `rejected`: row counts by reason."""
    [counts] = fetch_rows(
        connection,
        """
        select
            (select count(*) from marts.ratings) as n_ratings,
            (select count(*) from marts.user_stats where n_ratings > 0) as n_users,
            (select count(*) from marts.item_stats where n_ratings > 0) as n_items,
            (select count(*) from marts.seen) as n_seen
        """,
    )
    reasons = "select reason, count(*) from marts.rejected_ratings group by all order by 2 desc, 1"
    return counts | {"rejected": dict(connection.execute(reasons).fetchall())}


def read_test_results(target_directory: Path) -> list[DbtTestResult]:
    """Return the outcome of each data test of the dbt run in `target_directory`, by name."""
    tests = [
        DbtTestResult(_get_name(result), result["status"], result["failures"])
        for result in _read_run_results(target_directory)
        if result["unique_id"].startswith("test.")
    ]
    return sorted(tests, key=lambda test: test.name)


def read_failure(build: RunContext, target_directory: Path) -> StarwiseError:
    """Return the error for the failed dbt build whose artifacts are in `target_directory`."""
    try:
        results = _read_run_results(target_directory)
        nodes = json.loads((target_directory / "manifest.json").read_bytes())["nodes"]
        result = next(result for result in results if result["status"] in ("fail", "error"))
    except OSError, ValueError, StopIteration:
        return read_dbt_error(f"dbt stopped while building {build.dataset}", target_directory)
    name = _get_name(result)
    if result["status"] == "error":
        words = str(result["message"]).split()
        return _make_dbt_error(f"dbt failed at {name} while building {build.dataset}", words[:100])
    with build.connect() as connection:
        query = f"from (\n{result['compiled_code']}\n) order by all limit {_MAX_ROWS_SHOWN}"
        lines = [_format_row(row) for row in fetch_rows(connection, query)]
    description = nodes[result["unique_id"]]["description"]
    error = DataTestError(f"The data test {name} failed: {description}")
    error.tests = read_test_results(target_directory)
    error.add_note("\n".join([f"Offending rows ({len(lines)} of {result['failures']:,}):", *lines]))
    return error


def read_dbt_error(summary: str, target_directory: Path) -> StarwiseError:
    """Return an error with the message `summary`, and the end of dbt's output in a note."""
    words = (target_directory / OUTPUT_FILE).read_text(errors="replace").split()
    return _make_dbt_error(summary, words[-60:])


def _read_run_results(target_directory: Path) -> list[dict[str, Any]]:
    return list(json.loads((target_directory / "run_results.json").read_bytes())["results"])


def _get_name(result: dict[str, Any]) -> str:
    """A unique id is TYPE.PROJECT.NAME, and a generic test's has a hash after that."""
    return str(result["unique_id"]).split(".")[2]


def _make_dbt_error(summary: str, words: list[str]) -> StarwiseError:
    """dbt's text goes into a note, because DuckDB's errors quote cell values."""
    text = " ".join(words)
    cause = _RESOURCE_ERROR.search(text)
    error = StarwiseError(f"{summary}: {cause[0]}." if cause else f"{summary}.")
    error.add_note(text[:1000])
    return error


def _format_row(row: dict[str, Any]) -> str:
    cells = (f"{name}={str(value)[:120]}" for name, value in row.items() if value is not None)
    return "  " + ", ".join(cells)
