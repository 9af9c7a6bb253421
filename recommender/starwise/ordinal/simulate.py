"""The generative ordinal model: simulate ratings from known parameters."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from starwise.core.arrays import Floats, Ints
from starwise.core.errors import InputError
from starwise.data.ratings import Ratings
from starwise.ordinal import priors
from starwise.ordinal.summary import LatentSummary

_CDFS = {"probit": special.ndtr, "logit": special.expit}
_QUANTILES = {"probit": special.ndtri, "logit": special.logit}


def level_probabilities(
    cutpoints: ArrayLike, mean: ArrayLike, spread: ArrayLike = 1.0, link: str = "probit"
) -> Floats:
    """Return each level's probability, along a new last axis, for a latent `mean + spread * error`.

    Args:
        cutpoints: Ascending along the last axis. Other axes broadcast with `mean` and `spread`.
        mean: The finite latent mean.
        spread: The positive scale of the error.
        link: `probit` for a standard normal error, or `logit` for a standard logistic one.

    Raises:
        InputError: An argument violates these conditions.
    """
    cutpoints, mean, spread = _validate_parameters(cutpoints, mean, spread, link)
    z_scores = (cutpoints - mean[..., None]) / spread[..., None]
    below = np.diff(_CDFS[link](z_scores), prepend=0, append=1)
    above = -np.diff(_CDFS[link](-z_scores), prepend=1, append=0)
    # Each level uses the nearer tail, where the difference has no cancellation error.
    return np.asarray(np.where(np.cumsum(below, axis=-1) - below / 2 < 0.5, below, above))


def simulate_levels(
    cutpoints: ArrayLike,
    mean: ArrayLike,
    spread: ArrayLike = 1.0,
    *,
    link: str = "probit",
    size: int | None = None,
    rng: np.random.Generator | int | None = None,
) -> Ints:
    """Draw levels from 0 to the number of cutpoints: one per mean, or `size` for a single mean.

    `rng` is a generator or a seed. The other arguments and errors are `level_probabilities`'s.
    """
    cutpoints, mean, spread = _validate_parameters(cutpoints, mean, spread, link)
    shape = np.broadcast_shapes(cutpoints.shape[:-1], mean.shape, spread.shape)
    errors = _draw_errors(link, shape if size is None else size, np.random.default_rng(rng))
    return _discretize(cutpoints, mean + spread * errors)


def compute_levels(truth: LatentSummary, users: Ints, items: Ints, errors: Floats) -> Ints:
    """Return the level that each of `users` gives each of `items` under the parameters `truth`.

    `users`, `items` and `errors`, the link's unscaled noise, all have shape (n,). Memory is
    proportional to n, so a large dataset can be simulated in batches.
    """
    means = truth.user_effects[users] + truth.item_effects[items]
    means += np.einsum("nf,nf->n", truth.user_factors[users], truth.item_factors[items])
    spreads = np.exp(truth.user_log_spreads[users] + truth.item_log_spreads[items])
    return _discretize(truth.user_cutpoints[users], means + spreads * errors)


def simulate_ratings(
    n_users: int,
    n_items: int,
    n_ratings: int,
    *,
    structure: str = "hierarchical",
    link: str = "probit",
    scale: Sequence[float] = (1, 2, 3, 4, 5),
    seed: int = 0,
) -> tuple[Ratings, LatentSummary]:
    """Return ratings of `n_ratings` distinct random user-item pairs, and the true parameters.

    `structure` and `link` are as in `OrdinalModel`, and `scale` holds each level's rating.

    Raises:
        InputError: `structure` or `link` is unknown, or `n_ratings` is out of range.
    """
    if structure not in priors.STRUCTURE_NAMES or link not in priors.LINKS:
        raise InputError(
            f"structure must be in {priors.STRUCTURE_NAMES} and link in {priors.LINKS}; "
            f"got {structure!r} and {link!r}."
        )
    if not 0 < n_ratings <= n_users * n_items:
        raise InputError(f"n_ratings must be from 1 to {n_users * n_items}; got {n_ratings}.")
    rng = np.random.default_rng(seed)
    truth = _draw_truth(
        n_users, n_items, len(scale), priors.ModelSpecification(structure, link), rng
    )
    users, items = np.divmod(rng.choice(n_users * n_items, n_ratings, replace=False), n_items)
    levels = compute_levels(truth, users, items, _draw_errors(link, n_ratings, rng))
    indices = users.astype(np.int32), items.astype(np.int32), levels.astype(np.int8)
    ids = np.arange(n_users).astype(str), np.arange(n_items).astype(str)
    return Ratings(*indices, *ids, np.array(scale, dtype=float)), truth


def _validate_parameters(
    cutpoints: ArrayLike, mean: ArrayLike, spread: ArrayLike, link: str
) -> tuple[Floats, Floats, Floats]:
    if link not in _CDFS:
        raise InputError(f"link must be one of {', '.join(_CDFS)}; got {link!r}.")
    cutpoints, mean, spread = np.atleast_1d(cutpoints), np.asarray(mean), np.asarray(spread)
    if not ((np.diff(cutpoints) >= 0).all() and (spread > 0).all() and np.isfinite(mean).all()):
        raise InputError("cutpoints must be ascending, spread positive and mean finite.")
    return cutpoints, mean, spread


def _draw_errors(link: str, shape: int | tuple[int, ...], rng: np.random.Generator) -> Floats:
    return np.asarray(_QUANTILES[link](rng.random(shape)))


def _discretize(cutpoints: Floats, latents: Floats) -> Ints:
    return np.asarray((np.asarray(latents)[..., None] > cutpoints).sum(axis=-1))


def _draw_truth(
    n_users: int,
    n_items: int,
    n_levels: int,
    specification: priors.ModelSpecification,
    rng: np.random.Generator,
) -> LatentSummary:
    """Draw parameters with realistic variances, and with the upper levels the most frequent."""
    has_effects, has_styles = specification.has_effects, specification.has_styles
    n_factors = 3 * specification.has_factors
    cutpoints = 1.2 * _QUANTILES[specification.link]((np.arange(1, n_levels) / n_levels) ** 2)
    log_gap_ratios = rng.normal(0, 0.2 * has_styles, (n_users, n_levels - 2))
    offsets = priors.compute_gap_offsets(
        np.diff(np.arange(n_levels + 1) ** 2)
    )  # the levels' frequencies
    return LatentSummary(
        cutpoints=cutpoints,
        item_effects=rng.normal(0, 0.4 * has_effects, n_items),
        item_effect_sds=np.zeros(n_items),
        item_log_spreads=rng.normal(0, 0.2 * has_styles, n_items),
        item_factors=rng.normal(0, 0.35, (n_items, n_factors)),
        item_factor_variances=np.zeros((n_items, n_factors)),
        user_effects=rng.normal(0, 0.55 * has_effects, n_users),
        user_log_spreads=rng.normal(0, 0.3 * has_styles, n_users),
        user_cutpoints=priors.compute_user_cutpoints(cutpoints, log_gap_ratios, offsets),
        user_factors=rng.normal(size=(n_users, n_factors)),
        user_covariance=np.diag([0.55**2 * has_effects] + [1.0] * n_factors),
    )
