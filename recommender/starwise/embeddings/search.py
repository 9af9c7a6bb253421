"""Random search over the factorization's hyperparameters."""

from dataclasses import replace

import numpy as np
from scipy.stats import loguniform
from sklearn.model_selection import ParameterSampler

from starwise.core.errors import InsufficientDataError
from starwise.data.ratings import Ratings
from starwise.data.sampling import sample_by_user
from starwise.embeddings.factorization import fit_factorization
from starwise.embeddings.settings import (
    PENALTY_NAMES,
    REFERENCE_FACTORIZATION,
    FactorizationSettings,
)

_VALIDATION_FRACTION = 0.1
_MIN_RATINGS = 500
_SEARCH_SPACE = {
    "epochs": loguniform(3, 60),
    "learning_rate": loguniform(1e-3, 3e-2),
    **{name: loguniform(1e-5 if "bias" in name else 1e-2, 1) for name in PENALTY_NAMES},
}


def sample_candidates(
    initial: FactorizationSettings, n_trials: int, seed: int
) -> list[FactorizationSettings]:
    """Return `n_trials` settings: `initial`, the article's, then log-uniform draws.

    All have the number of factors of `initial`.
    """
    candidates = [initial, replace(REFERENCE_FACTORIZATION, factors=initial.factors)]
    for draw in ParameterSampler(_SEARCH_SPACE, max(n_trials - 2, 0), random_state=seed):
        rounded = {name: float(f"{value:.3g}") for name, value in draw.items()}
        epochs = round(rounded.pop("epochs"))
        candidates.append(FactorizationSettings(initial.factors, epochs, **rounded))
    return candidates[:n_trials]


def sample_search_ratings(ratings: Ratings, max_ratings: int, seed: int) -> Ratings:
    """Sample complete user histories, with at most `max_ratings` ratings.

    Raises:
        InsufficientDataError: `ratings` has fewer than 500 rows.
    """
    if len(ratings) < _MIN_RATINGS:
        raise InsufficientDataError(f"The search needs {_MIN_RATINGS} ratings; got {len(ratings)}.")
    sample_keys = np.random.default_rng(seed).random(ratings.n_users)
    return ratings.subset(sample_by_user(ratings, sample_keys, max_ratings))


def compute_validation_rmse(ratings: Ratings, settings: FactorizationSettings, seed: int) -> float:
    """Return the RMSE on a 10% holdout that depends only on `seed`; inf if SGD diverges."""
    is_validation = np.random.default_rng(seed).random(len(ratings)) < _VALIDATION_FRACTION
    try:
        model = fit_factorization(ratings.subset(~is_validation), settings, seed)
    except InsufficientDataError:
        return np.inf
    return model.compute_rmse(ratings.subset(is_validation))
