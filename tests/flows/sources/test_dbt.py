"""The dbt project, and the code that runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from starwise.core.errors import StarwiseError
from starwise.core.home import get_bundled_directory, get_cache_directory
from starwise_flows.dataset_config import CustomDatasetConfig
from starwise_flows.source_lookup import locate_source
from starwise_flows.sources.public_releases import RELEASES
from starwise_flows.tasks.marts.dbt import build_marts
from starwise_flows.tasks.marts.dbt_project import OUTPUT_FILE, list_project_files, run_dbt
from starwise_flows.tasks.marts.dbt_results import DataTestError, DbtTestResult

RATINGS = "userId,movieId,rating,timestamp\n7,1,4,1\n7,2,3,2\n7,2,9,3\n"
MOVIELENS_FILES = {
    "movies.csv": "movieId,title,genres\n1,Tide (1999),Drama\n2,Ebb (2001),Drama\n",
    "ratings.csv": RATINGS,
    "genome-tags.csv": "tagId,tag\n1,sea\n",
}
INPUT_TEST_NAMES = [
    "assert_invalid_rows_within_limit",
    "assert_rated_items_in_catalog",
    "assert_ratings_not_empty",
    "assert_row_counts_reconcile",
    "genome_relevance_in_range",
    "histograms_count_every_rating",
    "item_stats_count_every_rating",
    "splits_count_every_rating",
    "unique_items_key",
    "unique_ratings_key",
    "user_stats_count_every_rating",
]


def read_json(path):
    return json.loads(path.read_bytes())


@pytest.fixture(scope="module")
def load_movies(write_files, load):
    return lambda files: load(locate_source("movies", write_files(MOVIELENS_FILES | files), {}))


@pytest.fixture(scope="module")
def configured_build(load_movies, tmp_path_factory):
    """A build and its result, beside a user's dbt configuration that would make it fail."""
    build, user_home = load_movies({}), tmp_path_factory.mktemp("user")
    (build.directory / ".env").write_text("DBT_ENGINE_EMPTY=true\nDBT_DEFER=true\n")
    (user_home / ".dbt").mkdir()
    (user_home / ".dbt" / "user_settings.yml").write_text("flags: {write_json: false, empty: true}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STARWISE_CACHE", str(get_cache_directory()))
        patch.setenv("HOME", str(user_home))
        patch.setenv("DBT_RESOURCE_TYPES", "seed")
        patch.setenv("DBT_ENGINE_SEND_ANONYMOUS_USAGE_STATS", "true")
        patch.delenv("DO_NOT_TRACK")
        return build, build_marts(build)


def test_build_returns_summary_and_test_outcomes(configured_build):
    _, result = configured_build
    assert result.summary == {
        "n_ratings": 2,
        "n_users": 1,
        "n_items": 2,
        "n_seen": 0,
        "rejected": {"rating is not on the scale": 1},
    }
    assert result.tests == [DbtTestResult(name, "pass", 0) for name in INPUT_TEST_NAMES]


def test_build_ignores_user_configuration_and_sends_no_telemetry(configured_build):
    build, _ = configured_build
    arguments = read_json(build.directory / "dbt" / "run_results.json")["args"]
    assert (arguments["empty"], arguments["defer"], arguments["write_json"]) == (False, False, True)
    assert arguments["send_anonymous_usage_stats"] is False
    assert read_json(build.directory / "dbt" / "manifest.json")["metadata"]["user_id"] is None


def test_build_runs_only_its_source_and_no_unit_test(configured_build):
    build, _ = configured_build
    results = read_json(build.directory / "dbt" / "run_results.json")["results"]
    ids = [result["unique_id"] for result in results]
    assert {node_id.split(".")[0] for node_id in ids} == {"model", "test"}
    staging_prefixes = {node_id.split("__")[0] for node_id in ids if ".stg_" in node_id}
    assert staging_prefixes == {"model.starwise.stg_movielens"}


@pytest.mark.parametrize(
    ("files", "name", "message", "row"),
    [
        (
            {"movies.csv": MOVIELENS_FILES["movies.csv"] + "1,Flood (2005),Drama\n"},
            "unique_items_key",
            "the catalog lists an item twice",
            "item_id=1, title=['Flood', 'Tide'], n_rows=2",
        ),
        (
            {"genome-scores.csv": "movieId,tagId,relevance\n1,1,7.5\n"},
            "genome_relevance_in_range",
            "a genome score is outside 0 to 1",
            "tag=sea, value=7.5",
        ),
        (
            {"ratings.csv": RATINGS + "7,404,4,4\n"},
            "assert_rated_items_in_catalog",
            "too many rated items are missing from the catalog",
            "item_id=404, n_ratings=1",
        ),
    ],
)
def test_failed_data_test_has_rows_only_in_note(files, name, message, row, load_movies):
    with pytest.raises(DataTestError, match=f"The data test {name} failed: {message}") as raised:
        build_marts(load_movies(files))
    assert row in raised.value.__notes__[0]
    assert "=" not in str(raised.value)
    assert DbtTestResult(name, "fail", 1) in raised.value.tests


def test_contract_rejects_changed_column_type(load_movies):
    build = load_movies({})
    with duckdb.connect(build.database) as connection:
        connection.execute("alter table raw.dataset alter liked_from type integer")
    with pytest.raises(StarwiseError, match="dbt failed at datasets") as raised:
        build_marts(build)
    assert "enforced contract" in raised.value.__notes__[0]


def test_unit_tests_and_ci_data_tests_pass(write_files, load):
    directory = write_files(
        {
            "r.csv": "user,item,stars\nann,a,4\nann,b,0\nbo,a,2\nbo,a,3\nbo,c,5\n",
            "items.csv": "item,title,genres\na,Tide,Drama|Sea\nb,Ebb,(no genres listed)\n",
        }
    )
    config = CustomDatasetConfig(
        (f"{directory}/r.csv",),
        "user",
        "item",
        "stars",
        "1:5",
        unrated=0,
        items=f"{directory}/items.csv",
    )
    build = load(locate_source("mine", None, {"mine": config}))
    # A unit test reads its inputs' column types from the database, so every source needs tables.
    with duckdb.connect(build.database) as connection:
        for release in RELEASES:
            for table in release.tables:
                columns = ", ".join(f'"{column.name}" {column.type}' for column in table.columns)
                name = f"raw.{release.publisher}_{table.name}"
                connection.execute(f"create table if not exists {name} ({columns})")
    target_directory = build.directory / "dbt"
    exit_code = run_dbt(target_directory, "build", "--warn-error")
    assert exit_code == 0, (target_directory / OUTPUT_FILE).read_text()
    manifest = read_json(target_directory / "manifest.json")
    results = read_json(target_directory / "run_results.json")["results"]
    passed_ids = {result["unique_id"] for result in results if result["status"] == "pass"}
    data_test_ids = {node_id for node_id in manifest["nodes"] if node_id.startswith("test.")}
    assert manifest["unit_tests"]
    assert passed_ids == data_test_ids | set(manifest["unit_tests"])
    with build.connect() as connection:
        genres = connection.sql("select genres from marts.items order by item_index").fetchall()
    assert genres == [(["Drama", "Sea"],), ([],), ([],)]


def test_plain_dbt_command_finds_every_source_upstream_of_exposures(tmp_path):
    project = tmp_path / "dbt"
    for path in list_project_files():
        copy_path = project / path.relative_to(get_bundled_directory("dbt"))
        copy_path.parent.mkdir(parents=True, exist_ok=True)
        path.copy(copy_path)
    original_names = {path.name for path in project.iterdir()}
    command = [Path(sys.executable).with_name("dbt"), "ls", "--quiet", "--warn-error"]
    output = subprocess.check_output(
        [*command, "--select", "+exposure:*", "--resource-type", "source"],
        cwd=project,
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "DO_NOT_TRACK": "1"},
        text=True,
    )
    expected = {
        *(f"{release.publisher}.{table.name}" for release in RELEASES for table in release.tables),
        *(f"custom.{name}" for name in ("ratings", "items", "tags", "seen")),
        *("raw.dataset", "raw.malformed_lines"),
    }
    assert {line.removeprefix("source:starwise.") for line in output.split()} == expected
    assert {path.name for path in project.iterdir()} - original_names == {"logs", "target"}
