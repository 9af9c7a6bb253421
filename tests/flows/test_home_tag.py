"""A home's identity on shared servers, after it is copied, moved or restored."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from starwise.core.home import Home
from starwise_flows.environment import get_home_tag


@pytest.fixture
def original(tmp_path):
    """A version-1 home, which has `state/id` only, after its first use by this release."""
    home = Home(tmp_path / "original")
    home.state.mkdir(parents=True)
    (home.state / "id").write_text("starwise-0123abcd")
    assert get_home_tag(home) == "starwise-0123abcd"
    return home


def copy_home(home, name):
    return Home(shutil.copytree(home.root, home.root.with_name(name), symlinks=True))


def test_each_copy_gets_its_own_stable_tag(original):
    homes = [copy_home(original, "first"), copy_home(original, "second"), original]
    tags = [get_home_tag(home) for home in homes]
    assert len(set(tags)) == 3
    assert tags[-1] == "starwise-0123abcd"
    assert [get_home_tag(home) for home in homes] == tags
    assert [(home.state / "id").read_text() for home in homes] == tags


def test_moved_home_keeps_its_tag_and_its_copies_are_detected(original):
    moved = Home(original.root.rename(original.root.with_name("moved")))
    assert get_home_tag(original) != "starwise-0123abcd"  # a new home at the old path
    assert get_home_tag(moved) == "starwise-0123abcd"
    assert get_home_tag(copy_home(moved, "copy")) != "starwise-0123abcd"


def test_restored_home_keeps_its_tag(original):
    backup = copy_home(original, "backup")
    shutil.rmtree(original.root)
    assert get_home_tag(copy_home(backup, "original")) == "starwise-0123abcd"


def test_symbolic_link_is_not_a_copy(original):
    moved_root = original.root.rename(original.root.with_name("moved"))
    original.root.symlink_to(moved_root)
    assert get_home_tag(Home(moved_root)) == get_home_tag(original) == "starwise-0123abcd"


def test_copy_owns_the_runs_in_its_embedded_databases(original, prefect_server, tmp_path_factory):
    from mlflow import MlflowClient
    from prefect import flow, get_client
    from tests.servers import get_shared_server_home

    def connect_to_mlflow(home):
        return MlflowClient(f"sqlite:///{home.mlflow_database}")

    def read_tags(home):
        with closing(sqlite3.connect(home.prefect / "prefect.db")) as connection:
            query = "select tags ->> 0 from flow_run where id = ?"
            [(prefect_tag,)] = connection.execute(query, [str(flow_run.id)])
        mlflow_tags = connect_to_mlflow(home).get_run(mlflow_run.info.run_id).data.tags
        return {prefect_tag, mlflow_tags["starwise.home"]}

    tag = get_home_tag(original)
    mlflow_run = connect_to_mlflow(original).create_run("0", tags={"starwise.home": tag})
    with get_client(sync_client=True) as client:
        flow_run = client.create_flow_run(flow(lambda: None, name="copied"), tags=[tag])
    original.prefect.mkdir()
    server_database = get_shared_server_home(tmp_path_factory).prefect / "prefect.db"
    with closing(sqlite3.connect(server_database)) as connection:
        connection.execute("vacuum into ?", [str(original.prefect / "prefect.db")])

    copy = copy_home(original, "copy")
    copy_tag = get_home_tag(copy)
    assert read_tags(copy) == {copy_tag}
    assert read_tags(original) == {tag} != {copy_tag}
