"""Queries of published ranks: overall, within a genre or period, site-wide, or by dispersion."""

from pathlib import Path

from starwise import warehouse
from starwise.core.errors import InputError
from starwise.core.home import Home
from starwise.io.genres import match_genre
from starwise.warehouse import Connection, Row

_SUBSET_QUERY = """
    from marts.items join results.item_ranks using (dataset, item_id)
    where dataset = $dataset
        and ($names is null or list_has_any(genres, $names))
        and ($from_year is null or items.year >= $from_year)
        and ($to_year is null or items.year <= $to_year)
"""


def read_ranks(
    home: Home,
    connection: Connection,
    dataset: str,
    *,
    genre: str | None = None,
    from_year: int | None = None,
    to_year: int | None = None,
    site_wide: bool = False,
    divisive: bool = False,
    top: int | None = None,
) -> list[Row]:
    """Return the ranked items of `dataset`, best first.

    Args:
        home: The home that holds the run's posterior draws.
        connection: The warehouse.
        dataset: The dataset's name.
        genre: Rank within this genre. Ranks and intervals then count only the subset's items.
        from_year: Rank within the items from this year on.
        to_year: Rank within the items up to this year.
        site_wide: Read the ranks that are fitted to the site's own rating counts.
        divisive: Order by the dispersion of the ratings.
        top: The maximum number of rows.

    Raises:
        InputError: Several kinds of ranking are requested, or the requested one is empty.
    """
    run_id = warehouse.read_current_run_id(connection, dataset)
    is_subset = any(limit is not None for limit in (genre, from_year, to_year))
    if site_wide + divisive + is_subset > 1:
        raise InputError("Ask for one of: site-wide ranks, divisive items, a genre or period.")
    if is_subset:
        item_indexes = _read_subset_indexes(
            connection, _build_subset_parameters(connection, dataset, genre, from_year, to_year)
        )
        return _rank_subset(
            home.get_model_directory(dataset, run_id), connection, dataset, item_indexes, top
        )
    table = "divisive_items" if divisive else "site_ranks" if site_wide else "item_ranks"
    rows = _read_rank_rows(connection, dataset, table, None, top)
    if not rows and (site_wide or divisive):
        missing_result = (
            "site-wide rating counts" if site_wide else "estimate of how divisive these items are"
        )
        raise InputError(f"{dataset} has no {missing_result}: see results.not_applicable.")
    return rows


def count_ranked_items(connection: Connection, dataset: str, genre: str | None = None) -> int:
    """Return the number of ranked items of `dataset`, overall or in `genre`."""
    query = f"select count(*) {_SUBSET_QUERY}"
    [(count,)] = connection.execute(
        query, _build_subset_parameters(connection, dataset, genre)
    ).fetchall()
    return int(count)


def read_genres(connection: Connection, dataset: str) -> list[str]:
    """Return the distinct genres of `dataset`, sorted."""
    query = "select distinct unnest(genres) from marts.items where dataset = ? order by 1"
    return [name for (name,) in connection.execute(query, [dataset]).fetchall()]


def _read_rank_rows(
    connection: Connection,
    dataset: str,
    table: str,
    item_indexes: list[int] | None,
    top: int | None,
) -> list[Row]:
    item_filter = (
        ""
        if item_indexes is None
        else f"and items.item_index in ({','.join(map(str, item_indexes))})"
    )
    return warehouse.fetch_rows(
        connection,
        f"""
        select ranks.*, items.creator, items.year, items.item_index, datasets.is_simulated
        from results.{table} ranks
        join marts.items using (dataset, item_id)
        join marts.datasets using (dataset)
        where dataset = ? {item_filter}
        order by rank, item_id
        limit ?
        """,
        [dataset, top],
    )


def _rank_subset(
    models_directory: Path,
    connection: Connection,
    dataset: str,
    item_indexes: list[int],
    top: int | None,
) -> list[Row]:
    from starwise.ranking.subset_ranking import rank_subset

    subset_ranks = {
        key: values[:top].tolist()
        for key, values in rank_subset(models_directory, item_indexes).items()
    }
    rows = _read_rank_rows(connection, dataset, "item_ranks", subset_ranks["item_index"], None)
    overall_rows = {row["item_index"]: row for row in rows}
    return [
        overall_rows[index]
        | {key: values[position] for key, values in subset_ranks.items()}
        | {"overall_rank": overall_rows[index]["rank"]}
        for position, index in enumerate(subset_ranks["item_index"])
    ]


def _build_subset_parameters(
    connection: Connection,
    dataset: str,
    genre: str | None,
    from_year: int | None = None,
    to_year: int | None = None,
) -> Row:
    """Return the parameters of `_SUBSET_QUERY`."""
    names = None if genre is None else match_genre(genre, read_genres(connection, dataset))
    return {"dataset": dataset, "names": names, "from_year": from_year, "to_year": to_year}


def _read_subset_indexes(connection: Connection, parameters: Row) -> list[int]:
    query = f"select item_index {_SUBSET_QUERY} order by item_index"
    rows = connection.execute(query, parameters).fetchall()
    if not rows:
        raise InputError(
            f"No rated item of {parameters['dataset']} is in that genre or period: widen it."
        )
    return [index for (index,) in rows]
