"""Custom tables as a source: their files, their columns, and the conversion of their text."""

import glob
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from starwise.core import progress
from starwise.core.errors import InputError
from starwise.core.sql import quote_literal
from starwise.data.scale_parsing import parse_scale
from starwise.io import casts
from starwise.io.columns import Column
from starwise.io.duckdb_loader import ReadOptions, TableLoader
from starwise.io.numbers import parse_number, parse_rating
from starwise.warehouse import Connection
from starwise_flows.dataset_config import CustomDatasetConfig, check_dataset_name, is_position
from starwise_flows.sources.fingerprint import Fingerprint
from starwise_flows.sources.source import RawTable, Release, Source, define_column, define_optional

MAX_ITEMS = 2_500_000
MAX_FILES = 10_000
_TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".parquet", ".pq", ".json", ".jsonl", ".ndjson", ".zip"}
_CREATOR_HEADERS = ("creator", "author", "authors", "director", "artist", "studio")
_YEAR_HEADERS = ("year", "release_year", "publication_year", "release_date")
_TOTALS_LABEL = r"(?i)((grand |sub)?totals?|sum|count|average|avg|mean|median|summe|gesamt):?"
_MAX_TOTALS_ROWS = 4


def resolve_custom_source(dataset: str, config: CustomDatasetConfig) -> Source:
    """Expand the paths of `config`, and hash the files.

    Raises:
        InputError: `dataset` is not a valid name, or a path is relative or matches no file.
    """
    check_dataset_name(dataset)
    patterns = {
        "ratings": config.ratings,
        "items": [config.items],
        "tags": [config.tags],
        "seen": [config.seen],
    }
    files = {
        table: tuple(dict.fromkeys(str(path) for p in paths if p for path in _expand_path(p)))
        for table, paths in patterns.items()
    }
    paths = [Path(name) for names in files.values() for name in names]
    fingerprint = Fingerprint.compute(paths, config.serialize_for_hash())
    layout = _define_release(config)
    return Source(dataset, layout, paths[0], files, fingerprint, "own", config=config)


def convert_text_columns(
    connection: Connection, config: CustomDatasetConfig, loaders: Mapping[str, TableLoader]
) -> None:
    """Normalize the ids and nulls of the loaded tables, and add the typed columns for dbt."""
    ratings, tags = loaders["ratings"], loaders["tags"]
    parse = partial(parse_rating, max_rating=parse_scale(config.scale)[-1])
    rated_at = "null::timestamp"
    if config.timestamp:
        rated_at = casts.build_timestamp_sql(connection, ratings.table, "time", config.date_order)
    parse_weight = partial(parse_number, comma_groups_thousands=tags.separators == {","})
    weight = casts.build_number_sql(connection, tags.table, "weight", parse_weight)
    added_columns = {
        "ratings": [
            f"{casts.build_number_sql(connection, ratings.table, 'rating', parse)} as rating_value",
            f"{rated_at} as rated_at",
            f"{_build_totals_condition(connection, ratings)} as is_totals_row",
        ],
        "items": ["rowid + 1 as row_number"],
        "tags": [f"{weight} as weight_value"],
        "seen": [],
    }
    for name, loader in loaders.items():
        ids = [column.name for column in loader.columns if column.name in ("user_id", "item_id")]
        is_rounded = " or ".join(map(casts.build_rounded_id_condition, ids))
        select_list = [
            *(f"{_build_text_sql(column.name, ids)} as {column.name}" for column in loader.columns),
            *added_columns[name],
            f"coalesce({is_rounded}, false) as has_rounded_id",
        ]
        table = loader.table
        connection.execute(
            f"create or replace table {table} as select {', '.join(select_list)} from {table}"
        )
        [(n_rounded,)] = connection.sql(
            f"select count(*) from {table} where has_rounded_id"
        ).fetchall()
        if n_rounded:
            progress.print_note(
                f"A spreadsheet destroyed the ids in {n_rounded:,} rows of the {name} table, by "
                "rounding them to scientific notation. Those rows are left out: export the table "
                "again, with its ids as text."
            )


def _build_text_sql(column: str, id_columns: list[str]) -> str:
    if column in id_columns:
        return casts.build_id_sql(column)
    if column == "time":  # MySQL writes a missing date as zeros
        return f"case when time not like '0000-00-00%' then {casts.build_nullable_sql(column)} end"
    markers = casts.NULL_MARKERS if column in ("rating", "weight") else casts.DATABASE_NULLS
    return casts.build_nullable_sql(column, markers)


def _build_totals_condition(connection: Connection, ratings: TableLoader) -> str:
    """Return a condition that holds for totals rows.

    A totals row has a label such as "Total" that occurs only in the last rows of files. A label
    that also occurs higher up is a real id.
    """
    last_rows = [end - 1 - n for end in ratings.end_offsets for n in range(_MAX_TOTALS_ROWS)]
    conditions = ["false"]
    for column in ("user_id", "item_id", "time"):
        query = f"""
            with last_rows as (select unnest(?) as row_id)
            select {column} from {ratings.table}
            where {column} in (
                select {column} from {ratings.table}
                where rowid in (from last_rows) and regexp_full_match({column}, '{_TOTALS_LABEL}')
            )
            group by {column}
            having bool_and(rowid in (from last_rows))
        """
        labels = connection.execute(query, [last_rows]).fetchall()
        conditions += [
            f"{column} is not distinct from {quote_literal(label)}" for (label,) in labels
        ]
    return " or ".join(conditions)


def _expand_path(pattern: str) -> list[Path]:
    path = Path(pattern).expanduser()
    if not path.is_absolute():
        raise InputError(f"'{pattern}' depends on the working directory; give its absolute path.")
    if path.is_file():
        return [path]
    if path.is_dir():
        matches = [file for file in path.rglob("*") if _is_table_file(file.relative_to(path))]
    else:
        matches = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    files = sorted(file for file in matches if file.is_file())
    if not files:
        raise InputError(f"There is no table at {pattern}; check the path.")
    if len(files) > MAX_FILES:
        raise InputError(f"{pattern} holds over the limit of {MAX_FILES:,} files; merge them.")
    return files


def _is_table_file(path: Path) -> bool:
    """Exclude the hidden, lock, marker and partial files that exporters leave in a directory."""
    is_hidden = any(part.startswith((".", "_", "~$")) for part in path.parts)
    is_temporary = path.suffix.lower() in (".tmp", ".part", ".bak", ".crc")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    return not is_hidden and not is_temporary and bool(suffixes & _TABLE_SUFFIXES)


def _define_release(config: CustomDatasetConfig) -> Release:
    scale = parse_scale(config.scale)
    # The top quarter of the scale: 4 of 5, 8 of 10.
    liked_from = next(level for level in scale if level >= 0.25 * scale[0] + 0.75 * scale[-1])
    return Release(
        name="own",
        publisher="own",
        kind=config.kind,
        scale=scale,
        liked_from=liked_from if config.liked_from is None else config.liked_from,
        tables=_define_tables(config),
        has_order=config.in_time_order or config.timestamp is not None,
        has_timestamps=config.timestamp is not None,
        unrated=config.unrated,
        max_rejected_share=config.max_rejected_share,
        max_uncataloged_fraction=0.9,
    )


def _define_tables(config: CustomDatasetConfig) -> tuple[RawTable, ...]:
    user, item = define_column("user_id", config.user), define_column("item_id", config.item)
    time = _define_configured("time", config.timestamp)
    item_reference = define_column(
        "item_id", *filter(None, (config.item_id, config.item)), "item_id"
    )
    item_columns = (
        replace(
            _define_configured("item_id", config.item_id, config.item, "item_id", "id"),
            required=True,
        ),
        _define_configured("title", config.title, "title", "name"),
        _define_configured("creator", config.creator, *_CREATOR_HEADERS),
        _define_configured("year", config.year, *_YEAR_HEADERS),
        _define_configured("genres", config.genres, "genres", "genre", "categories", "category"),
        define_optional("series_position", "series_position", "volume"),
        define_optional("goodreads_id", "goodreads_id", "goodreads_book_id"),
        define_optional("is_adult", "is_adult", "adult"),
        *map(define_optional, ("series", "is_box_set", "isbn", "imdb_id", "tmdb_id", "mal_id")),
    )
    tag = _define_configured("tag", config.tag, "tag", "tag_name", "label", "keyword")
    weight = _define_configured("weight", config.tag_weight, "weight", "count", "relevance")

    def define_table(name: str, *columns: Column, **options: Any) -> RawTable:
        """Without `header`, the item and tag tables still have one unless given by position."""
        prefix = "" if name == "ratings" else f"{name}_"
        is_positional = all(is_position(column.headers[0]) for column in columns if column.required)
        if name in ("items", "tags") and not config.item_id:
            is_positional = False
        read_options = ReadOptions(
            encoding=getattr(config, f"{prefix}encoding") or config.encoding,
            encoding_setting=f"{prefix}encoding",
            has_header=config.header or not is_positional,
            table=getattr(config, f"{prefix}table"),
            **options,
        )
        is_required = name in ("ratings", "items") and getattr(config, name) is not None
        return RawTable(name, (), columns, is_required, read_options)

    return (
        define_table("ratings", user, item, define_column("rating", config.rating), time),
        define_table("items", *item_columns, pad_short_rows=True, max_rows=MAX_ITEMS),
        define_table("tags", item_reference, replace(tag, required=True), weight),
        define_table("seen", user, item_reference if config.header else item),
    )


def _define_configured(name: str, header: str | None, *default_headers: str) -> Column:
    """Return a required column if `header` is set, and otherwise an optional one."""
    if header:
        return define_column(name, header)
    return Column(name, default_headers, required=False)
