"""Each publisher's edge cases, in small synthetic files, through DuckDB and dbt."""

import gzip
import json
import shutil
from datetime import datetime

import pytest

from starwise.core.errors import InputError
from starwise.warehouse import fetch_rows
from starwise.warehouse.marts import read_dataset
from starwise_flows.source_lookup import list_public_datasets, locate_source

BOOK_COLUMNS = "best_book_id,isbn,authors,original_publication_year,original_title,title"
BOOKS = """\
1,2,20,43902348,Ann Reed,2008.0,Tide,"Tide (Salt Road, #1)"
2,1,1,,Old Poet,-720.0,Nostos,The Way Home
3,30,30,,Ann Reed,2012.0,,"The Salt Road Set (Salt Road, #1-3)"
4,40,40,,Ann Reed,2010.0,,"Ebb (Salt Road, #2.5; Coast #7)"
"""
MOVIES = """\
movieId,title,genres
1,"Harbour, The (Port, Le) (1999)",Action|Drama
2,Harbour 2: High Water (2003),Action
3,"Harbour, The (1931)",Drama
4,Apollo 13,(no genres listed)
5,Night Watch: The Gate (2001),Fantasy
6,Night Watch: The Keep (2002),Fantasy
"""
MOVIELENS_FILES = {
    "movies.csv": MOVIES.replace("\n", "\r\n"),
    "ratings.csv": "userId,movieId,rating,timestamp\r\n1,1,4.5,200\r\n1,1,2.0,100\r\n"
    "1,2,5.5,100\r\n2,1\r\n2,x,3.0,100\r\n,2,3.0,100\r\n2,2,0.5,300\r\n",
    "links.csv": "movieId,imdbId,tmdbId\r\n1,0114709,\r\n",
    "tags.csv": "userId,movieId,tag,timestamp\r\n1,1,007,1\r\n1,2,Dark,1\r\n2,2,dark,1\r\n",
    "genome-tags.csv": "tagId,tag\r\n1,007\r\n",
    "genome-scores.csv": "movieId,tagId,relevance\r\n1,1,0.25\r\n",
}


def fetch_column(connection, query):
    return [value for (value,) in connection.execute(query).fetchall()]


def test_kaggle_goodbooks_joins_on_id_column(write_files, marts):
    directory = write_files(
        {
            "books.csv": f"id,book_id,{BOOK_COLUMNS}\n{BOOKS}",
            "ratings.csv": "book_id,user_id,rating\n1,9,3\n1,9,5\n2,8,4\n",
            "tags.csv": "tag_id,tag_name\n0,fantasy\n1,1984\n",
            "book_tags.csv": "goodreads_book_id,tag_id,count\n2,0,30\n2,1,10\n1,0,-1\n",
        }
    )
    connection = marts(locate_source("books", directory, {}))
    assert read_dataset(connection, "books").release == "goodbooks-kaggle"
    rated = "select user_id, title, rating from marts.ratings join marts.items using (item_id)"
    assert sorted(connection.sql(rated).fetchall()) == [
        ("8", "The Way Home", 4),
        ("9", "Tide (Salt Road, #1)", 5),
    ]
    tide, poem, box, novella = fetch_rows(connection, "from marts.items order by item_index")
    assert (tide["isbn"], tide["goodreads_ids"], tide["genres"]) == (
        "0043902348",
        [2, 20],
        ["Fantasy"],
    )
    assert (poem["year"], poem["other_titles"], poem["series"]) == (-720, ["Nostos"], None)
    assert (box["series"], box["series_position"], box["is_box_set"]) == ("Salt Road", None, True)
    assert (novella["series_position"], novella["is_box_set"]) == (2.5, False)
    shares = "select item_id, tag, share from marts.shelf_counts order by position"
    assert connection.sql(shares).fetchall() == [("1", "fantasy", 0.75), ("1", "1984", 0.25)]


@pytest.fixture(scope="module")
def movie_marts(write_files, marts):
    directory = write_files({f"ml-32m/{name}": text for name, text in MOVIELENS_FILES.items()})
    shutil.make_archive(str(directory / "data" / "ml-32m"), "zip", directory, "ml-32m")
    return marts(locate_source("movies", directory / "data", {}))


def test_every_movie_rating_is_kept_or_rejected_with_reason(movie_marts):
    kept = "select user_id, item_id, rating, level, rated_at from marts.ratings order by row_number"
    assert movie_marts.sql(kept).fetchall() == [
        ("1", "1", 4.5, 8, datetime(1970, 1, 1, 0, 3, 20)),
        ("2", "2", 0.5, 0, datetime(1970, 1, 1, 0, 5)),
    ]
    assert movie_marts.sql(
        "select reason, line from marts.rejected_ratings order by all"
    ).fetchall() == [
        ("malformed line", 5),
        ("malformed line", 6),
        ("missing user", None),
        ("rating is not on the scale", None),
        ("replaced by a later rating", None),
    ]


def test_movie_titles_series_and_tags_are_derived(movie_marts):
    items = "select title, year, series, series_position from marts.items order by item_index"
    assert movie_marts.sql(items).fetchall() == [
        ("The Harbour", 1999, "The Harbour", 1),
        ("Harbour 2: High Water", 2003, "The Harbour", 2),
        ("The Harbour", 1931, None, None),
        ("Apollo 13", None, None, None),
        ("Night Watch: The Gate", 2001, "Night Watch", 1),
        ("Night Watch: The Keep", 2002, "Night Watch", 2),
    ]
    [first] = fetch_rows(movie_marts, "from marts.items where item_id = '1'")
    assert (first["other_titles"], first["imdb_id"]) == (["Le Port"], 114709)
    assert fetch_column(movie_marts, "select genres from marts.items where item_id = '4'") == [[]]
    tags = "select kind, tag, value from marts.item_tags where kind <> 'genre' order by all"
    assert movie_marts.sql(tags).fetchall() == [
        ("genome", "007", 0.25),
        ("user_tag", "007", 1),
        ("user_tag", "dark", 2),
    ]
    assert read_dataset(movie_marts, "movies").release == "ml-32m"


def test_every_mart_and_column_is_described_in_the_database(movie_marts):
    columns = "select comment from duckdb_columns() where schema_name = 'marts'"
    tables = "select comment from duckdb_tables() where schema_name = 'marts'"
    comments = fetch_column(movie_marts, f"{columns} union all {tables}")
    assert len(comments) > 100
    assert all(comments)


def test_ml_100k_is_latin_1_with_genre_flags(write_files, marts):
    flags = "|".join("01000000000000010" + "00")
    directory = write_files(
        {
            "u.item": f'1|"Café" Days (1995)|01-Jan-1995||url|{flags}\n',
            "u.data": "7\t1\t3\t881250949\n",
        },
        encoding="latin-1",
    )
    connection = marts(locate_source("movies", directory, {}))
    assert connection.sql("select title, genres from marts.items").fetchall() == [
        ('"Café" Days', ["Action", "Sci-Fi"])
    ]
    assert read_dataset(connection, "movies").scale.tolist() == [1, 2, 3, 4, 5]


def test_animelist_distinguishes_unrated_from_planned(write_files, marts):
    scores = ",".join(f"Score-{n}" for n in range(10, 0, -1))
    directory = write_files(
        {
            "anime.csv": f"MAL_ID,Name,Genres,English name,Type,Aired,Studios,Rating,Members,"
            f"{scores}\n"
            f'1,Umi,"Drama, Space",Sea,TV,"Apr 3, 1998 to 1999",Kite,R - 17+,9,'
            f"5.0{',Unknown' * 8},2.0\n"
            f"2,Yoru,Unknown,Unknown,OVA,Unknown,Unknown,Rx - Hentai,3{',Unknown' * 10}\n",
            "animelist.csv": "user_id,anime_id,rating,watching_status,watched_episodes\n"
            "0,1,9,2,26\n0,2,0,2,1\n1,1,0,6,0\n",
        }
    )
    connection = marts(locate_source("anime", directory, {}))
    assert connection.sql("select user_id, item_id from marts.seen").fetchall() == [("0", "2")]
    reasons = fetch_column(
        connection, "select reason from marts.rejected_ratings order by row_number"
    )
    assert reasons == ["unrated", "not seen yet"]
    items = (
        "select other_titles, creator, year, genres, is_adult from marts.items order by item_index"
    )
    assert connection.sql(items).fetchall() == [
        (["Sea"], "Kite", 1998, ["Drama", "Space"], False),
        ([], None, None, [], True),
    ]
    assert fetch_column(connection, "select n from marts.site_histograms order by level") == [
        2,
        *[0] * 8,
        5,
    ]


def test_book_graph_merges_editions_into_works(tmp_path, marts):
    def write_records(name, records, extra=""):
        lines = "".join(json.dumps(record) + "\n" for record in records) + extra
        (tmp_path / f"goodreads_{name}.json.gz").write_bytes(gzip.compress(lines.encode()))

    def make_edition(book_id, title, ratings_count, year):
        return {
            "book_id": book_id, "work_id": "50", "title": title, "isbn": "",
            "authors": [{"author_id": "1", "role": ""}, {"author_id": "2", "role": "Translator"}],
            "popular_shelves": [{"count": "12", "name": "poetry"}],
            "publication_year": year, "ratings_count": ratings_count,
        }  # fmt: skip

    def make_interaction(user, book_id, rating, year, is_read=True):
        date = f"Fri Apr 19 08:15:15 -0700 {year}"
        return {
            "user_id": user,
            "book_id": book_id,
            "is_read": is_read,
            "rating": rating,
            "date_updated": date,
        }

    write_records(
        "books_poetry",
        [make_edition("1", "Odas", "3", "1990"), make_edition("2", "Odes", "40", "")],
    )
    write_records(
        "book_authors", [{"author_id": "1", "name": "Ann Reed"}, {"author_id": "2", "name": "T"}]
    )
    interactions = [
        make_interaction("a", "1", 5, 2013),
        make_interaction("a", "2", 2, 2002),
        make_interaction("b", "1", 0, 2013),
        make_interaction("c", "1", 0, 2013, is_read=False),
        make_interaction("c", "9", 4, 2013),
    ]
    write_records("interactions_poetry", interactions, extra="not json\n")
    connection = marts(locate_source("books", tmp_path, {}))
    items = "select item_id, title, other_titles, creator, year, goodreads_ids from marts.items"
    assert connection.sql(items).fetchall() == [("50", "Odes", ["Odas"], "Ann Reed", 1990, [1, 2])]
    assert fetch_column(connection, "select count from marts.shelf_counts") == [12]
    assert connection.sql("select rating, rated_at from marts.ratings").fetchall() == [
        (5, datetime(2013, 4, 19, 15, 15, 15))
    ]
    reasons = fetch_column(
        connection, "select reason from marts.rejected_ratings order by row_number"
    )
    assert reasons == [
        "replaced by a later rating", "unrated", "not seen yet", "unknown book", "malformed line",
    ]  # fmt: skip


@pytest.mark.parametrize("zipped", [False, True])
def test_compressed_kaggle_goodbooks_is_identified(zipped, write_files, tmp_path):
    directory = write_files({"ratings.csv": "book_id,user_id,rating\n1,9,3\n"})
    books = f"id,book_id,{BOOK_COLUMNS}\n{BOOKS}"
    (directory / "books.csv.gz").write_bytes(gzip.compress(books.encode()))
    if zipped:
        shutil.make_archive(tmp_path / "books", "zip", directory)
    assert (
        locate_source("books", tmp_path if zipped else directory, {}).release == "goodbooks-kaggle"
    )


def test_file_extracted_beside_its_archive_is_read_once(write_files):
    expected = ["goodreads_interactions_comics.json.gz", "goodreads_interactions_poetry.json"]
    names = [*expected, "goodreads_interactions_poetry.json.gz", "goodreads_books_poetry.json.gz"]
    directory = write_files(dict.fromkeys(names, ""))
    assert locate_source("books", directory, {}).files["ratings"] == tuple(
        str(directory / n) for n in expected
    )


def test_input_hash_depends_only_on_content(write_files):
    def get_hash(files):
        return locate_source("movies", write_files(files), {}).input_hash

    assert get_hash(MOVIELENS_FILES) == get_hash(MOVIELENS_FILES | {"notes.txt": "hello"})
    assert get_hash(MOVIELENS_FILES) != get_hash(
        MOVIELENS_FILES | {"links.csv": "movieId,imdbId,tmdbId\n"}
    )


def test_missing_and_ambiguous_directories_are_reported(write_files):
    incomplete = write_files({"movies/ratings.csv": MOVIELENS_FILES["ratings.csv"]})
    assert list_public_datasets(incomplete) == ["movies"]
    with pytest.raises(InputError, match=r"ratings\.csv with movies\.csv"):
        locate_source("movies", incomplete, {})
    duplicated = write_files(
        {f"{parent}/{name}": MOVIELENS_FILES[name] for parent in "ab" for name in MOVIELENS_FILES}
    )
    with pytest.raises(InputError, match="both a and b"):
        locate_source("movies", duplicated, {})
    with pytest.raises(InputError, match="holds no dataset"):
        list_public_datasets(write_files({}))
    with pytest.raises(InputError, match="no dataset 'film'"):
        locate_source("film", incomplete, {})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("ratings.csv", "", "ratings.csv is empty"),
        ("ratings.csv", "userId,movieId,rating,timestamp\r\n", "ratings.csv is empty"),
        ("ratings.csv", MOVIELENS_FILES["ratings.csv"] + "3,1", "ratings.csv is truncated"),
        ("movies.csv", MOVIES + "7,Comma, The (2000),Drama\n", "Line 8 of movies.csv"),
    ],
)
def test_damaged_files_are_reported(name, text, message, write_files, load):
    with pytest.raises(InputError, match=message):
        load(locate_source("movies", write_files(MOVIELENS_FILES | {name: text}), {}))


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("dataset", "directory", "n_kept", "n_rejected"),
    [
        ("books", "data", 298_176, 0),
        ("movies", "data", 100_836, 0),
        ("anime", "data", 99_584, 0),
        ("anime", "data-extra", 419_943, 100_666),
    ],
)
def test_real_sample_row_counts(dataset, directory, n_kept, n_rejected, shared, marts):
    connection = marts(locate_source(dataset, shared / directory, {}))
    assert fetch_column(connection, "select count(*) from marts.ratings") == [n_kept]
    assert fetch_column(connection, "select count(*) from marts.rejected_ratings") == [n_rejected]
