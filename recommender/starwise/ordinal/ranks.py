"""Ranks with intervals, from draws of each item's expected rating. Rank 1 is the best."""

from typing import TYPE_CHECKING, Any

import numpy as np

from starwise.core.arrays import Floats, Ids, Ints

if TYPE_CHECKING:
    import pandas as pd

INTERVAL_QUANTILES = (0.05, 0.95)
TOP_K = 10


def compute_rank_draws(scores: Floats) -> Ints:
    """Return the draws x items ranks of `scores`. Ties, as under `pooled`, are broken randomly."""
    n_items = scores.shape[1]
    rng, positions = np.random.default_rng(0), np.arange(1, n_items + 1, dtype=np.int32)
    ranks = np.empty(scores.shape, np.int32)
    for draw, row in zip(scores, ranks, strict=True):
        shuffled = rng.permutation(n_items)
        row[shuffled[np.argsort(-draw[shuffled])]] = positions
    return ranks


def compute_rank_columns(scores: Floats) -> dict[str, Any]:
    """Return `rank`, `rank_low`, `rank_high` and `p_top_10` from draws x items `scores`.

    `rank` orders the posterior means. The interval holds the central 90% of an item's ranks,
    shifted where needed to contain `rank`: among many rarely rated items, some outrank a
    well-estimated item in nearly every draw.
    """
    ranks = compute_rank_draws(scores)
    point_ranks = np.empty(scores.shape[1], np.int32)
    point_ranks[np.argsort(-scores.mean(axis=0, dtype=float), kind="stable")] = (
        np.arange(len(point_ranks)) + 1
    )
    in_top = (ranks <= TOP_K).mean(axis=0)
    ordered = np.sort(np.ascontiguousarray(ranks.T), axis=1)
    first, last = (round(quantile * (len(ranks) - 1)) for quantile in INTERVAL_QUANTILES)
    shift = np.clip(
        0, (ranks < point_ranks).sum(axis=0) - last, (ranks <= point_ranks).sum(axis=0) - 1 - first
    )
    shift = np.clip(shift, -first, len(ranks) - 1 - last)
    low, high = (ordered[np.arange(len(point_ranks)), end + shift] for end in (first, last))
    return {
        "rank": point_ranks,
        "rank_low": np.minimum(low, point_ranks),
        "rank_high": np.maximum(high, point_ranks),
        "p_top_10": in_top,
    }


def build_rank_table(
    item_ids: Ids,
    *,
    n_ratings: Ints,
    mean_ratings: Floats,
    latents: Floats,
    spreads: Floats,
    expected_ratings: Floats,
) -> pd.DataFrame:
    """Return one row per item, best first. `latents` and `expected_ratings` are draws x items."""
    import pandas as pd

    means = pd.Series(mean_ratings)
    columns = {
        "item_id": item_ids,
        "n_ratings": n_ratings,
        "mean_rating": means,
        "mean_rank": means.round(9).rank(method="min", ascending=False).astype(int),
        "latent_mean": latents.mean(axis=0, dtype=float),
        "latent_sd": latents.std(axis=0, dtype=float),
        "spread": spreads,
        "expected_rating": expected_ratings.mean(axis=0, dtype=float),
    }
    table = pd.DataFrame(columns | compute_rank_columns(expected_ratings))
    return table.sort_values("rank", ignore_index=True)


def compute_star_scale(
    cutpoints: Floats, scale: Floats, level_counts: Ints | Floats
) -> tuple[Floats, Floats]:
    """Return the intercept and slope from latents to rating units, per set of `cutpoints`.

    They pin the outer cutpoints (along the last axis) midway between the outer pairs of levels. If
    no inner level is used, as with two levels, only one cutpoint is identified, and the noise
    remains the unit.
    """
    first, last = scale[:2].mean(), scale[-2:].mean()
    low, high = cutpoints[..., 0], cutpoints[..., -1]
    slope = (last - first) / (high - low) if level_counts[1:-1].any() else np.ones_like(low)
    return (first + last - slope * (low + high)) / 2, slope
