"""Ranks of items by the dispersion of their ratings: the most divisive items."""

import numpy as np
import pandas as pd

from starwise.core.errors import InsufficientDataError
from starwise.data.ratings import Ratings
from starwise.ordinal.model import OrdinalModel
from starwise.ordinal.ranks import compute_rank_columns

_MIN_COUNT = 5


def check_spreads_identified(ratings: Ratings) -> None:
    """Raise `InsufficientDataError` if `ratings` leave the spreads at their slowly mixing prior."""
    n_active_users, n_active_items = (
        np.count_nonzero(np.bincount(indexes) >= _MIN_COUNT)
        for indexes in (ratings.users, ratings.items)
    )
    if min(n_active_users, n_active_items) < _MIN_COUNT or np.ptp(ratings.levels) == 0:
        raise InsufficientDataError(
            f"Spreads need ratings that vary, and {_MIN_COUNT} users and {_MIN_COUNT} items with "
            f"{_MIN_COUNT} ratings each."
        )


def rank_by_dispersion(model: OrdinalModel) -> pd.DataFrame:
    """Rank the items of `model`, whose structure has styles, from the widest spread down."""
    spreads = model.posterior_.item_spreads.reshape(-1, len(model.item_ids_))
    # Dividing by each draw's median removes the uncertainty of the overall scale.
    relative_spreads = spreads / np.median(spreads, axis=1, keepdims=True)
    columns = {
        "item_id": model.item_ids_,
        "n_ratings": model.item_counts_[model.item_indexes_],
        "mean_rating": model.item_means_,
        "relative_spread": relative_spreads.mean(axis=0, dtype=float),
    }
    return pd.DataFrame(columns | compute_rank_columns(relative_spreads)).sort_values("rank")
