"""Logging and registering MLflow models, as code and arrays with no pickle."""

import os
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow import MlflowException, pyfunc
from mlflow.entities import LoggedModelOutput
from mlflow.models import ModelSignature
from mlflow.tracking._tracking_service.utils import _use_tracking_uri
from mlflow.types import ColSpec, Schema

import starwise
from starwise.ordinal.model import OrdinalModel
from starwise.warehouse.model_files import ModelFiles
from starwise_flows import tracking
from starwise_flows.context import RunContext
from starwise_flows.tasks.definition import pipeline_task

# A model carries its own copy of the library, so it loads where Starwise is not installed.
_REQUIREMENTS = ("mlflow", "numpy", "pandas", "platformdirs", "scipy")
_MAX_DRAWS = 16
_GLOBAL_STATE_LOCK = threading.Lock()


def log_and_register(
    context: RunContext,
    name: str,
    registered_name: str,
    tags: dict[str, str],
    requirements: Iterable[str],
    **options: Any,
) -> None:
    """Log a model of the parent MLflow run, and register it. Without a run, do nothing.

    Args:
        context: Names the store and the run; MLflow's active run is not used.
        name: The logged model's name.
        registered_name: The registered model that gets a new version.
        tags: Set on the logged model and on the version.
        requirements: The packages that the model needs besides `_REQUIREMENTS`.
        options: Passed to `mlflow.pyfunc.log_model`.
    """
    with tracking.open_parent_run(context) as run:
        if (client := run.client) is None:
            return
        experiment_id = client.get_run(run.run_id).info.experiment_id
        model = client.create_logged_model(experiment_id, name, run.run_id, tags)
        packages = (*_REQUIREMENTS, *requirements)
        with _isolate_global_state(client.tracking_uri, context.directory):
            pyfunc.log_model(
                name=name,
                model_id=model.model_id,
                code_paths=[str(Path(starwise.__file__).parent)],
                pip_requirements=[f"{package}=={version(package)}" for package in packages],
                **options,
            )
        client.log_outputs(run.run_id, [LoggedModelOutput(model.model_id, step=0)])
        try:
            client.create_registered_model(registered_name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        client.create_model_version(
            registered_name, model.artifact_location, run.run_id, tags, model_id=model.model_id
        )


@contextmanager
def _isolate_global_state(tracking_uri: str, temporary_directory: Path) -> Iterator[None]:
    """Set the process-wide state that `log_model` reads, and restore what it changes.

    It has no parameter for the store or for its staging directory, and it adds the staged copy of
    the library to `sys.path` when it predicts for the input example.
    """
    with _GLOBAL_STATE_LOCK:
        variable = os.environ.get("MLFLOW_TRACKING_URI")
        previous = sys.path.copy(), tempfile.tempdir
        tempfile.tempdir = str(temporary_directory.absolute())
        try:
            with _use_tracking_uri(tracking_uri):
                yield
        finally:
            sys.path, tempfile.tempdir = previous
            os.environ.pop("MLFLOW_TRACKING_URI", None)
            if variable is not None:
                os.environ["MLFLOW_TRACKING_URI"] = variable


@pipeline_task("register the ordinal model")
def register_ordinal_model(context: RunContext) -> None:
    """Register the run's ranking model, if it has one, as `starwise-DATASET-ordinal`.

    The copy is for prediction only. It has a quarter of the predictive draws, at most 16, and
    hashes in place of user ids.
    """
    if not (context.mlflow_run_id and ModelFiles(context.models).ordinal.exists()):
        return
    model = OrdinalModel.load(ModelFiles(context.models).ordinal)
    posterior = model.posterior_
    model.posterior_ = replace(
        posterior.thin_predictive(max(1, min(_MAX_DRAWS, len(posterior.predictive) // 4))),
        cutpoints=posterior.cutpoints[:, :1],
        user_covariances=posterior.user_covariances[:, :1],
        item_effects=posterior.item_effects[:, :1],
        item_spreads=posterior.item_spreads[:, :1],
    )
    model.user_ids_ = pd.util.hash_array(model.user_ids_.astype(str).astype(object)).astype(str)
    inputs = [ColSpec("string", "item_id"), ColSpec("string", "user_id", required=False)]
    outputs = ["expected_rating", *(f"p_{level:g}" for level in model.classes_)]
    with tempfile.TemporaryDirectory(dir=context.directory) as directory:
        model.save(path := ModelFiles(Path(directory)).ordinal)
        log_and_register(
            context,
            "ordinal",
            f"starwise-{context.dataset}-ordinal",
            {"structure": model.structure, "draws": str(len(model.posterior_.predictive))},
            ("arviz-stats", "numba", "scikit-learn"),
            python_model=str(Path(__file__).with_name("served_ordinal_model.py")),
            artifacts={"ordinal": str(path)},
            signature=ModelSignature(
                Schema([*inputs]), Schema([ColSpec("double", name) for name in outputs])
            ),
            input_example=pd.DataFrame({"item_id": model.item_ids_[:2].astype(str)}),
        )
