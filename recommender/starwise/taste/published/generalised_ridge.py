"""Ridge regression under an arbitrary multivariate normal prior."""

import numpy as np

from starwise.core.arrays import Floats
from starwise.taste.published.linear import LinearUserModel
from starwise.taste.published.prior import PublishedPrior


def generalised_ridge(prior: PublishedPrior, vectors: Floats, ratings: Floats) -> LinearUserModel:
    """Return the posterior mean regression of `ratings` on `vectors`, on the scale of `ratings`.

    Ratings are standardized as for the prior. Constant ratings cannot be, and give the prior mean.
    """
    vectors, ratings = np.asarray(vectors, np.float64), np.asarray(ratings, np.float64)
    mean = float(ratings.mean()) if len(ratings) else 0.0
    if len(ratings) == 0 or np.ptp(ratings) == 0:
        return LinearUserModel(mean, prior.mean)
    sd = ratings.std()
    residuals = (ratings - mean) / sd - vectors @ prior.mean
    # This form never inverts the covariance, which is singular with fewer users than dimensions.
    system = prior.covariance @ (vectors.T @ vectors)
    system += prior.noise_variance * np.eye(len(prior.mean))
    shift = np.linalg.solve(system, prior.covariance @ (vectors.T @ residuals))
    return LinearUserModel(mean, sd * (prior.mean + shift))
