"""Start-up recovery never deletes a published run, whichever files were lost or restored."""

import shutil

import pytest
from tests.flows.released_home import ReleasedHome


@pytest.fixture
def released(tmp_path):
    return ReleasedHome(tmp_path / "released")


def test_restored_older_warehouse_loses_no_newer_run(released, tmp_path):
    statuses, ranks, home = released.get_statuses(), released.json("rank", "shop"), released.home
    # The backup: a warehouse assembled when only the oldest run existed.
    backup = ReleasedHome(tmp_path / "backup")
    backup.home.warehouse.unlink()
    for run_id in list(statuses)[1:]:
        shutil.rmtree(backup.home.get_snapshot_directory("shop", run_id))
    backup.recover()
    backup.home.warehouse.replace(home.warehouse)

    assert str(home.quarantine) in released.recover()
    assert released.get_statuses() == statuses
    assert released.json("rank", "shop") == ranks
    assert len(list(home.models.glob("shop/*"))) == 2
    assert list(home.quarantine.glob("*/warehouse.duckdb"))


def test_deleted_snapshots_are_recovered_from_the_warehouse(released):
    (oldest_id, _), *statuses = released.get_statuses().items()
    recommendations = released.json("recommend", "shop")
    shutil.rmtree(released.home.snapshots)

    # prune empties the quarantine, so it must not be the command that fills it.
    assert "just moved" in released.cli("prune", exit_code=1).stderr
    assert released.get_statuses() == dict(statuses)
    assert released.json("recommend", "shop") == recommendations
    assert list(released.home.quarantine.glob(f"*/models/shop/{oldest_id}/*"))


def test_rebuilt_warehouse_keeps_the_rollback_and_its_hold(released):
    statuses = released.get_statuses()
    released.home.warehouse.unlink()
    released.recover()
    assert released.get_statuses() == statuses
    assert list(statuses.values()) == ["superseded", "current", "rolled_back"]


def test_unreadable_and_unknown_directories_are_quarantined(released):
    home, oldest_id = released.home, next(iter(released.get_statuses()))
    (home.get_snapshot_directory("shop", oldest_id) / "marts.ratings.parquet").unlink()
    (home.models / "shop" / "notes").mkdir()
    released.recover()
    assert list(released.get_statuses().values()) == ["current", "rolled_back"]
    assert {path.name for path in home.quarantine.glob("*/*/shop/*")} == {oldest_id, "notes"}
