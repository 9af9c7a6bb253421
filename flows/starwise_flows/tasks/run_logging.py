"""What the parent MLflow run and the Prefect flow run show of a dataset's run."""

import json
from collections.abc import Mapping
from typing import Any

from mlflow.entities import Dataset
from prefect.runtime import flow_run

from starwise_flows.state import plan
from starwise_flows.tasks.artifacts import create_artifact
from starwise_flows.tasks.job import DatasetJob
from starwise_flows.tracking.runs import open_parent_run

_MLFLOW_RANK_COUNT, _PREFECT_RANK_COUNT = 1000, 20
_RANK_COLUMNS = ["rank", "title", "rank_low", "rank_high", "expected_rating", "mean_rating"]
_DIAGNOSTIC_COLUMNS = ["model", "purpose", "parameter", "r_hat", "ess_bulk", "ess_tail"]


def log_run_inputs(job: DatasetJob) -> None:
    """Log the settings, the row counts, and the input as an MLflow dataset."""
    source = job.source
    dataset = Dataset(
        name=source.dataset,
        digest=source.input_hash[:32],  # MLflow stores at most 36 characters
        source_type="local",
        source=json.dumps({"uri": str(source.location)}),
        profile=json.dumps({"num_rows": job.summaries["counts"]["ratings"]}),
    )
    with open_parent_run(job.context) as run:
        run.log_input(dataset)
        run.log_params(
            plan.get_result_settings(job.settings)
            | {
                "full": job.options.full,
                "source": f"{source.publisher} {source.release}",
                "input_hash": source.input_hash,
                "code_hash": plan.compute_code_hash(),
            }
        )
        run.log_metrics(_select_numbers(job.summaries))
        run.set_tags({"prefect.flow_run_id": flow_run.id})


def log_run_results(job: DatasetJob) -> None:
    """Log each stage's numbers, each model's held-out ELPD, the top ranks and the diagnostics."""
    context = job.context
    ranks = context.read_table("item_ranks").sort_values("rank")
    ranks = ranks[[*_RANK_COLUMNS, "n_ratings", "item_id"]]
    elpds = {
        row.model: row.elpd
        for row in context.read_table("model_comparison").itertuples()
        if row.protocol == "random-split"
    }
    description = f"{job.summaries['ranking']['reason']} The artifacts hold the ranks and figures."
    with open_parent_run(context) as run:
        run.log_metrics(_select_numbers(job.summaries | {"seconds": job.timings, "elpd": elpds}))
        run.log_table("item_ranks", ranks.head(_MLFLOW_RANK_COUNT).round(3))
        run.set_tags({"mlflow.note.content": description})
    create_artifact(context.dataset, "top ranks", ranks.head(_PREFECT_RANK_COUNT))
    diagnostics = context.read_table("diagnostics")[[*_DIAGNOSTIC_COLUMNS, "converged"]]
    create_artifact(context.dataset, "diagnostics", diagnostics)


def _select_numbers(summary: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _select_numbers(value) if isinstance(value, Mapping) else value
        for key, value in summary.items()
        if isinstance(value, Mapping | int | float)
    }
