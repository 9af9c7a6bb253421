"""Write a simulated release: the publisher's files, and the true parameters beside them."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from starwise.core import progress
from starwise.core.arrays import Floats
from starwise.core.errors import InputError
from starwise.core.serialization import to_mapping
from starwise.core.sql import quote_literal
from starwise.ordinal.summary import LatentSummary
from starwise.warehouse import Connection, connect_in_memory
from starwise_flows.sources.source import MARKER_FILE
from starwise_flows.synthetic.config import SimulationConfig
from starwise_flows.synthetic.domains import DOMAINS, Domain
from starwise_flows.synthetic.items import SyntheticItems, generate_items
from starwise_flows.synthetic.layouts import (
    LAYOUTS,
    RELEASES_WITH_UNRATED,
    WHOLE_STAR_RELEASES,
    FileQuery,
)
from starwise_flows.synthetic.tags import generate_genome, generate_shelves
from starwise_flows.synthetic.users import (
    SyntheticUsers,
    draw_interactions,
    estimate_level_probabilities,
    generate_users,
)


def write_release(config: SimulationConfig, directory: Path) -> None:
    """Write the release of `config` to `directory`. Equal configurations give equal files.

    Raises:
        InputError: `directory` holds files that Starwise did not write.
    """
    domain = DOMAINS[config.kind]
    if config.release in WHOLE_STAR_RELEASES:
        domain = replace(domain, level_fractions=(0.06, 0.11, 0.26, 0.35, 0.22), step=1)
    scale = domain.step * np.arange(1.0, len(domain.level_fractions) + 1)
    rng = np.random.default_rng(config.seed)
    catalog = generate_items(config, domain, rng)
    population = generate_users(config, domain, catalog, rng)
    probabilities = estimate_level_probabilities(population.truth, rng)
    with (
        stage_directory(directory) as staging_directory,
        _open_scratch_database(staging_directory) as connection,
    ):
        connection.register("items", _add_site_counts(catalog, probabilities, scale, rng))
        _store_interactions(connection, config, domain, catalog, population, rng)
        _register_tags(connection, config, domain, catalog, rng)
        for file in LAYOUTS[config.release]:
            write_file(connection, file, staging_directory)
        _write_truth(
            staging_directory / "truth", domain, catalog, population.truth, probabilities @ scale
        )
        write_marker(
            staging_directory,
            is_simulated=True,
            plan=to_mapping(config),
            scale=scale.tolist(),
            cutpoints=population.truth.cutpoints.tolist(),
        )


def write_file(connection: Connection, file: FileQuery, directory: Path) -> None:
    """Run the query of `file` on `connection`, and write its rows into `directory`."""
    with progress.track_step(f"Writing {file.name}"):
        connection.execute(
            f"copy ({file.query}) to {quote_literal(directory / file.name)} ({file.options})"
        )


def write_marker(directory: Path, **metadata: Any) -> None:
    """Write `metadata` to the marker file that identifies `directory` as written by Starwise."""
    (directory / MARKER_FILE).write_text(json.dumps(metadata, indent=1) + "\n")


@contextmanager
def stage_directory(directory: Path) -> Iterator[Path]:
    """Yield a temporary directory whose files replace those of `directory` on success.

    Raises:
        InputError: `directory` is a file, or is not empty and has no marker file.
    """
    if directory.is_file() or (any(directory.glob("*")) and not (directory / MARKER_FILE).exists()):
        raise InputError(f"{directory} already holds other files; choose a new or empty directory.")
    directory.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=directory.parent, prefix=".simulating-") as temporary_directory:
        staging_directory = Path(temporary_directory) / "files"
        staging_directory.mkdir()
        yield staging_directory
        directory.mkdir(exist_ok=True)
        _remove_previous_files(directory)
        # Move the marker first, so that simulated files never exist without it.
        for path in sorted(staging_directory.iterdir(), key=lambda path: path.name != MARKER_FILE):
            path.replace(directory / path.name)


def _remove_previous_files(directory: Path) -> None:
    for name in {file.name for files in LAYOUTS.values() for file in files}:
        (directory / name).unlink(missing_ok=True)
    shutil.rmtree(directory / "truth", ignore_errors=True)


@contextmanager
def _open_scratch_database(directory: Path) -> Iterator[Connection]:
    with connect_in_memory(spill=directory.parent / "spill") as connection:
        connection.execute("set memory_limit = '1500MB'; set enable_progress_bar = false")
        yield connection


def _add_site_counts(
    catalog: SyntheticItems, probabilities: Floats, scale: Floats, rng: np.random.Generator
) -> pd.DataFrame:
    n_raters = (50 + 2e4 * len(catalog.items) * catalog.popularity).astype(int)
    counts = rng.multinomial(n_raters, probabilities)
    return catalog.items.assign(
        site_counts=counts.tolist(), site_mean=(counts @ scale / n_raters).round(2)
    )


def _store_interactions(
    connection: Connection,
    config: SimulationConfig,
    domain: Domain,
    catalog: SyntheticItems,
    population: SyntheticUsers,
    rng: np.random.Generator,
) -> None:
    connection.execute("create table drawn (user_id int, item_id int, time int, level tinyint)")
    unrated_fraction = domain.unrated_fraction if config.release in RELEASES_WITH_UNRATED else 0
    with progress.track_step("Drawing ratings", total=config.n_ratings) as step:
        for rows in draw_interactions(catalog, population, unrated_fraction, rng):
            connection.append("drawn", rows)
            step.advance(int((rows["level"] >= 0).sum()))
    rating = f"nullif(level + 1, 0) * {domain.step}::double as rating"
    connection.execute(f"create view interactions as select *, {rating} from drawn")


def _register_tags(
    connection: Connection,
    config: SimulationConfig,
    domain: Domain,
    catalog: SyntheticItems,
    rng: np.random.Generator,
) -> None:
    # There must be enough tags for every genre and common shelf.
    config = replace(config, n_tags=max(config.n_tags, 2 * len(domain.genres)))
    if config.kind == "books":
        connection.register("shelves", generate_shelves(config, domain, catalog, rng))
    if config.kind == "movies":
        tags, scores = generate_genome(config, domain, catalog, rng)
        connection.register("genome_tags", tags)
        connection.register("genome", scores)


def _write_truth(
    directory: Path,
    domain: Domain,
    catalog: SyntheticItems,
    truth: LatentSummary,
    expected_rating: Floats,
) -> None:
    directory.mkdir()
    genres = [genre.lower().replace(" ", "_").replace("-", "_") for genre in domain.genres]
    items = catalog.items[["item_id"]].assign(
        quality=truth.item_effects,
        spread=np.exp(truth.item_log_spreads),
        expected_rating=expected_rating,
        rank=(-expected_rating).argsort().argsort() + 1,
        **{f"factor_{genre}": truth.item_factors[:, n] for n, genre in enumerate(genres)},
    )
    users = pd.DataFrame(
        {
            "user_id": np.arange(1, len(truth.user_effects) + 1),
            "leniency": truth.user_effects,
            "spread": np.exp(truth.user_log_spreads),
            **{f"taste_{genre}": truth.user_factors[:, n] for n, genre in enumerate(genres)},
        }
    )
    items.astype({"item_id": str}).to_parquet(directory / "items.parquet", index=False)
    users.astype({"user_id": str}).to_parquet(directory / "users.parquet", index=False)
