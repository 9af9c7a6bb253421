"""Tune the factorization: a full run searches, and later runs reuse its best settings."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from starwise.core.serialization import read_json, stored, to_mapping, write_json
from starwise.data.ratings import Ratings
from starwise.embeddings.search import (
    compute_validation_rmse,
    sample_candidates,
    sample_search_ratings,
)
from starwise.embeddings.settings import EmbeddingSettings, FactorizationSettings
from starwise.warehouse import marts
from starwise.warehouse.model_files import ModelFiles
from starwise_flows import tracking
from starwise_flows.context import RunContext
from starwise_flows.tasks.definition import pipeline_task, skip_on_insufficient_data

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class _SearchResult:
    initial: FactorizationSettings = stored("start")
    best: FactorizationSettings = stored("found")


def tune_settings(build: RunContext, settings: EmbeddingSettings) -> EmbeddingSettings:
    """Return `settings` with the best factorization of the latest search, and save that result.

    A search's result applies until the configured `settings.factorisation` changes.
    """
    best = _read_best_settings(build.previous_models, settings.factorisation)
    if build.is_full_run and settings.search_trials:
        best = _run_search(build, settings) or best
    if best is None:
        return settings
    build.models.mkdir(parents=True, exist_ok=True)
    result = _SearchResult(settings.factorisation, best)
    write_json(result, ModelFiles(build.models).factorization, _FORMAT_VERSION)
    return replace(settings, factorisation=best)


def read_tuned_settings(models_directory: Path, settings: EmbeddingSettings) -> EmbeddingSettings:
    """Return `settings` with the factorization that `tune_settings` saved, if it saved one."""
    best = _read_best_settings(models_directory, settings.factorisation)
    return replace(settings, factorisation=best or settings.factorisation)


def _read_best_settings(
    models_directory: Path | None, initial: FactorizationSettings
) -> FactorizationSettings | None:
    if (
        models_directory is None
        or not (path := ModelFiles(models_directory).factorization).exists()
    ):
        return None
    result = read_json(_SearchResult, path, _FORMAT_VERSION)
    return result.best if result.initial == initial else None


def _run_search(build: RunContext, settings: EmbeddingSettings) -> FactorizationSettings | None:
    sample_path = write_search_sample(build, settings.search_ratings, return_state=True).result()
    if sample_path is None:
        return None
    trials = sample_candidates(settings.factorisation, settings.search_trials, build.seed)
    futures = [run_trial.submit(build, sample_path, *numbered) for numbered in enumerate(trials, 1)]
    errors = np.array([trial.result() for trial in futures])
    sample_path.unlink()
    best_index = int(errors.argmin())
    table = pd.DataFrame(map(to_mapping, trials)).assign(
        trial=np.arange(1, len(trials) + 1),
        rmse=np.where(np.isfinite(errors), errors, np.nan),
        is_chosen=np.arange(len(trials)) == best_index,
    )
    build.write_table("factorisation_trials", table)
    return trials[best_index]


@pipeline_task("sample for the search")
def write_search_sample(build: RunContext, max_ratings: int) -> Path | None:
    """Save a sample of at most `max_ratings` ratings, so that no trial loads the whole dataset."""
    with skip_on_insufficient_data(build, "factorisation search"), build.connect() as connection:
        ratings = marts.read_ratings(connection, build.dataset)
        sample = sample_search_ratings(ratings, max_ratings, build.seed).compact()
        path = build.directory / "search.npz"
        np.savez(
            path, users=sample.users, items=sample.items, levels=sample.levels, scale=sample.scale
        )
        return path
    return None


@pipeline_task("factorisation trial", "factorisation trial {number}")
def run_trial(
    build: RunContext, sample_path: Path, number: int, settings: FactorizationSettings
) -> float:
    """Return the validation RMSE of `settings` on the file `sample_path`, and log it to MLflow."""
    with np.load(sample_path) as archive:
        users, items = archive["users"], archive["items"]
        ids = np.arange(users.max() + 1), np.arange(items.max() + 1)
        ratings = Ratings(users, items, archive["levels"], *ids, archive["scale"])
    with tracking.start_child_run(build, f"factorisation trial {number}") as run:
        run.log_params(to_mapping(settings))
        error = compute_validation_rmse(ratings, settings, build.seed)
        run.log_metrics({"validation_rmse": error if np.isfinite(error) else None})
    return error
