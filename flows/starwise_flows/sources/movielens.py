"""MovieLens: the CSV releases, ml-1m and ml-100k."""

from dataclasses import replace

from starwise.io.duckdb_loader import ReadOptions
from starwise.io.layout import Layout
from starwise_flows.sources.source import (
    RawTable,
    Release,
    define_column,
    define_integer,
    define_optional,
    make_integer_scale,
)

# The genre indicator columns of ml-100k, in file order.
GENRE_FLAGS = (
    "unknown", "action", "adventure", "animation", "children", "comedy", "crime", "documentary",
    "drama", "fantasy", "film_noir", "horror", "musical", "mystery", "romance", "sci_fi",
    "thriller", "war", "western",
)  # fmt: skip

_RATINGS = RawTable(
    "ratings",
    ("ratings.csv",),
    (
        define_integer("user_id"),
        define_integer("movie_id"),
        define_column("rating", type="DOUBLE"),
        define_integer("timestamp"),
    ),
    required=True,
)
_MOVIES = RawTable(
    "movies",
    ("movies.csv",),
    (
        define_integer("movie_id"),
        define_column("title"),
        *map(define_optional, ("genres", *GENRE_FLAGS)),
    ),
    required=True,
)
_OPTIONAL_TABLES = (
    RawTable(
        "links",
        ("links.csv",),
        (define_integer("movie_id"), define_optional("imdb_id"), define_optional("tmdb_id")),
    ),
    RawTable(
        "tags",
        ("tags.csv",),
        (define_integer("user_id"), define_integer("movie_id"), define_column("tag")),
    ),
    RawTable("genome_tags", ("genome-tags.csv",), (define_integer("tag_id"), define_column("tag"))),
    RawTable(
        "genome_scores",
        ("genome-scores.csv",),
        (
            define_integer("movie_id"),
            define_integer("tag_id"),
            define_column("relevance", type="DOUBLE"),
        ),
    ),
)
_RATING_FIELDS = ("user_id", "movie_id", "rating", "timestamp")


def _define_headerless(
    table: RawTable, file: str, separator: str, fields: tuple[str, ...]
) -> RawTable:
    options = ReadOptions(encoding="latin_1", layout=Layout(separator, fields, header_line=0))
    return replace(table, patterns=(file,), options=options)


CSV = Release(
    name="movielens",
    publisher="movielens",
    kind="movies",
    scale=tuple(stars / 2 for stars in make_integer_scale(10)),
    liked_from=4,
    tables=(_RATINGS, _MOVIES, *_OPTIONAL_TABLES),
    has_order=True,
    has_timestamps=True,
)
ML_1M = replace(
    CSV,
    name="ml-1m",
    scale=make_integer_scale(5),
    tables=(
        _define_headerless(_RATINGS, "ratings.dat", "::", _RATING_FIELDS),
        _define_headerless(_MOVIES, "movies.dat", "::", ("movie_id", "title", "genres")),
        *_OPTIONAL_TABLES,
    ),
)
ML_100K = replace(
    ML_1M,
    name="ml-100k",
    tables=(
        _define_headerless(_RATINGS, "u.data", "\t", _RATING_FIELDS),
        _define_headerless(
            _MOVIES, "u.item", "|", ("movie_id", "title", "date", "video", "url", *GENRE_FLAGS)
        ),
        *_OPTIONAL_TABLES,
    ),
)

RELEASES = (CSV, ML_1M, ML_100K)
