"""The model comparison: every model is scored on the same held-out ratings."""

import time
from pathlib import Path

from starwise.data.holdout import TrainTestSplit
from starwise.evaluation.held_out import (
    NIGHTLY_PROTOCOL,
    HeldOutScore,
    collect_pair_accuracies,
    score_ordinal_model,
    tabulate_scores,
)
from starwise.evaluation.model_selection import PairAccuracies
from starwise.evaluation.numeric_baselines import BASELINES, fit_baseline
from starwise.ordinal.structures import STRUCTURES
from starwise.warehouse import marts
from starwise.warehouse.model_files import ModelFiles
from starwise.warehouse.ranking_queries import read_train_test_split
from starwise_flows import tracking
from starwise_flows.context import RunContext
from starwise_flows.ranking_config import RankingSettings
from starwise_flows.tasks.definition import pipeline_task, skip_on_insufficient_data
from starwise_flows.tasks.ranking.fitting import create_short_model, fit_and_log

_MODELS = (*reversed(STRUCTURES), *BASELINES)  # slowest first, to balance the workers
_FULL_RUN_SPLITS: tuple[marts.Split, ...] = ("time", "user", "top_100")
_MAX_SAVED_DRAWS = 50


def run_comparisons(build: RunContext, settings: RankingSettings) -> PairAccuracies:
    """Write `model_comparison`, and return the nightly split's pair accuracies, if it has any."""
    for name in _FULL_RUN_SPLITS if build.is_full_run else ():
        _compare_on_split(build, settings, name)
    scores = _compare_on_split(build, settings, "random")
    return compare_rankings(build, scores, return_state=True).result() if scores else {}


@pipeline_task("compare rankings")
def compare_rankings(build: RunContext, scores: dict[str, HeldOutScore]) -> PairAccuracies:
    """Return the pair accuracies on the nightly split; empty if it has too few users."""
    with skip_on_insufficient_data(build, "ranking quality"):
        return collect_pair_accuracies(scores, TrainTestSplit.load(ModelFiles(build.models).split))
    return {}


def _compare_on_split(
    build: RunContext, settings: RankingSettings, split_name: marts.Split
) -> dict[str, HeldOutScore]:
    if not prepare_split(build, settings, split_name, return_state=True).result():
        return {}
    futures = {name: score_model.submit(build, settings, split_name, name) for name in _MODELS}
    scores = {name: future.result() for name, future in futures.items()}
    write_comparison(build, split_name, scores)
    return scores


@pipeline_task("hold out ratings", "hold out: {split_name}")
def prepare_split(build: RunContext, settings: RankingSettings, split_name: marts.Split) -> bool:
    """Save the split for the workers to read. Return False if the data cannot support it."""
    analysis = f"model comparison ({_get_protocol(split_name)})"
    with skip_on_insufficient_data(build, analysis), build.connect() as connection:
        split = read_train_test_split(
            connection, build.dataset, split_name, settings.comparison_ratings
        )
        split.save(_get_split_path(build, split_name))
        return True
    return False


@pipeline_task("score a model", "score {model_name} ({split_name})")
def score_model(
    build: RunContext, settings: RankingSettings, split_name: marts.Split, model_name: str
) -> HeldOutScore:
    """Fit a structure or a baseline to the split's training ratings, and score its test ratings."""
    protocol = _get_protocol(split_name)
    split = TrainTestSplit.load(_get_split_path(build, split_name))
    with tracking.start_child_run(build, f"{model_name} ({protocol})") as run:
        run.set_tags({"model": model_name, "protocol": protocol})
        fit_and_score = _score_baseline if model_name in BASELINES else _score_structure
        score = fit_and_score(build, settings, model_name, protocol, split, run)
        run.log_metrics(score.metrics)
    return score


def _score_structure(
    build: RunContext,
    settings: RankingSettings,
    name: str,
    protocol: str,
    split: TrainTestSplit,
    run: tracking.TrackedRun,
) -> HeldOutScore:
    model = create_short_model(build, settings, name, settings.comparison_draws)
    seconds, is_nightly = fit_and_log(model, split.train, run), protocol == NIGHTLY_PROTOCOL
    score, bins = score_ordinal_model(model, split.test, seconds, score_ranking=is_nightly)
    build.write_table(
        "calibration", bins.assign(model=name, protocol=protocol), f"{protocol}-{name}"
    )
    if is_nightly:
        model.posterior_ = model.posterior_.thin_predictive(_MAX_SAVED_DRAWS)
        model.save(ModelFiles(build.models).get_held_out_fit_path(name))
    return score


def _score_baseline(
    build: RunContext,
    settings: RankingSettings,
    name: str,
    protocol: str,
    split: TrainTestSplit,
    run: tracking.TrackedRun,
) -> HeldOutScore:
    options = {"warmup": 100, "draws": 2 * settings.comparison_draws, "seed": build.seed}
    run.log_params(
        {"family": name, "engine": settings.engine, "n_ratings": len(split.train), **options}
    )
    started = time.perf_counter()
    fit = fit_baseline(name, split.train, engine=settings.engine, **options)
    seconds = time.perf_counter() - started
    if protocol == NIGHTLY_PROTOCOL:
        fit.thin(_MAX_SAVED_DRAWS).save(ModelFiles(build.models).get_held_out_fit_path(name))
    return HeldOutScore(fit.compute_log_scores(split.test), seconds, fit.divergences)


@pipeline_task("compare models", "compare models ({split_name})")
def write_comparison(
    build: RunContext, split_name: marts.Split, scores: dict[str, HeldOutScore]
) -> None:
    """Write one split's rows of `results.model_comparison`."""
    split = TrainTestSplit.load(_get_split_path(build, split_name))
    table = tabulate_scores(scores, split).assign(protocol=_get_protocol(split_name))
    build.write_table("model_comparison", table, split_name)
    with tracking.open_parent_run(build) as run:
        run.log_table(f"model_comparison_{split_name}", table)


def _get_protocol(split_name: marts.Split) -> str:
    return f"{split_name.replace('_', '-')}-split"


def _get_split_path(build: RunContext, split_name: marts.Split) -> Path:
    """Only the nightly split is published with the models."""
    is_nightly = _get_protocol(split_name) == NIGHTLY_PROTOCOL
    return ModelFiles(build.models if is_nightly else build.directory / split_name).split
