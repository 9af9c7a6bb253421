"""The SQL that the ranking stage and its report run against the marts."""

from typing import Literal

import numpy as np
import pandas as pd
from duckdb import DuckDBPyConnection

from starwise.core.arrays import Floats
from starwise.core.errors import InsufficientDataError
from starwise.data.holdout import TrainTestSplit
from starwise.data.sampling import sample_by_user
from starwise.warehouse import marts

HistogramMart = Literal["histograms", "site_histograms"]


def count_ratings(connection: DuckDBPyConnection, dataset: str) -> int:
    query = "select count(*) from marts.ratings where dataset = ?"
    [(n_ratings,)] = connection.execute(query, [dataset]).fetchall()
    return int(n_ratings)


def count_rejected_ratings(connection: DuckDBPyConnection, dataset: str) -> pd.DataFrame:
    """Return `reason` and `n`, with the most frequent reason first."""
    query = """
        select reason, count(*) as n from marts.rejected_ratings
        where dataset = ? group by reason order by n desc
    """
    return connection.execute(query, [dataset]).df()


def read_sample_keys(connection: DuckDBPyConnection, dataset: str) -> Floats:
    """Return a key in [0, 1) per user that is constant between runs, so that samples are stable.

    The split by user reads the first digit of the column `lottery`, so this takes later digits.
    """
    query = "select lottery from marts.user_stats where dataset = ? order by user_index"
    keys: Floats = np.asarray(connection.execute(query, [dataset]).fetchnumpy()["lottery"])
    return np.asarray(keys * 1000 % 1)


def read_train_test_split(
    connection: DuckDBPyConnection, dataset: str, name: marts.Split, max_ratings: int | None = None
) -> TrainTestSplit:
    """Read the split `name`, sampled by user if it has more than `max_ratings` ratings.

    Raises:
        InsufficientDataError: The dataset lacks that split, or one of its parts is too small.
    """
    train_mask, test_mask = marts.read_split(connection, dataset, name)
    ratings = marts.read_ratings(connection, dataset).subset(train_mask | test_mask)
    is_test = test_mask[train_mask | test_mask]
    if max_ratings is not None and len(ratings) > max_ratings:
        sample_mask = sample_by_user(ratings, read_sample_keys(connection, dataset), max_ratings)
        ratings, is_test = ratings.subset(sample_mask), is_test[sample_mask]
    split = TrainTestSplit(ratings.subset(~is_test), ratings.subset(is_test))
    split.check_size(name)
    return split


def read_site_histograms(
    connection: DuckDBPyConnection, dataset: str, n_levels: int
) -> pd.DataFrame:
    """Return items x levels site-wide counts, indexed by item id.

    Raises:
        InsufficientDataError: The source has none.
    """
    query = "select item_id, level, n from marts.site_histograms where dataset = ? and n > 0"
    rows = connection.execute(query, [dataset]).df()
    if rows.empty:
        raise InsufficientDataError("The source has no site-wide counts of ratings.")
    counts = rows.pivot(index="item_id", columns="level", values="n")
    return counts.reindex(columns=range(n_levels)).fillna(0).astype(np.int64)


def join_titles(connection: DuckDBPyConnection, dataset: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with `item_id` and `title` as the first columns. A missing title is the id."""
    query = "select item_id, coalesce(title, item_id) as title from marts.items where dataset = ?"
    titles = connection.execute(query, [dataset]).df()
    return rows[["item_id"]].merge(titles, how="left").merge(rows, on="item_id")


def join_histograms(
    connection: DuckDBPyConnection, dataset: str, rows: pd.DataFrame, mart: HistogramMart
) -> pd.DataFrame:
    """Return `rows` with the column `histogram`: each item's counts by level, from `mart`."""
    query = f"""
        select item_id, list(n order by level) as histogram from marts.{mart}
        where dataset = ? group by item_id
    """
    return rows.merge(connection.execute(query, [dataset]).df(), on="item_id")
