"""Logging to a build's MLflow run and its children, from any thread or machine."""

import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starwise.core.errors import InsufficientDataError
from starwise_flows.context import RunContext

if TYPE_CHECKING:
    import pandas as pd
    from mlflow import MlflowClient
    from mlflow.entities import Dataset

_INHERITED_TAGS = {"starwise.run_id", "starwise.home", "data", "mlflow.source.name"}
_INHERITED_PARAMS = {"seed", "input_hash"}


@dataclass(frozen=True)
class TrackedRun:
    """One MLflow run. Without a client, every call does nothing."""

    client: MlflowClient | None = None
    run_id: str = ""

    def log_params(self, values: Mapping[str, Any]) -> None:
        """Log `values` as parameters. Nested mappings get dotted names."""
        if self.client:
            from mlflow.entities import Param

            params = [Param(name, str(value)) for name, value in _flatten(values)]
            self.client.log_batch(self.run_id, params=params)

    def log_metrics(self, values: Mapping[str, Any], step: int = 0) -> None:
        """Log `values` as metrics at `step`, omitting those that are missing or infinite."""
        if self.client:
            from mlflow.entities import Metric

            now = int(time.time() * 1000)
            metrics = [
                Metric(name, float(value), now, step)
                for name, value in _flatten(values)
                if value is not None and math.isfinite(value)
            ]
            self.client.log_batch(self.run_id, metrics=metrics)

    def set_tags(self, values: Mapping[str, Any]) -> None:
        """Set `values` as tags."""
        if self.client:
            for name, value in _flatten(values):
                self.client.set_tag(self.run_id, name, str(value))

    def log_table(self, name: str, rows: pd.DataFrame) -> None:
        """Log `rows` as the table artifact `tables/NAME.json`."""
        if self.client:
            self.client.log_table(self.run_id, rows, f"tables/{name}.json")

    def log_input(self, dataset: Dataset) -> None:
        """Record `dataset` as the run's training input."""
        if self.client:
            from mlflow.entities import DatasetInput

            self.client.log_inputs(self.run_id, [DatasetInput(dataset)])

    def log_file(self, path: Path, directory: str | None = None) -> None:
        """Log the file `path` under the artifact `directory`."""
        if self.client:
            self.client.log_artifact(self.run_id, str(path), directory)


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        name = prefix + re.sub(r"[^\w\-. /]", "_", str(key).replace("@", "_at_"))
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{name}.")
        else:
            yield name, value


def create_client(tracking_uri: str) -> MlflowClient:
    from mlflow import MlflowClient

    return MlflowClient(tracking_uri, registry_uri=tracking_uri)


@contextmanager
def open_parent_run(build: RunContext) -> Iterator[TrackedRun]:
    """Yield the MLflow run of the whole build, which the flow ends."""
    if build.tracking_uri and build.mlflow_run_id:
        yield TrackedRun(create_client(build.tracking_uri), build.mlflow_run_id)
    else:
        yield TrackedRun()


@contextmanager
def start_child_run(build: RunContext, name: str) -> Iterator[TrackedRun]:
    """Yield a new child run `name`, for one model or analysis, and end it with the block."""
    if not (build.tracking_uri and build.mlflow_run_id):
        yield TrackedRun()
        return
    client = create_client(build.tracking_uri)
    parent = client.get_run(build.mlflow_run_id)
    tags = {key: value for key, value in parent.data.tags.items() if key in _INHERITED_TAGS}
    tags["mlflow.parentRunId"] = build.mlflow_run_id
    child = client.create_run(parent.info.experiment_id, tags=tags, run_name=name)
    run = TrackedRun(client, child.info.run_id)
    run.log_params(
        {key: parent.data.params[key] for key in _INHERITED_PARAMS & {*parent.data.params}}
    )
    try:
        yield run
    except Exception as error:
        skipped = isinstance(error, InsufficientDataError)
        if skipped:
            run.set_tags({"not_applicable": str(error)})
        client.set_terminated(run.run_id, "FINISHED" if skipped else "FAILED")
        raise
    client.set_terminated(run.run_id)
