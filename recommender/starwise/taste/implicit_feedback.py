"""The interaction model: the rate at which a user reads or watches an item, whatever the rating.

The log rate is a weighted sum of signals: the intercept, popularity, and five personalized ones
(low-rank item regression, content similarity, item neighbors, creator and series). Each of the five
is a transform, zero at zero, of a sum over the history, so it can be attributed exactly.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from starwise.core.arrays import Floats, Ints
from starwise.core.serialization import stored
from starwise.taste.batch import HistoryBatch

WEIGHT_KNOTS = (0, 3, 20, 100)  # the history lengths with fitted weights; others are interpolated
NEIGHBOR_EXPONENT = 8  # this p-norm approximates the maximum similarity, and is still a sum
LIKE_EXPONENT = 1.5  # of P(like); above 1 because users also select what they expect to like
_DISLIKED_WEIGHT = 0.25
_LIFT_SMOOTHING = 0.2


def _compute_log_lift(excess: Floats) -> Floats:
    lift = np.maximum(excess, -1)
    lift /= 1 + _LIFT_SMOOTHING
    return np.log1p(lift, out=lift)


def _compute_eighth_root(values: Floats) -> Floats:
    return np.sqrt(np.sqrt(np.sqrt(values)))


Transform = Callable[[Floats], Floats]
_TRANSFORMS: tuple[Transform, ...] = (
    _compute_log_lift,
    np.positive,
    _compute_eighth_root,
    np.log1p,
    np.log1p,
)


@dataclass(frozen=True)
class RateAttribution:
    """The terms that sum to the log rates of users x items."""

    intercept: Floats
    popularity: Floats
    by_content: Floats  # ... x content dimensions
    by_history: Floats  # ... x history entries


@dataclass(frozen=True)
class InteractionModel:
    """The item-side parameters of the signals, and the signals' weights."""

    popularity: Floats = stored("popularity")  # items: log count, centered over all interactions
    # Items x rank. source_factors[j] . target_factors[i] is the excess rate that j implies for i.
    source_factors: Floats = stored("sources")
    target_factors: Floats = stored("targets")
    row_sums: Floats = stored("masses")  # items: of the item-item regression matrix
    content: Floats = stored("content")  # items x content dimensions, with norm 1 or 0
    item_neighbors: Ints = stored("companions")  # items x neighbors, ascending in each row
    # P(neighbor | item) ** NEIGHBOR_EXPONENT
    neighbor_weights: Floats = stored("companion_powers")
    item_groups: Ints = stored("families")  # (creator, series) x items
    weights: Floats = stored("weights")  # WEIGHT_KNOTS x signals

    def predict_log_rates(self, histories: HistoryBatch) -> Floats:
        """Return the log rates of users x catalog."""
        weights = self._interpolate_weights(histories)
        log_rates = weights[:, 1:2] * self.popularity
        log_rates += weights[:, :1]
        for weight, signal in zip(weights.T[2:], self._iterate_signals(histories), strict=True):
            if isinstance(signal, np.ndarray):
                signal *= weight[:, None]
                log_rates += signal
            else:
                log_rates[signal.coords] += weight[signal.row] * signal.data
        return np.asarray(log_rates)

    def compute_signals(self, histories: HistoryBatch, items: Ints) -> Floats:
        """Return users x `items` x signals, without the intercept."""
        signals = self._iterate_signals(histories)
        dense = (each if isinstance(each, np.ndarray) else each.toarray() for each in signals)
        personalized = (np.take_along_axis(signal, items, axis=1) for signal in dense)
        return np.stack([self.popularity[items], *personalized], axis=2)

    def attribute_log_rates(self, histories: HistoryBatch, items: Ints) -> RateAttribution:
        """Decompose the log rates of `items` (users x items) into additive terms."""
        raw, by_row_sum, by_count = (weight[:, None] for weight in self._weigh_entries(histories))
        history_items = np.where(histories.in_catalog, histories.items, 0)
        groups = self.item_groups[:, items, None]
        history_groups = self.item_groups[:, history_items][:, :, None]
        summands = (
            by_row_sum * (self.target_factors[items] @ self.source_factors[history_items].mT),
            self.content[items] * (by_count @ self.content[history_items]),
            raw * self._get_neighbor_weights(history_items, items),
            *(raw * ((groups == history_groups) & (groups >= 0))),
        )
        weights = self._interpolate_weights(histories).astype(float)
        regression, content, *others = (
            terms * (weight[:, None] * _compute_secant_slopes(transform, terms))[..., None]
            for terms, transform, weight in zip(summands, _TRANSFORMS, weights.T[2:], strict=True)
        )
        intercept = np.broadcast_to(weights[:, :1], items.shape)
        popularity = weights[:, 1:2] * self.popularity[items]
        return RateAttribution(intercept, popularity, content, sum(others, regression))

    def _iterate_signals(self, histories: HistoryBatch) -> Iterator[Floats | sparse.coo_array]:
        """Yield each personalized signal, as users x catalog."""
        raw, by_row_sum, by_count = map(histories.to_sparse, self._weigh_entries(histories))
        yield _TRANSFORMS[0]((by_row_sum @ self.source_factors) @ self.target_factors.T)
        yield (by_count @ self.content) @ self.content.T
        group_sums = ((raw @ matrix) @ transpose for matrix, transpose in self._group_matrices)
        sparse_sums = raw @ self._neighbor_matrix, *group_sums
        for transform, sums in zip(_TRANSFORMS[2:], sparse_sums, strict=True):
            sums.data = transform(sums.data)
            yield sums.tocoo(copy=False)

    def _weigh_entries(self, histories: HistoryBatch) -> tuple[Floats, Floats, Floats]:
        """Return each history entry's weight: raw, normalized by `row_sums`, and by count."""
        raw = np.where(histories.is_disliked, _DISLIKED_WEIGHT, 1.0) * histories.in_catalog
        totals = (raw * np.take(self.row_sums, histories.items, mode="clip")).sum(1, keepdims=True)
        # A pseudo-count of 1 shrinks the signals of a very short history toward zero.
        return raw, raw / (totals + 1), raw / (raw.sum(axis=1, keepdims=True) + 1)

    def _interpolate_weights(self, histories: HistoryBatch) -> Floats:
        lengths, knots = np.log1p(histories.in_catalog.sum(axis=1)), np.log1p(WEIGHT_KNOTS)
        columns = [np.interp(lengths, knots, column) for column in self.weights.T]
        return np.column_stack(columns).astype(np.float32)

    def _get_neighbor_weights(self, history_items: Ints, items: Ints) -> Floats:
        sources, targets = np.broadcast_arrays(history_items[:, None], items[..., None])
        if not sources.size:
            return np.zeros(sources.shape)
        weights = self._neighbor_matrix[sources.ravel(), targets.ravel()]
        return np.asarray(weights).reshape(sources.shape)

    @cached_property
    def _neighbor_matrix(self) -> sparse.csr_array:
        n_items, n_neighbors = self.item_neighbors.shape
        row_starts = n_neighbors * np.arange(n_items + 1, dtype=np.int32)
        entries = self.neighbor_weights.ravel(), self.item_neighbors.ravel(), row_starts
        return sparse.csr_array(entries, shape=(n_items, n_items))

    @cached_property
    def _group_matrices(self) -> list[tuple[sparse.csr_array, sparse.csr_array]]:
        """For each group type, the items x groups indicator matrix and its transpose."""
        matrices = []
        for groups in self.item_groups:
            items = np.flatnonzero(groups >= 0).astype(np.int32)
            entries = np.ones(len(items), np.float32), (items, groups[items])
            matrix = sparse.csr_array(entries, shape=(len(groups), max(groups.max(), 0) + 1))
            matrices.append((matrix, matrix.T.tocsr()))
        return matrices


def _compute_secant_slopes(transform: Transform, terms: Floats) -> Floats:
    sums = terms.sum(axis=2, dtype=float)
    return np.asarray(np.divide(transform(sums), sums, np.zeros_like(sums), where=sums != 0))
