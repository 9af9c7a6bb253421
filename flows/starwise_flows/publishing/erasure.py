"""Guards against publishing a user who was deleted from the source."""

from starwise.core import progress
from starwise.core.errors import InputError, StarwiseError
from starwise.core.home import Home
from starwise.core.sql import format_parquet_scan
from starwise.warehouse import connect_in_memory
from starwise_flows.publishing import run_registry
from starwise_flows.publishing.run_registry import RunRecord
from starwise_flows.publishing.snapshot import Snapshot

_TABLES_WITH_USERS = ("marts.user_stats", "marts.rejected_ratings")


class ErasureError(StarwiseError):
    """A user who was deleted from the source is, or may be, still published."""


def check_rollback(home: Home, current: RunRecord, target: RunRecord, restore_users: bool) -> None:
    """Refuse to roll back from `current` to a `target` with more users, unless `restore_users`."""
    if not (user_count := _count_deleted_users(home, target, current)):
        return
    finding = f"Run {target.run_id} holds {user_count:,} users that are no longer in the source"
    if not restore_users:
        raise InputError(
            f"{finding}, and a rollback would publish them again. Correct the source and run "
            "again or, if they were lost by mistake, pass --restore-users."
        )
    progress.print_note(f"{finding}. They are published again until the next run.")


def check_erasure(home: Home, dataset: str) -> None:
    """Raise `ErasureError` if a rollback keeps users published whom the source no longer has."""
    runs = run_registry.read_runs(home)
    current = run_registry.get_current_run(runs, dataset)
    holding_runs = run_registry.get_holding_runs(runs, dataset)
    if not (current and holding_runs):
        return
    snapshot = Snapshot.locate(home, holding_runs[-1])
    if snapshot.has_tables and (count := _count_deleted_users(home, current, holding_runs[-1])):
        finding = f"holds {count:,} users that are no longer in the source"
    elif not snapshot.rollback_marker.exists():  # version 0.1.0 deleted the tables instead
        finding = "may hold users that the source lacks"
    else:
        return
    raise ErasureError(
        f"{dataset} is held at run {current.run_id} by a rollback, and that run {finding}. "
        f"Nothing was deleted: run `starwise run {dataset} --force`, then prune again."
    )


def _count_deleted_users(home: Home, earlier: RunRecord, later: RunRecord) -> int:
    earlier_scan, later_scan = (
        format_parquet_scan([*map(Snapshot.locate(home, run).get_path, _TABLES_WITH_USERS)])
        for run in (earlier, later)
    )
    query = f"select user_id from {earlier_scan} except select user_id from {later_scan}"
    with connect_in_memory(home.builds / "_spill") as connection:
        [(user_count,)] = connection.execute(f"select count(user_id) from ({query})").fetchall()
    return int(user_count)
