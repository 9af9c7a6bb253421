"""PCA with varimax rotation of an item-by-tag matrix, with size limits for small datasets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from starwise.core.arrays import Bools, Floats, Ints
from starwise.embeddings.embedding import Embedding
from starwise.embeddings.names import build_tag_names
from starwise.embeddings.settings import EmbeddingSettings
from starwise.embeddings.varimax import compute_canonical_permutation, compute_varimax_rotation

Matrix = Any  # (n_items, n_tags): a dense array or a SciPy sparse array

_ITEM_BATCH_SIZE = 2000
_NEGLIGIBLE_VARIANCE = 1e-5  # relative to the largest second moment: float32 rounding error


def select_fitted_items(
    has_content: Bools, is_popular: Bools, n_ratings: Ints, settings: EmbeddingSettings
) -> Ints:
    """Return the sorted indices of the items on which to fit components.

    These are the items with `has_content` and `is_popular`, extended to `settings.min_fitted_items`
    and cut to `settings.max_fitted_items` in descending order of `n_ratings`.
    """
    candidates = np.flatnonzero(has_content)
    ranked = candidates[np.lexsort((-n_ratings[candidates], ~is_popular[candidates]))]
    item_count = max(int(is_popular[candidates].sum()), settings.min_fitted_items)
    return np.sort(ranked[: min(item_count, settings.max_fitted_items)])


def cap_dimensions(requested: int, n_items: int, settings: EmbeddingSettings) -> int:
    """Limit `requested` to one dimension per `settings.items_per_dimension` items (at least 1)."""
    return min(requested, max(1, n_items // settings.items_per_dimension))


@dataclass(frozen=True)
class PrincipalComponents:
    """Principal axes, in descending order of variance."""

    axes: Floats  # (n_tags, n_components), orthonormal
    sds: Floats  # the standard deviation along each axis

    def rotate_varimax(self, dimensions: int | None = None) -> tuple[Floats, Floats]:
        """Rotate the first `dimensions` components (default: all).

        Returns:
            The loadings, and the weights that map a row to its scores, both (n_tags, dimensions).
        """
        axes, sds = self.axes[:, :dimensions], self.sds[:dimensions]
        loadings = axes * sds
        rotation = compute_varimax_rotation(loadings)
        rotation = rotation @ compute_canonical_permutation(loadings @ rotation)
        return loadings @ rotation, (axes / sds) @ rotation


def fit_principal_components(
    matrix: Matrix, dimensions: int, weights: Floats | None = None
) -> PrincipalComponents:
    """Return up to `dimensions` components of `matrix`, or fewer if its rank is lower.

    `weights`, shape (n_items,), weights the rows, which scikit-learn's PCA cannot do.
    """
    n_items, n_tags = matrix.shape
    if n_items < 2 or n_tags == 0:
        return PrincipalComponents(np.zeros((n_tags, 0)), np.zeros(0))
    row_weights = np.full(n_items, 1 / n_items) if weights is None else weights / weights.sum()
    sqrt_weights = np.sqrt(row_weights).astype(matrix.dtype)
    weighted = matrix * sqrt_weights[:, None]
    moments = weighted.T @ weighted
    covariance = moments.toarray() if sparse.issparse(moments) else moments
    min_variance = _NEGLIGIBLE_VARIANCE * covariance.diagonal().max()
    means = weighted.T @ sqrt_weights
    covariance -= np.outer(means, means)
    leading = (max(n_tags - dimensions, 0), n_tags - 1)
    variances, axes = linalg.eigh(covariance, subset_by_index=leading, overwrite_a=True)
    retained = np.flatnonzero(variances > min_variance)[::-1]
    return PrincipalComponents(
        np.ascontiguousarray(axes[:, retained]), np.sqrt(variances[retained])
    )


@dataclass(frozen=True)
class TagSpace:
    """Components fitted on a subset of items. `rows(items)` gives any items' rows to project."""

    components: PrincipalComponents
    rows: Callable[[Ints], Matrix]
    tags: Sequence[str]
    has_content: Bools
    method: str

    def embed(self, dimensions: int | None = None) -> Embedding:
        """Return the rotated scores of all items with content, on the first `dimensions`."""
        loadings, weights = self.components.rotate_varimax(dimensions)
        weights = weights.astype(np.float32)
        scores = [
            self.rows(items) @ weights for items in split_batches(np.flatnonzero(self.has_content))
        ]
        names = build_tag_names(loadings, self.tags)
        return Embedding.from_scores(np.vstack(scores), names, self.has_content, self.method)


def split_batches(items: Ints, size: int = _ITEM_BATCH_SIZE) -> list[Ints]:
    """Split `items` into consecutive batches of at most `size`."""
    return [items[start : start + size] for start in range(0, len(items), size)]
