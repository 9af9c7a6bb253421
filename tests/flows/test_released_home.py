"""A home of format version 1 opens whole, runs again, rolls back, and can be copied."""

import shutil
import stat

import pytest
from tests.flows.released_home import ReleasedHome
from tests.privacy import find_files_containing

import starwise
from starwise_flows.tracking.store import TrackingStore

DELETED_USER_ID = "member-042"


@pytest.fixture
def released(tmp_path):
    return ReleasedHome(tmp_path / "original")


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_commands_print_what_the_release_printed(released):
    for recorded in released.recorded_commands:
        rows = released.json(*recorded["command"])
        assert len(rows) == len(recorded["rows"]) > 0, recorded["command"]
        for row, expected in zip(rows, recorded["rows"], strict=True):
            assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert released.status()["state"] == "held"
    results = starwise.open(released.home.root)
    assert len(results.model("shop").ranks()) == len(results.embedding("shop").vectors) == 30


def test_home_is_closed_to_other_accounts_unless_opened_to_a_group(released, tmp_path):
    for mode, expected in ((0o755, 0o700), (0o750, 0o750)):
        released.home.root.chmod(mode)
        released.cli("status")
        assert stat.S_IMODE(released.home.root.stat().st_mode) == expected
    new_home = tmp_path / "new"
    released.cli("run", "no-such-dataset", exit_code=2, env={"STARWISE_HOME": str(new_home)})
    assert stat.S_IMODE(new_home.stat().st_mode) == 0o700


def test_moved_home_serves_its_own_mlflow_artifacts(released):
    client = TrackingStore(released.home).client
    locations = [run.info.artifact_uri for run in released.mlflow_runs()]
    locations += [version.source for version in client.search_model_versions()]
    assert len(locations) > 2
    assert all(uri.startswith(released.home.mlflow_artifacts.as_uri()) for uri in locations)
    version = client.get_model_version_by_alias("starwise-shop", "current")
    assert client.list_artifacts(version.run_id, "recommender")


def test_prune_refuses_under_a_rollback_whose_users_are_unknown(released):
    statuses = released.get_statuses()
    assert "may hold users" in released.cli("prune", "--keep", 1, exit_code=1).stderr
    assert released.get_statuses() == statuses


def test_copy_runs_rolls_back_and_erases_without_touching_the_original(released, tmp_path):
    """With the embedded Prefect server, so that its database is searched too."""
    TrackingStore(released.home).close_open_runs([])  # the home has now been used in this location
    original_files = read_files(released.home.root)
    copy = ReleasedHome(tmp_path / "copy")
    settings = copy.home.settings.read_text()
    shutil.rmtree(copy.home.root)
    shutil.copytree(released.home.root, copy.home.root)
    copy.home.settings.write_text(settings)
    previous_id, history = copy.run_id(), copy.json("export", "shop")

    # A refused file shows the user's id on the terminal only.
    copy.ratings_file.write_text("\n".join(["user,item,stars", *copy.lines, "secret-7c1e,001"]))
    assert "secret-7c1e" in copy.cli("run", "shop", exit_code=2).stderr
    assert find_files_containing("secret-7c1e", copy.home.root) == []

    copy.write([line for line in copy.lines if DELETED_USER_ID not in line])
    assert "119 users (+9)" in copy.cli("run", "shop").stderr
    assert "119 users (+9)" in copy.cli("status").stderr
    new_id = copy.run_id()
    assert copy.sql("select count(*) > 0 from results.rank_moves") == [(True,)]
    assert copy.json("recommend", "shop")

    assert "1 users" in copy.cli("rollback", "shop", exit_code=2).stderr
    assert copy.run_id() == new_id
    copy.cli("rollback", "shop", "--restore-users")
    assert copy.run_id() == previous_id
    assert get_aliased_run_id(copy) == previous_id
    assert "held" in copy.cli("run", "shop").stderr
    assert "no longer in the source" in copy.cli("prune", "--keep", 1, exit_code=1).stderr

    copy.cli("rollback", "shop", "--undo")
    assert get_aliased_run_id(copy) == new_id
    copy.cli("prune", "shop", "--keep", 1)
    assert find_files_containing(DELETED_USER_ID, copy.home.root) == []
    assert {run.data.tags["starwise.run_id"] for run in copy.mlflow_runs()} == {new_id}
    assert all(str(copy.home.root) in run.info.artifact_uri for run in copy.mlflow_runs())
    assert copy.json("export", "shop") == history
    assert read_files(released.home.root) == original_files


def get_aliased_run_id(harness):
    client = harness.mlflow()
    version = client.get_model_version_by_alias("starwise-shop", "current")
    return client.get_run(version.run_id).data.tags["starwise.run_id"]
