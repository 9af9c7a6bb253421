import csv

import duckdb
import pytest

import starwise
from starwise import warehouse
from starwise.core.home import Home
from starwise.core.sql import quote_literal
from starwise.profiles.import_service import import_history, select_dataset
from starwise.profiles.importers.reader import read_export_file
from starwise.profiles.store import Profile
from starwise_flows.context import RunContext
from starwise_flows.source_lookup import PUBLIC_DATASETS, locate_source
from starwise_flows.sources.raw import load_raw
from starwise_flows.tasks.marts.dbt import build_marts


def publish_catalogs(home, databases):
    """Importing needs the marts and no model."""
    home.root.mkdir(parents=True, exist_ok=True)
    with duckdb.connect(home.warehouse) as connection:
        connection.execute("create schema marts; create schema results")
        connection.execute(f"create table format as select {warehouse.FORMAT_VERSION} as version")
        for name, path in databases.items():
            connection.execute(f"attach {quote_literal(path)} as {name} (read_only)")
        for table in ("datasets", "items", "item_stats"):
            union = " union all ".join(f"from {name}.marts.{table}" for name in databases)
            connection.execute(f"create table marts.{table} as {union}")
        runs = "select dataset, 'run' as run_id, 'current' as status from marts.datasets"
        connection.execute(f"create table results.runs as {runs}")


@pytest.mark.real_data
def test_every_expected_outcome_holds_on_the_real_catalogs(shared, tmp_path):
    builds = [RunContext(name, "run", tmp_path / name) for name in PUBLIC_DATASETS]
    for build in builds:
        build.directory.mkdir()
        load_raw(build, locate_source(build.dataset, shared / "data", {}))
        build_marts(build)
    home = Home.locate()
    publish_catalogs(home, {build.dataset: build.database for build in builds})

    with (shared / "exports" / "expected.csv").open(encoding="utf-8") as file:
        expected = [tuple(row) for row in csv.reader(file)][1:]
    actual = []
    for name in dict.fromkeys(row[0] for row in expected):
        export = read_export_file(shared / "exports" / name)
        dataset = select_dataset(starwise.open().get_datasets(), export)
        for row in import_history(dataset, Profile.from_name(home), export).rows:
            outcome = "unmatched" if row.outcome in ("doubtful", "absent") else row.outcome
            actual.append(
                (name, row.row.metadata.title, outcome, row.match.item_id or "", row.row.rating)
            )
    assert actual == [(*row[:4], float(row[4]) if row[4] else None) for row in expected]
