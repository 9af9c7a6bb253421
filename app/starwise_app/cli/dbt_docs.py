"""Serving the dbt docs, on a separate port so that their scripts cannot read the profiles."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from starlette.applications import Starlette
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from starwise.core.errors import StarwiseError
from starwise_app.cli.output import print_message
from starwise_flows.runtime.servers import LOOPBACK, find_free_port
from starwise_flows.tasks.marts.dbt_docs import generate_dbt_docs

DBT_DOCS_PORT = 8580
# dbt's page has an inline loader for a tracker. The manifest disables it, and this policy would
# block it, like any other request to another host.
_CONTENT_SECURITY_POLICY = (
    "default-src 'self' data: 'unsafe-inline' 'unsafe-eval'; form-action 'none'; "
    "frame-ancestors 'none'"
)


@contextmanager
def start_dbt_docs_server() -> Iterator[str]:
    """Generate and serve the dbt docs in a thread, and yield their URL immediately.

    The port accepts connections at once, and answers them when the docs have been generated.
    """
    with TemporaryDirectory(prefix="starwise-dbt-docs-", ignore_cleanup_errors=True) as directory:
        listener = socket.create_server((LOOPBACK, find_free_port(DBT_DOCS_PORT)))
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        threading.Thread(target=_serve, args=[listener, url, Path(directory)], daemon=True).start()
        yield url


def _serve(listener: socket.socket, url: str, directory: Path) -> None:
    with listener:
        try:
            files = StaticFiles(directory=generate_dbt_docs(directory), html=True)
        except (StarwiseError, OSError) as error:
            print_message(
                " ".join(
                    ["The dbt docs are unavailable:", str(error), *getattr(error, "__notes__", ())]
                )
            )
            return
        config = uvicorn.Config(
            TrustedHostMiddleware(Starlette(routes=[Mount("/", files)]), ["localhost", LOOPBACK]),
            headers=[("Content-Security-Policy", _CONTENT_SECURITY_POLICY)],
            lifespan="off",
            log_level="warning",
        )
        print_message(f"The dbt docs are at {url}")
        uvicorn.Server(config).run([listener])
