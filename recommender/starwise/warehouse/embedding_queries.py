"""The queries that read the embeddings' inputs from the marts."""

from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection
from scipy import sparse

from starwise.embeddings.tags import Shelves, Tags

_CREATORS = """
    select item_index, trim(split_part(creator, ', ', 1)) as tag, 1 as value
    from marts.items where dataset = ?
"""
_DECADES = """
    select item_index, 'the ' || (year::integer // 10 * 10) || 's' as tag, 1 as value
    from marts.items where dataset = ? and year >= 1900
"""
_ITEM_TAGS = """
    select item_index, lower(tag) as tag, value from marts.item_tags where dataset = ? and kind = ?
"""
_SHELF_COUNTS = """
    select item_index, tag, count as value
    from marts.shelf_counts join marts.shelves using (dataset, tag)
    where dataset = ? and shelf_rank <= ?
"""
_SHELF_TOTALS = """
    select item_index, max(item_total)::double as total,
        max(if(position = 2, count, 0))::double as second
    from marts.shelf_counts where dataset = ? group by item_index
"""


def read_tags(connection: DuckDBPyConnection, dataset: str, kind: str, n_items: int) -> Tags:
    """Read one `kind` of tag: `creator`, `decade`, or, in lower case, one of `marts.item_tags`."""
    if query := {"creator": _CREATORS, "decade": _DECADES}.get(kind):
        return _query_tags(connection, query, [dataset], n_items)
    return _query_tags(connection, _ITEM_TAGS, [dataset, kind], n_items)


def read_shelves(connection: DuckDBPyConnection, dataset: str, n_items: int, limit: int) -> Shelves:
    """Read the counts of the `limit` most used shelves, and each book's totals over all shelves."""
    books = connection.execute(_SHELF_TOTALS, [dataset]).fetchnumpy()
    totals, second_counts = np.zeros((2, n_items))
    totals[books["item_index"]] = books["total"]
    second_counts[books["item_index"]] = books["second"]
    counts = _query_tags(connection, _SHELF_COUNTS, [dataset, limit], n_items)
    return Shelves(counts, totals, second_counts)


def read_titles(connection: DuckDBPyConnection, dataset: str) -> list[str]:
    """Read each item's title, or its id if it has none, by item index."""
    query = "select coalesce(title, item_id) from marts.items where dataset = ? order by item_index"
    return [title for (title,) in connection.execute(query, [dataset]).fetchall()]


def is_movie_dataset(connection: DuckDBPyConnection, dataset: str) -> bool:
    """Return whether the kind of `dataset` is `movies`."""
    query = "from marts.datasets where dataset = ? and kind = 'movies'"
    return bool(connection.execute(query, [dataset]).fetchall())


def _query_tags(
    connection: DuckDBPyConnection, query: str, parameters: list[Any], n_items: int
) -> Tags:
    """Run a `query` of `item_index, tag, value`, summing the values of repeated pairs."""
    rows = f"select * from ({query}) where value > 0 and tag <> ''"
    names_query = f"select distinct tag from ({rows}) order by tag"
    names = [name for (name,) in connection.execute(names_query, parameters).fetchall()]
    # Tags are encoded as integers inside the database: a genome has 15 million rows.
    cells = connection.execute(
        f"""
        select item_index::integer as item, (position - 1)::integer as tag, value::float as value
        from ({rows})
        join unnest(?::varchar[]) with ordinality as numbered(tag, position) using (tag)
        """,
        [*parameters, names],
    ).fetchnumpy()
    entries = (cells["value"], (cells["item"], cells["tag"]))
    return Tags(sparse.csr_array(entries, shape=(n_items, len(names)), dtype=np.float32), names)
