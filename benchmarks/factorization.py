"""Time for biased matrix factorization to reach the held-out RMSE of Surprise's default SVD.

All implementations use the article's 16 factors. Each has a few settings that did best in a wider
grid, and is timed with the fastest of them at the fewest epochs that reach the target. The peers'
times exclude converting the ratings to their formats; Starwise's includes shuffling.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from tests.ordinal.real_ratings import read_real_ratings

from benchmarks.harness import Measurement, measure_seconds
from starwise.core.arrays import Floats
from starwise.core.jit import get_thread_count
from starwise.data.ratings import Ratings
from starwise.embeddings.factorization import fit_factorization
from starwise.embeddings.settings import FactorizationSettings

FACTORS = 16
EPOCHS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20)


@dataclass(frozen=True)
class Implementation:
    fit: Callable[..., Any]  # takes a number of epochs, then one of `settings`
    predict: Callable[[Any], Floats]
    settings: list[tuple[Any, ...]]


def build_starwise_sgd(train: Ratings, test: Ratings) -> Implementation:
    def fit(epochs: int, rate: float, penalty: float) -> Any:
        settings = FactorizationSettings(FACTORS, epochs, rate, 0.05, 0.05, penalty, penalty)
        return fit_factorization(train, settings)

    settings = [(0.002, 0.1), (0.02, 0.06)]
    return Implementation(fit, lambda model: model.predict(test.users, test.items), settings)


def build_surprise_svd(train: Ratings, test: Ratings) -> Implementation:
    from surprise import SVD, Dataset, Reader

    frame = pd.DataFrame({"user": train.users, "item": train.items, "rating": train.values})
    reader = Reader(rating_scale=tuple(train.scale[[0, -1]]))
    trainset = Dataset.load_from_df(frame, reader).build_full_trainset()
    pairs = list(zip(test.users.tolist(), test.items.tolist(), strict=True))

    def fit(
        epochs: int, rate: float, penalty: float, initial_sd: float, factors: int = FACTORS
    ) -> Any:
        options = {
            "lr_all": rate,
            "reg_all": penalty,
            "init_std_dev": initial_sd,
            "random_state": 0,
        }
        return SVD(n_factors=factors, n_epochs=epochs, **options).fit(trainset)

    settings = [(0.02, 0.02, 0.02), (0.028, 0.002, 0.04)]
    return Implementation(
        fit, lambda model: np.array([model.predict(*p).est for p in pairs]), settings
    )


def build_cmfrec_als(train: Ratings, test: Ratings) -> Implementation:
    from cmfrec import CMF

    entries = (train.values.astype(np.float32), (train.users, train.items))
    matrix = sparse.coo_matrix(entries, shape=(train.n_users, train.n_items))

    def fit(epochs: int, penalty: float, bias_penalty: float, steps: int) -> Any:
        return CMF(
            k=FACTORS,
            lambda_=np.array([bias_penalty] * 2 + [penalty] * 4, np.float32),
            niter=epochs,
            max_cg_steps=steps,
            finalize_chol=False,
            precompute_for_predictions=False,
            nthreads=get_thread_count(),
        ).fit(matrix)

    settings = [(14, 5, 1), (10, 5, 2)]
    return Implementation(fit, lambda model: model.predict(test.users, test.items), settings)


def compute_rmse(predicted: Floats, test: Ratings) -> float:
    return float(np.sqrt(np.mean((predicted.clip(*test.scale[[0, -1]]) - test.values) ** 2)))


def measure_time_to_target(target: float, implementation: Implementation, test: Ratings) -> float:
    times = [np.inf]
    limit = max(EPOCHS)
    for settings in implementation.settings:
        for epochs in (count for count in EPOCHS if count <= limit):
            fit = partial(implementation.fit, epochs, *settings)
            if compute_rmse(implementation.predict(fit()), test) <= target:
                times.append(measure_seconds(fit, repeats=3))
                limit = min(limit, 2 * epochs)
                break
    return min(times)


def benchmark_dataset(name: str, ratings: Ratings) -> list[Measurement]:
    is_test = np.random.default_rng(0).random(len(ratings)) < 0.1
    train, test = ratings.subset(~is_test), ratings.subset(is_test)
    surprise = build_surprise_svd(train, test)
    with_defaults = surprise.fit(20, 0.005, 0.02, 0.1, factors=100)
    target = compute_rmse(surprise.predict(with_defaults), test)
    label = f"biased factorization, {name}: time to reach RMSE {target:.3f}"
    starwise_time = measure_time_to_target(target, build_starwise_sgd(train, test), test)
    peers = [
        ("Surprise", surprise, "5 times"),
        ("cmfrec", build_cmfrec_als(train, test), "2 times"),
    ]
    return [
        Measurement(
            label,
            "s",
            starwise_time,
            peer_name,
            measure_time_to_target(target, peer, test),
            target_speedup,
        )
        for peer_name, peer, target_speedup in peers
    ]


def measure(data: Path | None, quick: bool = False) -> list[Measurement]:
    if data is None:
        return []
    if quick:
        return benchmark_dataset(
            "part of movies", read_real_ratings(data, "movies").subset(np.arange(10_000))
        )
    return [
        row
        for name in ("books", "anime-2017")
        for row in benchmark_dataset(name, read_real_ratings(data, name))
    ]
