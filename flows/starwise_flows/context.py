"""The part of a dataset's run that tasks need, small enough to send to a worker."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from starwise.core.sql import format_parquet_scan
from starwise.warehouse import connect_in_memory, read_result_table
from starwise_flows.schemas import cast_to_schema

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class RunContext:
    """One build of a dataset.

    Attributes:
        dataset: The dataset's name.
        run_id: The run's id in `results.runs`.
        directory: Private to the run until it is published, and deleted if it fails.
        seed: The seed of every random choice.
        is_full_run: Whether `--full` was given.
        previous_models: The model directory of the published run, if that had the same source.
        tracking_uri: MLflow's store; None logs nothing.
        mlflow_run_id: The parent MLflow run.
    """

    dataset: str
    run_id: str
    directory: Path
    seed: int = 0
    is_full_run: bool = False
    previous_models: Path | None = None
    tracking_uri: str | None = None
    mlflow_run_id: str | None = None

    @property
    def database(self) -> Path:
        """The DuckDB file with this dataset's `raw`, `staging` and `marts` schemas."""
        return self.directory / "build.duckdb"

    @property
    def models(self) -> Path:
        """The directory that is published as the run's model directory."""
        return self.directory / "models"

    @property
    def tables(self) -> Path:
        """`NAME/*.parquet` here is published as `results.NAME`, with `dataset` and `run_id`."""
        return self.directory / "tables"

    def connect(self) -> duckdb.DuckDBPyConnection:
        """Open the marts read-only, so that tasks in several processes can share them."""
        return duckdb.connect(
            self.database, read_only=True, config={"autoinstall_known_extensions": False}
        )

    def write_table(self, name: str, rows: pd.DataFrame, part: str = "all") -> None:
        """Write `rows` as one `part` of `results.NAME`, replacing any part of that name.

        Raises:
            ValueError: No `tables.yml` describes the table, or one of its columns.
            duckdb.Error: A value does not have its column's type.
        """
        path = self.tables / name / f"{part}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        rows.to_parquet(path, index=False)
        with connect_in_memory(self.directory / "spill") as connection:
            query = cast_to_schema(connection, format_parquet_scan([path]), name, {})
            connection.execute(f"select count(columns(*)) from ({query})")

    def read_table(self, name: str) -> pd.DataFrame:
        """Return the rows written to `results.NAME` so far; an empty frame if there are none."""
        return read_result_table(self.tables, name)
