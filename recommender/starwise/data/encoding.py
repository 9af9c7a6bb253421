"""Validation of a caller's ids and ratings, and their conversion to indexes and levels.

Every function raises `InputError` for invalid input.
"""

from typing import Any

import numpy as np
import pandas as pd

from starwise.core.arrays import Floats, Ids, Ints
from starwise.core.errors import InputError
from starwise.data.ratings import Ratings
from starwise.data.scale_mapping import MAX_LEVELS, find_nearest_levels, validate_scale


def encode_ratings(X: Any, y: Any, scale: Any = None) -> Ratings:
    """Convert (user id, item id) rows `X` and ratings `y`. `scale` is inferred if None."""
    (users, user_ids), (items, item_ids) = factorize_id_columns(X)
    values = validate_rating_values(y, len(users))
    level_values = validate_scale(infer_scale(values) if scale is None else scale)
    return Ratings(
        users, items, convert_to_levels(values, level_values), user_ids, item_ids, level_values
    )


def factorize_id_columns(X: Any) -> list[tuple[Ints, Ids]]:
    """Return (row indexes, distinct ids) for the user column of `X`, then for the item column."""
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    if frame.shape[1] != 2 or not len(frame):
        raise InputError(
            f"X has {len(frame)} rows and {frame.shape[1]} columns: give at least one row, "
            "with a user id and then an item id."
        )
    columns = []
    for position, name in enumerate(("user", "item")):
        indexes, ids = pd.factorize(frame.iloc[:, position])
        if indexes.min() < 0:
            raise InputError(f"Row {indexes.argmin()} has no {name} id: drop it or fill it in.")
        columns.append((indexes.astype(np.int32), np.asarray(ids)))
    return columns


def validate_rating_values(y: Any, n_rows: int) -> Floats:
    """Return `y` as a flat array of `n_rows` finite floats."""
    try:
        values = np.asarray(y, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Ratings must be numbers ({error}).") from None
    if values.size != n_rows:
        raise InputError(f"X has {n_rows} rows but y has {values.size} ratings.")
    if not np.isfinite(values).all():
        row = np.isfinite(values).argmin()
        raise InputError(f"Row {row} has no rating: drop the unrated rows.")
    return values.ravel()


def infer_scale(values: Floats) -> Floats:
    """Return even steps from the lowest to the highest of `values`, unused levels included."""
    distinct = np.unique(np.round(pd.unique(values), 6))
    if len(distinct) == 1:
        raise InputError(
            f"Every rating is {distinct[0]:g}, so the scale is unknown: pass it, "
            "as in scale=[1, 2, 3, 4, 5]."
        )
    millionths = np.round(np.diff(distinct) * 1e6).astype(np.int64)
    step = np.gcd.reduce(millionths)
    level_count = millionths.sum() // step + 1
    return (
        np.round(np.linspace(distinct[0], distinct[-1], level_count), 6)
        if level_count <= MAX_LEVELS
        else distinct
    )


def convert_to_levels(values: Floats, scale: Floats) -> Ints:
    """Return the index in `scale` of each of `values`."""
    levels = find_nearest_levels(values, scale).astype(np.int8)
    is_off_scale = np.abs(scale[levels] - values) > 1e-5
    if is_off_scale.any():
        row = is_off_scale.argmax()
        raise InputError(
            f"Row {row} has the rating {values[row]:g}, which is not a level of "
            f"the scale ({', '.join(f'{level:g}' for level in scale)})."
        )
    return levels
