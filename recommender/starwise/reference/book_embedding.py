"""The article's book embedding: five metrics per book and shelf, reduced to one value."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

from starwise.core.arrays import Floats, Ints
from starwise.data.ratings import Ratings
from starwise.embeddings.components import (
    Matrix,
    TagSpace,
    cap_dimensions,
    fit_principal_components,
    select_fitted_items,
    split_batches,
)
from starwise.embeddings.settings import EmbeddingSettings
from starwise.embeddings.tags import Shelves

METRICS = ("applied", "count", "share", "lsi_similarity", "mean_rating")
_BOOK_BATCH_SIZE = 128  # five dense metrics for this many books fit in the CPU cache


def fit_beta(counts: Matrix, totals: Floats) -> tuple[Floats, Floats]:
    """Estimate a beta-binomial for each shelf's share of a book's count, by moments.

    `counts` is sparse, (n_books, n_shelves), and `totals` is (n_books,). Returns alpha and beta,
    each (n_shelves,).
    """
    shares = sparse.diags_array(1 / totals) @ counts
    mean = np.clip(shares.mean(axis=0), 1e-9, 1 - 1e-9)
    variance = (shares * shares).mean(axis=0) - mean**2
    sampling_variance = np.mean(1 / totals)
    overdispersion = (variance / (mean * (1 - mean)) - sampling_variance) / max(
        1 - sampling_variance, 1e-9
    )
    concentration = 1 / np.clip(overdispersion, 1e-6, 1 - 1e-6) - 1
    return mean * concentration, (1 - mean) * concentration


def fit_lsi_axes(counts: Matrix, dimensions: int) -> Floats:
    """Return the (n_shelves, dimensions) right singular vectors of binarized `counts`."""
    applied = (counts > 0).astype(np.float64)
    if dimensions >= min(applied.shape) - 1:
        return np.linalg.svd(applied.toarray(), full_matrices=False)[2][:dimensions].T
    start = np.random.default_rng(0).normal(size=min(applied.shape))
    return np.asarray(svds(applied, dimensions, v0=start, return_singular_vectors="vh")[2].T)


def compute_centered_mean_ratings(ratings: Ratings) -> Floats:
    """Return each item's mean user-centered rating, or 0 if it has no ratings."""

    def compute_means(groups: Ints, values: Floats, size: int) -> Floats:
        counts = np.bincount(groups, minlength=size)
        return np.asarray(np.bincount(groups, values, size) / counts.clip(1))

    values = ratings.values
    values = values - compute_means(ratings.users, values, ratings.n_users)[ratings.users]
    return compute_means(ratings.items, values, ratings.n_items)


@dataclass(frozen=True)
class ShelfMetrics:
    """The fitted parameters from which the five `METRICS` are computed."""

    shelves: Shelves
    alpha: Floats
    beta: Floats
    topics: Floats
    mean_ratings: Floats

    @classmethod
    def fit(cls, shelves: Shelves, fitted: Ints, train: Ratings, n_topics: int) -> ShelfMetrics:
        """Fit on the books `fitted`, with `n_topics` latent semantic indexing (LSI) topics."""
        counts = shelves.counts.get_rows(fitted)
        alpha, beta = fit_beta(counts, shelves.totals[fitted])
        return cls(
            shelves,
            alpha,
            beta,
            fit_lsi_axes(counts, n_topics),
            compute_centered_mean_ratings(train),
        )

    def compute_metrics(self, books: Ints) -> list[Floats]:
        """Return one (len(books), n_shelves) array for each of `METRICS`."""
        counts = self.shelves.counts.get_rows(books).astype(np.float64)
        count = counts.toarray()
        share = (count + self.alpha) / (self.shelves.totals[books, None] + (self.alpha + self.beta))
        return [
            np.sign(count),
            count,
            np.log(share),
            (counts.sign() @ self.topics) @ self.topics.T,
            np.broadcast_to(self.mean_ratings[books, None], count.shape),
        ]


@dataclass(frozen=True)
class ShelfValues:
    """The first principal component of each shelf's five standardized metrics."""

    metrics: ShelfMetrics
    weights: Floats  # metrics x shelves
    offsets: Floats

    @classmethod
    def fit(cls, metrics: ShelfMetrics, fitted: Ints) -> ShelfValues:
        """Fit the components on the books `fitted`."""
        means, covariances = _compute_moments(metrics, fitted)
        sds = np.sqrt(np.einsum("tmm->tm", covariances).clip(0))
        scales = 1 / np.where(sds > 1e-6 * (1 + np.abs(means)), sds, np.inf)
        correlations = covariances * scales[:, :, None] * scales[:, None, :]
        first = np.linalg.eigh(correlations)[1][:, :, -1]
        # An eigenvector's sign is arbitrary: choose it so that shelving raises a book's value.
        first *= np.where(first[:, :3].sum(axis=1, keepdims=True) < 0, -1, 1)
        weights = first * scales
        return cls(metrics, np.ascontiguousarray(weights.T), -(weights * means).sum(axis=1))

    def compute_rows(self, books: Ints) -> Floats:
        """Return the component scores, shape (len(books), n_shelves)."""
        values = np.empty((len(books), len(self.offsets)), np.float32)
        for batch in split_batches(np.arange(len(books)), _BOOK_BATCH_SIZE):
            terms = zip(self.metrics.compute_metrics(books[batch]), self.weights, strict=True)
            values[batch] = sum((metric * weight for metric, weight in terms), self.offsets)
        return values


def _compute_moments(metrics: ShelfMetrics, books: Ints) -> tuple[Floats, Floats]:
    """Return each shelf's mean and covariance of the metrics over `books`."""
    sums = np.zeros((len(metrics.alpha), len(METRICS)))
    products = np.zeros((*sums.shape, len(METRICS)))
    for batch in split_batches(books, _BOOK_BATCH_SIZE):
        tables = metrics.compute_metrics(batch)
        for row, table in enumerate(tables):
            sums[:, row] += table.sum(axis=0)
            for column in range(row + 1):
                products[:, row, column] += np.einsum("it,it->t", table, tables[column])
    products += np.tril(products, -1).transpose(0, 2, 1)
    means = sums / len(books)
    return means, products / len(books) - means[:, :, None] * means[:, None, :]


def select_fitted_books(shelves: Shelves, train: Ratings, settings: EmbeddingSettings) -> Ints:
    """Select books with a top-level rating and `settings.book_min_second_shelf` shelvings."""
    top_rated = train.items[train.levels == train.n_levels - 1]
    is_popular = np.bincount(top_rated, minlength=train.n_items) > 0
    is_popular &= shelves.second_counts >= settings.book_min_second_shelf
    n_ratings = np.bincount(train.items, minlength=train.n_items)
    return select_fitted_items(shelves.counts.has_tags, is_popular, n_ratings, settings)


def fit_shelf_space(shelves: Shelves, train: Ratings, settings: EmbeddingSettings) -> TagSpace:
    """Fit the book embedding's components to `shelves` and the ratings `train`."""
    fitted = select_fitted_books(shelves, train, settings)
    smaller_side = min(len(fitted), len(shelves.counts.names))
    n_topics = cap_dimensions(settings.lsi_dimensions, smaller_side, settings)
    values = ShelfValues.fit(ShelfMetrics.fit(shelves, fitted, train, n_topics), fitted)
    dimensions = cap_dimensions(settings.book_dimensions, len(fitted), settings)
    components = fit_principal_components(values.compute_rows(fitted), dimensions)
    return TagSpace(
        components, values.compute_rows, shelves.counts.names, shelves.counts.has_tags, "shelves"
    )
