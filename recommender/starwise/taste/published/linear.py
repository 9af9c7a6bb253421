"""A user model that is linear in an item's embedding, and the scorer built on it."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from starwise.core.arrays import Bools, Floats
from starwise.core.serialization import stored
from starwise.taste.batch import HistoryBatch
from starwise.taste.scorer import Scorer


@dataclass(frozen=True)
class LinearUserModel:
    intercept: float
    weights: Floats

    def predict(self, vectors: Floats) -> Floats:
        """Return the predicted rating of each row of `vectors`."""
        return np.asarray(self.intercept + vectors @ self.weights)


@dataclass(frozen=True)
class LinearScorer(Scorer):
    """The base of the published scorers, which fit one regression per user."""

    reason = "Predicted from your history by the published regression."
    is_expensive = True

    vectors: Floats = stored("vectors")  # items x dimensions
    has_content: Bools = stored("has_content")

    @abstractmethod
    def fit_user(self, vectors: Floats, ratings: Floats) -> LinearUserModel:
        """Regress one user's `ratings` on the rated items' `vectors`."""

    def fold_in(self, histories: HistoryBatch, row: int) -> LinearUserModel:
        """Fit the user in `row` of `histories` to their ratings of items with content."""
        items, ratings = histories.get_ratings(row)
        mask = self.has_content[items]
        return self.fit_user(self.vectors[items[mask]], ratings[mask])

    def score(self, histories: HistoryBatch, candidate_mask: Bools) -> Floats:
        models = (self.fold_in(histories, row) for row in range(len(histories)))
        # Break ties in a fixed random order, because catalog order often follows popularity.
        tie_breaks = 1e-12 * np.random.default_rng(0).random(len(self.vectors))
        return np.array([model.predict(self.vectors) + tie_breaks for model in models])
