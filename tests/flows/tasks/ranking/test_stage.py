"""The ranking and report stages on degenerate data, with real marts and a real Prefect server."""

import shutil
from dataclasses import replace
from typing import get_args, get_type_hints

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from prefect import flow

from starwise.core.errors import StarwiseError
from starwise.evaluation.model_selection import SelectedStructure
from starwise.ordinal.model import OrdinalModel
from starwise.ordinal.simulate import simulate_ratings
from starwise.ordinal.structures import RANKING_STRUCTURES
from starwise.warehouse.model_files import ModelFiles
from starwise_flows.context import RunContext
from starwise_flows.dataset_config import CustomDatasetConfig
from starwise_flows.ranking_config import RankingSettings
from starwise_flows.source_lookup import locate_source
from starwise_flows.sources.raw import load_raw
from starwise_flows.tasks.marts.dbt import build_marts
from starwise_flows.tasks.ranking import final_fits, fitting, stage
from starwise_flows.tasks.report import write_report

QUICK_SETTINGS = RankingSettings(n_factors=2, comparison_draws=30, taste_draws=10, stan_ratings=0)
STARS = np.random.default_rng(0).integers(1, 6, 600)
DEGENERATE = {
    "one rating": [(0, 0, 4)],
    "one item, one rating for each user": [(user, 0, STARS[user]) for user in range(600)],
    "all fives, in two groups with no item in common": [
        (user, item, 5) for user in range(60) for item in range(20) if user % 2 == item % 2
    ],
}


def create_build(rows, directory):
    file = directory / "ratings.csv"
    file.write_text("user,item,stars\n" + "".join(f"{u},{i},{stars:g}\n" for u, i, stars in rows))
    config = CustomDatasetConfig((str(file),), "user", "item", "stars", "1:5")
    build = RunContext("shop", "run", directory / "build")
    load_raw(build, locate_source("shop", None, {"shop": config}))
    build_marts(build)
    return build


def read_table(build, name):
    return pd.concat(map(pd.read_parquet, (build.tables / name).iterdir()), ignore_index=True)


@pytest.fixture(scope="module")
def ordinary_marts(tmp_path_factory):
    ratings, _ = simulate_ratings(150, 25, 2500)
    rows = zip(ratings.users, ratings.items, ratings.values, strict=True)
    return create_build(rows, tmp_path_factory.mktemp("marts")).database


@pytest.fixture
def build(ordinary_marts, tmp_path):
    build = RunContext("shop", "run", tmp_path)
    shutil.copy(ordinary_marts, build.database)
    return build


@pytest.fixture
def rank(prefect_server):
    return flow(stage.rank_items, validate_parameters=False)


@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_data_get_ranks_and_report(case, rank, tmp_path):
    build = create_build(DEGENERATE[case], tmp_path)
    summary = rank(build, replace(QUICK_SETTINGS, stan_ratings=300))
    write_report(build)
    assert summary["n_ratings"] == len(DEGENERATE[case])
    assert read_table(build, "item_ranks").notna().all(axis=None)
    assert not (build.tables / "ranking_quality").exists()
    page = (build.models / "report.html").read_text()
    assert "Skipped analysis" in page and ">nan" not in page


def test_most_divisive_items_are_those_with_the_widest_true_spread(tmp_path):
    ratings, truth = simulate_ratings(300, 25, 6000, structure="response-style")
    build = create_build(zip(ratings.users, ratings.items, ratings.values, strict=True), tmp_path)
    final_fits.fit_dispersion_model.fn(build, QUICK_SETTINGS)
    table = read_table(build, "divisive_items")
    true_spreads = truth.item_log_spreads[table["item_id"].astype(int)]
    assert np.corrcoef(table["rank"], true_spreads)[0, 1] < -0.8
    assert len(table) == 25
    assert read_table(build, "diagnostics")[["converged", "is_used"]].all(axis=None)


def test_unconverged_dispersion_fit_is_not_published(build):
    final_fits.fit_dispersion_model.fn(build, replace(QUICK_SETTINGS, draws=10, max_draws=10))
    assert not (build.tables / "divisive_items").exists()
    assert not read_table(build, "diagnostics")[["converged", "is_used"]].any(axis=None)
    [skipped] = read_table(build, "not_applicable").itertuples()
    assert skipped.analysis == "most divisive items"
    assert "response-style did not converge" in skipped.reason


def test_settings_offer_every_ranking_structure():
    assert get_args(get_type_hints(RankingSettings)["structure"]) == ("auto", *RANKING_STRUCTURES)


def test_unconverged_fit_is_never_published(rank, build):
    with pytest.raises(
        StarwiseError, match=r"No fit of shop converged \(hierarchical.*response-style"
    ):
        rank(build, replace(QUICK_SETTINGS, compare=False, draws=10, max_draws=10))
    assert not (build.tables / "item_ranks").exists()
    assert not ModelFiles(build.models).ordinal.exists()


def test_divergent_stan_fit_is_not_published(rank, tmp_path, monkeypatch):
    monkeypatch.setattr("starwise.ordinal.stan.engine._RETRY_ADAPT_DELTA", 0.8)  # Stan's default
    ratings, _ = simulate_ratings(5, 3, 14)  # few ratings leave a funnel in the effects' sds
    build = create_build(zip(ratings.users, ratings.items, ratings.values, strict=True), tmp_path)
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    experiment_id = client.create_experiment("shop", str(tmp_path / "artifacts"))
    run_id = client.create_run(experiment_id).info.run_id
    build = replace(build, tracking_uri=client.tracking_uri, mlflow_run_id=run_id)
    settings = replace(
        QUICK_SETTINGS, structure="hierarchical", engine="stan", chains=2, draws=5000
    )
    with pytest.raises(StarwiseError, match=r"hierarchical: Stan reported \d+ divergent.*gibbs"):
        rank(build, replace(settings, compare=False, taste_model=False))
    assert not (build.tables / "item_ranks").exists()
    diagnostics = read_table(build, "diagnostics")
    assert not diagnostics[["converged", "is_used"]].any(axis=None)
    [run] = client.search_runs([experiment_id], "tags.converged = 'False'")
    assert run.data.metrics["divergences"] == diagnostics["divergences"].max() > 0


def test_unconverged_structure_falls_back_to_next(rank, build, tmp_path):
    (tmp_path / "ranking.json").write_text('{"version": 1, "structure": "factor", "reason": ""}')
    settings = replace(QUICK_SETTINGS, compare=False, chains=2, draws=700, max_draws=700)
    summary = rank(replace(build, previous_models=tmp_path), settings)
    assert (
        summary["structure"]
        == SelectedStructure.load(ModelFiles(build.models).selection).structure
        == "hierarchical"
    )
    assert set(summary) == {
        *("n_ratings", "n_items", "top", "diagnostics", "timings", "structure", "reason", "moves")
    }
    assert "factor did not converge" in summary["reason"]
    assert ModelFiles(build.models).factor.exists()


def test_full_run_adds_splits_within_size_limit(rank, build):
    settings = replace(
        QUICK_SETTINGS, comparison_ratings=1500, structure="hierarchical", taste_model=False
    )
    rank(replace(build, is_full_run=True), settings)
    table = read_table(build, "model_comparison")
    assert set(table["protocol"]) == {"random-split", "user-split", "top-100-split"}
    assert (table["n_train"] + table["n_test"]).between(1400, 1500).all()
    assert "model comparison (time-split)" in set(read_table(build, "not_applicable")["analysis"])
    assert read_table(build, "item_ranks")["n_ratings"].sum() == 2500


def test_machine_without_stan_still_gets_ranks(rank, build, tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    rank(build, replace(QUICK_SETTINGS, compare=False, taste_model=False, stan_ratings=500))
    reasons = read_table(build, "not_applicable").set_index("analysis")["reason"]
    assert "no built CmdStan" in reasons["engine agreement"]


def test_stan_engine_logs_duration_estimate(rank, build, caplog):
    settings = RankingSettings(
        "hierarchical", "stan", chains=2, compare=False, taste_model=False, stan_ratings=0
    )
    with caplog.at_level("INFO", "starwise"):
        assert rank(build, settings)["n_items"] == 25
    assert "minutes for the 2,500 ratings" in caplog.text
    assert OrdinalModel.load(ModelFiles(build.models).ordinal).engine == "stan"


def test_factor_fit_is_shorter_on_large_data_by_default(tmp_path):
    def get_lengths(n_ratings, **settings):
        model = fitting.create_factor_model(
            RunContext("shop", "run", tmp_path), RankingSettings(**settings), n_ratings
        )
        return model.chains, model.warmup, model.draws

    assert get_lengths(2_000_000) == get_lengths(57_000_000, taste_draws=150) == (2, 100, 150)
    assert get_lengths(57_000_000) == (1, 50, 50)
