"""Timings of the profile commands and pages, on a simulated catalog of 60,000 titles."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from starlette.testclient import TestClient
from tests.marts_builder import build_dataset, publish_datasets

import starwise
from benchmarks.harness import Measurement, measure_seconds
from starwise.core.home import Home
from starwise.core.text import write_csv
from starwise.profiles.comparisons import get_next_prompt, record_comparison
from starwise.profiles.records import ComparisonOutcome
from starwise.profiles.search_index import Item
from starwise.profiles.service import ProfileService
from starwise.profiles.store import Profile
from starwise_app.web.server import create_app

STARWISE = Path(sys.executable).with_name("starwise")
PAGES = ("", "item?id=7", "for-you", "compare", "taste", "history", "search?q=the")


def generate_films(count: int, rng: np.random.Generator) -> list[Item]:
    """Return films with titles of one to five words, some common; a fifth have a second title."""
    syllables = [onset + vowel for onset in "bcdfghklmnprstvw" for vowel in "aeiou"]
    vocabulary = ["".join(rng.choice(syllables, rng.integers(1, 4))) for _ in range(20_000)]

    def generate_title() -> str:
        word_indexes = (len(vocabulary) ** rng.random(rng.integers(1, 6))).astype(int) - 1
        return (
            "The " * (rng.random() < 0.2)
            + " ".join(vocabulary[word] for word in word_indexes).title()
        )

    return [
        Item(
            str(index),
            index,
            generate_title(),
            other_titles=[generate_title()] if index % 5 == 0 else [],
            year=int(2019 - min(rng.exponential(20), 110)),
            genres=[f"genre {genre}" for genre in rng.choice(19, 2, replace=False)],
            imdb_id=str(100_000 + index),
        )
        for index in range(count)
    ]


def write_letterboxd(path: Path, films: list[Item], rng: np.random.Generator) -> Path:
    """Write the export that is hardest to match: names and years, with no ids."""
    columns = ("Name", "Year", "Letterboxd URI", "Rating")
    rows = [(film.title, film.year, "", rng.integers(1, 11) / 2) for film in films]
    with path.open("w", encoding="utf-8") as file:
        write_csv((dict(zip(columns, row, strict=True)) for row in rows), file, columns)
    return path


def run_command(home: Home, *arguments: str | Path) -> None:
    environment = os.environ | {"STARWISE_HOME": str(home.root)}
    subprocess.run([STARWISE, *arguments], env=environment, check=True, capture_output=True)


def time_commands(home: Home, export: Path, n_rows: int, title: str) -> list[Measurement]:
    run = partial(run_command, home)
    import_seconds = min(
        measure_seconds(partial(run, "import", export, "--profile", name)) for name in "abc"
    )
    commands = {"recommend": (), "why": (title,), "similar": (title,), "search": (title,)}
    return [
        Measurement(f"`import` of {n_rows:,} rows, half absent", "s", import_seconds, target="3 s")
    ] + [
        Measurement(
            f"`{command}`",
            "s",
            measure_seconds(partial(run, command, "movies", *arguments), repeats=3),
            target="1 s" * (command == "recommend"),
        )
        for command, arguments in commands.items()
    ]


def time_next_pair(service: ProfileService, n_answers: int) -> Measurement:
    """Time from an answer to the next pair, including the write."""
    prompts = [get_next_prompt(service)]

    def answer_prompt() -> None:
        assert prompts[-1].pair
        left, right = prompts[-1].pair
        record_comparison(service, left.ref, right.ref, list(ComparisonOutcome)[len(prompts) % 3])
        prompts.append(get_next_prompt(service))

    median = float(np.median([measure_seconds(answer_prompt) for _ in range(n_answers)]))
    description = f"next pair, {prompts[0].n_known:,} known titles, median of {n_answers}"
    return Measurement(description, "ms", 1000 * median, target="100 ms")


def time_pages(home: Home) -> list[Measurement]:
    client = TestClient(create_app(home, {}), "http://localhost")

    def load_page(page: str) -> None:
        client.get(f"/d/movies/{page}").raise_for_status()

    return [
        Measurement(
            f"page /{page.partition('?')[0]}",
            "ms",
            1000 * measure_seconds(partial(load_page, page), 3),
        )
        for page in PAGES
    ]


def measure(data: Path | None, quick: bool = False) -> list[Measurement]:
    n_titles, n_rows, n_known = (600, 100, 50) if quick else (60_000, 5_000, 2_000)
    rng = np.random.default_rng(0)
    films = generate_films(n_titles + n_rows // 2, rng)
    with tempfile.TemporaryDirectory() as directory:
        home = Home.locate(directory)
        publish_datasets(
            home, build_dataset("movies", "movies", films[:n_titles], n_users=300, n_dimensions=64)
        )
        run_command(
            home, "import", write_letterboxd(home.root / "history.csv", films[:n_known], rng)
        )
        export = write_letterboxd(home.root / "long.csv", films[-n_rows:], rng)
        title = max(films[:50], key=lambda film: len(film.title)).title
        service = ProfileService(
            starwise.open(home.root).get_dataset("movies"), Profile.from_name(home)
        )
        return [
            *time_commands(home, export, n_rows, title),
            time_next_pair(service, 3 if quick else 40),
            *time_pages(home),
        ]
