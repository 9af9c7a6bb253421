"""The parser of a user's own table of titles and ratings, and of `starwise export` files."""

import re

from starwise.core.errors import InputError
from starwise.core.text import FORMULA_STARTS
from starwise.io.csv_reader import Row, Table
from starwise.profiles.importers.rows import (
    ExportRow,
    HistoryExport,
    parse_metadata,
    parse_numeric_id,
    parse_rating,
    validate_rating,
)
from starwise.profiles.importers.sites import parse_status
from starwise.profiles.records import ID_COLUMN_SITES, InteractionStatus, ItemMetadata, UserScale

SOURCE = "table"
_TITLE_COLUMNS = ("title", "name", "book", "film", "movie", "anime", "booktitle", "movietitle")
_RATING_COLUMNS = ("myrating", "yourrating", "myscore", "rating", "stars", "starrating", "score")
_CREATOR_COLUMNS = ("creator", "author", "authors", "writer")
_STATUS_COLUMNS = ("status", "exclusiveshelf", "shelf", "readstatus")
_COMMON_MAXIMA = (5, 10, 100)
_OUT_OF = re.compile(r"(.+?)\s*(?:/|out of)\s*(\d\d?|100)")
_STARS = re.compile("([★⭐*]*)(½?)☆*")


def is_custom_header(keys: set[str]) -> bool:
    """Return whether the normalized column `keys` include a title and a rating."""
    return not keys.isdisjoint(_TITLE_COLUMNS) and not keys.isdisjoint(_RATING_COLUMNS)


def read_custom_table(table: Table, file_name: str, scale: UserScale | None) -> HistoryExport:
    """Parse `table`. A rating is on its row's scale, or else `scale`, or else an inferred one.

    Raises:
        InputError: A row is invalid, or the scale cannot be inferred safely.
    """
    title_column, rating_column = (
        next(key for key in keys if key in table.keys) for keys in (_TITLE_COLUMNS, _RATING_COLUMNS)
    )
    data_rows = (
        table.rows[:-1] if table.rows and _is_summary(table.rows[-1][title_column]) else table.rows
    )
    locations = [f"Line {row.line} of {file_name}" for row in data_rows]
    parsed_ratings = [
        _parse_row_rating(location, row, rating_column)
        for location, row in zip(locations, data_rows, strict=True)
    ]
    unscaled = [
        value for value, row_scale in parsed_ratings if value is not None and row_scale is None
    ]
    inferred = _infer_scale(unscaled, file_name) if unscaled and scale is None else None
    rows = []
    for location, row, (value, row_scale) in zip(locations, data_rows, parsed_ratings, strict=True):
        metadata = _parse_row_metadata(location, row, title_column)
        rows.append(_build_row(location, row, metadata, value, row_scale or scale or inferred))
    return HistoryExport(SOURCE, None, rows, inferred_scale=inferred)


def _build_row(
    location: str, row: Row, metadata: ItemMetadata, rating: float | None, scale: UserScale | None
) -> ExportRow:
    is_hidden = row["is_hidden"].lower() == "true"
    if rating is not None and scale is not None and (rating != 0 or scale.contains(0)):
        validate_rating(location, rating, scale)
        return ExportRow(metadata, InteractionStatus.seen, rating, scale, is_hidden)
    shelf = _get_first_cell(row, _STATUS_COLUMNS)
    is_unmarked = "ishidden" in row.cells and not shelf
    return ExportRow(metadata, None if is_unmarked else parse_status(shelf), is_hidden=is_hidden)


def _parse_row_metadata(location: str, row: Row, title_column: str) -> ItemMetadata:
    return parse_metadata(
        location,
        _unescape_formula(row[title_column]),
        _unescape_formula(_get_first_cell(row, _CREATOR_COLUMNS)),
        row["year"],
        item=_unescape_formula(row["item_id"]),
        isbn=row["isbn"],
        **{site: parse_numeric_id(row[f"{site}_id"]) for site in ID_COLUMN_SITES},
    )


def _parse_row_rating(
    location: str, row: Row, column: str
) -> tuple[float | None, UserScale | None]:
    """Return the rating, and its scale if the row states one."""
    text = row[column].replace("\N{VARIATION SELECTOR-16}", "").lower()
    text = text.removesuffix("stars").removesuffix("star").strip()
    if text and (stars := _STARS.fullmatch(text)):
        return len(stars[1]) + len(stars[2]) / 2, None
    if (out_of := _OUT_OF.fullmatch(text)) and int(out_of[2]) > 1:
        rating = parse_rating(location, out_of[1])
        return rating, UserScale(0 if rating is not None and rating < 1 else 1, int(out_of[2]), 1)
    bounds = [row[f"scale_{part}"] for part in UserScale._fields]
    return parse_rating(location, text), UserScale.parse(":".join(bounds)) if all(bounds) else None


def _infer_scale(ratings: list[float], file_name: str) -> UserScale:
    maximum = next((maximum for maximum in _COMMON_MAXIMA if max(ratings) <= maximum), None)
    if maximum is None or min(ratings) < 0:
        raise InputError(
            f"{file_name} has ratings from {min(ratings):g} to {max(ratings):g}; "
            "give their scale with --scale LOW:HIGH."
        )
    *others, highest = sorted(ratings)
    others_maximum = next(
        (maximum for maximum in _COMMON_MAXIMA if max(others, default=highest) <= maximum), maximum
    )
    if others_maximum != maximum and (highest > 10 or len(others) >= 10):
        raise InputError(
            f"{file_name} has one rating of {highest:g} among others of at most {others_maximum}; "
            f"correct it, or pass --scale 1:{maximum}."
        )
    if min(ratings) == 0:
        raise InputError(
            f"{file_name} has ratings of 0; pass --scale 0:{maximum} if that is your lowest "
            f"rating, or --scale 1:{maximum} if it means not rated."
        )
    steps = (step for step in (1, 0.5, 0.25) if all(value % step == 0 for value in ratings))
    step = max(next(steps, 0.1), maximum / 100)
    return UserScale(step if min(ratings) >= step else 0, maximum, step)


def _is_summary(title: str) -> bool:
    return title.lower().rstrip(":") in ("total", "grand total", "average", "mean")


def _get_first_cell(row: Row, keys: tuple[str, ...]) -> str:
    return next((row.cells[key] for key in keys if row.cells.get(key)), "")


def _unescape_formula(text: str) -> str:
    """Remove the apostrophe that keeps a spreadsheet from evaluating `text`."""
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text
