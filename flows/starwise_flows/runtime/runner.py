"""Running `build_dataset` for several datasets, so that no failure blocks another dataset."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

from starwise.core.errors import InputError
from starwise.core.home import Home, write_atomically
from starwise_flows import config
from starwise_flows.config import Settings
from starwise_flows.dataset_config import DEMO_DATASETS
from starwise_flows.runtime.services import start_services
from starwise_flows.source_lookup import find_missing_release, locate_source
from starwise_flows.state import lock, run_state
from starwise_flows.state.plan import RunOptions, find_skip_status, select_datasets
from starwise_flows.state.run_state import RunStatus
from starwise_flows.tracking.retention import retry_mlflow_sync

if TYPE_CHECKING:
    from prefect.task_runners import TaskRunner


def run_datasets(
    home: Home, requested: list[str], options: RunOptions, wait: bool = False
) -> Iterator[RunStatus]:
    """Build and publish the datasets that changed, and yield each one's status as it ends.

    Args:
        home: The home that `STARWISE_HOME` names.
        requested: The datasets; see `select_datasets`.
        options: The options of `starwise run`.
        wait: Wait for another run to release the home, instead of failing.
    """
    logging.captureWarnings(True)  # libraries' warnings are not for Starwise's users
    with lock.lock_and_recover(home, wait), ExitStack() as stack:
        settings, datasets = _load_request(home, requested, options)
        pending = []
        for dataset in datasets:
            if status := _check_dataset(home, settings, options, dataset):
                yield status
            else:
                pending.append(dataset)
        if not pending:
            return
        try:
            task_runner = stack.enter_context(start_services(home, settings))
        except Exception as error:
            yield from (_record_early_failure(home, dataset, "start", error) for dataset in pending)
            return
        # Datasets that share this machine's memory are built one at a time.
        if len(pending) == 1 or not settings.cluster.is_remote:
            yield from (_run_flow(home, dataset, options, task_runner) for dataset in pending)
            return
        pool = stack.enter_context(ThreadPoolExecutor(len(pending)))
        futures = [
            pool.submit(copy_context().run, _run_flow, home, dataset, options, task_runner)
            for dataset in pending
        ]
        yield from (future.result() for future in futures)


def _load_request(
    home: Home, requested: list[str], options: RunOptions
) -> tuple[Settings, list[str]]:
    try:
        settings = options.override_settings(config.load_settings(home))
        datasets = select_datasets(requested, settings)
    except InputError as error:
        # On a schedule nobody sees this error, so `status` must show it.
        for dataset in run_state.read_statuses(home):
            if dataset in requested or not (requested or dataset in DEMO_DATASETS):
                _record_early_failure(home, dataset, "start", error)
        raise
    if not home.settings.exists():
        write_atomically(home.settings, config.TEMPLATE)
    return settings, datasets


def _check_dataset(
    home: Home, settings: Settings, options: RunOptions, dataset: str
) -> RunStatus | None:
    """Return the final status of a dataset that needs no flow run, and otherwise None."""
    if find_missing_release(dataset, settings.data):
        return None
    try:
        source = locate_source(dataset, settings.data, settings.datasets)
        status = find_skip_status(home, settings, options, source)
    except Exception as error:
        return _record_early_failure(home, dataset, "locate", error)
    if status:
        run_state.write_status(home, status)
        retry_mlflow_sync(home, dataset)
    return status


def _run_flow(
    home: Home, dataset: str, options: RunOptions, task_runner: TaskRunner[Any]
) -> RunStatus:
    from starwise_flows.pipeline import build_dataset
    from starwise_flows.tracking.flow_runs import wait_until_recorded

    run_state.write_status(home, RunStatus(dataset, "running", stage="start"))
    try:
        flow = build_dataset.with_options(task_runner=task_runner)
        state = flow(dataset, options, return_state=True)
        if flow_run_id := state.state_details.flow_run_id:
            with suppress(Exception):
                wait_until_recorded(flow_run_id)
        state.result()
    except Exception as error:
        return lock.record_failure(home, dataset, error)
    return run_state.read_statuses(home)[dataset]


def _record_early_failure(home: Home, dataset: str, stage: str, error: Exception) -> RunStatus:
    run_state.write_status(home, RunStatus(dataset, "running", stage=stage))
    return lock.record_failure(home, dataset, error)
