import socket
import threading

import pytest
import uvicorn
from starlette.testclient import TestClient
from tests.profiles.fixtures import home

from starwise_app.web.server import create_app

__all__ = ["home"]  # a shared fixture

LINKS = {"MLflow": "http://127.0.0.1:5000", "Prefect": "http://127.0.0.1:4200"}


@pytest.fixture
def client(home):
    origin = "http://localhost:8400"
    return TestClient(create_app(home, LINKS), origin, headers={"Origin": origin})


@pytest.fixture
def site(home):
    """The URL of the site, served on a free loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(home, LINKS), log_level="warning"))
        thread = threading.Thread(target=server.run, args=([listener],))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        yield url
        server.should_exit = True
        thread.join()
