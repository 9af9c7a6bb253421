"""A home's MLflow store: one experiment for each dataset, in step with the retained runs."""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from starwise.core.home import Home
from starwise_flows.environment import get_home_tag
from starwise_flows.publishing.run_registry import RunRecord, get_earliest_start
from starwise_flows.tracking.registry import HOME_TAG, sync_registered_models
from starwise_flows.tracking.relocation import relocate_artifacts
from starwise_flows.tracking.runs import create_client

if TYPE_CHECKING:
    from mlflow.entities import Experiment, Run, RunInfo

_RUN_ID_TAG = "starwise.run_id"


def get_tracking_uri(home: Home) -> str:
    """Return `MLFLOW_TRACKING_URI`, or else the URI of the home's embedded store."""
    return os.environ.get("MLFLOW_TRACKING_URI") or _get_embedded_uri(home)


def _get_embedded_uri(home: Home) -> str:
    return f"sqlite:///{home.mlflow_database}"


class TrackingStore:
    """The runs of `home` in the store that `tracking_uri` names. Opening it may create it."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.uri = get_tracking_uri(home)
        # A server stores artifacts itself. With a database, they are files in the home.
        self.is_server = self.uri.startswith(("http", "databricks"))
        home.state.mkdir(parents=True, exist_ok=True)
        # The first client to open a database creates its tables, and two at once corrupt it.
        with FileLock(home.state / "mlflow.lock"):
            self.client = create_client(self.uri)
            self.client.search_experiments(max_results=1)
            if self.uri == _get_embedded_uri(home):
                relocate_artifacts(home)

    def start_run(self, dataset: str, run_id: str, is_simulated: bool) -> RunInfo:
        """Create the parent MLflow run of the Starwise run `run_id`."""
        tags = {
            _RUN_ID_TAG: run_id,
            HOME_TAG: get_home_tag(self.home),
            "data": "simulated" if is_simulated else "real",
            "mlflow.source.name": "starwise run",
        }
        name = run_id + (" (simulated data)" if is_simulated else "")
        return self.client.create_run(self._open_experiment(dataset), tags=tags, run_name=name).info

    def close_open_runs(
        self, retained: list[RunRecord], status: str = "KILLED", run_id: str | None = None
    ) -> None:
        """End with `status` the MLflow runs that `run_id`, by default any run, left open.

        Those of a `retained` run end as finished.
        """
        published_ids = {run.run_id for run in retained}
        running = self._search_runs(
            self.client.search_experiments(), "attributes.status = 'RUNNING'"
        )
        for run in running:
            origin = run.data.tags[_RUN_ID_TAG]
            if run_id in (None, origin):
                final_status = "FINISHED" if origin in published_ids else status
                self.client.set_terminated(run.info.run_id, final_status)

    def sync_runs(self, dataset: str, retained: list[RunRecord], keep_failures: bool) -> None:
        """Delete the runs, artifacts and models of `dataset` that belong to no `retained` run.

        With `keep_failures`, runs that failed since the oldest retained one began are kept.
        """
        experiments = self._find_experiments(dataset)
        runs = self._search_runs(experiments)
        statuses: dict[str, str] = {run.run_id: run.status for run in retained}
        run_statuses = {run.info.run_id: statuses.get(run.data.tags[_RUN_ID_TAG]) for run in runs}
        sync_registered_models(self.client, dataset, get_home_tag(self.home), run_statuses)
        for experiment in experiments:
            for model in self.client.search_logged_models([experiment.experiment_id]):
                if run_statuses.get(model.source_run_id or "", "of another home") is None:
                    self._delete_artifacts(model.artifact_location)
                    self.client.delete_logged_model(model.model_id)
        earliest_start = get_earliest_start(retained).timestamp() * 1000
        kept_ids = statuses.keys() | {
            run.data.tags[_RUN_ID_TAG]
            for run in runs
            if keep_failures
            and "mlflow.parentRunId" not in run.data.tags
            and run.info.status != "FINISHED"
            and run.info.start_time > earliest_start
        }
        for run in runs:
            if run.data.tags[_RUN_ID_TAG] not in kept_ids:
                self._delete_artifacts(run.info.artifact_uri)
                self.client.delete_run(run.info.run_id)

    def _delete_artifacts(self, uri: str) -> None:
        """Delete artifacts through their server, or from this home but never from another."""
        if self.is_server:
            from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

            repository = get_artifact_repository(uri, tracking_uri=self.uri)
            if repository.list_artifacts():
                repository.delete_artifacts()  # type: ignore[no-untyped-call]
            return
        # In a database of the user's, the URI may name the directory that the home had before.
        root = self.home.mlflow_artifacts
        _, is_in_a_home, suffix = uri.rpartition(f"/{root.name}/")
        directory = Path.from_uri(f"{root.as_uri()}/{suffix}")
        if is_in_a_home and directory.is_dir():
            shutil.rmtree(directory)

    def _search_runs(self, experiments: list[Experiment], *conditions: str) -> list[Run]:
        query = " and ".join([f"tags.`{HOME_TAG}` = '{get_home_tag(self.home)}'", *conditions])
        experiment_ids = [experiment.experiment_id for experiment in experiments]
        return list(self.client.search_runs(experiment_ids, query, max_results=50_000))

    def _find_experiments(self, dataset: str) -> list[Experiment]:
        from mlflow.entities import ViewType

        experiments = self.client.search_experiments(
            ViewType.ALL, filter_string=f"name like '{dataset}%'"
        )
        return [e for e in experiments if e.name.partition(" in ")[0] == dataset]

    def _open_experiment(self, dataset: str) -> str:
        """Return the id of an experiment whose artifacts are in this home, or on the server."""
        location = None if self.is_server else (self.home.mlflow_artifacts / dataset).as_uri()
        experiments = self._find_experiments(dataset)
        for experiment in experiments:
            if location in (None, experiment.artifact_location):
                if experiment.lifecycle_stage == "deleted":
                    self.client.restore_experiment(experiment.experiment_id)
                return str(experiment.experiment_id)
        tags = {
            "mlflow.experimentKind": "custom_model_development",
            "mlflow.note.content": (
                f"Starwise's runs on {dataset} are under **Model training**, "
                "each with a child run for every model."
            ),
        }
        name = f"{dataset} in {self.home.root}" if experiments else dataset
        return str(self.client.create_experiment(name, location, tags))
