"""Deployments on a shared Prefect server, across homes, upgrades and restarts."""

import asyncio
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from filelock import FileLock
from tests.servers import get_shared_server_home

from starwise.core.home import Home
from starwise_flows.environment import get_home_tag
from starwise_flows.runtime.schedule_config import ScheduleConfig
from starwise_flows.runtime.scheduler import close_stale_runs

pytestmark = pytest.mark.xdist_group("shop")


@pytest.fixture
def client(prefect_server):
    from prefect import get_client

    with get_client(sync_client=True) as client:
        yield client
        for deployment in client.read_deployments():
            client.delete_deployment(deployment.id)


async def register(tag, cron="0 0 29 2 *", full_cron=None):
    from prefect.runner import Runner

    from starwise_flows.runtime.deployments import register_deployments

    return await register_deployments(
        Runner(), tag, ScheduleConfig(cron, full_cron, "UTC", []), None
    )


def read_crons(client):
    return {
        (deployment.name, *deployment.tags): [entry.schedule.cron for entry in deployment.schedules]
        for deployment in client.read_deployments()
    }


def test_second_home_gets_suffixed_names_and_keeps_them(client):
    first_ids = asyncio.run(register("first", "0 1 * * *", "0 2 * * 0"))
    second_ids = asyncio.run(register("second", "0 3 * * *"))
    assert read_crons(client) == {
        ("nightly", "first"): ["0 1 * * *"],
        ("weekly-full", "first"): ["0 2 * * 0"],
        ("nightly-second", "second"): ["0 3 * * *"],
        ("weekly-full-second", "second"): [],
    }
    assert asyncio.run(register("first")) == first_ids
    for deployment_id in first_ids.values():
        client.delete_deployment(deployment_id)
    assert asyncio.run(register("second")) == second_ids


def test_homes_that_start_together_get_distinct_deployments(client):
    async def register_both():
        return await asyncio.gather(register("first"), register("second"))

    first_ids, second_ids = asyncio.run(register_both())
    assert len({*first_ids.values(), *second_ids.values()}) == 4
    assert "nightly" in first_ids | second_ids


def test_version_1_deployments_are_updated_in_place_without_a_lease(client):
    from prefect.client.schemas.actions import DeploymentScheduleCreate
    from prefect.flows import load_flow_from_entrypoint

    from starwise_flows.runtime.scheduled_flow import run_pipeline

    old_ids = {
        name: client.create_deployment(
            client.create_flow_from_name("starwise"),
            name,
            schedules=[DeploymentScheduleCreate(schedule={"cron": "0 3 * * *"})],
            concurrency_limit=1,
            concurrency_options={"collision_strategy": "CANCEL_NEW"},
            tags=["mine"],
            paused=True,
            entrypoint="starwise_flows.serving.scheduled.scheduled_run",
        )
        for name in ("nightly", "weekly-full")
    }
    assert asyncio.run(register("mine", "0 4 * * *")) == old_ids
    assert read_crons(client) == {("nightly", "mine"): ["0 4 * * *"], ("weekly-full", "mine"): []}
    for deployment in client.read_deployments():
        assert load_flow_from_entrypoint(deployment.entrypoint) is run_pipeline
        assert deployment.global_concurrency_limit is None
        assert not deployment.paused


@pytest.mark.parametrize(
    "expected_states",
    [
        {-60: "Cancelled", 60: "Scheduled"},
        {-60: "Cancelled", -6: "Cancelled", -5: "Scheduled", 60: "Scheduled"},
    ],
)
def test_restart_keeps_only_the_latest_recently_missed_run(client, expected_states):
    """The keys of `expected_states` are each run's scheduled time, in minutes from now."""
    from prefect.states import Scheduled

    deployment_id = asyncio.run(register("mine"))["nightly"]
    other_id = asyncio.run(register("other"))["nightly-other"]

    def create_run(deployment_id, minutes):
        state = Scheduled(scheduled_time=datetime.now(UTC) + timedelta(minutes=minutes))
        return client.create_flow_run_from_deployment(deployment_id, state=state).id

    run_ids = {minutes: create_run(deployment_id, minutes) for minutes in expected_states}
    other_run_id = create_run(other_id, -60)
    asyncio.run(register("mine"))
    states = {minutes: client.read_flow_run(id_).state_name for minutes, id_ in run_ids.items()}
    assert states == expected_states
    assert client.read_flow_run(other_run_id).state.is_scheduled()


def test_restart_creates_the_run_that_became_due_while_paused(client, tmp_path_factory):
    from prefect.client.schemas.filters import FlowRunFilter

    from starwise_flows.runtime.deployments import pause_deployments

    now = datetime.now(UTC)
    cron = f"{(now - timedelta(minutes=5)).minute} * * * *"
    deployment_id = asyncio.run(register("mine", cron))["nightly"]
    asyncio.run(pause_deployments([deployment_id]))
    assert client.read_deployment(deployment_id).paused
    server_home = get_shared_server_home(tmp_path_factory)
    for downtime_minutes, expected_count in ((2, 0), (10, 1), (10, 1)):
        last_polled = f"{now - timedelta(minutes=downtime_minutes):%F %T.%f}"
        with (
            closing(sqlite3.connect(server_home.prefect / "prefect.db", timeout=60)) as database,
            database,
        ):
            database.execute("update deployment set last_polled = ?", [last_polled])
        asyncio.run(register("mine", cron))
        assert (
            len(
                client.read_flow_runs(
                    flow_run_filter=FlowRunFilter(deployment_id={"any_": [deployment_id]})
                )
            )
            == expected_count
        )


def test_run_is_cancelled_while_its_deployment_is_busy(client, private_home):
    from starwise_flows.runtime.scheduled_flow import run_pipeline
    from starwise_flows.tracking.flow_runs import wait_until_recorded

    home = Home(private_home)
    home.state.mkdir(parents=True)
    with FileLock(home.state / "deployment-manual.lock"):
        assert run_pipeline(["unknown"], return_state=True).is_cancelled()
    state = run_pipeline(["unknown"], return_state=True)
    wait_until_recorded(state.state_details.flow_run_id)
    assert "no dataset named 'unknown'" in state.message


def test_unfinished_runs_of_this_home_are_marked_crashed(client, tmp_path):
    from prefect.states import Running

    from starwise_flows.runtime.scheduled_flow import run_pipeline

    home = Home(tmp_path)
    runs = [
        client.create_flow_run(run_pipeline, tags=[tag], state=Running())
        for tag in (get_home_tag(home), "another-home")
    ]
    close_stale_runs(home)
    assert [client.read_flow_run(run.id).state_name for run in runs] == ["Crashed", "Running"]
