"""Collapsed Gibbs updates of the effects, the item spreads and their standard deviations.

Given the latents, the sufficient statistics of a user or item are the sums of the weights, of the
weighted residuals and of their squares. Each sd is drawn with its effects integrated out, which
removes the funnel that slows a centered Gibbs sampler when groups have few ratings.
"""

import math
from typing import Any

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.core.jit import kernel
from starwise.ordinal.gibbs.slice_sampler import slice_sample
from starwise.ordinal.links import log
from starwise.ordinal.priors import CUTPOINT_SD, EFFECT_SD, SPREAD_SD, compute_precision_shape

_spread_shape = kernel(compute_precision_shape)


@kernel
def _compute_sd_log_density(log_ratio: float, arguments: Any) -> float:
    """Return the marginal log posterior of `sd * exp(log_ratio)`."""
    sd, weights, group_sizes, squared_sums, square_sum, dof = arguments
    variance = (sd * np.exp(log_ratio)) ** 2
    log_determinant = explained = 0.0
    for i in range(len(weights)):
        variance_ratio = 1.0 + variance * weights[i]
        log_determinant += group_sizes[i] * log(variance_ratio)
        explained += variance * squared_sums[i] / variance_ratio
    data_term = -dof * np.log(square_sum - explained) if dof else explained
    return float(0.5 * (data_term - log_determinant - variance / EFFECT_SD**2) + log_ratio)


@kernel
def _compute_overrelaxation_probability(weights: Floats, group_sizes: Floats) -> float:
    """Return the probability of an overrelaxed step for the sd.

    It is high if effects have few ratings, where the latents make the sd's draws autocorrelated.
    Otherwise overrelaxation would alternate between two values and rarely reach the tails.
    """
    total = 0.0
    for i in range(len(weights)):
        total += group_sizes[i] / (4 + weights[i])
    return min(float(0.2 + 20 * total / group_sizes.sum()), 0.9)


@kernel
def draw_effects(
    effects: Floats,
    sd: float,
    sums: Floats,
    groups: Ints,
    square_sum: float,
    dof: int,
    alpha: float,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Redraw zero-mean `effects` in place, jointly with their prior sd.

    Args:
        effects: One per user or item, shape (n,).
        sd: Their current prior standard deviation.
        sums: The output of `sum_residuals`, shape (n, 3).
        groups: Shape (n,). Effects of one group have equal total weight, and are pooled in the sd's
            update.
        square_sum: Of the residuals and of the other parameters' standardized prior terms.
        dof: The number of ratings and other parameters on the latent scale. If
            positive, the noise sd is a working parameter that is integrated out (parameter
            expansion; Liu and Wu, 1999).
        alpha: The overrelaxation coefficient: the correlation of each effect's standardized error
            with its previous value (Adler, 1981).
        rng: The chain's generator.

    Returns:
        The new sd, and the scale factor of the parameter expansion. `effects` already include the
        factor; the caller applies it to the latents and the other parameters.
    """
    size = len(effects)
    weights, weighted_sums, errors = np.empty(size), np.empty(size), np.empty(size)
    by_group = np.zeros((3, groups.max() + 1))
    for i in range(size):
        by_group[0, groups[i]] = weights[i] = sums[i, 0]
        weighted_sums[i] = sums[i, 1] + weights[i] * effects[i]
        square_sum += effects[i] * (sums[i, 1] + weighted_sums[i])
        by_group[1, groups[i]] += 1
        by_group[2, groups[i]] += weighted_sums[i] ** 2
    for i in range(size):
        precision = weights[i] + 1 / sd**2
        errors[i] = (effects[i] * precision - weighted_sums[i]) / np.sqrt(precision)
    arguments = (sd, by_group[0], by_group[1], by_group[2], square_sum, dof)
    overrelaxed = rng.random() < _compute_overrelaxation_probability(by_group[0], by_group[1])
    width = 6 / np.sqrt(size)
    sd *= np.exp(slice_sample(_compute_sd_log_density, arguments, width, overrelaxed, rng))
    variances = np.empty(size)
    for i in range(size):
        variances[i] = 1 / (weights[i] + 1 / sd**2)
        square_sum -= variances[i] * weighted_sums[i] ** 2
    scale_factor = np.sqrt(2 * rng.standard_gamma(dof / 2) / square_sum) if dof else 1.0
    for i in range(size):
        errors[i] = alpha * errors[i] + np.sqrt(1 - alpha**2) * rng.standard_normal()
    for i in range(size):
        effects[i] = (
            scale_factor * variances[i] * weighted_sums[i] + np.sqrt(variances[i]) * errors[i]
        )
    return sd, scale_factor


@kernel
def shift_location(effects: Floats, sd: float, cutpoints: Floats, alpha: float, z: float) -> float:
    """Add one shift to `effects` and `cutpoints` in place, and return it.

    The likelihood is invariant to the shift, so its conditional comes from the priors: `sd` for the
    zero-mean effects. `z` is a standard normal draw; `alpha` is as in `draw_effects`.
    """
    precision = len(effects) / sd**2 + len(cutpoints) / CUTPOINT_SD**2
    gradient = -effects.sum() / sd**2 - cutpoints.sum() / CUTPOINT_SD**2
    shift = (1 - alpha) * gradient / precision + z * np.sqrt((1 - alpha**2) / precision)
    for values in (effects, cutpoints):
        for i in range(len(values)):
            values[i] += shift
    return float(shift)


@kernel
def _compute_spread_sd_log_density(log_ratio: float, arguments: Any) -> float:
    sd, counts, square_sum, distinct_counts, frequencies = arguments
    sd = sd * np.exp(log_ratio)
    shape = _spread_shape(sd)
    total = log_ratio - 0.5 * (sd / SPREAD_SD) ** 2
    if shape > 1e6:  # sd < 0.0005: the terms below cancel to rounding error
        return -np.inf
    for i in range(len(frequencies)):
        half_count = distinct_counts[i] / 2
        total += frequencies[i] * (
            math.lgamma(shape + half_count) - math.lgamma(shape) - half_count * np.log(shape)
        )
    for i in range(len(counts)):
        total -= (shape + counts[i] / 2) * log(1.0 + square_sum[i] / (2 * shape))
    return float(total)


@kernel
def draw_spread_sd(
    sd: float,
    counts: Ints,
    square_sum: Floats,
    distinct_counts: Ints,
    frequencies: Ints,
    rng: np.random.Generator,
) -> float:
    """Redraw `sd`, that of the items' log spreads, with the item precisions integrated out.

    `counts` and `square_sum`, shape (n_items,), describe each item's residuals.
    `distinct_counts` and `frequencies` are `np.unique(counts, return_counts=True)`.
    """
    arguments = (sd, counts, square_sum, distinct_counts, frequencies)
    width = 20 / np.sqrt(len(counts) + 100)
    return float(
        sd * np.exp(slice_sample(_compute_spread_sd_log_density, arguments, width, False, rng))
    )
