"""Homes that share one MLflow store, and what reaches Prefect from a failed task."""

import httpx
import pytest

from starwise.core.home import Home
from starwise_flows.environment import get_home_tag
from starwise_flows.publishing.run_registry import RunRecord
from starwise_flows.redaction import RedactedError, redact_errors
from starwise_flows.tracking.store import TrackingStore

MODEL_NAME = "starwise-shop"


def publish(store, run_id, retained_ids=(), has_model=True):
    run = store.start_run("shop", run_id, is_simulated=True)
    store.client.log_text(run.run_id, run_id, "note.txt")
    store.client.set_terminated(run.run_id)
    if has_model:
        if not store.client.search_registered_models():
            store.client.create_registered_model(MODEL_NAME)
        store.client.create_model_version(MODEL_NAME, run.artifact_uri, run.run_id)
    values = dict.fromkeys(RunRecord.__dataclass_fields__) | {"started_at": "2020-01-01"}
    statuses = dict.fromkeys(retained_ids, "superseded") | {run_id: "current"}
    records = [RunRecord(**values | {"run_id": r, "status": s}) for r, s in statuses.items()]
    store.sync_runs("shop", records, keep_failures=True)


def test_homes_that_share_a_store_keep_their_own_alias_and_artifacts(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/shared.db")
    first, second = (TrackingStore(Home(tmp_path / name)) for name in ("first", "second"))
    first_alias, second_alias = (f"current-{get_home_tag(store.home)}" for store in (first, second))

    def get_aliases():
        aliases = first.client.get_registered_model(MODEL_NAME).aliases
        return {alias: int(version) for alias, version in aliases.items()}

    publish(first, "a1")
    publish(second, "b1")
    publish(second, "b2")
    assert get_aliases() == {"current": 1, first_alias: 1, second_alias: 3}
    for store, expected in ((first, "a1"), (second, "b2")):
        assert [path.read_text() for path in store.home.root.rglob("note.txt")] == [expected]

    # A run without a model leaves no alias on the superseded run, and frees none for other homes.
    publish(first, "a2", retained_ids=["a1"], has_model=False)
    publish(second, "b3")
    assert get_aliases() == {second_alias: 4}


def test_unexpected_error_reaches_prefect_without_its_text(prefect_server):
    from prefect import flow, task

    from starwise_flows.tracking.flow_runs import wait_until_recorded

    user_id = "-".join(["user", "51d0"])  # not in the source lines that a traceback shows

    @task
    @redact_errors()
    def look_up_user():
        return {}[user_id]

    state = flow(lambda: look_up_user(), name="redaction")(return_state=True)
    wait_until_recorded(flow_run_id := state.state_details.flow_run_id)
    with pytest.raises(RedactedError) as raised:
        state.result()
    assert raised.value.original.args == (user_id,)
    log_filter = {"logs": {"flow_run_id": {"any_": [str(flow_run_id)]}}}
    logs = httpx.post(f"{prefect_server}/logs/filter", json=log_filter).text
    assert "KeyError" in logs
    assert user_id not in logs + state.message
