"""The registry of ordinal structures. `priors.py` states each model in full."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Structure:
    """What the engines, the model comparison and the selection need to know of one structure.

    Attributes:
        name: The public name, as in `OrdinalModel(structure=...)` and the result tables.
        stan_program: The program's path under `stan/`, without its suffix.
        stan_variables: The variables of that program that make up a `Draw`.
        stan_cpu_seconds: Stan's approximate cost per rating and iteration.
        gibbs_warmup: The default number of warm-up sweeps per chain.
        has_effects: Items and users have effects, so the structure can rank items.
        has_styles: Items and users have spreads, and each user has individual cutpoints.
        has_factors: The latent includes the product of user and item factors.
        max_nightly_ratings: On more ratings, a converged fit is so slow that it is attempted only
            in a full run, or when the structure already ranks the items.
    """

    name: str
    stan_program: str
    stan_variables: tuple[str, ...]
    stan_cpu_seconds: float
    gibbs_warmup: int
    has_effects: bool = True
    has_styles: bool = False
    has_factors: bool = False
    max_nightly_ratings: float = math.inf


POOLED = Structure(
    "pooled",
    stan_program="ordinal/pooled",
    stan_variables=("cutpoints",),
    stan_cpu_seconds=0.0,
    gibbs_warmup=30,
    has_effects=False,
)
HIERARCHICAL = Structure(
    "hierarchical",
    stan_program="ordinal/hierarchical",
    stan_variables=("cutpoints", "item_sd", "item_effects", "user_sd", "user_effects"),
    stan_cpu_seconds=2e-6,
    gibbs_warmup=40,
)
RESPONSE_STYLE = Structure(
    "response-style",
    stan_program="ordinal/response_style",
    stan_variables=(
        *("cutpoints", "item_sd", "item_effects", "item_spread_sd", "item_log_spreads"),
        *("user_parameters", "user_covariance"),
    ),
    stan_cpu_seconds=2e-5,
    gibbs_warmup=150,
    has_styles=True,
    max_nightly_ratings=2_000_000,  # a converged fit of this many takes minutes
)
FACTOR = Structure(
    "factor",
    stan_program="ordinal/factor",
    stan_variables=(
        *RESPONSE_STYLE.stan_variables,
        "item_factors",
        "user_factors",
        "new_item_effect",
    ),
    stan_cpu_seconds=2e-4,
    gibbs_warmup=200,
    has_styles=True,
    has_factors=True,
    max_nightly_ratings=0,  # many times slower than the others, and it seldom converges
)

# Both are in ascending order of cost.
STRUCTURES = {entry.name: entry for entry in (POOLED, HIERARCHICAL, RESPONSE_STYLE, FACTOR)}
RANKING_STRUCTURES = tuple(name for name, entry in STRUCTURES.items() if entry.has_effects)
