"""Small synthetic datasets, and the marts from which the embeddings read them."""

import duckdb
import numpy as np
import pandas as pd
from tests.marts_builder import build_item_frame, build_marts, write_tables, write_tag_marts

from starwise.data.ratings import Ratings
from starwise.profiles.search_index import Item

TOPICS = [
    ("humorous-fantasy", "discworld", "wizards"),
    ("regency", "romance", "dukes"),
    ("space-opera", "aliens", "starships"),
    ("cooking", "recipes", "baking"),
]
STOP_TAGS = ("to-read", "kindle", "owned", "read-in-2015")


def generate_ratings(n_users=120, n_items=80, density=0.6, seed=0):
    """Return ratings where item i has topic i % 4, and topic 0 has the highest mean."""
    rng = np.random.default_rng(seed)
    users, items = np.nonzero(rng.random((n_users, n_items)) < density)
    preferences = rng.normal([1.0, 0, 0, -0.5], 0.7, (n_users, len(TOPICS)))
    latents = 2 + preferences[users, items % len(TOPICS)] + rng.normal(0, 0.4, len(users))
    return Ratings(
        users.astype(np.int32),
        items.astype(np.int32),
        latents.round().clip(0, 4).astype(np.int8),
        np.array([f"u{user}" for user in range(n_users)]),
        np.array([f"i{item}" for item in range(n_items)]),
        np.arange(1.0, 6),
    )


def generate_topic_tags(kind, items, seed=0):
    """Return rows of item index, kind, tag and value."""
    rng = np.random.default_rng(seed)
    rows = []
    for item in items:
        item_tags = TOPICS[item % len(TOPICS)]
        if kind == "genre":
            rows.append((item, kind, item_tags[0].title(), 1))
        elif kind == "genome":
            tags = [tag for topic in TOPICS for tag in topic]
            rows += [
                (item, kind, tag, rng.uniform(0.01, 0.2) + 0.7 * (tag in item_tags)) for tag in tags
            ]
        else:
            tags = [*item_tags, STOP_TAGS[0], rng.choice(STOP_TAGS[1:])]
            rows += [(item, kind, tag, rng.integers(150, 400)) for tag in tags]
    return rows


def write_marts(ratings, tags=(), kind="other", path=":memory:"):
    """Write the dataset `toy`, and return the open connection."""
    items = [Item(f"i{index}", index, f"Title {index}") for index in range(ratings.n_items)]
    frame = build_item_frame(items, ratings)
    connection = duckdb.connect(path)
    write_tables(connection, build_marts("toy", frame, ratings, kind=kind, is_simulated=True))
    tag_rows = pd.DataFrame(tags, columns=["item_index", "kind", "tag", "value"])
    write_tag_marts(connection, "toy", tag_rows)
    return connection
