"""The Gibbs sampler against Stan as the article wrote it: one categorical term for each rating."""

import resource
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tests.ordinal.real_ratings import read_ratings_csv, read_top_books

from benchmarks.harness import Measurement, measure_seconds
from benchmarks.samplers import UNIT, compute_bulk_ess, measure_gibbs_rates
from starwise import OrdinalModel
from starwise.data.ratings import Ratings
from starwise.reference.ordinal_models import sample_reference_program
from starwise_flows.synthetic.config import build_simulation_config
from starwise_flows.synthetic.writer import write_release

PROGRAM = "hierarchical_ordinal_by_rating"
GRADIENTS = 600


def measure_median_item(ratings: Ratings, draws: int) -> Measurement:
    fit = sample_reference_program(PROGRAM, ratings, chains=1, warmup=150, draws=draws, seed=0)
    peer = np.median(compute_bulk_ess(fit.draws["item_mean"][0])) / fit.cpu_seconds
    label = "median item, real top-100 books"
    return Measurement(
        label, UNIT, measure_gibbs_rates(ratings)[1], "Stan as published", peer, "2,000 times", True
    )


def measure_gradient_seconds(ratings: Ratings) -> float:
    """Time one gradient as the difference of two short fixed-step runs, which cancels setup."""
    options: dict[str, Any] = {
        "chains": 1,
        "warmup": 0,
        "seed": 0,
        "adapt_engaged": False,
        "step_size": 1e-6,
    }
    short, long = (
        sample_reference_program(PROGRAM, ratings, draws=2, max_treedepth=depth, **options)
        for depth in (2, 6)
    )
    return (long.cpu_seconds - short.cpu_seconds) / (long.gradient_count - short.gradient_count)


def measure_converged_fit(n_ratings: int) -> list[Measurement]:
    with TemporaryDirectory() as directory:
        write_release(
            build_simulation_config("books", n_ratings=n_ratings), Path(directory) / "books"
        )
        file = Path(directory) / "books" / "ratings.csv"
        ratings = read_ratings_csv(file, "user_id", "book_id", np.arange(1.0, 6))
    model = OrdinalModel(random_state=0)
    fit_seconds = measure_seconds(lambda: model.fit_ratings(ratings).ranks())
    assert model.converged_
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    sample = ratings.subset(np.random.default_rng(0).permutation(n_ratings)[:200_000])
    label = f"converged fit and ranks of {n_ratings:,} simulated ratings"
    peer = f"{GRADIENTS} gradients of Stan as published, on {len(sample):,} ratings"
    return [
        Measurement(
            label, "s", fit_seconds, peer, GRADIENTS * measure_gradient_seconds(sample), "less time"
        ),
        Measurement("its peak memory, the simulation's included", "GB", peak, target="under 3 GB"),
    ]


def measure(data: Path, quick: bool, variant: str) -> list[Measurement]:
    if variant == "millions":
        return measure_converged_fit(30_000 if quick else 5_976_479)
    ratings = read_top_books(data)
    return [measure_median_item(ratings.subset(ratings.users < 30) if quick else ratings, 150)]
