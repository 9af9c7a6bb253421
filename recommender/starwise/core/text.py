"""Escaping users' text for terminals and spreadsheets."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

# Control characters other than the line break, and the marks that reverse reading order.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def strip_control_characters(text: str) -> str:
    """Replace each control character of `text`, except the line feed, by a space."""
    return _CONTROLS.sub(" ", text)


def escape_formula(value: Any) -> Any:
    """Prefix `value` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def write_csv(rows: Iterable[Mapping[str, Any]], stream: TextIO, columns: Sequence[str]) -> None:
    """Write the `columns` of `rows` to `stream` as CSV, with formulas escaped."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(escape_formula, columns))
    writer.writerows([escape_formula(row[column]) for column in columns] for row in rows)
