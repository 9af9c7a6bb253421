"""Padded batches of histories: one code path for a single user and for all of a dataset's users."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from starwise.core.arrays import Bools, Floats, Ints
from starwise.core.errors import InputError
from starwise.data.ratings import Ratings
from starwise.data.scale_mapping import (
    MAX_HISTORY_LEVELS,
    find_liked_level,
    find_nearest_levels,
    validate_scale,
)
from starwise.taste.history import LEFT, RIGHT, TIE, Comparison, History

UNRATED = -1
USER_BATCH_SIZE = 128
_MAX_BATCH_ENTRIES = 16_384
_LEVEL_OFFSET = 2  # makes every stored level, `UNRATED` included, a nonzero sparse entry


@dataclass(frozen=True)
class HistoryBatch:
    """One row per user. Padding entries are unrated items with an out-of-catalog index."""

    items: Ints  # users x history entries, ascending in each row
    levels: Ints  # users x history entries
    n_items: int
    scale: Floats
    liked_level: int
    comparisons: Sequence[Comparison] = ()  # only in a batch of one user; in the given order
    hidden: Sequence[int] | Ints = ()  # only in a batch of one user

    @classmethod
    def from_history(
        cls, history: History, n_items: int, dataset_scale: Floats, liked_from: float
    ) -> HistoryBatch:
        """Return `history` as a batch of one user. Repeated ratings of an item are averaged.

        Raises:
            InputError: `history` has an invalid scale, rating, item index or comparison.
        """
        scale = validate_scale(
            dataset_scale if history.scale is None else history.scale, MAX_HISTORY_LEVELS
        )
        rated, ratings = np.asarray(history.items, np.int64), np.asarray(history.ratings, float)
        if rated.shape != ratings.shape or not np.isfinite(ratings).all():
            raise InputError(
                "ratings must hold one finite value per item; "
                f"got {np.isfinite(ratings).sum()} for {rated.size} items."
            )
        comparisons = [_validate_comparison(*comparison) for comparison in history.comparisons]
        compared = np.array([comparison[:2] for comparison in comparisons], np.int64).ravel()
        items = np.unique(np.concatenate([rated, np.asarray(history.seen, np.int64), compared]))
        if (items < 0).any():
            raise InputError(f"Item indices must not be negative; got {items[0]}.")
        indices = np.searchsorted(items, rated)
        counts = np.bincount(indices, minlength=len(items))
        means = np.bincount(indices, ratings, len(items)) / np.maximum(counts, 1)
        levels = np.where(counts > 0, find_nearest_levels(means, scale), UNRATED)
        liked = find_liked_level(scale, dataset_scale, liked_from)
        return cls(items[None], levels[None], n_items, scale, liked, comparisons, history.hidden)

    def __len__(self) -> int:
        return len(self.items)

    @property
    def in_catalog(self) -> Bools:
        return self.items < self.n_items

    @property
    def is_disliked(self) -> Bools:
        return np.asarray((self.levels != UNRATED) & (self.levels < self.liked_level))

    @cached_property
    def sorted_comparisons(self) -> Ints:
        """Comparisons x (left history index, right history index, outcome), in canonical order.

        The lower index is on the left, so a fit depends on neither the order nor the sides.
        """
        rows = sorted(min((a, b, outcome), (b, a, -outcome)) for a, b, outcome in self.comparisons)
        table = np.array(rows, np.int64).reshape(-1, 3)
        table[:, :2] = np.searchsorted(self.items[0], table[:, :2])
        return table

    def to_sparse(self, values: Floats | Bools) -> sparse.csr_array:
        """Return `values` (users x history entries) as a users x catalog matrix."""
        mask = self.in_catalog
        row_starts = np.append(0, np.cumsum(mask.sum(axis=1))).astype(np.int32)
        entries = values[mask].astype(np.float32), self.items[mask].astype(np.int32), row_starts
        return sparse.csr_array(entries, shape=(len(self), self.n_items))

    def get_unseen_mask(self) -> Bools:
        """Return users x catalog: whether the item is absent from the user's history."""
        mask = np.ones((len(self), self.n_items), bool)
        mask[self.to_sparse(self.in_catalog).nonzero()] = False
        return mask

    def get_ratings(self, row: int) -> tuple[Ints, Floats]:
        """Return the in-catalog items that the user in `row` rated, and their ratings."""
        mask = (self.items[row] < self.n_items) & (self.levels[row] != UNRATED)
        return self.items[row, mask], self.scale[self.levels[row, mask]]


def _validate_comparison(left: int, right: int, outcome: int) -> Comparison:
    if left == right or outcome not in (LEFT, TIE, RIGHT):
        raise InputError(
            "A comparison needs two different items and an outcome of LEFT, TIE or RIGHT; "
            f"got left={left}, right={right}, outcome={outcome}."
        )
    return Comparison(int(left), int(right), int(outcome))


@dataclass(frozen=True)
class UserItemMatrix:
    """The histories of many users, as a sparse users x items matrix of offset levels."""

    entries: sparse.csr_array
    scale: Floats
    liked_level: int

    @classmethod
    def from_levels(
        cls,
        users: Ints,
        items: Ints,
        levels: Ints,
        shape: tuple[int, int],
        scale: Floats,
        liked_from: float,
    ) -> UserItemMatrix:
        """Build the matrix from coordinates. A level of `UNRATED` marks an unrated interaction."""
        entries = sparse.csr_array((levels.astype(np.int16) + _LEVEL_OFFSET, (users, items)), shape)
        return cls(entries, scale, find_liked_level(scale, scale, liked_from))

    @classmethod
    def from_ratings(
        cls, ratings: Ratings, liked_from: float, seen: tuple[Ints, Ints] | None = None
    ) -> UserItemMatrix:
        """Build the matrix from `ratings` and the (users, items) of unrated interactions."""
        shape = ratings.n_users, ratings.n_items
        matrix = cls.from_levels(
            ratings.users, ratings.items, ratings.levels, shape, ratings.scale, liked_from
        )
        if seen is None or not len(seen[0]):
            return matrix
        unrated = sparse.csr_array((np.ones(len(seen[0]), bool), seen), shape)
        return cls(matrix.entries.maximum(unrated), matrix.scale, matrix.liked_level)

    @property
    def history_lengths(self) -> Ints:
        return np.asarray(np.diff(self.entries.indptr))

    def iterate_batches(self, users: Ints) -> Iterator[tuple[Ints, HistoryBatch]]:
        """Yield `users` and their histories in batches of bounded size, longest histories first."""
        lengths = self.history_lengths
        users = users[np.argsort(-lengths[users], kind="stable")]
        while len(users):
            size = np.clip(_MAX_BATCH_ENTRIES // max(lengths[users[0]], 1), 1, USER_BATCH_SIZE)
            yield users[:size], self._build_batch(users[:size])
            users = users[size:]

    def _build_batch(self, users: Ints) -> HistoryBatch:
        rows = self.entries[users]
        lengths = np.diff(rows.indptr)
        mask = np.arange(lengths.max(initial=0)) < lengths[:, None]
        items, levels = np.full(mask.shape, rows.shape[1]), np.full(mask.shape, UNRATED)
        items[mask], levels[mask] = rows.indices, rows.data - _LEVEL_OFFSET
        return HistoryBatch(items, levels, rows.shape[1], self.scale, self.liked_level)
