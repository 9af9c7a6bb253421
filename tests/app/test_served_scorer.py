"""The CLI, the site and `starwise.open()` all list with the scorer that the run serves."""

import re

import numpy as np
import pytest
from starlette.testclient import TestClient
from tests.profiles.fixtures import get_service, home, import_text, results, run_cli
from tests.profiles.sample_data import NOVELS, get_sample_dataset

import starwise
from starwise.taste.scorers.elastic_ridge import ElasticRidgeScorer
from starwise.taste.scorers.popularity import PopularityScorer
from starwise.taste.scorers.starwise import DefaultScorer
from starwise.taste.serving import ServedScorer
from starwise_app.web.server import create_app

__all__ = ["get_service", "home", "import_text", "results", "run_cli"]  # shared fixtures


def serve_scorer(scorer):
    directory = starwise.open().get_dataset("books").model_files.recommender
    ServedScorer(scorer, get_sample_dataset("books").recommender).save(directory)


@pytest.fixture
def client(home):
    return TestClient(create_app(home, {}), "http://localhost")


@pytest.fixture
def assert_listed(run_cli, client):
    def assert_listed(expected):
        """`expected` holds the item id, score and reason of each of the top 20."""
        cli_rows = run_cli("recommend", "books", "-n", 20, "-o", "json").rows
        for rows in (cli_rows, starwise.open().recommend("books", n=20).to_dict("records")):
            assert [(row["item_id"], row["score"], row["reason"]) for row in rows] == expected
        page = client.get("/d/books/for-you").text
        assert re.findall(r'class="title" href=".*?id=(\d+)"', page) == [row[0] for row in expected]

    return assert_listed


def test_default_scorer_lists_as_the_recommender_does(import_text, get_service, assert_listed):
    recommender = get_sample_dataset("books").recommender
    serve_scorer(DefaultScorer(recommender))
    import_text(NOVELS)
    rows = recommender.recommend(get_service().read_state().user_posterior, 20)
    assert_listed([(row.item_id, row.score, row.reason) for row in rows])


def test_selected_scorer_orders_every_list(run_cli, client, assert_listed):
    n_items = len(get_sample_dataset("books").items)
    serve_scorer(PopularityScorer(np.arange(1.0, n_items + 1)))  # each score equals the item id
    assert_listed([(str(n), n, PopularityScorer.reason) for n in range(n_items, n_items - 20, -1)])
    assert "this run serves 'popularity'" in run_cli("recommend", "books", "--by", "rating").stderr
    assert "ordered by popularity" in run_cli("why", "books", "mort").stderr
    assert "ordered by popularity" in client.get("/d/books/item?id=3").text
    assert "Order by" not in client.get("/d/books/for-you").text


def test_published_method_lists_as_the_elastic_ridge_scorer_does(run_cli, import_text):
    content = get_sample_dataset("books").content
    serve_scorer(ElasticRidgeScorer(content.vectors, content.has_content))
    rows = (f"Novel {n},{4 + (content.vectors[9 + n, 0] > 0)}\n" for n in reversed(range(30)))
    import_text("title,rating\n" + "".join(rows))
    served, published = (
        [
            (row["item_id"], row["score"])
            for row in run_cli("recommend", "books", "--method", method, "-o", "json").rows
        ]
        for method in ("bayesian", "published")
    )
    assert len(served) == 10 and published == served
