import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from mlflow import MlflowClient
from prefect import flow
from tests.privacy import find_files_containing
from tests.taste.synthetic import N_ITEMS, generate_dataset

from starwise.core.errors import InputError
from starwise.core.serialization import to_mapping
from starwise.data.holdout import split_by_user
from starwise.embeddings.settings import EmbeddingSettings, FactorizationSettings
from starwise.ordinal.model import OrdinalModel
from starwise.taste import scorers
from starwise.taste.history import History
from starwise.taste.recommender import Recommender
from starwise.taste.serving import recommend_for_history
from starwise.warehouse import marts
from starwise.warehouse.recommendation_queries import read_user_history
from starwise_flows.context import RunContext
from starwise_flows.recommendation_config import RecommendingSettings
from starwise_flows.tasks.recommendation import stage
from starwise_flows.tasks.recommendation.training import read_training_data, refit_factor_model

pytestmark = pytest.mark.filterwarnings("ignore:The factor fit has not converged")

DATASET = generate_dataset()
TABLE_SCHEMAS = yaml.safe_load(Path(stage.__file__).with_name("tables.yml").read_text())
SETTINGS = RecommendingSettings(list_length=5, evaluation_users=20, evaluation_draws=10)


def run_stage(build, ratings, settings=SETTINGS, embedding=None):
    embedding = embedding or EmbeddingSettings()
    build.models.mkdir(parents=True, exist_ok=True)
    DATASET.write_marts(build.database, ratings)
    model = OrdinalModel("factor", n_factors=2, chains=1, warmup=10, draws=10, max_draws=10)
    model.set_params(random_state=0).fit_ratings(ratings).save(build.models / "factor.npz")
    flow(lambda: stage.recommend_items(build, settings, embedding), name="recommend")()
    return {path.name: pd.read_parquet(path) for path in build.tables.iterdir()}


def predict_in_subprocess(uri, directory):
    """Load the registered model in a new process, and return its list for one history."""
    code = f"""
import mlflow, pandas
mlflow.set_tracking_uri({uri!r})
model = mlflow.pyfunc.load_model("models:/starwise-toy/1")
history = pandas.DataFrame({{"item_id": ["b44", "b45", "b48"], "rating": [5.0, 1.0, None]}})
print(model.predict(history, params={{"n": 3}}).to_json(orient="records"))
"""
    return json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=directory))


@pytest.mark.usefixtures("prefect_server")
def test_a_full_run_lists_evaluates_and_registers(tmp_path):
    uri = f"sqlite:///{tmp_path / 'mlflow.db'}"
    client = MlflowClient(uri)
    parent = client.create_run(client.create_experiment("toy", (tmp_path / "artifacts").as_uri()))
    build = RunContext("toy", "1", tmp_path / "build", 0, True, None, uri, parent.info.run_id)
    tables = run_stage(build, DATASET.ratings)
    for name, schema in TABLE_SCHEMAS.items():
        assert set(tables[name]) == set(schema["columns"])

    lists, recommender = tables["recommendations"], Recommender.load(build.models / "recommender")
    assert lists.groupby("user_id").size().to_dict() == dict.fromkeys(DATASET.ratings.user_ids, 5)
    with build.connect() as connection:
        assert list(read_user_history(connection, "toy", "member-0").seen) == [N_ITEMS - 1]
        with pytest.raises(InputError, match="no user"):
            read_user_history(connection, "toy", "unknown")
        for user in ("member-0", "member-299"):
            individual = recommender.recommend(
                recommender.fold_in(read_user_history(connection, "toy", user)), 5
            )
            stored = lists[lists["user_id"] == user]
            assert list(stored["item_id"]) == [row.item_id for row in individual]
            assert list(stored["reason"]) == [row.reason for row in individual]

    scores = tables["evaluation"]
    methods = {"starwise", "popularity", "crowd", "elastic_ridge", "generalised_ridge"}
    assert scores.groupby("split")["method"].agg(set).to_dict() == {
        "user": methods,
        "time": methods,
    }
    assert set(scores["history_length"].dropna()) == {0, 5, 10, 20}
    assert scores["value"].between(scores["low"], scores["high"]).all()

    expected = recommender.recommend(recommender.fold_in(History([44, 45], [5, 1], seen=[48])), 3)
    served = predict_in_subprocess(uri, tmp_path)
    assert [row["item_id"] for row in served] == [row.item_id for row in expected]
    assert not list((tmp_path / "artifacts").rglob("*.pkl"))
    assert not find_files_containing("member-29", tmp_path / "artifacts")


@pytest.mark.usefixtures("prefect_server")
def test_too_few_users_still_get_lists_and_no_evaluation(tmp_path):
    tables = run_stage(
        RunContext("toy", "1", tmp_path), DATASET.ratings.subset(DATASET.ratings.users < 3)
    )
    assert "evaluation" not in tables
    assert "can be held out" in tables["not_applicable"]["reason"].item()
    assert np.isfinite(tables["recommendations"]["score"]).all()


def test_held_out_ratings_reach_no_part_of_the_model(tmp_path):
    train = split_by_user(DATASET.ratings, seed=0).train
    is_held_out = ~np.isin(DATASET.ratings.users, train.users)
    changed = replace(
        DATASET.ratings,
        items=np.where(is_held_out, N_ITEMS - 1 - DATASET.ratings.items, DATASET.ratings.items),
        levels=np.where(is_held_out, 4 - DATASET.ratings.levels, DATASET.ratings.levels),
    )
    saved = []
    for name, ratings in {"real": DATASET.ratings, "changed": changed}.items():
        build = RunContext("toy", name, tmp_path / name)
        build.models.mkdir(parents=True)
        DATASET.write_marts(build.database, ratings)
        with build.connect() as connection:
            training_ratings = split_by_user(marts.read_ratings(connection, "toy"), seed=0).train
            summary = refit_factor_model(OrdinalModel("factor"), training_ratings)
            data = read_training_data(
                connection, "toy", training_ratings, summary, EmbeddingSettings()
            )
            data.recommender.save(build.models)
        saved.append({path.name: path.read_bytes() for path in build.models.iterdir()})
    assert saved[0] == saved[1]


TOY_SCORER = """
from dataclasses import dataclass

import numpy as np

from starwise.core.serialization import stored
from starwise.taste.scorer import Scorer


@dataclass(frozen=True)
class NewestScorer(Scorer):
    name = "newest"
    reason = "Recently published."

    years: np.ndarray = stored("years")

    @classmethod
    def fit(cls, data):
        return cls(data.catalog.years.astype(float))

    def score(self, histories, candidate_mask):
        return np.broadcast_to(self.years, candidate_mask.shape)
"""


@pytest.mark.usefixtures("prefect_server")
def test_scorer_added_in_one_file_is_evaluated_and_served(tmp_path, monkeypatch):
    (tmp_path / "newest.py").write_text(TOY_SCORER)
    monkeypatch.setattr(scorers, "__path__", [*scorers.__path__, str(tmp_path)])
    build = RunContext("toy", "1", tmp_path / "build")
    tables = run_stage(build, DATASET.ratings, replace(SETTINGS, scorer="newest"))
    assert set(tables["evaluation"]["method"]) == {"newest", "starwise", "popularity", "crowd"}
    lists = tables["recommendations"].query("user_id == 'member-1'")
    assert list(lists["item_id"]) == ["b238", "b239", "b236", "b237", "b234"]
    assert set(lists["reason"]) == {"Recently published."}
    served = recommend_for_history(build.models / "recommender", History(seen=[238]), 2)
    assert [(row.item, row.score) for row in served] == [(239, 2019), (236, 2018)]


@pytest.mark.usefixtures("prefect_server")
def test_evaluation_uses_the_served_settings(tmp_path, monkeypatch):
    fitted = []

    def record_training_data(*arguments, **options):
        fitted.append(data := read_training_data(*arguments, **options))
        return data

    monkeypatch.setattr(
        "starwise_flows.tasks.recommendation.evaluation.read_training_data", record_training_data
    )
    build, tuned = RunContext("toy", "1", tmp_path), FactorizationSettings(factors=3, epochs=2)
    build.models.mkdir()
    search = {"start": to_mapping(FactorizationSettings()), "found": to_mapping(tuned)}
    (build.models / "factorisation.json").write_text(json.dumps(search))
    settings = replace(SETTINGS, scorer="generalised_ridge")
    tables = run_stage(build, DATASET.ratings, settings, EmbeddingSettings(prior_penalty=50))

    (data,) = fitted
    assert data.factor_summary.item_factors.shape[1] == 2
    assert data.published_embeddings.full.vectors.shape[1] == 1 + tuned.factors  # with the bias
    assert data.prior_penalty == 50
    assert "generalised_ridge" in set(tables["evaluation"]["method"])
    assert np.load(build.models / "recommender/scorer/vectors.npy").shape[1] == 1 + tuned.factors


def test_unknown_scorer_setting_is_rejected():
    with pytest.raises(InputError, match=r"one of crowd, .*; got 'ease'"):
        RecommendingSettings(scorer="ease")
