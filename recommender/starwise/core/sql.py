"""Quoting for the SQL statements that take no parameters."""

import glob
from pathlib import Path


def quote_literal(text: str | Path) -> str:
    """Return `text` as an SQL string literal."""
    return "'" + str(text).replace("'", "''") + "'"


def quote_identifier(name: str) -> str:
    """Return `name` as a quoted SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def format_parquet_scan(paths: list[Path]) -> str:
    """Return an SQL table function that reads `paths`, matching their columns by name."""
    # DuckDB treats a path as a glob pattern, and a directory named `a=b` as a column.
    files = ", ".join(quote_literal(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{files}], union_by_name = true, hive_partitioning = false)"
