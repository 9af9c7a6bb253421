"""One dataset's run in the flow's own process: its state, and its records in MLflow and Prefect."""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from prefect.runtime import flow_run

from starwise.core import progress
from starwise.core.home import Home
from starwise_flows.config import Settings
from starwise_flows.context import RunContext
from starwise_flows.environment import configure_environment
from starwise_flows.failures import explain_error
from starwise_flows.publishing import run_registry
from starwise_flows.publishing.run_registry import RunRecord
from starwise_flows.redaction import summarize_error
from starwise_flows.sources.source import Source
from starwise_flows.state import lock, plan, run_state
from starwise_flows.state.plan import RunOptions
from starwise_flows.state.run_state import RunStatus
from starwise_flows.tracking import flow_runs
from starwise_flows.tracking.retention import sync_records
from starwise_flows.tracking.store import TrackingStore


class DatasetJob:
    """The inputs of a run, and what its stages have measured so far.

    Attributes:
        context: The part that tasks on other machines need.
        summaries: Each stage's summary, stored as `results.runs.diagnostics`.
        timings: Each stage's wall-clock seconds.
    """

    def __init__(self, home: Home, settings: Settings, options: RunOptions, source: Source) -> None:
        self.home, self.settings, self.options, self.source = home, settings, options, source
        self.started_at = run_state.format_utc_now()
        self.summaries: dict[str, Any] = {}
        self.timings: dict[str, float] = {}
        run_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        self.store = TrackingStore(home)
        self.mlflow_run = self.store.start_run(source.dataset, run_id, source.is_simulated)
        self.context = RunContext(
            source.dataset,
            run_id,
            home.builds / f"{source.dataset}-{run_id}",
            seed=settings.seed,
            is_full_run=options.full,
            tracking_uri=self.store.uri,
            mlflow_run_id=self.mlflow_run.run_id,
        )

    def create_record(self) -> RunRecord:
        """Return the run's row of `results.runs`, finished at the present time."""
        counts = self.summaries["data"]
        return RunRecord(
            dataset=self.context.dataset,
            run_id=self.context.run_id,
            is_simulated=self.source.is_simulated,
            is_full=self.options.full,
            started_at=self.started_at,
            finished_at=run_state.format_utc_now(),
            n_ratings=counts["n_ratings"],
            n_users=counts["n_users"],
            n_items=counts["n_items"],
            n_rejected=sum(counts["rejected"].values()),
            seed=self.settings.seed,
            input_hash=self.source.input_hash,
            settings_hash=plan.compute_settings_hash(self.settings),
            code_hash=plan.compute_code_hash(),
            starwise_version=version("starwise"),
            settings=plan.get_result_settings(self.settings),
            timings=self.timings,
            # A summary may hold NaN, which is not valid JSON.
            diagnostics=json.loads(json.dumps(self.summaries), parse_constant=lambda _: None),
            mlflow_run_id=self.mlflow_run.run_id,
            mlflow_experiment_id=self.mlflow_run.experiment_id,
            prefect_flow_run_id=flow_run.id,
        )


@contextmanager
def guard_run(home: Home, dataset: str) -> Iterator[None]:
    """Hold the home's lock for the current flow run, and record any failure for `status`."""
    configure_environment(home)
    with lock.lock_and_recover(home):
        run_state.write_status(home, RunStatus(dataset, "running", stage="locate"))
        try:
            flow_runs.update_current_run(tags=flow_runs.get_tags(home, dataset))
            yield
        except Exception as error:
            lock.record_failure(home, dataset, error)
            raise


@contextmanager
def start_job(
    home: Home, settings: Settings, options: RunOptions, source: Source
) -> Iterator[DatasetJob]:
    """Open a run's MLflow run and build directory, and after a success apply retention."""
    job = DatasetJob(home, settings, options, source)
    dataset, run_id, store = source.dataset, job.context.run_id, job.store
    try:
        label = f"{dataset} (simulated data)" if source.is_simulated else dataset
        progress.print_note(f"Building {label}")
        flow_runs.update_current_run(name=f"{label} {run_id}")
        job.context.models.mkdir(parents=True)
        job.context.tables.mkdir()
        yield job
    except Exception as error:
        with suppress(Exception):  # MLflow may be what failed
            store.client.set_tag(job.mlflow_run.run_id, "failure", summarize_error(error))
            store.close_open_runs(run_registry.read_runs(home), "FAILED", run_id)
        raise
    finally:
        shutil.rmtree(job.context.directory, ignore_errors=True)
    run_state.write_status(home, RunStatus(dataset, "published", run_id))
    try:
        store.client.set_terminated(job.mlflow_run.run_id)
        sync_records(home, store, dataset)
    except Exception as error:
        cause = summarize_error(explain_error(error, home) or error)
        progress.print_note(f"Published, but MLflow or Prefect is out of date: {cause}")
