"""Two runs on a simulated shop through the real command line; the second compares models."""

import base64
import html
import re
from xml.etree import ElementTree

import pytest
from tests.flows.harness import FORMULA, N_USERS, PipelineHarness

from starwise.evaluation.numeric_baselines import BASELINES
from starwise.ordinal.structures import STRUCTURES

MARKUP = "<script>alert(1)</script> 進撃"


@pytest.fixture(scope="module")
def shop(tmp_path_factory, prefect_url):
    shop = PipelineHarness(tmp_path_factory.mktemp("analysis"), PREFECT_API_URL=prefect_url)
    items = shop.directory / "items.csv"
    items.write_text(items.read_text().replace("Title 28", MARKUP))
    # The second run adds 1%: the rows held back here, and six users' sudden dislike of 027.
    held_back = shop.lines[100::140]
    shop.write([line for line in shop.lines if line not in held_back])
    shop.cli("run", "shop")
    shop.configure(ranking="n_factors = 3")
    rated = {line.split(",")[0] for line in shop.lines if ",027," in line}
    others = [user for user in (f"u{n}" for n in range(1, N_USERS)) if user not in rated]
    shop.write([*shop.lines, *(f"{user},027,1" for user in others[:6])])
    shop.cli("run", "shop")
    return shop


def extract_chart_texts(page):
    charts = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    return ["\n".join(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg in charts]


def test_every_model_is_scored_on_the_same_ratings(shop):
    rows = shop.sql(
        "select model, n_test, weight, elpd_diff / diff_se from results.model_comparison"
    )
    models, sizes, weights, deficits = zip(*rows, strict=True)
    assert set(models) == {*STRUCTURES, *BASELINES}
    assert len(set(sizes)) == 1
    assert sum(weights) == pytest.approx(1)
    assert deficits[models.index("pooled")] < -4


def test_ranks_come_from_a_converged_fit_on_all_ratings(shop):
    [(structure, n_ratings, order)] = shop.sql(
        "select any_value(structure), sum(n_ratings), corr(rank, item_id::int) "
        "from results.item_ranks"
    )
    assert [(n_ratings,)] == shop.sql("select count(*) from marts.ratings")
    assert order < -0.9
    used = "select distinct model, converged from results.diagnostics "
    used += "where purpose = 'ranks' and is_used"
    assert shop.sql(used) == [(structure, True)]
    quality = dict(shop.sql("select ranking, is_used from results.ranking_quality"))
    assert quality[structure] and {"plain mean", "damped mean"} < set(quality)


def test_run_checks_the_engines_against_each_other(shop):
    assert shop.sql("select bool_and(agrees), count(*) from results.engine_agreement") == [
        (True, 26)
    ]


def test_each_model_has_its_run_in_mlflow(shop):
    runs = {run.info.run_name: run for run in shop.mlflow_runs()}
    assert {f"{model} (random-split)" for model in (*STRUCTURES, *BASELINES)} < set(runs)
    final = next(run for name, run in runs.items() if name.endswith("(all ratings)"))
    assert {"structure", "seed", "input_hash"} < set(final.data.params)
    assert {"max_r_hat", "min_ess", "divergences", "fit_seconds"} < set(final.data.metrics)
    tables = shop.mlflow().list_artifacts(final.info.run_id, "tables")
    assert "tables/item_ranks.json" in [table.path for table in tables]


def test_report_and_its_figures_are_in_mlflow(shop):
    [(run_id,)] = shop.sql("select mlflow_run_id from results.runs where status = 'current'")
    artifacts = {artifact.path for artifact in shop.mlflow().list_artifacts(run_id)}
    assert {"report.html", "figures"} < artifacts


def test_report_flags_the_shifted_item_alone(shop):
    assert shop.sql("select item_id from results.rank_history where is_real_move") == [("027",)]
    assert shop.sql("select count(*) > 8 from results.rank_moves") == [(True,)]
    shop.cli("report", "shop", "--to", shop.directory / "moves.html")
    page = (shop.directory / "moves.html").read_text()
    moved = page.split("Rating drift</h2>")[1].split("<h2")[0]
    assert re.findall(r"Title \d+", moved) == ["Title 27"]


def test_report_is_self_contained_and_escapes_titles(shop):
    path = shop.cli("report", "shop").stdout.strip()
    assert path.startswith(str(shop.home.root))
    page = (shop.home.root / path).read_text()
    assert "<script" not in page and html.escape(MARKUP) in page
    assert not re.findall(r'(?:src|href)="(?!data:|#)', page)
    assert not re.search(r">(nan|None)%?<", page)
    charts = extract_chart_texts(page)
    assert len(charts) == 9
    assert FORMULA in charts[0] and MARKUP in charts[0]


def test_versus_gives_win_probability(shop):
    [clear] = shop.json("versus", "shop", "title 25", "id:002")
    assert clear["p_better"] > 0.99 and 0 < clear["lead_low"] < clear["lead"] < clear["lead_high"]
    [forward], [reverse] = (
        shop.json("versus", "shop", *ids) for ids in (["014", "015"], ["015", "014"])
    )
    assert forward["p_better"] + reverse["p_better"] == pytest.approx(1, abs=0.002)
    assert "same item" in shop.cli("versus", "shop", "014", "title 14", exit_code=2).stderr


def test_predictive_draws_any_item_under_each_model(shop):
    shop.cli("predictive", "shop", "title 7", "--to", shop.directory / "seven.svg")
    chart = (shop.directory / "seven.svg").read_text()
    assert all(name in chart for name in ("Title 7", "Test ratings", *STRUCTURES, *BASELINES))


def test_report_never_overwrites_another_kind_of_file(shop):
    assert ".html" in shop.cli("report", "shop", "--to", shop.ratings_file, exit_code=2).stderr
    assert shop.ratings_file.read_text().startswith("user,item")


def test_one_command_runs_the_published_protocol(shop):
    rows = shop.json("published", "shop", "--draws", 200, "--to", shop.directory / "published.html")
    for protocol in ("published-held-out", "published-in-sample"):
        elpd = {row["model"]: row["elpd"] for row in rows if row["protocol"] == protocol}
        assert all(row["divergences"] >= 0 for row in rows)
        assert max(elpd, key=elpd.get) == "hierarchical ordinal"
        assert elpd["hierarchical lognormal"] > elpd["hierarchical Poisson"]
    assert len(extract_chart_texts((shop.directory / "published.html").read_text())) == 6
