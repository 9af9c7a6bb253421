"""The preference model: an ordinal probit regression with random coefficients for each user.

    latent = features[item] . weights + the user's effects for the item's creator and series

A rating is the level whose cutpoints enclose the latent plus noise. The weights and cutpoints are
specific to the user, and share one Gaussian prior.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

from starwise.core.arrays import Bools, Floats, Ints
from starwise.core.serialization import stored
from starwise.data.scale_mapping import build_cutpoint_map
from starwise.taste import probit
from starwise.taste.batch import HistoryBatch
from starwise.taste.catalogue import NO_GROUP
from starwise.taste.observations import add_comparisons, encode_ratings

QUALITY_INDEX = 0  # the first feature; the content dimensions follow it, then the latent features
_MAPPED_CUTPOINT_SD = 0.5  # in level widths; added on a scale other than the dataset's


@dataclass(frozen=True)
class UserPosteriorBatch:
    """Posteriors over (feature weights, an effect per compared item, cutpoints, tie margin)."""

    histories: HistoryBatch
    mode: Floats
    covariance: Floats
    n_weights: int
    gradients: Floats  # users x history entries: of the log-likelihood, by each item's latent
    curvatures: Floats  # users x history entries: each rating's information on its item's latent
    group_terms: Floats  # group types x users x history entries; they sum to the group effects

    @property
    def cutpoints(self) -> Floats:
        return self.mode[:, self.n_weights :][:, : len(self.histories.scale) - 1]


@dataclass(frozen=True)
class Prediction:
    """Predictive rating distributions. The arrays share their leading axes."""

    latent: Floats
    sd: Floats  # of the latent plus noise, relative to the cutpoints
    cutpoints: Floats  # with a trailing axis for the cutpoints
    scale: Floats
    liked_level: int

    @property
    def probabilities(self) -> Floats:
        cumulative = ndtr((self.cutpoints - self.latent[..., None]) / self.sd[..., None])
        return np.asarray(np.diff(cumulative, prepend=0, append=1))

    @property
    def expected_rating(self) -> Floats:
        return np.asarray(self.probabilities @ self.scale)

    @property
    def log_p_like(self) -> Floats:
        margin = self.latent - self.cutpoints[..., self.liked_level - 1]
        return np.asarray(log_ndtr(margin / self.sd))

    @property
    def p_like(self) -> Floats:
        return np.exp(self.log_p_like)


@dataclass(frozen=True)
class PreferenceModel:
    """Item features and the population prior. Each item axis ends with an out-of-catalog item."""

    features: Floats = stored("features")  # items x features
    noise_sds: Floats = stored("noise")  # items; includes the uncertainty of their features
    item_groups: Ints = stored("families")  # (creator, series) x items
    group_variances: Floats = stored("family_variances")  # (creator, series)
    prior_mean: Floats = stored("mean")  # weights, then cutpoints
    prior_covariance: Floats = stored("covariance")
    scale: Floats = stored("scale")
    content_names: tuple[str, ...] = stored("names")

    @property
    def n_features(self) -> int:
        return int(self.features.shape[1])

    @property
    def content_columns(self) -> slice:
        return slice(QUALITY_INDEX + 1, QUALITY_INDEX + 1 + len(self.content_names))

    def get_features(self, items: Ints) -> Floats:
        return np.take(self.features, items, axis=0, mode="clip").astype(float)

    def get_noise_sds(self, items: Ints) -> Floats:
        return np.take(self.noise_sds, items, mode="clip").astype(float)

    def build_prior(self, scale: Floats) -> probit.Prior:
        """Return the prior of a user who rates on `scale`."""
        n, n_cutpoints = self.n_features, len(scale) - 1
        matrix, offset = build_cutpoint_map(scale, self.scale, self.prior_mean[n:])
        transform = np.eye(n + n_cutpoints, len(self.prior_mean))
        transform[n:, n:] = matrix
        mean = transform @ self.prior_mean + np.append(np.zeros(n), offset)
        covariance = transform @ self.prior_covariance @ transform.T
        if len(scale) != len(self.scale) or not np.allclose(matrix, np.eye(n_cutpoints)):
            widths = np.gradient(mean[n:]) if n_cutpoints > 1 else np.ones(1)
            covariance[n:, n:] += np.diag((_MAPPED_CUTPOINT_SD * widths) ** 2)
        return probit.Prior(mean, covariance, np.diff(np.eye(len(mean))[n:], axis=0))

    def fold_in(self, histories: HistoryBatch) -> UserPosteriorBatch:
        """Return the Laplace approximation of the posterior of each user in `histories`."""
        items = histories.items
        observations = encode_ratings(
            histories, self.get_features(items), self.get_noise_sds(items)
        )
        prior = self.build_prior(histories.scale)
        if histories.comparisons:
            observations, prior = add_comparisons(histories, observations, prior)
        mode, covariance = probit.fit_laplace(observations, prior)
        derivatives = probit.differentiate_likelihood(observations, mode)
        length = items.shape[1]
        gradients, curvatures = derivatives.gradient[:, :length], derivatives.curvature[:, :length]
        precisions = curvatures.copy()
        if histories.comparisons:
            pairs = histories.sorted_comparisons[:, :2]
            np.add.at(gradients[0], pairs, derivatives.gradient[0, length:, None] * [1, -1])
            # All of an item's comparisons together inform its group no more than one rating.
            precisions[0, pairs] = self.get_noise_sds(items[0, pairs]) ** -2
        group_terms = self._compute_group_terms(items, gradients, precisions)
        n_weights = observations.design.shape[2]
        return UserPosteriorBatch(
            histories, mode, covariance, n_weights, gradients, curvatures, group_terms
        )

    def match_groups(self, histories: HistoryBatch, items: Ints) -> Bools:
        """Return group types x users x `items` x history entries: whether the two share a group."""
        history_groups = np.take(self.item_groups, histories.items, axis=1, mode="clip")[:, :, None]
        groups = np.take(self.item_groups, items, axis=1, mode="clip")[..., None]
        return np.asarray((history_groups == groups) & (groups != NO_GROUP))

    def compute_group_effects(self, posteriors: UserPosteriorBatch, items: Ints) -> Floats:
        """Return the sum of the creator and series effects of `items` (users x items)."""
        effects, users = np.zeros(items.shape), np.arange(len(items))[:, None]
        for groups, terms in zip(self.item_groups, posteriors.group_terms, strict=True):
            totals = np.zeros((len(items), groups.max() + 2))  # the last column is `NO_GROUP`
            history_groups = np.take(groups, posteriors.histories.items, mode="clip")
            np.add.at(totals, (users, history_groups), terms)
            effects += totals[users, np.take(groups, items, mode="clip")]
        return effects

    def predict(self, posteriors: UserPosteriorBatch, items: Ints) -> Prediction:
        """Return the posterior predictive distributions of `items` (users x items)."""
        features, n, histories = self.get_features(items), self.n_features, posteriors.histories
        latent = (features @ posteriors.mode[:, :n, None])[..., 0]
        latent = latent + self.compute_group_effects(posteriors, items)
        liked, covariance = posteriors.n_weights + histories.liked_level - 1, posteriors.covariance
        projected = features @ covariance[:, :n, :n] - 2 * covariance[:, None, liked, :n]
        variance = np.einsum("uif,uif->ui", projected, features) + covariance[:, liked, liked, None]
        sd = np.sqrt(variance + self.get_noise_sds(items) ** 2)
        cutpoints = posteriors.cutpoints[:, None]
        return Prediction(latent, sd, cutpoints, histories.scale, histories.liked_level)

    def compute_correlations(self, item: int) -> Floats:
        """Return the prior correlation of a user's noisy latents for `item` and for each item."""
        n, features, groups = self.n_features, self.features[:-1], self.item_groups[:, :-1]
        projected = features @ self.prior_covariance[:n, :n].astype(np.float32)
        group_covariances = self.group_variances @ ((groups == groups[:, [item]]) & (groups >= 0))
        variances = np.einsum("if,if->i", projected, features) + self.noise_sds[:-1] ** 2
        variances = variances + self.group_variances @ (groups >= 0)
        covariances = projected @ features[item] + group_covariances
        return np.asarray(covariances / np.sqrt(variances * variances[item]))

    def _compute_group_terms(self, items: Ints, gradients: Floats, precisions: Floats) -> Floats:
        """Return the terms of the shrunken mean residuals: by creator first, then by series."""
        terms = []
        for all_groups, variance in zip(self.item_groups, self.group_variances, strict=True):
            groups = np.take(all_groups, items, mode="clip")
            shrunken = variance * gradients / (1 + variance * sum_by_group(groups, precisions))
            terms.append(np.where(groups == NO_GROUP, 0, shrunken))
            gradients = gradients - precisions * sum_by_group(groups, terms[-1])
        return np.array(terms)


def sum_by_group(groups: Ints, values: Floats) -> Floats:
    """Return for each entry the sum of `values` over its row's entries with the same `groups`."""
    keys = groups + 1 + (groups.max(initial=0) + 2) * np.arange(len(groups))[:, None]
    codes = np.unique(keys.ravel(), return_inverse=True)[1]
    return np.bincount(codes, values.ravel())[codes].reshape(values.shape).astype(float)
