"""The marts as arrays. These work on a build's database and on the warehouse alike."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from starwise.core.arrays import Bools, Floats, Ids, Ints
from starwise.core.errors import InputError, InsufficientDataError
from starwise.data.ratings import Ratings

if TYPE_CHECKING:
    import pandas as pd

Split = Literal["random", "time", "user", "top_100"]


@dataclass(frozen=True)
class DatasetInfo:
    dataset: str
    source: str
    release: str
    kind: str
    is_simulated: bool
    scale: Floats
    liked_from: float
    has_order: bool
    has_timestamps: bool


def read_dataset(connection: DuckDBPyConnection, dataset: str) -> DatasetInfo:
    names = [field.name for field in fields(DatasetInfo)]
    query = f"select {', '.join(names)} from marts.datasets where dataset = ?"
    found = connection.execute(query, [dataset]).fetchall()
    if not found:
        raise InputError(f"There is no dataset '{dataset}' here; `starwise datasets` lists them.")
    values = dict(zip(names, found[0], strict=True))
    values["scale"] = np.array(values["scale"], dtype=float)
    return DatasetInfo(**values)


def read_ratings(connection: DuckDBPyConnection, dataset: str) -> Ratings:
    """Every kept rating, in the order of the input's rows."""
    scale = read_dataset(connection, dataset).scale
    users, items, levels = _in_row_order(
        connection, dataset, "ratings", "user_index, item_index, level"
    )
    user_ids = _ids(connection, dataset, "user")
    return Ratings(users, items, levels, user_ids, _ids(connection, dataset, "item"), scale)


def read_split(connection: DuckDBPyConnection, dataset: str, split: Split) -> tuple[Bools, Bools]:
    """Training and test masks over `read_ratings`. `top_100` leaves most rows in neither."""
    if split not in get_args(Split):
        raise InputError(f"There is no split '{split}'; use one of {', '.join(get_args(Split))}.")
    if split == "time" and not read_dataset(connection, dataset).has_order:
        raise InsufficientDataError(
            f"The source of {dataset} does not say when ratings were given."
        )
    masks = ", ".join(
        f"{split}_split is not distinct from '{part}' as {part}" for part in ("train", "test")
    )
    train, test = _in_row_order(connection, dataset, "splits", masks)
    return train, test


def read_seen(connection: DuckDBPyConnection, dataset: str) -> tuple[Ints, Ints]:
    """User and item indexes of what was seen and not rated."""
    query = "select user_index, item_index from marts.seen where dataset = ? order by all"
    columns = connection.execute(query, [dataset]).fetchnumpy()
    return np.asarray(columns["user_index"]), np.asarray(columns["item_index"])


def read_items(connection: DuckDBPyConnection, dataset: str) -> pd.DataFrame:
    """`marts.items` with `n_ratings`. Row i is the item whose index is i."""
    query = """
        select items.*, item_stats.n_ratings
        from marts.items join marts.item_stats using (dataset, item_index)
        where dataset = ?
        order by item_index
    """
    return connection.execute(query, [dataset]).df()


def _ids(connection: DuckDBPyConnection, dataset: str, entity: str) -> Ids:
    query = f"select {entity}_id as id from marts.{entity}_stats where dataset = ?"
    found = connection.execute(f"{query} order by {entity}_index", [dataset]).fetchnumpy()
    return np.asarray(found["id"])


def _in_row_order(
    connection: DuckDBPyConnection, dataset: str, table: str, expressions: str
) -> list[NDArray[Any]]:
    """Rows are stored in long sorted runs, which a merge sort orders faster than SQL does."""
    query = f"select row_number, {expressions} from marts.{table} where dataset = ?"
    columns = connection.execute(query, [dataset]).fetchnumpy()
    order = np.argsort(np.asarray(columns.pop("row_number")), kind="stable")
    return [np.asarray(columns.pop(name))[order] for name in list(columns)]
