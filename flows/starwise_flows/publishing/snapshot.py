"""One run's tables as Parquet files, from which the warehouse is assembled.

The tables never change. Marker files record the run's state, so that the snapshots alone determine
what is published if the warehouse is lost.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from starwise.core.home import Home
from starwise.core.serialization import read_json, translate_read_errors, write_json
from starwise.core.sql import quote_literal
from starwise.warehouse import Connection
from starwise_flows.publishing.run_registry import RunRecord
from starwise_flows.schemas import TableSchema

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Snapshot:
    """The snapshot in `directory`."""

    directory: Path

    @classmethod
    def locate(cls, home: Home, run: RunRecord) -> Snapshot:
        """Return the snapshot of `run` in `home`, which may not exist."""
        return cls(home.get_snapshot_directory(*run.key))

    @property
    def pending_marker(self) -> Path:
        """Exists until the warehouse that first lists the run is in place."""
        return self.directory / "pending"

    @property
    def rollback_marker(self) -> Path:
        """Exists while the run is rolled back."""
        return self.directory / "rolled-back"

    @property
    def has_tables(self) -> bool:
        """False for a rolled-back run of which only the record remains, to hold its input."""
        return any(self.directory.glob("*.parquet"))

    def get_path(self, table_name: str) -> Path:
        """Return the Parquet file of a schema-qualified table."""
        return self.directory / f"{table_name}.parquet"

    def read_record(self) -> RunRecord:
        """Return the run's record, as `rolled_back` or else `superseded`.

        Raises:
            UnreadableFileError: The record is damaged, or a table is missing.
        """
        record = read_json(RunRecord, self.directory / "run.json", FORMAT_VERSION)
        if not self.has_tables:
            return replace(record, status="rolled_back")
        with translate_read_errors(self.directory):
            for table_name in self.read_schemas():
                self.get_path(table_name).stat()
        is_rolled_back = self.rollback_marker.exists()
        return replace(record, status="rolled_back" if is_rolled_back else "superseded")

    def read_schemas(self) -> dict[str, TableSchema]:
        """Return the description of each table, by schema-qualified name."""
        return dict(json.loads((self.directory / "tables.json").read_bytes()))

    def write_table(self, connection: Connection, table_name: str, query: str) -> None:
        """Write the rows of `query` as a schema-qualified table."""
        self.directory.mkdir(parents=True, exist_ok=True)
        path = quote_literal(self.get_path(table_name))
        connection.execute(f"copy ({query}) to {path} (format parquet, compression zstd)")

    def write_metadata(self, record: RunRecord, schemas: dict[str, TableSchema]) -> None:
        """Write the run's `record` and the `schemas` of its tables."""
        write_json(record, self.directory / "run.json", FORMAT_VERSION)
        (self.directory / "tables.json").write_text(json.dumps(schemas))
