"""Reconciling the warehouse, the snapshots and the models before anything changes them.

A crash, a partial restore from a backup or a manual deletion can leave the three in disagreement.
Recovery deletes only work that was never published. Whatever else it cannot use is quarantined.
"""

import shutil
from dataclasses import replace
from pathlib import Path

from starwise.core import progress
from starwise.core.home import Home
from starwise.core.serialization import UnreadableFileError
from starwise_flows.publishing import files, run_registry
from starwise_flows.publishing.assembly import replace_warehouse
from starwise_flows.publishing.publisher import resolve_pending_run
from starwise_flows.publishing.run_registry import RunRecord
from starwise_flows.publishing.snapshot import Snapshot
from starwise_flows.publishing.snapshot_writer import write_recovered_snapshot


def recover_home(home: Home) -> bool:
    """Make the warehouse agree with the snapshots. Return whether anything was quarantined.

    Raises:
        StarwiseError: The warehouse is unreadable, or a newer release wrote it or a snapshot.
    """
    shutil.rmtree(home.builds, ignore_errors=True)
    listed_runs = run_registry.read_runs(home)
    for directory in list(home.snapshots.glob("*/*/")):
        if Snapshot(directory).pending_marker.exists():
            resolve_pending_run(home, directory.parent.name, directory.name)
    runs, damaged = _read_snapshots(home)
    _quarantine(home, damaged, "Snapshots that cannot be read")
    for run in _select_lost_runs(listed_runs, runs):
        files.delete_directory(home, home.get_snapshot_directory(*run.key))  # at most a bare record
        files.move_directory(
            write_recovered_snapshot(home, run).directory, home.get_snapshot_directory(*run.key)
        )
        progress.print_note(f"Recovered run {run.run_id} of {run.dataset} from the warehouse.")
        runs, _ = _read_snapshots(home)
    keys = {run.key for run in runs}
    orphans = [p for p in home.models.glob("*/*/") if (p.parent.name, p.name) not in keys]
    _quarantine(home, orphans, "Models that have no snapshot")
    replaced = []
    if _summarize_states(runs) != _summarize_states(listed_runs):
        replaced = [home.warehouse, home.warehouse_log] if home.warehouse.exists() else []
        _quarantine(home, replaced, "The tables of a warehouse that disagreed with the snapshots")
        replace_warehouse(home, runs)
        progress.print_note(f"Assembled the warehouse again from {len(runs)} retained runs.")
    return bool(damaged or orphans or replaced)


def _read_snapshots(home: Home) -> tuple[list[RunRecord], list[Path]]:
    """Return the runs that have a snapshot, oldest first, and the unreadable directories."""
    runs, damaged = [], []
    for directory in home.snapshots.glob("*/*/"):
        try:
            run = Snapshot(directory).read_record()
        except UnreadableFileError:
            damaged.append(directory)
            continue
        if directory == home.get_snapshot_directory(*run.key):
            runs.append(run)
        else:
            damaged.append(directory)
    runs.sort(key=lambda run: run.finished_at)
    newest = {run.dataset: run for run in runs if run.status != "rolled_back"}
    return [
        replace(run, status="current") if run is newest.get(run.dataset) else run for run in runs
    ], damaged


def _select_lost_runs(listed_runs: list[RunRecord], runs: list[RunRecord]) -> list[RunRecord]:
    """Return the current and holding runs of which the warehouse has the only copy."""
    keys = {run.key for run in runs}
    lost_runs = []
    for listed in (run for run in listed_runs if run.status == "current"):
        on_disk = run_registry.get_current_run(runs, listed.dataset)
        if on_disk is None or (listed.key not in keys and on_disk.finished_at < listed.finished_at):
            holding = run_registry.get_holding_runs(listed_runs, listed.dataset)
            lost_runs += [listed, *(run for run in holding if run.key not in keys)]
    return lost_runs


def _summarize_states(runs: list[RunRecord]) -> dict[tuple[str, str], bool]:
    return {run.key: run.status == "rolled_back" for run in runs}


def _quarantine(home: Home, paths: list[Path], description: str) -> None:
    if paths:
        progress.print_note(
            f"{description} are in {files.quarantine(home, paths)} until you prune."
        )
