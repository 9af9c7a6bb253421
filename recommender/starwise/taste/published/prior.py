"""The published prior: inverse-variance moments of users' ridge coefficients."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from starwise.core.arrays import Floats
from starwise.core.errors import InsufficientDataError
from starwise.core.serialization import stored
from starwise.data.ratings import Ratings
from starwise.taste.published.debiased_ridge import UserFits, fit_users

if TYPE_CHECKING:
    from starwise.embeddings.embedding import Embedding


@dataclass(frozen=True)
class PublishedPrior:
    """A normal over regression weights, for ratings standardized within each user."""

    mean: Floats = stored("mean")
    sd: Floats = stored("sd")  # weighted per user and dimension
    covariance: Floats = stored("covariance")  # weighted per user, so its diagonal is not sd ** 2
    noise_variance: float = stored("noise_variance")
    n_users: int = stored("n_users")

    @property
    def correlation(self) -> Floats:
        """As published: `covariance` and `sd` use different weights, so an entry can exceed 1."""
        return np.asarray(self.covariance / np.outer(self.sd, self.sd).clip(1e-300))


def fit_prior(embedding: Embedding, ratings: Ratings, penalty: float = 1.0) -> PublishedPrior:
    """Pool the users' debiased ridge regressions on `embedding`, with the ridge `penalty`.

    Raises:
        InsufficientDataError: Fewer than 2 users are eligible, or a regression is singular.
    """
    fits = fit_users(embedding, ratings, penalty)
    if len(fits.users) < 2:
        raise InsufficientDataError(
            f"The published prior needs two users who gave more than {embedding.dimensions}"
            " ratings, not all equal."
        )
    return pool_fits(fits)


def pool_fits(fits: UserFits) -> PublishedPrior:
    """Pool `fits`. A user's weight, undefined in the article, is the inverse mean variance."""
    weights = 1 / fits.variances
    mean = np.average(fits.coefficients, axis=0, weights=weights)
    deviations = fits.coefficients - mean
    sd = np.sqrt(np.average(deviations**2, axis=0, weights=weights))
    user_weights = 1 / fits.variances.mean(axis=1)
    deviations *= np.sqrt(user_weights / user_weights.sum())[:, None]
    noise_variance = float(np.average(fits.noise_variances, weights=fits.degrees_of_freedom))
    return PublishedPrior(mean, sd, deviations.T @ deviations, noise_variance, len(fits.users))
