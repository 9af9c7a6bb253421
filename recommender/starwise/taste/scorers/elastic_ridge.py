"""The published per-user elastic net and ridge regression."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from starwise.core.arrays import Floats
from starwise.taste.batch import HistoryBatch
from starwise.taste.published.elastic_ridge import elastic_ridge
from starwise.taste.published.linear import LinearScorer, LinearUserModel
from starwise.taste.published.skill import SkillRatings

if TYPE_CHECKING:
    from starwise.taste.training import TrainingData


@dataclass(frozen=True)
class ElasticRidgeScorer(LinearScorer):
    """Regresses a user's OpenSkill ratings, or star ratings if there are no comparisons."""

    name = "elastic_ridge"
    requirements = ("openskill", "scikit-learn")

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        embedding = data.published_embeddings.full
        return cls(embedding.vectors, embedding.has_content)

    def fold_in(self, histories: HistoryBatch, row: int) -> LinearUserModel:
        if histories.comparisons:
            return SkillRatings(histories.comparisons).fit_regression(self.vectors)
        return super().fold_in(histories, row)

    def fit_user(self, vectors: Floats, ratings: Floats) -> LinearUserModel:
        return elastic_ridge(vectors, ratings)
