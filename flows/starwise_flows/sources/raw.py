"""Loading a source's files into the `raw` schema of a run's database."""

import shutil
from pathlib import Path

import duckdb

from starwise.core import progress
from starwise.core.errors import InputError
from starwise.io.archives import extract_member
from starwise.io.duckdb_loader import TableLoader, translate_duckdb_errors
from starwise.warehouse import Connection
from starwise_flows.context import RunContext
from starwise_flows.environment import get_duckdb_memory_limit
from starwise_flows.sources.custom import convert_text_columns
from starwise_flows.sources.source import RawTable, Source

_MALFORMED_TABLE = "raw.malformed_lines"


def load_raw(build: RunContext, source: Source) -> int:
    """Recreate `build.database` from `source`, and return the number of parsed rating rows.

    Raises:
        InputError: A file cannot be loaded. Any row content is in the notes.
        SourceChangedError: The files that were read are not those of `source.input_hash`.
    """
    directory = build.directory / "scratch"
    directory.mkdir(parents=True, exist_ok=True)
    for path in (build.database, Path(f"{build.database}.wal")):
        path.unlink(missing_ok=True)
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "memory_limit": get_duckdb_memory_limit(),
        "temp_directory": str(directory / "spill"),
    }
    try:
        with duckdb.connect(build.database, config=config) as connection:
            connection.execute("""
                set enable_progress_bar = false;
                create schema raw;
                create table raw.text_files (file text, encoding text, non_ascii_excerpt text)
            """)
            with source.fingerprint.require_unchanged(source.dataset):
                loaders = {
                    table.name: _load_table(connection, source, table, directory)
                    for table in source.layout.tables
                }
            if source.config:
                with translate_duckdb_errors(f"A table of {source.dataset}"):
                    convert_text_columns(connection, source.config, loaders)
            _write_dataset_settings(connection, source, build.seed)
            return loaders["ratings"].n_rows
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _load_table(
    connection: Connection, source: Source, table: RawTable, directory: Path
) -> TableLoader:
    target = f"raw.{source.publisher}_{table.name}"
    loader = TableLoader(connection, target, table.columns, table.options, _MALFORMED_TABLE)
    names = source.files[table.name]
    if not names:
        return loader
    label = Path(names[0]).name + (f" and {len(names) - 1} more" if names[1:] else "")
    with progress.track_step(f"Reading {label}"):
        for name in names:
            path = extract_member(source.archive, name, directory) if source.archive else Path(name)
            loader.load_file(path, directory)
    _check_table(connection, table, loader, label)
    for file in loader.text_files:
        row = [file.path.name, file.encoding, file.non_ascii_excerpt]
        connection.execute("insert into raw.text_files values (?, ?, ?)", row)
    return loader


def _check_table(connection: Connection, table: RawTable, loader: TableLoader, label: str) -> None:
    """Report the malformed lines that `marts.rejected_ratings` will not list, and empty tables."""
    query = f"select file, line, problem, content from {_MALFORMED_TABLE} where loaded_into = ?"
    malformed = connection.execute(query, [loader.table]).fetchall()
    if malformed and (not loader.n_rows or (table.required and table.name != "ratings")):
        file, line, problem, content = malformed[0]
        error = InputError(
            f"Line {line} of {file} cannot be read ({problem}); correct it, with quotes around "
            "any value that holds the separator."
        )
        error.add_note(f"The line: {content}")
        raise error
    if table.required and not loader.n_rows:
        raise InputError(f"{label} is empty below its header; export or download it again.")
    if malformed and table.name != "ratings":
        file, line, *_ = malformed[0]
        progress.print_note(
            f"Skipped {len(malformed):,} unreadable lines of {file}, from line {line}."
        )


def _write_dataset_settings(connection: Connection, source: Source, seed: int) -> None:
    """dbt reads its settings from `raw.dataset`, so one parsed project serves every dataset."""
    layout = source.layout
    settings = {
        "dataset": ("text", source.dataset),
        "source": ("text", source.publisher),
        "release": ("text", source.release),
        "kind": ("text", layout.kind),
        "is_simulated": ("boolean", source.is_simulated),
        "scale": ("double[]", list(layout.scale)),
        "liked_from": ("double", layout.liked_from),
        "unrated": ("double", layout.unrated),
        "has_order": ("boolean", layout.has_order),
        "has_timestamps": ("boolean", layout.has_timestamps),
        "max_rejected_share": ("double", layout.max_rejected_share),
        "max_uncataloged_fraction": ("double", layout.max_uncataloged_fraction),
        "seed": ("bigint", seed),
    }
    columns = ", ".join(f"${name}::{type_} as {name}" for name, (type_, _) in settings.items())
    values = {name: value for name, (_, value) in settings.items()}
    connection.execute(f"create table raw.dataset as select {columns}", values)
