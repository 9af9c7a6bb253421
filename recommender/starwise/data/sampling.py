"""Bounded samples of ratings."""

import numpy as np

from starwise.core.arrays import Bools, Floats, Ints
from starwise.data.ratings import Ratings


def limit_users(users: Ints, history_lengths: Ints, max_ratings: float) -> Ints:
    """Return the longest prefix of `users` whose `history_lengths` sum to at most `max_ratings`."""
    return users[np.cumsum(history_lengths[users]) <= max_ratings]


def sample_by_user(ratings: Ratings, sample_keys: Floats, max_ratings: int) -> Bools:
    """Return a row mask of complete user histories, in ascending `sample_keys` order.

    The mask selects at most `max_ratings` rows. `sample_keys` has one value per user.
    """
    counts = np.bincount(ratings.users, minlength=ratings.n_users)
    users = limit_users(np.argsort(sample_keys, kind="stable"), counts, max_ratings)
    rows = np.isin(ratings.users, users)
    # If the first user alone exceeds `max_ratings`, the first rows are selected.
    return rows if rows.any() else np.arange(len(ratings)) < max_ratings


def select_most_rated(ratings: Ratings, n_items: int) -> Ratings:
    """Return the ratings of the `n_items` most rated items, with their indexes unchanged."""
    counts = np.bincount(ratings.items, minlength=ratings.n_items)
    return ratings.subset(np.isin(ratings.items, np.argsort(-counts, kind="stable")[:n_items]))
