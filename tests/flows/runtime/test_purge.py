"""Erasing deleted flow runs from the home's Prefect database."""

import sqlite3
from contextlib import closing

import pytest
from tests.flows.harness import wait_until
from tests.servers import get_shared_server_home

from starwise.core.errors import StarwiseError
from starwise.core.home import Home
from starwise_flows.runtime import services


def read_database_bytes(home):
    return b"".join(path.read_bytes() for path in home.prefect.glob("prefect.db*"))


def count_rows_containing(home, text):
    with closing(sqlite3.connect(home.prefect / "prefect.db")) as connection:
        return {
            table: sum(text in str(row) for row in connection.execute(f"select * from {table}"))
            for table in ("log", "events", "event_resources", "artifact", "task_run_state")
        }


def test_purge_erases_deleted_run_while_server_is_running(prefect_server, tmp_path_factory):
    from prefect import flow, get_client, get_run_logger, task
    from prefect.artifacts import create_markdown_artifact

    from starwise_flows.tracking.flow_runs import wait_until_recorded

    def run_failing_flow(user_id):
        @task
        def reject_row():
            get_run_logger().error(user_id)
            create_markdown_artifact(user_id, key=f"rows-{len(user_id)}")
            raise ValueError(user_id)

        state = flow(lambda: reject_row(), name="purged")(return_state=True)
        wait_until_recorded(state.state_details.flow_run_id)
        return state.state_details.flow_run_id

    def has_final_event(flow_run_id):
        with closing(sqlite3.connect(home.prefect / "prefect.db")) as connection:
            query = "select 1 from events where event like '%.Failed' and resource_id = ?"
            return connection.execute(query, [f"prefect.flow-run.{flow_run_id}"]).fetchone()

    home = get_shared_server_home(tmp_path_factory)
    deleted_id = run_failing_flow("deleted-user-7f3a")
    retained_id = run_failing_flow("retained-user-91c2")
    wait_until(lambda: has_final_event(deleted_id) and has_final_event(retained_id))
    retained_counts = count_rows_containing(home, "retained-user-91c2")
    assert all(retained_counts.values())

    with get_client(sync_client=True) as client:
        client.delete_flow_run(deleted_id)
        assert b"deleted-user-7f3a" in read_database_bytes(home)
        services.purge_deleted_rows(home)
        assert b"deleted-user-7f3a" not in read_database_bytes(home)
        assert count_rows_containing(home, "retained-user-91c2") == retained_counts
        assert client.read_flow_run(retained_id).state.is_failed()


def test_purge_creates_no_database(tmp_path):
    services.purge_deleted_rows(Home(tmp_path))
    assert not list(tmp_path.iterdir())


def test_purge_fails_while_a_reader_holds_the_old_pages(tmp_path, monkeypatch):
    monkeypatch.setattr(services, "_SQLITE_BUSY_TIMEOUT_SECONDS", 0.1)
    home = Home(tmp_path)
    home.prefect.mkdir()
    with closing(sqlite3.connect(home.prefect / "prefect.db", autocommit=True)) as reader:
        reader.executescript(
            "pragma journal_mode = wal; create table t (x); begin; select * from t"
        )
        with pytest.raises(StarwiseError, match=r"could not be erased .*prefect\.db") as raised:
            services.purge_deleted_rows(home)
    assert raised.value.exit_code == 4
