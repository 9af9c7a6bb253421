"""One real Prefect server for the whole test session."""

import pytest

from starwise.core.home import Home
from starwise_flows.runtime.servers import start_prefect_server
from starwise_flows.runtime.services import connect_to_prefect


def get_shared_server_home(tmp_path_factory):
    return Home(tmp_path_factory.getbasetemp() / "prefect-server")


@pytest.fixture(scope="session")
def prefect_url(tmp_path_factory):
    home = get_shared_server_home(tmp_path_factory)
    with start_prefect_server(home, embedded=True) as server:
        server.wait_until_healthy()
        yield f"{server.url}/api"


@pytest.fixture
def prefect_server(prefect_url, tmp_path_factory, monkeypatch):
    """Flows called in this test run against the shared server."""
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path_factory.getbasetemp() / "prefect-client"))
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    with connect_to_prefect(None):
        yield prefect_url
