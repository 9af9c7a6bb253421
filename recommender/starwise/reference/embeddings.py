"""The embeddings of the article "Building a Simple Recommendation System", from arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from starwise.core.arrays import Ints
from starwise.core.errors import InsufficientDataError
from starwise.data.ratings import Ratings
from starwise.embeddings.components import TagSpace, cap_dimensions
from starwise.embeddings.embedding import Embedding, standardize_columns
from starwise.embeddings.factorization import FactorizationModel, fit_factorization
from starwise.embeddings.names import build_item_names
from starwise.embeddings.settings import EmbeddingSettings
from starwise.embeddings.varimax import compute_canonical_permutation

_NAMING_ITEM_COUNT = 300  # only the most rated items name a dimension, so that users know them


@dataclass(frozen=True)
class ReferenceEmbeddings:
    """An embedding, and the version of it on which the article's prior is fitted."""

    full: Embedding
    for_prior: Embedding  # reduced if few users have more ratings than `full` has dimensions


def embed_tag_space(
    space: TagSpace, train: Ratings, settings: EmbeddingSettings
) -> ReferenceEmbeddings:
    """Project all items on `space`. The history lengths in `train` set the prior's dimensions."""
    full = space.embed()
    history_lengths = np.bincount(train.users[full.has_content[train.items]])
    user_count = np.count_nonzero(history_lengths > full.dimensions)
    if user_count >= settings.prior_min_users or full.dimensions <= settings.prior_dimensions:
        return ReferenceEmbeddings(full, full)
    return ReferenceEmbeddings(full, space.embed(settings.prior_dimensions))


def fit_factor_embedding(
    train: Ratings, titles: Sequence[str], settings: EmbeddingSettings, seed: int
) -> ReferenceEmbeddings:
    """Factorize `train` and embed its items, naming the dimensions by `titles`.

    Raises:
        InsufficientDataError: Fewer than two items have ratings, or SGD diverged.
    """
    n_ratings = np.bincount(train.items, minlength=train.n_items)
    n_rated = int(np.count_nonzero(n_ratings))
    if n_rated < 2:
        raise InsufficientDataError(
            f"An embedding needs tags, or at least 2 rated items; got {n_rated}."
        )
    factors = cap_dimensions(settings.factorisation.factors, n_rated, settings)
    model = fit_factorization(train, replace(settings.factorisation, factors=factors), seed)
    embedding = embed_factors(model, n_ratings, titles)
    return ReferenceEmbeddings(embedding, embedding)


def embed_factors(model: FactorizationModel, n_ratings: Ints, titles: Sequence[str]) -> Embedding:
    """Standardize the item biases and factors, take signed square roots, and standardize again.

    `n_ratings` and `titles` are by item index. Items without ratings have no content.
    """
    rated = np.flatnonzero(n_ratings)
    factors = model.item_factors[rated] - model.item_factors[rated].mean(axis=0)
    factors = factors @ compute_canonical_permutation(factors)
    most_rated = np.argsort(-n_ratings[rated], kind="stable")[:_NAMING_ITEM_COUNT]
    names = build_item_names(factors[most_rated], [titles[item] for item in rated[most_rated]])
    columns = standardize_columns(np.column_stack([model.item_biases[rated], factors]))
    roots = np.sign(columns) * np.sqrt(np.abs(columns))
    return Embedding.from_scores(roots, ["highly rated", *names], n_ratings > 0, "factorisation")
