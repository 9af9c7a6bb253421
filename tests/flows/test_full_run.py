"""`run --full` on a local Dask cluster, and the flow as a user imports it."""

import subprocess
import sys

from tests.flows.harness import PipelineHarness

FULL_SETTINGS = """\
structure = "hierarchical"
comparison_draws = 8
stan_ratings = 0
taste_draws = 20

[embedding]
search_trials = 2

[cluster]
dask = "local"
"""
IMPORTING_SCRIPT = """
from starwise_flows.pipeline import RunOptions, build_dataset

print(build_dataset("shop", RunOptions(full=True), return_state=True).name)
"""


def test_full_run_on_a_local_dask_cluster(tmp_path, prefect_url):
    shop = PipelineHarness(tmp_path / "shop", PREFECT_API_URL=prefect_url)
    shop.configure(FULL_SETTINGS)
    shop.cli("run", "shop", "--full")
    protocols = {name for (name,) in shop.sql("select protocol from results.model_comparison")}
    assert {"random-split", "user-split"} <= protocols
    assert shop.sql("select count(*) > 1 from results.factorisation_trials") == [(True,)]
    assert ("elastic_ridge",) in shop.sql("select distinct method from results.evaluation")

    [(mlflow_run_id,)] = shop.sql("select mlflow_run_id from results.runs")
    metrics = shop.mlflow().get_run(mlflow_run_id).data.metrics
    elpds = "select model, elpd from results.model_comparison where protocol = 'random-split'"
    assert all(metrics[f"elpd.{model}"] == elpd for model, elpd in shop.sql(elpds))

    command = [sys.executable, "-c", IMPORTING_SCRIPT]
    printed = subprocess.check_output(command, env=shop.environment, cwd=tmp_path, text=True)
    assert printed.split() == ["Skipped"]
    assert shop.status()["state"] == "unchanged"
