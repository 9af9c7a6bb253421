"""Snapshots and the warehouse, with small builds made by hand."""

import os
import shutil
import subprocess
import sys
from dataclasses import fields

import duckdb
import numpy as np
import pandas as pd
import pytest
from tests.privacy import find_files_containing

from starwise import warehouse
from starwise.core.errors import InputError, StarwiseError
from starwise.core.home import Home
from starwise_flows.context import RunContext
from starwise_flows.publishing import publisher, recovery, run_registry
from starwise_flows.state import run_state


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "o'dd [home] a=b")


def publish(home, dataset, run_id, keep=7, user="someone", **columns):
    build = RunContext(dataset, run_id, home.builds / run_id)
    build.models.mkdir(parents=True)
    np.save(build.models / "user_ids.npy", np.array([user]))
    with duckdb.connect(build.database) as connection:
        connection.execute("create schema marts")
        connection.execute(
            "create table marts.ratings as select ? dataset, ? user_id", [dataset, user]
        )
        connection.execute(
            "create table marts.datasets as select ? dataset, true is_simulated", [dataset]
        )
    build.write_table("item_ranks", pd.DataFrame({"item_id": ["007"], "rank": [1], **columns}))
    record = dict.fromkeys(field.name for field in fields(run_registry.RunRecord)) | {
        "dataset": dataset,
        "run_id": run_id,
        "status": "current",
        "started_at": run_state.format_utc_now(),
        "finished_at": run_state.format_utc_now(),
    }
    publisher.publish(home, build, run_registry.RunRecord(**record), keep)
    shutil.rmtree(build.directory)


def read(home, query):
    with warehouse.connect(home) as connection:
        return connection.execute(query).fetchall()


def published(home):
    return dict(read(home, "select dataset, run_id from results.item_ranks"))


def test_retention_counts_each_dataset_alone(home):
    for dataset, run_id in [("a", "a1"), ("b", "b1"), ("a", "a2"), ("a", "a3")]:
        publish(home, dataset, run_id, keep=2)
    assert published(home) == {"a": "a3", "b": "b1"}
    kept = ["a2", "a3", "b1"]
    assert [r for (r,) in read(home, "select run_id from results.rank_history order by 1")] == kept
    assert sorted(path.name for path in home.models.glob("*/*")) == kept
    with warehouse.connect(home) as connection:
        assert warehouse.read_dataset_label(connection, "a") == "a (simulated data)"


def roll_back(home, undo=False):
    current, target = publisher.find_rollback(home, "a", undo)
    publisher.restore_run(home, current, target)
    return target.run_id


def test_rollback_restores_marts_and_is_reversible(home):
    for run_id in ("1", "2", "3"):
        publish(home, "a", run_id, user=f"user{run_id}")
    assert [roll_back(home) for _ in range(2)] == ["2", "1"]
    assert read(home, "select user_id from marts.ratings") == [("user1",)]
    assert read(home, "select run_id from results.rank_history") == [("1",)]
    assert sorted(path.name for path in home.models.glob("a/*")) == ["1", "2", "3"]
    with pytest.raises(InputError, match="No earlier run"):
        roll_back(home)

    assert [roll_back(home, undo=True) for _ in range(2)] == ["2", "3"]
    assert read(home, "select user_id from marts.ratings") == [("user3",)]
    assert not recovery.recover_home(home)
    with pytest.raises(InputError, match="No rolled-back run"):
        roll_back(home, undo=True)


def test_pruned_rollback_keeps_its_hold_until_the_next_publish(home):
    publish(home, "a", "1")
    publish(home, "a", "2", user="only-in-run-2")
    roll_back(home)
    publisher.prune(home, ["a"], 1)
    assert find_files_containing("only-in-run-2", home.root) == []
    assert [
        run.run_id for run in run_registry.get_holding_runs(run_registry.read_runs(home), "a")
    ] == ["2"]
    publish(home, "a", "3")
    assert sorted(path.name for path in home.snapshots.glob("a/*")) == ["1", "3"]


def test_run_that_died_before_its_warehouse_is_discarded(home):
    publish(home, "a", "1")
    warehouse_bytes = home.warehouse.read_bytes()
    publish(home, "a", "2")
    home.warehouse.unlink()
    home.warehouse.write_bytes(warehouse_bytes)
    (home.get_snapshot_directory("a", "2") / "pending").touch()
    assert not recovery.recover_home(home)
    assert published(home) == {"a": "1"}
    assert [path.name for path in home.root.glob("*/a/*")] == ["1", "1"]


def test_a_removed_dataset_leaves_no_bytes(home):
    publish(home, "a", "1")
    publish(home, "b", "2", user="a-private-person")
    holders = find_files_containing("a-private-person", home.root)
    assert {path.suffix for path in holders} == {".duckdb", ".npy", ".parquet"}
    publisher.remove(home, "b")
    assert published(home) == {"a": "1"}
    assert find_files_containing("a-private-person", home.root) == []
    assert not list(home.root.glob("*/b"))


def test_an_open_connection_keeps_its_results_and_a_new_one_sees_the_next(home):
    publish(home, "a", "1")
    with warehouse.connect(home) as early:
        publish(home, "a", "2")
        assert published(home) == {"a": "2"}
        assert warehouse.read_current_run_id(early, "a") == "1"


def test_an_undescribed_column_is_not_published(home):
    publish(home, "a", "1")
    with pytest.raises(ValueError, match="mystery"):
        publish(home, "a", "2", mystery=[1])
    assert published(home) == {"a": "1"}


def test_a_lost_warehouse_is_rebuilt_with_its_history(home):
    publish(home, "a", "1")
    publish(home, "a", "2")
    home.warehouse.chmod(0o644)
    home.warehouse.write_text("damaged")
    with pytest.raises(StarwiseError, match="move it away"):
        recovery.recover_home(home)
    home.warehouse.unlink()
    recovery.recover_home(home)
    assert published(home) == {"a": "2"}
    assert read(home, "select count(*) from results.rank_history") == [(2,)]


def test_edits_left_in_a_log_are_set_aside(home):
    publish(home, "a", "1")
    assert not home.warehouse.stat().st_mode & 0o222
    home.warehouse.chmod(0o644)
    crash = (
        "import duckdb, os, sys; c = duckdb.connect(sys.argv[1]); "
        "c.execute('create table notes as select 42'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", crash, home.warehouse], check=True)
    publish(home, "a", "2")
    assert published(home) == {"a": "2"}
    [edited] = home.quarantine.glob("*/warehouse.duckdb")
    with duckdb.connect(edited) as connection:
        assert connection.sql("from notes").fetchall() == [(42,)]


def test_a_newer_format_is_refused(home):
    home.root.mkdir()
    with duckdb.connect(home.warehouse) as connection:
        connection.execute("create table format as select 99 as version")
    with pytest.raises(StarwiseError, match="upgrade Starwise"):
        warehouse.connect(home)


def test_disk_that_fills_while_the_warehouse_is_written(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", tmp_path]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        home = Home(tmp_path / "home")
        publish(home, "a", "1")
        free = os.statvfs(tmp_path).f_bavail * os.statvfs(tmp_path).f_frsize
        # Room for the build and its snapshot, but not for a second warehouse.
        (tmp_path / "ballast").write_bytes(bytes(free - home.warehouse.stat().st_size))
        with pytest.raises(duckdb.Error, match=r"_warehouse.*No space left"):
            publish(home, "a", "2")
        assert [path.name for path in home.snapshots.glob("a/*")] == ["1"]
        assert published(home) == {"a": "1"}
        (tmp_path / "ballast").unlink()
        publish(home, "a", "3")
        assert published(home) == {"a": "3"}
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
