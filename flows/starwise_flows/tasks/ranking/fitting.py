"""Creating, fitting and logging the `OrdinalModel`s of a run."""

import time
import warnings
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from starwise.core import progress
from starwise.core.serialization import to_mapping
from starwise.data.ratings import Ratings
from starwise.ordinal.model import OrdinalModel
from starwise.ordinal.structures import FACTOR
from starwise_flows import tracking
from starwise_flows.context import RunContext
from starwise_flows.ranking_config import RankingSettings
from starwise_flows.recommendation_config import RecommendingSettings

SHORT_CHAINS, SHORT_WARMUP = 2, 100
FACTOR_MODEL_LINK = "probit"  # the only link that the preference model supports
_FACTOR_MODEL_DRAWS = 150
_LARGE_RATING_COUNT = 2_000_000


def create_model(
    build: RunContext, settings: RankingSettings, structure: str, **overrides: Any
) -> OrdinalModel:
    """Return a model that samples until its diagnostics pass, unless `overrides` limit it."""
    names = ("engine", "link", "n_factors", "chains", "draws", "max_draws")
    parameters = {name: getattr(settings, name) for name in names}
    return OrdinalModel(structure, random_state=build.seed, **parameters | overrides)


def create_short_model(
    build: RunContext, settings: RankingSettings, structure: str, draws: int
) -> OrdinalModel:
    """Return a model of fixed length. Predictions stabilize long before the diagnostics pass."""
    lengths = {"chains": SHORT_CHAINS, "warmup": SHORT_WARMUP, "draws": draws, "max_draws": draws}
    return create_model(build, settings, structure, **lengths)


def create_factor_model(
    build: RunContext, settings: RankingSettings, n_ratings: int
) -> OrdinalModel:
    """Return the model for recommendations. Its item means need few draws on large data."""
    draws = settings.taste_draws or _FACTOR_MODEL_DRAWS
    model = create_short_model(build, settings, FACTOR.name, draws)
    model.set_params(link=FACTOR_MODEL_LINK)
    if settings.taste_draws is None and n_ratings > _LARGE_RATING_COUNT:
        draws = RecommendingSettings().evaluation_draws  # the length at which it is evaluated
        model.set_params(chains=1, warmup=draws, draws=draws, max_draws=draws)
    return model


def fit_and_log(model: OrdinalModel, ratings: Ratings, run: tracking.TrackedRun) -> float:
    """Fit `model`, log its settings and diagnostics to `run`, and return the seconds taken."""
    run.log_params(
        model.get_params() | {"scale": ratings.scale.tolist(), "n_ratings": len(ratings)}
    )
    # The caller acts on the diagnostics. `catch_warnings` is not thread-safe.
    warnings.filterwarnings("ignore", r"The \S+ fit has not converged", ConvergenceWarning)
    started = time.perf_counter()
    model.fit_ratings(ratings)
    seconds = time.perf_counter() - started
    n_draws = next(iter(model.posterior_.parameters.values())).size
    run.log_metrics(to_mapping(model.convergence_) | {"fit_seconds": seconds, "n_draws": n_draws})
    run.set_tags({"converged": model.converged_})
    run.log_table("diagnostics", model.diagnostics())
    return seconds


def write_diagnostics(build: RunContext, model: OrdinalModel, purpose: str, is_used: bool) -> None:
    """Write the rows of `results.diagnostics` for one fit."""
    table = model.diagnostics().assign(
        model=model.structure,
        purpose=purpose,
        item_r_hat=model.convergence_.item_r_hat,
        divergences=model.convergence_.divergences,
        converged=model.converged_,
        is_used=is_used,
    )
    build.write_table("diagnostics", table, f"{purpose}-{model.structure}")
    if is_used and model.convergence_.divergences:
        progress.print_note(f"The {purpose} fit is used although {model.convergence_.problem}.")
