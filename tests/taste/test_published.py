from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import ElasticNetCV, Ridge, RidgeCV
from tests.embeddings.toy_datasets import generate_ratings

from starwise.core.errors import InsufficientDataError
from starwise.embeddings.embedding import Embedding
from starwise.taste.published.debiased_ridge import fit_users
from starwise.taste.published.elastic_ridge import elastic_ridge
from starwise.taste.published.generalised_ridge import generalised_ridge
from starwise.taste.published.prior import PublishedPrior, fit_prior


def generate_embedding(size, n_items=80):
    has_content = np.arange(n_items) != 7
    scores = np.random.default_rng(size).normal(size=(n_items - 1, size))
    return Embedding.from_scores(scores, [*map(str, range(size))], has_content, "random")


def fit_reference_regressions(embedding, ratings, penalty):
    for user in range(ratings.n_users):
        rows = (ratings.users == user) & embedding.has_content[ratings.items]
        x, y = embedding.vectors[ratings.items[rows]].astype(float), ratings.values[rows]
        n, p = x.shape
        if n > p and y.std() > 0:
            y = (y - y.mean()) / y.std()
            ridge = Ridge(penalty, fit_intercept=False).fit(x, y).coef_
            inverse = np.linalg.inv(x.T @ x + penalty * np.eye(p))
            debiased = ridge + penalty * inverse @ ridge
            yield debiased, ((y - x @ debiased) ** 2).sum() / (n - p) * np.diag(inverse)


@pytest.mark.parametrize(("size", "penalty"), [(1, 1.0), (5, 0.1), (17, 10.0), (45, 1.0)])
def test_the_prior_matches_the_articles_formulas(size, penalty):
    ratings, embedding = generate_ratings(), generate_embedding(size)
    ratings = replace(ratings, levels=np.where(ratings.users == 3, np.int8(2), ratings.levels))
    betas, variances = map(
        np.array, zip(*fit_reference_regressions(embedding, ratings, penalty), strict=True)
    )
    w, w_user = 1 / variances, 1 / variances.mean(axis=1)
    mean = (w * betas).sum(axis=0) / w.sum(axis=0)
    sd = np.sqrt((w * (betas - mean) ** 2).sum(axis=0) / w.sum(axis=0))
    products = [
        weight * np.outer(b - mean, b - mean) for weight, b in zip(w_user, betas, strict=True)
    ]
    covariance = sum(products) / w_user.sum()

    prior = fit_prior(embedding, ratings, penalty)
    assert prior.n_users == len(betas) < ratings.n_users
    np.testing.assert_allclose(prior.mean, mean, atol=1e-5)
    np.testing.assert_allclose(prior.sd, sd, atol=1e-5)
    np.testing.assert_allclose(prior.covariance, covariance, atol=1e-5)
    np.testing.assert_allclose(prior.correlation, covariance / np.outer(sd, sd), atol=1e-4)


@given(st.integers(0, 1000))
def test_the_order_of_ratings_does_not_matter(seed):
    ratings, embedding = generate_ratings(20), generate_embedding(4)
    shuffled = ratings.subset(np.random.default_rng(seed).permutation(len(ratings)))
    np.testing.assert_equal(
        vars(fit_users(embedding, shuffled, 1)), vars(fit_users(embedding, ratings, 1))
    )


def test_prior_needs_more_ratings_than_dimensions():
    with pytest.raises(InsufficientDataError, match="more than 70 ratings"):
        fit_prior(generate_embedding(70), generate_ratings())


def test_a_singular_regression_is_reported():
    embedding = replace(generate_embedding(8), vectors=np.ones((80, 8), np.float32))
    with pytest.raises(InsufficientDataError, match="prior_penalty"):
        fit_prior(embedding, generate_ratings(), penalty=1e-12)


@given(st.integers(0, 1000), st.integers(2, 12))
def test_generalised_ridge_is_the_normal_posterior_mean(seed, n):
    rng = np.random.default_rng(seed)
    x, stars, root = rng.normal(size=(n, 5)), rng.uniform(1, 5, n), rng.normal(size=(5, 9))
    prior = PublishedPrior(rng.normal(size=5), np.ones(5), root @ root.T, 0.7, 100)
    precision, y = np.linalg.inv(prior.covariance), (stars - stars.mean()) / stars.std()
    beta = np.linalg.solve(x.T @ x / 0.7 + precision, x.T @ y / 0.7 + precision @ prior.mean)
    expected = stars.mean() + stars.std() * x @ beta
    np.testing.assert_allclose(generalised_ridge(prior, x, stars).predict(x), expected, atol=1e-8)


@pytest.mark.parametrize("stars", [[], [4.0], [0.1, 0.1, 0.1]])
def test_constant_ratings_return_prior_mean(stars):
    prior = PublishedPrior(np.array([1.0, -2]), np.ones(2), np.eye(2), 1.0, 100)
    model = generalised_ridge(prior, np.ones((len(stars), 2)), np.array(stars))
    np.testing.assert_array_equal(model.weights, prior.mean)


def test_elastic_ridge_is_a_ridge_on_the_selected_dimensions():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 20))
    stars = 3 + x[:, 2] - 0.5 * x[:, 5] + rng.normal(0, 0.3, 60)
    selected = np.flatnonzero(ElasticNetCV().fit(x, stars).coef_)
    assert {2, 5} <= set(selected) and len(selected) < 20
    expected = RidgeCV().fit(x[:, selected], stars).predict(x[:, selected])
    np.testing.assert_allclose(elastic_ridge(x, stars).predict(x), expected)


@pytest.mark.parametrize("stars", [[], [4], [1, 5], [3, 3, 3, 3], [1, 5, 5, 1] * 5])
def test_elastic_ridge_is_flat_with_nothing_to_select(stars):
    x = np.resize([1.0, 1, -1, -1], (len(stars), 1))
    model = elastic_ridge(x, np.array(stars))
    assert not model.weights.any()
    assert model.intercept == (np.mean(stars) if stars else 0)
