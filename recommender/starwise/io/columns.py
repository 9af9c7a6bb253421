"""Matching requested columns to a file's headers, and the SQL that normalizes their values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from starwise.core.errors import InputError
from starwise.io.layout import normalize_column_name


@dataclass(frozen=True)
class Column:
    """A column to load.

    Attributes:
        name: Its name in the loaded table.
        headers: Its accepted names in a file, in order of preference.
        type: Its DuckDB type.
        required: Whether a file without it is refused.
    """

    name: str
    headers: tuple[str, ...]
    type: str = "VARCHAR"
    required: bool = True

    def matches_any(self, keys: set[str]) -> bool:
        """Return whether one of the normalized header `keys` names this column."""
        return any(normalize_column_name(header) in keys for header in self.headers)


def match_columns(
    columns: Sequence[Column], headers: Sequence[str], name: str
) -> dict[Column, int]:
    """Return the index in `headers` of each of `columns` that the file `name` has.

    Raises:
        InputError: A required column is missing, or a column's header is repeated.
    """
    indices = {column: _find_index(column, headers, name) for column in columns}
    for column, index in indices.items():
        if index is None and column.required:
            error = InputError(f"{name} has no column '{column.headers[0]}'.")
            # In a file without a header, these are the cells of a data row.
            error.add_note(f"Its columns: {', '.join(filter(None, headers))[:300] or 'none'}")
            raise error
    return {column: index for column, index in indices.items() if index is not None}


def build_select_list(columns: Sequence[Column], cells: Mapping[Column, tuple[str, str]]) -> str:
    """Return a select list for `columns`. `cells` maps each to a source expression and its type."""
    return ", ".join(
        f"{_build_value_sql(column, *cells[column]) if column in cells else 'null'} "
        f"as {column.name}"
        for column in columns
    )


def _find_index(column: Column, headers: Sequence[str], name: str) -> int | None:
    keys = [*map(normalize_column_name, headers)]
    for expected in column.headers:
        similar = [
            index for index, key in enumerate(keys) if key == normalize_column_name(expected)
        ]
        matches = [index for index in similar if headers[index] == expected] or similar
        if len(matches) > 1:
            raise InputError(f"{name} has more than one column named '{expected}'; rename one.")
        if matches:
            return matches[0]
    return None


def _build_value_sql(column: Column, cell: str, cell_type: str) -> str:
    if column.type != "VARCHAR":
        return cell if cell_type == column.type else f"try_cast({cell} as {column.type})"
    if cell_type.endswith("[]"):
        return f"to_json({cell})::text"
    if cell_type.startswith(("DOUBLE", "FLOAT", "DECIMAL")):
        # A data frame with one missing id stores the id 7 as 7.0.
        return rf"case when not isnan({cell}) then regexp_replace({cell}::text, '\.0+$', '') end"
    if cell_type != "VARCHAR":
        return f"{cell}::text"
    # Most cells are trimmed ASCII, and testing for that is far cheaper than normalizing.
    cleaned = f"replace(replace(nfc_normalize({cell}), chr(160), ' '), chr(0), '')"
    cleaned = rf"""regexp_replace({cleaned}, '(?s)^\s*(?:="(.*)"|(```).*|(.*?))\s*$', '\1\3')"""
    is_clean = f"regexp_full_match({cell}, '[!-<>-_a-~]([ -~]*[!-~])?')"
    return f"case when {is_clean} then {cell} else nullif({cleaned}, '') end"
