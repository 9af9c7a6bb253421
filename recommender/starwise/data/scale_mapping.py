"""Validating a rating scale, and mapping ratings, thresholds and cutpoints between scales."""

import numpy as np
from numpy.typing import ArrayLike

from starwise.core.arrays import Floats, Ints
from starwise.core.errors import InputError

MIN_LEVELS, MAX_LEVELS = 2, 20  # of a dataset's scale
MAX_HISTORY_LEVELS = 201  # of the scale of one user's history
_DEFAULT_LATENT_RANGE = 5.0  # of a whole scale; used when a single cutpoint defines no slope


def validate_scale(scale: ArrayLike, max_levels: int = MAX_LEVELS) -> Floats:
    """Return `scale` as 2 to `max_levels` finite, ascending floats, or raise `InputError`."""
    levels = np.asarray(scale, dtype=float)
    if not MIN_LEVELS <= levels.size <= max_levels:
        raise InputError(
            f"The scale has {levels.size} levels, and {MIN_LEVELS} to {max_levels} are "
            "supported: round finer ratings to fewer levels."
        )
    if levels.ndim != 1 or not (np.isfinite(levels).all() and (np.diff(levels) > 0).all()):
        raise InputError(
            "The scale must list finite levels once each, from lowest to highest; "
            f"got {levels.tolist()}."
        )
    return levels


def find_nearest_levels(ratings: Floats, scale: Floats) -> Ints:
    """Return the index of the level of `scale` that is nearest to each of `ratings`."""
    return np.searchsorted(_compute_midpoints(scale), ratings, side="right")


def find_liked_level(scale: Floats, dataset_scale: Floats, liked_from: float) -> int:
    """Return the lowest level of `scale` that reaches `liked_from` on `dataset_scale`.

    Scales are aligned by the fraction of their maximum, so 4 of 5 maps to 8 of 10.
    """
    fraction = _normalize_ratings(np.array([liked_from]), dataset_scale)[0]
    level = np.searchsorted(_normalize_ratings(scale, scale), fraction - 1e-9)
    return int(np.clip(level, 1, len(scale) - 1))


def build_cutpoint_map(
    scale: Floats, dataset_scale: Floats, cutpoints: Floats
) -> tuple[Floats, Floats]:
    """Return the affine map `matrix @ cutpoints + offset` from `dataset_scale` to `scale`."""
    target = _normalize_ratings(_compute_midpoints(scale), scale)
    source = _normalize_ratings(_compute_midpoints(dataset_scale), dataset_scale)
    matrix = np.column_stack([np.interp(target, source, unit) for unit in np.eye(len(source))])
    slope = np.ptp(cutpoints) / np.ptp(source) if len(source) > 1 else _DEFAULT_LATENT_RANGE
    return matrix, slope * (target - np.clip(target, source[0], source[-1]))


def _compute_midpoints(scale: Floats) -> Floats:
    return (scale[1:] + scale[:-1]) / 2


def _normalize_ratings(ratings: Floats, scale: Floats) -> Floats:
    origin = min(float(scale[0]), 0.0)
    return (ratings - origin) / (float(scale[-1]) - origin)
