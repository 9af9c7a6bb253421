"""The popularity baseline."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from starwise.core.arrays import Bools, Floats
from starwise.core.serialization import stored
from starwise.taste.batch import HistoryBatch
from starwise.taste.scorer import Scorer

if TYPE_CHECKING:
    from starwise.taste.training import TrainingData


@dataclass(frozen=True)
class PopularityScorer(Scorer):
    """Scores each item by its number of ratings."""

    name = "popularity"
    reason = "Among the most rated."

    rating_counts: Floats = stored("rating_counts")

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        return cls(data.catalog.n_ratings.astype(float))

    def score(self, histories: HistoryBatch, candidate_mask: Bools) -> Floats:
        return np.broadcast_to(self.rating_counts, candidate_mask.shape)
