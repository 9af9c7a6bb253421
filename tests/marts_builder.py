"""Marts and published homes for tests, built without the pipeline.

For marts alone, pass `build_marts` to `write_tables`; add or replace frames in between, and call
`write_tag_marts` for tags. For a home that commands can read, pass `build_dataset` to
`publish_datasets`. The benchmarks use this module too.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

import duckdb
import numpy as np
import pandas as pd

from starwise import warehouse
from starwise.core.arrays import Floats
from starwise.core.home import Home
from starwise.data.ratings import Ratings
from starwise.embeddings.embedding import Embedding
from starwise.ordinal.ranks import compute_rank_columns
from starwise.ordinal.simulate import simulate_ratings
from starwise.profiles.search_index import Item
from starwise.ranking.subset_ranking import save_draws
from starwise.taste.catalogue import ItemCatalog
from starwise.taste.recommender import Recommender
from starwise.taste.training import fit_recommender

LIKED_FROM = 4.0


@dataclass(frozen=True)
class SyntheticDataset:
    name: str
    kind: str
    items: pd.DataFrame
    ratings: Ratings
    draws: Floats
    content: Embedding
    recommender: Recommender
    is_simulated: bool = False


def build_dataset(
    name: str, kind: str, items: Sequence[Item], n_users: int = 200, n_dimensions: int = 4
) -> SyntheticDataset:
    """Simulate ratings of `items`, and fit a recommender on the simulation's true parameters."""
    rng = np.random.default_rng(0)
    n_ratings = n_users * min(len(items) // 2, 100)
    ratings, truth = simulate_ratings(n_users, len(items), n_ratings, structure="factor")
    frame = build_item_frame(items, ratings)
    ratings = replace(ratings, item_ids=frame["item_id"].to_numpy())
    scores = rng.normal(0, 0.3, (len(items), n_dimensions))
    scores[:, :3] += truth.item_factors
    names = [f"theme {number + 1}" for number in range(n_dimensions)]
    content = Embedding.from_scores(scores, names, np.ones(len(items), dtype=bool), "simulated")
    catalog = ItemCatalog.from_frame(frame, ratings)
    recommender = fit_recommender(ratings, truth, content, catalog, LIKED_FROM)
    draws = 3.8 + truth.item_effects + rng.normal(0, 0.1, (40, len(items)))
    return SyntheticDataset(name, kind, frame, ratings, draws, content, recommender)


def build_item_frame(items: Sequence[Item], ratings: Ratings) -> pd.DataFrame:
    """Return `items` in the form that `build_marts` takes, with their counts in `ratings`."""
    frame = pd.DataFrame(items).assign(item_index=range(len(items)), series=None, is_box_set=False)
    return frame.assign(n_ratings=np.bincount(ratings.items, minlength=len(items)))


def publish_datasets(home: Home, *datasets: SyntheticDataset) -> None:
    """Publish `datasets` in `home`, replacing the warehouse by a rename as a run does."""
    frames_by_table: dict[str, list[pd.DataFrame]] = {}
    for dataset in datasets:
        run_id = uuid.uuid4().hex[:12]
        models = home.get_model_directory(dataset.name, run_id)
        dataset.recommender.save(models / "recommender")
        dataset.content.save(models / "embedding.npz")
        save_draws(models, dataset.draws, np.arange(len(dataset.items)))
        for table, frame in build_tables(dataset, run_id).items():
            frames_by_table.setdefault(table, []).append(frame)
    temporary_path = home.root / "staging.duckdb"
    with duckdb.connect(temporary_path) as connection:
        write_tables(
            connection, {table: pd.concat(frames) for table, frames in frames_by_table.items()}
        )
    temporary_path.replace(home.warehouse)


def write_tables(connection: warehouse.Connection, tables: dict[str, pd.DataFrame]) -> None:
    """Create the warehouse's schemas and `tables`, keyed by qualified name, in `connection`."""
    connection.execute("create schema marts; create schema results")
    connection.execute(f"create table format as select {warehouse.FORMAT_VERSION} as version")
    for table, frame in tables.items():
        rows = connection.from_df(frame)
        rows = rows.project(f"* replace ({_ITEM_TYPES})") if table == "marts.items" else rows
        rows.create(table)


def write_tag_marts(connection: warehouse.Connection, name: str, tags: pd.DataFrame) -> None:
    """Create the tag and shelf marts from `tags`, with columns item_index, kind, tag and value."""
    connection.register("tags", tags)
    connection.execute(f"""
        create schema if not exists marts;
        create table marts.item_tags as select '{name}' as dataset,
            item_index::integer as item_index, kind::text as kind, tag::text as tag,
            value::double as value from tags;
        create table marts.shelf_counts as select dataset, item_index, tag, value as count,
            sum(value) over (partition by item_index) as item_total,
            row_number() over (partition by item_index order by value desc) as position
            from marts.item_tags where kind = 'shelf';
        create table marts.shelves as select dataset, tag,
            row_number() over (order by sum(count) desc, tag) as shelf_rank
            from marts.shelf_counts group by dataset, tag;
    """)


_ITEM_TYPES = ", ".join(
    f"{column}::{kind} as {column}"
    for kind, columns in {
        "varchar": ("creator", "isbn"),
        "varchar[]": ("other_titles", "genres"),
        "bigint[]": ("goodreads_ids",),
        "integer": ("year", "imdb_id", "tmdb_id", "mal_id"),
    }.items()
    for column in columns
)


def build_tables(dataset: SyntheticDataset, run_id: str) -> dict[str, pd.DataFrame]:
    """Return the marts and the rank results of `dataset`."""
    items = dataset.items
    means = pd.Series(dataset.ratings.values).groupby(dataset.ratings.items).mean()
    ranks = items[["item_id", "title", "n_ratings"]].assign(
        mean_rating=means,
        expected_rating=dataset.draws.mean(axis=0),
        **compute_rank_columns(dataset.draws),
        dataset=dataset.name,
    )
    run = {"run_id": run_id, "status": "current", "dataset": dataset.name}
    marts = build_marts(
        dataset.name, items, dataset.ratings, kind=dataset.kind, is_simulated=dataset.is_simulated
    )
    return marts | {
        "results.item_ranks": ranks[ranks["n_ratings"] > 0],
        "results.runs": pd.DataFrame([run]),
    }


def build_marts(
    name: str, items: pd.DataFrame, ratings: Ratings, **dataset_columns
) -> dict[str, pd.DataFrame]:
    """Return the marts of dataset `name`. `dataset_columns` override those of `marts.datasets`."""
    rating_rows = pd.DataFrame(
        {
            "row_number": np.arange(len(ratings.items)),
            "user_id": ratings.user_ids[ratings.users],
            "item_id": ratings.item_ids[ratings.items],
            "user_index": ratings.users,
            "item_index": ratings.items,
            "level": ratings.levels,
            "rating": ratings.values,
        }
    )
    info = {
        "source": "simulated",
        "release": "1",
        "kind": "other",
        "is_simulated": False,
        "scale": ratings.scale.tolist(),
        "liked_from": LIKED_FROM,
        "has_order": False,
        "has_timestamps": False,
    } | dataset_columns
    counts = rating_rows.groupby(["item_id", "level"]).size().unstack(fill_value=0)
    tables = {
        "marts.datasets": pd.DataFrame([info]),
        "marts.items": items.drop(columns="n_ratings"),
        "marts.item_stats": items[["item_id", "item_index", "n_ratings"]],
        "marts.user_stats": pd.DataFrame(
            {"user_id": ratings.user_ids, "user_index": np.arange(ratings.n_users)}
        ),
        "marts.ratings": rating_rows,
        "marts.seen": rating_rows.iloc[:1],
        "marts.histograms": counts.stack().rename("n").reset_index(),
    }
    return {table: frame.assign(dataset=name) for table, frame in tables.items()}
