"""A small synthetic dataset with known parameters."""

from dataclasses import dataclass, replace
from functools import cache

import duckdb
import numpy as np
import pandas as pd

from starwise.data.ratings import Ratings
from starwise.embeddings.embedding import Embedding
from starwise.ordinal.simulate import compute_levels
from starwise.ordinal.summary import LatentSummary
from starwise.reference.embeddings import ReferenceEmbeddings
from starwise.taste.catalogue import ItemCatalog
from starwise.taste.training import TrainingData

GENRES = ("Fantasy", "Romance", "Mystery", "History")
N_ITEMS, N_UNRATED = 240, 8  # the last few have no ratings
CUTPOINTS = np.array([-2.0, -1.2, -0.3, 0.7])
BOX_SET, ADULT = 40, 41


@dataclass(frozen=True)
class SyntheticDataset:
    ratings: Ratings
    summary: LatentSummary
    content: Embedding
    items: pd.DataFrame

    def get_training_data(self, train=None):
        train = self.ratings if train is None else train
        catalog = ItemCatalog.from_frame(self.items, train)
        published = ReferenceEmbeddings(self.content, self.content)
        return TrainingData(train, self.summary, self.content, catalog, 4, lambda: published)

    def write_marts(self, path, ratings=None):
        """As the dataset `toy`. Each user's last tenth is the test of the time split."""
        ratings = self.ratings if ratings is None else ratings
        rows = {"user_index": ratings.users, "item_index": ratings.items, "level": ratings.levels}
        with duckdb.connect(path) as connection:
            connection.register("rated", pd.DataFrame(rows).reset_index(names="row_number"))
            connection.register("item_rows", self.items)
            connection.execute(f"""
                create schema marts;
                create table marts.datasets as select 'toy' as dataset, 'test' as source,
                    '' as release, 'other' as kind, true as is_simulated, 4::double liked_from,
                    {ratings.scale.tolist()}::double[] as scale, true as has_order,
                    false as has_timestamps;
                create table marts.user_stats as select 'toy' as dataset, range as user_index,
                    'member-' || range as user_id from range({ratings.n_users});
                create table marts.ratings as from rated join marts.user_stats using (user_index);
                create table marts.seen as select *, {N_ITEMS - 1} as item_index
                    from marts.user_stats where user_index = 0;
                create table marts.splits as select dataset, row_number,
                    if(ntile(10) over (partition by user_index order by hash(row_number)) = 10,
                        'test', 'train') as time_split from marts.ratings;
                create table marts.items as select 'toy' as dataset, * from item_rows;
                create table marts.item_stats as select dataset, item_id, item_index,
                    count(level) as n_ratings from marts.items left join rated using (item_index)
                    group by all;
                create table marts.item_tags as select dataset, item_index, 'genre' as kind,
                    unnest(genres) as tag, 1.0::double as value from marts.items;
                create table marts.shelf_counts as select dataset, item_index, tag, value as count,
                    value as item_total, 1 as position from marts.item_tags where false;
                create table marts.shelves as select dataset, tag, 1 as shelf_rank
                    from marts.shelf_counts;
            """)


def build_item_table():
    """Item i has genre i % 4. Items 0, 4, 8 are one trilogy, 1, 5, 9 another, and so on to 35."""
    index = np.arange(N_ITEMS)
    in_series = index < 36
    series = [f"Saga {i // 12 * 4 + i % 4}" if i < 36 else None for i in index]
    return pd.DataFrame(
        {
            "item_id": [f"b{i}" for i in index],
            "item_index": index,
            "title": [f"{GENRES[i % 4]} Tale {i}" for i in index],
            "creator": [f"Author {i // 12 * 4 + i % 4}" for i in index],
            "year": 1900 + index // 2,
            "genres": [[GENRES[i % 4]] for i in index],
            "series": series,
            "series_position": np.where(in_series, index % 12 // 4 + 1, np.nan),
            "is_box_set": index == BOX_SET,
            "is_adult": index == ADULT,
        }
    )


@cache
def generate_dataset(n_users=300, seed=0, selection_strength=2):
    """The summary holds the true parameters, so no sampler runs. Mysteries are the best genre."""
    rng = np.random.default_rng(seed)
    genres = np.eye(4)[np.arange(N_ITEMS) % 4]
    quality = rng.normal(0, 0.4, N_ITEMS) + genres @ [-0.2, -0.2, 0.6, -0.2]
    item_factors, user_factors = rng.normal(0, 0.4, (N_ITEMS, 2)), rng.normal(0, 1, (n_users, 2))
    leniency, genre_weights = rng.normal(0, 0.5, n_users), rng.normal(0, 0.6, (n_users, 4))
    selection_scores = (
        rng.normal(0, 0.8, N_ITEMS)
        + selection_strength * genre_weights @ genres.T
        + rng.gumbel(size=(n_users, N_ITEMS))
    )
    selection_scores[:, -N_UNRATED:] = -np.inf
    users, items = np.nonzero(
        (-selection_scores).argsort().argsort() < rng.integers(15, 70, (n_users, 1))
    )
    rated = np.bincount(items, minlength=N_ITEMS) > 0
    summary = LatentSummary(
        cutpoints=CUTPOINTS,
        item_effects=quality * rated,
        item_effect_sds=np.where(rated, 0.05, 0.5),
        item_log_spreads=np.zeros(N_ITEMS),
        item_factors=item_factors * rated[:, None],
        item_factor_variances=np.tile(np.where(rated, 0.002, 0.16)[:, None], 2),
        user_effects=leniency,
        user_log_spreads=np.zeros(n_users),
        user_cutpoints=np.tile(CUTPOINTS, (n_users, 1)),
        user_factors=user_factors,
        user_covariance=np.diag([0.25, 1.0, 1.0]),
    )
    # The genres are further factors, which the summary omits.
    truth = replace(
        summary,
        item_factors=np.hstack([item_factors, genres]),
        user_factors=np.hstack([user_factors, genre_weights]),
    )
    levels = compute_levels(truth, users, items, rng.normal(size=len(users)))
    table = build_item_table()
    ratings = Ratings(
        users.astype(np.int32),
        items.astype(np.int32),
        levels.astype(np.int8),
        np.array([f"member-{user}" for user in range(n_users)], object),
        table["item_id"].to_numpy(object),
        np.arange(1.0, 6),
    )
    names = [genre.lower() for genre in GENRES]
    content = Embedding.from_scores(genres, names, np.ones(N_ITEMS, bool), "genres")
    return SyntheticDataset(ratings, summary, content, table)


@cache
def get_recommender():
    return generate_dataset().get_training_data().recommender
