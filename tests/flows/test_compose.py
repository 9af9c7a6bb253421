"""docker-compose.yml: checked by Compose itself, and run natively on PostgreSQL and Dask."""

import os
import re
import signal
import subprocess
from contextlib import ExitStack

import httpx
import pandas as pd
import pytest
from distributed import Client
from tests.flows.harness import PipelineHarness, wait_until
from tests.flows.native_compose import COMPOSE, ROOT, NativeCompose, require_program

import starwise

pytestmark = pytest.mark.xdist_group("services")


def test_compose_accepts_the_file():
    command = [require_program("docker-compose"), "--profile", "dask", "config", "-q"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"POSTGRES_PASSWORD": "x"}, check=True)


def test_services_are_loopback_only_health_checked_and_not_root():
    for service in COMPOSE["services"].values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        assert service["healthcheck"]["test"]
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert "\nUSER starwise\n" in dockerfile
    copied = [name for line in re.findall("^COPY (.*) ", dockerfile, re.M) for name in line.split()]
    assert copied
    assert [name for name in copied if not (ROOT / name).exists()] == []


def test_image_runs_the_required_python():
    version = (ROOT / ".python-version").read_text().strip()
    assert (ROOT / "Dockerfile").read_text().startswith(f"FROM python:{version}-slim\n")


def test_postgres_image_can_detect_data_of_an_older_version():
    postgres = COMPOSE["services"]["postgres"]
    assert postgres["image"] == "postgres:18"
    assert postgres["volumes"] == ["postgres:/var/lib/postgresql"]
    assert "PGDATA" not in postgres["environment"]


def post_json(url, body=None):
    return httpx.post(url, json=body or {}, timeout=60).raise_for_status().json()


def test_dask_run_survives_killed_worker_and_matches_local_run(tmp_path):
    shop = PipelineHarness(tmp_path / "shop")
    with ExitStack() as stack:
        compose = NativeCompose(
            tmp_path,
            shop.environment,
            stack,
            POSTGRES_PASSWORD="test",
            STARWISE_CRON="0 0 29 2 *",
            STARWISE_DASK="tcp://dask:8786",
            STARWISE_WORKER_THREADS="1",
        )
        compose.start_postgres()
        for service in ("prefect", "mlflow", "page", "dask"):
            compose.start(service)
        compose.wait_until_healthy("dask")
        workers = [compose.start("dask-worker") for _ in range(2)]
        compose.wait_until_healthy("prefect", "mlflow", "page", "dask-worker")
        compose.start("scheduler")
        compose.wait_until_healthy("scheduler")
        settings = compose.get_environment("scheduler")
        prefect = settings["PREFECT_API_URL"]
        dask = stack.enter_context(Client(settings["STARWISE_DASK"], set_as_default=False))
        dask.wait_for_workers(2, timeout=300)
        process_groups = dask.run(os.getpgrp)

        # The same requests as the Run button in Prefect's UI.
        [nightly] = post_json(
            f"{prefect}/deployments/filter", {"deployments": {"name": {"any_": ["nightly"]}}}
        )
        flow_run = post_json(
            f"{prefect}/deployments/{nightly['id']}/create_flow_run", {"parameters": {"seed": 5}}
        )

        def get_final_state():
            state = httpx.get(f"{prefect}/flow_runs/{flow_run['id']}", timeout=60).json()["state"]
            return state if state["type"] in ("COMPLETED", "FAILED", "CRASHED") else None

        def find_busy_worker():
            assert not (state := get_final_state()), state
            return next((worker for worker, tasks in dask.processing().items() if tasks), None)

        killed_group = process_groups[wait_until(find_busy_worker, pause=0.5)]
        assert killed_group in [worker.pid for worker in workers]
        os.killpg(killed_group, signal.SIGKILL)
        state = wait_until(get_final_state, pause=2)
        assert state["name"] == "Completed", state

        results = starwise.open(shop.home.root)
        tables = ("item_ranks", "recommendations")
        dask_tables = {name: results.table(name, "shop") for name in tables}
        shop.environment = settings | {"STARWISE_DASK": "off"}
        shop.cli("run", "shop", "--seed", 5, "--force")
        for name, expected in dask_tables.items():
            assert len(expected)
            local = results.table(name, "shop")
            pd.testing.assert_frame_equal(
                local.drop(columns="run_id"), expected.drop(columns="run_id")
            )

        assert {run.info.status for run in shop.mlflow_runs()} <= {"FINISHED", "KILLED"}
        assert list((tmp_path / "artifacts").rglob("item_ranks.json"))
        shop.cli("remove", "shop", "--yes")
        assert results.datasets == []
        assert not shop.mlflow_runs()
        assert not shop.mlflow().search_registered_models()
        assert not [path for path in (tmp_path / "artifacts").rglob("*") if path.is_file()]
        assert not shop.home.mlflow_database.exists()
