"""Each publisher's files, as queries over the simulated tables.

`items` has the catalog and `site_counts`. `interactions` has user_id, item_id, time and rating,
which is null for an unrated item. Books also have `shelves`, and films `genome_tags` and `genome`.
"""

from dataclasses import dataclass

from starwise_flows.sources.movielens import GENRE_FLAGS


@dataclass(frozen=True)
class FileQuery:
    """An output file: its name, the query of its rows, and the options of DuckDB's `copy`."""

    name: str
    query: str
    options: str = "format csv"


def _select_site_counts(header: str, n_levels: int, cast: str = "") -> str:
    return ", ".join(f'site_counts[{n}]{cast} as "{header}{n}"' for n in range(1, n_levels + 1))


_BOOK_TITLE = "if(volume = 0, name, format('{0}, Book {1} ({0}, #{1})', name, volume))"
_FILM_TITLE = "format('{}{}, The ({})', name[5:], if(volume > 1, ' ' || volume, ''), year)"
_ANIME_TITLE = "name || if(volume > 1, ' Season ' || volume, '')"
# External ids exceed all real ones, so that no real export matches a simulated item by id.
_EXTERNAL_ID = "(900000000 + 3 * item_id)"
_CRLF = "format csv, new_line '\\r\\n'"
_JSON = "format json, compression gzip"


def _build_books_file(key: str, goodreads_id: str) -> FileQuery:
    query = f"""
        select
            item_id as {key}, {_EXTERNAL_ID} as {goodreads_id}, {_EXTERNAL_ID} as best_book_id,
            item_id as work_id, 1 as books_count, null as isbn, null as isbn13, creator as authors,
            year::double as original_publication_year, {_BOOK_TITLE} as title,
            title as original_title, 'eng' as language_code, site_mean as average_rating,
            list_sum(site_counts) as ratings_count, {_select_site_counts("ratings_", 5)}
        from items
    """
    return FileQuery("books.csv", query)


def _build_headerless_file(name: str, separator: str, fields: str, table: str) -> FileQuery:
    query = f"select concat_ws('{separator}', {fields}) from {table}"
    return FileQuery(name, query, "format csv, header false, quote '', delimiter '~'")


def _build_anime_ratings_file(name: str, rating: str) -> FileQuery:
    return FileQuery(name, f"select user_id, item_id as anime_id, {rating} from interactions")


_GOODBOOKS = (
    FileQuery(
        "ratings.csv",
        "select user_id, item_id as book_id, rating::int as rating from interactions "
        "order by time, user_id, item_id",
    ),
    _build_books_file("book_id", "goodreads_book_id"),
    FileQuery("tags.csv", "select distinct tag_id, tag as tag_name from shelves order by tag_id"),
    FileQuery(
        "book_tags.csv", f"select {_EXTERNAL_ID} as goodreads_book_id, tag_id, count from shelves"
    ),
)
_KAGGLE = (
    FileQuery(
        "ratings.csv",
        "select item_id as book_id, user_id, rating::int as rating from interactions order by all",
    ),
    _build_books_file("id", "book_id"),
)

# Every work has two editions, which repeat its shelves.
_EDITION = f"({_EXTERNAL_ID} + user_id % 2)"
_GRAPH_BOOKS = (
    FileQuery(
        "goodreads_books_simulated.json.gz",
        f"""
        select
            ({_EXTERNAL_ID} + edition)::text as book_id, item_id::text as work_id,
            {_BOOK_TITLE} as title, name as title_without_series, '' as isbn,
            [{{author_id: dense_rank() over (order by creator)::text, role: ''}}] as authors,
            popular_shelves, (year + edition)::text as publication_year,
            (list_sum(site_counts) // (2 + edition))::text as ratings_count
        from items
        cross join (values (0), (1)) as editions (edition)
        join (
            select
                item_id,
                list({{count: count::text, name: tag}} order by count desc, tag) as popular_shelves
            from shelves group by item_id
        ) using (item_id)
        order by item_id, edition
        """,
        _JSON,
    ),
    FileQuery(
        "goodreads_book_authors.json.gz",
        "select row_number() over (order by creator)::text as author_id, creator as name "
        "from (select distinct creator from items) order by name",
        _JSON,
    ),
)
_GRAPH_JSON = FileQuery(
    "goodreads_interactions_simulated.json.gz",
    f"""
    select
        md5(user_id::text) as user_id, {_EDITION}::text as book_id, true as is_read,
        coalesce(rating, 0)::int as rating,
        strftime(make_timestamp((time - 25200) * 1000000::bigint), '%a %b %d %H:%M:%S -0700 %Y')
            as date_added,
        date_added as date_updated
    from interactions
    """,
    _JSON,
)
_GRAPH_CSV = (
    FileQuery(
        "goodreads_interactions.csv",
        "select user_id, 2 * (item_id - 1) + user_id % 2 as book_id, 1 as is_read, "
        "coalesce(rating, 0)::int as rating, 0 as is_reviewed from interactions",
    ),
    FileQuery(
        "book_id_map.csv",
        f"select 2 * (item_id - 1) + edition as book_id_csv, {_EXTERNAL_ID} + edition as book_id "
        "from items, (values (0), (1)) as editions (edition) order by all",
    ),
)

_MOVIELENS = tuple(
    FileQuery(name, query, _CRLF)
    for name, query in {
        "ratings.csv": 'select user_id as userId, item_id as movieId, rating, time as "timestamp" '
        "from interactions",
        "movies.csv": f"select item_id as movieId, {_FILM_TITLE} as title, genres from items",
        "links.csv": f"select item_id as movieId, {_EXTERNAL_ID} as imdbId, null as tmdbId "
        "from items",
        "tags.csv": """
            select user_id as userId, item_id as movieId,
                lower(split(genres, '|')[1 + user_id % len(split(genres, '|'))]) as tag,
                time as "timestamp"
            from interactions join items using (item_id)
            where time % 25 = 0 order by all
        """,
        "genome-tags.csv": "select tag_id as tagId, tag from genome_tags",
        "genome-scores.csv": "select item_id as movieId, tag_id as tagId, relevance from genome",
    }.items()
)
_RATING_FIELDS = "user_id, item_id, rating::int, time"
_FLAGS = ", ".join(
    f"list_contains(split(lower(genres), '|'), '{flag.replace('_', '-')}')::int"
    for flag in GENRE_FLAGS
)

_ANIME_2020 = FileQuery(
    "anime.csv",
    f"""
    select
        item_id as MAL_ID, {_ANIME_TITLE} as Name, site_mean as Score,
        replace(genres, '|', ', ') as Genres, 'Unknown' as "English name",
        'Unknown' as "Japanese name", 'TV' as Type, 12 as Episodes, 'Apr 3, ' || year as Aired,
        'Studio ' || split(creator, ' ')[2] as Studios, 'PG-13 - Teens 13 or older' as Rating,
        list_sum(site_counts) as Members, {_select_site_counts("Score-", 10, "::double")}
    from items
    """,
)
_ANIME_2017 = FileQuery(
    "anime.csv",
    f"""
    select
        item_id as anime_id, {_ANIME_TITLE} as name, replace(genres, '|', ', ') as genre,
        'TV' as type, 12 as episodes, site_mean as rating, list_sum(site_counts) as members
    from items
    """,
)

LAYOUTS: dict[str, tuple[FileQuery, ...]] = {
    "goodbooks-10k": _GOODBOOKS,
    "goodbooks-kaggle": _KAGGLE,
    "book-graph": (_GRAPH_JSON, *_GRAPH_BOOKS),
    "book-graph-csv": (*_GRAPH_CSV, *_GRAPH_BOOKS),
    "ml-25m": _MOVIELENS,
    "ml-1m": (
        _build_headerless_file("ratings.dat", "::", _RATING_FIELDS, "interactions"),
        _build_headerless_file("movies.dat", "::", f"item_id, {_FILM_TITLE}, genres", "items"),
    ),
    "ml-100k": (
        _build_headerless_file("u.data", "\t", _RATING_FIELDS, "interactions"),
        _build_headerless_file(
            "u.item", "|", f"item_id, {_FILM_TITLE}, '', '', '', {_FLAGS}", "items"
        ),
    ),
    "anime-2020": (
        _build_anime_ratings_file("rating_complete.csv", "rating::int as rating"),
        _ANIME_2020,
    ),
    "anime-2020-list": (
        _build_anime_ratings_file(
            "animelist.csv",
            "coalesce(rating, 0)::int as rating, 2 as watching_status, 12 as watched_episodes",
        ),
        _ANIME_2020,
    ),
    "anime-2017": (
        _build_anime_ratings_file("rating.csv", "coalesce(rating, -1)::int as rating"),
        _ANIME_2017,
    ),
}
RELEASES_WITH_UNRATED = ("book-graph", "book-graph-csv", "anime-2020-list", "anime-2017")
WHOLE_STAR_RELEASES = ("ml-1m", "ml-100k")
