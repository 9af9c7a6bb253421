"""The registry of retained runs: `results.runs`, which changes with the results in one rename."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from starwise import warehouse
from starwise.core.home import Home
from starwise.core.serialization import from_mapping, stored

type PublicationStatus = Literal["current", "superseded", "rolled_back"]


@dataclass(frozen=True)
class RunRecord:
    """A row of `results.runs`, which describes each field. Times are ISO text in UTC."""

    dataset: str = stored("dataset")
    run_id: str = stored("run_id")
    is_simulated: bool = stored("is_simulated")
    is_full: bool = stored("is_full")
    started_at: str = stored("started_at")
    finished_at: str = stored("finished_at")
    n_ratings: int = stored("n_ratings")
    n_users: int = stored("n_users")
    n_items: int = stored("n_items")
    n_rejected: int = stored("n_rejected")
    seed: int = stored("seed")
    input_hash: str = stored("input_hash")
    settings_hash: str = stored("settings_hash")
    code_hash: str = stored("code_hash")
    starwise_version: str = stored("starwise_version")
    settings: dict[str, Any] = stored("settings")
    timings: dict[str, float] = stored("timings")
    diagnostics: dict[str, Any] = stored("diagnostics")
    mlflow_run_id: str | None = stored("mlflow_run_id")
    prefect_flow_run_id: str | None = stored("prefect_flow_run_id")
    mlflow_experiment_id: str | None = stored("mlflow_experiment_id", default=None)
    status: PublicationStatus = stored("status", default="current")

    @property
    def key(self) -> tuple[str, str]:
        return self.dataset, self.run_id


def read_runs(home: Home) -> list[RunRecord]:
    """Return the runs of every dataset that the warehouse lists, oldest first."""
    if not home.warehouse.exists():
        return []
    query = """
        select to_json(runs) from (
            select * replace (
                strftime(started_at, $format) as started_at,
                strftime(finished_at, $format) as finished_at
            )
            from results.runs
        ) runs
        order by finished_at
    """
    with warehouse.connect(home) as connection:
        rows = connection.execute(query, {"format": "%Y-%m-%d %H:%M:%S.%f"}).fetchall()
    return [from_mapping(RunRecord, json.loads(row)) for (row,) in rows]


def select_runs(
    runs: list[RunRecord], dataset: str, status: PublicationStatus | None = None
) -> list[RunRecord]:
    """Return the `runs` of `dataset` that have `status`, by default any."""
    return [run for run in runs if run.dataset == dataset and status in (None, run.status)]


def get_current_run(runs: list[RunRecord], dataset: str) -> RunRecord | None:
    """Return the run whose results are published for `dataset`, if there is one."""
    return next(iter(select_runs(runs, dataset, "current")), None)


def get_holding_runs(runs: list[RunRecord], dataset: str) -> list[RunRecord]:
    """Return the runs rolled back since `dataset` last published. They hold their input."""
    current = get_current_run(runs, dataset)
    rolled_back = select_runs(runs, dataset, "rolled_back")
    return [run for run in rolled_back if current and run.finished_at > current.finished_at]


def get_earliest_start(runs: list[RunRecord]) -> datetime:
    """Return when the oldest of `runs` began, or the present time if there is none."""
    starts = (datetime.fromisoformat(run.started_at).replace(tzinfo=UTC) for run in runs)
    return min(starts, default=datetime.now(UTC))
