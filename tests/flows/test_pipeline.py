"""A successful run, and reading its results."""

import csv
import io
import json

import duckdb
import httpx
import numpy as np
import pandas as pd
import pytest
from tests.flows.harness import FORMULA, N_ITEMS

import starwise
from starwise.core.errors import InputError

pytestmark = pytest.mark.xdist_group("shop")


def test_summary_has_top_items_rejections_and_next_steps(first_run):
    shop, printed = first_run
    assert FORMULA in printed.stdout
    assert "marts.rejected_ratings" in printed.stderr
    assert "starwise rank shop" in printed.stderr
    assert not list(shop.working_directory.iterdir())


def test_every_row_is_kept_or_rejected(shop):
    [(kept, rejected)] = shop.sql(
        "select n_ratings, n_rejected from results.runs where status = 'current'"
    )
    assert (kept, rejected) == (len(shop.lines) - 2, 2)
    assert shop.sql("select count(*) from marts.ratings") == [(kept,)]


def test_ranks_follow_the_simulated_quality(shop):
    ranks = shop.json("rank", "shop", "--top", 0)
    assert [row["rank"] for row in ranks] == list(range(1, N_ITEMS + 1))
    assert all(row["rank_low"] <= row["rank"] <= row["rank_high"] for row in ranks)
    assert np.corrcoef(range(N_ITEMS), [int(row["item_id"]) for row in ranks])[0, 1] < -0.95


def test_every_table_and_column_is_described_and_keyed(shop):
    here = "database_name = 'warehouse' and coalesce(comment, '') = ''"
    assert shop.sql(f"select table_name from duckdb_tables() where {here}") == []
    assert shop.sql(f"select table_name, column_name from duckdb_columns() where {here}") == []
    for table, columns in starwise.open(shop.home.root).tables().groupby("table")["column"]:
        assert {"dataset", *(["run_id"] if table.startswith("results") else [])} <= set(columns)


def test_run_leads_to_mlflow_and_prefect(shop, prefect_url):
    [(mlflow_id, flow_id, input_hash)] = shop.sql(
        "select mlflow_run_id, prefect_flow_run_id, input_hash from results.runs "
        "where status = 'current'"
    )
    run = shop.mlflow().get_run(mlflow_id)
    assert run.info.status == "FINISHED"
    assert (run.data.params["input_hash"], run.data.params["seed"]) == (input_hash, "0")
    assert run.data.metrics["seconds.ranking"] > 0
    tables = [file.path for file in shop.mlflow().list_artifacts(mlflow_id, "tables")]
    assert "tables/item_ranks.json" in tables
    parents = [child.data.tags.get("mlflow.parentRunId") for child in shop.mlflow_runs()]
    assert mlflow_id in parents
    tasks = read_flow_run_records(prefect_url, "task_runs", flow_id)
    assert {task["state_type"] for task in tasks} == {"COMPLETED"}
    assert any(task["name"].startswith("publish") for task in tasks)
    assert run.inputs.dataset_inputs[0].dataset.digest == input_hash[:32]


def read_flow_run_records(prefect_url, kind, flow_run_id):
    query = {"flow_runs": {"id": {"any_": [flow_run_id]}}}
    return httpx.post(f"{prefect_url}/{kind}/filter", json=query).json()


def test_flow_run_shows_dependencies_skips_and_tables(shop, prefect_url):
    [(flow_id,)] = shop.sql("select prefect_flow_run_id from results.runs where status = 'current'")
    tasks = {t["name"]: t for t in read_flow_run_records(prefect_url, "task_runs", flow_id)}
    names = {task["id"]: name for name, task in tasks.items()}
    upstream = {names[edge["id"]] for edge in tasks["recommending"]["task_inputs"]["wait_for"]}
    assert upstream == {"ranking", "embedding"}
    assert tasks["rank site-wide histograms"]["state_name"] == "Skipped"
    assert tasks["ranking"]["state_name"] == "Completed"

    artifacts = read_flow_run_records(prefect_url, "artifacts", flow_id)
    tables = {artifact["key"]: json.loads(artifact["data"]) for artifact in artifacts}
    assert {test["status"] for test in tables["shop-dbt-tests"]} == {"pass"}
    assert sum(row["rows"] for row in tables["shop-rejected-rows"]) == 2
    assert max(row["r_hat"] for row in tables["shop-diagnostics"] if row["converged"]) < 1.02
    assert FORMULA in [row["title"] for row in tables["shop-top-ranks"]]


def test_nothing_to_do_needs_no_server(shop, closed_port):
    before = shop.published_files()
    shop.ratings_file.touch()
    printed = shop.cli(
        "run", "shop", env={"PREFECT_API_URL": f"http://127.0.0.1:{closed_port}/api"}
    )
    assert "nothing to do" in printed.stderr
    assert shop.published_files() == before
    assert shop.status()["state"] == "unchanged"


@pytest.mark.parametrize(
    ("options", "items"),
    [
        (["--genre", "sci fi"], range(1, N_ITEMS, 2)),
        (["--from-year", 1990, "--to-year", 1994], range(5)),
        (["--since", 1992, "--until", 1994], range(2, 5)),
    ],
)
def test_ranks_within_a_group_have_their_own_intervals(shop, options, items):
    ranks = shop.json("rank", "shop", "--top", 0, *options)
    assert sorted(int(row["item_id"]) for row in ranks) == list(items)
    assert [row["rank"] for row in ranks] == list(range(1, len(items) + 1))
    assert max(row["rank_high"] for row in ranks) == len(items)
    overall = [row["overall_rank"] for row in ranks]
    assert overall == sorted(overall)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["rank", "shoop"], "choose from shop"),
        (["rank", "shop", "--genre", "Western"], "Drama, Sci-Fi"),
        (["rank", "shop", "--from-year", 2500], "widen"),
        (["rank", "shop", "--site-wide"], "no site-wide"),
        (["run", "shoop"], "starwise add"),
        (["sql", "select nonsense from results.runs"], "nonsense"),
        (["sql", "delete from results.runs"], "only reads"),
        (["sql", "copy results.runs to 'runs.csv'"], "only reads"),
        (["sql", "select 1; drop table results.runs"], "only reads"),
        (["export-results", "shop", "out", "--table", "ranks"], "item_ranks"),
        (["schedule", "--cron", "every night"], "0 3 * * *"),
        (["schedule", "--timezone", "Paris"], "Europe/Paris"),
    ],
)
def test_usage_error_names_the_fix(shop, arguments, hint):
    assert hint in shop.cli(*arguments, exit_code=2).stderr
    assert not list(shop.working_directory.iterdir())


def test_sql_keeps_repeated_columns_and_reads_profiles(shop):
    assert shop.json("sql", "select 1 as n, 2 as n") == [{"n": 1, "n:2": 2}]
    assert shop.json("sql", "select count(*) as n from profile.history") == [{"n": 0}]
    assert shop.json("sql", "select now() is not null as known, now() as at")[0]["known"]


def test_exports_hold_the_published_rows(shop, tmp_path):
    shop.cli("export-results", "shop", tmp_path)
    exported = pd.read_parquet(tmp_path / "shop.item_ranks.parquet")
    assert exported["title"].tolist() == [
        t for (t,) in shop.sql("select title from results.item_ranks")
    ]
    assert (tmp_path / "shop.recommendations.parquet").exists()
    shop.cli("export-results", "shop", tmp_path, "--format", "csv", "--table", "item_ranks")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "shop.item_ranks.csv").read_text())))
    assert {row["item_id"]: row["title"] for row in rows}["029"] == f"'{FORMULA}"


def test_notebook_gets_tables_lists_and_models(shop):
    results = starwise.open(shop.home.root)
    assert results.datasets == ["shop"]
    ranks = results.ranks("shop")
    assert results.model("shop").ranks()["item_id"].tolist() == ranks["item_id"].tolist()
    assert len(results.table("marts.items", "shop")) == N_ITEMS
    rated = results.sql("select item_id from marts.ratings where user_id = ?", ["u1"])["item_id"]
    listed = results.recommend("shop", user="u1", n=3)
    assert len(listed) == 3
    assert not listed["item_id"].isin(rated).any()
    parts = results.why("shop", f"id:{listed['item_id'][0]}", user="u1")
    assert parts["value"].sum() == pytest.approx(listed["score"][0], abs=1e-4)
    assert len(results.similar("shop", "Title 12", n=4)) == 4
    with pytest.raises(InputError):
        results.table("item_ranks", "books")
    with results.connect() as connection, pytest.raises(duckdb.Error, match="read-only"):
        connection.execute("delete from results.runs")


@pytest.mark.parametrize(
    "arguments", [["--help"], ["rank", "shop"], ["sql", "select 1"], ["status"]]
)
def test_reading_commands_import_nothing_slow(shop, arguments):
    printed = shop.cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in printed.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"prefect", "mlflow", "dbt", "sklearn", "numba", "matplotlib", "pandas"}


def test_doctor_names_each_problem_with_its_fix(shop, closed_port):
    shop.ratings_file.unlink()
    printed = shop.cli(
        "doctor",
        "--output=json",
        exit_code=1,
        env={"PREFECT_API_URL": f"http://me:secret@127.0.0.1:{closed_port}/api"},
    )
    found = {row["check"]: row for row in json.loads(printed.stdout)}
    assert found["warehouse"]["state"] == "ok"
    assert "unset PREFECT_API_URL" in found["Prefect"]["detail"]
    assert "ratings.csv" in found["settings"]["detail"]
    assert "secret" not in printed.stdout
