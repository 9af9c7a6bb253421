"""The layout of delimited text: its separator, and the position of its header."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from starwise.core.errors import InputError

SEPARATORS = (",", ";", "\t", "|", "::")
HEADER_SEARCH_ROWS = 50

# Without a header, ties go to the separator that is least likely to occur inside a cell.
_HEADERLESS_SEPARATORS = ("::", "\t", ";", ",", "|", " ")
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r|\n)', re.IGNORECASE)

type HeaderPredicate = Callable[[set[str]], bool]


class HeaderNotFoundError(InputError):
    """No row has the expected column names. `columns` is the row that is most like a header."""

    def __init__(self, message: str, columns: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.columns = columns


@dataclass(frozen=True)
class Layout:
    """A separator and column names. The header ends on `header_line`, from 1; 0 means none."""

    separator: str
    columns: tuple[str, ...]
    header_line: int


def normalize_column_name(name: str) -> str:
    """Return the column name `name` in lower case, without spaces, underscores and hyphens."""
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


def make_position_names(n_columns: int) -> tuple[str, ...]:
    """Return the names of columns that are selected by position: "1", "2" and so on."""
    return tuple(str(index + 1) for index in range(n_columns))


def is_blank(cells: list[str]) -> bool:
    """Return whether a row is empty, or is the code fence of a table copied from Markdown."""
    text = "".join(cells).strip()
    return not text or text.startswith("```")


def parse_records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line on which each row of `text` ends, and its cells.

    A multi-character `separator` has no quoting.
    """
    lines = io.StringIO(text, newline=None)
    if len(separator) > 1:
        yield from enumerate((line.rstrip("\n").split(separator) for line in lines), start=1)
        return
    csv.field_size_limit(max(len(text), csv.field_size_limit()))  # the default is 128 KiB
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, cells


def make_unclosed_quote_error(name: str, line: int) -> InputError:
    return InputError(
        f"A quote opened on line {line} of {name} never closes, so the file may be truncated; "
        "export it again."
    )


def find_layout(text: str, name: str, is_header: HeaderPredicate | None = None) -> Layout:
    """Return the layout whose header has the most names, and among those the earliest.

    Args:
        text: The start of the file.
        name: The file's name, for messages.
        is_header: Accepts or rejects a candidate row, given its normalized names.

    Raises:
        InputError: `text` has no rows.
        HeaderNotFoundError: `is_header` rejects every row.
    """
    candidates = sorted(_list_candidate_layouts(text), key=_get_sort_key)
    if not candidates:
        raise InputError(f"{name} is empty; export it again.")
    for layout in candidates:
        if is_header is None or is_header({*map(normalize_column_name, layout.columns)}):
            return layout
    raise HeaderNotFoundError(
        f"{name} has no header with the expected columns.", candidates[0].columns
    )


def find_headerless_layout(text: str, name: str, min_columns: int) -> Layout:
    """Return the layout that splits most rows of `text` into one width of `min_columns` or more.

    Raises:
        InputError: No separator gives `min_columns` cells.
    """
    row_counts = Counter(
        (separator, len(cells))
        for separator in _HEADERLESS_SEPARATORS
        for _, cells in islice(parse_records(text, separator), HEADER_SEARCH_ROWS)
        if len(cells) >= min_columns and not is_blank(cells)
    )
    if not row_counts:
        raise InputError(f"{name} has no row with {min_columns} columns; check the positions.")
    [((separator, n_columns), _)] = row_counts.most_common(1)
    return Layout(separator, make_position_names(n_columns), header_line=0)


def _list_candidate_layouts(text: str) -> Iterator[Layout]:
    declaration = _DECLARED_SEPARATOR.match(text)
    for separator in [declaration[1]] if declaration else SEPARATORS:
        for line, cells in islice(parse_records(text, separator), HEADER_SEARCH_ROWS):
            if not is_blank(cells) and not (declaration and line == 1):
                yield Layout(separator, tuple(cell.strip() for cell in cells), line)


def _get_sort_key(layout: Layout) -> tuple[int, int]:
    name_count = sum(any(map(str.isalpha, column)) for column in layout.columns)
    return -name_count, layout.header_line
