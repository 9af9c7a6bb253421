"""The flow of both deployments. Its parameters define the form in Prefect's UI."""

from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Literal

import cloudpickle
from filelock import FileLock, Timeout
from prefect import flow
from prefect.client.schemas.objects import State
from prefect.context import serialize_context
from prefect.runtime import deployment
from prefect.states import Cancelled, Completed, Failed

from starwise.core.home import Home
from starwise.core.subprocesses import supervise_current_process
from starwise_flows.runtime.supervisor import supervise_run


@flow(name="starwise", flow_run_name=lambda: f"{deployment.name or 'manual'} run")
def run_pipeline(
    datasets: list[str] | None = None,
    data: str | None = None,
    full: bool = False,
    engine: Literal["gibbs", "stan"] | None = None,
    force: bool = False,
    accept_shrink: bool = False,
    seed: int | None = None,
) -> State[Any]:
    """Build and publish each dataset whose input, settings or code have changed.

    Args:
        datasets: The datasets to run. By default, your own and those in the data directory.
        data: A directory that holds books/, movies/ or anime/.
        full: Add the hyperparameter search, the other splits and every published recipe.
        engine: The sampler for the ranking, instead of the one in starwise.toml.
        force: Run even if nothing has changed, or a rollback is holding.
        accept_shrink: Publish even if the source has lost an unusual number of rows.
        seed: The seed, instead of the one in starwise.toml.
    """
    options = {name: value for name, value in locals().items() if name != "datasets"}
    options["data"] = data or None
    if deployment.id:
        supervise_current_process()
    home = Home.locate()
    home.state.mkdir(parents=True, exist_ok=True)
    # One run per deployment, so that no queue forms. Prefect's concurrency limit is a five-minute
    # lease in the server's memory: a server restart or a suspended machine would end the run.
    deployment_lock = FileLock(home.state / f"deployment-{deployment.name or 'manual'}.lock")
    try:
        lock_context = deployment_lock.acquire(blocking=False)
    except Timeout:
        return Cancelled(message="The deployment's previous run is still in progress.")
    with lock_context, NamedTemporaryFile(dir=home.state) as context_file:
        cloudpickle.dump(serialize_context(), context_file)
        context_file.flush()
        statuses = list(supervise_run(home, datasets or [], options, Path(context_file.name)))
    message = "; ".join(
        f"{status.dataset}: {status.message.partition('\n')[0] or status.state}"
        for status in statuses
    )
    states = {status.state for status in statuses}
    if "failed" in states:
        return Failed(message=message)
    return Completed(name="Completed" if "published" in states else "Skipped", message=message)
