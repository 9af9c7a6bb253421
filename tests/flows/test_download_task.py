"""A run that downloads its release from a loopback mirror, and skips a whole stage."""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler

import httpx
from tests.flows.harness import LIGHT, PipelineHarness
from tests.loopback import serve_http

from starwise.core.home import get_cache_directory


def test_download_is_a_task_and_a_skipped_stage_does_not_stop_the_run(tmp_path, prefect_url):
    # An empty download cache that shares the compiled code.
    cache = tmp_path / "cache"
    cache.mkdir()
    for name in ("numba", "dbt"):
        (get_cache_directory() / name).mkdir(parents=True, exist_ok=True)
        (cache / name).symlink_to(get_cache_directory() / name)
    harness = PipelineHarness(
        tmp_path / "harness", PREFECT_API_URL=prefect_url, STARWISE_CACHE=str(cache)
    )
    harness.configure(f"{LIGHT}\ntaste_model = false")
    harness.cli("simulate", "anime", tmp_path, "--ratings", 2000)
    shutil.make_archive(tmp_path / "anime-2020", "zip", tmp_path / "anime")
    with serve_http(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as url:
        harness.cli("run", "anime", env={"STARWISE_MIRROR": url})

    [(flow_run_id,)] = harness.sql("select prefect_flow_run_id from results.runs")
    query = {"flow_runs": {"id": {"any_": [flow_run_id]}}}
    tasks = httpx.post(f"{prefect_url}/task_runs/filter", json=query).json()
    states = {task["name"]: task["state_name"] for task in tasks}
    assert states["download anime-2020"] == states["publish"] == "Completed"
    assert states["recommending"] == "Skipped"
