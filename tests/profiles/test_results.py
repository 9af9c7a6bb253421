import psutil
import pytest
from tests.marts_builder import publish_datasets
from tests.profiles.sample_data import get_sample_dataset

import starwise
from starwise.core.errors import InputError
from starwise.warehouse import NothingPublishedError


def test_recommend_rejects_an_unknown_profile(home):
    assert len(starwise.open().recommend("books")) == 10
    with pytest.raises(InputError, match="no profile nobody"):
        starwise.open().recommend("books", profile="nobody")


def test_only_keep_open_defers_the_error_for_an_empty_home():
    with pytest.raises(NothingPublishedError):
        starwise.open()
    results = starwise.open(keep_open=True)
    with pytest.raises(NothingPublishedError):
        results.get_dataset("books")


def test_keep_open_reuses_a_reader_until_a_run_is_published(results, home):
    reader = results.get_dataset("books")
    assert results.get_dataset("books") is reader
    publish_datasets(home, get_sample_dataset("books"), get_sample_dataset("movies"))
    assert results.datasets == ["books", "movies"]
    assert results.run_id("books") != reader.run_id
    assert reader.find_item("mort").item_id == "3"


def test_warehouse_is_closed_between_calls_by_default(home):
    results = starwise.open()
    assert len(results.ranks("books", genre="comedy", top=3)) == 3
    assert len(results.similar("books", "mort", n=2)) == 2
    assert len(results.why("books", "mort", user="7")) > 0
    assert str(home.warehouse) not in [file.path for file in psutil.Process().open_files()]
