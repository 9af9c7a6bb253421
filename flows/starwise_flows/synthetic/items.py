"""Synthetic items: their true parameters, popularity and metadata."""

from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
import pandas as pd

from starwise.core.arrays import Floats, Ids, Ints
from starwise_flows.synthetic.config import SimulationConfig
from starwise_flows.synthetic.domains import Domain

QUALITY_SD = 0.42
# Above every real MyAnimeList and MovieLens id, so that no real export matches a synthetic item.
FIRST_ITEM_ID = 1_000_001
_ADJECTIVES = """Amber Ashen Bitter Broken Burning Copper Crimson Crooked Distant Drowned Endless
    Frozen Gentle Gilded Hidden Hollow Iron Last Lonely Midnight Narrow Paper Patient Quiet Restless
    Salt Scarlet Secret Silent Silver Sleeping Stolen Velvet Wandering Winter"""
_NOUNS = """Anchor Archive Bridge Carnival Citadel Compass Courier Crown Engine Ferry Forest Garden
    Harbour Heir Island Lantern Letter Lighthouse Meadow Mirror Mountain Orchard Pilgrim Promise
    River Sailor Signal Sparrow Station Summer Tailor Tide Tower Valley Voyage Witness"""
_SYLLABLES = "ba del fen gor hal ist jun kel lor mar nev os pel quin ras sol tor ul ven wick"


@dataclass(frozen=True)
class SyntheticItems:
    """The item metadata, and arrays by item index."""

    items: pd.DataFrame  # item_id, name, volume (0 outside a series), creator, year, genres
    quality: Floats
    log_spreads: Floats
    factors: Floats  # (n_items, n_genres)
    popularity: Floats
    next_volume: Ints  # the index of the next item in the series, or -1


def generate_items(
    config: SimulationConfig, domain: Domain, rng: np.random.Generator
) -> SyntheticItems:
    """Generate `config.n_items` items in works: single items, or series of similar ones."""
    lengths = np.where(rng.random(config.n_items) < 0.12, rng.integers(2, 6, config.n_items), 1)
    work = np.repeat(np.arange(config.n_items), lengths)[: config.n_items]
    volume = np.arange(config.n_items) - np.searchsorted(work, work) + 1
    n_works = work[-1] + 1
    in_series = np.bincount(work)[work] > 1

    has_genre = _draw_genres(n_works, len(domain.genres), rng)
    factors = has_genre / np.sqrt(has_genre.sum(axis=1, keepdims=True))
    factors = (factors + 0.12 * rng.standard_normal(factors.shape))[work]
    factors += 0.05 * rng.standard_normal(factors.shape)
    quality_z = 0.9 * rng.standard_normal(n_works)[work] + 0.436 * rng.standard_normal(len(work))
    # Popularity is correlated with quality, and decays along a series.
    popularity_rank = (
        (0.3 * quality_z[volume == 1] + rng.standard_normal(n_works)).argsort()[::-1].argsort()
    )
    popularity = (
        popularity_rank[work] + 10 + n_works / 300
    ) ** -domain.popularity_exponent * 0.7 ** (volume - 1)

    names = _draw_titles(n_works, rng)[work]
    creators = _draw_names(n_works // 3 + 1, rng)
    items = pd.DataFrame(
        {
            "item_id": FIRST_ITEM_ID + np.arange(config.n_items),
            "name": names,
            "volume": np.where(in_series, volume, 0),
            "creator": rng.choice(creators, n_works)[work],
            "year": (2012 - rng.exponential(14, n_works).clip(0, 90).astype(int))[work] + volume,
            "genres": ["|".join(np.compress(row, domain.genres)) for row in has_genre[work]],
        }
    )
    log_spreads = 0.12 * (config.structure == "factor") * rng.standard_normal(len(work))
    has_next = np.append(work[1:] == work[:-1], False)
    next_volume = np.where(has_next, np.arange(1, config.n_items + 1), -1)
    return SyntheticItems(
        items,
        QUALITY_SD * quality_z,
        log_spreads,
        factors - factors.mean(axis=0),
        popularity / popularity.sum(),
        next_volume,
    )


def _draw_genres(n_works: int, n_genres: int, rng: np.random.Generator) -> Floats:
    """Return an (n_works, n_genres) indicator of 1 to 3 genres, earlier ones more frequent."""
    logits = rng.gumbel(size=(n_works, n_genres)) - 0.1 * np.arange(n_genres)
    ranks = (-logits).argsort(axis=1).argsort(axis=1)
    return np.asarray(ranks < rng.choice([1, 2, 2, 3], (n_works, 1)), dtype=float)


def _draw_titles(n: int, rng: np.random.Generator) -> Ids:
    """Return `n` distinct titles, adding a suffix once the two-word titles are exhausted."""
    base_titles = [" ".join(words) for words in product(_ADJECTIVES.split(), _NOUNS.split())]
    rng.shuffle(base_titles)
    suffixes = ["", *(f" of {suffix}" for suffix in _build_words()[: n // len(base_titles)])]
    return np.array(
        [f"The {title}{suffix}" for suffix in suffixes for title in base_titles][:n], dtype=object
    )


def _draw_names(n: int, rng: np.random.Generator) -> list[str]:
    return [f"{first} {last}" for first, last in rng.choice(_build_words(), (n, 2))]


def _build_words() -> list[str]:
    return [f"{a}{b}".title() for a, b in permutations(_SYLLABLES.split(), 2)]
