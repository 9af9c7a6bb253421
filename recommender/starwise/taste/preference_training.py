"""Fitting the preference model's population prior by EM."""

from dataclasses import replace

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.ordinal.summary import LatentSummary
from starwise.taste import probit
from starwise.taste.batch import HistoryBatch, UserItemMatrix
from starwise.taste.catalogue import NO_GROUP
from starwise.taste.features import ItemFeatures, compute_leave_one_out_features
from starwise.taste.observations import encode_ratings
from starwise.taste.preference_model import QUALITY_INDEX, PreferenceModel, sum_by_group

MAX_USERS = 20_000  # a larger random sample does not improve the prior
_MIN_WARMUP_USERS = 400  # the first two iterations only find the variances' magnitudes
_NEWTON_STEPS = 2
_PRIOR_SAMPLE_SIZE = 50  # pseudo-users with the initial prior; they dominate a small dataset
_VARIANCE_PRIOR_SAMPLE_SIZE = 5  # of each weight's initial variance, in fully informative users
_DEFAULT_GROUP_VARIANCE = 0.15
_GROUP_PRIOR_SAMPLE_SIZE = 100  # in pairs of items


def fit_preference_model(
    matrix: UserItemMatrix,
    summary: LatentSummary,
    features: ItemFeatures,
    item_groups: Ints,
    content_names: tuple[str, ...],
    seed: int,
) -> PreferenceModel:
    """Fit the prior and the group variances to a random `MAX_USERS` users of `matrix`."""
    users = np.flatnonzero(matrix.history_lengths)
    users = np.random.default_rng(seed).permutation(users)[:MAX_USERS]
    model = initial = PreferenceModel(
        features.values,
        features.noise_sds,
        np.pad(item_groups, ((0, 0), (0, 1)), constant_values=NO_GROUP),
        np.zeros(len(item_groups)),
        *_build_initial_prior(summary, features),
        matrix.scale,
        content_names,
    )
    warmup_users = users[: max(len(users) // 8, _MIN_WARMUP_USERS)]
    for sample in (warmup_users, warmup_users, users):
        prior, modes = model.build_prior(matrix.scale), []
        covariance_sum = np.zeros_like(initial.prior_covariance)
        moments = np.zeros((len(item_groups), 2))
        for batch_users, histories in matrix.iterate_batches(sample):
            design = compute_leave_one_out_features(features, summary, batch_users, histories)
            observations = encode_ratings(histories, design, model.get_noise_sds(histories.items))
            mode, covariance = probit.fit_laplace(observations, prior, _NEWTON_STEPS)
            modes.append(mode)
            covariance_sum += covariance.sum(axis=0)
            derivatives = probit.differentiate_likelihood(observations, mode)
            moments += _compute_group_moments(model, histories, derivatives)
        model = _update_prior(initial, model, np.vstack(modes), covariance_sum)
    size = _GROUP_PRIOR_SAMPLE_SIZE
    variances = (moments[:, 0] + size * _DEFAULT_GROUP_VARIANCE) / (moments[:, 1] + size)
    return replace(model, group_variances=np.clip(variances, 0, 1))


def _build_initial_prior(summary: LatentSummary, features: ItemFeatures) -> tuple[Floats, Floats]:
    """Quality has weight 1. Cutpoints have a common shift, a common scale and independent noise."""
    n, cutpoints = len(features.initial_variances), np.asarray(summary.cutpoints, float)
    cutpoints = cutpoints[0] + np.append(0, np.cumsum(np.maximum(np.diff(cutpoints), 0.02)))
    mean = np.append(np.zeros(n), cutpoints)
    mean[QUALITY_INDEX] = 1
    covariance = np.diag(np.append(features.initial_variances, np.full(len(cutpoints), 0.2**2)))
    scale_loadings = 0.25 * (cutpoints - cutpoints.mean())
    covariance[n:, n:] += summary.user_covariance[0, 0] + np.outer(scale_loadings, scale_loadings)
    return mean, covariance


def _update_prior(
    initial: PreferenceModel, previous: PreferenceModel, modes: Floats, covariance_sum: Floats
) -> PreferenceModel:
    """The M step, from the users' posterior `modes` and the sum of their covariances."""
    total = len(modes) + _PRIOR_SAMPLE_SIZE
    mean = (modes.sum(axis=0) + _PRIOR_SAMPLE_SIZE * initial.prior_mean) / total
    scatter = (modes - mean).T @ (modes - mean)
    covariance = (scatter + covariance_sum + _PRIOR_SAMPLE_SIZE * initial.prior_covariance) / total
    # EM converges slowly for a weakly identified weight. MacKay's update of the variances has the
    # same fixed point, and reaches it in a few iterations.
    unexplained = np.diag(covariance_sum) / np.diag(previous.prior_covariance)
    effective_users = np.maximum(len(modes) - unexplained, 0)
    prior_scatter = _VARIANCE_PRIOR_SAMPLE_SIZE * np.diag(initial.prior_covariance)
    variances = (np.diag(scatter) + prior_scatter) / (effective_users + _VARIANCE_PRIOR_SAMPLE_SIZE)
    scale_factors = np.sqrt(variances / np.diag(covariance))
    scale_factors[initial.n_features :] = 1
    covariance *= np.outer(scale_factors, scale_factors)
    return replace(initial, prior_mean=mean, prior_covariance=(covariance + covariance.T) / 2)


def _compute_group_moments(
    model: PreferenceModel, histories: HistoryBatch, derivatives: probit.Derivatives
) -> Floats:
    """Return group types x 2: sums over within-group pairs, whose ratio estimates the variance."""
    moments = []
    for groups in np.take(model.item_groups, histories.items, axis=1, mode="clip"):
        # Weighted by inverse group size, so that the largest groups do not dominate.
        weights = (groups != NO_GROUP) / sum_by_group(groups, np.ones(groups.shape))
        moments.append(
            [
                (weights * values * (sum_by_group(groups, values) - values)).sum()
                for values in (derivatives.gradient, derivatives.curvature)
            ]
        )
    return np.array(moments)
