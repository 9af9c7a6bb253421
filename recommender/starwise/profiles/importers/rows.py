"""Parsed exports and their cell parsers. Reviews, notes and account details are dropped.

A `location`, such as "Line 3 of ratings.csv", starts the message of each `InputError`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from starwise.core.errors import InputError
from starwise.io.numbers import parse_number
from starwise.profiles.records import InteractionStatus, ItemMetadata, UserScale

MAX_ROWS = 100_000
MAX_TITLE_LENGTH = 1_000


@dataclass(frozen=True)
class ExportRow:
    """One item of an export, with its status and rating."""

    metadata: ItemMetadata
    status: InteractionStatus | None  # None for a title that is only hidden
    rating: float | None = None
    scale: UserScale | None = None
    is_hidden: bool = False


@dataclass(frozen=True)
class HistoryExport:
    """The rows of one export, and the site that wrote them."""

    source: str
    kind: str | None  # None when the file does not say whether it lists books or films
    rows: list[ExportRow]
    has_ratings: bool = True  # without a rating column, an import cannot clear a rating
    inferred_scale: UserScale | None = None
    encoding_notices: Sequence[str] = ()  # decoded cells, by which a user can verify a code page


def parse_metadata(
    location: str, title: str, creator: str = "", year: str = "", **ids: str | None
) -> ItemMetadata:
    """Parse an item's cells. A blank `title` falls back to the first of `ids`."""
    present_ids = {namespace: value for namespace, value in ids.items() if value}
    title = " ".join(title.split()) or next(iter(present_ids.values()), "")
    if not title:
        raise InputError(f"{location} has no title; fill it in or delete the row.")
    if len(title) > MAX_TITLE_LENGTH:
        raise InputError(
            f"{location} has a title of over {MAX_TITLE_LENGTH:,} characters; shorten it."
        )
    number = parse_number(year, comma_groups_thousands=True)
    parsed_year = int(number) if number and number.is_integer() and abs(number) < 3000 else None
    return ItemMetadata(
        title, " ".join(creator.split())[:MAX_TITLE_LENGTH] or None, parsed_year, present_ids
    )


def parse_numeric_id(text: str) -> str | None:
    """Return an id as bare digits; None if it is invalid or was rounded, as to 9.0E+08."""
    text = text.lower().removeprefix("tt")
    number = None if "e" in text else parse_number(text, comma_groups_thousands=True)
    return str(int(number)) if number and number > 0 and number.is_integer() else None


def parse_site_rating(location: str, text: str, scale: UserScale) -> float | None:
    """Parse a rating on `scale`. Every site writes a blank or 0 for "not rated"."""
    rating = parse_rating(location, text)
    return validate_rating(location, rating, scale) if rating else None


def parse_rating(location: str, text: str) -> float | None:
    """Parse a number, or return None for a missing-value marker."""
    rating = parse_number(text)
    if rating is None and text.casefold() not in ("", "-", "na", "n/a", "nan", "null", "none"):
        raise InputError(
            f'{location} has the rating "{text[:40]}"; write a number or leave it blank.'
        )
    return rating


def validate_rating(location: str, rating: float, scale: UserScale) -> float:
    """Return `rating` if it lies within `scale`."""
    if not scale.contains(rating):
        raise InputError(f"{location} has the rating {rating:g}; use one from {scale}.")
    return rating


def check_row_count(n_rows: int, file_name: str) -> None:
    """Raise `InputError` if `n_rows` exceeds `MAX_ROWS`."""
    if n_rows > MAX_ROWS:
        raise InputError(f"{file_name} has over {MAX_ROWS:,} rows, more than one person's history.")
