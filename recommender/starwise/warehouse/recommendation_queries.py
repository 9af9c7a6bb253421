"""The recommender's queries against the marts."""

import numpy as np
from duckdb import DuckDBPyConnection

from starwise.core.errors import InputError
from starwise.taste.batch import UNRATED, UserItemMatrix
from starwise.taste.history import History
from starwise.warehouse import marts

_INTERACTIONS = f"""
    with interactions as (
        select dataset, user_index, item_index, level from marts.ratings
        union all
        select dataset, user_index, item_index, {UNRATED} from marts.seen
    )
    select user_index, item_index, level from interactions
    where dataset = ? and user_index >= ? and user_index < ?
"""


def read_user_history(connection: DuckDBPyConnection, dataset: str, user_id: str) -> History:
    """Return the ratings and unrated interactions of `user_id`, or raise `InputError`."""
    # Look up the index first: scanning integers is much faster than scanning text.
    query = "select user_index from marts.user_stats where dataset = ? and user_id = ?"
    user = connection.execute(query, [dataset, user_id]).fetchone()
    rows = user and connection.execute(_INTERACTIONS, [dataset, user[0], user[0] + 1]).fetchall()
    if not rows:
        raise InputError(f"{dataset} has no user {user_id!r}: marts.user_stats lists its users.")
    _, items, levels = np.array(rows).T
    is_rated = levels != UNRATED
    ratings = marts.read_dataset(connection, dataset).scale[levels[is_rated]]
    return History(items[is_rated], ratings, seen=items[~is_rated])


def read_user_item_matrix(
    connection: DuckDBPyConnection, dataset: str, users: range, n_items: int
) -> UserItemMatrix:
    """Return the histories of the user indices `users`; row 0 is `users.start`."""
    columns = connection.execute(_INTERACTIONS, [dataset, users.start, users.stop]).fetchnumpy()
    indices, items, levels = map(np.asarray, columns.values())
    info, shape = marts.read_dataset(connection, dataset), (len(users), n_items)
    return UserItemMatrix.from_levels(
        indices - users.start, items, levels, shape, info.scale, info.liked_from
    )


def read_user_ids(connection: DuckDBPyConnection, dataset: str, users: range) -> list[str]:
    """Return the ids of the user indices `users`, in order."""
    query = """
        select user_id from marts.user_stats
        where dataset = ? and user_index >= ? and user_index < ? order by user_index
    """
    rows = connection.execute(query, [dataset, users.start, users.stop]).fetchall()
    return [user_id for (user_id,) in rows]
