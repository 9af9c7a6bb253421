"""`factor` against myfm's ordered probit, both at rank 16, on a random tenth held out."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from tests.ordinal.real_ratings import read_real_ratings

from benchmarks.harness import Measurement
from starwise import OrdinalModel
from starwise.data.ratings import Ratings
from starwise.evaluation.ordinal_metrics import compute_log_scores, compute_rmse

SWEEPS = 200
MIN_LOG_SCORES = {"books": -1.085, "movies": -1.550, "anime-2017": -1.375}
PEER = "myfm"


def split_ratings(ratings: Ratings) -> tuple[Ratings, Ratings]:
    held_out = np.random.default_rng(0).random(len(ratings)) < 0.1
    return ratings.subset(~held_out), ratings.subset(held_out)


def compute_metrics(probabilities: np.ndarray, test: Ratings) -> tuple[float, float]:
    """Return the mean log score and the RMSE."""
    log_scores = compute_log_scores(probabilities, test.levels)
    return float(log_scores.mean()), compute_rmse(probabilities, test)


def run_starwise(train: Ratings, test: Ratings, **options: Any) -> tuple[float, float, float]:
    """Return the seconds to fit, the log score and the RMSE."""
    start = time.perf_counter()
    model = OrdinalModel("factor", random_state=0, **options).fit_ratings(train)
    elapsed = time.perf_counter() - start
    return elapsed, *compute_metrics(model.predict_levels(test.users, test.items), test)


def run_myfm(train: Ratings, test: Ratings, sweeps: int) -> tuple[float, float, float]:
    import myfm

    def encode_one_hot(ratings: Ratings) -> sparse.csr_matrix:
        columns = np.column_stack([ratings.users, ratings.n_users + ratings.items]).ravel()
        starts = np.arange(0, len(columns) + 1, 2)
        shape = len(ratings), ratings.n_users + ratings.n_items
        return sparse.csr_matrix((np.ones(len(columns)), columns, starts), shape)

    train = train.subset(np.lexsort((train.items, train.users)))  # which suits its memory access
    design, model = encode_one_hot(train), myfm.MyFMOrderedProbit(rank=16, random_seed=0)
    start = time.perf_counter()
    model.fit(
        design,
        train.levels,
        n_iter=sweeps,
        n_kept_samples=sweeps * 9 // 10,
        group_shapes=[train.n_users, train.n_items],
        callback=lambda *_: (False, None),
    )
    elapsed = time.perf_counter() - start
    return elapsed, *compute_metrics(model.predict_proba(encode_one_hot(test)), test)


def measure_speed(data: Path, dataset: str, sweeps: int) -> list[Measurement]:
    one_chain = {"chains": 1, "warmup": sweeps // 4, "max_draws": sweeps * 3 // 4}
    train, test = split_ratings(read_real_ratings(data, dataset))
    run_starwise(train.subset(np.arange(5000)), test, chains=1, warmup=10, max_draws=8)  # compiles
    result, peer = run_starwise(train, test, **one_chain), run_myfm(train, test, sweeps)
    label = f"{sweeps} sweeps of {dataset} ({len(train):,} real ratings, {train.n_users:,} users)"
    return [
        Measurement(label, "s", result[0], PEER, peer[0], "5 times"),
        Measurement("their log score", "", result[1], PEER, peer[1], "higher"),
    ]


def measure_accuracy(data: Path, dataset: str) -> list[Measurement]:
    train, test = split_ratings(read_real_ratings(data, dataset))
    result, peer = run_starwise(train, test), run_myfm(train, test, SWEEPS)
    return [
        Measurement(
            f"log score, {dataset}", "", result[1], PEER, peer[1], f"{MIN_LOG_SCORES[dataset]:.3f}"
        ),
        Measurement(f"RMSE, {dataset}", "", result[2], PEER, peer[2], "lower"),
    ]


def measure(data: Path, quick: bool, variant: str) -> list[Measurement]:
    if variant == "speed":
        return (
            measure_speed(data, "movies", 20)
            if quick
            else measure_speed(data, "goodbooks-kaggle", SWEEPS)
        )
    return [
        row
        for dataset in (["movies"] if quick else MIN_LOG_SCORES)
        for row in measure_accuracy(data, dataset)
    ]
