"""The process environment of Prefect, MLflow, dbt and DuckDB, and the home's identity in them."""

import hashlib
import os
import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

from starwise.core.home import Home, write_atomically

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


def disable_telemetry() -> None:
    """Disable every library's telemetry, in this process and its children."""
    os.environ.update(_NO_TELEMETRY)


def configure_environment(home: Home) -> None:
    """Set Prefect's and MLflow's variables for `home`. Call this before importing either."""
    defaults = {
        "PREFECT_HOME": str(home.prefect),
        "PREFECT_LOGGING_EXTRA_LOGGERS": "starwise",
        "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
        # Logs are for Prefect's UI. The terminal gets progress, and one sentence for a failure.
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
        "MLFLOW_LOGGING_LEVEL": "ERROR",
        "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
        "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
        # The default of seven retries would delay the error message by minutes.
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
        "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    # A client without an API URL would start a server on the user's database, and migrate it.
    os.environ["PREFECT_SERVER_EPHEMERAL_ENABLED"] = "false"
    # A proxy cannot reach the embedded servers.
    no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "localhost"
    if no_proxy != "*" and "127.0.0.1" not in no_proxy:
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{no_proxy},127.0.0.1"
    os.environ["STARWISE_HOME"] = str(home.root)


def get_prefect_database_path(home: Home) -> Path:
    """Return the path of the only Prefect database that `home` owns."""
    return home.prefect / "prefect.db"


def get_home_tag(home: Home) -> str:
    """Return the tag of this home's runs and deployments on servers that homes may share.

    The tag is stored in `state/id`, and the home's last known path in `state/root`. A home at a new
    path is a copy if the old path still holds the same tag, and it then gets a tag of its own.
    Otherwise it was moved or restored, and keeps the tag.
    """
    from filelock import FileLock

    tag_path, root_path = home.state / "id", home.state / "root"
    root = home.root.resolve()
    if tag_path.exists() and _read_recorded_root(root_path) == root:
        return tag_path.read_text()
    home.state.mkdir(parents=True, exist_ok=True)
    with FileLock(home.state / "id.lock"):
        if not tag_path.exists():
            write_atomically(tag_path, f"starwise-{secrets.token_hex(4)}")
        tag, recorded_root = tag_path.read_text(), _read_recorded_root(root_path)
        if recorded_root and _is_copy(home, Home(recorded_root), tag):
            # Derived, not random, so that an interrupted retagging resumes with the same tag.
            new_tag = f"starwise-{hashlib.sha256(f'{tag}{root}'.encode()).hexdigest()[:8]}"
            _retag_own_databases(home, tag, new_tag)
            write_atomically(tag_path, tag := new_tag)
        write_atomically(root_path, str(root))
        return tag


def _read_recorded_root(path: Path) -> Path | None:
    return Path(path.read_text("utf-8")) if path.exists() else None


def _is_copy(home: Home, original: Home, tag: str) -> bool:
    try:
        # One directory can be mounted at two paths.
        return (original.state / "id").read_text() == tag and not home.root.samefile(original.root)
    except FileNotFoundError, NotADirectoryError:
        return False
    except OSError:
        return True  # another user's home: unreadable, but present


def _retag_own_databases(home: Home, old_tag: str, new_tag: str) -> None:
    """Retag the runs in a copy's embedded databases, so that its retention still finds them."""
    tag_columns = {
        home.mlflow_database: {"tags": "value"},
        get_prefect_database_path(home): dict.fromkeys(
            ("flow_run", "task_run", "deployment"), "tags"
        ),
    }
    for path, columns in tag_columns.items():
        # A symbolic link may lead to the original's database.
        if not (path.exists() and path.resolve().is_relative_to(home.root.resolve())):
            continue
        with closing(sqlite3.connect(path, timeout=60, autocommit=True)) as connection:
            for (table,) in connection.execute("select name from sqlite_schema").fetchall():
                if column := columns.get(table):
                    statement = f"update {table} set {column} = replace({column}, ?, ?)"
                    connection.execute(statement, (old_tag, new_tag))


def get_memory_limit() -> int:
    """Return the bytes of memory that this machine or container allows."""
    from distributed.system import MEMORY_LIMIT  # unlike psutil, it reads cgroup limits

    return int(MEMORY_LIMIT)


def get_duckdb_memory_limit() -> str:
    """Return DuckDB's `memory_limit`. It spills to disk above that, leaving memory for the fits."""
    return f"{min(get_memory_limit() // 3, 4 * 10**9) // 10**6}MB"
