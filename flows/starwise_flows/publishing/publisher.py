"""Changes to what is published. The caller holds the run lock.

A run's files are deleted only here, by name, when a command or the retention setting drops it.
"""

import threading
from dataclasses import replace

from starwise.core.errors import InputError
from starwise.core.home import Home
from starwise_flows.context import RunContext
from starwise_flows.publishing import files, run_registry
from starwise_flows.publishing.assembly import replace_warehouse
from starwise_flows.publishing.run_registry import PublicationStatus, RunRecord
from starwise_flows.publishing.snapshot import Snapshot
from starwise_flows.publishing.snapshot_writer import write_build_snapshot

# On a cluster, datasets are built concurrently.
_writer_lock = threading.Lock()


def publish(home: Home, build: RunContext, record: RunRecord, max_runs: int) -> None:
    """Make `build` the current run of its dataset, and retain at most `max_runs` of its runs."""
    staged = write_build_snapshot(build, record)
    snapshot = Snapshot.locate(home, record)
    with _writer_lock:
        runs = run_registry.read_runs(home)
        if previous := run_registry.get_current_run(runs, record.dataset):
            runs = _set_statuses(runs, {previous.key: "superseded"})
        runs.append(record)
        expired = _select_expired(home, runs, record.dataset, max_runs)
        try:
            files.move_directory(staged.directory, snapshot.directory)
            files.move_directory(build.models, home.get_model_directory(*record.key))
            replace_warehouse(home, [run for run in runs if run not in expired])
        finally:
            resolve_pending_run(home, *record.key)
        _delete_runs(home, expired)


def resolve_pending_run(home: Home, dataset: str, run_id: str) -> None:
    """Keep a pending snapshot if the warehouse lists its run, and otherwise delete the run."""
    snapshot = Snapshot(home.get_snapshot_directory(dataset, run_id))
    if any(run.key == (dataset, run_id) for run in run_registry.read_runs(home)):
        snapshot.pending_marker.unlink()
    else:
        files.delete_directory(home, home.get_model_directory(dataset, run_id))
        files.delete_directory(home, snapshot.directory)


def find_rollback(home: Home, dataset: str, undo: bool = False) -> tuple[RunRecord, RunRecord]:
    """Return the current run of `dataset`, and the run that a rollback or its `undo` restores.

    Raises:
        InputError: No such run is retained.
    """
    runs = run_registry.read_runs(home)
    current = _require_current_run(runs, dataset)
    if undo:
        candidates = run_registry.get_holding_runs(runs, dataset)
    else:
        candidates = run_registry.select_runs(runs, dataset, "superseded")[::-1]
    candidates = [run for run in candidates if Snapshot.locate(home, run).has_tables]
    if not candidates:
        kind = "rolled-back" if undo else "earlier"
        raise InputError(f"No {kind} run of {dataset} is retained, so there is none to restore.")
    return current, candidates[0]


def restore_run(home: Home, current: RunRecord, target: RunRecord) -> None:
    """Publish the retained run `target` in place of `current`. No run's files are deleted."""
    is_undo = target.status == "rolled_back"
    marker = Snapshot.locate(home, target if is_undo else current).rollback_marker
    statuses: dict[tuple[str, str], PublicationStatus] = {
        current.key: "superseded" if is_undo else "rolled_back",
        target.key: "current",
    }
    # The marker changes first: after a crash, recovery then completes the change.
    apply, revert = (marker.unlink, marker.touch) if is_undo else (marker.touch, marker.unlink)
    apply()
    try:
        replace_warehouse(home, _set_statuses(run_registry.read_runs(home), statuses))
    except Exception:
        revert()
        raise


def prune(home: Home, datasets: list[str], max_runs: int) -> list[RunRecord]:
    """Delete all but the current and the newest runs of `datasets`, and return those deleted.

    A run that is holding its input keeps its record, because the hold would end without it.
    """
    runs = run_registry.read_runs(home)
    expired: list[RunRecord] = []
    holding: list[RunRecord] = []
    for dataset in datasets:
        _require_current_run(runs, dataset)
        expired += _select_expired(home, runs, dataset, max_runs)
        holding += run_registry.get_holding_runs(runs, dataset)
    if unlisted := [run for run in expired if run not in holding]:
        replace_warehouse(home, [run for run in runs if run not in unlisted])
        _delete_runs(home, unlisted)
    for run in expired:
        if run in holding:
            files.delete_directory(home, home.get_model_directory(*run.key))
            for path in home.get_snapshot_directory(*run.key).glob("*.parquet"):
                path.unlink()
    return expired


def remove(home: Home, dataset: str) -> None:
    """Delete every run of `dataset`."""
    runs = run_registry.read_runs(home)
    if removed := run_registry.select_runs(runs, dataset):
        replace_warehouse(home, [run for run in runs if run not in removed])
        _delete_runs(home, removed)


def _require_current_run(runs: list[RunRecord], dataset: str) -> RunRecord:
    if run := run_registry.get_current_run(runs, dataset):
        return run
    raise InputError(f"No dataset named {dataset!r} is published: `starwise status` lists them.")


def _set_statuses(
    runs: list[RunRecord], statuses: dict[tuple[str, str], PublicationStatus]
) -> list[RunRecord]:
    return [replace(run, status=statuses.get(run.key, run.status)) for run in runs]


def _select_expired(
    home: Home, runs: list[RunRecord], dataset: str, max_runs: int
) -> list[RunRecord]:
    """Return the oldest runs beyond `max_runs`, and the bare records that hold no input."""
    others = [run for run in run_registry.select_runs(runs, dataset) if run.status != "current"]
    restorable = [run for run in others if Snapshot.locate(home, run).has_tables]
    needed = restorable + run_registry.get_holding_runs(runs, dataset)
    excess_count = max(len(restorable) + 1 - max_runs, 0)
    return restorable[:excess_count] + [run for run in others if run not in needed]


def _delete_runs(home: Home, runs: list[RunRecord]) -> None:
    for run in runs:
        files.delete_directory(home, home.get_snapshot_directory(*run.key))
        files.delete_directory(home, home.get_model_directory(*run.key))
