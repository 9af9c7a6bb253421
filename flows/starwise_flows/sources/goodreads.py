"""The Goodreads Book Graph: whole, or any of its genres."""

from dataclasses import replace

from starwise_flows.sources.source import (
    RawTable,
    Release,
    define_column,
    define_integer,
    define_optional,
    make_integer_scale,
)

_BOOKS = RawTable(
    "books",
    ("goodreads_books*.json*",),
    (
        define_integer("book_id"),
        define_column("work_id"),
        define_column("title"),
        *map(define_optional, ("title_without_series", "isbn", "authors", "popular_shelves")),
        *map(define_optional, ("publication_year", "ratings_count")),
    ),
    required=True,
)
_AUTHORS = RawTable(
    "authors",
    ("goodreads_book_authors.json*",),
    (define_integer("author_id"), define_column("name")),
)
_INTERACTIONS = (
    define_column("user_id"),
    define_integer("book_id"),
    define_column("rating", type="DOUBLE"),
    define_optional("is_read"),
    define_optional("date_updated"),
)
_ID_MAP = (define_integer("book_id_csv"), define_integer("book_id"))

JSON = Release(
    name="book-graph",
    publisher="goodreads",
    kind="books",
    scale=make_integer_scale(5),
    liked_from=4,
    tables=(
        RawTable("ratings", ("goodreads_interactions*.json*",), _INTERACTIONS, required=True),
        _BOOKS,
        _AUTHORS,
        RawTable("id_map", (), _ID_MAP),
    ),
    has_order=True,
    has_timestamps=True,
    unrated=0,
)
# The CSV interactions identify a book by an index, which `id_map` maps to its id.
CSV = replace(
    JSON,
    name="book-graph-csv",
    tables=(
        RawTable("ratings", ("goodreads_interactions.csv*",), _INTERACTIONS, required=True),
        _BOOKS,
        _AUTHORS,
        RawTable("id_map", ("book_id_map.csv*",), _ID_MAP, required=True),
    ),
    has_order=False,
    has_timestamps=False,
)

RELEASES = (JSON, CSV)
