"""The four Stan models of the article "Hierarchical ordinal modeling of book reviews"."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from starwise.core.arrays import Floats
from starwise.core.errors import InsufficientDataError
from starwise.data.ratings import Ratings
from starwise.ordinal.crossed import CrossedFit
from starwise.ordinal.diagnostics import Convergence, assess_draws
from starwise.ordinal.families import Family
from starwise.ordinal.stan import programs
from starwise.ordinal.stan.data import build_ratings_data

RANKING_MODEL = "hierarchical ordinal"
# Each model's program in stan/published/, and its likelihood.
REFERENCE_MODELS = {
    RANKING_MODEL: ("hierarchical_ordinal", Family.APPROXIMATE_PROBIT),
    "pooled ordinal": ("pooled_ordinal", Family.APPROXIMATE_PROBIT),
    "hierarchical lognormal": ("hierarchical_lognormal", Family.LOGNORMAL),
    "hierarchical Poisson": ("hierarchical_poisson", Family.POISSON),
}


@dataclass(frozen=True)
class ReferenceFit:
    draws: CrossedFit
    convergence: Convergence
    cpu_seconds: float


def sample_reference_program(
    program: str, ratings: Ratings, family: Family = Family.APPROXIMATE_PROBIT, **options: Any
) -> programs.StanFit:
    """Sample `program` of `stan/published/`. `options` go to `programs.sample`.

    Raises:
        InsufficientDataError: The scale has fewer than three levels.
    """
    if ratings.n_levels < 3:
        raise InsufficientDataError(
            "The published model pins two cutpoints, so it needs three levels."
        )
    # Stan's default initial values lie where Phi_approx rounds a level's probability to zero.
    middle = (ratings.n_levels + 1) / 2
    alpha = middle if family == Family.APPROXIMATE_PROBIT else np.log(middle)
    ratings = ratings.compact()
    inits = {"alpha": alpha, "sigma": middle / 2, "tau": 0.2, "delta": 0.2}
    inits["item_mean"] = np.full(ratings.n_items, alpha)
    return programs.sample(
        f"published/{program}", build_ratings_data(ratings), inits=inits, **options
    )


def fit_reference_model(
    name: str, train: Ratings, *, draws: int = 1000, seed: int = 0
) -> ReferenceFit:
    """Fit `REFERENCE_MODELS[name]` to `train`, with `draws` in each of two chains."""
    program, family = REFERENCE_MODELS[name]
    fit = sample_reference_program(
        program, train, family, chains=2, warmup=500, draws=draws, seed=seed
    )
    defaults = {"cutpoints": np.arange(train.n_levels - 1) + 1.5}  # for families that ignore them
    crossed = CrossedFit.from_draws(family, train, defaults | fit.merge_chains(), fit.divergences)
    parameters: dict[str, Floats] = {
        key: fit.draws[key] for key in ("alpha", "tau", "delta", "sigma") if key in fit.draws
    }
    item_draws = [fit.draws["item_mean"]] if "item_mean" in fit.draws else []
    return ReferenceFit(
        crossed, assess_draws(parameters, item_draws, fit.divergences), fit.cpu_seconds
    )
