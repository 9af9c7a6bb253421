"""The posterior summary of an ordinal model, from which the preference model is built."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from starwise.core.arrays import Bools, Floats
from starwise.ordinal.posterior import Draw
from starwise.ordinal.priors import compute_user_cutpoints


@dataclass(frozen=True)
class LatentSummary:
    """Posterior means on the unit-noise scale, indexed like the ratings that were fitted.

        latent = item_effect + user_effect + user_factors . item_factors
        noise  = exp(item_log_spread + user_log_spread)

    A rating is at level k when latent + noise * error lies between the user's cutpoints k - 1
    and k. Parts that a structure lacks are zero, or have no columns. Factors are aligned across
    draws, ordered by the variance that they explain, and signed consistently between runs.
    """

    cutpoints: Floats  # the population's: levels - 1
    item_effects: Floats  # items
    item_effect_sds: Floats  # items; posterior standard deviations
    item_log_spreads: Floats  # items
    item_factors: Floats  # items x factors
    item_factor_variances: Floats  # items x factors; posterior variances
    user_effects: Floats  # users
    user_log_spreads: Floats  # users
    user_cutpoints: Floats  # users x (levels - 1)
    user_factors: Floats  # users x factors
    user_covariance: Floats  # prior of (user effect, user factors), whose mean is zero


def summarize_draws(
    draws: Sequence[Draw], gap_offsets: Floats, users: Bools, items: Bools
) -> LatentSummary:
    """Average `draws`. The masks `users` and `items` mark the fitted; others get the prior."""

    def mean(get_value: Callable[[Draw], Any]) -> Floats:
        return np.asarray(sum(np.asarray(get_value(draw), float) for draw in draws) / len(draws))

    def get_user_cutpoints(draw: Draw) -> Floats:
        if draw.user_parameters.shape[1] == 1:
            return np.broadcast_to(draw.cutpoints, (len(draw.user_parameters), len(draw.cutpoints)))
        return compute_user_cutpoints(
            draw.cutpoints, draw.user_parameters[:, 2:].astype(float), gap_offsets
        )

    cutpoints, user_parameters = (
        mean(lambda draw: draw.cutpoints),
        mean(lambda draw: draw.user_parameters),
    )
    effects = mean(lambda draw: draw.item_effects)
    user_factors, item_factors, item_variances, covariance = _align_factors(draws)
    covariance[0, 0] = max(covariance[0, 0], mean(lambda draw: draw.user_covariance[0, 0]))
    prior_variances = (item_factors**2 + item_variances).mean(axis=0)
    return LatentSummary(
        cutpoints=cutpoints,
        item_effects=_fill_unfitted(items, effects, mean(lambda draw: draw.new_item_effect)),
        item_effect_sds=_fill_unfitted(
            items,
            np.sqrt(mean(lambda draw: (draw.item_effects - effects) ** 2)),
            mean(lambda draw: draw.item_sd),
        ),
        item_log_spreads=_fill_unfitted(items, mean(lambda draw: draw.item_log_spreads)),
        item_factors=_fill_unfitted(items, item_factors),
        item_factor_variances=_fill_unfitted(items, item_variances, prior_variances),
        user_effects=_fill_unfitted(users, user_parameters[:, 0]),
        user_log_spreads=_fill_unfitted(users, user_parameters[:, 1:2].sum(axis=1)),
        user_cutpoints=_fill_unfitted(users, mean(get_user_cutpoints), cutpoints),
        user_factors=_fill_unfitted(users, user_factors),
        user_covariance=covariance,
    )


def _fill_unfitted(is_fitted: Bools, values: Floats, prior: Any = 0.0) -> Floats:
    filled = np.full((len(is_fitted), *values.shape[1:]), prior, dtype=float)
    filled[is_fitted] = values
    return filled


def _align_factors(draws: Sequence[Draw]) -> tuple[Floats, Floats, Floats, Floats]:
    """Return mean user factors, mean item factors, their variances and the user covariance.

    Each draw is scaled so that its user factors have unit covariance. The remaining rotation is
    matched to the running mean (orthogonal Procrustes).
    """
    n_users, n_factors = draws[0].user_factors.shape
    user_total = np.zeros((n_users, n_factors))
    item_total = np.zeros(draws[0].item_factors.shape)
    transforms: list[Floats] = []
    covariance = np.zeros((n_factors + 1, n_factors + 1))
    for draw in draws:
        cholesky = np.linalg.cholesky(
            draw.compute_user_factor_covariance() + 1e-6 * np.eye(n_factors)
        )
        users = draw.user_factors.astype(float) @ np.linalg.inv(cholesky).T
        items = draw.item_factors.astype(float) @ cholesky
        overlap = (items.T @ items) @ (users.T @ user_total) / n_users + items.T @ item_total
        left, _, right = (
            np.linalg.svd(overlap)
            if transforms and n_factors
            else (np.eye(n_factors), 0, np.eye(n_factors))
        )
        users, items = users @ left @ right, items @ left @ right
        user_total += users
        item_total += items
        transforms.append(cholesky @ left @ right)
        vectors = np.column_stack([draw.user_parameters[:, 0], users])
        covariance += vectors.T @ vectors / n_users / len(draws)

    axes = np.linalg.eigh(item_total.T @ item_total)[1][:, ::-1]
    axes = axes * np.where(((item_total @ axes) ** 3).sum(axis=0) < 0, -1, 1)
    item_factors = item_total @ axes / len(draws)
    squares = sum(
        (draw.item_factors.astype(float) @ (transform @ axes) - item_factors) ** 2
        for draw, transform in zip(draws, transforms, strict=True)
    )
    with_effect = np.eye(n_factors + 1)
    with_effect[1:, 1:] = axes
    covariance = with_effect.T @ covariance @ with_effect
    return (
        user_total @ axes / len(draws),
        item_factors,
        np.asarray(squares / len(draws)),
        covariance,
    )
