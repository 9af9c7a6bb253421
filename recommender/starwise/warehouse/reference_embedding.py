"""Select the article's recipe for a dataset in the marts, and read that recipe's inputs."""

import numpy as np
from duckdb import DuckDBPyConnection

from starwise.data.ratings import Ratings
from starwise.embeddings.settings import EmbeddingSettings
from starwise.reference.book_embedding import fit_shelf_space
from starwise.reference.embeddings import ReferenceEmbeddings, embed_tag_space, fit_factor_embedding
from starwise.reference.film_embedding import fit_film_space, has_enough_coverage, merge_film_tags
from starwise.warehouse.embedding_queries import (
    is_movie_dataset,
    read_shelves,
    read_tags,
    read_titles,
)


def embed_reference(
    connection: DuckDBPyConnection,
    dataset: str,
    train: Ratings,
    settings: EmbeddingSettings,
    seed: int = 0,
) -> ReferenceEmbeddings:
    """Embed `dataset` by its tags, or else by factorization. No rating outside `train` is read.

    Raises:
        InsufficientDataError: There are no usable tags, and `train` cannot be factorized.
    """
    embeddings = embed_tags(connection, dataset, train, settings)
    return embeddings or fit_factor_embedding(
        train, read_titles(connection, dataset), settings, seed
    )


def embed_tags(
    connection: DuckDBPyConnection, dataset: str, train: Ratings, settings: EmbeddingSettings
) -> ReferenceEmbeddings | None:
    """Embed by shelves, a genome or film tags, in that order. Return None if none is usable."""
    n_items = train.n_items
    n_ratings = np.bincount(train.items, minlength=n_items)
    shelves = read_shelves(connection, dataset, n_items, settings.max_tags)
    genome = read_tags(connection, dataset, "genome", n_items)
    if shelves.counts.names:
        space = fit_shelf_space(shelves, train, settings)
    elif has_enough_coverage(genome, n_ratings, settings):
        space = fit_film_space(genome, n_ratings, "genome", settings)
    elif is_movie_dataset(connection, dataset):
        genres = read_tags(connection, dataset, "genre", n_items)
        user_tags = read_tags(connection, dataset, "user_tag", n_items)
        tags = merge_film_tags(genres, user_tags, settings)
        space = fit_film_space(tags, n_ratings, "tags", settings)
    else:
        return None
    return embed_tag_space(space, train, settings) if len(space.components.sds) else None
