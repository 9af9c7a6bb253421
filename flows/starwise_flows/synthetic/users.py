"""Synthetic users: their true parameters, and which items they select.

The ratings come from `starwise.ordinal.simulate` with a probit link. The latent mean is quality +
leniency + user factors @ item factors, and all users share the cutpoints.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from starwise.core.arrays import Floats, Ints
from starwise.ordinal.simulate import compute_levels, level_probabilities
from starwise.ordinal.summary import LatentSummary
from starwise_flows.synthetic.config import SimulationConfig
from starwise_flows.synthetic.domains import Domain
from starwise_flows.synthetic.items import FIRST_ITEM_ID, QUALITY_SD, SyntheticItems

LENIENCY_SD = 0.55
_FACTOR_SD = 0.6
_CLUSTER_COUNT = 48
_ROW_BATCH_SIZE = 1_000_000
_YEAR_SECONDS = 365 * 86_400
_FIRST_TIMESTAMP = 1_104_537_600  # 2005


@dataclass(frozen=True)
class SyntheticUsers:
    """The parameters of the rating model, `truth`, and of item selection."""

    truth: LatentSummary
    cluster: Ints  # users of one cluster select items from the same distribution
    cluster_centers: Floats  # (n_clusters, n_genres)
    n_ratings: Ints


def generate_users(
    config: SimulationConfig, domain: Domain, catalog: SyntheticItems, rng: np.random.Generator
) -> SyntheticUsers:
    """Generate `config.n_users` users, and the true parameters of their ratings of `catalog`."""
    has_factors = float(config.structure == "factor")
    centers = rng.standard_normal((_CLUSTER_COUNT, len(domain.genres)))
    centers -= centers.mean(axis=0)
    cluster = rng.integers(_CLUSTER_COUNT, size=config.n_users)
    deviations = rng.standard_normal((config.n_users, len(domain.genres)))
    latent_sd = np.sqrt(1 + QUALITY_SD**2 + LENIENCY_SD**2 + has_factors * _FACTOR_SD**2)
    # Users select items that they like, which raises the mean observed latent.
    selection_bias = 0.1 + 0.35 * has_factors
    cutpoints = selection_bias + latent_sd * ndtri(np.cumsum(domain.level_fractions)[:-1])
    truth = LatentSummary(
        cutpoints=cutpoints,
        item_effects=catalog.quality,
        item_effect_sds=np.zeros(config.n_items),
        item_log_spreads=catalog.log_spreads,
        item_factors=catalog.factors,
        item_factor_variances=np.zeros_like(catalog.factors),
        user_effects=LENIENCY_SD * rng.standard_normal(config.n_users),
        user_log_spreads=0.25 * has_factors * rng.standard_normal(config.n_users),
        user_cutpoints=np.broadcast_to(cutpoints, (config.n_users, len(cutpoints))),
        user_factors=has_factors * _FACTOR_SD * (0.8 * centers[cluster] + 0.6 * deviations),
        user_covariance=np.diag(
            [LENIENCY_SD**2] + [has_factors * _FACTOR_SD**2] * deviations.shape[1]
        ),
    )
    return SyntheticUsers(truth, cluster, centers, _draw_rating_counts(config, domain, rng))


def draw_interactions(
    catalog: SyntheticItems,
    population: SyntheticUsers,
    unrated_fraction: float,
    rng: np.random.Generator,
) -> Iterator[pd.DataFrame]:
    """Yield complete user histories in frames of about a million rows.

    The columns are user_id, item_id, time and level. Each user has `unrated_fraction` additional
    rows per rating, with level -1.
    """
    n_items = len(catalog.items)
    n_rows = np.minimum(
        (population.n_ratings * (1 + unrated_fraction)).astype(int), n_items * 5 // 6
    )
    n_rows = np.maximum(n_rows, population.n_ratings)
    weights = catalog.popularity * np.exp(1.2 * population.cluster_centers @ catalog.factors.T)
    item_cdfs = np.cumsum(weights / weights.sum(axis=1, keepdims=True), axis=1)
    batch = np.cumsum(n_rows) // _ROW_BATCH_SIZE
    for batch_users in np.split(np.arange(len(batch)), np.flatnonzero(np.diff(batch)) + 1):
        counts = n_rows[batch_users]
        items = _select_items(
            item_cdfs, population.cluster[batch_users], counts, catalog.next_volume, rng
        )
        users = np.repeat(batch_users, counts)
        errors = rng.standard_normal(len(users))
        levels = compute_levels(population.truth, users, items, errors).astype(np.int8)
        history_index = np.arange(len(users)) - np.repeat(np.cumsum(counts) - counts, counts)
        levels[history_index >= population.n_ratings[users]] = -1
        start_times = np.repeat(rng.uniform(0, 12 * _YEAR_SECONDS, len(batch_users)), counts)
        times = _FIRST_TIMESTAMP + start_times + rng.uniform(0, 3 * _YEAR_SECONDS, len(users))
        columns = {"user_id": users + 1, "item_id": items + FIRST_ITEM_ID, "time": times}
        yield pd.DataFrame(columns).astype("int32").assign(level=levels)


def estimate_level_probabilities(truth: LatentSummary, rng: np.random.Generator) -> Floats:
    """Return each item's level probabilities for a random user, shape (n_items, n_levels).

    Leniency is integrated exactly, and the other user parameters by 200 Monte Carlo draws.
    """
    users = rng.integers(len(truth.user_effects), size=100)
    total = np.zeros((len(truth.item_effects), len(truth.cutpoints) + 1))
    for user in users:
        interactions = truth.item_factors @ truth.user_factors[user]
        sd = np.hypot(np.exp(truth.item_log_spreads + truth.user_log_spreads[user]), LENIENCY_SD)
        # Antithetic pairs, so that the draws favor no genre.
        for sign in (1, -1):
            mean = truth.item_effects + sign * interactions
            total += level_probabilities(truth.cutpoints, mean, sd)
    return total / (2 * len(users))


def _draw_rating_counts(config: SimulationConfig, domain: Domain, rng: np.random.Generator) -> Ints:
    """Draw log-normal rating counts per user that sum to exactly `config.n_ratings`."""
    weights = rng.lognormal(0, domain.log_activity_sd, config.n_users)
    counts = np.full(config.n_users, max(1, min(20, config.n_ratings // config.n_users // 3)))
    while remaining := config.n_ratings - counts.sum():
        open_weights = weights * (counts < config.max_user_ratings)
        extra = rng.multinomial(remaining, open_weights / open_weights.sum())
        counts = np.minimum(counts + extra, config.max_user_ratings)
    return counts


def _select_items(
    item_cdfs: Floats, clusters: Ints, counts: Ints, next_volume: Ints, rng: np.random.Generator
) -> Ints:
    """Draw `counts` distinct items per user by rejection, and return them in user order."""
    n_items = item_cdfs.shape[1]
    finished, pairs = [], np.empty(0, dtype=np.int64)
    missing, uniform_fraction = counts, 0.02
    while missing.any():
        users = np.repeat(np.arange(len(counts)), (1.4 * missing).astype(int) + 3 * (missing > 0))
        items = _draw_candidates(item_cdfs, clusters[users], uniform_fraction, rng)
        # A user who selects a volume often selects the next one too.
        continues_series = (users[1:] == users[:-1]) & (rng.random(len(users) - 1) < 0.6)
        for _ in range(3):
            next_items = next_volume[items[:-1]]
            items[1:] = np.where(continues_series & (next_items >= 0), next_items, items[1:])
        pairs = np.concatenate([pairs, users * n_items + items])
        pairs = pairs[np.sort(np.unique(pairs, return_index=True)[1])]
        pairs = pairs[np.argsort(pairs // n_items, kind="stable")]
        pair_users = pairs // n_items
        distinct_counts = np.bincount(pair_users, minlength=len(counts))
        is_retained = (
            np.arange(len(pairs)) - (np.cumsum(distinct_counts) - distinct_counts)[pair_users]
            < counts[pair_users]
        )
        missing = np.where(missing > 0, np.maximum(counts - distinct_counts, 0), 0)
        finished.append(pairs[is_retained & (missing[pair_users] == 0)])
        pairs = pairs[missing[pair_users] > 0]
        uniform_fraction = min(1.0, 2 * uniform_fraction)  # heavy users exhaust the popular items
    pairs = np.concatenate(finished)
    return np.asarray(pairs[np.argsort(pairs // n_items, kind="stable")] % n_items)


def _draw_candidates(
    item_cdfs: Floats, clusters: Ints, uniform_fraction: float, rng: np.random.Generator
) -> Ints:
    """Draw from each cluster's row of `item_cdfs`, or with `uniform_fraction` uniformly."""
    n_items = item_cdfs.shape[1]
    items = rng.integers(n_items, size=len(clusters))
    is_drawn = rng.random(len(clusters)) >= uniform_fraction
    for cluster, cdf in enumerate(item_cdfs):
        rows = np.flatnonzero(is_drawn & (clusters == cluster))
        items[rows] = np.searchsorted(cdf[:-1], rng.random(len(rows)))
    return items
