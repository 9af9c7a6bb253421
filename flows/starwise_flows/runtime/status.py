"""Each dataset's freshness, last failure and next scheduled run."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from starwise.core.home import Home
from starwise_flows import config
from starwise_flows.publishing import run_registry
from starwise_flows.runtime.schedule_config import get_active_schedule
from starwise_flows.state import lock, run_state


def read_status_rows(home: Home) -> list[dict[str, Any]]:
    """Return one row for each dataset that is registered, is published or has a run status."""
    runs = run_registry.read_runs(home)
    statuses, failures = run_state.read_statuses(home), run_state.read_statuses(home, "failed")
    if not lock.is_locked(home, "run"):
        for dataset, status in statuses.items():
            if status.state == "running":
                statuses[dataset] = replace(
                    lock.resolve_interrupted_run(home, status), updated_at=status.updated_at
                )
                if statuses[dataset].state == "failed":
                    failures[dataset] = statuses[dataset]
    registered = config.read_document(home).get("datasets", {})
    schedule = get_active_schedule(home)
    rows = []
    for dataset in sorted({*statuses, *registered, *(run.dataset for run in runs)}):
        run, failure = run_registry.get_current_run(runs, dataset), failures.get(dataset)
        latest = statuses.get(dataset)
        is_due = schedule and schedule.includes_dataset(dataset, dataset in registered)
        rows.append(
            {
                "dataset": dataset,
                "is_simulated": run and run.is_simulated,
                "state": latest.state if latest else "published" if run else "not run",
                "stage": latest and latest.stage,
                "checked_at": latest and _truncate_to_seconds(latest.updated_at),
                "run_id": run and run.run_id,
                "published_at": run and _truncate_to_seconds(run.finished_at),
                "age_hours": run and _compute_age_hours(run.finished_at),
                "n_ratings": run and run.n_ratings,
                "counts": run and run.diagnostics.get("counts"),
                "previous_counts": run and run.diagnostics.get("previous_counts"),
                "retained_runs": len(run_registry.select_runs(runs, dataset)),
                "last_failure_at": failure and _truncate_to_seconds(failure.updated_at),
                "last_failure_stage": failure and failure.stage,
                "last_failure": failure and failure.message,
                "next_run": schedule.get_next_run_time().isoformat(" ")
                if schedule and is_due
                else None,
            }
        )
    return rows


def _truncate_to_seconds(time: str) -> str:
    return time.partition(".")[0]


def _compute_age_hours(time: str) -> float:
    age = datetime.fromisoformat(run_state.format_utc_now()) - datetime.fromisoformat(time)
    return round(age.total_seconds() / 3600, 2)
