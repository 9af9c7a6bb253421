"""The settings of a custom dataset: `[datasets.NAME]` in starwise.toml.

Each field is defined once here. It gives the TOML key and comment, and the `starwise add` option.
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator
from pydantic.dataclasses import dataclass
from pydantic.fields import FieldInfo

from starwise.core.errors import InputError
from starwise.data.scale_parsing import parse_scale
from starwise.io.casts import DateOrder

PUBLIC_DATASETS = ("books", "movies", "anime")
DEMO_DATASETS = tuple(f"demo-{kind}" for kind in PUBLIC_DATASETS)

# A URL, USER:PASSWORD@HOST, or a connection string.
_ADDRESS = re.compile(r"://|^[^/]*:.*@|(^|[?&;:\s])(password|pwd)\s*=", re.IGNORECASE | re.DOTALL)
_ITEMS, _TAGS, _SEEN = "Item table", "Tags", "Seen items"
# The settings of format version 1, in the order in which its input hash lists them.
_VERSION_1_KEYS = (
    "ratings", "user", "item", "rating", "scale", "table", "timestamp", "date_order",
    "in_time_order", "unrated", "liked_from", "kind", "encoding", "max_rejected_share", "items",
    "items_table", "item_id", "title", "creator", "year", "genres", "tags", "tags_table", "tag",
    "tag_weight", "seen", "seen_table",
)  # fmt: skip


def check_local_path(path: str) -> str:
    """Return `path`. Raise `InputError` for an address, without quoting its password."""
    if _ADDRESS.search(path):
        raise InputError(
            "A URL or connection string was given in place of a file; export the table to a "
            "local file and give its path."
        )
    return path


def _check_encoding(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except LookupError, UnicodeError:
        raise InputError(f"'{encoding}' is not an encoding; try utf-8 or cp1252.") from None
    return encoding


LocalPath = Annotated[str, AfterValidator(check_local_path)]
Encoding = Annotated[str, AfterValidator(_check_encoding)]


def _define(
    description: str, metavar: str | None = None, group: str | None = None, **options: Any
) -> Any:
    """Declare a setting, optional by default. `metavar` and `group` are for the command's help."""
    extra: dict[str, Any] = {"metavar": metavar, "group": group}
    options.setdefault("default", None)
    return Field(description=description, json_schema_extra=extra, **options)


@dataclass(frozen=True, config=ConfigDict(extra="forbid", hide_input_in_errors=True))
class CustomDatasetConfig:
    """A custom dataset. A path is a file, a directory or a glob. Column names ignore case."""

    ratings: tuple[LocalPath, ...] = _define(
        "files, directories or globs, read again on every run", default=..., min_length=1
    )
    user: str = _define(
        "the column of user ids, which are text: 007 is not 7", "COLUMN", default=...
    )
    item: str = _define("the column of item ids", "COLUMN", default=...)
    rating: str = _define("the column of ratings", "COLUMN", default=...)
    scale: str = _define(
        "LOW:HIGH or LOW:HIGH:STEP; any other rating is rejected", "SCALE", default=...
    )
    header: bool = _define(
        "whether the files have a header; without one, columns are positions from 1", default=True
    )
    table: str | None = _define("the table of ratings in the DuckDB file", "NAME")
    timestamp: str | None = _define(
        "the column of times; of two ratings of an item, the later is kept", "COLUMN"
    )
    date_order: DateOrder | None = _define(
        "how to read a date like 01/02/24: day-first, month-first or year-first", "ORDER"
    )
    in_time_order: bool = _define("rows run from the oldest rating to the newest", default=False)
    unrated: float | None = _define("the value that means seen, not rated")
    liked_from: float | None = _define(
        "the lowest rating that counts as a like; by default the scale's top quarter"
    )
    kind: Literal["books", "movies", "anime", "other"] = _define(
        "books, movies, anime or other: decides which personal exports match",
        "KIND",
        default="other",
    )
    encoding: Encoding | None = _define(
        "the encoding of text files that are not detected as Unicode", "NAME"
    )
    max_rejected_share: float = _define(
        "a run fails if a larger fraction of rows is invalid", default=0.25, ge=0, le=1
    )
    items: LocalPath | None = _define("one row for each item", "FILE", _ITEMS)
    items_table: str | None = _define("the table of items in the DuckDB file", "NAME", _ITEMS)
    items_encoding: Encoding | None = _define("the item files' own encoding", "NAME", _ITEMS)
    item_id: str | None = _define("the column of item ids in the other tables", "COLUMN", _ITEMS)
    title: str | None = _define("the column of titles", "COLUMN", _ITEMS)
    creator: str | None = _define("the column of authors, directors or makers", "COLUMN", _ITEMS)
    year: str | None = _define("the column of years", "COLUMN", _ITEMS)
    genres: str | None = _define(
        "the column of genres, separated by | or ; or commas", "COLUMN", _ITEMS
    )
    tags: LocalPath | None = _define("one row for each item and tag", "FILE", _TAGS)
    tags_table: str | None = _define("the table of tags in the DuckDB file", "NAME", _TAGS)
    tags_encoding: Encoding | None = _define("the tag files' own encoding", "NAME", _TAGS)
    tag: str | None = _define("the column of tags", "COLUMN", _TAGS)
    tag_weight: str | None = _define("the column of each tag's count or weight", "COLUMN", _TAGS)
    seen: LocalPath | None = _define(
        "one row for each user and item that was seen and not rated", "FILE", _SEEN
    )
    seen_table: str | None = _define("the table of seen items in the DuckDB file", "NAME", _SEEN)
    seen_encoding: Encoding | None = _define("the seen files' own encoding", "NAME", _SEEN)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        levels = parse_scale(self.scale)
        columns = self.user, self.item, self.rating
        if len({column.casefold() for column in columns}) < 3:
            raise InputError("The user, the item and the rating need three different columns.")
        if not self.header and not all(map(is_position, filter(None, (*columns, self.timestamp)))):
            raise InputError("With no header, give each column by its position, counted from 1.")
        if self.unrated in levels:
            raise InputError(
                f"The unrated value {self.unrated:g} is on the scale {self.scale}; change one."
            )
        if self.liked_from is not None and not levels[0] < self.liked_from <= levels[-1]:
            raise InputError(
                f"liked_from must be in ({levels[0]:g}, {levels[-1]:g}]; got {self.liked_from:g}."
            )
        return self

    def get_explicit_settings(self) -> dict[str, Any]:
        """Return the settings that differ from their defaults, by TOML key."""
        values = {key: getattr(self, key) for key in SETTINGS}
        return {key: value for key, value in values.items() if value != SETTINGS[key].default}

    def serialize_for_hash(self) -> str:
        """Return the text that represents these settings in the input hash.

        This is a stored format: a rollback's hold compares hashes across releases. Settings that
        were added after version 1 appear only where they are set.
        """
        later_keys = sorted(self.get_explicit_settings().keys() - _VERSION_1_KEYS)
        entries = (f"{key}={getattr(self, key)!r}" for key in (*_VERSION_1_KEYS, *later_keys))
        return f"OwnDataset({', '.join(entries)})"


SETTINGS: dict[str, FieldInfo] = vars(CustomDatasetConfig)["__pydantic_fields__"]


def is_position(column: str | None) -> bool:
    """Return whether `column` is a column number, counted from 1."""
    return bool(re.fullmatch(r"[1-9][0-9]{0,3}", column or ""))


def check_dataset_name(dataset: str) -> None:
    """Raise `InputError` unless `dataset` is a valid name for a custom dataset."""
    if dataset in (*PUBLIC_DATASETS, *DEMO_DATASETS):
        raise InputError(f"'{dataset}' is a built-in dataset; choose a name like my-{dataset}.")
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,49}", dataset):
        quoted = "An address" if _ADDRESS.search(dataset) else f"'{dataset}'"
        raise InputError(
            f"{quoted} cannot name a dataset; use up to 50 lower-case letters, digits, - and _."
        )
