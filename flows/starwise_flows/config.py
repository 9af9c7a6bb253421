"""`starwise.toml`: every setting has a default, so the file may be absent."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel, ValidationError, field_validator

from starwise.core.errors import InputError
from starwise.core.home import Home, write_atomically
from starwise.core.settings import SECTION_CONFIG, define_setting, format_first_error
from starwise.embeddings.settings import EmbeddingSettings
from starwise_flows.dataset_config import CustomDatasetConfig
from starwise_flows.ranking_config import RankingSettings
from starwise_flows.recommendation_config import RecommendingSettings

FORMAT_VERSION = 1
MAX_SEED = 2**31 - 1
_BOUND_LABELS = {"ge": "at least", "gt": "above", "le": "at most"}


class _Section(BaseModel):
    model_config = SECTION_CONFIG | {"frozen": True}


class Retention(_Section):
    runs: int = define_setting(7, "published runs kept per dataset, with the current one", ge=1)


class Checks(_Section):
    max_loss: float = define_setting(
        0.05, "a run stops if a row count falls by more than this fraction", ge=0, le=1
    )


class Cluster(_Section):
    dask: str = define_setting("off", 'or "local", or a scheduler such as "tcp://dask:8786"')
    workers: int = define_setting(2, "concurrent fits on this machine", ge=1)

    @field_validator("dask")
    @classmethod
    def _validate_dask(cls, dask: str) -> str:
        if not re.fullmatch(r"off|local|(tcp|tls)://\S+", dask):
            raise ValueError('use "off", "local" or an address such as "tcp://dask:8786"')
        return dask

    @property
    def is_remote(self) -> bool:
        return "://" in self.dask


class Settings(_Section):
    """The whole file. A field with a description appears in `TEMPLATE`."""

    version: int = FORMAT_VERSION
    seed: int = define_setting(0, "the seed of every random choice", ge=0, le=MAX_SEED)
    data: Path | None = define_setting(
        None, 'such as "/srv/ratings", with books/, movies/, anime/; unset, they are downloaded'
    )
    retention: Retention = Retention()
    checks: Checks = Checks()
    cluster: Cluster = Cluster()
    ranking: RankingSettings = RankingSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    recommending: RecommendingSettings = RecommendingSettings()
    datasets: dict[str, CustomDatasetConfig] = {}


def _format_section(section: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the commented TOML lines of the settings class `section`, then of its subsections."""
    fields = section.__pydantic_fields__
    for name, field in fields.items():
        if field.description:
            value = "" if field.default is None else tomlkit.item(field.default).as_string()
            bounds = ", ".join(
                f"{label} {getattr(constraint, key):,}"
                for constraint in field.metadata
                for key, label in _BOUND_LABELS.items()
                if hasattr(constraint, key)
            )
            comment = f"{field.description} ({bounds})" if bounds else field.description
            yield f"# {f'{name} = {value}':<29} # {comment}\n"
    for name, field in fields.items():
        if hasattr(field.annotation, "__pydantic_fields__"):
            yield f"\n# [{'.'.join((*path, name))}]\n"
            yield from _format_section(field.annotation, (*path, name))


TEMPLATE = f"""\
# Starwise settings. A line that starts with # shows a default, or no value if it is unset.
version = {FORMAT_VERSION}

{"".join(_format_section(Settings))}"""


def read_document(home: Home) -> tomlkit.TOMLDocument:
    """Return the settings file with its comments, or `TEMPLATE` if `home` has none.

    Raises:
        InputError: The file is not valid TOML, or has a newer format version.
    """
    if not home.settings.exists():
        return tomlkit.parse(TEMPLATE)
    try:
        document = tomlkit.parse(home.settings.read_text(encoding="utf-8-sig"))
    except (tomlkit.exceptions.TOMLKitError, UnicodeDecodeError) as error:
        raise InputError(f"{home.settings} is not valid TOML in UTF-8: {error}.") from error
    version = document.get("version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{home.settings} has format {version} and this Starwise reads up to "
            f"{FORMAT_VERSION}: upgrade Starwise."
        )
    if not isinstance(document.get("datasets", {}), dict):
        raise InputError(
            f"In {home.settings}, `datasets` cannot be used: each custom dataset is a "
            "section, such as [datasets.shop]."
        )
    return document


def write_document(home: Home, document: tomlkit.TOMLDocument) -> None:
    """Replace the settings file of `home` with `document`, atomically."""
    write_atomically(home.settings, tomlkit.dumps(document))


def load_settings(home: Home) -> Settings:
    """Return the settings of `home`. `STARWISE_DASK` overrides `cluster.dask`.

    Raises:
        InputError: The file is unreadable, or a setting is unknown or invalid.
    """
    values: dict[str, Any] = read_document(home).unwrap()
    cluster = values.setdefault("cluster", {})
    if (dask := os.environ.get("STARWISE_DASK")) and isinstance(cluster, dict):
        cluster["dask"] = dask
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        raise InputError(f"In {home.settings}, {format_first_error(error)}.") from error
    # Relative to the file, since cron and the scheduler start in other directories.
    data = settings.data and home.root / settings.data.expanduser()
    return settings.model_copy(update={"data": data})
