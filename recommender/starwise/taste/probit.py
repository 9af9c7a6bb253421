"""The interval probit likelihood of ratings and comparisons, and its Laplace approximation.

Each observation states that a noisy linear function of the weights lies between two thresholds: a
rating between two cutpoints, a tie within a margin around zero, a win beyond it. The likelihood is
jointly log-concave in the weights and thresholds, so the mode is unique and independent of the
order of the observations. Every array has a leading axis for users.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from starwise.core.arrays import Floats

UNBOUNDED = 1e3  # substitutes for infinity, and keeps 0 * bound finite
_TOLERANCE = 1e-3  # on the Newton decrement before the last step, which squares the error
_MAX_STEPS = 50
_MAX_CHUNK_VALUES = 300_000  # keeps a chunk's design matrices and Hessians in the CPU cache


@dataclass(frozen=True)
class Bound:
    """One end of each observation's interval: `coefficients @ thresholds + offset`."""

    coefficients: Floats  # users x observations x thresholds
    offset: Floats  # users x observations


@dataclass(frozen=True)
class IntervalObservations:
    """Observations of `lower < design @ weights + noise < upper`."""

    design: Floats  # users x observations x weights
    noise_sds: Floats  # users x observations
    lower: Bound
    upper: Bound

    def __getitem__(self, users: slice) -> IntervalObservations:
        bounds = (Bound(b.coefficients[users], b.offset[users]) for b in (self.lower, self.upper))
        return IntervalObservations(self.design[users], self.noise_sds[users], *bounds)


@dataclass(frozen=True)
class Prior:
    """A Gaussian over (weights, thresholds), times a weak gamma that keeps each gap positive."""

    mean: Floats
    covariance: Floats
    gap_matrix: Floats  # maps (weights, thresholds) to the level widths and the tie margin


@dataclass(frozen=True)
class Derivatives:
    """The first and negative second derivatives of log P(lower < z < upper) by its bounds."""

    by_lower: Floats
    by_upper: Floats
    lower_lower: Floats
    lower_upper: Floats
    upper_upper: Floats

    @property
    def gradient(self) -> Floats:
        """The first derivative by the latent."""
        return -(self.by_lower + self.by_upper)

    @property
    def curvature(self) -> Floats:
        """The negative second derivative by the latent."""
        return np.maximum(self.lower_lower + 2 * self.lower_upper + self.upper_upper, 0)


def differentiate_interval(lower: Floats, upper: Floats, noise_sds: Floats) -> Derivatives:
    """Differentiate the log probability that normal noise lies between `lower` and `upper`."""
    lower, upper = lower / noise_sds, upper / noise_sds
    # Reflect into the left tail, where the difference of two CDF values keeps its precision.
    near, far = log_ndtr(np.minimum(upper, -lower)), log_ndtr(np.minimum(lower, -upper))
    log_scale = near + np.log(-np.expm1(far - near)) + np.log(np.sqrt(2 * np.pi) * noise_sds)
    by_lower, by_upper = -np.exp(-(lower**2) / 2 - log_scale), np.exp(-(upper**2) / 2 - log_scale)
    return Derivatives(
        by_lower,
        by_upper,
        by_lower * (by_lower + lower / noise_sds),
        by_lower * by_upper,
        by_upper * (by_upper + upper / noise_sds),
    )


def differentiate_likelihood(observations: IntervalObservations, parameters: Floats) -> Derivatives:
    """Differentiate each observation at `parameters`, which is users x (weights, thresholds)."""
    weights, thresholds = np.split(parameters[..., None], [observations.design.shape[2]], axis=1)
    latent = (observations.design @ weights)[..., 0]
    lower, upper = (
        (bound.coefficients @ thresholds)[..., 0] + bound.offset - latent
        for bound in (observations.lower, observations.upper)
    )
    return differentiate_interval(lower, upper, observations.noise_sds)


def fit_laplace(
    observations: IntervalObservations, prior: Prior, max_steps: int = _MAX_STEPS
) -> tuple[Floats, Floats]:
    """Return each user's posterior mode and covariance, after at most `max_steps` Newton steps."""
    precision = np.linalg.inv(prior.covariance)
    n_users, n_observations, n_weights = observations.design.shape
    size = max(_MAX_CHUNK_VALUES // ((n_observations + n_weights) * max(n_weights, 1)), 1)
    fits = (
        _run_newton(observations[start : start + size], prior, precision, max_steps)
        for start in range(0, n_users, size)
    )
    modes, covariances = zip(*fits, strict=True)
    return np.concatenate(modes), np.concatenate(covariances)


def _run_newton(
    observations: IntervalObservations, prior: Prior, precision: Floats, max_steps: int
) -> tuple[Floats, Floats]:
    parameters = np.tile(prior.mean, (len(observations.design), 1))
    for _ in range(max_steps):
        gradient, hessian = _differentiate_posterior(observations, prior, precision, parameters)
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        parameters = parameters + _limit_step(step, parameters, prior.gap_matrix)
        if (gradient * step).sum(axis=1).max() < _TOLERANCE:
            break
    return parameters, np.linalg.inv(hessian)


def _limit_step(step: Floats, parameters: Floats, gap_matrix: Floats) -> Floats:
    """Shorten `step` so that no gap loses more than 80% of its width."""
    shrinkage = -(step @ gap_matrix.T) / (parameters @ gap_matrix.T)
    return np.asarray(step / np.maximum(shrinkage.max(axis=1, initial=0, keepdims=True) / 0.8, 1))


def _differentiate_posterior(
    observations: IntervalObservations, prior: Prior, precision: Floats, parameters: Floats
) -> tuple[Floats, Floats]:
    """Return the gradient and the negative Hessian of the log posterior."""
    terms = differentiate_likelihood(observations, parameters)
    design = observations.design
    lower, upper = observations.lower.coefficients, observations.upper.coefficients
    weights, thresholds = slice(design.shape[2]), slice(design.shape[2], None)
    widths = parameters @ prior.gap_matrix.T

    gradient = (prior.mean - parameters) @ precision
    gradient += (1 / widths - 1 / (prior.gap_matrix @ prior.mean)) @ prior.gap_matrix
    gradient[:, weights] += (terms.gradient[:, None] @ design)[:, 0]
    by_thresholds = terms.by_lower[:, None] @ lower + terms.by_upper[:, None] @ upper
    gradient[:, thresholds] += by_thresholds[:, 0]

    scaled = design * np.sqrt(terms.curvature)[..., None]
    via_lower = terms.lower_lower[..., None] * lower + terms.lower_upper[..., None] * upper
    via_upper = terms.lower_upper[..., None] * lower + terms.upper_upper[..., None] * upper
    cross_block = design.mT @ (via_lower + via_upper)
    gaps = prior.gap_matrix[:, thresholds] / widths[..., None]
    threshold_block = lower.mT @ via_lower + upper.mT @ via_upper + gaps.mT @ gaps
    hessian = np.tile(precision, (len(parameters), 1, 1))
    hessian[:, weights, weights] += scaled.mT @ scaled
    hessian[:, weights, thresholds] -= cross_block
    hessian[:, thresholds, weights] -= cross_block.mT
    hessian[:, thresholds, thresholds] += threshold_block
    return gradient, hessian
