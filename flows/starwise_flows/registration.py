"""Registering a custom dataset: a trial build of its marts, then its settings."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomlkit

from starwise.core.errors import InputError
from starwise.core.home import Home
from starwise.warehouse import Row, fetch_rows
from starwise_flows.config import read_document, write_document
from starwise_flows.context import RunContext
from starwise_flows.dataset_config import SETTINGS, CustomDatasetConfig
from starwise_flows.sources.custom import resolve_custom_source
from starwise_flows.sources.raw import load_raw
from starwise_flows.tasks.marts.dbt import build_marts


@dataclass(frozen=True)
class Preview:
    """The outcome of a trial build.

    Attributes:
        counts: The `summary` of `build_marts`.
        outcomes: The row count and an example, for kept rows and for each rejection reason.
        text_files: The name, encoding and non-ASCII excerpt of each text file, ratings first.
    """

    counts: dict[str, Any]
    outcomes: list[Row]
    most_rated_items: list[Row]
    text_files: list[Row]
    n_untitled_items: int


def build_preview(dataset: str, config: CustomDatasetConfig) -> Preview:
    """Build and test the marts in a temporary directory, with the errors that a run would raise."""
    source = resolve_custom_source(dataset, config)
    with TemporaryDirectory(prefix="starwise-preview-") as directory:
        build = RunContext(dataset, "preview", Path(directory))
        load_raw(build, source)
        counts = build_marts(build).summary
        with build.connect() as connection:
            [(n_untitled_items,)] = connection.execute(_UNTITLED_SQL).fetchall()
            return Preview(
                counts,
                outcomes=fetch_rows(connection, _OUTCOMES_SQL),
                most_rated_items=fetch_rows(connection, _MOST_RATED_SQL),
                text_files=fetch_rows(connection, "from raw.text_files"),
                n_untitled_items=n_untitled_items,
            )


def check_unregistered(home: Home, dataset: str) -> None:
    """Raise `InputError` if the settings of `home` already have `dataset`."""
    if dataset in read_document(home).get("datasets", {}):
        raise InputError(
            f"'{dataset}' is already in {home.settings}; edit it there, or pass --replace."
        )


def register_dataset(home: Home, dataset: str, config: CustomDatasetConfig) -> None:
    """Write `[datasets.NAME]`, preserving the rest of the settings file and its comments."""
    document = read_document(home)
    datasets = document.setdefault("datasets", tomlkit.table(is_super_table=True))
    is_inline = isinstance(datasets, tomlkit.items.InlineTable)
    section = tomlkit.inline_table() if is_inline else tomlkit.table()
    for key, value in config.get_explicit_settings().items():
        entry = tomlkit.item(list(value) if isinstance(value, tuple) else value)
        section.add(key, entry if is_inline else entry.comment(str(SETTINGS[key].description)))
    datasets[dataset] = section
    write_document(home, document)


_OUTCOMES_SQL = """
    with outcomes as (
        select
            'kept' as outcome, row_number, user_id, item_id, rating::text as rating,
            rated_at::text as detail
        from marts.ratings
        union all
        select reason, coalesce(row_number, line), user_id, item_id, rating, detail
        from marts.rejected_ratings
    )
    select
        outcome,
        count(*) as n_rows,
        arg_min(concat_ws(', ', user_id, item_id, rating, detail), row_number) as first_example
    from outcomes
    group by outcome
    order by outcome <> 'kept', n_rows desc, outcome
"""
_MOST_RATED_SQL = """
    select item_id, title, creator, year, genres, n_ratings
    from marts.items join marts.item_stats using (item_id, item_index)
    order by n_ratings desc, item_index
    limit 3
"""
_UNTITLED_SQL = "select count(*) from intermediate.int_items where title is null"
