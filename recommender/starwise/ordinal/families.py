"""Likelihood families of the baseline and reference models.

Each function returns the log likelihood of `levels` (0-based) at `latent`, broadcast over both.
"""

from collections.abc import Callable
from enum import StrEnum

import numpy as np
from scipy.special import expit, gammaln, ndtr
from scipy.stats import lognorm

from starwise.core.arrays import Floats, Ints

LogLikelihood = Callable[[Ints, Floats, float, Floats], Floats]  # levels, latent, sigma, cutpoints


class Family(StrEnum):
    """The values are stored in saved fits."""

    BINNED_NORMAL = "binned_normal"
    APPROXIMATE_PROBIT = "approximate_probit"
    LOGNORMAL = "lognormal"
    POISSON = "poisson"
    CONFINED_POISSON = "confined_poisson"


def _binned_normal_lpmf(levels: Ints, latent: Floats, sigma: float, cutpoints: Floats) -> Floats:
    return _compute_log_interval(ndtr, levels, latent, sigma, cutpoints)


def _approximate_probit_lpmf(
    levels: Ints, latent: Floats, sigma: float, cutpoints: Floats
) -> Floats:
    """The article's ordered probit, with Stan's `Phi_approx`."""
    return _compute_log_interval(
        lambda z: expit(z * (0.07056 * z * z + 1.5976)), levels, latent, sigma, cutpoints
    )


def _lognormal_lpdf(levels: Ints, latent: Floats, sigma: float, cutpoints: Floats) -> Floats:
    """A log density, not a log probability, as in the article."""
    return np.asarray(lognorm.logpdf(levels + 1, sigma, scale=np.exp(latent)))


def _poisson_lpmf(levels: Ints, latent: Floats, sigma: float, cutpoints: Floats) -> Floats:
    """The article's Poisson, which gives probability to counts that are not on the scale."""
    return np.asarray((levels + 1) * latent - np.exp(latent) - gammaln(levels + 2.0))


def _confined_poisson_lpmf(levels: Ints, latent: Floats, sigma: float, cutpoints: Floats) -> Floats:
    """A Poisson truncated to the counts from 1 to the number of levels."""
    log_weights = -gammaln(np.arange(len(cutpoints) + 1) + 2.0)
    total = np.polynomial.polynomial.polyval(np.exp(latent, dtype=float), np.exp(log_weights))
    return np.asarray(levels * latent + log_weights[levels] - np.log(total))


LOG_LIKELIHOODS: dict[str, LogLikelihood] = {
    Family.BINNED_NORMAL: _binned_normal_lpmf,
    Family.APPROXIMATE_PROBIT: _approximate_probit_lpmf,
    Family.LOGNORMAL: _lognormal_lpdf,
    Family.POISSON: _poisson_lpmf,
    Family.CONFINED_POISSON: _confined_poisson_lpmf,
}


def _compute_log_interval(
    cdf: Callable[[Floats], Floats], levels: Ints, latent: Floats, sigma: float, cutpoints: Floats
) -> Floats:
    edges = np.r_[-np.inf, cutpoints, np.inf]
    lower, upper = (edges[levels] - latent) / sigma, (edges[levels + 1] - latent) / sigma
    sign = np.where(lower > 0, -1.0, 1.0)  # reflect into the lower tail, to avoid cancellation
    return np.asarray(np.log(np.maximum(sign * (cdf(sign * upper) - cdf(sign * lower)), 1e-300)))
