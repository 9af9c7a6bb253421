"""Reading a small delimited table into rows of text, in Python."""

import re
import unicodedata
from dataclasses import dataclass

from starwise.core.errors import InputError
from starwise.io.layout import (
    HeaderPredicate,
    find_layout,
    is_blank,
    make_unclosed_quote_error,
    normalize_column_name,
    parse_records,
)

# Exports write ="007" to stop a spreadsheet from reading an id as a number.
_TEXT_FORMULA = re.compile(r'="(.*)"', re.DOTALL)
# Appended as a last row. An unclosed quote absorbs it into the previous cell.
_SENTINEL = "\ue000"


@dataclass(frozen=True)
class Row:
    """The cells of the row that starts on `line`, by normalized column name."""

    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(normalize_column_name(column), "")


@dataclass(frozen=True)
class Table:
    """Column names as the file spells them, and the rows below them."""

    columns: list[str]
    rows: list[Row]

    @property
    def keys(self) -> set[str]:
        """The normalized column names."""
        return {*map(normalize_column_name, self.columns)}


def read_table(text: str, name: str, is_header: HeaderPredicate | None = None) -> Table:
    """Parse `text`, the content of the file `name`. `is_header` is passed to `find_layout`.

    Raises:
        InputError: The header is unknown, a row has extra cells or a quote is unclosed.
    """
    layout = find_layout(text, name, is_header)
    keys = [normalize_column_name(column) for column in layout.columns]
    rows = []
    for line, cells in _number_records(text, layout.separator, name):
        if line <= layout.header_line or is_blank(cells):
            continue
        if not is_blank(cells[len(keys) :]):
            raise InputError(
                f"Line {line} of {name} has {len(cells)} cells under {len(keys)} column names; "
                f"put quotes around any value that holds a {layout.separator!r}."
            )
        rows.append(Row(line, dict(zip(keys, map(_clean_cell, cells), strict=False))))
    return Table([column for column in layout.columns if column], rows)


def _number_records(text: str, separator: str, name: str) -> list[tuple[int, list[str]]]:
    """Return each row with the line on which it starts."""
    records, start_line = [], 1
    for end_line, cells in parse_records(f"{text}\n{_SENTINEL}", separator):
        records.append((start_line, cells))
        start_line = end_line + 1
    line, last_row = records.pop()
    if last_row != [_SENTINEL]:
        raise make_unclosed_quote_error(name, line)
    return records


def _clean_cell(cell: str) -> str:
    cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\0", "").strip()
    formula = _TEXT_FORMULA.fullmatch(cell)
    return formula[1] if formula else cell
