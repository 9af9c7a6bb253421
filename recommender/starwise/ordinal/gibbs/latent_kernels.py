"""Kernels that loop over the ratings: latent draws, likelihood gradients and sufficient sums.

They work in blocks: a scalar loop gathers a block's bounds, and a vectorized loop does the
arithmetic while the block is in the CPU cache.
"""

from typing import NamedTuple

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.core.jit import inline_kernel, kernel
from starwise.ordinal.links import (
    Scalar,
    draw_signed_log_tail,
    exp,
    invert_signed_log_tail,
    score_interval,
)

BLOCK_SIZE = 1024
EMPTY_FLOAT32 = np.empty(0, np.float32)


class IntervalParameters(NamedTuple):
    """The float32 parameters that determine each rating's latent interval."""

    bounds: Floats  # (n_users, K + 1), or (1, K + 1) with shared cutpoints
    user_effects: Floats  # empty with per-user cutpoints, whose bounds include the effect
    item_effects: Floats
    user_inverse_scales: Floats  # 1 / spread; empty with shared cutpoints
    item_inverse_scales: Floats


@inline_kernel
def _standardize_bounds(
    users: Ints,
    items: Ints,
    levels: Ints,
    interactions: Floats,
    intervals: IntervalParameters,
    block: Floats,
) -> None:
    """Write each error's lower bound, upper bound and inverse scale to the rows of `block`."""
    bounds, user_effects, item_effects, user_inverse_scales, item_inverse_scales = intervals
    lower, upper, inverse_scales = block[0], block[1], block[2]
    if len(user_effects):
        for n in range(len(users)):
            mean = user_effects[users[n]] + item_effects[items[n]]
            lower[n] = bounds[0, levels[n]] - mean
            upper[n] = bounds[0, np.uint32(levels[n] + 1)] - mean
        return
    for n in range(len(users)):
        user, item, level = users[n], items[n], levels[n]
        mean = item_effects[item] + interactions[n] if len(interactions) else item_effects[item]
        scale = user_inverse_scales[user] * item_inverse_scales[item]
        lower[n] = (bounds[user, level] - mean) * scale
        upper[n] = (bounds[user, np.uint32(level + 1)] - mean) * scale
        inverse_scales[n] = scale


@inline_kernel
def _fill_uniforms(key: np.uint64, offset: int, out: Floats) -> None:
    """Fill `out` by counter-based SplitMix64, so that draws do not depend on the thread."""
    words = np.empty((len(out) + 1) // 2, np.uint64)
    for n in range(len(words)):
        bits = key + np.uint64(offset + n) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        words[n] = bits ^ (bits >> np.uint64(31))
    halves = words.view(np.uint32)
    for n in range(len(out)):
        top = np.float32(np.int32(halves[n] >> np.uint32(9)))
        out[n] = (top + np.float32(0.5)) * np.float32(2.0**-23)


@inline_kernel
def _invert_cdf(lower: Floats, upper: Floats, values: Floats, logit: bool) -> None:
    """Replace the uniforms in `values` with errors truncated to (`lower`, `upper`)."""
    for n in range(len(values)):
        values[n] = draw_signed_log_tail(lower[n], upper[n], values[n], logit)
    for n in range(len(values)):
        values[n] = invert_signed_log_tail(lower[n], upper[n], values[n], logit)


@inline_kernel
def _draw_mixture_precisions(
    errors: Floats, mixture: Floats, key: np.uint64, offset: int, out: Floats
) -> None:
    """Draw each logistic error's mixture component, and multiply `out` by its precision."""
    totals = np.zeros((mixture.shape[1] + 1, len(errors)), np.float32)
    for component in range(mixture.shape[1]):
        height = mixture[0, component] / mixture[1, component]
        rate = np.float32(-0.5) / mixture[1, component] ** 2
        before, after = totals[component], totals[component + 1]
        for n in range(len(errors)):
            after[n] = before[n] + height * exp(rate * errors[n] * errors[n])
    uniforms = np.empty_like(errors)
    _fill_uniforms(~key, offset, uniforms)
    for n in range(len(errors)):
        target = uniforms[n] * totals[-1, n]
        component = 0
        for earlier in range(1, mixture.shape[1]):
            component += totals[earlier, n] < target
        out[n] /= mixture[1, component] ** 2


@kernel
def draw_residuals(
    users: Ints,
    items: Ints,
    levels: Ints,
    interactions: Floats,
    intervals: IntervalParameters,
    mixture: Floats,
    key: np.uint64,
    offset: int,
    residuals: Floats,
    weights: Floats,
) -> float:
    """Draw each rating's latent by data augmentation (Albert and Chib, 1993).

    Args:
        users: With `items`, `levels` and `interactions` (which may be empty), one shard.
        intervals: The current parameters.
        mixture: `ShardedRatings.mixture`. More than one component selects the logit link.
        key: The random key of this sweep.
        offset: The index of the shard's first rating.
        residuals: Output: each latent minus its mean.
        weights: Output: each residual's normal precision. Empty if all are 1.

    Returns:
        The weighted sum of squared residuals.
    """
    block = np.ones((3, BLOCK_SIZE), np.float32)
    lower, upper, inverse_scales = block[0], block[1], block[2]
    square_sum = 0.0
    for start in range(0, len(users), BLOCK_SIZE):
        rows = slice(start, start + BLOCK_SIZE)
        _standardize_bounds(
            users[rows], items[rows], levels[rows], interactions[rows], intervals, block
        )
        errors, precisions = residuals[rows], weights[rows]
        _fill_uniforms(key, offset + start, errors)
        for n in range(len(precisions)):
            precisions[n] = inverse_scales[n] * inverse_scales[n]
        if mixture.shape[1] > 1:
            _invert_cdf(lower, upper, errors, True)
            _draw_mixture_precisions(errors, mixture, key, offset + start, precisions)
        else:
            _invert_cdf(lower, upper, errors, False)
        if len(intervals.user_inverse_scales):
            for n in range(len(errors)):
                errors[n] /= inverse_scales[n]
        scales = precisions if len(precisions) else inverse_scales
        block_total: Scalar = np.float32(0)
        for n in range(len(errors)):
            block_total += scales[n] * errors[n] * errors[n]
        square_sum += block_total
    return square_sum


@inline_kernel
def _score_block(block: Floats, size: int, logit: bool) -> None:
    """Replace the bounds in `block` with their gradients, and fill its last two rows."""
    lower, upper, inverse_scales, log_masses, spread_gradients = (
        block[0], block[1], block[2], block[3], block[4],
    )  # fmt: skip
    for n in range(size):
        log_masses[n], lower_gradient, upper_gradient = score_interval(lower[n], upper[n], logit)
        spread_gradients[n] = -(lower[n] * lower_gradient + upper[n] * upper_gradient)
        lower[n], upper[n] = lower_gradient * inverse_scales[n], upper_gradient * inverse_scales[n]


@kernel
def score_user_ratings(
    users: Ints,
    items: Ints,
    levels: Ints,
    interactions: Floats,
    intervals: IntervalParameters,
    logit: bool,
    bound_gradients: Floats,
    totals: Floats,
) -> None:
    """Compute the log likelihood and gradients of one shard, sorted by user and level.

    Args:
        bound_gradients: Output, shape (n_users, K, 2): the derivatives in the lower and upper bound
            of each level that the user gave. Other entries are not written.
        totals: Output, shape (n_users, 2): the log likelihood, and its derivative in the user's log
            spread.
    """
    block = np.empty((5, BLOCK_SIZE), np.float32)
    user, level = users[0], levels[0]
    lower_gradient = upper_gradient = spread_gradient = np.float32(0)
    total = 0.0
    for start in range(0, len(users), BLOCK_SIZE):
        rows = slice(start, start + BLOCK_SIZE)
        block_users, block_levels = users[rows], levels[rows]
        _standardize_bounds(
            block_users, items[rows], block_levels, interactions[rows], intervals, block
        )
        if logit:
            _score_block(block, len(block_users), True)
        else:
            _score_block(block, len(block_users), False)
        # Running sums are stored but never loaded, so no addition waits for memory.
        for n in range(len(block_users)):
            if block_users[n] != user:
                lower_gradient = upper_gradient = spread_gradient = np.float32(0)
                total = 0.0
            elif block_levels[n] != level:
                lower_gradient = upper_gradient = np.float32(0)
            user, level = block_users[n], block_levels[n]
            lower_gradient += block[0, n]
            upper_gradient += block[1, n]
            total += block[3, n]
            spread_gradient += block[4, n]
            bound_gradients[user, level, 0] = lower_gradient
            bound_gradients[user, level, 1] = upper_gradient
            totals[user, 0], totals[user, 1] = total, spread_gradient


@kernel
def sum_residuals(
    row_indices: Ints,
    column_indices: Ints,
    shifts: Floats,
    residuals: Floats,
    weights: Floats,
    out: Floats,
) -> None:
    """Add each row's total weight, weighted residual and weighted square to `out`, shape (n, 3).

    `shifts[column_indices]` is first subtracted from `residuals`, unless `shifts` is empty. If
    `weights` is empty, only column 1 is written.
    """
    for n in range(len(row_indices)):
        residual = (
            residuals[n] - shifts[column_indices[n]] if len(shifts) else np.float64(residuals[n])
        )
        if not len(weights):
            out[row_indices[n], 1] += residual
            continue
        row, weighted = row_indices[n], weights[n] * residual
        out[row, 0] += weights[n]
        out[row, 1] += weighted
        out[row, 2] += weighted * residual
