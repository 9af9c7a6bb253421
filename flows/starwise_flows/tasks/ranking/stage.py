"""The ranking stage: compare the models, select a structure, fit it to all ratings, and check."""

import contextlib
from typing import Any

from starwise.core import progress
from starwise.core.errors import StarwiseError
from starwise.core.serialization import to_mapping
from starwise.evaluation.model_selection import (
    ModelSelection,
    PairAccuracies,
    SelectedStructure,
    select_structures,
    tabulate_ranking_quality,
)
from starwise.ordinal.stan.programs import compile_program
from starwise.ordinal.structures import HIERARCHICAL, STRUCTURES
from starwise.warehouse.model_files import ModelFiles
from starwise.warehouse.ranking_queries import count_ratings
from starwise_flows import tracking
from starwise_flows.context import RunContext
from starwise_flows.ranking_config import RankingSettings
from starwise_flows.tasks.ranking.analyses import DriftSummary, rank_site_histograms, record_drift
from starwise_flows.tasks.ranking.comparison import run_comparisons
from starwise_flows.tasks.ranking.final_fits import (
    RankingFit,
    fit_dispersion_model,
    fit_factor_model,
    fit_ranking_model,
)
from starwise_flows.tasks.ranking.stan_checks import (
    AgreementSummary,
    check_engines,
    describe_stan_duration,
    run_reference_protocol,
)


def prepare_stan(settings: RankingSettings) -> None:
    """Install Stan and compile the engine check in advance. That check reports any error."""
    if settings.stan_ratings:
        with contextlib.suppress(StarwiseError, OSError):
            compile_program(HIERARCHICAL.stan_program)


def rank_items(build: RunContext, settings: RankingSettings) -> dict[str, Any]:
    """Run the stage, and return its summary as it is stored in `results.runs.diagnostics`.

    Raises:
        StarwiseError: No structure converged.
    """
    build.models.mkdir(parents=True, exist_ok=True)
    with build.connect() as connection:
        n_ratings = count_ratings(connection, build.dataset)
    if settings.engine == "stan":
        progress.print_note(describe_stan_duration(build, settings, n_ratings))
    previous = ModelFiles(build.previous_models).selection if build.previous_models else None
    incumbent = SelectedStructure.load(previous).structure
    accuracies = run_comparisons(build, settings) if settings.compare else {}
    selection = (
        select_structures(accuracies, incumbent, n_ratings=n_ratings, is_full_run=build.is_full_run)
        if settings.structure == "auto"
        else ModelSelection((settings.structure,), f"The settings ask for {settings.structure}.")
    )
    fit, structure, reason = _fit_until_converged(build, settings, selection)
    selected = SelectedStructure(structure, reason)
    selected.save(ModelFiles(build.models).selection)

    summary = to_mapping(fit) | to_mapping(selected)
    if accuracies:
        summary["pair_accuracy"] = _write_ranking_quality(build, accuracies, structure)
    drift, agreement = _run_remaining_tasks(build, settings, structure)
    summary["moves"] = to_mapping(drift) if drift else {}
    if settings.stan_ratings:
        summary["engine_agreement"] = to_mapping(agreement) if agreement else {}
    return summary


def _fit_until_converged(
    build: RunContext, settings: RankingSettings, selection: ModelSelection
) -> tuple[RankingFit, str, str]:
    """Return the first converged fit in `selection`, its structure, and why it is used."""
    problems: dict[str, str | None] = {}
    for structure in selection.order:
        fit = fit_ranking_model.submit(build, settings, structure).result()
        if fit.convergence.passed:
            failures = "".join(
                f" {name} did not converge: {problem}." for name, problem in problems.items()
            )
            fallback = f"{failures} So {structure} is used." if failures else ""
            return fit, structure, selection.reason + fallback
        problems[structure] = fit.convergence.problem
        progress.print_note(f"The {structure} fit did not converge: {problems[structure]}.")
    causes = "; ".join(f"{name}: {problem}" for name, problem in problems.items())
    hint = "raise draws" if settings.engine == "stan" else "raise max_draws"
    if fit.convergence.divergences:
        hint = 'longer chains do not remove divergences, so set engine = "gibbs"'
    raise StarwiseError(
        f"No fit of {build.dataset} converged ({causes}), so its ranks are not published: "
        f"{hint} under [ranking] in starwise.toml."
    )


def _run_remaining_tasks(
    build: RunContext, settings: RankingSettings, structure: str
) -> tuple[DriftSummary | None, AgreementSummary | None]:
    """Run concurrently the tasks that do not affect the ranks."""
    futures = [rank_site_histograms.submit(build)]
    if settings.taste_model and not ModelFiles(build.models).factor.exists():
        futures.append(fit_factor_model.submit(build, settings))
    if settings.compare and not STRUCTURES[structure].has_styles:
        futures.append(fit_dispersion_model.submit(build, settings))
    if build.is_full_run and settings.stan_ratings:
        futures.append(run_reference_protocol.submit(build))
    drift = record_drift.submit(build)
    agreement = check_engines.submit(build, settings) if settings.stan_ratings else None
    for future in futures:
        future.result()
    return drift.result(), agreement.result() if agreement else None


def _write_ranking_quality(
    build: RunContext, accuracies: PairAccuracies, structure: str
) -> dict[str, float]:
    table = tabulate_ranking_quality(accuracies, structure)
    build.write_table("ranking_quality", table)
    with tracking.open_parent_run(build) as run:
        run.log_table("ranking_quality", table)
    return {row.ranking: float(row.pair_accuracy) for row in table.itertuples()}
