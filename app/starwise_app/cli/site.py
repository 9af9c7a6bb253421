"""`starwise ui`: serves the site immediately, while the other servers start in the background."""

import os
import signal
import socket
import threading
import webbrowser
from contextlib import ExitStack, suppress

import uvicorn
from starlette.types import ASGIApp

from starwise.core.errors import InputError, StarwiseError
from starwise.core.home import Home
from starwise.core.urls import redact_urls
from starwise_app.cli.dbt_docs import start_dbt_docs_server
from starwise_app.cli.output import print_message
from starwise_app.web.server import create_app
from starwise_flows import environment
from starwise_flows.publishing import run_registry
from starwise_flows.runtime import servers
from starwise_flows.runtime.schedule_config import get_active_schedule
from starwise_flows.tracking.store import TrackingStore, get_tracking_uri

SITE_PORT = 8400


def serve_site(home: Home, port: int | None, page_only: bool, browser: bool) -> None:
    """Serve the site on the loopback address until SIGINT or SIGTERM.

    Args:
        home: The home whose results are shown.
        port: The site's port. None selects `SITE_PORT` if it is free, and otherwise any port.
        page_only: Start no server for MLflow, Prefect or the dbt docs.
        browser: Open the site in a browser.

    Raises:
        InputError: `port` cannot be bound.
    """
    environment.configure_environment(home)
    # uvicorn re-raises SIGTERM after its shutdown. As an exception it stops the other servers too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), _open_listener(port) as listener, ExitStack() as stack:
        links = _find_running_servers(home)
        if not page_only:
            docs_url = stack.enter_context(start_dbt_docs_server())
            _start_missing_servers(home, links, stack)
            links["dbt docs"] = docs_url
        url = f"http://{servers.LOOPBACK}:{listener.getsockname()[1]}"
        print_message(f"Starwise is at {url}. Ctrl-C stops it.")
        if browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        config = uvicorn.Config(
            create_app(home, links), log_level="warning", timeout_graceful_shutdown=2
        )
        uvicorn.Server(config).run([listener])


def create_site() -> ASGIApp:
    """Create the site for an external ASGI server, such as the one in docker-compose.yml."""
    links = {
        name: redact_urls(url)
        for name in ("MLflow", "Prefect")
        if (url := os.environ.get(f"STARWISE_{name.upper()}_URL"))
    }
    app: ASGIApp = create_app(Home.locate(), links)
    return app


def _open_listener(port: int | None) -> socket.socket:
    port = servers.find_free_port(SITE_PORT) if port is None else port
    try:
        return socket.create_server((servers.LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Port {port} is taken or not allowed: choose another.") from error


def _find_running_servers(home: Home) -> dict[str, str]:
    schedule = get_active_schedule(home)
    prefect_url = os.environ.get("PREFECT_API_URL") or (schedule and schedule.prefect_url) or ""
    addresses = {"MLflow": get_tracking_uri(home), "Prefect": prefect_url.removesuffix("/api")}
    return {name: redact_urls(url) for name, url in addresses.items() if url.startswith("http")}


def _start_missing_servers(home: Home, links: dict[str, str], stack: ExitStack) -> None:
    for name, url in links.items():
        print_message(f"{name} is at {url}.")
    server_contexts = []
    if "MLflow" not in links:
        if not (home.mlflow_database.exists() or os.environ.get("MLFLOW_TRACKING_URI")):
            TrackingStore(home)  # creates the database under the lock that a first run also takes
        server_contexts.append(
            servers.start_mlflow_server(home, get_tracking_uri(home), servers.MLFLOW_PORT)
        )
    if "Prefect" not in links:
        server_contexts.append(servers.start_prefect_server(home, servers.PREFECT_PORT))
    for server in map(stack.enter_context, server_contexts):
        links[server.name] = server.url + (
            _get_latest_experiment_path(home) if server.name == "MLflow" else ""
        )
        threading.Thread(
            target=_print_url_when_healthy, args=[server, links[server.name]], daemon=True
        ).start()


def _get_latest_experiment_path(home: Home) -> str:
    """Return the URL path of the latest experiment's runs: MLflow's default page is for LLMs."""
    runs = run_registry.read_runs(home)
    if runs and (experiment := runs[-1].mlflow_experiment_id):
        return f"/#/experiments/{experiment}/runs?workflowType=machine_learning"
    return ""


def _print_url_when_healthy(server: servers.ServerProcess, url: str) -> None:
    try:
        server.wait_until_healthy()
        print_message(f"{server.name} is at {url}")
    except StarwiseError as error:
        print_message(str(error))
