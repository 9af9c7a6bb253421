"""Ratings in the sampler's memory order, split into shards for threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.core.jit import kernel
from starwise.data.ratings import Ratings
from starwise.ordinal.implicit_features import compute_implicit_features
from starwise.ordinal.links import get_normal_mixture
from starwise.ordinal.priors import ModelSpecification, compute_gap_offsets, find_center_cutpoint

# Shards depend only on the data, so that sums have the same order on any machine.
_SHARD_SIZE = 120_000
_MAX_SHARDS = 16


@dataclass(frozen=True)
class RatingGroups:
    """The ratings grouped by user or by item, in compressed sparse row form."""

    starts: Ints
    rows: Ints  # indices into the arrays of ShardedRatings
    column_indices: Ints  # each rating's item if grouped by user, and otherwise its user
    shards: list[slice]  # ranges of groups


class ShardedRatings:
    """`ratings` sorted by user and level, with the statistics that `specification` needs.

    No user spans two shards, which run on up to `threads` threads. Without response styles, each
    shard is also interleaved. Indices are unsigned, so that numba omits its wraparound check.

    Attributes:
        center: The index of the cutpoint nearest the median rating.
        mixture: Weights and sds of the link's normal scale mixture, shape (2, n_components).
    """

    def __init__(
        self, ratings: Ratings, specification: ModelSpecification, threads: int = 1
    ) -> None:
        self.specification = specification
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None
        self.n_users, self.n_items = ratings.n_users, ratings.n_items
        self.level_counts = np.bincount(ratings.levels, minlength=ratings.n_levels)
        self.user_counts = np.bincount(ratings.users, minlength=self.n_users)
        self.item_counts = np.bincount(ratings.items, minlength=self.n_items)
        self.gap_offsets = compute_gap_offsets(self.level_counts)
        # Centered on the ratings, the gaps and the location are nearly independent.
        adjacent_counts = self.level_counts[:-1] + self.level_counts[1:] + 1.0
        self.centered_gap_offsets = (
            self.gap_offsets - adjacent_counts @ self.gap_offsets / adjacent_counts.sum()
        )
        self.center = find_center_cutpoint(self.level_counts)
        self.logit = specification.link == "logit"
        self.has_weights = self.logit or specification.has_styles  # otherwise all weights are 1
        self.user_groups, self.item_groups = (
            _label_equal_weights(counts, self.has_weights)
            for counts in (self.user_counts, self.item_counts)
        )
        self.mixture = np.array(get_normal_mixture(specification.link), dtype=np.float32)

        _, order = _group_rows(ratings.levels.astype(np.uint32), ratings.n_levels)
        starts, user_order = _group_rows(ratings.users[order].astype(np.uint32), self.n_users)
        order = order[user_order]
        self.user_shards = user_shards = _split_shards(starts)
        self.shards = [slice(starts[shard.start], starts[shard.stop]) for shard in user_shards]
        if not specification.has_styles:
            for shard in self.shards:
                _interleave_rows(order[shard])
        self.users = ratings.users[order].astype(np.uint32)
        self.items = ratings.items[order].astype(np.uint32)
        self.levels = ratings.levels[order].astype(np.uint8)

        self.user_features: Floats = np.zeros((self.n_users, 0), np.float32)
        self.item_features: Floats = np.zeros((self.n_items, 0), np.float32)
        self.new_item_features: Floats = np.zeros(0, np.float32)
        if specification.has_factors:
            rows: Ints = np.arange(len(order), dtype=np.uint32)
            self.by_user = RatingGroups(starts, rows, self.items, user_shards)
            starts, rows = _group_rows(self.items, self.n_items)
            self.by_item = RatingGroups(starts, rows, self.users[rows], _split_shards(starts))
            features = compute_implicit_features(ratings)
            self.user_features, self.item_features, self.new_item_features = features

    def __len__(self) -> int:
        return len(self.levels)

    def get_shard_users(self, rows: slice) -> slice:
        """Return the range of users in the shard `rows`."""
        return self.user_shards[self.shards.index(rows)]

    def get_shard(self, rows: slice) -> tuple[Ints, Ints, Ints]:
        """Return the users, items and levels of the shard `rows`."""
        return self.users[rows], self.items[rows], self.levels[rows]

    def map_shards[Result](
        self, function: Callable[[slice], Result], shards: list[slice] | None = None
    ) -> list[Result]:
        """Return `function(shard)` for each of `shards`, by default the rating shards."""
        shards = shards or self.shards
        return list(
            self._pool.map(function, shards) if self._pool and shards[1:] else map(function, shards)
        )


def _label_equal_weights(counts: Ints, has_weights: bool) -> Ints:
    """Return group labels that are equal only where the total weights are always equal."""
    groups = np.arange(len(counts)) if has_weights else np.unique_inverse(counts).inverse_indices
    return groups.astype(np.uint32)


def _split_shards(starts: Ints) -> list[slice]:
    """Split the groups into a power of two of ranges with similar numbers of ratings."""
    target_count = min(max(starts[-1] // _SHARD_SIZE, 1), _MAX_SHARDS)
    shard_count = 2 ** int(np.log2(target_count))
    edges = np.searchsorted(starts, np.linspace(0, starts[-1], shard_count + 1))
    return [slice(low, high) for low, high in pairwise(np.unique(edges).tolist())]


def _interleave_rows(order: Ints, tile_size: int = 128) -> None:
    # Consecutive additions to one user's sum would form a dependency chain.
    tiles = order[: len(order) // tile_size**2 * tile_size**2].reshape(-1, tile_size, tile_size)
    tiles[:] = tiles.transpose(0, 2, 1).copy()


def _group_rows(keys: Ints, n_groups: int) -> tuple[Ints, Ints]:
    """Return each group's start offset, and the stable order that sorts `keys`."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(keys, minlength=n_groups))])
    order = np.empty(len(keys), np.uint32)
    _counting_sort(keys, starts.copy(), order)
    return starts, order


@kernel
def _counting_sort(keys: Ints, next_indices: Ints, order: Ints) -> None:
    for row in range(len(keys)):
        order[next_indices[keys[row]]] = row
        next_indices[keys[row]] += 1
