"""The default recommender's ranking score, and its exact additive attribution."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from starwise.core.arrays import Bools, Floats, Ints
from starwise.core.errors import InputError
from starwise.taste.implicit_feedback import LIKE_EXPONENT, InteractionModel
from starwise.taste.preference_model import (
    QUALITY_INDEX,
    Prediction,
    PreferenceModel,
    UserPosteriorBatch,
)

SortKey = Literal["chance", "rating"]
# Per unit of log popularity at `lesser_known=1`: in log rate, and as a fraction of the scale.
_POPULARITY_PENALTIES = {"chance": 0.8, "rating": 0.05}
_MIN_POPULARITY = -2.5  # bounds the novelty bonus; otherwise unrated items would rank first


@dataclass(frozen=True)
class RankingObjective:
    """What a list is sorted by.

    Attributes:
        by: "chance" for the log rate of an interaction that is liked, or "rating" for the
            expected rating.
        lesser_known: The weight of the novelty bonus, from 0 to 1.
    """

    by: SortKey = "chance"
    lesser_known: float = 0.0

    def __post_init__(self) -> None:
        if self.by not in _POPULARITY_PENALTIES:
            raise InputError(f"by must be 'chance' or 'rating'; got {self.by!r}.")
        if not 0 <= self.lesser_known <= 1:
            raise InputError(f"lesser_known must be between 0 and 1; got {self.lesser_known}.")

    def score_preference(self, prediction: Prediction) -> Floats:
        """Return the preference model's term of the score."""
        if self.by == "rating":
            return prediction.expected_rating
        return LIKE_EXPONENT * prediction.log_p_like

    def score_novelty(self, popularity: Floats, scale: Floats) -> Floats:
        """Return the bonus for items of low centered log `popularity`."""
        unit = 1.0 if self.by == "chance" else float(np.ptp(scale))
        penalty = _POPULARITY_PENALTIES[self.by] * unit
        return -self.lesser_known * penalty * np.maximum(popularity, _MIN_POPULARITY)

    def score(self, prediction: Prediction, log_rates: Floats, popularity: Floats) -> Floats:
        """Return the whole score. `log_rates` are the interaction model's."""
        novelty = self.score_novelty(popularity, prediction.scale)
        scores = self.score_preference(prediction) + novelty
        return scores + log_rates if self.by == "chance" else scores


DEFAULT_OBJECTIVE = RankingObjective()


@dataclass(frozen=True)
class ScoreAttribution:
    """Arrays of users x items. The first five sum to the score."""

    baseline: Floats
    popularity: Floats
    quality: Floats
    by_content: Floats  # ... x content dimensions
    by_history: Floats  # ... x history entries
    chance: Floats  # the probability of an interaction that is liked
    is_popular: Bools
    prediction: Prediction

    @property
    def scores(self) -> Floats:
        personalized = self.by_content.sum(axis=2) + self.by_history.sum(axis=2)
        return np.asarray(self.baseline + self.popularity + self.quality + personalized)


def attribute_scores(
    preference_model: PreferenceModel,
    interaction_model: InteractionModel,
    posteriors: UserPosteriorBatch,
    items: Ints,
    objective: RankingObjective,
) -> ScoreAttribution:
    """Decompose the `objective` scores of `items` (users x items) into additive terms."""
    prediction = preference_model.predict(posteriors, items)
    quality, by_content, by_history = _attribute_latent(preference_model, posteriors, items)
    shift = quality + by_content.sum(axis=2) + by_history.sum(axis=2)
    # The score is nonlinear in the latent: scale each term by the secant from an average item.
    baseline = objective.score_preference(replace(prediction, latent=prediction.latent - shift))
    gain = objective.score_preference(prediction) - baseline
    slope = np.divide(gain, shift, np.zeros_like(shift), where=shift != 0)
    by_content, by_history = slope[..., None] * by_content, slope[..., None] * by_history
    log_popularity = interaction_model.popularity[items]
    popularity = objective.score_novelty(log_popularity.astype(float), prediction.scale)

    terms = interaction_model.attribute_log_rates(posteriors.histories, items)
    log_rates = terms.intercept + terms.popularity
    log_rates = log_rates + terms.by_content.sum(axis=2) + terms.by_history.sum(axis=2)
    rates = np.exp(log_rates + DEFAULT_OBJECTIVE.score_preference(prediction))
    chance = np.minimum(-np.expm1(-rates), prediction.p_like)
    if objective.by == "chance":
        baseline, popularity = baseline + terms.intercept, popularity + terms.popularity
        by_content, by_history = by_content + terms.by_content, by_history + terms.by_history
    quality, is_popular = slope * quality, log_popularity > 0
    return ScoreAttribution(
        baseline, popularity, quality, by_content, by_history, chance, is_popular, prediction
    )


def _attribute_latent(
    model: PreferenceModel, posteriors: UserPosteriorBatch, items: Ints
) -> tuple[Floats, Floats, Floats]:
    """Decompose the latent by quality, by content dimension and by history entry.

    At the mode, the weights differ from the prior mean by the prior covariance times the
    observations' gradients, so the unnamed features' terms are attributed to those observations.
    The small part that acts through the cutpoints is response style, and stays in the baseline.
    """
    n, content, histories = model.n_features, model.content_columns, posteriors.histories
    features, unnamed = model.get_features(items), slice(content.stop, n)
    shifts = (posteriors.mode[:, :n] - model.prior_mean[:n])[:, None]
    quality = features @ model.prior_mean[:n]
    quality = quality + features[..., QUALITY_INDEX] * shifts[..., QUALITY_INDEX]
    projected = features[..., unnamed] @ model.prior_covariance[unnamed, :n]
    covariances = projected @ model.get_features(histories.items).mT
    by_group = (model.match_groups(histories, items) * posteriors.group_terms[:, :, None]).sum(0)
    by_history = covariances * posteriors.gradients[:, None] + by_group
    return quality, features[..., content] * shifts[..., content], by_history
