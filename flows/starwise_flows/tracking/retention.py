"""Keeping MLflow, Prefect and the failure log in step with the retained runs."""

from pathlib import Path

from starwise.core import progress
from starwise.core.home import Home
from starwise_flows.publishing import run_registry
from starwise_flows.publishing.run_registry import RunRecord
from starwise_flows.publishing.snapshot import Snapshot
from starwise_flows.state import run_state
from starwise_flows.tracking.store import TrackingStore


def mark_mlflow_stale(home: Home, dataset: str) -> None:
    """Record that MLflow's aliases for `dataset` may lag, until a synchronization succeeds."""
    _get_stale_marker(home, dataset).touch()


def retry_mlflow_sync(home: Home, dataset: str) -> None:
    """Synchronize MLflow if it is marked as stale. A failure is reported and not raised."""
    if not _get_stale_marker(home, dataset).exists():
        return
    try:
        _sync_mlflow(home, TrackingStore(home), dataset, keep_failures=True)
    except Exception:
        progress.print_note(
            f"MLflow could not be updated, so its alias `current` for {dataset} may be out of "
            "date. The next run tries again."
        )


def sync_records(
    home: Home, store: TrackingStore, dataset: str, keep_failures: bool = True
) -> None:
    """Delete what MLflow, Prefect and the failure log hold of runs that are not retained.

    With `keep_failures`, runs that failed since the oldest retained one began are kept.
    """
    from starwise_flows.tracking import flow_runs

    retained = _sync_mlflow(home, store, dataset, keep_failures)
    cutoff = run_registry.get_earliest_start(retained if keep_failures else [])
    log = run_state.get_failure_log(home, dataset)
    if log.exists() and log.stat().st_mtime < cutoff.timestamp():
        log.unlink()
    flow_runs.delete_flow_runs(home, dataset, retained, cutoff)


def _sync_mlflow(
    home: Home, store: TrackingStore, dataset: str, keep_failures: bool
) -> list[RunRecord]:
    runs = run_registry.select_runs(run_registry.read_runs(home), dataset)
    retained = [run for run in runs if Snapshot.locate(home, run).has_tables]
    store.sync_runs(dataset, retained, keep_failures)
    _get_stale_marker(home, dataset).unlink(missing_ok=True)
    return retained


def _get_stale_marker(home: Home, dataset: str) -> Path:
    return home.state / f"mlflow-stale-{dataset}"
