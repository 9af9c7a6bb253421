"""Prefect and MLflow server processes on the loopback address."""

import http.client
import os
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from starwise.core.home import Home, get_cache_directory
from starwise.core.subprocesses import build_module_command, run_supervised
from starwise.core.urls import redact_urls
from starwise_flows.environment import get_prefect_database_path
from starwise_flows.failures import ServiceUnavailableError
from starwise_flows.runtime import prefect_server

LOOPBACK = "127.0.0.1"
PREFECT_PORT = 4200
MLFLOW_PORT = 5000
_STARTUP_TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class ServerProcess:
    """A server that may still be starting: the caller can work before `wait_until_healthy`."""

    name: str
    port: int
    health_path: str
    process: subprocess.Popen[bytes]
    log_path: Path

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    def wait_until_healthy(self) -> None:
        """Poll the health endpoint. Raise `ServiceUnavailableError` on exit or timeout."""
        deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
        while not self._is_healthy():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise ServiceUnavailableError(
                    f"{self.name}'s server did not start: see {self.log_path}."
                )
            time.sleep(0.1)

    def _is_healthy(self) -> bool:
        try:
            with closing(http.client.HTTPConnection(LOOPBACK, self.port, timeout=5)) as connection:
                connection.request("GET", self.health_path)
                return connection.getresponse().status == http.HTTPStatus.OK
        except OSError, http.client.HTTPException:
            return False


def find_free_port(preferred_port: int = 0) -> int:
    """Return `preferred_port` if it is free, and otherwise any free loopback port."""
    try:
        listener = socket.create_server((LOOPBACK, preferred_port))
    except OSError:
        listener = socket.create_server((LOOPBACK, 0))
    with listener:
        return int(listener.getsockname()[1])


@contextmanager
def start_prefect_server(
    home: Home, port: int = 0, embedded: bool = False
) -> Iterator[ServerProcess]:
    """Run a Prefect server on the home's own database, without the UI and scheduler if `embedded`.

    The user's Prefect settings are ignored, except the server's password. They can name another
    server's database or task queue, which this one would migrate and vacuum.
    """
    port = find_free_port(port)
    home.prefect.mkdir(parents=True, exist_ok=True)
    command = build_module_command(prefect_server.__name__, "--port", port)
    log_name, flags = ("prefect-embedded", ["--embedded"]) if embedded else ("prefect", [])
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("PREFECT_") or name == "PREFECT_SERVER_API_AUTH_STRING"
    } | {
        "PREFECT_HOME": str(home.prefect),
        # A variable takes precedence over profiles.toml, prefect.toml and .env.
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": (
            f"sqlite+aiosqlite:///{get_prefect_database_path(home)}"
        ),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(get_cache_directory() / "prefect-ui"),
    }
    log_path = home.logs / f"{log_name}.log"
    with _run_with_log([*command, *flags], environment, log_path) as process:
        yield ServerProcess("Prefect", port, "/api/health", process, log_path)


@contextmanager
def start_mlflow_server(home: Home, store_uri: str, port: int = 0) -> Iterator[ServerProcess]:
    """Run an MLflow server on the database at `store_uri` and the home's artifacts."""
    port = find_free_port(port)
    command = [
        *build_module_command(
            "mlflow", "server", "--host", LOOPBACK, "--port", port, "--workers", 1
        ),
        *("--no-serve-artifacts", "--default-artifact-root", home.mlflow_artifacts.as_uri()),
    ]
    environment = os.environ | {
        # Not an argument: the URI may hold a password, and every user can read a command line.
        "MLFLOW_BACKEND_STORE_URI": store_uri,
        # The defaults start a job queue and use gigabytes of memory.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    log_path = home.logs / "mlflow.log"
    with _run_with_log(command, environment, log_path) as process:
        yield ServerProcess("MLflow", port, "/health", process, log_path)


@contextmanager
def _run_with_log(
    command: list[str], environment: dict[str, str], log_path: Path
) -> Iterator[subprocess.Popen[bytes]]:
    """Run `command` for the duration of the block, with its redacted output in `log_path`."""
    log_path.parent.mkdir(parents=True, exist_ok=True)
    log = log_path.open("wb", buffering=0)
    read_descriptor, write_descriptor = os.pipe()

    def copy_output() -> None:
        with log, os.fdopen(read_descriptor, errors="replace") as output:
            for line in output:
                # On a full disk the pipe must still be drained, or the server would block.
                with suppress(OSError):
                    log.write(redact_urls(line).encode())

    copier = threading.Thread(target=copy_output, daemon=True)
    copier.start()
    try:
        with (
            os.fdopen(write_descriptor, "wb") as pipe,
            run_supervised(
                command, env=environment, stdout=pipe, stderr=pipe, cwd=log_path.parent
            ) as process,
        ):
            yield process
    finally:
        copier.join(timeout=1)
