"""Whether a dataset needs a run. Nothing here imports Prefect, so an idle run is quick."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

import starwise
import starwise_flows
from starwise.core.errors import InputError
from starwise.core.home import Home, compute_digest, get_bundled_directory
from starwise_flows.config import MAX_SEED, Settings
from starwise_flows.dataset_config import DEMO_DATASETS, PUBLIC_DATASETS
from starwise_flows.publishing import run_registry
from starwise_flows.source_lookup import list_public_datasets
from starwise_flows.sources.source import Source
from starwise_flows.state.run_state import RunStatus


class RunOptions(BaseModel):
    """The options of `starwise run`. They also define the form in Prefect's UI."""

    data: Path | None = Field(default=None, description="Holds books/, movies/ or anime/.")
    full: bool = Field(default=False, description="Add the search, other splits and every recipe.")
    engine: Literal["gibbs", "stan"] | None = Field(default=None, description="The sampler.")
    force: bool = Field(default=False, description="Run even if unchanged, or held by a rollback.")
    accept_shrink: bool = Field(default=False, description="Publish despite an unusual loss.")
    seed: int | None = Field(default=None, ge=0, le=MAX_SEED, description="Replaces the setting.")

    def override_settings(self, settings: Settings) -> Settings:
        """Return `settings` with the data directory, seed and engine that these options give."""
        ranking = replace(settings.ranking, engine=self.engine or settings.ranking.engine)
        seed = settings.seed if self.seed is None else self.seed
        overrides = {"data": self.data or settings.data, "seed": seed, "ranking": ranking}
        return settings.model_copy(update=overrides)


def select_datasets(requested: list[str], settings: Settings) -> list[str]:
    """Return `requested`; if empty, the custom and local datasets, or else the public ones.

    Raises:
        InputError: A requested name is unknown.
    """
    names = [*PUBLIC_DATASETS, *DEMO_DATASETS, *settings.datasets]
    if unknown := [dataset for dataset in requested if dataset not in names]:
        raise InputError(
            f"There is no dataset named {unknown[0]!r}: choose from {', '.join(names)}, "
            "or register yours with `starwise add`."
        )
    if requested:
        return list(dict.fromkeys(requested))
    local = list_public_datasets(settings.data) if settings.data else []
    return list(dict.fromkeys([*local, *settings.datasets])) or list(PUBLIC_DATASETS)


def find_skip_status(
    home: Home, settings: Settings, options: RunOptions, source: Source
) -> RunStatus | None:
    """Return the status `held` or `unchanged` if `source` needs no run, and otherwise None."""
    runs = run_registry.read_runs(home)
    current = run_registry.get_current_run(runs, source.dataset)
    if current is None or options.force:
        return None
    holding_runs = run_registry.get_holding_runs(runs, source.dataset)
    if any(run.input_hash == source.input_hash for run in holding_runs):
        return RunStatus(source.dataset, "held", current.run_id)
    hashes = (source.input_hash, compute_settings_hash(settings), compute_code_hash())
    is_unchanged = (
        hashes == (current.input_hash, current.settings_hash, current.code_hash)
        and current.is_full >= options.full
        and home.get_model_directory(*current.key).is_dir()
    )
    return RunStatus(source.dataset, "unchanged", current.run_id) if is_unchanged else None


def get_result_settings(settings: Settings) -> dict[str, Any]:
    """Return the settings that affect results. A dataset's own section is in its input hash."""
    return settings.model_dump(
        mode="json", include={"seed", "ranking", "embedding", "recommending"}
    )


def compute_settings_hash(settings: Settings) -> str:
    """Return the digest of `get_result_settings`."""
    return compute_digest([], json.dumps(get_result_settings(settings), sort_keys=True))


@cache
def compute_code_hash() -> str:
    """Return the digest of the Python, SQL, Stan and templates that a run executes."""
    packages = [Path(package.__file__ or "").parent for package in (starwise, starwise_flows)]
    dbt_project = get_bundled_directory("dbt")
    roots = *packages, dbt_project, get_bundled_directory("stan")
    generated = dbt_project / "target"  # by a developer's own dbt commands
    return compute_digest(
        path
        for root in roots
        for path in root.rglob("*")
        if path.suffix in (".py", ".sql", ".yml", ".csv", ".stan", ".html")
        and not path.is_relative_to(generated)
    )
