"""Commands that run the pipeline."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from starwise.core.home import Home

app = typer.Typer()


class Engine(StrEnum):
    gibbs = "gibbs"
    stan = "stan"


DatasetNames = Annotated[
    list[str] | None,
    typer.Argument(
        help="By default your own datasets and those in --data; with neither, all three downloads.",
        show_default=False,
    ),
]
DataDirectory = Annotated[
    Path | None,
    typer.Option(
        help="Holds books/, movies/ and anime/, as directories or the publishers' zips.",
        exists=True,
        resolve_path=True,
    ),
]
FullOption = Annotated[
    bool,
    typer.Option("--full", help="Add the hyperparameter search, other splits and every recipe."),
]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Run even if nothing has changed, or a rollback is holding.")
]


@app.command("demo")
def run_demo(full: FullOption = False, force: ForceOption = False) -> None:
    """Run the whole pipeline on real film ratings and simulated books and anime."""
    from starwise_flows.dataset_config import DEMO_DATASETS

    _run_datasets(DEMO_DATASETS, full=full, force=force)


@app.command("run")
def run_pipeline(
    datasets: DatasetNames = None,
    data: DataDirectory = None,
    full: FullOption = False,
    engine: Annotated[Engine | None, typer.Option(help="The sampler for the ranking.")] = None,
    force: ForceOption = False,
    accept_shrink: Annotated[
        bool, typer.Option("--accept-shrink", help="Publish despite an unusual loss of rows.")
    ] = False,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**31 - 1, help="Replaces the seed setting.")
    ] = None,
) -> None:
    """Ingest, build, fit, log and publish each dataset that has changed."""
    _run_datasets(
        datasets or [],
        data=data,
        full=full,
        engine=engine,
        force=force,
        accept_shrink=accept_shrink,
        seed=seed,
    )


def _run_datasets(datasets: Sequence[str], **options: Any) -> None:
    from starwise_app.cli.summary import print_summary
    from starwise_flows.runtime.supervisor import supervise_run

    home = Home.locate()
    statuses = []
    try:
        for status in supervise_run(home, datasets, options):
            statuses.append(status)
    finally:
        print_summary(home, statuses)
    raise typer.Exit(max((status.exit_code for status in statuses), default=0))
