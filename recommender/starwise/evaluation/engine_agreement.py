"""Comparison of the Gibbs engine's posterior with Stan's."""

import numpy as np
import pandas as pd

from starwise.core.arrays import Floats
from starwise.core.errors import InsufficientDataError
from starwise.data.ratings import Ratings
from starwise.data.sampling import sample_by_user, select_most_rated
from starwise.ordinal.diagnostics import compute_diagnostics
from starwise.ordinal.model import OrdinalModel

MAX_GAP = 0.15  # in posterior sds
_MAX_MONTE_CARLO_ERRORS = 4  # a gap within this many standard errors agrees, whatever its size
_N_ITEMS, _MIN_RATINGS = 20, 30


def sample_agreement_ratings(ratings: Ratings, sample_keys: Floats, max_ratings: int) -> Ratings:
    """Return up to `max_ratings` ratings of the most rated items, sampled by user.

    Raises:
        InsufficientDataError: The sample is too small for a comparison.
    """
    popular = select_most_rated(ratings, _N_ITEMS)
    sample = popular.subset(sample_by_user(popular, sample_keys, max_ratings))
    if len(sample) < _MIN_RATINGS:
        raise InsufficientDataError(
            f"The check needs {_MIN_RATINGS} ratings of the most rated items; got {len(sample)}."
        )
    return sample


def compare_engines(gibbs: OrdinalModel, stan: OrdinalModel) -> pd.DataFrame:
    """Compare two fits' posterior means of each global parameter and each item's latent mean."""
    names = [*gibbs.posterior_.parameters, *(f"latent_mean[{item}]" for item in gibbs.item_ids_)]
    gibbs_draws, stan_draws = _get_compared_draws(gibbs), _get_compared_draws(stan)
    gibbs_means = np.array([draws.mean() for draws in gibbs_draws])
    stan_means = np.array([draws.mean() for draws in stan_draws])
    sds = np.array([draws.std() for draws in stan_draws])
    errors = np.sqrt(1 / _compute_bulk_ess(gibbs_draws) + 1 / _compute_bulk_ess(stan_draws))
    gaps = np.abs(gibbs_means - stan_means) / sds
    return pd.DataFrame(
        {
            "parameter": names,
            "gibbs_mean": gibbs_means,
            "stan_mean": stan_means,
            "posterior_sd": sds,
            "gap": gaps,
            "gap_se": errors,
            "agrees": gaps <= np.maximum(MAX_GAP, _MAX_MONTE_CARLO_ERRORS * errors),
            "divergences": stan.convergence_.divergences,
        }
    )


def _get_compared_draws(model: OrdinalModel) -> list[Floats]:
    """Return a chains x draws array for each compared quantity."""
    latents = model.get_latent_draws().T.reshape(len(model.item_ids_), model.chains, -1)
    return [*model.posterior_.parameters.values(), *latents.astype(float)]


def _compute_bulk_ess(quantities: list[Floats]) -> Floats:
    # One at a time, because items are thinned and global parameters are not.
    return np.array(
        [compute_diagnostics([""], draws[None])["ess_bulk"].item() for draws in quantities]
    )
