"""A run's records in MLflow and Prefect."""

from starwise_flows.tracking.runs import TrackedRun, open_parent_run, start_child_run

__all__ = ["TrackedRun", "open_parent_run", "start_child_run"]
