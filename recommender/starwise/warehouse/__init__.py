"""Reading the published warehouse."""

import tempfile
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from starwise.core.errors import InputError, StarwiseError
from starwise.core.home import Home
from starwise.core.serialization import check_format_version
from starwise.core.sql import quote_literal

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1

Connection = duckdb.DuckDBPyConnection
Row = dict[str, Any]


class NothingPublishedError(StarwiseError):
    """There is no warehouse yet."""


def connect_in_memory(spill: Path | None = None) -> Connection:
    """Open an empty database that downloads nothing and spills to the directory `spill`."""
    spill = spill or Path(tempfile.gettempdir()) / f"starwise-{uuid.uuid4().hex}"
    return duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": str(spill)}
    )


def connect(home: Home) -> Connection:
    """Open the warehouse of `home` read-only. The connection is unaffected by later runs."""
    if not home.warehouse.exists():
        raise NothingPublishedError(
            f"Nothing is published in {home.root} yet: run `starwise demo` or `starwise run`."
        )
    # Opened directly, the file would be served from the cache of any older handle in this process.
    connection = connect_in_memory(home.root / f"spill-{uuid.uuid4().hex}")
    try:
        connection.execute(f"attach {quote_literal(home.warehouse)} as warehouse (read_only)")
        connection.execute("use warehouse")
        [(version,)] = connection.execute("select version from main.format").fetchall()
    except duckdb.Error as error:
        connection.close()
        raise StarwiseError(_describe_open_error(home, error)) from error
    if version > FORMAT_VERSION:
        connection.close()
    check_format_version(version, FORMAT_VERSION, home.warehouse)
    return connection


def _describe_open_error(home: Home, error: duckdb.Error) -> str:
    if "lock" in str(error):
        return f"Another program has {home.warehouse} open for writing: close it there."
    return (
        f"{home.warehouse} cannot be read ({str(error).splitlines()[0]}): "
        "move it away, and `starwise run` builds a new one."
    )


def fetch_rows(
    connection: Connection, query: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None
) -> list[Row]:
    result = connection.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def read_current_run_ids(connection: Connection) -> dict[str, str]:
    """Return the id of each published dataset's current run."""
    query = "select dataset, run_id from results.runs where status = 'current' order by dataset"
    return dict(connection.execute(query).fetchall())


def read_current_run_id(connection: Connection, dataset: str) -> str:
    runs = read_current_run_ids(connection)
    if dataset not in runs:
        known = f"choose from {', '.join(runs)}, or run" if runs else "run"
        raise InputError(f"No dataset named {dataset!r} is published: {known} it first.")
    return runs[dataset]


def read_dataset_label(connection: Connection, dataset: str) -> str:
    """Return the display name of `dataset`, which says if its data are simulated."""
    simulated = connection.execute("select dataset from marts.datasets where is_simulated")
    return f"{dataset} (simulated data)" if (dataset,) in simulated.fetchall() else dataset


def read_result_table(tables_directory: Path, name: str) -> pd.DataFrame:
    """Return the parts of the result table `name` that an unpublished run has written, if any."""
    import pandas as pd

    parts = sorted((tables_directory / name).glob("*.parquet"))
    return pd.concat(map(pd.read_parquet, parts), ignore_index=True) if parts else pd.DataFrame()
