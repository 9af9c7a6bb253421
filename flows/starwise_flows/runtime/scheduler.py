"""`starwise schedule`: serves the home's deployments until the process is stopped."""

import asyncio
import os
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from starwise.core import progress
from starwise.core.home import Home
from starwise.core.urls import redact_urls
from starwise_flows import config, environment, failures
from starwise_flows.runtime.schedule_config import ScheduleConfig, get_schedule_path
from starwise_flows.runtime.servers import ServerProcess, start_prefect_server
from starwise_flows.runtime.services import connect_to_prefect
from starwise_flows.state import lock
from starwise_flows.state.plan import RunOptions, select_datasets

_POLL_INTERVAL_SECONDS = 5
# One run of each deployment, and one that finds its deployment busy and cancels itself.
_MAX_RUN_PROCESSES = 3
# With Prefect's backoff of 2, 4, 8 ... seconds, a request outlasts an outage of eight minutes.
_MAX_REQUEST_RETRIES = 8


def run_scheduler(
    home: Home, schedule: ScheduleConfig, data_directory: Path | None, port: int
) -> None:
    """Register the deployments and start their runs until SIGINT or SIGTERM.

    Args:
        home: The home to run in.
        schedule: The cron expressions and the datasets.
        data_directory: The `--data` option of each run.
        port: The preferred port of the server that is started if `PREFECT_API_URL` is unset.

    Raises:
        InputError: A cron expression, the time zone, a dataset or a setting is invalid.
        LockTimeoutError: Another scheduler is serving `home`.
        ServiceUnavailableError: Prefect's server is unusable, or has stopped.
    """
    environment.configure_environment(home)
    os.environ.setdefault("PREFECT_CLIENT_MAX_RETRIES", str(_MAX_REQUEST_RETRIES))
    # Validate everything now, not at the first scheduled run.
    settings = RunOptions(data=data_directory).override_settings(config.load_settings(home))
    datasets = select_datasets(schedule.datasets, settings)
    asyncio.run(schedule.compute_upcoming_run_times())
    with lock.acquire_lock(home, "schedule"), ExitStack() as stack:
        get_schedule_path(home).unlink(missing_ok=True)
        server = None
        if not os.environ.get("PREFECT_API_URL"):
            server = stack.enter_context(start_prefect_server(home, port))
        with progress.track_step("Starting the scheduler"):
            stack.enter_context(connect_to_prefect(server))
            close_stale_runs(home)
        url = redact_urls(os.environ["PREFECT_API_URL"]).removesuffix("/api")
        schedule = replace(schedule, prefect_url=url, initial_datasets=datasets)
        asyncio.run(_serve_deployments(home, schedule, data_directory, server))


def close_stale_runs(home: Home) -> None:
    """Mark as crashed the flow runs that the home's previous scheduler left unfinished."""
    from starwise_flows.runtime.scheduled_flow import run_pipeline
    from starwise_flows.tracking import flow_runs

    flow_runs.close_orphans(home, run_pipeline.name)
    with suppress(failures.LockTimeoutError), lock.lock_and_recover(home):
        flow_runs.close_orphans(home)


async def _serve_deployments(
    home: Home, schedule: ScheduleConfig, data_directory: Path | None, server: ServerProcess | None
) -> None:
    from prefect.runner import Runner

    from starwise_flows.runtime.deployments import pause_deployments, register_deployments

    runner = Runner(
        "starwise",
        query_seconds=_POLL_INTERVAL_SECONDS,
        prefetch_seconds=0,
        limit=_MAX_RUN_PROCESSES,
        pause_on_shutdown=False,
    )
    deployment_ids = await register_deployments(
        runner, environment.get_home_tag(home), schedule, data_directory
    )
    runner_task = asyncio.create_task(runner.start())
    try:
        next_run_time = await _save_upcoming_run_times(home, schedule)
        progress.print_note(
            f"Serving {' and '.join(deployment_ids)}. "
            f"The next run is at {next_run_time:%Y-%m-%d %H:%M %Z}. "
            f"Prefect is at {schedule.prefect_url}. Ctrl-C stops the scheduler."
        )
        while not (await asyncio.wait([runner_task], timeout=1))[0]:
            # Nothing would restart this server: exit, so that a process supervisor restarts both.
            if server and server.process.poll() is not None:
                raise failures.ServiceUnavailableError(
                    f"Prefect's server stopped: see {server.log_path}."
                )
            if datetime.now(UTC) > next_run_time:
                with suppress(OSError):  # a full disk must not stop the scheduler
                    next_run_time = await _save_upcoming_run_times(home, schedule)
        runner_task.result()
    finally:
        await pause_deployments(list(deployment_ids.values()))


async def _save_upcoming_run_times(home: Home, schedule: ScheduleConfig) -> datetime:
    """Store the upcoming run times for `starwise status`, and return the first."""
    run_times = await schedule.compute_upcoming_run_times()
    replace(schedule, upcoming_run_times=[time.isoformat() for time in run_times]).save(home)
    return run_times[0]
