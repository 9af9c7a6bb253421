"""The `stan` engine of OrdinalModel: NUTS on the programs in `stan/ordinal/`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from starwise.core.arrays import Floats
from starwise.core.errors import InputError
from starwise.data.ratings import Ratings
from starwise.ordinal.diagnostics import Convergence, assess_convergence
from starwise.ordinal.posterior import ChainRecorder, Draw, Posterior
from starwise.ordinal.priors import ModelSpecification
from starwise.ordinal.stan import programs
from starwise.ordinal.stan.data import (
    TYPICAL_ITEM_SD,
    TYPICAL_USER_SD,
    StanData,
    approximate_hierarchical_metric,
    build_ordinal_data,
)

DEFAULT_WARMUP, DEFAULT_DRAWS = 300, 1000
_RETRY_ADAPT_DELTA = 0.99
_MAX_VALUES = 200_000_000  # CmdStanPy holds several copies of each, at eight bytes


def sample_with_stan(
    ratings: Ratings,
    specification: ModelSpecification,
    *,
    chains: int,
    warmup: int | None,
    draws: int | None,
    seed: int,
) -> tuple[Posterior, Convergence]:
    """Sample the posterior of compact `ratings`, and return it with its diagnostics.

    A fit that fails only because of divergences is repeated once, with a smaller step size.
    """
    options: dict[str, Any] = {"chains": chains, "warmup": warmup, "draws": draws, "seed": seed}
    for attempt in (options, {**options, "adapt_delta": _RETRY_ADAPT_DELTA}):
        fit = run_stan(ratings, specification, **attempt)
        recorders = [ChainRecorder(specification, chains) for _ in range(chains)]
        for chain, index in np.ndindex(fit.draws["cutpoints"].shape[:2]):
            values = {name: array[chain, index] for name, array in fit.draws.items()}
            recorders[chain].record(_convert_draw(values, ratings))
        posterior = Posterior.from_recorders(recorders)
        convergence = assess_convergence(posterior, fit.divergences)
        if convergence.passed or not replace(convergence, divergences=0).passed:
            break
    return posterior, convergence


def run_stan(
    ratings: Ratings,
    specification: ModelSpecification,
    *,
    chains: int,
    warmup: int | None = None,
    draws: int | None = None,
    seed: int = 0,
    **options: Any,
) -> programs.StanFit:
    """Return Stan's raw draws and their cost. `options` go to CmdStanPy's `sample`.

    Raises:
        InputError: The draws would not fit in memory.
    """
    _check_size(ratings, specification, chains * (draws or DEFAULT_DRAWS))
    data = build_ordinal_data(ratings, specification)
    return programs.sample(
        specification.definition.stan_program,
        data,
        chains=chains,
        warmup=DEFAULT_WARMUP if warmup is None else warmup,
        draws=draws or DEFAULT_DRAWS,
        seed=seed,
        variables=specification.definition.stan_variables,
        **_get_sampler_options(ratings, specification, data) | options,
    )


def _check_size(ratings: Ratings, specification: ModelSpecification, n_draws: int) -> None:
    widths = specification.has_effects, specification.has_styles, specification.has_factors
    width = np.dot(widths, [1, ratings.n_levels - 1, specification.n_factors])
    if n_draws * int(width) * (ratings.n_users + ratings.n_items) > _MAX_VALUES:
        raise InputError(
            f"Stan's draws of the {specification.structure} model on these data would not fit in "
            "memory: use the gibbs engine, which fits the same model, or fewer draws."
        )


def _get_sampler_options(
    ratings: Ratings, specification: ModelSpecification, data: StanData
) -> dict[str, Any]:
    """Return initial values and a metric near the posterior's, which shorten warm-up."""
    inits: StanData = {"item_sd": TYPICAL_ITEM_SD, "user_sd": TYPICAL_USER_SD}
    inits["item_spread_sd"] = 0.1
    if specification.has_effects and not specification.has_styles:
        metric = approximate_hierarchical_metric(ratings, data, specification.link)
        inits |= {"item_raw": np.zeros(ratings.n_items), "user_raw": np.zeros(ratings.n_users)}
        inits["cutpoints_raw"] = np.zeros(ratings.n_levels - 1)
        return {"inits": inits, "inv_metric": metric.tolist(), "step_size": 0.1}
    inits |= {"style_scale": 0.1, "unit_cholesky": np.eye(ratings.n_levels)}
    if specification.has_factors:
        inits["user_factor_cholesky"] = np.eye(specification.n_factors)
        inits["item_factor_cholesky"] = 0.03 * np.eye(specification.n_factors)
    return {"inits": inits, "adapt_delta": 0.9}


def _convert_draw(values: Mapping[str, Floats], ratings: Ratings) -> Draw:
    item_zeros, user_zeros = np.zeros(ratings.n_items), np.zeros(ratings.n_users)
    user_variance = np.full((1, 1), values.get("user_sd", 0.0) ** 2)
    return Draw(
        cutpoints=values["cutpoints"],
        item_effects=values.get("item_effects", item_zeros),
        item_log_spreads=values.get("item_log_spreads", item_zeros),
        item_factors=values.get("item_factors", np.zeros((ratings.n_items, 0))),
        user_parameters=values.get(
            "user_parameters", values.get("user_effects", user_zeros)[:, None]
        ),
        user_factors=values.get("user_factors", np.zeros((ratings.n_users, 0))),
        user_covariance=values.get("user_covariance", user_variance),
        item_sd=float(values.get("item_sd", 0.0)),
        item_spread_sd=float(values.get("item_spread_sd", 0.0)),
        new_item_effect=float(values.get("new_item_effect", 0.0)),
    )
