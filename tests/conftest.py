from fnmatch import fnmatch
from pathlib import Path

import pytest
from hypothesis import settings

from tests.servers import prefect_server, prefect_url  # noqa: F401 (shared fixtures)

SHARED = Path(__file__).resolve().parents[2] / "shared"

# A test is slow if it uses one of these fixtures, directly or through another fixture.
SLOW_FIXTURES = {"prefect_url", "protected_server", "marts", "browser", "shared"}
# It is also slow if its node id, without the leading "tests/", starts with one of these patterns.
SLOW_PATTERNS = (
    # Prefect, MLflow or whole runs
    "flows/test_compose.py",
    "flows/test_home_tag.py",
    "flows/test_released_home.py",
    "flows/publishing/test_recovery.py",
    "flows/runtime/test_purge.py",
    "flows/runtime/test_scheduler.py",
    "flows/runtime/test_servers.py",
    "flows/tasks/ranking/",
    "flows/tasks/test_recommendation.py",
    "flows/tracking/",
    # dbt
    "flows/*dbt",
    "flows/sources/test_add_command.py",
    "flows/sources/test_custom_tables.py::test_add_",
    # Stan
    "ordinal/stan/",
    "evaluation/test_numeric_baselines.py::*_stan",
    # Long sampling or compilation
    "core/test_jit.py",
    "evaluation/test_numeric_baselines.py::test_baseline_recovers",
    "evaluation/test_recommenders.py::test_default_scorer_beats",
    "ordinal/test_calibration.py",
    "ordinal/test_contract.py::test_degenerate_data",
    "ordinal/test_contract.py::test_results_are_independent_of_thread_count",
    "ordinal/test_structures.py",
    "ranking/test_drift.py",
)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    config.addinivalue_line(
        "markers",
        "slow: needs Prefect, dbt, Stan, Chromium, real data or long sampling; "
        "`make test-fast` skips it",
    )


@pytest.hookimpl(tryfirst=True)  # before `-m` deselects
def pytest_collection_modifyitems(items):
    for item in items:
        if (
            item.get_closest_marker("real_data")
            or SLOW_FIXTURES.intersection(item.fixturenames)
            or any(fnmatch(item.nodeid, f"tests/{pattern}*") for pattern in SLOW_PATTERNS)
        ):
            item.add_marker(pytest.mark.slow)


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not (SHARED / "data").is_dir():
        pytest.skip("the real datasets are not beside this checkout")


@pytest.fixture(scope="session")
def shared():
    return SHARED


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """No test touches the developer's own home."""
    monkeypatch.setenv("STARWISE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
