"""`starwise add`: register a custom dataset. Its options are generated from the settings model."""

import dataclasses
import inspect
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from starwise.core.errors import InputError
from starwise.core.home import Home
from starwise_app.cli.output import OutputFormat, OutputOption, print_message, print_rows

if TYPE_CHECKING:
    from starwise_flows.dataset_config import CustomDatasetConfig
    from starwise_flows.registration import Preview

app = typer.Typer()

_MAX_FILES_SHOWN = 10


class _LazyAddCommand(TyperCommand):
    """Defines the options on first use, so that other commands do not import pydantic."""

    def get_params(self, ctx: Any) -> list[Any]:
        command = _build_command()
        self.params, self.callback = command.params, command.callback
        return super().get_params(ctx)


@app.command(cls=_LazyAddCommand)
def add() -> None:
    """Register your own ratings, after a preview of what is kept and rejected."""


def _add_dataset(
    dataset: Annotated[str, typer.Argument(help="A name for the dataset.")],
    files: Annotated[
        list[str],
        typer.Argument(
            help="CSV, TSV, Parquet, JSON Lines or DuckDB: files, directories or globs."
        ),
    ],
    *,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Preview, and save nothing.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite its settings.")] = False,
    output: OutputOption = OutputFormat.table,
    **settings: Any,
) -> None:
    from starwise_flows.registration import build_preview, check_unregistered, register_dataset

    config = _build_config(files, settings)
    home = Home.locate()
    if not (replace or dry_run):
        check_unregistered(home, dataset)
    preview = build_preview(dataset, config)
    _print_preview(preview, config, output)
    if not dry_run:
        if preview.text_files and not config.encoding:
            # A code page that was declared for one table must not apply to the others.
            encodings = (file["encoding"] for file in preview.text_files)
            encoding = next((name for name in encodings if name.startswith("utf")), "utf-8")
            config = dataclasses.replace(config, encoding=encoding)
        register_dataset(home, dataset, config)
        print_message(f"Saved in {home.settings}. Next: starwise run {dataset}")


@cache
def _build_command() -> Any:
    """Return the command for `_add_dataset`, with an option for each setting but `ratings`."""
    from starwise_flows.dataset_config import SETTINGS

    options = []
    for key, field in SETTINGS.items():
        display: Any = field.json_schema_extra
        description = str(field.description)
        option = typer.Option(
            # Without --header or --no-header, the columns decide.
            ... if field.is_required() else None if key == "header" else field.default,
            *(["--in-time-order"] if key == "in_time_order" else []),
            help=f"{description[0].upper()}{description[1:]}.",
            metavar=display["metavar"],
            rich_help_panel=display["group"],
        )
        annotation = str if display["metavar"] else field.annotation
        kind = inspect.Parameter.KEYWORD_ONLY
        if key != "ratings":
            options.append(inspect.Parameter(key, kind, default=option, annotation=annotation))
    dataset, files, *flags, _ = inspect.signature(_add_dataset).parameters.values()
    vars(_add_dataset)["__signature__"] = inspect.Signature([dataset, files, *options, *flags])
    command_app = typer.Typer(add_completion=False)
    command_app.command()(_add_dataset)
    return typer.main.get_command(command_app)


def _build_config(files: list[str], settings: dict[str, Any]) -> CustomDatasetConfig:
    from pydantic import ValidationError

    from starwise_flows.dataset_config import CustomDatasetConfig, check_local_path, is_position

    def make_absolute(path: str) -> str:
        """Links are not resolved: `latest.csv` may point at a new export each night."""
        return str(Path(check_local_path(path)).expanduser().absolute())

    ratings = tuple(map(make_absolute, files))
    for key in ("items", "tags", "seen"):
        if settings[key]:
            settings[key] = make_absolute(settings[key])
        else:  # a table without a file is in the ratings' database
            settings[key] = ratings[0] if settings[f"{key}_table"] else None
    if settings["header"] is None:
        columns = settings["user"], settings["item"], settings["rating"]
        settings["header"] = not all(map(is_position, columns))
    try:
        return CustomDatasetConfig(ratings, **settings)
    except ValidationError as error:
        problem = error.errors()[0]
        options = "".join(f"--{str(key).replace('_', '-')}: " for key in problem["loc"][:1])
        raise InputError(options + problem["msg"].removeprefix("Value error, ")) from None


def _print_preview(preview: Preview, config: CustomDatasetConfig, output: OutputFormat) -> None:
    print_rows(preview.outcomes, output)
    print_message(
        "{n_ratings:,} ratings by {n_users:,} users of {n_items:,} items; "
        "{n_seen:,} more seen and not rated.".format(**preview.counts)
    )
    for item in preview.most_rated_items:
        attributes = [item["title"], item["creator"], item["year"], *item["genres"]]
        print_message(
            f"  {', '.join(map(str, filter(None, attributes)))}: {item['n_ratings']:,} ratings"
        )
    if config.items and (n_untitled := preview.n_untitled_items):
        print_message(
            f"{n_untitled:,} items have no title and will show as their ids (see --title)."
        )
    if not config.header:
        print_message("Columns were read by position, with no header row (see --header).")
    non_ascii_files = [file for file in preview.text_files if file["non_ascii_excerpt"]]
    for file in non_ascii_files[:_MAX_FILES_SHOWN]:
        print_message("{file} was decoded as {encoding}: {non_ascii_excerpt}".format(**file))
