"""Train-test splits: of ratings for the model comparison, and of users for the recommenders."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from starwise.core.arrays import Bools, Floats, Ints
from starwise.core.errors import InsufficientDataError
from starwise.core.serialization import read_npz, stored, write_npz
from starwise.data.ratings import Ratings
from starwise.data.sampling import limit_users

FORMAT_VERSION = 1
DEFAULT_MIN_RATINGS = 100  # leaves 50 ratings to reveal and 50 to test
MIN_HISTORY_LENGTH = 4
MIN_USERS = 10
MAX_HELD_OUT_FRACTION = 0.2
_MIN_PART_RATINGS, _MIN_PART_USERS = 30, 5  # in each part of a `TrainTestSplit`


@dataclass(frozen=True)
class _StoredSplit:
    train: Ints = stored("train")  # (users, items, levels) x ratings
    test: Ints = stored("test")
    shape: tuple[int, int] = stored("sizes")  # numbers of users and items
    scale: Floats = stored("scale")


@dataclass(frozen=True)
class TrainTestSplit:
    """Training and test ratings that share one set of user and item indexes."""

    train: Ratings
    test: Ratings

    def check_size(self, name: str) -> None:
        """Raise `InsufficientDataError`, naming the split `name`, if a part is too small."""
        for part, ratings in (("training", self.train), ("test", self.test)):
            n_users = np.count_nonzero(np.bincount(ratings.users))
            if len(ratings) < _MIN_PART_RATINGS or n_users < _MIN_PART_USERS:
                raise InsufficientDataError(
                    f"The {name} split has {len(ratings)} {part} ratings from {n_users} users, "
                    f"and a comparison needs {_MIN_PART_RATINGS} from {_MIN_PART_USERS}."
                )

    def save(self, path: Path) -> None:
        """Write the indexes and levels to `path`. Ids are not saved."""
        train, test = (
            np.array([part.users, part.items, part.levels], dtype=np.int32)
            for part in (self.train, self.test)
        )
        shape = self.train.n_users, self.train.n_items
        write_npz(_StoredSplit(train, test, shape, self.train.scale), path, FORMAT_VERSION)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file of `save`. Each user's and item's id is its index."""
        record = read_npz(_StoredSplit, path, FORMAT_VERSION)
        user_ids, item_ids = map(np.arange, record.shape)
        train, test = (
            Ratings(users, items, levels.astype(np.int8), user_ids, item_ids, record.scale)
            for users, items, levels in (record.train, record.test)
        )
        return cls(train, test)


@dataclass(frozen=True)
class HeldOutUser:
    """A test user: the ratings that may be revealed, in that order, and the test ratings."""

    user: int
    items: Ints
    levels: Ints
    test_items: Ints
    test_levels: Ints

    def truncate_history(self, length: int) -> HeldOutUser:
        return replace(self, items=self.items[:length], levels=self.levels[:length])


@dataclass(frozen=True)
class HoldoutSplit:
    train: Ratings
    test_users: list[HeldOutUser]


def split_by_user(
    ratings: Ratings, seed: int, max_users: int = 200, min_ratings: int = DEFAULT_MIN_RATINGS
) -> HoldoutSplit:
    """Hold out up to `max_users` users with at most 20% of `ratings`; test on half of each history.

    A user needs `min_ratings` ratings, or the 80th percentile of history lengths if that is lower.

    Raises:
        InsufficientDataError: Fewer than `MIN_USERS` users can be held out.
    """
    rng = np.random.default_rng(seed)
    counts = np.bincount(ratings.users, minlength=ratings.n_users)
    percentile = np.quantile(counts[counts > 0], 0.8) if len(ratings) else 0
    min_length = max(min(min_ratings, percentile), MIN_HISTORY_LENGTH)
    users = rng.permutation(np.flatnonzero(counts >= min_length))[:max_users]
    users = limit_users(users, counts, MAX_HELD_OUT_FRACTION * len(ratings))
    test_users = [
        _build_user(ratings, *np.array_split(rng.permutation(rows), 2))
        for rows in _group_rows(ratings, users)
    ]
    return HoldoutSplit(ratings.subset(~np.isin(ratings.users, users)), test_users)


def split_by_time(
    ratings: Ratings, is_test: Bools, seed: int, max_users: int = 200
) -> HoldoutSplit:
    """Train on the rows outside `is_test`, which test users also reveal. Errors as by user."""
    train_counts = np.bincount(ratings.users[~is_test], minlength=ratings.n_users)
    test_counts = np.bincount(ratings.users[is_test], minlength=ratings.n_users)
    eligible = np.flatnonzero((train_counts > 0) & (test_counts >= 2))
    users = np.random.default_rng(seed).permutation(eligible)[:max_users]
    test_users = [
        _build_user(ratings, rows[~is_test[rows]], rows[is_test[rows]])
        for rows in _group_rows(ratings, users)
    ]
    return HoldoutSplit(ratings.subset(~is_test), test_users)


def _group_rows(ratings: Ratings, users: Ints) -> list[Ints]:
    if len(users) < MIN_USERS:
        raise InsufficientDataError(
            f"Only {len(users)} users can be held out, with enough ratings to test on; "
            f"at least {MIN_USERS} are needed."
        )
    rows = np.flatnonzero(np.isin(ratings.users, users))
    rows = rows[np.argsort(ratings.users[rows], kind="stable")]
    return list(np.split(rows, np.flatnonzero(np.diff(ratings.users[rows])) + 1))


def _build_user(ratings: Ratings, history_rows: Ints, test_rows: Ints) -> HeldOutUser:
    history, test = ratings.subset(history_rows), ratings.subset(test_rows)
    return HeldOutUser(int(test.users[0]), history.items, history.levels, test.items, test.levels)
