"""Shelves and genome scores: noisy functions of the items' true factors."""

import numpy as np
import pandas as pd
from scipy.special import expit

from starwise.core.arrays import Floats, Ids
from starwise_flows.synthetic.config import SimulationConfig
from starwise_flows.synthetic.domains import Domain
from starwise_flows.synthetic.items import FIRST_ITEM_ID, SyntheticItems

_SHELVES_PER_BOOK = 100
_COMMON_SHELVES = ("to-read", "currently-reading", "favorites", "owned")
_MODIFIERS = (
    "dark epic cosy modern gritty literary witty slow-burn vintage strange tender fast-paced"
)
_CELL_BATCH_SIZE = 2_000_000


def generate_shelves(
    config: SimulationConfig, domain: Domain, catalog: SyntheticItems, rng: np.random.Generator
) -> pd.DataFrame:
    """Return item_id, tag_id, tag and count for each book's most used shelves."""
    names, loadings = _generate_vocabulary(config.n_tags - len(_COMMON_SHELVES), domain, rng)
    names = np.concatenate([_COMMON_SHELVES, names])
    loadings = np.vstack([np.zeros((len(_COMMON_SHELVES), loadings.shape[1])), loadings])
    usage = -1.1 * np.log(np.arange(1.0, len(names) + 1))
    usage[0] += 2
    shelf_count = min(_SHELVES_PER_BOOK, len(names) // 3)
    parts = []
    for books in np.array_split(
        np.arange(config.n_items), 1 + config.n_items * len(names) // _CELL_BATCH_SIZE
    ):
        logits = usage + 3.5 * catalog.factors[books] @ loadings.T
        logits += 0.8 * rng.standard_normal(logits.shape, dtype=np.float32)
        logits[:, _COMMON_SHELVES.index("favorites")] += 2 * catalog.quality[books]
        tags = np.argpartition(-logits, shelf_count, axis=1)[:, :shelf_count]
        weights = np.exp(np.take_along_axis(logits, tags, axis=1))
        readers = 20_000 + 4e4 * config.n_items * catalog.popularity[books, None]
        counts = 1 + rng.poisson(readers * weights / weights.sum(axis=1, keepdims=True))
        columns = {
            "item_id": np.repeat(books + FIRST_ITEM_ID, shelf_count),
            "tag_id": tags.ravel(),
            "count": counts.ravel(),
        }
        parts.append(pd.DataFrame(columns))
    shelves = pd.concat(parts, ignore_index=True)
    return shelves.assign(tag=names[shelves["tag_id"].to_numpy()])


def generate_genome(
    config: SimulationConfig, domain: Domain, catalog: SyntheticItems, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tags (tag_id, tag), and the popular films' scores (item_id, tag_id, relevance)."""
    names, loadings = _generate_vocabulary(config.n_tags, domain, rng)
    films = np.sort(np.argsort(-catalog.popularity)[: config.n_genome_items])
    logits = 4 * catalog.factors[films] @ loadings.T + rng.normal(-2, 0.5, len(names))
    logits += np.outer(catalog.quality[films], rng.normal(0, 0.4, len(names)))
    # Real genomes have many weak themes beside the genres.
    logits += rng.standard_normal((len(films), 40)) @ rng.normal(0, 0.08, (40, len(names)))
    logits += 0.4 * rng.standard_normal(logits.shape, dtype=np.float32)
    tag_ids = np.arange(1, len(names) + 1, dtype=np.int32)
    scores = {
        "item_id": np.repeat(films.astype(np.int32) + FIRST_ITEM_ID, len(names)),
        "tag_id": np.tile(tag_ids, len(films)),
        "relevance": expit(logits).round(5).ravel(),
    }
    return pd.DataFrame({"tag_id": tag_ids, "tag": names}), pd.DataFrame(scores, copy=False)


def _generate_vocabulary(
    n_tags: int, domain: Domain, rng: np.random.Generator
) -> tuple[Ids, Floats]:
    """Return tag names, each a genre with an optional modifier, and their factor loadings."""
    genres = [genre.lower().replace(" ", "-") for genre in domain.genres]
    prefixes = ["", *(f"{modifier}-" for modifier in _MODIFIERS.split())]
    base_names = [modifier + genre for modifier in prefixes for genre in genres]
    names = [
        base_names[n % len(base_names)]
        + (f"-{n // len(base_names) + 1}" if n >= len(base_names) else "")
        for n in range(n_tags)
    ]
    loadings = 0.25 * rng.standard_normal((n_tags, len(genres)))
    loadings[: len(genres)] = 0
    loadings[np.arange(n_tags), np.arange(n_tags) % len(genres)] = 1
    return np.array(names, dtype=object), loadings
