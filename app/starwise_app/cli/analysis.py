"""Commands that report on the ordinal models."""

import contextlib
import tempfile
import webbrowser
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from starwise.core.errors import InputError
from starwise.core.home import Home
from starwise_app.cli.arguments import DatasetName, Title
from starwise_app.cli.output import OutputFormat, OutputOption, print_message, print_rows
from starwise_app.cli.session import open_results

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

app = typer.Typer()

Destination = Annotated[
    Path | None,
    typer.Option("--to", help="The file or directory to write. By default, reports/ in the home."),
]
OpenInBrowser = Annotated[bool, typer.Option("--open", help="Open it in the browser.")]


@app.command("report")
def write_report(
    dataset: DatasetName, to: Destination = None, open_in_browser: OpenInBrowser = False
) -> None:
    """Write one self-contained HTML page of the latest run's tables and figures."""
    from starwise.warehouse.model_files import ModelFiles

    report = ModelFiles(open_results().get_dataset(dataset).get_models_directory()).report
    page = report.read_text(encoding="utf-8")
    print(_write_output(page, _resolve_output_path(dataset, report.name, to), open_in_browser))


@app.command("versus")
def compare_items(
    dataset: DatasetName, title: Title, rival: Title, output: OutputOption = OutputFormat.table
) -> None:
    """The probability that one item beats another."""
    import numpy as np

    from starwise.ranking.subset_ranking import read_difference_draws

    reader = open_results().get_dataset(dataset)
    first, second = reader.find_item(title), reader.find_item(rival)
    leads = read_difference_draws(
        reader.get_models_directory(), first.item_index, second.item_index
    )
    low, high = np.quantile(leads, [0.05, 0.95]).tolist()
    row = {
        "item_id": first.item_id,
        "title": first.title,
        "rival_id": second.item_id,
        "rival": second.title,
        "p_better": float(np.mean(leads > 0)),
        "lead": float(leads.mean()),
        "lead_low": low,
        "lead_high": high,
    }
    print_message(
        f"{reader.label}: the chance of the higher expected rating, "
        "and the lead with its 90% interval."
    )
    print_rows([row], output, [column for column in row if not column.endswith("_id")])


@app.command("predictive")
def plot_predictions(
    dataset: DatasetName,
    title: Title,
    to: Destination = None,
    open_in_browser: OpenInBrowser = False,
) -> None:
    """Draw what each model predicts for an item, against its training and test ratings."""
    reader = open_results().get_dataset(dataset)
    models_directory, item = reader.get_models_directory(), reader.find_item(title)
    path = _resolve_output_path(dataset, f"predictive-{item.item_index}.svg", to)
    from starwise.reporting.predictions import build_predictive_chart, load_held_out

    label = f"(simulated) {item.title}" if reader.info.is_simulated else item.title
    split, fits = load_held_out(models_directory)
    chart = build_predictive_chart("predictions", fits, split, item.item_index, label)
    print(_write_output(chart.svg, path, open_in_browser))


@app.command("published")
def run_reference_analysis(
    dataset: DatasetName = "books",
    data: Annotated[
        Path | None, typer.Option(help="Read the ratings from here, as `run --data` does.")
    ] = None,
    item: Annotated[
        list[str] | None, typer.Option(help="Draw this title's predictions. May be repeated.")
    ] = None,
    draws: Annotated[
        int, typer.Option(min=10, max=10_000, help="Draws in each of two chains.")
    ] = 1000,
    to: Destination = None,
    open_in_browser: OpenInBrowser = False,
    output: OutputOption = OutputFormat.table,
) -> None:
    """Run the published top-100 protocol in Stan: its ELPD table, and a page of its figures."""
    from starwise.profiles.search import find_item
    from starwise.profiles.search_index import WarehouseSearchIndex

    with _open_marts(dataset, data) as connection:
        path = _resolve_output_path(dataset, "published.html", to)
        index = WarehouseSearchIndex(lambda: contextlib.nullcontext(connection), dataset)
        items = [find_item(index, title).item_index for title in item or []]
        from starwise.reporting.reference_analysis import run_reference_analysis

        table, page = run_reference_analysis(connection, dataset, items=items, draws=draws)
    columns = ["protocol", "model", "elpd", "elpd_diff", "diff_se", "weight", "n_test", "max_r_hat"]
    print_rows(table.to_dict("records"), output, columns)
    print_message(f"The figures are in {_write_output(page, path, open_in_browser)}")


@contextlib.contextmanager
def _open_marts(dataset: str, data: Path | None) -> Iterator[DuckDBPyConnection]:
    """Yield the published marts, or temporary ones built from the files in `data`."""
    if data is None:
        with open_results().get_dataset(dataset).open_cursor() as connection:
            yield connection
        return
    from starwise_flows.context import RunContext
    from starwise_flows.source_lookup import locate_source
    from starwise_flows.sources.raw import load_raw
    from starwise_flows.tasks.marts.dbt import build_marts

    source = locate_source(dataset, data, {})
    with tempfile.TemporaryDirectory(prefix="starwise-") as directory:
        build = RunContext(dataset, "published", Path(directory))
        load_raw(build, source)
        build_marts(build)
        with build.connect() as connection:
            yield connection


def _resolve_output_path(dataset: str, name: str, requested_path: Path | None) -> Path:
    """Return the path to write. Callers validate it before they compute its content."""
    if requested_path is None:
        return Home.locate().root / "reports" / dataset / name
    path = requested_path.expanduser().resolve()
    if path.is_dir():
        return path / f"{dataset}-{name}"
    if path.suffix.lower() != Path(name).suffix:
        raise InputError(f"--to must be a directory, or a file that ends in {Path(name).suffix}.")
    return path


def _write_output(text: str, path: Path, open_in_browser: bool) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"{path} cannot be written ({error.strerror}): choose another --to."
        ) from error
    if open_in_browser:
        webbrowser.open(path.as_uri())
    return path
