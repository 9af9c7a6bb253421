"""Pair accuracy: how often scores order two of a user's ratings as the user did."""

import numpy as np

from starwise.core.arrays import Bools, Floats, Ints


def compute_pair_accuracies_by_user(scores: Floats, users: Ints, levels: Ints) -> Floats:
    """Return the fraction of correctly ordered pairs, per user with two different ratings.

    `scores`, `users` and `levels` have one entry per rating. A tie in `scores` counts half.
    """
    order = np.lexsort((scores, users))
    users, scores, levels = users[order], scores[order], levels[order]
    is_user_start = np.diff(users, prepend=-1) != 0
    user_start, user_end = _find_run_bounds(is_user_start)
    tie_start, tie_end = _find_run_bounds(is_user_start | (np.diff(scores, prepend=0) != 0))
    correct, pairs = np.zeros(len(users)), np.zeros(len(users))
    for level in range(1, levels.max(initial=0) + 1):
        lower_counts = np.concatenate([[0], np.cumsum(levels < level)])
        at_level = levels == level
        user_offsets = lower_counts[user_start[at_level]]
        correct[at_level] = (
            lower_counts[tie_start[at_level]] + lower_counts[tie_end[at_level]]
        ) / 2 - user_offsets
        pairs[at_level] = lower_counts[user_end[at_level]] - user_offsets
    correct_by_user, pairs_by_user = np.bincount(users, correct), np.bincount(users, pairs)
    return correct_by_user[pairs_by_user > 0] / pairs_by_user[pairs_by_user > 0]


def _find_run_bounds(is_start: Bools) -> tuple[Ints, Ints]:
    """Return, for each row, the start of its run and the start of the next."""
    starts = np.append(np.flatnonzero(is_start), len(is_start))
    run = np.cumsum(is_start) - 1
    return starts[run], starts[run + 1]
