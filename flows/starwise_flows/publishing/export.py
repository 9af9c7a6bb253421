"""Published results as files for other programs."""

from pathlib import Path
from typing import Literal

import duckdb

from starwise import warehouse
from starwise.core.errors import InputError
from starwise.core.home import Home
from starwise.core.sql import quote_identifier, quote_literal
from starwise.core.text import FORMULA_STARTS
from starwise.warehouse import Connection

FileFormat = Literal["parquet", "csv"]


def export_results(
    home: Home, dataset: str, output_directory: Path, file_format: FileFormat, tables: list[str]
) -> list[Path]:
    """Write `DATASET.TABLE.FORMAT` for each of `tables`, by default all that have rows."""
    with warehouse.connect(home) as connection:
        warehouse.read_current_run_id(connection, dataset)
        names = [name for (name,) in connection.execute("show tables from results").fetchall()]
        requested = [name.removeprefix("results.") for name in tables]
        if unknown := [name for name in requested if name not in names]:
            raise InputError(f"There is no table {unknown[0]!r}: choose from {', '.join(names)}.")
        written = []
        for name in requested or names:
            rows = f"from results.{quote_identifier(name)} where dataset = {quote_literal(dataset)}"
            if requested or connection.execute(f"{rows} limit 1").fetchone():
                written.append(output_directory / f"{dataset}.{name}.{file_format}")
                _copy_rows(connection, rows, written[-1], file_format)
    return written


def _copy_rows(connection: Connection, rows: str, path: Path, file_format: FileFormat) -> None:
    columns = "*" if file_format == "parquet" else _escape_formulas(connection, rows)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        target = quote_literal(path.absolute())
        connection.execute(f"copy (select {columns} {rows}) to {target} (format {file_format})")
    except (OSError, duckdb.IOException) as error:
        raise InputError(f"Cannot write {path}: {error}.") from error


def _escape_formulas(connection: Connection, rows: str) -> str:
    """`escape_formula` in SQL, for tables of millions of rows."""
    relation = connection.sql(rows)
    starts = ", ".join(map(quote_literal, FORMULA_STARTS))
    return ", ".join(
        f"if(left({name}, 1) in ({starts}), '''' || {name}, {name}) as {name}"
        if str(kind) == "VARCHAR"
        else name
        for name, kind in zip(map(quote_identifier, relation.columns), relation.types, strict=True)
    )
