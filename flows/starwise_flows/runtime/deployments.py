"""A home's two deployments on a Prefect server that other homes may share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID

import httpx
from prefect.client.orchestration import PrefectClient, get_client
from prefect.client.schemas.actions import VariableCreate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.states import Cancelled
from prefect.types.entrypoint import EntrypointType

from starwise_flows.runtime.schedule_config import ScheduleConfig, compute_run_times
from starwise_flows.runtime.scheduled_flow import run_pipeline

# A run that became due while no scheduler was serving still starts if it is at most this late.
MISFIRE_GRACE_PERIOD = timedelta(minutes=30)
_CLAIM_VARIABLE = "starwise_registering_home"


async def register_deployments(
    runner: Runner, home_tag: str, schedule: ScheduleConfig, data_directory: Path | None
) -> dict[str, UUID]:
    """Create or update the home's deployments, add them to `runner` and return their ids by name.

    Prefect keys a deployment by flow and name. The first home on a server gets `nightly` and
    `weekly-full`, and any other gets these names with its tag as a suffix. An existing deployment
    with `home_tag` is updated in place, entry point included, and keeps its run history.
    """
    deployment_ids = {}
    async with get_client() as client, _claim_default_names(client, home_tag) as has_claim:
        for default_name, cron, full, description in (
            ("nightly", schedule.cron, False, "Ranks, embeddings and lists for what has changed."),
            ("weekly-full", schedule.full_cron, True, "The same, with the hyperparameter search."),
        ):
            name = f"{default_name}-{home_tag}"
            existing = await _find_deployment(client, name)
            if not existing:
                default = await _find_deployment(client, default_name)
                if home_tag in default.tags if default else has_claim:
                    name, existing = default_name, default
            deployment = await run_pipeline.ato_deployment(
                name,
                description=description,
                schedules=[Cron(cron, timezone=schedule.timezone)] if cron else [],
                parameters={
                    "datasets": schedule.datasets,
                    "data": data_directory and str(data_directory),
                    "full": full,
                },
                concurrency_limit=None,  # removes an earlier release's: see `run_pipeline`
                tags=[home_tag],
                paused=False,
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            deployment_ids[name] = await runner.aadd_deployment(deployment)
            if existing:
                await _resolve_missed_runs(client, existing, cron, schedule.timezone)
    return deployment_ids


async def pause_deployments(deployment_ids: list[UUID]) -> None:
    """Stop the server from creating runs that no scheduler would start, if it is reachable."""
    # Unlike the runner's client, a new one does not retry a refused connection for minutes.
    with suppress(httpx.HTTPError, ObjectNotFound):
        async with get_client() as client:
            for deployment_id in deployment_ids:
                await client.pause_deployment(deployment_id)


@asynccontextmanager
async def _claim_default_names(client: PrefectClient, home_tag: str) -> AsyncIterator[bool]:
    """Yield whether this home may take unused default names, as only one may at a time.

    Creating a deployment overwrites an existing one, whereas creating a variable fails.
    """
    with suppress(ObjectAlreadyExists):
        await client.create_variable(VariableCreate(name=_CLAIM_VARIABLE, value=home_tag))
    claim = await client.read_variable_by_name(_CLAIM_VARIABLE)
    has_claim = claim is not None and claim.value == home_tag
    try:
        yield has_claim
    finally:
        if has_claim:
            await client.delete_variable_by_name(_CLAIM_VARIABLE)


async def _find_deployment(client: PrefectClient, name: str) -> DeploymentResponse | None:
    try:
        return await client.read_deployment_by_name(f"{run_pipeline.name}/{name}")
    except ObjectNotFound:
        return None


async def _resolve_missed_runs(
    client: PrefectClient, deployment: DeploymentResponse, cron: str | None, timezone: str
) -> None:
    """Leave one run to start if any became due in the grace period; cancel other late runs."""
    now = datetime.now(UTC)
    cutoff = now - MISFIRE_GRACE_PERIOD
    late_filter = FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": [deployment.id]},
            "state": {"type": {"any_": ["SCHEDULED"]}},
            "expected_start_time": {"before_": now},
        }
    )
    late_runs: list[FlowRun] = []
    while page := await client.read_flow_runs(
        flow_run_filter=late_filter, sort=FlowRunSort.EXPECTED_START_TIME_ASC, offset=len(late_runs)
    ):
        late_runs += page
    if late_runs and (late_runs[-1].expected_start_time or now) > cutoff:
        late_runs.pop()
    elif cron and deployment.last_polled:
        # Pausing the deployment at shutdown deleted its scheduled runs.
        [due_time] = await compute_run_times(cron, timezone, 1, max(cutoff, deployment.last_polled))
        if due_time <= now:
            await client.create_flow_run_from_deployment(deployment.id)
    for run in late_runs:
        cancelled: State[None] = Cancelled(message="Missed while the scheduler was down.")
        await client.set_flow_run_state(run.id, cancelled, force=True)
