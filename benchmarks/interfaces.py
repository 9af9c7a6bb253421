"""Latency of each command as a whole process, and of the Python API.

It runs on the real datasets, which it first publishes. Set STARWISE_HOME to reuse a home.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.ordinal.real_ratings import read_real_ratings

from benchmarks.full_size import time_command
from benchmarks.harness import Measurement, measure_seconds

STARTUP_TARGET = "about 0.5 s"
COMMANDS = {
    ("--help",): STARTUP_TARGET,
    ("rank", "books"): STARTUP_TARGET,
    ("sql", "select count(*) from marts.ratings"): STARTUP_TARGET,
    ("rank", "movies", "--genre", "Comedy"): "",
    ("rank", "anime", "--site-wide"): "",
    ("search", "books", "jane eyre"): "",
    ("similar", "books", "Jane Eyre"): "",
    ("versus", "books", "Jane Eyre", "Wuthering Heights"): "",
    ("recommend", "books", "--user", "58"): "about 1 s",
    ("status",): "",
    ("doctor",): "",
}


def time_python_calls(data: Path, directory: Path) -> list[Measurement]:
    import pandas as pd

    from starwise import OrdinalModel

    ratings = read_real_ratings(data, "books")
    X = pd.DataFrame(
        {"user": ratings.user_ids[ratings.users], "item": ratings.item_ids[ratings.items]}
    )
    model = OrdinalModel(random_state=0)
    calls = {
        f"`OrdinalModel().fit`, {len(X):,} ratings": lambda: model.fit(X, ratings.values),
        "`ranks`": model.ranks,
        "`diagnostics`": model.diagnostics,
        "`predict_proba`, one row": lambda: model.predict_proba(X[:1]),
        f"`predict_proba`, {len(X):,} rows": lambda: model.predict_proba(X),
        "`save`": lambda: model.save(directory / "model.npz"),
        "`load`": lambda: OrdinalModel.load(directory / "model.npz"),
    }
    return [Measurement(name, "s", measure_seconds(call)) for name, call in calls.items()]


def measure(data: Path, quick: bool = False) -> list[Measurement]:
    with TemporaryDirectory() as directory:
        os.environ.setdefault("STARWISE_HOME", directory)
        run = ("run", "--data", data / "data")
        time_command(*run, repeats=1)
        rows = [
            Measurement(
                "`run` with nothing to do",
                "s",
                time_command(*run),
                target="about Prefect's start-up",
            )
        ]
        for arguments, target in COMMANDS.items():
            command_line = " ".join(f'"{word}"' if " " in word else word for word in arguments)
            rows.append(
                Measurement(f"`{command_line}`", "s", time_command(*arguments), target=target)
            )
        return rows + time_python_calls(data, Path(directory))
