"""Commands that import, correct and export a profile's history."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from starwise.core.errors import InputError
from starwise.core.home import Home
from starwise_app.cli.arguments import (
    DEFAULT_PROFILE,
    DatasetName,
    ProfileName,
    Title,
    format_profile_option,
)
from starwise_app.cli.comparisons import PANEL, read_key
from starwise_app.cli.comparisons import app as comparisons_app
from starwise_app.cli.output import OutputFormat, OutputOption, print_message, print_rows
from starwise_app.cli.session import open_profile, open_profile_service, open_results

if TYPE_CHECKING:
    from starwise.profiles.service import ProfileService

app = typer.Typer()
app.add_typer(comparisons_app)
_MAX_TABLE_ROWS = 20  # a longer import prints only its ambiguous rows

ScaleText = Annotated[
    str | None, typer.Option("--scale", metavar="LOW:HIGH[:STEP]", help="The ratings' scale.")
]


class StatusChoice(StrEnum):
    seen = "seen"
    watchlist = "watchlist"


@app.command("import", rich_help_panel=PANEL)
def import_file(
    file: Annotated[Path, typer.Argument(help="An export as downloaded, or a title-rating table.")],
    dataset: Annotated[str | None, typer.Option(help="Where the titles belong.")] = None,
    scale: ScaleText = None,
    encoding: Annotated[
        str | None, typer.Option(help="The file's encoding if it is not UTF-8, such as cp1252.")
    ] = None,
    profile: ProfileName = DEFAULT_PROFILE,
    output: OutputOption = OutputFormat.table,
) -> None:
    """Read an export from Goodreads, StoryGraph, Hardcover, Letterboxd, IMDb, MovieLens or MAL."""
    from starwise.profiles.import_service import import_history, select_dataset
    from starwise.profiles.importers.reader import read_export_file
    from starwise.profiles.records import UserScale

    export = read_export_file(file, UserScale.parse(scale) if scale else None, encoding)
    results = open_results()
    reader = (
        results.get_dataset(dataset) if dataset else select_dataset(results.get_datasets(), export)
    )
    report = import_history(reader, open_profile(profile, create=True), export)
    rows = report.rows
    if output is OutputFormat.table and len(rows) > _MAX_TABLE_ROWS:
        rows = [row for row in rows if row.match.candidates][:_MAX_TABLE_ROWS]
    if rows:
        print_rows(
            [row.to_row() for row in rows], output, ["title", "outcome", "item_id", "rating"]
        )
    for sentence in report.format_summary():
        print_message(sentence)
    suffix = format_profile_option(profile)
    if report.n_doubtful:
        print_message(f"To settle the doubtful rows: starwise settle {report.dataset.name}{suffix}")
    print_message(f"Next: starwise recommend {report.dataset.name}{suffix}")


@app.command("settle", rich_help_panel=PANEL)
def correct_matches(
    dataset: DatasetName,
    row: Annotated[str | None, typer.Argument(help="An imported title, or row:N.")] = None,
    title: Annotated[str | None, typer.Argument(help="What it is in the catalog.")] = None,
    reject_all: Annotated[
        bool, typer.Option("--none", help="It is not what was suggested.")
    ] = False,
    profile: ProfileName = DEFAULT_PROFILE,
    output: OutputOption = OutputFormat.table,
) -> None:
    """Go through the doubtful rows of an import, or correct one row's match."""
    service = open_profile_service(dataset, profile)
    if row is None:
        _review_ambiguous_matches(service, output)
        return
    if reject_all == (title is not None):
        raise InputError("After the row, give either its title in the catalog or --none.")
    item = None if title is None else service.dataset.find_item(title)
    imported = service.correct_match(row, item)
    print_message(
        f"{imported.metadata.label} is {item.label if item else 'kept outside the catalog'}."
    )


def _review_ambiguous_matches(service: ProfileService, output: OutputFormat) -> None:
    ambiguous_matches = service.read_state().get_ambiguous_matches()
    if output is not OutputFormat.table or not (sys.stdin.isatty() and sys.stdout.isatty()):
        rows = [
            {
                "row": profile_item.ref,
                "title": profile_item.descriptor.label,
                "candidate": item.label,
                "item_id": item.item_id,
            }
            for profile_item, candidates in ambiguous_matches
            for item in candidates
        ]
        print_rows(rows, output)
        return
    for profile_item, candidates in ambiguous_matches:
        print_message("")
        print_message(profile_item.descriptor.label)
        choices = {str(number): item for number, item in enumerate(candidates, start=1)}
        for key, item in choices.items():
            print_message(f"  {key}  {item.label}")
        print_message("  n  none of these    s  skip    q  quit")
        key = read_key({*choices, "n", "s"})
        if key == "q":
            break
        if key != "s":
            service.correct_match(profile_item.ref, choices.get(key))
    print_message(f"Doubtful rows left: {len(service.read_state().get_ambiguous_matches())}.")


@app.command("rate", rich_help_panel=PANEL)
def rate_item(
    dataset: DatasetName,
    title: Title,
    rating: Annotated[str | None, typer.Argument(help="On the scale of my history.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Take my rating back.")] = False,
    new: Annotated[bool, typer.Option("--new", help="The catalog may lack it.")] = False,
    creator: Annotated[str, typer.Option(help="With --new: who wrote it.")] = "",
    scale: ScaleText = None,
    profile: ProfileName = DEFAULT_PROFILE,
) -> None:
    """Rate a title. This outranks whatever an import says about it."""
    from starwise.profiles.importers.rows import parse_rating
    from starwise.profiles.records import UserScale

    value = parse_rating("This title", rating or "")
    if clear == (value is not None):
        raise InputError("After the title, give either a rating or --clear.")
    service = open_profile_service(dataset, profile, create=True)
    ref, label = service.add_item(title, creator) if new else service.resolve_title(title)
    rating_scale = service.rate_item(ref, value, UserScale.parse(scale) if scale else None)
    outcome = "seen, not rated" if value is None else f"{value:g} of {rating_scale.high:g}"
    print_message(f"{label}: {outcome}.")


@app.command("mark", rich_help_panel=PANEL)
def mark_item(
    dataset: DatasetName,
    title: Title,
    status: Annotated[StatusChoice, typer.Argument(help="What to record.")] = StatusChoice.seen,
    profile: ProfileName = DEFAULT_PROFILE,
) -> None:
    """Record a title as seen without rating it, or put it on my watchlist."""
    from starwise.profiles.records import InteractionStatus

    service = open_profile_service(dataset, profile, create=True)
    ref, label = service.resolve_title(title)
    service.mark_items([ref], InteractionStatus(status))
    print_message(f"{label}: {service.read_state().by_ref[ref].status}.")


@app.command("hide", rich_help_panel=PANEL)
def hide_item(
    dataset: DatasetName,
    title: Title,
    undo: Annotated[bool, typer.Option("--undo", help="Show it again.")] = False,
    profile: ProfileName = DEFAULT_PROFILE,
) -> None:
    """Keep a title out of my lists, without saying anything about my taste."""
    service = open_profile_service(dataset, profile, create=True)
    ref, label = service.resolve_title(title)
    service.hide_item(ref, not undo)
    print_message(f"{label}: {'no longer hidden' if undo else 'hidden'}.")


@app.command("forget", rich_help_panel=PANEL)
def forget_item(dataset: DatasetName, title: Title, profile: ProfileName = DEFAULT_PROFILE) -> None:
    """Remove a title from my history, with its rating and its comparisons."""
    service = open_profile_service(dataset, profile)
    ref, label = service.resolve_title(title)
    service.forget_item(ref)
    print_message(f"{label}: forgotten.")


@app.command("export", rich_help_panel=PANEL)
def export_history(
    dataset: Annotated[str | None, typer.Argument(help="Needed if I have several.")] = None,
    comparisons: Annotated[bool, typer.Option("--comparisons", help="My answers instead.")] = False,
    profile: ProfileName = DEFAULT_PROFILE,
    output: OutputOption = OutputFormat.csv,
) -> None:
    """Print my history, as a table that `starwise import` reads back."""
    stored_profile = open_profile(profile)
    names = stored_profile.list_datasets()
    if not names:
        raise InputError(f"The profile {stored_profile.name} is empty; `starwise import` fills it.")
    dataset = dataset or (names[0] if len(names) == 1 else None)
    if dataset is None or dataset not in names:
        raise InputError(f"Name one of the datasets in this profile: {', '.join(names)}.")
    tables = open_results().export_profile(stored_profile, dataset)
    if comparisons:
        print_rows(tables["comparisons"], output, ["left_title", "right_title", "outcome"])
    else:
        columns = ["title", "year", "rating", "status", "is_hidden", "outcome", "source", "item_id"]
        print_rows(tables["history"], output, columns)


@app.command("profiles", rich_help_panel=PANEL)
def list_profiles(output: OutputOption = OutputFormat.table) -> None:
    """List the profiles in this home, and the file that holds each."""
    from starwise.profiles.store import Profile

    rows = [
        {"profile": profile.name, "datasets": profile.list_datasets(), "file": str(profile.path)}
        for profile in Profile.find_all(Home.locate())
    ]
    print_rows(rows, output)
