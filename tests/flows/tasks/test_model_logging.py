"""The ordinal model in MLflow: its predictions, its isolation and its retention."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import mlflow
import numpy as np
import pandas as pd
import pytest

from starwise.core.home import Home
from starwise.ordinal.model import OrdinalModel
from starwise.warehouse.model_files import ModelFiles
from starwise_flows.context import RunContext
from starwise_flows.tasks.model_logging import register_ordinal_model
from starwise_flows.tracking.store import TrackingStore

pytestmark = pytest.mark.filterwarnings("ignore:The hierarchical fit has not converged")


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return TrackingStore(Home(tmp_path / "home"))


@pytest.fixture
def context(store):
    run_id = store.start_run("shop", "1", is_simulated=True).run_id
    directory = store.home.root / "build"
    (directory / "models").mkdir(parents=True)
    return RunContext("shop", "1", directory, tracking_uri=store.uri, mlflow_run_id=run_id)


def get_global_state():
    uri = os.environ.get("MLFLOW_TRACKING_URI"), mlflow.get_tracking_uri()
    return uri, mlflow.get_active_model_id(), sys.path.copy(), tempfile.gettempdir()


def test_ordinal_model_is_registered_served_and_deleted(store, context, tmp_path, monkeypatch):
    users, items = np.divmod(np.arange(600), 20)
    pairs = pd.DataFrame({"user_id": [f"member-{user}" for user in users], "item_id": items})
    pairs = pairs.astype(str)
    ratings = 1 + users % 3 + items % 2 + np.random.default_rng(0).integers(2, size=600)
    model = OrdinalModel(chains=1, warmup=50, draws=64, max_draws=64, random_state=0)
    model.fit(pairs, ratings).save(ModelFiles(context.models).ordinal)
    (working_directory := tmp_path / "cwd").mkdir()
    monkeypatch.chdir(working_directory)

    state = get_global_state()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(register_ordinal_model.fn, context).result()
    assert get_global_state() == state
    assert not list(working_directory.iterdir())
    assert list(context.directory.iterdir()) == [context.models]

    [version] = store.client.search_model_versions("name = 'starwise-shop-ordinal'")
    run = store.client.get_run(version.run_id)
    [output] = run.outputs.model_outputs
    assert store.client.get_logged_model(output.model_id).status == "READY"
    assert version.tags == {"structure": "hierarchical", "draws": "16"}
    files = [path for path in store.home.mlflow_artifacts.rglob("*") if path.is_file()]
    assert not any(path.suffix == ".pkl" or b"member-2" in path.read_bytes() for path in files)

    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", sys.path.copy())
        patch.setenv("MLFLOW_TRACKING_URI", store.uri)
        served = mlflow.pyfunc.load_model("models:/starwise-shop-ordinal/1")
        predictions, anonymous = served.predict(pairs), served.predict(served.input_example)
        mlflow.clear_active_model()
    assert list(predictions) == served.metadata.get_output_schema().input_names()
    np.testing.assert_allclose(predictions["expected_rating"], model.predict(pairs), atol=0.15)
    np.testing.assert_allclose(predictions.iloc[:, 1:], model.predict_proba(pairs), atol=0.1)
    assert list(served.input_example) == ["item_id"]
    expected = model.predict(served.input_example.assign(user_id="unknown")[list(pairs)])
    np.testing.assert_allclose(anonymous["expected_rating"], expected, atol=0.15)

    store.sync_runs("shop", [], keep_failures=False)
    assert not store.client.search_registered_models()
    assert not store.client.search_logged_models([run.info.experiment_id])
    assert not any(path.is_file() for path in store.home.mlflow_artifacts.rglob("*"))


def test_run_without_a_ranking_model_registers_nothing(store, context):
    register_ordinal_model.fn(context)
    assert not store.client.search_registered_models()
