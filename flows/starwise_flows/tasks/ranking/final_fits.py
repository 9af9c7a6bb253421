"""The fits on all ratings, for ranks and for recommendations, and the fit for divisiveness."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from starwise.core.errors import InsufficientDataError
from starwise.core.serialization import stored
from starwise.data.ratings import Ratings
from starwise.data.sampling import sample_by_user
from starwise.ordinal.diagnostics import Convergence
from starwise.ordinal.model import OrdinalModel
from starwise.ordinal.structures import RESPONSE_STYLE, STRUCTURES
from starwise.ranking.dispersion import check_spreads_identified, rank_by_dispersion
from starwise.ranking.drift import compute_rating_keys
from starwise.ranking.subset_ranking import save_draws
from starwise.warehouse import marts
from starwise.warehouse.model_files import ModelFiles
from starwise.warehouse.ranking_queries import join_titles, read_sample_keys
from starwise_flows import tracking
from starwise_flows.context import RunContext
from starwise_flows.ranking_config import RankingSettings
from starwise_flows.tasks.definition import pipeline_task, skip_on_insufficient_data
from starwise_flows.tasks.ranking.fitting import (
    FACTOR_MODEL_LINK,
    create_factor_model,
    create_model,
    fit_and_log,
    write_diagnostics,
)

_N_TOP_TITLES = 5


@dataclass(frozen=True)
class RankingFit:
    """The result of `fit_ranking_model`. Its storage keys are in `results.runs.diagnostics`."""

    n_ratings: int = stored("n_ratings")
    n_items: int = stored("n_items")
    top_titles: list[str] = stored("top")  # empty unless the fit converged
    convergence: Convergence = stored("diagnostics")
    timings: dict[str, float] = stored("timings")


@pipeline_task("fit for ranks", "fit {structure} on all ratings")
def fit_ranking_model(build: RunContext, settings: RankingSettings, structure: str) -> RankingFit:
    """Fit `structure` to all ratings. The ranks and the model are written only if it converges."""
    with build.connect() as connection:
        ratings = marts.read_ratings(connection, build.dataset)
    model, top_titles = create_model(build, settings, structure), []
    with tracking.start_child_run(build, f"{structure} (all ratings)") as run:
        run.set_tags({"model": structure, "protocol": "all-ratings"})
        timings = {"final_fit": fit_and_log(model, ratings, run)}
        write_diagnostics(build, model, "ranks", is_used=model.converged_)
        if STRUCTURES[structure].has_factors and settings.link == FACTOR_MODEL_LINK:
            model.save(ModelFiles(build.models).factor)
        if model.converged_:
            with build.connect() as connection:
                ranks = join_titles(connection, build.dataset, model.ranks()).assign(
                    structure=structure
                )
            run.log_table("item_ranks", ranks)
            build.write_table("item_ranks", ranks)
            _save_ranking_model(build.models, model, ratings)
            if STRUCTURES[structure].has_styles:
                _write_divisive_items(build, model)
            top_titles = list(ranks["title"].head(_N_TOP_TITLES))
    return RankingFit(len(ratings), len(model.item_ids_), top_titles, model.convergence_, timings)


def _save_ranking_model(directory: Path, model: OrdinalModel, ratings: Ratings) -> None:
    """The keys of `ratings`, about two bytes each, let the next run identify its new ratings."""
    files, keys = ModelFiles(directory), pa.table({"key": compute_rating_keys(ratings)})
    model.save(files.ordinal)
    save_draws(directory, model.get_expected_rating_draws(), model.item_indexes_)
    pq.write_table(
        keys, files.rating_keys, use_dictionary=False, column_encoding="DELTA_BINARY_PACKED"
    )


@pipeline_task("fit for taste")
def fit_factor_model(build: RunContext, settings: RankingSettings) -> None:
    """Run the short fit for recommendations. It is evaluated on held-out users, not by R-hat."""
    with build.connect() as connection:
        ratings = marts.read_ratings(connection, build.dataset)
    model = create_factor_model(build, settings, len(ratings))
    with tracking.start_child_run(build, f"{model.structure} (for taste)") as run:
        run.set_tags({"model": model.structure, "protocol": "all-ratings"})
        fit_and_log(model, ratings, run)
    write_diagnostics(build, model, "taste", is_used=True)
    model.save(ModelFiles(build.models).factor)


@pipeline_task("fit for divisiveness")
def fit_dispersion_model(build: RunContext, settings: RankingSettings) -> None:
    """Write `divisive_items` from a sample, when the ranking's structure has no item spreads."""
    with skip_on_insufficient_data(build, "most divisive items"):
        with build.connect() as connection:
            ratings = marts.read_ratings(connection, build.dataset)
            sample_keys = read_sample_keys(connection, build.dataset)
        ratings = ratings.subset(sample_by_user(ratings, sample_keys, settings.comparison_ratings))
        check_spreads_identified(ratings)
        model = create_model(build, settings, RESPONSE_STYLE.name)
        with tracking.start_child_run(build, f"{model.structure} (for divisiveness)") as run:
            fit_and_log(model, ratings, run)
        write_diagnostics(build, model, "divisiveness", is_used=model.converged_)
        if not model.converged_:
            raise InsufficientDataError(
                f"{model.structure} did not converge: {model.convergence_.problem}."
            )
        _write_divisive_items(build, model)


def _write_divisive_items(build: RunContext, model: OrdinalModel) -> None:
    with build.connect() as connection:
        table = join_titles(connection, build.dataset, rank_by_dispersion(model))
    build.write_table("divisive_items", table)
