"""The stages of `build_dataset`. Each is a task that runs in the flow's own process."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from prefect import Task
from prefect.client.schemas.objects import State
from prefect.runtime import task_run

from starwise.core import progress
from starwise.core.blas import limit_blas_threads
from starwise.core.errors import InputError
from starwise.core.home import Home
from starwise_flows.config import Settings
from starwise_flows.failures import ServiceUnavailableError, explain_error
from starwise_flows.publishing import publisher, run_registry
from starwise_flows.redaction import get_original_error
from starwise_flows.source_lookup import find_missing_release, locate_source
from starwise_flows.sources.download import download_release
from starwise_flows.sources.raw import load_raw
from starwise_flows.sources.source import Source
from starwise_flows.state.run_state import RunStatus, write_status
from starwise_flows.tasks.artifacts import create_artifact
from starwise_flows.tasks.definition import pipeline_task, skip_on_insufficient_data
from starwise_flows.tasks.embedding.stage import embed_items
from starwise_flows.tasks.input_checks import compare_inputs
from starwise_flows.tasks.job import DatasetJob
from starwise_flows.tasks.marts.dbt import build_marts
from starwise_flows.tasks.marts.dbt_results import DataTestError
from starwise_flows.tasks.memory import require_memory
from starwise_flows.tasks.model_logging import register_ordinal_model
from starwise_flows.tasks.ranking.stage import rank_items
from starwise_flows.tasks.recommendation.stage import recommend_items
from starwise_flows.tasks.report import write_report
from starwise_flows.tasks.run_logging import log_run_inputs, log_run_results
from starwise_flows.tracking.retention import mark_mlflow_stale

_DOWNLOAD_TIMEOUT_SECONDS = 4 * 3600
_LOGGING_TIMEOUT_SECONDS = 600


def _is_transient(_task: object, _task_run: object, state: State[Any]) -> bool:
    """Return whether a task failed on a server, the disk, or a source that was being written."""
    error: Any = state.data
    cause = explain_error(get_original_error(error), Home.locate())
    return cause is not None and cause.exit_code == ServiceUnavailableError.exit_code


_RETRIES: dict[str, Any] = {
    "retries": 2,
    "retry_delay_seconds": [2, 10],
    "retry_condition_fn": _is_transient,
}


@dataclass(frozen=True)
class StageResult:
    """A finished stage. Waiting for it draws an edge in Prefect's graph."""

    name: str
    seconds: float


def _stage(
    name: str, label: str, **options: Any
) -> Callable[[Callable[[DatasetJob], None]], Task[[DatasetJob], StageResult]]:
    """Declare a task that is timed, and shown by `status` as `name` and in progress as `label`."""

    def decorate(function: Callable[[DatasetJob], None]) -> Task[[DatasetJob], StageResult]:
        @pipeline_task(name, description=function.__doc__, **options)
        def run_stage(job: DatasetJob) -> StageResult:
            dataset = job.context.dataset
            write_status(job.home, RunStatus(dataset, "running", job.context.run_id, name))
            start_time = time.monotonic()
            with progress.track_step(f"{dataset}: {label}"):
                function(job)
            job.timings[name] = round(time.monotonic() - start_time, 2)
            return StageResult(name, job.timings[name])

        return run_stage

    return decorate


_download = pipeline_task(
    "download", "download {release}", timeout_seconds=_DOWNLOAD_TIMEOUT_SECONDS
)(download_release)
_locate = pipeline_task("locate", **_RETRIES)(locate_source)


def locate_files(dataset: str, settings: Settings) -> Source:
    """Download the release of `dataset` if that is needed, then find and hash its files."""
    release = find_missing_release(dataset, settings.data)
    archives = [_download(release)] if release else []
    return _locate(dataset, settings.data, settings.datasets, wait_for=archives)


@_stage("ingest", "reading the files", **_RETRIES)
def ingest(job: DatasetJob) -> None:
    """Load the source's files into the `raw` schema."""
    if task_run.run_count > 1:  # the files may have changed during the previous attempt
        job.source = locate_source(job.context.dataset, job.settings.data, job.settings.datasets)
    load_raw(job.context, job.source)


@_stage("transform", "cleaning and testing with dbt")
def transform(job: DatasetJob) -> None:
    """Build and test the marts with dbt."""
    try:
        result = build_marts(job.context)
    except DataTestError as error:
        create_artifact(job.context.dataset, "dbt tests", pd.DataFrame(error.tests))
        raise
    create_artifact(job.context.dataset, "dbt tests", pd.DataFrame(result.tests))
    counts = job.summaries["data"] = result.summary
    rejected = pd.DataFrame(counts["rejected"].items(), columns=["reason", "rows"])
    create_artifact(job.context.dataset, "rejected rows", rejected)


@_stage("check", "checking the input", **_RETRIES)
def check_input(job: DatasetJob) -> None:
    """Log the input, stop on an unusual loss or too little memory, and select the baseline run."""
    counts, settings, source = job.summaries["data"], job.settings, job.source
    if counts["n_ratings"] == 0:
        raise InputError(f"{source.location} holds no usable rating: check the export.")
    previous = run_registry.get_current_run(run_registry.read_runs(job.home), source.dataset)
    inputs = compare_inputs(job.home, job.context, is_published=previous is not None)
    job.summaries |= {"counts": inputs.counts, "previous_counts": inputs.previous_counts}
    log_run_inputs(job)
    if job.options.accept_shrink:
        job.summaries["accepted_losses"] = inputs.describe_losses(settings.checks.max_loss)
    else:
        inputs.check_losses(settings.checks.max_loss)
    if not settings.cluster.is_remote:
        require_memory(counts["n_ratings"], counts["n_users"], counts["n_items"])
    if previous and inputs.is_same_source:
        previous_models = job.home.get_model_directory(*previous.key)
        job.context = replace(job.context, previous_models=previous_models)
    elif previous:
        progress.print_note("The published run had other data, so nothing is carried over from it.")


@_stage("ranking", "ranking")
def rank(job: DatasetJob) -> None:
    """Compare the ordinal models, fit the selected one on all ratings, and rank the items."""
    job.summaries["ranking"] = rank_items(job.context, job.settings.ranking)


@_stage("embedding", "embedding")
def embed(job: DatasetJob) -> None:
    """Embed the items."""
    # With several BLAS threads, the components would depend on the machine's core count.
    with skip_on_insufficient_data(job.context, "embedding"), limit_blas_threads():
        job.summaries["embedding"] = embed_items(job.context, job.settings.embedding)


@_stage("recommending", "recommending")
def recommend(job: DatasetJob) -> None:
    """Fit, evaluate and register the recommender, and list items for every user."""
    with skip_on_insufficient_data(job.context, "recommendations"):
        job.summaries["recommending"] = recommend_items(
            job.context, job.settings.recommending, job.settings.embedding
        )


@_stage("report", "writing the report")
def report(job: DatasetJob) -> None:
    """Write the HTML report and its figures."""
    write_report(job.context)


@_stage("log", "logging", timeout_seconds=_LOGGING_TIMEOUT_SECONDS, **_RETRIES)
def log_results(job: DatasetJob) -> None:
    """Log the summaries, ranks and diagnostics, and register the ordinal model."""
    log_run_results(job)
    register_ordinal_model(job.context)


@_stage("publish", "publishing")
def publish(job: DatasetJob) -> None:
    """Rename a new warehouse into place."""
    mark_mlflow_stale(job.home, job.context.dataset)
    publisher.publish(job.home, job.context, job.create_record(), job.settings.retention.runs)
