from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale
from tests.embeddings.toy_datasets import generate_ratings, generate_topic_tags, write_marts

from starwise.embeddings.settings import EmbeddingSettings
from starwise.reference.book_embedding import (
    ShelfMetrics,
    ShelfValues,
    fit_beta,
    select_fitted_books,
)
from starwise.warehouse.embedding_queries import read_shelves

RATINGS = generate_ratings(n_items=300)
BOOKS = np.arange(300)
TAGS = generate_topic_tags("shelf", BOOKS)


@pytest.fixture(scope="module")
def shelves():
    return read_shelves(write_marts(RATINGS, TAGS), "toy", len(BOOKS), limit=14)


@pytest.fixture(scope="module")
def metrics(shelves):
    return ShelfMetrics.fit(shelves, BOOKS, RATINGS, n_topics=4)


def test_beta_parameters_are_recovered():
    rng = np.random.default_rng(0)
    totals = rng.integers(20, 400, 40_000)
    alpha, beta = np.array([0.3, 2, 8]), np.array([30, 20, 4])
    counts = rng.binomial(totals[:, None], rng.beta(alpha, beta, (len(totals), 3)))
    np.testing.assert_allclose(fit_beta(sparse.csr_array(counts), totals), [alpha, beta], rtol=0.06)


def test_the_five_metrics_match_their_definitions(shelves, metrics):
    frame = pd.DataFrame(TAGS, columns=["book", "kind", "tag", "count"])
    all_counts = frame.pivot(index="book", columns="tag", values="count").fillna(0)
    assert set(shelves.counts.names) == set(all_counts.sum().nlargest(14).index)
    counts = all_counts[shelves.counts.names].to_numpy()
    topics = np.linalg.svd(counts > 0)[2][:4]
    rated = pd.DataFrame({"user": RATINGS.users, "book": RATINGS.items, "stars": RATINGS.values})
    rated["stars"] -= rated.groupby("user")["stars"].transform("mean")
    actual = np.array(metrics.compute_metrics(BOOKS))
    for book, shelf in np.ndindex(12, 14):
        count, alpha, beta = counts[book, shelf], metrics.alpha[shelf], metrics.beta[shelf]
        expected = [
            count > 0,
            count,
            np.log((count + alpha) / (all_counts.loc[book].sum() + alpha + beta)),
            (topics @ (counts[book] > 0)) @ (topics @ np.eye(14)[shelf]),
            rated.loc[rated["book"] == book, "stars"].mean(),
        ]
        np.testing.assert_allclose(actual[:, book, shelf], expected, atol=1e-7)


def test_shelf_value_is_first_component_and_increases_with_count(metrics):
    values = ShelfValues.fit(metrics, BOOKS).compute_rows(BOOKS)
    tables = np.array(metrics.compute_metrics(BOOKS))
    for shelf in range(14):
        expected = PCA(1).fit_transform(scale(tables[:, :, shelf].T))[:, 0]
        expected *= np.sign(np.corrcoef(expected, tables[1, :, shelf])[0, 1])
        np.testing.assert_allclose(values[:, shelf], expected, atol=1e-4)


def test_popularity_filters(shelves):
    train = RATINGS.subset((RATINGS.items != 0) | (RATINGS.levels < 4))
    with_rare_book = replace(shelves, second_counts=np.where(BOOKS == 4, 99, 100))
    fitted = select_fitted_books(with_rare_book, train, EmbeddingSettings(min_fitted_items=1))
    assert set(fitted) == set(train.items[train.levels == 4]) - {4}
    assert 8 in fitted
