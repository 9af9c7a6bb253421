"""The input hash is stable, and always describes the rows that were loaded."""

import hashlib
import logging
import shutil
from contextlib import contextmanager

import duckdb
import pytest

from starwise.core.errors import InputError, StarwiseError
from starwise_flows.dataset_config import CustomDatasetConfig
from starwise_flows.source_lookup import locate_source

RATINGS = "userId,movieId,rating,timestamp\n1,1,4,100\n2,1,5,100\n"
PARTIAL_RATINGS = RATINGS.removesuffix("2,1,5,100\n")
FILES = {"ratings.csv": RATINGS, "movies.csv": "movieId,title\n1,Tide\n"}


def locate_custom(path, **options):
    config = CustomDatasetConfig((str(path),), "userId", "movieId", "rating", "1:5", **options)
    return locate_source("club", None, {"club": config})


@contextmanager
def call_on_progress(callbacks):
    """Call `callbacks[line]` when a progress line is logged."""
    handler = logging.Handler()
    handler.emit = lambda record: callbacks.get(record.getMessage(), lambda: None)()
    logging.getLogger("starwise").addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger("starwise").removeHandler(handler)


def test_version_1_settings_keep_their_hash(write_files):
    path = write_files(FILES) / "ratings.csv"
    version_1_text = (
        f"OwnDataset(ratings=('{path}',), user='userId', item='movieId', rating='rating', "
        "scale='1:5', table=None, timestamp=None, date_order=None, in_time_order=False, "
        "unrated=0.0, liked_from=None, kind='other', encoding='Latin_1', max_rejected_share=0.25, "
        "items=None, items_table=None, item_id=None, title=None, creator=None, year=None, "
        "genres=None, tags=None, tags_table=None, tag=None, tag_weight=None, seen=None, "
        f"seen_table=None)\n{hashlib.sha256(path.read_bytes()).hexdigest()}"
    )
    input_hash = locate_custom(path, unrated=0.0, encoding="Latin_1").input_hash
    assert input_hash == hashlib.sha256(version_1_text.encode()).hexdigest()


def test_later_settings_change_the_hash(write_files):
    path = write_files(FILES) / "ratings.csv"
    assert locate_custom(path).input_hash != locate_custom(path, items_encoding="cp1250").input_hash


@pytest.mark.parametrize("kind", ["custom", "directory", "zip"])
def test_source_rewritten_after_hashing_is_refused(kind, write_files, load, tmp_path):
    directory = write_files(FILES)

    def export(text):
        (directory / "ratings.csv").write_text(text)
        shutil.make_archive(tmp_path / "movies", "zip", directory)

    export(RATINGS)
    if kind == "custom":
        source = locate_custom(directory / "ratings.csv")
    else:
        source = locate_source("movies", tmp_path if kind == "zip" else directory, {})
    export(PARTIAL_RATINGS)
    with pytest.raises(StarwiseError, match="changed while") as raised:
        load(source)
    assert raised.value.exit_code == 4


def test_source_rewritten_and_restored_during_loading_is_refused(write_files, load):
    directory = write_files(FILES)
    source = locate_source("movies", directory, {})
    callbacks = {
        "Reading ratings.csv": lambda: (directory / "ratings.csv").write_text(PARTIAL_RATINGS),
        "Reading movies.csv": lambda: (directory / "ratings.csv").write_text(RATINGS),
    }
    with call_on_progress(callbacks), pytest.raises(StarwiseError, match="changed while"):
        load(source)
    with load(source).connect() as connection:  # the same content, rewritten before loading
        assert connection.sql("select count(*) from raw.movielens_ratings").fetchall() == [(2,)]


def test_source_deleted_after_hashing_is_refused(write_files, load):
    source = locate_custom(write_files(FILES) / "ratings.csv")
    source.location.unlink()
    with pytest.raises(StarwiseError, match="changed while"):
        load(source)


def test_write_ahead_log_created_after_hashing_is_refused(tmp_path, load):
    path = tmp_path / "site.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute("create table r as select 1 userId, 1 movieId, 4 rating")
    source = locate_custom(path)
    with duckdb.connect(path) as connection:
        connection.execute("pragma disable_checkpoint_on_shutdown; insert into r values (2, 1, 5)")
    with pytest.raises(StarwiseError, match="changed while"):
        load(source)


def test_size_is_checked_before_hashing(tmp_path, monkeypatch):
    with (tmp_path / "sparse.csv").open("wb") as stream:
        stream.truncate(33 * 10**9)
    monkeypatch.setattr(hashlib, "file_digest", lambda *_: pytest.fail("The file was hashed."))
    with pytest.raises(InputError, match="over 32 GB"):
        locate_custom(tmp_path / "sparse.csv")
