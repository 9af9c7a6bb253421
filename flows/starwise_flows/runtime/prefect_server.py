"""Prefect's server, restricted to same-origin requests and known host names.

Its API can start programs, and by default it accepts any web page's requests and any Host header.
It migrates and vacuums the database that its environment names, so only `start_prefect_server`
and docker-compose.yml, which each own their database, may start it.
"""

import argparse
import gc
import os

_SETTINGS = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    "PREFECT_SERVER_UI_API_URL": "/api",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--allowed-host", action="append", default=[], help="another Host header")
    parser.add_argument("--embedded", action="store_true", help="no UI and no scheduler")
    options = parser.parse_args()
    os.environ.update(
        _SETTINGS,
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS=f"http://127.0.0.1:{options.port}",
        PREFECT_SERVER_UI_ENABLED=str(not options.embedded),
    )

    # Startup allocates many objects and frees few, and every run waits for it.
    gc.set_threshold(50_000)

    import uvicorn
    from prefect.server.api.server import create_app
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    app = create_app(ephemeral=options.embedded, final=True)
    uvicorn.run(
        TrustedHostMiddleware(app, ["127.0.0.1", "localhost", *options.allowed_host]),
        host=options.host,
        port=options.port,
        log_level="warning",
        lifespan="on",
        timeout_graceful_shutdown=1,
    )


if __name__ == "__main__":
    main()
