"""Operations commands: status, scheduling, servers, rollback, retention and diagnostics."""

from typing import Annotated, Any

import typer

from starwise.core.home import Home
from starwise_app.cli.arguments import DatasetName
from starwise_app.cli.output import OutputFormat, OutputOption, print_message, print_rows
from starwise_app.cli.pipeline import DataDirectory, DatasetNames

app = typer.Typer()


@app.command("status")
def print_status(output: OutputOption = OutputFormat.table) -> None:
    """How fresh each dataset is, its last failure and the next run."""
    from starwise_app.cli.summary import format_counts
    from starwise_flows.runtime.status import read_status_rows

    home = Home.locate()
    rows = read_status_rows(home)
    if output is not OutputFormat.table:
        print_rows(rows, output)
        return
    if not rows:
        print_message(f"Nothing has run in {home.root} yet: try `starwise demo`.")
        return
    print_rows([_format_status_row(row) for row in rows], output)
    for row in rows:
        if row["counts"]:
            print_message(
                f"{row['dataset']}: {format_counts(row['counts'], row['previous_counts'])}."
            )
        if row["last_failure"]:
            failure = f"{row['last_failure_at']} UTC, at {row['last_failure_stage']}"
            print_message(f"{row['dataset']} last failed on {failure}: {row['last_failure']}")
    if not any(row["next_run"] for row in rows):
        print_message("No run is scheduled here: `starwise schedule` starts a scheduler.")


def _format_status_row(row: dict[str, Any]) -> dict[str, Any]:
    hours = row["age_hours"]
    return {
        "dataset": row["dataset"] + (" (simulated data)" if row["is_simulated"] else ""),
        "last attempt": row["state"] + (f" ({row['stage']})" if row["stage"] else ""),
        "published (UTC)": row["published_at"],
        "age": None if hours is None else _format_age(hours),
        "ratings": row["n_ratings"],
        "runs kept": row["retained_runs"],
        "next run": row["next_run"],
    }


def _format_age(hours: float) -> str:
    if hours < 2:
        return f"{hours * 60:.0f} min"
    return f"{hours:.0f} hours" if hours < 48 else f"{hours / 24:.0f} days"


@app.command("schedule")
def serve_schedule(
    datasets: DatasetNames = None,
    cron: Annotated[str, typer.Option(help="When the nightly run starts.")] = "0 3 * * *",
    full_cron: Annotated[
        str, typer.Option(help="When the run with --full starts, or 'never'.")
    ] = "0 5 * * 0",
    timezone: Annotated[str, typer.Option(help="Such as Europe/Paris.")] = "UTC",
    data: DataDirectory = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For Prefect, if free.")] = 4200,
) -> None:
    """Serve a nightly and a weekly deployment, starting a Prefect server if none is configured."""
    from starwise_flows.runtime.schedule_config import ScheduleConfig
    from starwise_flows.runtime.scheduler import run_scheduler

    weekly_cron = None if full_cron == "never" else full_cron
    config = ScheduleConfig(cron, weekly_cron, timezone, datasets or [])
    run_scheduler(Home.locate(), config, data, port)


@app.command("ui")
def serve_ui(
    page_only: Annotated[
        bool,
        typer.Option("--page-only", help="Serve the page without MLflow, Prefect and dbt docs."),
    ] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For the page; 8400 if that is free.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Serve the page, MLflow and Prefect to this machine only."""
    from starwise_app.cli.site import serve_site

    serve_site(Home.locate(), port, page_only, browser)


@app.command("rollback")
def roll_back_dataset(
    dataset: DatasetName,
    undo: Annotated[
        bool, typer.Option("--undo", help="Publish the run that was last rolled back.")
    ] = False,
    restore_users: Annotated[
        bool, typer.Option("--restore-users", help="Allow users that the source no longer has.")
    ] = False,
) -> None:
    """Restore a dataset's previous results, and hold them until its input changes."""
    from starwise_flows.runtime import maintenance

    run_id = maintenance.roll_back(_configure_home(), dataset, undo, restore_users)
    print_message(
        f"{dataset} is back at run {run_id}{'' if undo else ', and held until its input changes'}."
    )


@app.command("prune")
def prune_runs(
    datasets: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    keep: Annotated[
        int | None, typer.Option(min=1, help="Runs to keep, in place of the retention setting.")
    ] = None,
) -> None:
    """Delete old runs, with their tables, models and records in MLflow and Prefect."""
    from starwise_flows.runtime import maintenance

    deleted_runs = maintenance.prune(_configure_home(), datasets or [], keep)
    for run in deleted_runs:
        print_message(f"Deleted run {run.run_id} of {run.dataset}.")
    if not deleted_runs:
        print_message("No run is past retention.")


@app.command("remove")
def remove_dataset(
    dataset: DatasetName,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Delete a dataset's results, history and settings. Its source files and your profiles stay."""
    from starwise_flows.runtime import maintenance

    if not yes:
        typer.confirm(f"Delete every run of {dataset!r} and its settings?", abort=True, err=True)
    maintenance.remove(_configure_home(), dataset)
    print_message(f"Removed {dataset}.")


@app.command("doctor")
def check_installation(output: OutputOption = OutputFormat.table) -> None:
    """Check that everything Starwise needs is here, and say how to fix what is not."""
    from starwise_flows.runtime.doctor import run_checks

    findings = run_checks(_configure_home())
    print_rows([finding._asdict() for finding in findings], output)
    raise typer.Exit(int(any(finding.state == "problem" for finding in findings)))


def _configure_home() -> Home:
    from starwise_flows import environment

    home = Home.locate()
    environment.configure_environment(home)
    return home
