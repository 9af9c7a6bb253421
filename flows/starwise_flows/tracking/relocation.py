"""Keeping the embedded MLflow store inside its home when the home is moved or copied.

MLflow stores absolute artifact URIs and has no API that changes them.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from starwise.core.home import Home

_URI_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def relocate_artifacts(home: Home) -> None:
    """Point the artifact URIs in the home's own store at its present artifact directory."""
    root_uri = f"{home.mlflow_artifacts.as_uri()}/"
    marker = f"/{home.mlflow_artifacts.name}/"
    with closing(sqlite3.connect(home.mlflow_database, timeout=60)) as connection, connection:
        for table, column in _URI_COLUMNS:
            query = f"select distinct {column} from {table} where {column} like 'file://%'"
            for (uri,) in connection.execute(query).fetchall():
                _, is_in_a_home, suffix = uri.rpartition(marker)
                if uri.startswith(root_uri) or not is_in_a_home:
                    continue
                if table == "runs":
                    _copy_if_missing(Path.from_uri(uri), Path.from_uri(root_uri + suffix))
                statement = f"update {table} set {column} = ? where {column} = ?"
                connection.execute(statement, [root_uri + suffix, uri])


def _copy_if_missing(source: Path, target: Path) -> None:
    """A home that was copied under version 0.1.0 wrote its later artifacts into the original."""
    if source.is_dir() and not target.exists():
        shutil.copytree(source, target)
