"""Top-N selection without a full sort, shared by every scorer."""

from collections.abc import Iterable, Sequence

import numpy as np

from starwise.core.arrays import Bools, Floats, Ints
from starwise.core.errors import InputError

_PARTITION_FACTOR = 16  # times `n`: the candidates that are sorted before falling back to all


def select_top_n(
    scores: Floats, candidate_mask: Bools, n: int, series: Sequence[str] | None = None
) -> list[int]:
    """Return up to `n` candidate items by descending score. Ties go to the lower index.

    Args:
        scores: One score per catalog item. An item that scores `-inf` is never selected.
        candidate_mask: Whether each catalog item may be selected.
        n: The list length.
        series: Each item's series, or "". If given, the list has at most one item per series.

    Raises:
        InputError: `n` is less than 1.
    """
    if n < 1:
        raise InputError(f"n must be at least 1; got {n}.")
    items = np.flatnonzero(candidate_mask & (scores != -np.inf))
    keys, depth = -scores[items], _PARTITION_FACTOR * n
    thresholds = [np.partition(keys, depth)[depth]] if depth < len(keys) else []
    for threshold in (*thresholds, np.inf):
        head = np.flatnonzero(keys <= threshold)
        ranked: list[int] = items[head[np.argsort(keys[head], kind="stable")]].tolist()
        top_items = ranked[:n] if series is None else deduplicate_series(ranked, series, n)
        if len(top_items) == n:
            break
    return top_items


def deduplicate_series(ranked_items: Iterable[int], series: Sequence[str], n: int) -> list[int]:
    """Return the first `n` of `ranked_items` that do not repeat a nonempty `series[item]`."""
    first_by_series: dict[str | int, int] = {}
    for item in ranked_items:
        if len(first_by_series) == n:
            break
        first_by_series.setdefault(series[item] or item, item)
    return list(first_by_series.values())


def select_top_columns(scores: Floats, n: int) -> Ints:
    """Return the columns of the `n` highest `scores` of each row, in descending score order."""
    n_rows, width = scores.shape
    n = min(n, width)
    bucket_size = int(np.sqrt(width / max(n, 1)))
    if bucket_size < 3 or n == 0:
        return _partition_and_sort(scores, n)
    # Split each row into strided buckets. The n highest scores lie in the n buckets with the
    # highest maxima, and the strided maximum is one vectorized pass.
    n_buckets = width // bucket_size
    end = bucket_size * n_buckets
    maxima = scores[:, :end].reshape(n_rows, bucket_size, n_buckets).max(axis=1)
    buckets = np.argpartition(maxima, n_buckets - n, axis=1)[:, -n:]
    bucket_columns = buckets[:, None] + n_buckets * np.arange(bucket_size)[:, None]
    remainder = np.tile(np.arange(end, width), (n_rows, 1))
    columns = np.hstack([bucket_columns.reshape(n_rows, bucket_size * n), remainder])
    top = _partition_and_sort(np.take_along_axis(scores, columns, axis=1), n)
    return np.take_along_axis(columns, top, axis=1)


def _partition_and_sort(scores: Floats, n: int) -> Ints:
    if n == 0:
        return np.empty((len(scores), 0), np.int64)
    columns = np.sort(np.argpartition(scores, scores.shape[1] - n, axis=1)[:, -n:])
    order = np.argsort(-np.take_along_axis(scores, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)
