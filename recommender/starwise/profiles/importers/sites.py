"""The tabular export formats. Columns are read by name, because sites add and drop them."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from starwise.core.errors import InputError
from starwise.io.csv_reader import Row, Table
from starwise.io.layout import normalize_column_name
from starwise.profiles.importers.rows import (
    ExportRow,
    HistoryExport,
    parse_metadata,
    parse_numeric_id,
    parse_site_rating,
)
from starwise.profiles.records import InteractionStatus, ItemMetadata, UserScale

HALF_STARS = UserScale(0.5, 5, 0.5)
TEN_POINTS = UserScale(1, 10, 1)
_WATCHLIST_SHELVES = {
    "toread",
    "wanttoread",
    "towatch",
    "wanttowatch",
    "plantowatch",
    "watchlist",
    "wishlist",
}
_CONTRIBUTOR = re.compile(r"[^,]*\((?!author)[^()]*\),?", re.IGNORECASE)


@dataclass(frozen=True)
class SiteFormat:
    """How to recognize and parse one site's export."""

    name: str
    kind: str
    scale: UserScale
    signature: tuple[str, ...]  # columns that together tell this site apart; "|" means "or"
    rating_columns: tuple[str, ...]
    parse_item: Callable[[str, Row], ItemMetadata]
    get_unrated_status: Callable[[Row, str], InteractionStatus]  # given the file's name too

    def matches_header(self, keys: set[str]) -> bool:
        """Return whether the normalized column `keys` satisfy `signature`."""
        choices = (columns.split("|") for columns in self.signature)
        return all(not keys.isdisjoint(map(normalize_column_name, columns)) for columns in choices)

    def read_rows(self, table: Table, file_name: str) -> HistoryExport:
        """Parse `table`. Raises `InputError` at the first invalid row."""
        column = next(
            (
                candidate
                for candidate in self.rating_columns
                if normalize_column_name(candidate) in table.keys
            ),
            None,
        )
        rows = []
        for row in table.rows:
            location = f"Line {row.line} of {file_name}"
            metadata = self.parse_item(location, row)
            rating = parse_site_rating(location, row[column], self.scale) if column else None
            if rating is None:
                rows.append(ExportRow(metadata, self.get_unrated_status(row, file_name)))
            else:
                rows.append(ExportRow(metadata, InteractionStatus.seen, rating, self.scale))
        return HistoryExport(self.name, self.kind, rows, has_ratings=column is not None)


def get_format_encoding(content: bytes) -> str:
    """Return the encoding that the site writes: UTF-8, or cp1252 for IMDb's 13-column format."""
    return "cp1252" if content.startswith(b"Const,") else "utf-8"


def parse_status(shelf: str) -> InteractionStatus:
    """Return the status of `shelf`. Anything started, finished or dropped counts as seen."""
    return (
        InteractionStatus.watchlist
        if normalize_column_name(shelf) in _WATCHLIST_SHELVES
        else InteractionStatus.seen
    )


def _parse_goodreads_book(location: str, row: Row) -> ItemMetadata:
    return parse_metadata(
        location,
        row["Title"],
        row["Author"],
        row["Original Publication Year"],
        goodreads=parse_numeric_id(row["Book Id"]),
        isbn=row["ISBN"] or row["ISBN13"],
    )


def _get_goodreads_status(row: Row, file_name: str) -> InteractionStatus:
    # People add exclusive shelves of their own, such as "maybe", for books they have not begun.
    shelf = normalize_column_name(row["Exclusive Shelf"])
    is_started = re.search("^read$|reading|finish|dnf|abandon|gaveup|hold|paus", shelf) or not shelf
    return (
        InteractionStatus.seen
        if is_started or parse_numeric_id(row["Read Count"])
        else InteractionStatus.watchlist
    )


def _parse_storygraph_book(location: str, row: Row) -> ItemMetadata:
    return parse_metadata(location, row["Title"], row["Authors"], isbn=row["ISBN/UID"])


def _parse_hardcover_book(location: str, row: Row) -> ItemMetadata:
    writers = _CONTRIBUTOR.sub("", row["Author"]).strip(", ") or row["Author"]
    return parse_metadata(location, row["Title"], writers, isbn=row["ISBN 10"] or row["ISBN 13"])


def _parse_letterboxd_film(location: str, row: Row) -> ItemMetadata:
    return parse_metadata(location, row["Name"], year=row["Year"])


def _get_letterboxd_status(row: Row, file_name: str) -> InteractionStatus:
    """watched.csv and watchlist.csv have the same columns."""
    if normalize_column_name("Rating") in row.cells or "watched" in file_name.lower():
        return InteractionStatus.seen
    if "watchlist" in file_name.lower():
        return InteractionStatus.watchlist
    raise InputError(
        f"{file_name} does not say whether you have seen these films; "
        "name it watched.csv or watchlist.csv, or import the whole zip."
    )


def _parse_imdb_title(location: str, row: Row) -> ItemMetadata:
    return parse_metadata(
        location, row["Title"], year=row["Year"], imdb=parse_numeric_id(row["Const"])
    )


def _parse_movielens_film(location: str, row: Row) -> ItemMetadata:
    return parse_metadata(
        location,
        row["title"],
        movielens=parse_numeric_id(row["movie_id"]),
        imdb=parse_numeric_id(row["imdb_id"]),
        tmdb=parse_numeric_id(row["tmdb_id"]),
    )


LETTERBOXD = SiteFormat(
    "Letterboxd",
    "movies",
    HALF_STARS,
    signature=("Name", "Letterboxd URI"),
    rating_columns=("Rating",),
    parse_item=_parse_letterboxd_film,
    get_unrated_status=_get_letterboxd_status,
)
SITES = (
    SiteFormat(
        "Goodreads",
        "books",
        UserScale(1, 5, 1),
        signature=("Title", "My Rating", "Book Id|Exclusive Shelf"),
        rating_columns=("My Rating",),
        parse_item=_parse_goodreads_book,
        get_unrated_status=_get_goodreads_status,
    ),
    SiteFormat(
        "StoryGraph",
        "books",
        UserScale(0.25, 5, 0.25),
        signature=("Title", "Star Rating", "Read Status|ISBN/UID"),
        rating_columns=("Star Rating",),
        parse_item=_parse_storygraph_book,
        get_unrated_status=lambda row, file_name: parse_status(row["Read Status"]),
    ),
    SiteFormat(
        "Hardcover",
        "books",
        HALF_STARS,
        signature=("Title", "Hardcover Book ID"),
        rating_columns=("Rating",),
        parse_item=_parse_hardcover_book,
        get_unrated_status=lambda row, file_name: parse_status(row["Status"]),
    ),
    LETTERBOXD,
    SiteFormat(
        "IMDb",
        "movies",
        TEN_POINTS,
        signature=("Const",),
        rating_columns=("Your Rating", "You rated"),
        parse_item=_parse_imdb_title,
        get_unrated_status=lambda row, file_name: InteractionStatus.watchlist,
    ),
    SiteFormat(
        "MovieLens",
        "movies",
        HALF_STARS,
        signature=("movie_id", "imdb_id|average_rating"),
        rating_columns=("rating",),
        parse_item=_parse_movielens_film,
        get_unrated_status=lambda row, file_name: InteractionStatus.watchlist,
    ),
)
