"""Writing a new warehouse from snapshots, and renaming it into place.

The file is always written anew: one edited in place would keep deleted rows in its free blocks.
"""

import json
import shutil
from collections import defaultdict
from pathlib import Path

from starwise.core import progress
from starwise.core.home import Home
from starwise.core.serialization import to_mapping
from starwise.core.sql import format_parquet_scan, quote_identifier, quote_literal
from starwise.warehouse import FORMAT_VERSION, Connection, connect_in_memory
from starwise_flows.environment import get_duckdb_memory_limit
from starwise_flows.publishing import files
from starwise_flows.publishing.run_registry import RunRecord
from starwise_flows.publishing.snapshot import Snapshot
from starwise_flows.schemas import ColumnSchema, TableSchema, load_result_schemas, write_comments

_FORMAT_SCHEMA = TableSchema(
    description="The version of this file's layout.",
    columns={"version": ColumnSchema(type="INTEGER", description="Starwise refuses a newer one.")},
)


def replace_warehouse(home: Home, runs: list[RunRecord]) -> None:
    """Make `runs` the retained runs, atomically for every reader."""
    workspace = home.builds / "_warehouse"
    shutil.rmtree(workspace, ignore_errors=True)
    workspace.mkdir(parents=True)
    temporary_path = workspace / home.warehouse.name
    try:
        _assemble_warehouse(home, runs, temporary_path)
        temporary_path.chmod(0o444)
        files.sync_to_disk(temporary_path)
        # A write-ahead log from a user's read-write session would be replayed into the new file.
        if home.warehouse_log.exists():
            directory = files.quarantine(home, [home.warehouse, home.warehouse_log])
            progress.print_note(f"The warehouse had been edited. That copy is in {directory}.")
        temporary_path.replace(home.warehouse)
        files.sync_to_disk(home.root)
    finally:
        shutil.rmtree(workspace, ignore_errors=True)


def _assemble_warehouse(home: Home, runs: list[RunRecord], path: Path) -> None:
    table_paths: dict[str, list[Path]] = defaultdict(list)
    schemas: dict[str, TableSchema] = {}
    for run in runs:
        snapshot = Snapshot.locate(home, run)
        for name, schema in snapshot.read_schemas().items():
            is_history = name == "results.rank_history" and run.status == "superseded"
            if run.status == "current" or is_history:
                table_paths[name].append(snapshot.get_path(name))
                columns = schemas.get(name, schema)["columns"] | schema["columns"]
                schemas[name] = TableSchema(description=schema["description"], columns=columns)
    with connect_in_memory(path.parent / "spill") as connection:
        connection.execute("set memory_limit = ?", [get_duckdb_memory_limit()])
        # This storage version also opens in DuckDB 1.4 and the tools built on it.
        connection.execute(f"attach {quote_literal(path)} as warehouse (storage_version 'v1.4.0')")
        connection.execute("use warehouse; begin; create schema marts; create schema results")
        connection.execute(f"create table main.format as select {FORMAT_VERSION} as version")
        write_comments(connection, "main.format", _FORMAT_SCHEMA)
        _write_runs(connection, runs)
        for name, schema in schemas.items():
            scan = format_parquet_scan(table_paths[name])
            connection.execute(f"create table {name} as from {scan}")
            write_comments(connection, name, schema)
        connection.execute("commit; checkpoint warehouse")


def _write_runs(connection: Connection, runs: list[RunRecord]) -> None:
    schema = load_result_schemas()["runs"]
    columns = schema["columns"]
    types = ", ".join(
        f"{quote_identifier(name)} {column['type']}" for name, column in columns.items()
    )
    connection.execute(f"create table results.runs ({types})")
    write_comments(connection, "results.runs", schema)
    for run in map(to_mapping, runs):
        row = [json.dumps(run[c]) if isinstance(run[c], dict) else run[c] for c in columns]
        connection.execute(f"insert into results.runs values ({', '.join('?' * len(row))})", row)
