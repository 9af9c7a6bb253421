"""The published prior over all eligible users, against a loop of scikit-learn ridge fits."""

from pathlib import Path

import numpy as np
from sklearn import config_context
from sklearn.linear_model import Ridge
from tests.ordinal.real_ratings import read_real_ratings
from threadpoolctl import threadpool_limits

from benchmarks.harness import Measurement, measure_seconds
from starwise.data.ratings import Ratings
from starwise.embeddings.embedding import Embedding
from starwise.taste.published.debiased_ridge import UserFits
from starwise.taste.published.prior import PublishedPrior, fit_prior, pool_fits

# Each dataset at the size of its published embedding. The values do not affect the time.
DIMENSIONS = {"anime-2017": 17, "books": 32, "movies": 159}


def fit_prior_by_loop(
    embedding: Embedding, ratings: Ratings, penalty: float = 1.0
) -> PublishedPrior:
    """Fit each user with scikit-learn, with its input validation off for speed."""
    vectors, values, size = embedding.vectors.astype(float), ratings.values, embedding.dimensions
    order = np.argsort(ratings.users, kind="stable")
    ridge, fits = Ridge(penalty, fit_intercept=False, copy_X=False, solver="cholesky"), []
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for rows in np.split(order, np.flatnonzero(np.diff(ratings.users[order])) + 1):
            if len(rows) <= size or np.ptp(values[rows]) == 0:
                continue
            design, targets = vectors[ratings.items[rows]], values[rows]
            targets = (targets - targets.mean()) / targets.std()
            inverse = np.linalg.inv(design.T @ design + penalty * np.eye(size))
            biased = ridge.fit(design, targets).coef_
            debiased = biased + penalty * inverse @ biased
            degrees_of_freedom = len(rows) - size
            noise = np.sum((targets - design @ debiased) ** 2) / degrees_of_freedom
            user = ratings.users[rows[0]]
            fits.append((user, debiased, noise * inverse.diagonal(), noise, degrees_of_freedom))
    return pool_fits(UserFits(*map(np.array, zip(*fits, strict=True))))


def benchmark_dataset(name: str, ratings: Ratings, dimensions: int) -> Measurement:
    scores = np.random.default_rng(0).normal(size=(ratings.n_items, dimensions))
    has_content = np.ones(ratings.n_items, bool)
    embedding = Embedding.from_scores(scores, [""] * dimensions, has_content, "simulated")
    prior = fit_prior(embedding, ratings)
    with threadpool_limits(1):  # one BLAS thread is faster at these sizes
        np.testing.assert_allclose(
            prior.mean, fit_prior_by_loop(embedding, ratings).mean, atol=1e-4
        )
        peer = measure_seconds(lambda: fit_prior_by_loop(embedding, ratings), repeats=3)
    label = f"published prior, {name}: {prior.n_users:,} users, {dimensions} dimensions"
    starwise_seconds = measure_seconds(lambda: fit_prior(embedding, ratings), repeats=5)
    return Measurement(
        label, "s", starwise_seconds, "a loop of scikit-learn ridge fits", peer, "20 times"
    )


def measure(data: Path | None, quick: bool = False) -> list[Measurement]:
    if data is None:
        return []
    sizes = {"movies": 8} if quick else DIMENSIONS
    return [
        benchmark_dataset(name, read_real_ratings(data, name), size) for name, size in sizes.items()
    ]
