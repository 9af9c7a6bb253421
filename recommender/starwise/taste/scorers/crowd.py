"""The non-personalized baseline."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from starwise.core.arrays import Bools, Floats, Ints
from starwise.core.serialization import stored
from starwise.taste.batch import HistoryBatch
from starwise.taste.scorer import RatingPrediction, Scorer

if TYPE_CHECKING:
    from starwise.taste.training import TrainingData


@dataclass(frozen=True)
class NonPersonalizedScorer(Scorer):
    """Scores by the ordinal model's item effects, and predicts a cold-start user's ratings."""

    name = "crowd"
    reason = "Among the highest rated."

    item_effects: Floats = stored("item_effects")
    probabilities: Floats = stored("probabilities")  # items x the dataset's levels

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        prediction = data.recommender.cold_start_prediction
        return cls(data.factor_summary.item_effects, prediction.probabilities)

    def score(self, histories: HistoryBatch, candidate_mask: Bools) -> Floats:
        return np.broadcast_to(self.item_effects, candidate_mask.shape)

    def predict_ratings(self, histories: HistoryBatch, items: Ints) -> RatingPrediction:
        return RatingPrediction(self.item_effects[items], self.probabilities[items])
