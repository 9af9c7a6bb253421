"""The top 10 for every user, on simulated factors: Starwise's kernel against implicit's."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.harness import Measurement, measure_seconds
from starwise.core.arrays import Floats, Ints
from starwise.core.jit import get_thread_count, map_in_threads
from starwise.taste.batch import USER_BATCH_SIZE
from starwise.taste.top_n import select_top_columns

DIMENSIONS = 128
HISTORY_LENGTH = 150


def select_with_starwise(users: Floats, items: Floats, seen: sparse.csr_matrix) -> Ints:
    """Multiply, mask and select, as `Recommender.retrieve_and_score` and implicit both do."""

    def select_batch(start: int) -> Ints:
        rows = slice(start, start + USER_BATCH_SIZE)
        scores = users[rows] @ items.T
        scores[seen[rows].nonzero()] = -np.inf
        return select_top_columns(scores, 10)

    with threadpool_limits(1):
        return np.vstack(map_in_threads(select_batch, range(0, len(users), USER_BATCH_SIZE)))


def select_with_implicit(
    users: Floats, items: Floats, seen: sparse.csr_matrix, blas_threads: int
) -> Ints:
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1):
        model = AlternatingLeastSquares(DIMENSIONS, num_threads=get_thread_count())
    model.user_factors, model.item_factors = users, items
    with threadpool_limits(blas_threads, "blas"):
        return model.recommend(np.arange(len(users)), seen, N=10)[0]


def measure(data: Path | None, quick: bool = False) -> list[Measurement]:
    rng, rows = np.random.default_rng(0), []
    for n_users, n_items in [(200, 2_000)] if quick else [(30_000, 17_500), (10_000, 62_000)]:
        users = rng.standard_normal((n_users, DIMENSIONS), np.float32)
        items = rng.standard_normal((n_items, DIMENSIONS), np.float32)
        seen = sparse.random(n_users, n_items, HISTORY_LENGTH / n_items, "csr", np.float32, rng)
        run_starwise = partial(select_with_starwise, users, items, seen)
        peer_runs = [
            partial(select_with_implicit, users, items, seen, n) for n in {1, get_thread_count()}
        ]
        assert (run_starwise() == peer_runs[0]()).mean() > 0.999
        label = f"top 10 of {n_items:,} items for {n_users:,} users, {DIMENSIONS} dimensions"
        best = min(measure_seconds(peer, 2) for peer in peer_runs)
        rows.append(
            Measurement(
                label,
                "s",
                measure_seconds(run_starwise, 2),
                "implicit recommend",
                best,
                "no slower",
            )
        )
    return rows
