"""Time and peak memory of the two largest reference embeddings, each in its own process."""

import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from benchmarks.harness import Measurement, measure_seconds
from starwise.data.ratings import Ratings
from starwise.embeddings.settings import EmbeddingSettings
from starwise.warehouse import marts
from starwise.warehouse.reference_embedding import embed_reference

GENOME_SHAPE = (13_816, 1_128)
TOPIC_COUNT = 200


def write_genome(database: Path, n_films: int, n_tags: int) -> None:
    """Write a simulated genome: a film has a few topics, and a topic raises a few tags."""
    from tests.marts_builder import write_tag_marts  # kept out of the measured subprocess

    rng = np.random.default_rng(0)
    logits = rng.gamma(0.1, 2, (n_films, TOPIC_COUNT)) @ rng.gamma(0.02, 2, (TOPIC_COUNT, n_tags))
    relevance = 1 / (1 + np.exp(3 - logits - rng.normal(0, 0.7, logits.shape)))
    films, tags = np.indices(relevance.shape, np.int32).reshape(2, -1)
    names = pd.Categorical.from_codes(tags, pd.Index([f"tag {tag}" for tag in range(n_tags)]))
    cells = {"item_index": films, "kind": "genome", "tag": names, "value": relevance.ravel()}
    with duckdb.connect(database) as connection:
        write_tag_marts(connection, "movies", pd.DataFrame(cells))


def write_books(directory: Path, data: Path) -> Path:
    from starwise_flows.context import RunContext
    from starwise_flows.source_lookup import locate_source
    from starwise_flows.sources.raw import load_raw
    from starwise_flows.tasks.marts.dbt import build_marts

    context = RunContext("books", "benchmark", directory)
    load_raw(context, locate_source("books", data / "data", {}))
    build_marts(context)
    return context.database


def build_dense_ratings(n_films: int, n_users: int = 100) -> Ratings:
    """Return a dense rating matrix, so that every film passes the popularity filter."""
    users, films = np.indices((n_users, n_films), np.int32).reshape(2, -1)
    levels = np.zeros(len(users), np.int8)
    return Ratings(users, films, levels, np.arange(n_users), np.arange(n_films), np.arange(1.0, 6))


def get_peak_gigabytes() -> float:
    # On Linux `ru_maxrss` carries over from the parent process.
    if sys.platform == "linux":
        status = Path("/proc/self/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def time_embedding(database: Path, dataset: str, n_films: int = 0) -> tuple[float, float]:
    with duckdb.connect(database, read_only=True) as connection:
        ratings = (
            build_dense_ratings(n_films) if n_films else marts.read_ratings(connection, dataset)
        )
        time = measure_seconds(
            lambda: embed_reference(connection, dataset, ratings, EmbeddingSettings())
        )
    return time, get_peak_gigabytes()


def measure_in_subprocess(
    label: str, database: Path, dataset: str, n_films: int = 0
) -> list[Measurement]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        time, memory = pool.submit(time_embedding, database, dataset, n_films).result()
    return [
        Measurement(f"{label}: time", "s", time, target="about 60 s"),
        Measurement(f"{label}: peak memory", "GB", memory, target="under 4 GB"),
    ]


def measure(data: Path | None, quick: bool = False) -> list[Measurement]:
    n_films, n_tags = (300, 50) if quick else GENOME_SHAPE
    with tempfile.TemporaryDirectory() as name:
        genome = Path(name) / "genome.duckdb"
        write_genome(genome, n_films, n_tags)
        label = f"embedding a simulated genome of {n_films:,} films by {n_tags:,} tags"
        results = measure_in_subprocess(label, genome, "movies", n_films)
        if data is not None and not quick:
            results += measure_in_subprocess(
                "embedding the real book shelves", write_books(Path(name), data), "books"
            )
    return results
