"""A failed run keeps the published results. No fault here is mocked."""

import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
import psutil
import pytest
from tests.flows.harness import LIGHT, assert_all_end, wait_until

from starwise_flows.state import lock, run_state

pytestmark = pytest.mark.xdist_group("shop")

STAGES = ["ingest", "transform", "ranking", "embedding", "recommending", "report", "publish"]


def assert_results_survive(shop, cause, exit_code, *arguments, **options):
    before = shop.published_files()
    printed = shop.cli("run", "shop", *arguments, exit_code=exit_code, **options)
    assert cause in printed.stderr
    assert shop.published_files() == before
    assert not list(shop.home.builds.glob("*"))
    status = shop.status()
    assert status["state"] == "failed"
    assert cause in status["last_failure"]
    shop.restore()
    shop.cli("run", "shop")
    return printed


def test_empty_source(shop):
    shop.ratings_file.write_bytes(b"")
    assert_results_survive(shop, "empty", 2)


def test_truncated_source(shop):
    whole = shop.ratings_file.read_text()
    shop.ratings_file.write_text(whole[: whole.index(",", len(whole) * 9 // 10)])
    assert_results_survive(shop, "truncated", 2)


def test_lost_rows_stop_the_run_and_reach_mlflow(shop):
    kept_lines = shop.lines[: len(shop.lines) * 72 // 100]
    shop.write(kept_lines)
    previous_count, count = len(shop.lines) - 2, len(kept_lines) - 2
    printed = assert_results_survive(shop, f"ratings fell from {previous_count:,} to {count:,}", 5)
    assert "--accept-shrink" in printed.stderr
    metrics = max(shop.mlflow_runs(), key=lambda run: run.info.start_time).data.metrics
    assert metrics["counts.ratings"] == count
    assert metrics["previous_counts.ratings"] == previous_count


def test_rejected_rows_and_lost_titles_stop_the_run(shop):
    shop.write([*shop.lines, *(f"new{n},001,9" for n in range(len(shop.lines) // 4))])
    items_file = shop.directory / "items.csv"
    items_file.write_text("".join(items_file.read_text().splitlines(keepends=True)[:11]))
    printed = assert_results_survive(shop, "titled items fell from 30 to 10", 5)
    assert "rejected rows rose from 2 to" in printed.stderr


def test_failed_data_test_shows_the_rows(shop):
    shop.write([*shop.lines, *(f"other{n},001,100" for n in range(len(shop.lines)))])
    printed = assert_results_survive(shop, "test", 1)
    assert "other" in printed.stderr


def test_unconverged_fit(shop):
    shop.configure(f"{LIGHT}\ndraws = 20\nmax_draws = 20")
    assert_results_survive(shop, "converge", 1)
    assert "RUNNING" not in {run.info.status for run in shop.mlflow_runs()}


def test_full_disk(shop):
    room = shop.home.mlflow_database.stat().st_size + 100_000

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert_results_survive(shop, "disk is full", 4, "--force", preexec_fn=limit_file_size)


@pytest.mark.parametrize(
    ("variable", "name"), [("MLFLOW_TRACKING_URI", "MLflow"), ("PREFECT_API_URL", "Prefect")]
)
def test_unreachable_server(shop, closed_port, variable, name):
    address = f"http://127.0.0.1:{closed_port}"
    cause = f"{name} at {address} cannot be reached"
    assert_results_survive(shop, cause, 4, "--force", env={variable: address})


def test_one_run_at_a_time(shop):
    with lock.lock_and_recover(shop.home):
        assert "Another run" in shop.cli("run", "shop", "--force", exit_code=3).stderr


@contextmanager
def run_until(shop, stage, **options):
    """A run that has reached the stage, and every process under it."""
    earlier = run_state.read_statuses(shop.home)["shop"].run_id

    def reached():
        assert run.poll() is None, run.stderr.read()
        attempt = run_state.read_statuses(shop.home)["shop"]
        return attempt.run_id != earlier and attempt.stage in STAGES[STAGES.index(stage) :]

    with shop.start("run", "shop", "--force", **options) as run:
        wait_until(reached, pause=0.01)
        if stage == "transform":  # dbt has a process of its own, which must go too
            wait_until(lambda: len(psutil.Process(run.pid).children(recursive=True)) > 2)
        yield run, psutil.Process(run.pid).children(recursive=True)


def test_ctrl_c_stops_the_embedded_server_too(shop):
    before = shop.published_files()
    with run_until(shop, "transform", env={"PREFECT_API_URL": ""}) as (run, descendants):
        assert any("prefect_server" in " ".join(process.cmdline()) for process in descendants)
        run.send_signal(signal.SIGINT)
        _, printed = run.communicate(timeout=60)
    assert run.returncode == 130
    assert "stopped by SIGINT" in printed
    assert "Traceback" not in printed
    assert_all_end(descendants)
    assert shop.published_files() == before
    assert not list(shop.home.builds.glob("*"))
    assert "SIGINT" in shop.status()["last_failure"]


READER = """
import sys, duckdb
connection = duckdb.connect(sys.argv[1], read_only=True)
for _ in sys.stdin:
    [(run_id,)] = connection.execute("select distinct run_id from results.item_ranks").fetchall()
    print(run_id, flush=True)
"""


@contextmanager
def open_reader(shop):
    """Another process with the warehouse open. Call it for the run that it sees."""
    command = [sys.executable, "-c", READER, shop.home.warehouse]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as reader:

        def ask():
            print(file=reader.stdin, flush=True)
            return reader.stdout.readline().strip()

        yield ask


def test_kill_9_in_every_stage_then_a_good_run(shop, prefect_url):
    good, before = shop.run_id(), shop.published_files()
    with open_reader(shop) as read_visible_run_id:
        assert read_visible_run_id() == good
        for position, stage in enumerate(STAGES):
            with run_until(shop, stage) as (run, descendants):
                # In turn, the command and the process that the kernel kills for memory.
                if position % 2:
                    run.kill()
                else:
                    next(p for p in descendants if "runtime.worker" in " ".join(p.cmdline())).kill()
                    assert "killed by SIGKILL" in run.communicate(timeout=60)[1]
                    assert run.returncode == 4
            assert_all_end(descendants)
            assert before.items() <= shop.published_files().items()
            status = shop.status()
            assert (status["state"], status["run_id"]) == ("failed", good)
            assert "killed" in status["last_failure"]
        shop.cli("run", "shop", "--force")
        assert read_visible_run_id() == good
    assert shop.run_id() != good
    listed = {run_id for (run_id,) in shop.sql("select run_id from results.runs")}
    assert {path.name for path in shop.home.snapshots.glob("shop/*")} == listed
    assert not list(shop.home.builds.glob("*"))
    statuses = [run.info.status for run in shop.mlflow_runs()]
    assert "RUNNING" not in statuses
    assert statuses.count("KILLED") >= len(STAGES)
    mine = {"flow_runs": {"tags": {"all_": [(shop.home.state / "id").read_text()]}}}
    states = [
        run["state_type"] for run in httpx.post(f"{prefect_url}/flow_runs/filter", json=mine).json()
    ]
    assert "RUNNING" not in states
    assert states.count("CRASHED") >= len(STAGES)
