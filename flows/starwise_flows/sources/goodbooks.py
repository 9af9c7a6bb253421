"""Goodbooks-10k, and the older release on Kaggle."""

from dataclasses import replace

from starwise_flows.sources.source import (
    RawTable,
    Release,
    define_column,
    define_integer,
    define_optional,
    make_integer_scale,
)

_RATINGS = RawTable(
    "ratings",
    ("ratings.csv",),
    (define_integer("user_id"), define_integer("book_id"), define_column("rating", type="DOUBLE")),
    required=True,
)
_BOOK_DETAILS = (
    define_column("title"),
    *map(define_optional, ("best_book_id", "isbn", "authors", "original_title", "ratings_count")),
    define_optional("year", "original_publication_year"),
    *(define_optional(f"ratings_{stars}") for stars in range(1, 6)),
)
_SHELVES = (
    RawTable("tags", ("tags.csv",), (define_integer("tag_id"), define_column("tag_name"))),
    RawTable(
        "book_tags",
        ("book_tags.csv",),
        (define_integer("goodreads_book_id"), define_integer("tag_id"), define_integer("count")),
    ),
)


def _define_tables(key: str, goodreads_id: str) -> tuple[RawTable, ...]:
    ids = (define_integer("book_id", key), define_integer("goodreads_book_id", goodreads_id))
    books = RawTable("books", ("books.csv",), (*ids, *_BOOK_DETAILS), required=True)
    return (_RATINGS, books, *_SHELVES)


GOODBOOKS = Release(
    name="goodbooks-10k",
    publisher="goodbooks",
    kind="books",
    scale=make_integer_scale(5),
    liked_from=4,
    tables=_define_tables("book_id", "goodreads_book_id"),
    has_order=True,
)
# Here `book_id` in books.csv is Goodreads' id, not the key, and ratings are sorted by book.
KAGGLE = replace(
    GOODBOOKS, name="goodbooks-kaggle", tables=_define_tables("id", "book_id"), has_order=False
)

RELEASES = (GOODBOOKS, KAGGLE)
