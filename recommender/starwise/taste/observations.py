"""Ratings and comparisons, encoded as the interval observations that `probit` fits."""

import numpy as np

from starwise.core.arrays import Floats
from starwise.taste.batch import UNRATED, HistoryBatch
from starwise.taste.history import LEFT, RIGHT, TIE
from starwise.taste.probit import UNBOUNDED, Bound, IntervalObservations, Prior

# The fraction of a rating's noise variance that is a persistent user-item effect, and so recurs
# in every comparison of that item.
PERSISTENT_FRACTION = 0.7
COMPARISON_NOISE_SD = 0.6
TIE_MARGIN, TIE_MARGIN_SD = 0.45, 0.35


def encode_ratings(
    histories: HistoryBatch, design: Floats, noise_sds: Floats
) -> IntervalObservations:
    """Return one observation per history entry. An unrated entry is unbounded, so uninformative."""
    levels, top_level = histories.levels, len(histories.scale) - 1
    cutpoints = np.arange(top_level)
    has_upper = (levels != UNRATED) & (levels < top_level)
    lower = Bound((levels[..., None] == cutpoints + 1) * 1.0, np.where(levels > 0, 0, -UNBOUNDED))
    upper = Bound((levels[..., None] == cutpoints) * 1.0, np.where(has_upper, 0, UNBOUNDED))
    return IntervalObservations(design, noise_sds, lower, upper)


def add_comparisons(
    history: HistoryBatch, ratings: IntervalObservations, prior: Prior
) -> tuple[IntervalObservations, Prior]:
    """Extend `ratings` and `prior` with the comparisons of `history`, a batch of one user.

    Each compared item gets a weight for its persistent effect, and the tie margin becomes the last
    threshold.
    """
    pairs, outcomes = history.sorted_comparisons[:, :2], history.sorted_comparisons[:, 2]
    compared = np.unique(pairs)
    _, n_entries, n_features = ratings.design.shape
    design = np.hstack([ratings.design[0], np.arange(n_entries)[:, None] == compared])
    noise_sds = ratings.noise_sds[0].copy()
    persistent_variances = PERSISTENT_FRACTION * noise_sds[compared] ** 2
    noise_sds[compared] *= np.sqrt(1 - PERSISTENT_FRACTION)
    observations = IntervalObservations(
        np.vstack([design, design[pairs[:, 0]] - design[pairs[:, 1]]])[None],
        np.append(noise_sds, np.full(len(pairs), COMPARISON_NOISE_SD))[None],
        _extend_bound(ratings.lower, 1.0 * (outcomes == LEFT) - (outcomes == TIE), -UNBOUNDED),
        _extend_bound(ratings.upper, 1.0 * (outcomes == TIE) - (outcomes == RIGHT), UNBOUNDED),
    )
    return observations, _extend_prior(prior, n_features, persistent_variances)


def _extend_bound(bound: Bound, margin_signs: Floats, unbounded_offset: float) -> Bound:
    coefficients = np.pad(bound.coefficients, ((0, 0), (0, len(margin_signs)), (0, 1)))
    coefficients[0, -len(margin_signs) :, -1] = margin_signs
    offsets = np.where(margin_signs == 0, unbounded_offset, 0)
    return Bound(coefficients, np.append(bound.offset[0], offsets)[None])


def _extend_prior(prior: Prior, n_features: int, persistent_variances: Floats) -> Prior:
    size = len(prior.mean) + len(persistent_variances) + 1
    added = np.append(n_features + np.arange(len(persistent_variances)), size - 1)
    existing = np.setdiff1d(np.arange(size), added)
    mean, covariance = np.zeros(size), np.zeros((size, size))
    gap_matrix = np.zeros((len(prior.gap_matrix) + 1, size))
    mean[existing], mean[-1] = prior.mean, TIE_MARGIN
    covariance[np.ix_(existing, existing)] = prior.covariance
    covariance[added, added] = np.append(persistent_variances, TIE_MARGIN_SD**2)
    gap_matrix[:-1, existing], gap_matrix[-1, -1] = prior.gap_matrix, 1
    return Prior(mean, covariance, gap_matrix)
