"""Command output: rows on stdout and messages on stderr, with control characters removed."""

import json
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Any

import typer

from starwise.core.text import strip_control_characters, write_csv


class OutputFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


OutputOption = Annotated[
    OutputFormat, typer.Option("--output", "-o", help="How to print the rows.")
]


def print_message(message: str) -> None:
    """Print `message` to stderr."""
    print(strip_control_characters(message), file=sys.stderr)


def print_rows(
    rows: Sequence[Mapping[str, Any]], output: OutputFormat, columns: Sequence[str] | None = None
) -> None:
    """Print `rows` as `output`. `columns` limits a table; CSV and JSON hold every column."""
    if output is OutputFormat.json:
        print(json.dumps([_to_json_value(row) for row in rows], indent=1, default=str))
    elif output is OutputFormat.csv:
        write_csv(rows, sys.stdout, list(rows[0]) if rows else columns or [])
    elif rows:
        _print_table(rows, columns or list(rows[0]))
    else:
        print_message("No rows.")


def _to_json_value(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _to_json_value(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(inner) for inner in value]
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, float) and not abs(value) < float("inf"):
        return None
    return value


def _print_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        is_numeric = any(isinstance(row[column], int | float | Decimal) for row in rows)
        table.add_column(
            Text(strip_control_characters(column)),
            justify="right" if is_numeric else "left",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(_format_cell(row[column])) for column in columns))
    Console(width=None if sys.stdout.isatty() else 160).print(table)


def _format_cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or abs(value) >= 0.001 else f"{value:.2g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(_format_cell, value))
    return strip_control_characters(str(value))
