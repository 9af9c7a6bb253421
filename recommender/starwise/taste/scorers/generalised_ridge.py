"""The published generalized ridge regression."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from starwise.core.arrays import Floats
from starwise.core.serialization import stored
from starwise.taste.published.generalised_ridge import generalised_ridge
from starwise.taste.published.linear import LinearScorer, LinearUserModel
from starwise.taste.published.prior import PublishedPrior, fit_prior

if TYPE_CHECKING:
    from starwise.taste.training import TrainingData


@dataclass(frozen=True)
class GeneralizedRidgeScorer(LinearScorer):
    """Regresses a user's ratings on the embedding, under the published population prior."""

    name = "generalised_ridge"

    prior: PublishedPrior = stored("prior")

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        embedding = data.published_embeddings.for_prior
        prior = fit_prior(embedding, data.ratings, data.prior_penalty)
        return cls(embedding.vectors, embedding.has_content, prior)

    def fit_user(self, vectors: Floats, ratings: Floats) -> LinearUserModel:
        return generalised_ridge(self.prior, vectors, ratings)
