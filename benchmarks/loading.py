"""Loading ratings against DuckDB's bare `read_csv`, and dbt's context. The data are simulated.

`python -m benchmarks.loading RATINGS` measures another size, such as 25000000.
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.harness import Measurement, measure_seconds
from starwise.warehouse.marts import read_ratings
from starwise_flows.context import RunContext
from starwise_flows.source_lookup import locate_source
from starwise_flows.sources.raw import load_raw
from starwise_flows.synthetic.config import build_simulation_config
from starwise_flows.synthetic.writer import write_release
from starwise_flows.tasks.marts.dbt import build_marts


def measure(data: Path | None, quick: bool = False) -> list[Measurement]:
    return measure_size(20_000 if quick else 25_000_095)


def measure_size(n_ratings: int) -> list[Measurement]:
    # With no genome, so that both sides read the same ratings and little else.
    config = replace(build_simulation_config("movies", n_ratings=n_ratings), n_genome_items=1)
    label = f"{n_ratings:,} simulated ratings"
    with TemporaryDirectory() as temporary_name:
        directory = Path(temporary_name)
        write_release(config, directory / "movies")
        (directory / "movies" / "tags.csv").unlink()
        source = locate_source("movies", directory, {})
        context = RunContext("movies", "benchmark", directory / "build")
        baseline_seconds = measure_seconds(lambda: _load_with_read_csv(directory), repeats=2)
        load_seconds = measure_seconds(lambda: load_raw(context, source), repeats=2)
        dbt_seconds = measure_seconds(lambda: build_marts(context))
        with context.connect() as connection:
            read_seconds = measure_seconds(lambda: read_ratings(connection, "movies"))
    return [
        Measurement(
            f"loading {label}",
            "s",
            load_seconds,
            "DuckDB's bare read_csv",
            baseline_seconds,
            "at most 1.5 times",
        ),
        Measurement(
            f"dbt's build and tests, {label}", "s", dbt_seconds, target="about a minute for 25M"
        ),
        Measurement(f"reading {label} into arrays", "s", read_seconds),
    ]


def _load_with_read_csv(directory: Path) -> None:
    database = directory / "baseline.duckdb"
    database.unlink(missing_ok=True)
    with duckdb.connect(database) as connection:
        connection.execute("set enable_progress_bar = false")
        connection.read_csv(str(directory / "movies" / "ratings.csv")).create("ratings")


if __name__ == "__main__":
    for row in measure_size(int(sys.argv[1])):
        print(row)
