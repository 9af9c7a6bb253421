"""Biased matrix factorization with separate penalties on both sides' biases and factors."""

from dataclasses import dataclass

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.core.errors import InsufficientDataError
from starwise.core.jit import map_in_threads
from starwise.data.ratings import Ratings
from starwise.embeddings.settings import PENALTY_NAMES, FactorizationSettings
from starwise.embeddings.sgd_kernels import refit_biases, run_sgd_epoch, shuffle_into_blocks

_REFERENCE_RANGE = 9.0  # ratings are rescaled to the range of 1 to 10, so settings transfer
_BLOCK_SIZE = 60_000
_MAX_STRATA = 16
_INITIAL_SD = 0.1
_BIAS_DAMPING = 5.0


@dataclass(frozen=True)
class FactorizationModel:
    """Predicts `mean + unit * (user bias + item bias + user factors @ item factors)`."""

    mean: float
    unit: float
    user_biases: Floats
    item_biases: Floats
    user_factors: Floats
    item_factors: Floats

    def predict(self, users: Ints, items: Ints) -> Floats:
        """Return the unclipped predicted rating of each pair of `users` and `items`."""
        interactions = np.einsum("rf,rf->r", self.user_factors[users], self.item_factors[items])
        offsets = self.user_biases[users] + self.item_biases[items] + interactions
        return np.asarray(self.mean + self.unit * offsets)

    def compute_rmse(self, ratings: Ratings) -> float:
        """Return the RMSE on `ratings`, with predictions clipped to the scale."""
        predicted = self.predict(ratings.users, ratings.items).clip(*ratings.scale[[0, -1]])
        return float(np.sqrt(np.mean((predicted - ratings.values) ** 2)))


def fit_factorization(
    ratings: Ratings, settings: FactorizationSettings, seed: int = 0, threads: int | None = None
) -> FactorizationModel:
    """Fit `ratings` by stratified SGD (Gemulla et al., 2011).

    Users and items are partitioned into strata. Blocks on one diagonal of that grid share no
    parameter and run in parallel, so the result depends on `seed` and not on `threads`.

    Raises:
        InsufficientDataError: `ratings` is empty, or SGD diverged.
    """
    if len(ratings) == 0:
        raise InsufficientDataError("Matrix factorization needs at least one rating; got 0.")
    rng = np.random.default_rng(seed)
    user_counts = np.bincount(ratings.users, minlength=ratings.n_users)
    item_counts = np.bincount(ratings.items, minlength=ratings.n_items)
    model, targets = _initialize_model(ratings, user_counts, item_counts, settings.factors, rng)
    diagonals = _split_diagonals(ratings, user_counts, item_counts, rng)
    parameters = (model.user_biases, model.item_biases, model.user_factors, model.item_factors)
    rate = np.float32(settings.learning_rate)
    decays = 1 - rate * np.array([getattr(settings, name) for name in PENALTY_NAMES], np.float32)

    def update_block(block: tuple[Ints, Ints, Ints]) -> None:
        run_sgd_epoch(*block, targets, *parameters, rate, decays)

    for _ in range(settings.epochs):
        for diagonal in rng.permutation(len(diagonals)):
            map_in_threads(update_block, diagonals[diagonal], threads if len(diagonals) > 1 else 1)
    if not all(np.isfinite(values).all() for values in parameters):
        raise InsufficientDataError(
            f"SGD diverged with learning_rate={settings.learning_rate}; lower it."
        )
    return model


def _initialize_model(
    ratings: Ratings, user_counts: Ints, item_counts: Ints, factors: int, rng: np.random.Generator
) -> tuple[FactorizationModel, Floats]:
    """Return a model of damped mean biases and small random factors, and each level's target."""

    def draw_factors(counts: Ints) -> Floats:
        uniform = rng.random((len(counts), factors), np.float32)
        uniform -= 0.5
        uniform *= _INITIAL_SD * 12**0.5
        uniform[counts == 0] = 0
        return uniform

    mean = float(np.bincount(ratings.levels, minlength=ratings.n_levels) @ ratings.scale)
    mean /= len(ratings)
    unit = float(np.ptp(ratings.scale)) / _REFERENCE_RANGE or 1.0
    targets = ((ratings.scale - mean) / unit).astype(np.float32)
    user_biases = np.zeros(ratings.n_users, np.float32)
    item_biases = np.zeros(ratings.n_items, np.float32)
    users, items, levels = ratings.users, ratings.items, ratings.levels
    for _ in range(2):
        refit_biases(
            users, items, levels, targets, item_biases, user_counts + _BIAS_DAMPING, user_biases
        )
        refit_biases(
            items, users, levels, targets, user_biases, item_counts + _BIAS_DAMPING, item_biases
        )
    model = FactorizationModel(
        mean, unit, user_biases, item_biases, draw_factors(user_counts), draw_factors(item_counts)
    )
    return model, targets


def _split_diagonals(
    ratings: Ratings, user_counts: Ints, item_counts: Ints, rng: np.random.Generator
) -> list[list[tuple[Ints, Ints, Ints]]]:
    """Return each diagonal's blocks of shuffled ratings. The grid depends only on the data."""
    n_strata = int(np.clip(np.sqrt(len(ratings) / _BLOCK_SIZE), 1, _MAX_STRATA))

    def assign_strata(counts: Ints) -> Ints:
        return ((np.cumsum(counts) - counts) * n_strata // len(ratings)).astype(np.int32)

    columns = (ratings.users, ratings.items, ratings.levels)
    users, items, levels = map(np.empty_like, columns)
    starts = np.zeros(n_strata * n_strata + 1, np.int64)
    user_blocks, item_blocks = assign_strata(user_counts) * n_strata, assign_strata(item_counts)
    shuffle_into_blocks(
        *columns, user_blocks, item_blocks, starts, users, items, levels, int(rng.integers(2**62))
    )

    def get_block(user_stratum: int, item_stratum: int) -> tuple[Ints, Ints, Ints]:
        index = user_stratum * n_strata + item_stratum
        rows = slice(starts[index], starts[index + 1])
        return users[rows], items[rows], levels[rows]

    return [
        [get_block(stratum, (stratum + shift) % n_strata) for stratum in range(n_strata)]
        for shift in range(n_strata)
    ]
