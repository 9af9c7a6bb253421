"""Specifications of a release's tables, and of one copy of its files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from starwise.io.columns import Column
from starwise.io.duckdb_loader import ReadOptions
from starwise_flows.dataset_config import CustomDatasetConfig
from starwise_flows.sources.fingerprint import Fingerprint

# Written beside generated files, to identify their release and whether they are simulated.
MARKER_FILE = "starwise-source.json"


@dataclass(frozen=True)
class RawTable:
    """A table of the `raw` schema. It is created empty if an optional file is missing.

    `patterns` are lower-case globs of file names, of which the first that matches is used.
    """

    name: str
    patterns: tuple[str, ...]
    columns: tuple[Column, ...]
    required: bool = False
    options: ReadOptions = field(default_factory=ReadOptions)


@dataclass(frozen=True)
class Release:
    """A file format and its rating scale. `publisher` selects the dbt staging models."""

    name: str
    publisher: str
    kind: str
    scale: tuple[float, ...]
    liked_from: float
    tables: tuple[RawTable, ...]  # the ratings first
    has_order: bool = False
    has_timestamps: bool = False
    unrated: float | None = None
    max_rejected_share: float = 0.05
    max_uncataloged_fraction: float = 0.02


@dataclass(frozen=True)
class Source:
    """One dataset's input files.

    Attributes:
        layout: The format of the files.
        files: By raw table, the paths, or the member names in the zip `archive`.
        release: The release's name. Several releases can share one `layout`.
        config: The settings of a custom dataset.
    """

    dataset: str
    layout: Release
    location: Path
    files: Mapping[str, tuple[str, ...]]
    fingerprint: Fingerprint
    release: str
    archive: Path | None = None
    is_simulated: bool = False
    config: CustomDatasetConfig | None = None

    @property
    def publisher(self) -> str:
        return self.layout.publisher

    @property
    def input_hash(self) -> str:
        return self.fingerprint.digest


def define_column(name: str, *headers: str, type: str = "VARCHAR") -> Column:
    """Return a required column. `headers` are its names in a file; by default `name`."""
    return Column(name, headers or (name,), type)


def define_optional(name: str, *headers: str, type: str = "VARCHAR") -> Column:
    """Return a column that is null if the file lacks it."""
    return Column(name, headers or (name,), type, required=False)


def define_integer(name: str, *headers: str) -> Column:
    """Return a required column of integers."""
    return define_column(name, *headers, type="BIGINT")


def make_integer_scale(max_rating: int) -> tuple[float, ...]:
    """Return the levels from 1 to `max_rating`."""
    return tuple(map(float, range(1, max_rating + 1)))
