"""A small simulated shop with its own ratings, driven through the real command line."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from starwise import warehouse
from starwise.core.home import Home

BIN = Path(sys.executable).parent
N_USERS, N_ITEMS = 120, 30
DELETED_USER_ID = "user-who-left-7f3a"
GENRES = ("Drama", "Sci-Fi", "Drama", "sci fi")
FORMULA = "=1+1 [bold]$x$"

SETTINGS = """\
version = 1

[ranking]
{ranking}

[recommending]
evaluation_users = 10
evaluation_draws = 8

[datasets.shop]
ratings = ["{directory}/ratings.csv"]
items = "{directory}/items.csv"
user = "user"
item = "item"
rating = "stars"
scale = "1:5"
"""
LIGHT = 'structure = "hierarchical"\ncompare = false\nstan_ratings = 0\ntaste_draws = 20'


def generate_rating_lines():
    """Lines of CSV. Quality rises with the item's number, and two rows are bad."""
    rng = np.random.default_rng(0)
    latent = np.linspace(2, 4.5, N_ITEMS) + rng.normal(0, 0.4, (N_USERS, 1))
    stars = np.clip(np.round(latent + rng.normal(0, 0.9, latent.shape)), 1, 5).astype(int)
    names = [DELETED_USER_ID, *(f"u{user}" for user in range(1, N_USERS))]
    rated = np.argwhere(rng.random(stars.shape) < 0.6)
    lines = [f"{names[user]},{item:03},{stars[user, item]}" for user, item in rated]
    return [f"{DELETED_USER_ID},001,eleven", "u1,002,9", *lines]


def wait_until(condition, seconds=600, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(pause)
    return result


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_all_end(processes):
    wait_until(lambda: not any(map(is_alive, processes)), seconds=20)


class PipelineHarness:
    def __init__(self, directory, **environment):
        self.directory = directory
        self.home = Home(directory / "home")
        self.home.root.mkdir(parents=True)
        self.working_directory = directory / "cwd"
        self.working_directory.mkdir()
        self.ratings_file = directory / "ratings.csv"
        self.lines = generate_rating_lines()
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PREFECT", "MLFLOW", "STARWISE_DASK"))
        }
        self.environment = inherited | {"STARWISE_HOME": str(self.home.root)} | environment
        self.restore()

    def restore(self):
        titles = [*(f"Title {item}" for item in range(N_ITEMS - 1)), FORMULA]
        (self.directory / "items.csv").write_text(
            "item,title,year,genres\n"
            + "".join(
                f"{item:03},{title},{1990 + item},{GENRES[item % 4]}\n"
                for item, title in enumerate(titles)
            )
        )
        self.write(self.lines)
        self.configure()

    def write(self, lines):
        self.ratings_file.write_text("\n".join(["user,item,stars", *lines]) + "\n")

    def configure(self, ranking=LIGHT, more=""):
        self.home.settings.write_text(
            SETTINGS.format(directory=self.directory, ranking=ranking) + more
        )

    @contextmanager
    def start(self, *arguments, env=None, **options):
        with subprocess.Popen(
            [BIN / "starwise", *map(str, arguments)],
            env=self.environment | (env or {}),
            cwd=self.working_directory,
            text=True,
            **({"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options),
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def cli(self, *arguments, exit_code=0, **options):
        with self.start(*arguments, **options) as process:
            out, err = process.communicate(timeout=900)
        assert process.returncode == exit_code, err
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--output", "json").stdout)

    def sql(self, query):
        with warehouse.connect(self.home) as connection:
            return connection.execute(query).fetchall()

    def status(self):
        return next(row for row in self.json("status") if row["dataset"] == "shop")

    def run_id(self):
        with warehouse.connect(self.home) as connection:
            return warehouse.read_current_run_id(connection, "shop")

    def published_files(self):
        """Every byte of the results."""
        paths = [self.home.warehouse, *self.home.snapshots.rglob("*"), *self.home.models.rglob("*")]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def mlflow(self):
        from starwise_flows.tracking.runs import create_client

        embedded = f"sqlite:///{self.home.mlflow_database}"
        return create_client(self.environment.get("MLFLOW_TRACKING_URI", embedded))

    def mlflow_runs(self):
        client = self.mlflow()
        return client.search_runs([client.get_experiment_by_name("shop").experiment_id])
