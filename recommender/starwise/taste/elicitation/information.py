"""Selecting the comparison with the largest expected variance reduction.

A comparison is an ordered probit observation of d, the difference of two utilities. If d is normal
and the outcome has Fisher information J about its mean, then a quantity whose covariance with d is
c has an expected variance reduction of J c^2 (Minka's assumed-density filtering). The gain of a
pair is that reduction, summed over the items to be ordered.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from starwise.core.arrays import Floats, Ints
from starwise.taste.posterior import UtilityPosterior

MAX_CANDIDATES = 160
Pairs = Collection[tuple[int, int]]


class PairQuery(NamedTuple):
    left: int
    right: int
    gain: float  # the expected fraction of the remaining variance that the outcome removes


def select_pair_for_weights(
    utilities: UtilityPosterior, targets: Floats, excluded: Pairs
) -> PairQuery | None:
    """Return the pair, not in `excluded`, that best determines the order of other items.

    `targets` holds those items' features. Pairs are indices into `utilities`.
    """
    n_features = targets.shape[1]
    target_covariance = np.cov(targets, rowvar=False, bias=True).reshape(n_features, -1)
    cross = utilities.design @ utilities.weight_covariance[:, :n_features]
    weighted = cross @ target_covariance
    # An informative pair is far apart in this metric, so its items are far from the centroid.
    leverage = np.einsum("ij,ij->i", weighted - weighted.mean(axis=0), cross - cross.mean(axis=0))
    candidates = np.argsort(-leverage, kind="stable")[:MAX_CANDIDATES]
    reductions = _compute_squared_distances(weighted[candidates] @ cross[candidates].T)
    total = float(np.sum(target_covariance * utilities.weight_covariance[:n_features, :n_features]))
    return _select_pair(utilities, candidates, reductions / max(total, 1e-12), excluded)


def select_pair_for_ranking(
    utilities: UtilityPosterior, excluded: Pairs, required: Ints | None = None
) -> PairQuery | None:
    """Return the pair, not in `excluded`, that best determines the order of `utilities`.

    If `required` is given, the pair has at least one of its indices.
    """
    variances = np.einsum(
        "ij,ij->i", utilities.design @ utilities.weight_covariance, utilities.design
    )
    order = np.argsort(-(variances + utilities.item_variances), kind="stable")
    anchors = (order if required is None else order[np.isin(order, required)])[
        : MAX_CANDIDATES // 2
    ]
    others = order[~np.isin(order, anchors)]
    candidates = np.concatenate([anchors, others[:: 1 + len(others) // (MAX_CANDIDATES // 2)]])
    covariance = _compute_covariance(utilities, candidates)
    centered = covariance - covariance.mean(axis=0)
    total = max(float(np.trace(centered)), 1e-12)
    reductions = _compute_squared_distances(centered.T @ centered) / total
    if required is not None:
        reductions[len(anchors) :, len(anchors) :] = np.nan
    return _select_pair(utilities, candidates, reductions, excluded)


def compute_fisher_information(mean: Floats, variance: Floats, tie_margin: float) -> Floats:
    """Return the Fisher information of a three-way outcome about a normal difference's `mean`."""
    sd = np.sqrt(variance)
    low, high = (-tie_margin - mean) / sd, (tie_margin - mean) / sd
    below, above = ndtr(low), ndtr(-high)
    at_low, at_high = (np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi) for z in (low, high))
    outcomes = ((below, at_low), (1 - below - above, at_high - at_low), (above, at_high))
    terms = (slope**2 / np.maximum(probability, 1e-12) for probability, slope in outcomes)
    return np.asarray(sum(terms) / variance)


def _select_pair(
    utilities: UtilityPosterior, candidates: Ints, variance_reductions: Floats, excluded: Pairs
) -> PairQuery | None:
    index = {int(item): position for position, item in enumerate(candidates)}
    for left, right in excluded:
        if left in index and right in index:
            variance_reductions[[index[left], index[right]], [index[right], index[left]]] = np.nan
    rows, columns = np.nonzero(np.triu(~np.isnan(variance_reductions), 1))
    if not len(rows):
        return None
    lefts, rights = candidates[rows], candidates[columns]
    variances = _compute_squared_distances(_compute_covariance(utilities, candidates))
    gains = variance_reductions[rows, columns] * compute_fisher_information(
        utilities.mean[lefts] - utilities.mean[rights],
        variances[rows, columns] + utilities.comparison_noise_sd**2,
        utilities.tie_margin,
    )
    best = int(np.argmax(gains))
    return PairQuery(int(lefts[best]), int(rights[best]), float(gains[best]))


def _compute_covariance(utilities: UtilityPosterior, indices: Ints) -> Floats:
    design, variances = utilities.design[indices], utilities.item_variances[indices]
    return np.asarray(design @ utilities.weight_covariance @ design.T + np.diag(variances))


def _compute_squared_distances(gram: Floats) -> Floats:
    diagonal = np.diag(gram)
    return np.maximum(diagonal[:, None] + diagonal[None, :] - 2 * gram, 0)
