"""A home's flow runs in Prefect, flow_runs by their tags."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run
from prefect.states import Crashed

from starwise.core.home import Home
from starwise_flows.environment import get_home_tag
from starwise_flows.publishing.run_registry import RunRecord

BUILD_FLOW = "build-dataset"
_RECORDING_TIMEOUT_SECONDS = 15


def get_tags(home: Home, dataset: str) -> list[str]:
    """Return the tags that mark a flow run as one of `dataset` in `home`."""
    return [get_home_tag(home), f"dataset:{dataset}"]


def close_orphans(home: Home, flow: str = BUILD_FLOW) -> None:
    """Mark as crashed the runs of `flow`, and their tasks, that a dead process left open."""
    unfinished = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
    crashed = "Its process was stopped."
    with get_client(sync_client=True) as client:
        for run in _find_flow_runs(client, flow, [get_home_tag(home)], state=unfinished):
            client.set_flow_run_state(run.id, Crashed(message=crashed), force=True)
            for task in client.read_task_runs(flow_run_filter=_filter_by_id(run.id)):
                if not (task.state and task.state.is_final()):
                    client.set_task_run_state(task.id, Crashed(message=crashed), force=True)


def update_current_run(name: str | None = None, tags: Sequence[str] = ()) -> None:
    """Rename the flow run that is executing, or add `tags` to it."""
    with get_client(sync_client=True) as client:
        client.update_flow_run(
            UUID(flow_run.id), name=name, tags=[*flow_run.tags, *tags] if tags else None
        )


def delete_flow_runs(home: Home, dataset: str, retained: list[RunRecord], cutoff: datetime) -> None:
    """Delete the flow runs of `dataset` from before `cutoff`, except those of `retained` runs."""
    kept_ids = {run.prefect_flow_run_id for run in retained}
    before = {"before_": cutoff}
    with get_client(sync_client=True) as client:
        for run in _find_flow_runs(
            client, BUILD_FLOW, get_tags(home, dataset), expected_start_time=before
        ):
            if str(run.id) not in kept_ids:
                client.delete_flow_run(run.id)


def wait_until_recorded(flow_run_id: UUID) -> None:
    """Wait for the run's logs and task states, which are sent in the background."""
    APILogHandler().flush()
    EventsWorker.drain_all(timeout=_RECORDING_TIMEOUT_SECONDS)
    deadline = time.monotonic() + _RECORDING_TIMEOUT_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            tasks = client.read_task_runs(flow_run_filter=_filter_by_id(flow_run_id))
            if all(task.state and task.state.is_final() for task in tasks):
                return
            time.sleep(0.1)


def _filter_by_id(flow_run_id: UUID) -> FlowRunFilter:
    return FlowRunFilter.model_validate({"id": {"any_": [flow_run_id]}})


def _find_flow_runs(
    client: SyncPrefectClient, flow: str, tags: list[str], **conditions: Any
) -> list[FlowRun]:
    flows = FlowFilter.model_validate({"name": {"any_": [flow]}})
    runs = FlowRunFilter.model_validate({"tags": {"all_": tags}, **conditions})
    flow_runs: list[FlowRun] = []
    while page := client.read_flow_runs(
        flow_filter=flows, flow_run_filter=runs, offset=len(flow_runs)
    ):
        flow_runs += page
    return flow_runs
