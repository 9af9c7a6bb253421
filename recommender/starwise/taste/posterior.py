"""One user's posterior, and the posterior that it implies over that user's item utilities."""

from dataclasses import dataclass

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.taste.observations import COMPARISON_NOISE_SD, PERSISTENT_FRACTION, TIE_MARGIN
from starwise.taste.preference_model import PreferenceModel, UserPosteriorBatch


@dataclass(frozen=True)
class UserPosterior:
    """A Gaussian over one user's feature weights, followed by one effect per compared item."""

    batch: UserPosteriorBatch  # of one user

    @property
    def mean(self) -> Floats:
        return self.batch.mode[0, : self.batch.n_weights]

    @property
    def covariance(self) -> Floats:
        return self.batch.covariance[0, : self.batch.n_weights, : self.batch.n_weights]

    @property
    def scale(self) -> Floats:
        return self.batch.histories.scale

    @property
    def cutpoints(self) -> Floats:
        return np.asarray(self.batch.cutpoints[0])


@dataclass(frozen=True)
class UtilityPosterior:
    """A Gaussian over one user's utilities for some items, given all of that user's observations.

    Its covariance is `design @ weight_covariance @ design.T + diag(item_variances)`. A comparison
    observes the difference of two utilities plus noise, and is a tie within `tie_margin` of zero.
    """

    mean: Floats
    design: Floats
    weight_covariance: Floats
    item_variances: Floats
    comparison_noise_sd: float
    tie_margin: float


def compute_utility_posterior(
    model: PreferenceModel, posterior: UserPosterior, items: Ints
) -> UtilityPosterior:
    """Return the posterior of the utilities of `items`, persistent item effects included."""
    batch, history = posterior.batch, posterior.batch.histories
    is_compared = items[:, None] == history.items[0, np.unique(history.sorted_comparisons[:, :2])]
    design = np.hstack([model.get_features(items), is_compared])
    group_effects = model.compute_group_effects(batch, items[None])[0]

    # The persistent effect of an item that was never compared has a closed form given its rating.
    variances = PERSISTENT_FRACTION * model.get_noise_sds(items) ** 2 * ~is_compared.any(axis=1)
    in_history = np.isin(items, history.items[0])
    indices = np.searchsorted(history.items[0], items[in_history])
    gradients, curvatures = np.zeros((2, len(items)))
    gradients[in_history] = batch.gradients[0, indices]
    curvatures[in_history] = batch.curvatures[0, indices]
    shrinkage = 1 - variances * curvatures
    # A compared item's effect already contains its group effects.
    group_effects = group_effects * shrinkage * (variances > 0)
    return UtilityPosterior(
        design @ posterior.mean + variances * gradients + group_effects,
        design * shrinkage[:, None],
        posterior.covariance,
        variances * shrinkage,
        COMPARISON_NOISE_SD,
        float(batch.mode[0, -1]) if history.comparisons else TIE_MARGIN,
    )
