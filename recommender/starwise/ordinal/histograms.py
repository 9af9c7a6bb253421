"""Ranks from each item's rating histogram alone, as sites publish it.

An ordered probit gives each item a latent mean and a log spread, which are bivariate normal over
items. The prior mean is linear in the log rating count, so an item with few ratings shrinks toward
other rarely rated items, not toward popular ones. The cutpoints and the prior, which thousands of
items determine precisely, are estimated by EM. Given them, each item's posterior is sampled by
independence Metropolis around its mode.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from starwise.core.arrays import Floats, Ids
from starwise.core.errors import InputError, InsufficientDataError
from starwise.core.jit import kernel
from starwise.data.scale_mapping import validate_scale
from starwise.ordinal.gibbs.cutpoints import estimate_cutpoints
from starwise.ordinal.links import OUTER_BOUND, score_interval
from starwise.ordinal.ranks import build_rank_table, compute_star_scale

_MAX_ITERATIONS = 100
_TOLERANCE = 1e-4
_MAX_STEP = 0.5
_PRIOR_ITEMS = 4  # pseudo-items with the covariance below, which regularize a short list
_PRIOR_COVARIANCE = np.diag([0.25, 0.04])
_DRAWS, _WARMUP = 600, 20
_PROPOSAL_DF = 8


class _EmEstimate(NamedTuple):
    cutpoints: Floats
    modes: Floats  # items x (latent mean, log spread)
    covariances: Floats  # of Laplace's approximation at each mode
    prior_means: Floats
    prior_precision: Floats


def rank_histograms(
    counts: Any, scale: Floats, item_ids: Ids, random_state: Any = None
) -> pd.DataFrame:
    """Rank the items that have ratings, with the columns of `OrdinalModel.ranks`.

    Args:
        counts: Items x levels counts of ratings.
        scale: The rating value of each level, ascending.
        item_ids: The id of each row of `counts`.
        random_state: A seed for `numpy.random.default_rng`.

    Raises:
        InputError: `counts` has the wrong shape, or a negative or non-finite value.
        InsufficientDataError: Every count is zero.
    """
    scale, counts = validate_scale(scale), np.asarray(counts, dtype=float)
    if (
        counts.shape != (len(item_ids), len(scale))
        or not (np.isfinite(counts) & (counts >= 0)).all()
    ):
        raise InputError(
            f"counts must hold finite, non-negative values of shape {(len(item_ids), len(scale))}"
            f" (items x levels); got shape {counts.shape}."
        )
    has_ratings = counts.sum(axis=1) > 0
    if not has_ratings.any():
        raise InsufficientDataError("No item has a site-wide histogram.")
    counts = counts[has_ratings]
    estimate = _fit_em(counts)
    draws = _sample_items(counts, estimate, scale, np.random.default_rng(random_state))
    intercept, slope = compute_star_scale(estimate.cutpoints, scale, counts.sum(axis=0))
    totals = counts.sum(axis=1)
    return build_rank_table(
        np.asarray(item_ids)[has_ratings],
        n_ratings=totals.round().astype(np.int64),
        mean_ratings=counts @ scale / totals,
        latents=np.float32(intercept) + np.float32(slope) * draws[0],
        spreads=slope * np.exp(draws[1]).mean(axis=0),
        expected_ratings=draws[2],
    )


def _fit_em(counts: Floats) -> _EmEstimate:
    totals = counts.sum(axis=1, keepdims=True)
    cutpoints = estimate_cutpoints((counts / totals).sum(axis=0) + 0.5, logit=False)
    # Half a rating at each level for an average item keeps unused levels' cutpoints apart.
    counts = np.vstack([counts, np.full(counts.shape[1], 0.5)])
    modes, precision = np.zeros((len(counts), 2)), np.linalg.inv(_PRIOR_COVARIANCE)
    popularity = np.append(np.log(totals) - np.log(totals).mean(), 0)
    means = np.zeros_like(modes)
    for _ in range(_MAX_ITERATIONS):
        gradient, information = _compute_derivatives(counts, cutpoints, modes)
        covariances = np.linalg.inv(information[:, :2, :2] + precision)
        covariances[-1] = 0
        # Fisher scoring of all together, with each item eliminated from the cutpoints' system.
        item_gradients = gradient[:, :2] + (means - modes) @ precision
        item_steps = np.einsum("ide,ie->id", covariances, item_gradients)
        coupling = covariances @ information[:, :2, 2:]
        reduced = information[:, 2:, 2:].sum(axis=0)
        reduced -= np.tensordot(information[:, :2, 2:], coupling, ((0, 1), (0, 1)))
        reduced_gradient = gradient[:, 2:].sum(axis=0) - np.einsum(
            "idk,id->k", information[:, :2, 2:], item_steps
        )
        step = np.linalg.solve(reduced + np.eye(len(reduced_gradient)), reduced_gradient)
        max_step_ratios = np.diff(cutpoints) / np.maximum(-np.diff(step), 1e-12)
        step *= min(
            1, _MAX_STEP / max(np.abs(step).max(), 1e-12), max_step_ratios.min(initial=2) / 2
        )
        item_steps -= coupling @ step
        item_steps /= np.maximum(np.abs(item_steps).max(axis=1, keepdims=True) / _MAX_STEP, 1)
        cutpoints, modes = cutpoints + step, modes + item_steps
        means = np.outer(popularity, popularity @ modes / (popularity @ popularity + _PRIOR_ITEMS))
        scatter = _PRIOR_ITEMS * _PRIOR_COVARIANCE + covariances.sum(axis=0)
        scatter += (modes - means).T @ (modes - means)
        precision = np.linalg.inv(scatter / (len(totals) + _PRIOR_ITEMS))
        if np.abs(item_steps).mean() < _TOLERANCE and np.abs(step).max() < _TOLERANCE:
            break
    return _EmEstimate(cutpoints, modes[:-1], covariances[:-1], means[:-1], precision)


def _compute_derivatives(counts: Floats, cutpoints: Floats, items: Floats) -> tuple[Floats, Floats]:
    """Return each item's gradient and expected information in (mean, log spread, cutpoints)."""
    n_levels = counts.shape[1]
    bounds = _standardize_bounds(cutpoints, items)
    log_probabilities, d_lower, d_upper = (part.T for part in _score_intervals(bounds))
    inverse_scales = np.exp(-items[:, 1:])
    derivatives = np.zeros((len(counts), n_levels, n_levels + 1))
    derivatives[:, :, 0] = -(d_lower + d_upper) * inverse_scales
    derivatives[:, :, 1] = -(d_lower * bounds[:-1].T + d_upper * bounds[1:].T)
    cutpoint_indexes = np.arange(n_levels - 1)
    derivatives[:, cutpoint_indexes, cutpoint_indexes + 2] = d_upper[:, :-1] * inverse_scales
    derivatives[:, cutpoint_indexes + 1, cutpoint_indexes + 2] = d_lower[:, 1:] * inverse_scales
    # Where the model misses a spike in the counts, expected counts alone give too long a step.
    weights = np.maximum(counts.sum(axis=1, keepdims=True) * np.exp(log_probabilities), counts)
    weights *= counts.sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    return np.einsum("ik,ikd->id", counts, derivatives), (
        derivatives * weights[:, :, None]
    ).mT @ derivatives


def _sample_items(
    counts: Floats, estimate: _EmEstimate, scale: Floats, rng: np.random.Generator
) -> Floats:
    """Return (latent mean, log spread, expected rating) x draws x items."""
    cutpoints, modes, covariances, prior_means, prior_precision = estimate
    cholesky_factors = np.linalg.cholesky(covariances)
    by_level = np.ascontiguousarray(counts.T)
    draws = np.empty((3, _DRAWS, len(counts)), np.float32)
    state, log_weights = np.zeros((3, len(counts))), np.full(len(counts), -np.inf)
    for draw in range(-_WARMUP, _DRAWS):
        t_scales = np.sqrt(_PROPOSAL_DF / rng.chisquare(_PROPOSAL_DF, (len(counts), 1)))
        standard = rng.standard_normal(modes.shape) * t_scales
        proposed = modes + np.einsum("ide,ie->id", cholesky_factors, standard)
        log_probabilities = _score_intervals(_standardize_bounds(cutpoints, proposed))[0]
        distances = np.einsum("id,id->i", standard, standard)
        deviations = proposed - prior_means
        proposed_weights = (
            np.einsum("ki,ki->i", by_level, log_probabilities)
            - 0.5 * np.einsum("id,id->i", deviations @ prior_precision, deviations)
            + (_PROPOSAL_DF + 2) / 2 * np.log1p(distances / _PROPOSAL_DF)
        )
        accepted = proposed_weights > log_weights - rng.exponential(size=len(counts))
        log_weights = np.where(accepted, proposed_weights, log_weights)
        state = np.where(accepted, [*proposed.T, scale @ np.exp(log_probabilities)], state)
        draws[:, max(draw, 0)] = state
    return draws


def _standardize_bounds(cutpoints: Floats, items: Floats) -> Floats:
    """Return (levels + 1) x items interval bounds, in units of each item's spread."""
    ends = np.concatenate([[-OUTER_BOUND], cutpoints, [OUTER_BOUND]])[:, None]
    return np.asarray((ends - items[:, 0]) * np.exp(-np.clip(items[:, 1], -5, 5)))


@kernel
def _score_intervals(bounds: Floats) -> Floats:
    """Return (log probability, its derivatives in the lower and upper bound) x levels x items."""
    out = np.empty((3, len(bounds) - 1, bounds.shape[1]))
    for level in range(len(bounds) - 1):
        lower, upper = bounds[level], bounds[level + 1]
        log_probabilities, d_lower, d_upper = out[0, level], out[1, level], out[2, level]
        for n in range(len(lower)):
            log_probabilities[n], d_lower[n], d_upper[n] = score_interval(lower[n], upper[n], False)
    return out
