"""The commands, settings, tables and Python names in the docs of version 0.1.0 still exist.

The names are listed here, not parsed from today's docs, so that renaming both the code and its
documentation still fails.
"""

import inspect
import pkgutil
import shlex
import tomllib
from annotationlib import Format
from importlib.machinery import PathFinder
from pathlib import Path

import pytest
import typer
import yaml

import starwise
from starwise.core.home import Home
from starwise.ordinal.simulate import level_probabilities, simulate_levels
from starwise.taste.catalogue import Filters
from starwise.taste.history import History
from starwise_app.cli.main import app
from starwise_flows.config import load_settings
from starwise_flows.schemas import load_result_schemas
from tests.marts_builder import publish_datasets
from tests.profiles.sample_data import get_sample_dataset

ROOT = Path(__file__).parents[1]
ADD = "add shop ratings.csv --user user --item item --rating stars --scale 1:5"
COMMAND_LINES = [
    f"{ADD} --timestamp date --date-order day-first --in-time-order --unrated 0 --liked-from 4",
    f"{ADD} --kind movies --max-rejected-share 0.1 --encoding utf-8 --dry-run --replace",
    f"{ADD} --items ratings.csv --item-id id --title a --creator b --year c --genres d",
    f"{ADD} --tags ratings.csv --tag a --tag-weight b --seen ratings.csv",
    f"{ADD} --table a --items-table b --tags-table c --seen-table d",
    "check books",
    "compare books --goal ranking --method published",
    "datasets",
    "demo",
    "doctor",
    "download ml-1m",
    "export books --comparisons",
    "export-results books out --format csv --table item_ranks",
    "forget books eragon",
    "hide books eragon --undo",
    "import ratings.csv --dataset books --scale 1:5 --output json --profile me",
    "mark books warbreaker seen",
    "mark books warbreaker watchlist",
    "predictive books emma --to out",
    "profiles",
    "prune shop --keep 1",
    "published books --item emma --data . --to out",
    "rank books --divisive --output csv",
    "rank books --site-wide --output json",
    "rank books --top 3 --genre sci-fi --from-year 1980 --to-year 1989",
    "ranking books --method published",
    "rate books mort --clear",
    "rate books mort 5 --new",
    "recommend books --by rating --lesser-known 0.5 --top 1000 --watchlist --user 58",
    "recommend books --genre a --not-genre b --since 1990 --until 2010 --adult --all-volumes",
    "recommend books --method published --profile me",
    "remove shop",
    "report books --open --to out",
    "rollback shop",
    "run shop --data . --full --engine stan --seed 1 --force --accept-shrink",
    "schedule shop --data . --cron '0 3 * * *' --timezone Europe/Paris --full-cron never",
    "search books pratchett",
    "settle books",
    "settle books 'Good Omens' id:283",
    "settle books 'The Borrowers Afield' --none",
    "similar books dune",
    "simulate all sim --full --seed 1 --structure hierarchical",
    "simulate ml-1m sim --ratings 1000000",
    "sql 'from profile.comparisons' -o json",
    "status -o json",
    "taste books",
    "ui --page-only",
    "versus books emma dune",
    "why books mort",
]
SETTINGS = """
seed = 0
data = "/srv/ratings"
retention = {runs = 7}
cluster = {dask = "local", workers = 2}
[ranking]
structure = "auto"
engine = "gibbs"
link = "probit"
n_factors = 16
chains = 4
draws = 500
max_draws = 1000
compare = true
comparison_ratings = 1_000_000
comparison_draws = 100
stan_ratings = 2_000
taste_model = true
taste_draws = 150
[embedding]
content_dimensions = 64
film_dimensions = 159
book_dimensions = 387
film_min_ratings = 100
book_min_second_shelf = 100
max_tags = 4000
lsi_dimensions = 100
min_fitted_items = 1000
max_fitted_items = 30000
items_per_dimension = 5
search_trials = 20
search_ratings = 5000000
prior_penalty = 1.0
prior_min_users = 100
prior_dimensions = 32
[embedding.factorisation]
factors = 16
epochs = 25
learning_rate = 0.006
user_bias_penalty = 0.05
item_bias_penalty = 0.05
user_factor_penalty = 0.1
item_factor_penalty = 0.1
[recommending]
list_length = 10
evaluation_users = 200
evaluation_ratings = 1_000_000
evaluation_draws = 50
[datasets.club]
ratings = ["/srv/club/ratings.csv"]
user = "member"
item = "film"
rating = "stars"
scale = "0.5:5:0.5"
timestamp = "date"
date_order = "day-first"
in_time_order = false
unrated = "0"
liked_from = 4
kind = "movies"
max_rejected_share = 0.25
encoding = "utf-8"
items = "/srv/club/club.duckdb"
item_id = "id"
title = "name"
creator = "director"
year = "year"
genres = "genre"
tags = "/srv/club/club.duckdb"
tag = "tag"
tag_weight = "weight"
seen = "/srv/club/club.duckdb"
table = "ratings"
items_table = "films"
tags_table = "tags"
seen_table = "seen"
"""
# Table names, each with its documented columns.
MARTS = dict.fromkeys(("datasets", "ratings", "seen", "item_stats", "user_stats", "splits"), "") | {
    **dict.fromkeys(("histograms", "site_histograms", "item_tags", "shelf_counts", "shelves"), ""),
    "items": "item_id title other_titles year series series_position is_box_set is_adult genres",
    "rejected_ratings": "reason line detail",
}
RESULTS = {
    **dict.fromkeys(("site_ranks", "divisive_items", "rank_moves", "model_comparison"), ""),
    **dict.fromkeys(("ranking_quality", "calibration", "diagnostics", "engine_agreement"), ""),
    **dict.fromkeys(("item_embeddings", "item_content", "embedding_dimensions"), ""),
    **dict.fromkeys(("published_prior_correlations", "published_prior_picks"), ""),
    **dict.fromkeys(("factorisation_trials", "evaluation", "not_applicable"), ""),
    "content_dimensions": "name top_titles",
    "item_ranks": "title n_ratings mean_rating mean_rank rank rank_low rank_high latent_mean "
    "latent_sd spread",
    "published_prior": "is_reduced",
    "rank_history": "finished_at title rank n_new_ratings predicted_rating observed_rating "
    "q_value is_real_move",
    "recommendations": "user_id item_id position chance reason",
    "runs": "settings timings diagnostics",
}
# Import paths, each with its documented parameters.
CALLABLES = {
    "starwise:OrdinalModel": "structure engine link scale n_factors chains warmup draws "
    "max_draws random_state",
    "starwise:OrdinalModel.diagnostics": "items",
    "starwise:OrdinalModel.fit": "X y",
    "starwise:OrdinalModel.load": "path",
    "starwise:OrdinalModel.predict": "X",
    "starwise:OrdinalModel.predict_proba": "X",
    "starwise:OrdinalModel.probability_better": "",
    "starwise:OrdinalModel.ranks": "item_ids",
    "starwise:OrdinalModel.save": "path",
    "starwise:OrdinalModel.score": "X y",
    "starwise.ordinal.histograms:rank_histograms": "counts scale item_ids",
    "starwise.taste.catalogue:Filters": "genres exclude_genres year_from year_to among adult "
    "box_sets all_volumes",
    "starwise.taste.published.elastic_ridge:elastic_ridge": "",
    "starwise.taste.published.generalised_ridge:generalised_ridge": "",
    "starwise.taste.published.prior:fit_prior": "",
    "starwise.taste.recommender:Recommender.load": "",
    "starwise.taste.recommender:Recommender.recommend": "n filters by lesser_known",
    "starwise.taste.recommender:Recommender.similar": "",
    **{f"starwise.results:Results.{name}": "" for name in ("table", "tables", "model", "connect")},
}


@pytest.mark.parametrize("command_line", COMMAND_LINES)
def test_command_line_parses(command_line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ratings.csv").touch()
    name, *arguments = shlex.split(command_line)
    command = typer.main.get_command(app).commands[name]
    assert not command.make_context(name, arguments).args  # raises on an unknown option or value


def test_settings_load(tmp_path):
    home = Home(tmp_path)
    home.settings.write_text(SETTINGS)
    settings, expected = load_settings(home), tomllib.loads(SETTINGS)
    assert settings.datasets["club"].user == "member"
    for section in ("ranking", "recommending", "retention", "cluster"):
        values = getattr(settings, section)
        assert {key: getattr(values, key) for key in expected[section]} == expected[section]


@pytest.fixture(scope="module")
def dbt_models():
    files = (yaml.safe_load(path.read_text()) for path in (ROOT / "dbt/models").rglob("*.yml"))
    return {model["name"]: model for file in files for model in file.get("models", [])}


@pytest.mark.parametrize("table", MARTS)
def test_mart_is_declared(table, dbt_models):
    columns = {column["name"] for column in dbt_models[table]["columns"]}
    assert {"dataset", *MARTS[table].split()} <= columns


@pytest.mark.parametrize("table", RESULTS)
def test_result_table_is_declared(table):
    columns = load_result_schemas()[table]["columns"]
    assert {"dataset", "run_id", *RESULTS[table].split()} <= set(columns)


@pytest.mark.parametrize("path", CALLABLES)
def test_callable_has_its_parameters(path):
    function = pkgutil.resolve_name(path)
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    assert set(CALLABLES[path].split()) <= set(parameters)


@pytest.mark.parametrize(
    "module", ["__main__", "book_prior", "full_size", "pairs", "recommenders", "samplers"]
)
def test_benchmark_module_exists(module):
    assert PathFinder.find_spec(module, [str(ROOT / "benchmarks")])


def test_simulation_example():
    cutpoints = [1.5, 2.5, 3.5, 4.5]
    probabilities = level_probabilities(cutpoints, mean=4.2, spread=1.1, link="logit")
    assert probabilities.sum() == pytest.approx(1)
    assert len(simulate_levels(cutpoints, mean=4.2, spread=1.1, size=1000, rng=0)) == 1000


def test_results_and_recommender_examples(private_home):
    publish_datasets(Home.locate(private_home), get_sample_dataset("books"))
    results = starwise.open()
    assert results.datasets == ["books"]
    assert len(results.sql("from marts.items where year = ?", [1955])) > 0
    assert len(results.ranks("books", genre="Comedy", top=3)) == 3
    assert len(results.recommend("books", user="15", n=5)) == 5
    assert len(results.why("books", "mort", user="15")) > 0
    assert len(results.similar("books", "mort")) > 0
    assert results.embedding("books").vectors.ndim == 2

    recommender = results.recommender("books")
    items = [recommender.catalogue.index_of(item_id) for item_id in ("1", "7")]
    taste = recommender.fold_in(History(items, ratings=[9, 4], scale=range(1, 11)))
    best, *_ = recommender.recommend(taste, n=10, filters=Filters(year_from=1960))
    assert 0 < best.chance < 1
    assert recommender.why(taste, best.item).largest(5)
