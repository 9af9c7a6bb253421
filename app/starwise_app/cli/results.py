"""Commands that read the published tables."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from starwise.core.home import Home
from starwise_app.cli.arguments import DatasetName, YearFrom, YearTo
from starwise_app.cli.output import OutputFormat, OutputOption, print_message, print_rows
from starwise_app.cli.session import open_results

app = typer.Typer()

_MAX_TABLE_ROWS = 200


class FileFormat(StrEnum):
    parquet = "parquet"
    csv = "csv"


@app.command("rank")
def print_ranks(
    dataset: DatasetName,
    genre: Annotated[str | None, typer.Option(help="Rank within this genre.")] = None,
    from_year: YearFrom = None,
    to_year: YearTo = None,
    site_wide: Annotated[
        bool, typer.Option("--site-wide", help="Rank by the whole site's rating counts.")
    ] = False,
    divisive: Annotated[
        bool, typer.Option("--divisive", help="List the items that people disagree on most.")
    ] = False,
    top: Annotated[
        int, typer.Option("--top", "-n", min=0, max=10**9, help="Rows; 0 for all.")
    ] = 20,
    output: OutputOption = OutputFormat.table,
) -> None:
    """The best items, each with a 90% interval for its rank."""
    reader = open_results().get_dataset(dataset)
    rows = reader.read_ranks(
        genre=genre,
        from_year=from_year,
        to_year=to_year,
        site_wide=site_wide,
        divisive=divisive,
        top=top or None,
    )
    print_message(reader.label)
    print_rows(format_rank_rows(rows) if output is OutputFormat.table else rows, output)


def format_rank_rows(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return rank `rows` with display headings, without the columns that are entirely null."""
    display_rows = [
        {
            "rank": row["rank"],
            "90% range": f"{row['rank_low']}-{row['rank_high']}",
            "overall": row.get("overall_rank"),
            "title": row["title"],
            "year": row["year"],
            "ratings": row["n_ratings"],
            "mean": row["mean_rating"],
            "expected": row.get("expected_rating"),
            "relative spread": row.get("relative_spread"),
            "P(top 10)": round(row["p_top_10"], 3),
        }
        for row in rows
    ]
    nonempty_columns = {
        name for row in display_rows for name, value in row.items() if value is not None
    }
    return [
        {name: value for name, value in row.items() if name in nonempty_columns}
        for row in display_rows
    ]


@app.command("sql")
def run_query(
    query: Annotated[str, typer.Argument(help="Reads the schemas marts, results and profile.")],
    output: OutputOption = OutputFormat.table,
) -> None:
    """Query the warehouse and your profiles, read-only."""
    max_rows = _MAX_TABLE_ROWS if output is OutputFormat.table else None
    columns, rows = open_results().fetch_rows(query, max_rows and max_rows + 1)
    print_rows(rows[:max_rows], output, columns)
    if max_rows and len(rows) > max_rows:
        print_message(f"These are the first {max_rows} rows: --output csv gives them all.")


@app.command()
def export_results(
    dataset: DatasetName,
    output_directory: Annotated[
        Path, typer.Argument(metavar="DIRECTORY", help="Where to write the files.", file_okay=False)
    ],
    file_format: Annotated[FileFormat, typer.Option("--format")] = FileFormat.parquet,
    table: Annotated[
        list[str] | None, typer.Option(help="Only this table of results; may be repeated.")
    ] = None,
) -> None:
    """Write a dataset's results as Parquet or CSV files."""
    from starwise_flows.publishing import export

    for path in export.export_results(
        Home.locate(), dataset, output_directory, file_format.value, table or []
    ):
        print(path)
