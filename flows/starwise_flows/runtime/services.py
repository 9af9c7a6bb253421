"""Connections to MLflow, Prefect and Dask. Each is embedded unless the user configures one."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any

from starwise.core import progress
from starwise.core.home import Home
from starwise.core.urls import redact_urls
from starwise_flows import failures
from starwise_flows.config import Cluster, Settings
from starwise_flows.environment import get_prefect_database_path
from starwise_flows.publishing import run_registry
from starwise_flows.runtime.servers import LOOPBACK, ServerProcess, start_prefect_server
from starwise_flows.tracking.store import TrackingStore

if TYPE_CHECKING:
    from prefect.task_runners import TaskRunner

_DASK_WORKER_TIMEOUT_SECONDS = 60
_SQLITE_BUSY_TIMEOUT_SECONDS = 60

_NO_FLOW_RUN = "flow_run_id not in (select id from flow_run) and flow_run_id is not null"
_NO_TASK_RUN = "task_run_id not in (select id from task_run) and task_run_id is not null"
_NAMES_DELETED_RUN = """exists (
    select 1 from json_tree({document}) where
        (atom like 'prefect.flow-run.%' and substr(atom, 18) not in (select id from flow_run))
        or (atom like 'prefect.task-run.%' and substr(atom, 18) not in (select id from task_run))
)"""
# The rows of each Prefect table that belong to a deleted flow run, in deletion order.
_ORPHAN_CONDITIONS = {
    "task_run": _NO_FLOW_RUN,
    "task_run_state": _NO_TASK_RUN,
    "flow_run_state": _NO_FLOW_RUN,
    "flow_run_input": _NO_FLOW_RUN,
    "log": _NO_FLOW_RUN,
    "artifact": _NO_FLOW_RUN,
    "artifact_collection": _NO_FLOW_RUN,
    "events": _NAMES_DELETED_RUN.format(
        document="json_array(resource_id, json(related_resource_ids))"
    ),
    "event_resources": "event_id not in (select id from events)",
    "automation_event_follower": _NAMES_DELETED_RUN.format(document="follower"),
}


@contextmanager
def start_services(home: Home, settings: Settings) -> Iterator[TaskRunner[Any]]:
    """Start or connect to each service, close orphaned runs, and yield Prefect's task runner."""
    with ExitStack() as stack:
        with progress.track_step("Starting Prefect and MLflow"):
            # The server starts in its own process while this one does its slow imports.
            server = stack.enter_context(start_embedded_prefect(home))
            store = TrackingStore(home)
            from starwise_flows.tasks.ranking.stage import prepare_stan
            from starwise_flows.tracking import flow_runs

            threading.Thread(target=prepare_stan, args=[settings.ranking], daemon=True).start()
            stack.enter_context(connect_to_prefect(server))
            store.close_open_runs(run_registry.read_runs(home))
            flow_runs.close_orphans(home)
        yield stack.enter_context(_create_task_runner(home, settings.cluster))


@contextmanager
def start_embedded_prefect(home: Home) -> Iterator[ServerProcess | None]:
    """Start the embedded server without waiting for it. Yield None if `PREFECT_API_URL` is set."""
    if os.environ.get("PREFECT_API_URL"):
        yield None
        return
    with start_prefect_server(home, embedded=True) as server:
        yield server


@contextmanager
def connect_to_prefect(server: ServerProcess | None) -> Iterator[None]:
    """Point Prefect's client at `server`, or at `PREFECT_API_URL` if `server` is None.

    Raises:
        ServiceUnavailableError: The connection, the certificate or the credentials failed.
    """
    from prefect.client.orchestration import get_client
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with ExitStack() as stack:
        if server:
            server.wait_until_healthy()
            # Also in the environment, for this process's other threads and its children.
            os.environ["PREFECT_API_URL"] = f"{server.url}/api"
            stack.callback(os.environ.pop, "PREFECT_API_URL")
        stack.enter_context(temporary_settings({PREFECT_API_URL: os.environ["PREFECT_API_URL"]}))
        try:
            with get_client(sync_client=True) as client:
                client.read_flows(limit=1)  # the health endpoint does not check credentials
        except Exception as error:
            raise failures.PREFECT.explain_failure(error) from error
        yield


def purge_deleted_rows(home: Home) -> None:
    """Erase every byte of deleted flow runs from the home's own Prefect database, if it has one.

    Prefect keeps a deleted run's events and artifacts, and SQLite keeps deleted rows in free pages
    and in its write-ahead log. A server may have the database open meanwhile.

    Raises:
        ServiceUnavailableError: The database stayed locked, is damaged or cannot be written.
    """
    path = get_prefect_database_path(home)
    if not path.exists():
        return
    try:
        with closing(
            sqlite3.connect(path, timeout=_SQLITE_BUSY_TIMEOUT_SECONDS, autocommit=True)
        ) as connection:
            # A server that was killed during its first migration leaves only some tables.
            tables = {name for (name,) in connection.execute("select name from sqlite_schema")}
            for table, condition in _ORPHAN_CONDITIONS.items():
                if table in tables:
                    connection.execute(f"delete from {table} where {condition}")
            connection.execute("vacuum")
            _truncate_write_ahead_log(connection)
    except sqlite3.Error as error:
        raise failures.ServiceUnavailableError(
            f"Deleted runs could not be erased from {path} ({error}): close any program that has "
            "it open and run `starwise prune`, or delete it with its -wal and -shm files."
        ) from error


def _truncate_write_ahead_log(connection: sqlite3.Connection) -> None:
    # SQLite's busy timeout does not apply while another connection runs its own checkpoint.
    deadline = time.monotonic() + _SQLITE_BUSY_TIMEOUT_SECONDS
    while connection.execute("pragma wal_checkpoint(truncate)").fetchone()[0]:
        if time.monotonic() > deadline:
            raise sqlite3.OperationalError("another connection is in a transaction")
        time.sleep(0.1)


@contextmanager
def _create_task_runner(home: Home, cluster: Cluster) -> Iterator[TaskRunner[Any]]:
    if cluster.dask == "off":
        from prefect.task_runners import ThreadPoolTaskRunner

        yield ThreadPoolTaskRunner(max_workers=cluster.workers)
        return
    from prefect_dask.task_runners import DaskTaskRunner

    if cluster.is_remote:
        require_dask_worker(cluster.dask)
        yield DaskTaskRunner(address=cluster.dask)
        return
    with _start_local_cluster(home, cluster.workers) as address:
        yield DaskTaskRunner(address=address)


def require_dask_worker(address: str) -> None:
    """Raise `ServiceUnavailableError` unless the scheduler at `address` gets a worker in time."""
    from distributed import Client

    try:
        with Client(address, timeout=10, set_as_default=False) as client:  # type: ignore[no-untyped-call]
            client.wait_for_workers(1, timeout=_DASK_WORKER_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise failures.ServiceUnavailableError(
            f"A Dask worker at {redact_urls(address)} cannot be reached: "
            'start the scheduler and a worker, or set dask = "off".'
        ) from error


@contextmanager
def _start_local_cluster(home: Home, worker_count: int) -> Iterator[str]:
    from distributed import LocalCluster

    from starwise.core.jit import get_thread_count

    with progress.track_step("Starting Dask"):
        cluster = LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=worker_count,
            threads_per_worker=1,
            processes=True,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            memory_limit=0,
            local_directory=str(home.builds / "_dask"),
            env={"NUMBA_NUM_THREADS": str(max(get_thread_count() // worker_count, 1))},
            silence_logs=logging.CRITICAL,
        )
    with cluster:
        yield cluster.scheduler_address
