"""Stan's part in a run: engine agreement, the reference protocol, and the time estimate."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass

from starwise.core import progress
from starwise.core.errors import InsufficientDataError, StarwiseError
from starwise.core.serialization import stored
from starwise.evaluation.engine_agreement import compare_engines, sample_agreement_ratings
from starwise.evaluation.numeric_baselines import BASELINES
from starwise.ordinal.model import ENGINES
from starwise.ordinal.stan.engine import DEFAULT_DRAWS, DEFAULT_WARMUP
from starwise.ordinal.structures import FACTOR, HIERARCHICAL, RESPONSE_STYLE, STRUCTURES
from starwise.reporting.reference_analysis import run_reference_analysis
from starwise.warehouse import marts
from starwise.warehouse.model_files import ModelFiles
from starwise.warehouse.ranking_queries import read_sample_keys
from starwise_flows import tracking
from starwise_flows.context import RunContext
from starwise_flows.ranking_config import RankingSettings
from starwise_flows.tasks.definition import pipeline_task, skip_on_insufficient_data
from starwise_flows.tasks.ranking import fitting

_MAX_REFERENCE_RATINGS = 250_000  # holds the whole of the article's own split
_COMPILE_MINUTES = 3


@dataclass(frozen=True)
class AgreementSummary:
    max_gap: float = stored("largest_gap")
    agrees: bool = stored("agrees")
    divergences: int = stored("divergences")


@pipeline_task("check the engines agree")
def check_engines(build: RunContext, settings: RankingSettings) -> AgreementSummary | None:
    """Write `engine_agreement` from both engines' fits to a sample. Return None if skipped."""
    with _skip_on_stan_error(build, "engine agreement"), build.connect() as connection:
        ratings = sample_agreement_ratings(
            marts.read_ratings(connection, build.dataset),
            read_sample_keys(connection, build.dataset),
            settings.stan_ratings,
        )
        lengths = {"chains": 2, "warmup": 150, "draws": 600, "max_draws": 600}
        models = {
            engine: fitting.create_model(
                build, settings, HIERARCHICAL.name, engine=engine, **lengths
            )
            for engine in ENGINES
        }
        for engine, model in models.items():
            with tracking.start_child_run(
                build, f"{model.structure} ({engine}, engine check)"
            ) as run:
                fitting.fit_and_log(model, ratings, run)
        table = compare_engines(**models).assign(n_ratings=len(ratings))
        build.write_table("engine_agreement", table)
        with tracking.open_parent_run(build) as run:
            run.log_table("engine_agreement", table)
        summary = AgreementSummary(
            float(table["gap"].max()), bool(table["agrees"].all()), int(table["divergences"].max())
        )
        if not summary.agrees:
            progress.print_note("The engines disagree on a sample: see results.engine_agreement.")
        return summary
    return None


@pipeline_task("published analysis")
def run_reference_protocol(build: RunContext) -> None:
    """Write the article's protocol to `model_comparison`, and its page to the run's models."""
    with _skip_on_stan_error(build, "published protocol"), build.connect() as connection:
        table, page = run_reference_analysis(
            connection, build.dataset, seed=build.seed, max_ratings=_MAX_REFERENCE_RATINGS
        )
        build.write_table("model_comparison", table, "published")
        ModelFiles(build.models).reference_page.write_text(page, encoding="utf-8")
        with tracking.start_child_run(build, "published protocol") as run:
            run.log_table("model_comparison", table)
            for row in table.itertuples():
                run.log_metrics(
                    {
                        f"elpd.{row.protocol}.{row.model}": row.elpd,
                        f"divergences.{row.model}": row.divergences,
                    }
                )
            run.log_file(ModelFiles(build.models).reference_page)


def describe_stan_duration(build: RunContext, settings: RankingSettings, n_ratings: int) -> str:
    """Return a message with the stage's duration under Stan, accurate to a factor of a few."""
    # `auto` is not a structure, and is costed as the one that it usually selects.
    structure = STRUCTURES.get(settings.structure, RESPONSE_STYLE)
    iterations = settings.chains * (DEFAULT_WARMUP + (settings.draws or DEFAULT_DRAWS))
    seconds = structure.stan_cpu_seconds * n_ratings * iterations
    if settings.taste_model:
        factor = fitting.create_factor_model(build, settings, n_ratings).get_params()
        iterations = factor["chains"] * (factor["warmup"] + factor["draws"])
        seconds += FACTOR.stan_cpu_seconds * n_ratings * iterations
    if settings.compare:
        compared = [*STRUCTURES.values(), *[HIERARCHICAL] * len(BASELINES)]
        cost = sum(entry.stan_cpu_seconds for entry in compared) * (3 if build.is_full_run else 1)
        iterations = fitting.SHORT_CHAINS * (fitting.SHORT_WARMUP + settings.comparison_draws)
        seconds += cost * min(n_ratings, settings.comparison_ratings) * iterations
    minutes = _COMPILE_MINUTES + seconds / min(os.cpu_count() or 1, 4) / 60
    duration = f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:.0f} hours"
    return (
        f"Stan will need very roughly {duration} for the {n_ratings:,} ratings of {build.dataset}. "
        "The default engine fits the same models far sooner."
    )


@contextlib.contextmanager
def _skip_on_stan_error(build: RunContext, analysis: str) -> Iterator[None]:
    """The ranks do not depend on `analysis`, so they are published even if Stan cannot run."""
    with skip_on_insufficient_data(build, analysis):
        try:
            yield
        except StarwiseError as error:
            raise InsufficientDataError(str(error)) from error
