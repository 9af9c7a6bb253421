"""The Prefect flow that takes one dataset from its files to the warehouse."""

from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.states import Completed

from starwise.core.home import Home
from starwise_flows.config import load_settings
from starwise_flows.redaction import redact_errors
from starwise_flows.state.plan import RunOptions, find_skip_status
from starwise_flows.state.run_state import write_status
from starwise_flows.tasks import stages
from starwise_flows.tasks.job import guard_run, start_job
from starwise_flows.tracking.flow_runs import BUILD_FLOW


@flow(name=BUILD_FLOW, flow_run_name="{dataset}", persist_result=False)
def build_dataset(dataset: str, options: RunOptions | None = None) -> State[Any]:
    """Ingest, transform, rank, embed, recommend and publish one dataset of `STARWISE_HOME`.

    Args:
        dataset: The name of a public, demo or custom dataset.
        options: The options of `starwise run`.
    """
    home, options = Home.locate(), options or RunOptions()
    with redact_errors(), guard_run(home, dataset):
        settings = options.override_settings(load_settings(home))
        source = stages.locate_files(dataset, settings)
        if status := find_skip_status(home, settings, options, source):
            write_status(home, status)
            return Completed(name="Skipped", message=status.state)
        with start_job(home, settings, options, source) as job:
            raw = stages.ingest(job, wait_for=[source])
            marts = stages.transform(job, wait_for=[raw])
            checks = stages.check_input(job, wait_for=[marts])
            ranks = stages.rank(job, wait_for=[checks])
            embeddings = stages.embed(job, wait_for=[checks])
            recommendations = stages.recommend(job, wait_for=[ranks, embeddings])
            report = stages.report(job, wait_for=[recommendations])
            logged = stages.log_results(job, wait_for=[report])
            stages.publish(job, wait_for=[logged])
    return Completed(message=f"Published run {job.context.run_id}.")
