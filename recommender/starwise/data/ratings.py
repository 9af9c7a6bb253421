"""Ratings as the arrays that every model reads."""

from dataclasses import dataclass, replace

import numpy as np

from starwise.core.arrays import Bools, Floats, Ids, Ints


@dataclass(frozen=True)
class Ratings:
    """One entry for each rating. `users`, `items` and `levels` index the three lists below.

    A user, an item or a level may be listed and have no ratings.
    """

    users: Ints  # int32
    items: Ints  # int32
    levels: Ints  # int8
    user_ids: Ids
    item_ids: Ids
    scale: Floats  # the rating that each level stands for, ascending

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def n_users(self) -> int:
        return len(self.user_ids)

    @property
    def n_items(self) -> int:
        return len(self.item_ids)

    @property
    def n_levels(self) -> int:
        return len(self.scale)

    @property
    def values(self) -> Floats:
        return self.scale[self.levels]

    def subset(self, rows: Bools | Ints) -> Ratings:
        """Some of the ratings, with every index still meaning what it did."""
        return replace(
            self, users=self.users[rows], items=self.items[rows], levels=self.levels[rows]
        )

    def compact(self) -> Ratings:
        """The same ratings, renumbered without the users and items that have none."""
        users, user_ids = _renumber(self.users, self.user_ids)
        items, item_ids = _renumber(self.items, self.item_ids)
        return replace(self, users=users, items=items, user_ids=user_ids, item_ids=item_ids)


def get_compact_indexes(counts: Ints) -> Ints:
    """What each user or item is numbered in `Ratings.compact`, or -1 if it has no ratings."""
    return np.where(counts > 0, np.cumsum(counts > 0, dtype=np.int32) - 1, -1)


def _renumber(indexes: Ints, ids: Ids) -> tuple[Ints, Ids]:
    counts = np.bincount(indexes, minlength=len(ids))
    return get_compact_indexes(counts)[indexes], ids[counts > 0]
