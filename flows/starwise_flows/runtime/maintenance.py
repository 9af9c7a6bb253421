"""Rolling back, pruning and removing runs, in the warehouse and in every record of them."""

from collections.abc import Iterator
from contextlib import contextmanager

from starwise.core import progress
from starwise.core.errors import InputError, StarwiseError
from starwise.core.home import Home
from starwise_flows import config
from starwise_flows.publishing import erasure, files, publisher, run_registry
from starwise_flows.publishing.run_registry import RunRecord
from starwise_flows.runtime.services import (
    connect_to_prefect,
    purge_deleted_rows,
    start_embedded_prefect,
)
from starwise_flows.state import lock, run_state
from starwise_flows.tracking.retention import mark_mlflow_stale, retry_mlflow_sync, sync_records
from starwise_flows.tracking.store import TrackingStore


def prune(home: Home, datasets: list[str], max_runs: int | None) -> list[RunRecord]:
    """Delete old runs, failed runs and quarantined files. Return the published runs deleted.

    Args:
        home: The home to prune.
        datasets: The datasets to prune; all if empty.
        max_runs: Runs to retain for each dataset; by default the retention setting.

    Raises:
        ErasureError: A rollback keeps a deleted user published. Nothing is deleted.
    """
    max_runs = max_runs or config.load_settings(home).retention.runs
    with _lock_for_deletion(home):
        runs = run_registry.read_runs(home)
        datasets = datasets or sorted({run.dataset for run in runs})
        for dataset in datasets:
            # Only a prune that reaches the withdrawn runs is meant to erase users.
            if max_runs <= len(run_registry.get_holding_runs(runs, dataset)):
                erasure.check_erasure(home, dataset)
        deleted_runs = publisher.prune(home, datasets, max_runs)
        if datasets:
            with _open_stores(home) as store:
                for dataset in datasets:
                    _erase_records(home, store, dataset)
    return deleted_runs


def remove(home: Home, dataset: str) -> None:
    """Delete the results, models, records and settings of `dataset`, but not its source files."""
    with _lock_for_deletion(home):
        document = config.read_document(home)
        is_registered = dataset in document.get("datasets", {})
        runs = run_registry.select_runs(run_registry.read_runs(home), dataset)
        if not (is_registered or runs or dataset in run_state.read_statuses(home)):
            raise InputError(f"There is no dataset named {dataset!r}: see `starwise status`.")
        # The servers come first: if one is down, nothing has changed and this can be repeated.
        with _open_stores(home) as store:
            publisher.remove(home, dataset)
            _erase_records(home, store, dataset)
        if is_registered:
            del document["datasets"][dataset]
            config.write_document(home, document)
        run_state.delete_status(home, dataset, "latest")


def roll_back(home: Home, dataset: str, undo: bool = False, restore_users: bool = False) -> str:
    """Publish the previous run of `dataset` or, with `undo`, the last one rolled back.

    It needs no server, because a failure may have taken one down.

    Args:
        home: The home to change.
        dataset: A published dataset.
        undo: Reverse the latest rollback.
        restore_users: Allow the previous run to hold users that the current one lacks.

    Returns:
        The id of the run that is now published.
    """
    with lock.lock_and_recover(home):
        current, target = publisher.find_rollback(home, dataset, undo)
        if not undo:
            # After an accepted loss of rows, restoring them is the purpose of a rollback.
            restore_users |= bool(current.diagnostics.get("accepted_losses"))
            erasure.check_rollback(home, current, target, restore_users)
        publisher.restore_run(home, current, target)
        is_held = run_registry.get_holding_runs(run_registry.read_runs(home), dataset)
        state = run_state.RunStatus(dataset, "held" if is_held else "published", target.run_id)
        run_state.write_status(home, state)
        mark_mlflow_stale(home, dataset)
        retry_mlflow_sync(home, dataset)
    return target.run_id


def _erase_records(home: Home, store: TrackingStore, dataset: str) -> None:
    for path in files.delete_quarantined(home, dataset):
        progress.print_note(f"Deleted {path}.")
    sync_records(home, store, dataset, keep_failures=False)
    run_state.delete_status(home, dataset, "failed")


@contextmanager
def _lock_for_deletion(home: Home) -> Iterator[None]:
    with lock.lock_and_recover(home) as has_quarantined:
        if has_quarantined:
            raise StarwiseError(
                f"This command would delete files that were just moved to {home.quarantine}: "
                "check them, then repeat it."
            )
        yield


@contextmanager
def _open_stores(home: Home) -> Iterator[TrackingStore]:
    with progress.track_step("Updating MLflow and Prefect"):
        with start_embedded_prefect(home) as server:
            store = TrackingStore(home)
            with connect_to_prefect(server):
                yield store
        purge_deleted_rows(home)
