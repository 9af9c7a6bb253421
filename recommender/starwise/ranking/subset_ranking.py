"""Ranks within any subset of items, from a run's saved draws. It imports NumPy alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.core.errors import InputError
from starwise.ordinal.ranks import compute_rank_columns

_DRAWS_FILE, _ITEMS_FILE = "expected_ratings.npy", "ranked_items.npy"
_MAX_VALUES, _MIN_DRAWS = 1_500_000, 400  # keeps the largest genres quick to rank


def save_draws(directory: Path, expected_ratings: Floats, item_indexes: Ints) -> None:
    """Save draws x `item_indexes` item-major, so that a reader maps only the items it needs."""
    np.save(directory / _DRAWS_FILE, np.ascontiguousarray(expected_ratings.T, dtype=np.float32))
    np.save(directory / _ITEMS_FILE, item_indexes)


def read_draws(directory: Path, item_indexes: Sequence[int] | Ints) -> tuple[Ints, Floats]:
    """Return those of `item_indexes` that have ratings, ascending, and their draws x items."""
    ranked = np.load(directory / _ITEMS_FILE)
    rows = np.flatnonzero(np.isin(ranked, item_indexes))
    return ranked[rows], np.load(directory / _DRAWS_FILE, mmap_mode="r")[rows].T


def rank_subset(directory: Path, item_indexes: Sequence[int] | Ints) -> dict[str, Any]:
    """Return arrays of item_index, rank, rank_low, rank_high and p_top_10, best first."""
    items, draws = read_draws(directory, item_indexes)
    stride = max(1, min(draws.size // _MAX_VALUES, len(draws) // _MIN_DRAWS))
    # Shift to the means of all draws, so that the order is that of the published ranks.
    thinned = draws[::stride].astype(float, order="C")
    thinned += draws.mean(axis=0, dtype=float) - thinned.mean(axis=0)
    columns = {"item_index": items} | compute_rank_columns(thinned)
    order = np.argsort(columns["rank"])
    return {name: values[order] for name, values in columns.items()}


def read_difference_draws(directory: Path, item_index: int, other_index: int) -> Floats:
    """Return draws of the expected rating of `item_index` minus that of `other_index`.

    Raises:
        InputError: The two are the same item, or one has no ratings.
    """
    if item_index == other_index:
        raise InputError("Those are the same item: name two different ones.")
    items, draws = read_draws(directory, [item_index, other_index])
    if len(items) < 2:
        raise InputError("One of those items has no ratings, so it has no rank to compare.")
    return (draws[:, 0] - draws[:, 1]) * (1 if item_index < other_index else -1)


def compute_win_probability(directory: Path, item_index: int, other_index: int) -> float:
    """Return the probability that `item_index` has the higher expected rating."""
    return float(np.mean(read_difference_draws(directory, item_index, other_index) > 0))
