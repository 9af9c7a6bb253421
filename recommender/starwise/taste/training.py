"""The training data of every scorer, and the fit of the default recommender."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from starwise.core.arrays import Ints
from starwise.core.errors import InsufficientDataError
from starwise.data.ratings import Ratings
from starwise.embeddings.embedding import Embedding
from starwise.ordinal.summary import LatentSummary
from starwise.taste.batch import UserItemMatrix
from starwise.taste.catalogue import ItemCatalog
from starwise.taste.features import build_item_features, compute_selection_effects
from starwise.taste.interaction_svd import InteractionSvd
from starwise.taste.interaction_training import (
    build_interaction_matrix,
    fit_interaction_model,
    sample_users,
)
from starwise.taste.preference_training import fit_preference_model
from starwise.taste.recommender import Recommender

if TYPE_CHECKING:
    from starwise.reference.embeddings import ReferenceEmbeddings

N_INTERACTION_FEATURES = 16
_CONTENT_ARCSINH_SCALE = 2.0


@dataclass(frozen=True)
class TrainingData:
    """The input of `Scorer.fit`. No field depends on a rating outside `ratings`."""

    ratings: Ratings
    factor_summary: LatentSummary  # of a probit `factor` model
    content: Embedding
    catalog: ItemCatalog
    liked_from: float
    embed_published: Callable[[], ReferenceEmbeddings]  # deferred: few scorers need it
    prior_penalty: float = 1.0
    seen: tuple[Ints, Ints] | None = None  # the users and items of unrated interactions
    seed: int = 0

    @cached_property
    def published_embeddings(self) -> ReferenceEmbeddings:
        """The articles' embeddings, computed on first use."""
        return self.embed_published()

    @cached_property
    def recommender(self) -> Recommender:
        """The default recommender, fitted on first use."""
        inputs = self.ratings, self.factor_summary, self.content, self.catalog, self.liked_from
        return fit_recommender(*inputs, self.seen, self.seed)


def fit_recommender(
    ratings: Ratings,
    factor_summary: LatentSummary,
    content: Embedding,
    catalog: ItemCatalog,
    liked_from: float,
    seen: tuple[Ints, Ints] | None = None,
    seed: int = 0,
) -> Recommender:
    """Fit the preference model and the interaction model. See `TrainingData` for the arguments.

    Raises:
        InsufficientDataError: `ratings` is empty.
    """
    if not len(ratings):
        raise InsufficientDataError("The recommender needs at least 1 rating; got 0.")
    # A rare tag has a z-score of several dozen, which would dominate its items' other features.
    compressed = _CONTENT_ARCSINH_SCALE * np.arcsinh(content.vectors / _CONTENT_ARCSINH_SCALE)
    matrix = UserItemMatrix.from_ratings(ratings, liked_from, seen)
    users = sample_users(matrix, seed)
    interactions = build_interaction_matrix(matrix, users)
    svd = InteractionSvd.fit(interactions, seed)
    counts = np.bincount(ratings.items, minlength=ratings.n_items)
    embeddings = svd.embed_items(N_INTERACTION_FEATURES)
    embeddings -= np.average(embeddings, axis=0, weights=counts)
    selection_effects = compute_selection_effects(factor_summary, interactions, np.sort(users))
    preference_model = fit_preference_model(
        UserItemMatrix.from_ratings(ratings, liked_from),
        factor_summary,
        build_item_features(factor_summary, compressed, embeddings, counts, selection_effects),
        catalog.item_groups,
        content.names,
        seed,
    )
    interaction_model = fit_interaction_model(matrix, users, svd, preference_model, seed)
    return Recommender(catalog, preference_model, interaction_model, float(liked_from))
