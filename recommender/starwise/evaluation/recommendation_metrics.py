"""Per-user ranking metrics, and confidence intervals for their means over users."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from starwise.core.arrays import Floats, Ints
from starwise.evaluation.pair_accuracy import compute_pair_accuracies_by_user


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float  # of the 95% interval
    high: float
    standard_error: float
    n_users: int


def compute_pair_accuracy(scores: Floats, ratings: Floats | Ints) -> float:
    """Return the concordant fraction of differently rated pairs, or NaN. Score ties count half."""
    levels = np.unique(ratings, return_inverse=True)[1]
    accuracies = compute_pair_accuracies_by_user(
        np.asarray(scores, float), np.zeros_like(levels), levels
    )
    return float(accuracies[0]) if len(accuracies) else np.nan


def compute_ndcg(ranked_items: Ints, relevant_items: Ints, k: int = 10) -> float:
    """Return nDCG@`k` with binary relevance, or NaN if `relevant_items` is empty."""
    if not len(relevant_items):
        return np.nan
    discounts, hits = 1 / np.log2(np.arange(2, k + 2)), np.isin(ranked_items[:k], relevant_items)
    return float(discounts[: len(hits)] @ hits / discounts[: len(relevant_items)].sum())


def compute_recall(ranked_items: Ints, relevant_items: Ints) -> float:
    """Return the fraction of `relevant_items` in `ranked_items`, or NaN if there are none."""
    return float(np.isin(relevant_items, ranked_items).mean()) if len(relevant_items) else np.nan


def compute_overlaps(lists: list[Ints]) -> Floats:
    """Return for each of `lists` the mean fraction of its items that another list contains."""
    counts = np.bincount(np.concatenate(lists))
    shared_counts = [(counts[items] - 1).mean() if len(items) else np.nan for items in lists]
    return np.asarray(np.array(shared_counts) / max(len(lists) - 1, 1))


def estimate_mean(values: Floats, error_factor: float = 1.0) -> Estimate:
    """Return the mean of the non-NaN `values`. `error_factor` scales its standard error."""
    values = values[~np.isnan(values)]
    n = len(values)
    if n < 2:
        return Estimate(float(values[0]) if n else np.nan, np.nan, np.nan, np.nan, n)
    error = error_factor * float(values.std(ddof=1) / np.sqrt(n))
    return _build_t_interval(float(values.mean()), error, n)


def estimate_coverage(lists: list[Ints], n_items: int) -> Estimate:
    """Return the fraction of `n_items` in any of `lists`, with a jackknife interval over users."""
    counts, n = np.bincount(np.concatenate(lists)), len(lists)
    unique_fractions = np.array([(counts[items] == 1).sum() for items in lists]) / n_items
    error = float(np.sqrt((n - 1) * unique_fractions.var()))
    return _build_t_interval(np.count_nonzero(counts) / n_items, error, n)


def _build_t_interval(value: float, error: float, n: int) -> Estimate:
    half_width = float(stdtrit(n - 1, 0.975)) * error
    return Estimate(value, value - half_width, value + half_width, error, n)
