"""Why the published prior does poorly on books: an ablation of each suspected cause.

Usage: python -m benchmarks.book_prior WAREHOUSE. It measures accuracy, not time.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import duckdb
import numpy as np
from scipy.stats import spearmanr

from starwise.core.arrays import Floats, Ints
from starwise.data.holdout import split_by_user
from starwise.data.ratings import Ratings
from starwise.embeddings.components import TagSpace, fit_principal_components
from starwise.embeddings.embedding import Embedding
from starwise.embeddings.settings import EmbeddingSettings
from starwise.embeddings.stop_words import is_descriptive_tag
from starwise.evaluation.recommendation_metrics import compute_pair_accuracy
from starwise.reference.book_embedding import (
    Shelves,
    compute_centered_mean_ratings,
    fit_shelf_space,
    select_fitted_books,
)
from starwise.taste.published.prior import fit_prior
from starwise.warehouse import marts
from starwise.warehouse.embedding_queries import read_shelves

SETTINGS = EmbeddingSettings()
DIMENSIONS = SETTINGS.prior_dimensions


def score_by_prior(embedding: Embedding, ratings: Ratings) -> Floats:
    return embedding.vectors @ fit_prior(embedding, ratings).mean


def append_column(embedding: Embedding, column: Floats) -> Embedding:
    vectors = np.column_stack([embedding.vectors, column]).astype(np.float32)
    return replace(embedding, vectors=vectors, names=(*embedding.names, "added"))


def add_unrated_zeros(train: Ratings, shelves: Shelves, rng: np.random.Generator) -> Ratings:
    """Simulated: a 0 for each rating, as in the Book Graph, on books drawn by to-read count."""
    to_read_counts = shelves.counts.table[:, [shelves.counts.names.index("to-read")]].sum(axis=1)
    sampled_items = rng.choice(
        train.n_items, len(train), p=to_read_counts / to_read_counts.sum(dtype=np.float64)
    )
    users, items = np.tile(train.users, 2), np.append(train.items, sampled_items).astype(np.int32)
    levels = np.append(train.levels + 1, np.zeros_like(train.levels))
    first_indices = np.unique(users.astype(np.int64) * train.n_items + items, return_index=True)[1]
    padded = replace(train, users=users, items=items, levels=levels, scale=np.arange(6.0))
    return padded.subset(first_indices)


def flip_random_signs(space: TagSpace, fitted: Ints, rng: np.random.Generator) -> Embedding:
    signs = rng.choice(np.array([-1, 1], np.float32), len(space.tags))
    components = fit_principal_components(space.rows(fitted) * signs, DIMENSIONS)
    return replace(
        space, components=components, rows=lambda items: space.rows(items) * signs
    ).embed()


def fit_linear_oracle(embedding: Embedding, quality: Floats, n_ratings: Ints) -> Floats:
    design, sqrt_weights = (
        append_column(embedding, np.ones(len(quality))).vectors,
        np.sqrt(n_ratings),
    )
    return design @ np.linalg.lstsq(design * sqrt_weights[:, None], quality * sqrt_weights)[0]


def iterate_variants(
    shelves: Shelves, train: Ratings, quality: Floats
) -> Iterator[tuple[str, Floats]]:
    rng = np.random.default_rng(0)
    space = fit_shelf_space(shelves, train, SETTINGS)
    embedding = space.embed(DIMENSIONS)
    yield "as published, 32 dimensions", score_by_prior(embedding, train)
    shuffled = replace(embedding, vectors=rng.permutation(embedding.vectors))
    yield "a wrong id join (shelves shuffled among books)", score_by_prior(shuffled, train)
    padded = add_unrated_zeros(train, shelves, rng)
    yield "unrated books read as 0 stars (simulated)", score_by_prior(embedding, padded)
    flipped = flip_random_signs(space, select_fitted_books(shelves, train, SETTINGS), rng)
    yield "random signs in the per-shelf components", score_by_prior(flipped, train)
    yield "an intercept", score_by_prior(append_column(embedding, np.ones(train.n_items)), train)
    descriptive = shelves.counts.select(np.array([*map(is_descriptive_tag, shelves.counts.names)]))
    cleaned = fit_shelf_space(replace(shelves, counts=descriptive), train, SETTINGS).embed(
        DIMENSIONS
    )
    yield "no ownership, format or status shelves", score_by_prior(cleaned, train)
    yield "128 dimensions, near most histories' length", score_by_prior(space.embed(128), train)
    n_ratings = np.bincount(train.items, minlength=train.n_items)
    yield "best linear fit of quality on the 32", fit_linear_oracle(embedding, quality, n_ratings)
    with_quality = append_column(embedding, quality / quality.std())
    yield "quality as a 33rd dimension", score_by_prior(with_quality, train)
    yield "quality alone", quality


def main(warehouse: str) -> None:
    with duckdb.connect(warehouse, read_only=True) as connection:
        holdout = split_by_user(marts.read_ratings(connection, "books"), seed=0)
        shelves = read_shelves(connection, "books", holdout.train.n_items, SETTINGS.max_tags)
        titles = marts.read_items(connection, "books")["title"].to_numpy()
    n_ratings = np.bincount(holdout.train.items, minlength=holdout.train.n_items)
    quality = compute_centered_mean_ratings(holdout.train) * n_ratings / (n_ratings + 10)
    has_enough_ratings = n_ratings >= 20
    users = [user for user in holdout.test_users if np.ptp(user.test_levels)]
    print("| variant | correlation with quality | pair accuracy | top items |\n|---|---|---|---|")
    for name, scores in iterate_variants(shelves, holdout.train, quality):
        correlation = spearmanr(scores[has_enough_ratings], quality[has_enough_ratings]).statistic
        accuracies = np.array(
            [compute_pair_accuracy(scores[user.test_items], user.test_levels) for user in users]
        )
        accuracy = f"{accuracies.mean():.3f} ± {accuracies.std() / np.sqrt(len(users)):.3f}"
        top_titles = "; ".join(title.split(" (")[0] for title in titles[np.argsort(-scores)[:3]])
        print(f"| {name} | {correlation:.2f} | {accuracy} | {top_titles} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
