"""Item-item structure of the binary interaction matrix: a truncated SVD, and item neighbors."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from starwise.core.arrays import Floats, Ints
from starwise.taste.implicit_feedback import NEIGHBOR_EXPONENT
from starwise.taste.top_n import select_top_columns

MAX_RANK = 127  # the regression adds one dimension, which removes popularity
N_NEIGHBORS = 128
_DEGREE_EXPONENT = 0.25  # rows and columns are divided by this power of their counts
_PSEUDO_COUNT = 3
_EMBEDDING_PENALTY_INDEX = 20
_MAX_BLOCK_ENTRIES = 1 << 23


@dataclass(frozen=True)
class InteractionSvd:
    """The leading right singular vectors of the degree-normalized users x items matrix."""

    counts: Floats  # items
    vectors: Floats  # items x rank
    eigenvalues: Floats  # rank: the squared singular values

    @classmethod
    def fit(cls, interactions: sparse.csr_array, seed: int) -> InteractionSvd:
        """Decompose `interactions`, a binary users x items matrix."""
        counts = interactions.sum(axis=0)
        lengths = np.maximum(np.diff(interactions.indptr), 1).astype(np.float32)
        active_items = np.flatnonzero(counts)
        normalized = (
            sparse.diags_array(lengths**-_DEGREE_EXPONENT)
            @ interactions[:, active_items]
            @ sparse.diags_array(_compute_degree_weights(counts[active_items]))
        )
        # A rank near the number of users would let the vectors reveal individual histories.
        rank = min(MAX_RANK, max(normalized.shape[0] // 4, 1), normalized.shape[1])
        _, singular_values, right = randomized_svd(normalized, rank, n_iter=3, random_state=seed)
        vectors = np.zeros((len(counts), rank), np.float32)
        vectors[active_items] = right.T
        return cls(counts, vectors, singular_values**2)

    def build_regression(self, penalty_index: int) -> tuple[Floats, Floats, Floats]:
        """Return the source factors, target factors and row sums of a low-rank item-item ridge.

        The model is a linear autoencoder like EASE. Its penalty is the eigenvalue at
        `penalty_index`, so it scales with the size of the data.
        """
        degree_weights = _compute_degree_weights(self.counts)[:, None]
        sources = self.vectors * self._compute_shrinkage(penalty_index) * degree_weights
        targets = self.vectors / degree_weights
        row_sums = sources @ targets.sum(axis=0)
        mean_row_sum = np.average(np.abs(row_sums), weights=self.counts)
        sources = np.column_stack([sources, row_sums]) / mean_row_sum
        targets = np.column_stack([targets * self.counts.sum(), -self.counts])
        smoothed_counts = self.counts[:, None] + _PSEUDO_COUNT
        return sources, targets / smoothed_counts, np.maximum(row_sums / mean_row_sum, 0)

    def embed_items(self, n_dimensions: int) -> Floats:
        """Return the first `n_dimensions` of the unit item vectors, shrunken for low counts."""
        vectors = self.vectors * np.sqrt(self._compute_shrinkage(_EMBEDDING_PENALTY_INDEX))
        norms = np.linalg.norm(vectors, axis=1) + 1e-9
        reliability = self.counts / (self.counts + _PSEUDO_COUNT)
        return np.asarray(vectors[:, :n_dimensions] * (reliability / norms)[:, None])

    def _compute_shrinkage(self, penalty_index: int) -> Floats:
        penalty = self.eigenvalues[min(penalty_index, len(self.eigenvalues) // 4)]
        return np.asarray(self.eigenvalues / (self.eigenvalues + penalty + 1e-9))


def _compute_degree_weights(counts: Floats) -> Floats:
    return (counts + _PSEUDO_COUNT) ** -_DEGREE_EXPONENT


def find_item_neighbors(interactions: sparse.csr_array) -> tuple[Ints, Floats]:
    """Return each item's top co-occurring items, and P(neighbor | item) ** NEIGHBOR_EXPONENT."""
    n_items = interactions.shape[1]
    by_item, counts = interactions.T.tocsr(), interactions.sum(axis=0)
    n_neighbors = min(N_NEIGHBORS, n_items)
    neighbors = np.tile(np.arange(n_neighbors, dtype=np.int32), (n_items, 1))
    probabilities = np.zeros((n_items, n_neighbors), np.float32)
    tie_breaks = np.linspace(0, 0.01, n_items, dtype=np.float32)  # selecting among ties is slow
    # A single co-occurrence is discounted: it is noise, and would reveal that user's history.
    items = np.flatnonzero(counts > 1)
    for block in np.array_split(items, len(items) * n_items // _MAX_BLOCK_ENTRIES + 1):
        cooccurrences = (by_item[block] @ interactions).toarray()
        cooccurrences[np.arange(len(block)), block] = 0
        cooccurrences -= tie_breaks
        neighbors[block] = np.sort(select_top_columns(cooccurrences, n_neighbors))
        discounted = np.maximum(np.take_along_axis(cooccurrences, neighbors[block], axis=1) - 1, 0)
        probabilities[block] = discounted / (counts[block, None] + _PSEUDO_COUNT)
    return neighbors, probabilities**NEIGHBOR_EXPONENT
