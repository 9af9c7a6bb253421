"""Registering the served scorer with MLflow."""

from pathlib import Path

import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from starwise.taste.recommender import Recommender
from starwise.taste.scorers import get_scorer_class
from starwise_flows.context import RunContext
from starwise_flows.tasks.definition import pipeline_task
from starwise_flows.tasks.model_logging import log_and_register

_INPUTS = [
    ColSpec("string", "item_id"),
    ColSpec("double", "rating", required=False),
    ColSpec("string", "person", required=False),
]
_OUTPUTS = [
    ColSpec("string", "person"),
    ColSpec("long", "position"),
    *(ColSpec("string", name) for name in ("item_id", "title", "creator")),
    ColSpec("long", "year", required=False),
    *(ColSpec("double", name) for name in ("score", "chance", "p_like", "expected_rating")),
    ColSpec("string", "reason"),
]
_PARAMETERS = [
    ParamSpec("n", "long", 10),
    ParamSpec("by", "string", "chance"),
    ParamSpec("lesser_known", "double", 0.0),
    ParamSpec("genre", "string", ""),
]


@pipeline_task("register the recommender")
def register_model(build: RunContext, directory: Path, scorer_name: str) -> None:
    """Register the `ServedScorer` in `directory` as a new version of `starwise-DATASET`."""
    recommender = Recommender.load(directory)
    example = {"item_id": recommender.catalogue.item_ids[0], "rating": float(recommender.scale[-1])}
    log_and_register(
        build,
        "recommender",
        f"starwise-{build.dataset}",
        {"scorer": scorer_name},
        get_scorer_class(scorer_name).requirements,
        python_model=str(Path(__file__).with_name("served_model.py")),
        artifacts={"recommender": str(directory)},
        signature=ModelSignature(Schema([*_INPUTS]), Schema([*_OUTPUTS]), ParamSchema(_PARAMETERS)),
        input_example=pd.DataFrame([example]),
    )
