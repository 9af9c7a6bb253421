import socket

import pytest
from tests.flows.harness import PipelineHarness


@pytest.fixture(scope="session")
def first_run(tmp_path_factory, prefect_url):
    """The shop, published once, and what the command printed."""
    shop = PipelineHarness(
        tmp_path_factory.mktemp("shop") / "the shop's files", PREFECT_API_URL=prefect_url
    )
    return shop, shop.cli("run", "shop")


@pytest.fixture
def shop(first_run):
    """Shared between tests, since a run is slow. Each leaves the source as it is published."""
    shop, _ = first_run
    yield shop
    shop.restore()


@pytest.fixture
def closed_port():
    """Ours, and refusing connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]
