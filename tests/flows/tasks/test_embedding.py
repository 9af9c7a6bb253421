import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from mlflow import MlflowClient
from prefect import flow
from tests.embeddings.toy_datasets import generate_ratings, generate_topic_tags, write_marts

from starwise.embeddings.embedding import Embedding
from starwise.embeddings.settings import EmbeddingSettings, FactorizationSettings
from starwise_flows.context import RunContext
from starwise_flows.tasks.embedding import stage
from starwise_flows.tasks.embedding.tuning import tune_settings

pytestmark = pytest.mark.usefixtures("prefect_server")

RATINGS = generate_ratings()
SETTINGS = EmbeddingSettings(search_trials=4)
TABLE_SCHEMAS = yaml.safe_load(Path(stage.__file__).with_name("tables.yml").read_text())


def create_build(directory, ratings=RATINGS, tags=(), kind="other", **options):
    build = RunContext("toy", directory.name, directory, **options)
    directory.mkdir(exist_ok=True)
    write_marts(ratings, tags, kind, build.database).close()
    return build


def run_stage(build, settings=SETTINGS):
    summary = flow(lambda: stage.embed_items(build, settings), name="embed")()
    tables = {directory.name: pd.read_parquet(directory) for directory in build.tables.iterdir()}
    for name in tables.keys() - {"not_applicable"}:
        assert set(tables[name]) == set(TABLE_SCHEMAS[name]["columns"])
    return summary, tables


def test_books_get_both_embeddings_and_a_prior(tmp_path):
    build = create_build(tmp_path, tags=generate_topic_tags("shelf", range(80)), kind="books")
    summary, tables = run_stage(build, replace(SETTINGS, book_dimensions=3))
    assert summary["method"] == "shelves"
    assert tables.keys() == TABLE_SCHEMAS.keys() - {"factorisation_trials"}
    for file, vectors, names in [
        ("embedding.npz", "item_embeddings", "embedding_dimensions"),
        ("content.npz", "item_content", "content_dimensions"),
    ]:
        saved = Embedding.load(build.models / file)
        np.testing.assert_array_equal(np.vstack(tables[vectors]["vector"]), saved.vectors)
        assert tuple(tables[names]["name"]) == saved.names
    assert all(int(item[1:]) % 4 == 0 for item in tables["published_prior_picks"]["item_id"])


def test_full_run_searches_and_later_runs_reuse_best_settings(tmp_path):
    uri = f"sqlite:///{tmp_path / 'mlflow.db'}"
    client = MlflowClient(uri)
    experiment = client.create_experiment("toy", (tmp_path / "artifacts").as_uri())
    parent = client.create_run(experiment).info.run_id
    divergent = replace(SETTINGS, factorisation=FactorizationSettings(epochs=1, learning_rate=5.0))
    full = create_build(tmp_path / "full", is_full_run=True, tracking_uri=uri, mlflow_run_id=parent)
    _, searched = run_stage(full, divergent)

    trials = searched["factorisation_trials"]
    assert trials.loc[trials["is_chosen"], "rmse"].tolist() == [trials["rmse"].min()]
    children = client.search_runs([experiment], f"tags.mlflow.parentRunId = '{parent}'")
    expected = {f"factorisation trial {number}" for number in (1, 2, 3, 4)}
    expected |= {"published embedding", "published prior"}
    assert {child.info.run_name for child in children} == expected

    def load_vectors(build):
        return Embedding.load(build.models / "embedding.npz").vectors

    previous = full
    for run_id in ("second", "third"):
        previous = create_build(tmp_path / run_id, previous_models=previous.models)
        assert "factorisation_trials" not in run_stage(previous, divergent)[1]
        np.testing.assert_array_equal(load_vectors(previous), load_vectors(full))
    edited = create_build(tmp_path / "edited", previous_models=previous.models)
    run_stage(edited, replace(SETTINGS, factorisation=FactorizationSettings(factors=3)))
    assert load_vectors(edited).shape == (80, 4)


def test_unversioned_search_result_is_reused(tmp_path):
    initial = {
        "factors": 16,
        "epochs": 25,
        "learning_rate": 0.006,
        "user_bias_penalty": 0.05,
        "item_bias_penalty": 0.05,
        "user_factor_penalty": 0.1,
        "item_factor_penalty": 0.1,
    }
    saved = {"start": initial, "found": initial | {"epochs": 7}}
    (tmp_path / "factorisation.json").write_text(json.dumps(saved))
    build = RunContext("toy", "next", tmp_path / "next", previous_models=tmp_path)
    assert tune_settings(build, SETTINGS).factorisation == FactorizationSettings(epochs=7)
    rewritten = json.loads((build.models / "factorisation.json").read_text())
    assert rewritten == saved | {"format_version": 1}


def test_insufficient_data_is_recorded_as_skipped(tmp_path):
    build = create_build(tmp_path, RATINGS.subset(RATINGS.items == 0), is_full_run=True)
    summary, tables = run_stage(build)
    assert summary == {"content_dimensions": 0}
    skipped = set(tables["not_applicable"]["analysis"])
    assert skipped == {"factorisation search", "published embedding"}
    assert Embedding.load(build.models / "content.npz").dimensions == 0
