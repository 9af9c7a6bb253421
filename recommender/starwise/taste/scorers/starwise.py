"""The default scorer."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from starwise.core.arrays import Bools, Floats, Ints
from starwise.taste.batch import HistoryBatch
from starwise.taste.recommender import Recommender
from starwise.taste.scorer import RatingPrediction, Scorer

if TYPE_CHECKING:
    from starwise.taste.training import TrainingData


@dataclass(frozen=True)
class DefaultScorer(Scorer):
    """Scores by `Recommender`'s log rate of a liked interaction, in two stages."""

    name = "starwise"

    recommender: Recommender

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        return cls(data.recommender)

    def score(self, histories: HistoryBatch, candidate_mask: Bools) -> Floats:
        posteriors = self.recommender.preference_model.fold_in(histories)
        items, item_scores = self.recommender.retrieve_and_score(posteriors, candidate_mask)
        scores = np.full(candidate_mask.shape, -np.inf)
        np.put_along_axis(scores, items, item_scores, axis=1)
        return scores

    def predict_ratings(self, histories: HistoryBatch, items: Ints) -> RatingPrediction:
        model = self.recommender.preference_model
        probabilities = model.predict(model.fold_in(histories), items).probabilities
        return RatingPrediction(probabilities @ histories.scale, probabilities)

    def save(self, directory: Path) -> None:
        self.recommender.save(directory)

    @classmethod
    def load(cls, directory: Path) -> Self:
        return cls(Recommender.load(directory))
