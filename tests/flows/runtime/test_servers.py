"""The servers that Starwise starts, and its errors about those that the user configures."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

import psutil
import pytest
from tests.flows.harness import PipelineHarness
from tests.loopback import create_certificate, create_handler, serve_http

from starwise.core.errors import StarwiseError
from starwise.core.home import Home
from starwise_flows import failures
from starwise_flows.runtime.servers import start_mlflow_server, start_prefect_server


def run_doctor(directory, **environment):
    """Return the rows of `starwise doctor` by check."""
    shop = PipelineHarness(directory, MLFLOW_HTTP_REQUEST_MAX_RETRIES="0", **environment)
    with shop.start("doctor", "--output=json") as process:
        stdout, stderr = process.communicate(timeout=300)
    assert "hunter2" not in stdout + stderr
    return {row["check"]: row for row in json.loads(stdout)}


@pytest.fixture(scope="module")
def user_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("user-prefect")


@pytest.fixture(scope="module")
def protected_server(tmp_path_factory, user_directory):
    """A server with a password, started while every Prefect setting names the user's database."""
    home = Home(tmp_path_factory.mktemp("home"))
    url = f"sqlite+aiosqlite:///{user_directory}/prefect.db"
    setting = f'PREFECT_SERVER_DATABASE_CONNECTION_URL = "{url}"\n'
    for directory in (user_directory, home.prefect, home.logs):
        directory.mkdir(exist_ok=True)
        (directory / "profiles.toml").write_text(f'active = "user"\n[profiles.user]\n{setting}')
        (directory / "prefect.toml").write_text(f'server.database.connection_url = "{url}"\n')
        (directory / ".env").write_text(setting)
    with pytest.MonkeyPatch.context() as monkeypatch, ExitStack() as stack:
        monkeypatch.chdir(user_directory)
        monkeypatch.setenv("PREFECT_HOME", str(user_directory))
        monkeypatch.setenv("PREFECT_PROFILES_PATH", str(user_directory / "profiles.toml"))
        monkeypatch.setenv("PREFECT_SERVER_DATABASE_CONNECTION_URL", url)
        monkeypatch.setenv("PREFECT_API_DATABASE_CONNECTION_URL", url)
        monkeypatch.setenv("PREFECT_SERVER_API_AUTH_STRING", "me:hunter2")
        server = stack.enter_context(start_prefect_server(home, embedded=True))
        monkeypatch.undo()
        server.wait_until_healthy()
        yield home, f"{server.url}/api"


@pytest.mark.xdist_group("protected-server")
def test_server_migrates_only_the_database_of_its_home(protected_server, user_directory):
    home, _ = protected_server
    assert not list(user_directory.glob("*.db*"))
    with closing(sqlite3.connect(home.prefect / "prefect.db")) as connection:
        assert connection.execute("select count(*) from flow_run").fetchone() == (0,)


@pytest.mark.xdist_group("protected-server")
def test_doctor_checks_prefect_credentials(protected_server, tmp_path):
    _, url = protected_server
    row = run_doctor(tmp_path / "anonymous", PREFECT_API_URL=url)["Prefect"]
    assert row["state"] == "problem"
    assert "HTTP 401" in row["detail"]
    assert "PREFECT_API_AUTH_STRING" in row["detail"]
    rows = run_doctor(tmp_path / "user", PREFECT_API_URL=url, PREFECT_API_AUTH_STRING="me:hunter2")
    assert rows["Prefect"]["state"] == "ok"


def test_client_without_url_starts_no_server_on_the_users_database(tmp_path):
    script = (
        "from starwise.core.home import Home;"
        "from starwise_flows.environment import configure_environment;"
        "configure_environment(Home.locate()); import prefect; prefect.get_client(sync_client=True)"
    )
    environment = {name: value for name, value in os.environ.items() if "PREFECT" not in name}
    environment["PREFECT_HOME"] = str(tmp_path)
    process = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert not (tmp_path / "prefect.db").exists()
    assert b"No Prefect API URL" in process.stderr


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (401, b"denied"),
        (403, b"denied"),
        (401, b'{"error": "Unauthorized"}'),
        (403, b'{"error_code": "PERMISSION_DENIED", "message": "no"}'),
    ],
)
def test_denied_request_names_the_credential_variables(status, body, tmp_path, monkeypatch):
    """An authenticating proxy in front of either server denies a request in mid-run."""
    from mlflow import MlflowClient
    from prefect.client.orchestration import SyncPrefectClient

    with serve_http(create_handler(status, body)) as url, SyncPrefectClient(url) as prefect:
        for name, url_variable, credential_variable, send_request in (
            (
                "MLflow",
                "MLFLOW_TRACKING_URI",
                "MLFLOW_TRACKING_TOKEN",
                MlflowClient(url).search_experiments,
            ),
            ("Prefect", "PREFECT_API_URL", "PREFECT_API_KEY", prefect.read_flows),
        ):
            monkeypatch.setenv(url_variable, f"{url}?token=hunter2")
            with pytest.raises(Exception) as raised:
                send_request()
            error = failures.explain_error(raised.value, Home(tmp_path))
            assert f"{name} at {url}?token=*** denied access (HTTP {status}" in str(error)
            assert credential_variable in str(error)
            assert error.exit_code == 4


def test_certificate_error_names_variables_that_fix_it(tmp_path):
    certificate = create_certificate(tmp_path)
    ca_variables = {
        "MLflow": "MLFLOW_TRACKING_SERVER_CERT_PATH",
        "Prefect": "PREFECT_API_SSL_CERT_FILE",
    }
    with serve_http(create_handler(403), certificate) as url:
        url = url.replace("//", "//me:hunter2@")
        urls = {"MLFLOW_TRACKING_URI": url, "PREFECT_API_URL": url}
        dask_url = url.replace("https", "tcp")
        untrusted = run_doctor(tmp_path / "untrusted", **urls, STARWISE_DASK=dask_url)
        trusted = run_doctor(
            tmp_path / "trusted", **urls, **dict.fromkeys(ca_variables.values(), str(certificate))
        )
    for name, variable in ca_variables.items():
        assert "signed certificate" in untrusted[name]["detail"]
        assert variable in untrusted[name]["detail"]
        assert "HTTP 403" in trusted[name]["detail"]
    assert untrusted["Dask"]["state"] == "problem"


def test_store_password_is_not_in_mlflow_command_line_or_log(tmp_path):
    store_uri = "unsupported://me:hunter2@127.0.0.1/mlflow"
    with start_mlflow_server(Home(tmp_path), store_uri) as server:
        assert "hunter2" not in " ".join(psutil.Process(server.process.pid).cmdline())
        with pytest.raises(StarwiseError, match="did not start"):
            server.wait_until_healthy()
    log = server.log_path.read_text()
    assert "unsupported://127.0.0.1/mlflow" in log
    assert "hunter2" not in log
