"""Building the marts from the `raw` schema, and testing them."""

import duckdb

from starwise.core import progress
from starwise_flows.context import RunContext
from starwise_flows.tasks.marts.dbt_project import run_dbt
from starwise_flows.tasks.marts.dbt_results import (
    DbtBuildResult,
    count_marts,
    read_failure,
    read_test_results,
)


def build_marts(build: RunContext) -> DbtBuildResult:
    """Build the marts in `build.database` from its `raw` schema, and run the data tests.

    Unit tests and data tests tagged `ci` check the SQL and not the input, so they are not run.

    Raises:
        DataTestError: The input fails a data test.
        StarwiseError: dbt failed for another reason.
    """
    with build.connect() as connection:
        [(source,)] = connection.execute("select source from raw.dataset").fetchall()
    target_directory = build.directory / "dbt"
    with progress.track_step("Building and testing the marts"):
        exit_code = run_dbt(
            target_directory,
            "build",
            *("--select", f"+tag:{source} intermediate marts"),
            *("--exclude", "tag:ci test_type:unit exposure:*"),
        )
    if exit_code:
        raise read_failure(build, target_directory)
    with duckdb.connect(build.database) as connection:  # read-write, to checkpoint the log
        return DbtBuildResult(count_marts(connection), read_test_results(target_directory))
