"""The scheduler and the site, each with the servers that it starts."""

import json
import re
import signal
from datetime import datetime

import httpx
import psutil
import pytest
from tests.flows.harness import PipelineHarness, assert_all_end, wait_until


def wait_for_url(name, log, process):
    def find_url():
        assert process.poll() is None, log.read_text()
        return re.search(rf"{name} is at (http://127.0.0.1:\d+)", log.read_text())

    return wait_until(find_url)[1]


def read_finished_runs(prefect):
    query = {
        "flows": {"name": {"any_": ["starwise"]}},
        "flow_runs": {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}},
        "sort": "START_TIME_ASC",
    }
    return httpx.post(f"{prefect}/api/flow_runs/filter", json=query, timeout=60).json()


@pytest.mark.xdist_group("services")
def test_one_minute_schedule_publishes_and_then_skips(tmp_path):
    shop, log = PipelineHarness(tmp_path), tmp_path / "schedule.log"
    arguments = ["--cron", "* * * * *", "--timezone", "Asia/Tokyo", "--port", 0]
    with (
        log.open("w") as stream,
        shop.start("schedule", "shop", *arguments, stderr=stream) as scheduler,
    ):
        prefect = wait_for_url("Prefect", log, scheduler)
        assert shop.status()["next_run"].endswith("+09:00")
        imports = shop.cli("status", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert not re.search(r"\| +prefect$", imports, re.MULTILINE)
        assert "Another schedule" in shop.cli("schedule", exit_code=3).stderr

        deployments = httpx.post(f"{prefect}/api/deployments/filter", timeout=60).json()
        assert {d["name"]: d["parameters"]["full"] for d in deployments} == {
            "nightly": False,
            "weekly-full": True,
        }
        assert "accept_shrink" in deployments[0]["parameter_openapi_schema"]["properties"]
        assert httpx.get(f"{prefect}/api/health", headers={"Host": "other"}).status_code == 400
        cross_origin = httpx.get(f"{prefect}/api/health", headers={"Origin": "http://other"})
        assert "access-control-allow-origin" not in cross_origin.headers

        wait_until(lambda: len(read_finished_runs(prefect)) >= 2, pause=2)
        states = [run["state"] for run in read_finished_runs(prefect)[:2]]
        assert [state["name"] for state in states] == ["Completed", "Skipped"], states
        upcoming = json.loads((shop.home.state / "timetable.json").read_text())["upcoming"]
        assert datetime.fromisoformat(upcoming[0]) > datetime.fromisoformat(states[0]["timestamp"])
        descendants = psutil.Process(scheduler.pid).children(recursive=True)
        scheduler.kill()
    assert_all_end(descendants)
    [(mlflow_run_id,)] = shop.sql("select mlflow_run_id from results.runs")
    assert shop.mlflow().get_run(mlflow_run_id).info.status == "FINISHED"
    assert shop.status()["next_run"] is None
    assert not list(shop.working_directory.iterdir())


def test_page_only_starts_no_other_server(tmp_path):
    shop, log = PipelineHarness(tmp_path), tmp_path / "ui.log"
    arguments = ["--page-only", "--no-browser", "--port", 0]
    with log.open("w") as stream, shop.start("ui", *arguments, stderr=stream) as ui:
        page = wait_for_url("Starwise", log, ui)
        assert httpx.get(f"{page}/health", timeout=60).text == "ok"
        assert not psutil.Process(ui.pid).children()
        ui.send_signal(signal.SIGTERM)
        assert ui.wait(30) == 0
    assert "Traceback" not in log.read_text()
