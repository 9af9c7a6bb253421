"""Slice sampling of shared cutpoints, with the latents integrated out.

A level's log likelihood is smooth in the latent mean, so it is interpolated from a grid. Summing
the interpolation weights once reduces all ratings to about a hundred weighted nodes, on which slice
sampling is cheap. The update needs no adaptation and keeps the cutpoints ordered.
"""

from typing import Any

import numpy as np
from scipy import special

from starwise.core.arrays import Floats, Ints
from starwise.core.jit import inline_kernel, kernel
from starwise.ordinal.gibbs.latent_kernels import BLOCK_SIZE
from starwise.ordinal.gibbs.sharded_ratings import ShardedRatings
from starwise.ordinal.gibbs.slice_sampler import slice_sample
from starwise.ordinal.links import OUTER_BOUND, Scalar, score_interval
from starwise.ordinal.priors import CUTPOINT_SD

_NODE_SPACING = 1 / 4  # quartic interpolation error is below 1e-5, with mean zero
_STENCIL_RADIUS = 2  # interpolation nodes on each side of the nearest node
_BINS_PER_NODE = 128  # a latent mean is rounded by at most 0.001
_FRACTION_BITS = 10  # fixed-point bits per bin, so that an item's rounding errors are not all alike
_MAX_EFFECT_RANGE = 500.0  # above any realistic range of effects; fits the fixed-point type

# Lagrange interpolation weights, shape (2 * _STENCIL_RADIUS + 1, _BINS_PER_NODE).
_LAGRANGE_WEIGHTS = np.linalg.solve(
    np.vander(np.arange(-_STENCIL_RADIUS, _STENCIL_RADIUS + 1)).T,
    np.vander((np.arange(_BINS_PER_NODE) + 0.5) / _BINS_PER_NODE - 0.5, 2 * _STENCIL_RADIUS + 1).T,
)


def estimate_cutpoints(counts: Floats, logit: bool) -> Floats:
    """Return the (..., K - 1) cutpoints that reproduce positive level `counts`, shape (..., K).

    The latent is a standard logistic error if `logit` is true, and otherwise a standard normal one.
    """
    cdf = np.cumsum(counts, axis=-1)[..., :-1] / counts.sum(axis=-1, keepdims=True)
    return np.asarray(special.logit(cdf) if logit else special.ndtri(cdf))


def update_cutpoints(
    cutpoints: Floats,
    user_effects: Floats,
    item_effects: Floats,
    ratings: ShardedRatings,
    rng: np.random.Generator,
) -> None:
    """Redraw `cutpoints`, shape (K - 1,), in place, given `user_effects` and `item_effects`."""
    if ratings.specification.has_effects:
        lowest, weights = _compute_node_weights(user_effects, item_effects, ratings)
    else:
        lowest, weights = 0.0, ratings.level_counts[:, None].astype(float)
    _slice_cutpoints(cutpoints, weights, lowest, ratings.centered_gap_offsets, ratings.logit, rng)


def _compute_node_weights(
    user_effects: Floats, item_effects: Floats, ratings: ShardedRatings
) -> tuple[float, Floats]:
    """Return the lowest node's latent mean, and the (K, n_nodes) interpolation weights."""
    user_codes, lowest_user, max_user = _to_fixed_point(user_effects)
    item_codes, lowest_item, max_item = _to_fixed_point(item_effects)
    n_nodes = (max_user + max_item) // (_BINS_PER_NODE << _FRACTION_BITS) + 1

    def compute_shard_weights(rows: slice) -> Floats:
        counts = np.zeros((len(ratings.level_counts), n_nodes * _BINS_PER_NODE), np.int32)
        _count_bins(*ratings.get_shard(rows), user_codes, item_codes, counts)
        return _interpolate_bins(counts)

    first, *rest = ratings.map_shards(compute_shard_weights)
    return lowest_user + lowest_item - (_STENCIL_RADIUS - 0.5) * _NODE_SPACING, sum(rest, first)


@kernel
def _to_fixed_point(effects: Floats) -> tuple[Ints, Scalar, int]:
    """Return `effects - min(effects)` in fixed point, the minimum, and the largest result.

    A NaN becomes 0, because the results are used as indices.
    """
    lowest, quantized = effects.min(), np.empty(len(effects), np.uint32)
    for index in range(len(effects)):
        offset = effects[index] - lowest
        offset = offset if offset < _MAX_EFFECT_RANGE else 0.0
        quantized[index] = offset * (_BINS_PER_NODE << _FRACTION_BITS) / _NODE_SPACING + 0.5
    return quantized, lowest, int(quantized.max())


@kernel
def _count_bins(
    users: Ints, items: Ints, levels: Ints, user_codes: Ints, item_codes: Ints, counts: Ints
) -> None:
    """Add each rating to `counts[level, bin of its latent mean]`."""
    # Separate loops keep the loads independent of the scattered increments.
    flat, width, cells = counts.ravel(), np.uint32(counts.shape[1]), np.empty(BLOCK_SIZE, np.uint32)
    for start in range(0, len(users), BLOCK_SIZE):
        rows = slice(start, start + BLOCK_SIZE)
        block_users, block_items, block_levels = users[rows], items[rows], levels[rows]
        for n in range(len(block_users)):
            quantized = user_codes[block_users[n]] + item_codes[block_items[n]]
            cells[n] = block_levels[n] * width + (quantized >> np.uint64(_FRACTION_BITS))
        for n in range(len(block_users)):
            flat[cells[n]] += 1


@kernel
def _interpolate_bins(counts: Ints) -> Floats:
    """Convert (K, n_bins) `counts` to interpolation weights on the nodes."""
    n_nodes = counts.shape[1] // _BINS_PER_NODE
    weights = np.zeros((len(counts), n_nodes + 2 * _STENCIL_RADIUS))
    for level in range(len(counts)):
        for node in range(n_nodes):
            bins = counts[level, node * _BINS_PER_NODE : (node + 1) * _BINS_PER_NODE]
            for neighbor in range(len(_LAGRANGE_WEIGHTS)):
                total = 0.0
                for index in range(_BINS_PER_NODE):
                    total += bins[index] * _LAGRANGE_WEIGHTS[neighbor, index]
                weights[level, node + neighbor] += total
    return weights


@inline_kernel
def _score_level(weights: Floats, lower: float, upper: float, logit: bool) -> float:
    total = 0.0
    for node in range(len(weights)):
        mean = node * _NODE_SPACING
        total += weights[node] * score_interval(lower - mean, upper - mean, logit)[0]
    return total


@kernel
def _compute_log_density(x: float, arguments: Any) -> float:
    """Return the log posterior after a shift of all cutpoints by x, or one gap times exp(x)."""
    cutpoints, direction, is_gap, weights, lowest, logit = arguments
    distance = np.expm1(x) if is_gap else x
    total = x if is_gap else 0.0
    lower = -OUTER_BOUND
    for level in range(len(weights)):
        upper = OUTER_BOUND
        if level < len(cutpoints):
            upper = cutpoints[level] + distance * direction[level]
            total -= 0.5 * (upper / CUTPOINT_SD) ** 2
        if not upper > lower:
            return -np.inf
        if logit:
            total += _score_level(weights[level], lower - lowest, upper - lowest, True)
        else:
            total += _score_level(weights[level], lower - lowest, upper - lowest, False)
        lower = upper
    return total


@kernel
def _slice_cutpoints(
    cutpoints: Floats,
    weights: Floats,
    lowest: float,
    gap_offsets: Floats,
    logit: bool,
    rng: np.random.Generator,
) -> None:
    """Slice-sample the common location of `cutpoints`, then each log gap, in place."""
    direction = np.empty(len(cutpoints))
    for level in range(len(cutpoints)):
        is_gap = level > 0
        for index in range(len(cutpoints)):
            direction[index] = 1.0
            if is_gap:
                gap = cutpoints[level] - cutpoints[level - 1]
                direction[index] = gap * gap_offsets[index, level - 1]
        count = weights[level].sum() if is_gap else weights.sum()
        arguments = (cutpoints, direction, is_gap, weights, lowest, logit)
        step = slice_sample(_compute_log_density, arguments, 5 / np.sqrt(count + 2), False, rng)
        for index in range(len(cutpoints)):
            cutpoints[index] += (np.expm1(step) if is_gap else step) * direction[index]
