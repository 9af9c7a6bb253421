"""The preference model's item features: quality, content, factors and interaction embeddings."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from starwise.core.arrays import Floats, Ints
from starwise.ordinal.summary import LatentSummary
from starwise.taste.batch import UNRATED, HistoryBatch
from starwise.taste.preference_model import QUALITY_INDEX
from starwise.taste.probit import UNBOUNDED, differentiate_interval

_IMPUTATION_PENALTY = 30.0
# A user who selects an item partly resembles its other users. Tuned on validation users.
_SELECTION_EFFECT_WEIGHT = 0.4
_BLOCK_VARIANCE = 0.08  # the initial latent variance of the content and of the interaction block


@dataclass(frozen=True)
class ItemFeatures:
    values: Floats  # (items and one out-of-catalog item) x features
    noise_sds: Floats
    initial_variances: Floats  # features: each weight's prior variance before EM
    factor_columns: slice


def build_item_features(
    summary: LatentSummary,
    content: Floats,
    interaction_embeddings: Floats,
    rating_counts: Ints,
    selection_effects: Floats,
) -> ItemFeatures:
    """Stack the feature blocks. Every array argument has one row per item."""
    means = np.column_stack([summary.item_effects, summary.item_factors])
    variances = np.column_stack([summary.item_effect_sds**2, summary.item_factor_variances])
    imputed = _impute_from_content(means, variances, content, rating_counts)
    imputed[:, 0] += _SELECTION_EFFECT_WEIGHT * selection_effects
    factor_variances = np.diag(summary.user_covariance)[1:]
    blocks = [imputed[:, :1], content, imputed[:, 1:], interaction_embeddings]
    initial_variances = [
        np.array([0.1]),
        _compute_block_variances(content, rating_counts),
        factor_variances,
        _compute_block_variances(interaction_embeddings, rating_counts),
    ]
    noise = np.exp(2 * summary.item_log_spreads) + variances @ np.append(1, factor_variances)
    # An out-of-catalog item has no features, so the between-item variance is part of its noise.
    quality_variance = np.average(imputed[:, 0] ** 2, weights=rating_counts)
    out_of_catalog_noise = noise.mean() + quality_variance + 2 * _BLOCK_VARIANCE
    start = 1 + content.shape[1]
    return ItemFeatures(
        np.pad(np.hstack(blocks), ((0, 1), (0, 0))).astype(np.float32),
        np.sqrt(np.append(noise, out_of_catalog_noise)).astype(np.float32),
        np.maximum(np.concatenate(initial_variances), 1e-6),
        slice(start, start + len(factor_variances)),
    )


def compute_selection_effects(
    summary: LatentSummary, interactions: sparse.csr_array, users: Ints
) -> Floats:
    """Return each item's mean factor term over its users. `users` are the `interactions` rows."""
    counts = np.maximum(interactions.sum(axis=0), 1)[:, None]
    mean_user_factors = interactions.T @ summary.user_factors[users] / counts
    return np.asarray((mean_user_factors * summary.item_factors).sum(axis=1))


def compute_leave_one_out_features(
    features: ItemFeatures, summary: LatentSummary, users: Ints, histories: HistoryBatch
) -> Floats:
    """Return users x history entries x features, with each rating removed by one Newton step.

    Quality and factors were fitted to these ratings. Without the correction, the prior would
    overestimate how well they predict a new user.
    """
    items = np.where(histories.in_catalog, histories.items, 0)
    user_factors = summary.user_factors[users][:, None]
    latent = summary.item_effects[items] + summary.user_effects[users, None]
    latent += (summary.item_factors[items] * user_factors).sum(axis=2)
    limits = np.full((len(users), 1), UNBOUNDED)
    bounds = np.hstack([-limits, summary.user_cutpoints[users], limits])
    levels = np.maximum(histories.levels, 0)
    lower, upper = (np.take_along_axis(bounds, levels + side, axis=1) - latent for side in (0, 1))
    noise_sds = np.exp(summary.item_log_spreads[items] + summary.user_log_spreads[users, None])
    derivatives = differentiate_interval(lower, upper, noise_sds)

    quality_gain = summary.item_effect_sds[items] ** 2
    factor_gains = summary.item_factor_variances[items] * user_factors
    leverage = derivatives.curvature * (quality_gain + (factor_gains * user_factors).sum(axis=2))
    step = derivatives.gradient / np.maximum(1 - leverage, 0.3)
    step[histories.levels == UNRATED] = 0
    design = features.values[items].astype(float)
    design[..., QUALITY_INDEX] -= quality_gain * step
    design[..., features.factor_columns] -= factor_gains * step[..., None]
    return design


def _compute_block_variances(block: Floats, rating_counts: Ints) -> Floats:
    mean_squared_norm = np.average((block**2).sum(axis=1), weights=rating_counts)
    return np.full(block.shape[1], _BLOCK_VARIANCE / np.maximum(mean_squared_norm, 1e-3))


def _impute_from_content(
    means: Floats, posterior_variances: Floats, content: Floats, rating_counts: Ints
) -> Floats:
    """Add to each column of `means` a ridge prediction from `content`, times 1 - reliability."""
    is_rated, imputed = rating_counts > 0, means.copy()
    for column, (values, variances) in enumerate(zip(means.T, posterior_variances.T, strict=True)):
        total_variance = values[is_rated].var() + variances[is_rated].mean() + 1e-12
        reliability = np.clip(1 - variances / total_variance, 0, 1) * is_rated
        # A posterior mean is about `reliability` times the true value: shrink the regressors alike.
        regressors = [np.ones(len(reliability)), reliability, reliability[:, None] * content]
        design = np.column_stack(regressors)[is_rated]
        gram = design.T @ design + _IMPUTATION_PENALTY * np.eye(design.shape[1])
        coefficients = np.linalg.solve(gram, design.T @ values[is_rated])[2:]
        imputed[:, column] += (1 - reliability) * (content @ coefficients)
    return imputed
