"""Commands that list, fetch and simulate datasets."""

from pathlib import Path
from typing import Annotated

import typer

from starwise.core.errors import InputError
from starwise.core.home import Home
from starwise_app.cli import add
from starwise_app.cli.output import OutputFormat, OutputOption, print_message, print_rows
from starwise_app.cli.session import open_results

app = typer.Typer()
app.add_typer(add.app)


@app.command("datasets")
def list_datasets(output: OutputOption = OutputFormat.table) -> None:
    """List the built-in datasets and your own, with the size of each that is published."""
    from starwise_flows.config import load_settings
    from starwise_flows.dataset_config import DEMO_DATASETS, PUBLIC_DATASETS

    home = Home.locate()
    results = open_results()
    names = results.datasets if home.warehouse.exists() else []
    published = {name: results.get_dataset(name).read_overview() for name in names}
    custom_datasets = load_settings(home).datasets
    null_columns = dict.fromkeys(
        ("source", "release", "is_simulated", "n_ratings", "n_users", "n_items")
    )
    rows = [
        {
            "dataset": name,
            "is_published": name in published,
            **published.get(name, null_columns),
            "files": list(custom_datasets[name].ratings) if name in custom_datasets else [],
        }
        for name in dict.fromkeys([*custom_datasets, *PUBLIC_DATASETS, *DEMO_DATASETS, *published])
    ]
    print_rows(rows, output)


@app.command("download")
def download_archive(
    release: Annotated[str, typer.Argument(help="Such as ml-32m, ml-1m or anime-2017.")],
) -> None:
    """Fetch a publisher's release into the cache, for `run --data`."""
    from starwise_flows.sources.download import DOWNLOADS, download_release

    archive = download_release(release)
    print(archive)
    print_message(f"Next: starwise run {DOWNLOADS[release].dataset} --data {archive}")


@app.command("simulate")
def simulate_releases(
    layout: Annotated[
        str, typer.Argument(help="books, movies, anime, all, or a release such as ml-1m.")
    ],
    output_directory: Annotated[
        Path, typer.Argument(help="Receives books/, movies/ or anime/, for `run --data`.")
    ],
    ratings: Annotated[int | None, typer.Option(min=2, help="Number of ratings.")] = None,
    users: Annotated[int | None, typer.Option(min=2, help="Number of users.")] = None,
    items: Annotated[int | None, typer.Option(min=2, help="Number of items.")] = None,
    full: Annotated[bool, typer.Option("--full", help="The size of the real release.")] = False,
    structure: Annotated[
        str, typer.Option(help="factor, or hierarchical for no factors and no spreads.")
    ] = "factor",
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Write simulated ratings in a publisher's layout, with the true parameters beside them."""
    from starwise_flows.synthetic.config import FULL_CONFIGS, build_simulation_config

    names = list(FULL_CONFIGS) if layout == "all" else [layout]
    configs = [
        build_simulation_config(name, full, ratings, users, items, structure, seed)
        for name in names
    ]

    from starwise_flows.synthetic.writer import write_release

    for config in configs:
        directory = output_directory.expanduser() / config.kind
        try:
            write_release(config, directory)
        except OSError as error:
            raise InputError(f"{directory} cannot be written ({error.strerror}).") from error
        print_message(
            f"Simulated {config.n_ratings:,} ratings by {config.n_users:,} users of "
            f"{config.n_items:,} items in {directory}; the truth is in {directory / 'truth'}."
        )
    kinds = " ".join(config.kind for config in configs)
    print_message(f"Next: starwise run {kinds} --data {output_directory}")
