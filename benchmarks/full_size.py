"""The nightly run on simulated data of a publisher's layout and size, stage by stage."""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.harness import Measurement, measure_seconds
from starwise import warehouse
from starwise.core.home import Home
from starwise_flows.state import run_state
from starwise_flows.synthetic.config import FULL_CONFIGS, SimulationConfig, build_simulation_config
from starwise_flows.synthetic.writer import write_release

TARGET_MINUTES = {"books": 10, "movies": 30, "anime": 60}
STARWISE = Path(sys.executable).with_name("starwise")
WHOLE_RUN = "whole run"
# On the smaller datasets, the capped sample sizes would understate the growth.
SCALING_DATASET = "anime"


@dataclass(frozen=True)
class ResourceUsage:
    seconds: dict[str, float]  # for each stage, and the whole run
    gigabytes: dict[str, float]  # the peak of all the run's processes together
    disk_gigabytes: float
    structure: str
    skipped: list[str]
    command_seconds: dict[str, float]


def measure_nightly_run(config: SimulationConfig) -> ResourceUsage:
    with TemporaryDirectory() as name:
        data, home = Path(name) / "data", Home(Path(name) / "home")
        write_release(config, data / config.kind)
        os.environ["STARWISE_HOME"] = str(home.root)
        run = ("run", config.kind, "--data", data)
        times, peaks = _monitor_run([STARWISE, *run], home, config.kind)
        with warehouse.connect(home) as connection:
            query = "select timings, diagnostics ->> '$.ranking.structure' from results.runs"
            [(timings, structure)] = connection.execute(query).fetchall()
            skipped = connection.execute("select analysis from results.not_applicable").fetchall()
            commands = {"`run` with nothing to do": run} | _build_commands(connection, config.kind)
        disk = sum(path.stat().st_size for path in home.root.rglob("*")) / 1e9
        command_seconds = {name: time_command(*command) for name, command in commands.items()}
    stages = json.loads(timings) | times
    return ResourceUsage(
        stages, peaks, disk, structure, [name for (name,) in skipped], command_seconds
    )


def time_command(*arguments: str | Path, repeats: int = 3) -> float:
    command = [STARWISE, *arguments]
    return measure_seconds(
        lambda: subprocess.run(command, check=True, capture_output=True), repeats
    )


def _monitor_run(
    command: list[str | Path], home: Home, dataset: str
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the times that the run cannot record itself, and each stage's peak memory."""
    peaks, start_times, start = defaultdict(float), {}, time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess, KeyError):
                gigabytes = (
                    sum(process.memory_info().rss for process in [run, *run.children(True)]) / 1e9
                )
                stage = run_state.read_statuses(home)[dataset].stage
                start_times.setdefault(stage, time.perf_counter())
                for name in (stage, WHOLE_RUN):
                    peaks[name] = max(peaks[name], gigabytes)
            time.sleep(0.2)
    assert run.returncode == 0
    end = time.perf_counter()
    return {"publish": end - start_times["publish"], WHOLE_RUN: end - start}, peaks


def _build_commands(connection: warehouse.Connection, dataset: str) -> dict[str, tuple[str, ...]]:
    titles = "select title from results.item_ranks order by n_ratings desc limit 2"
    (title,), (other_title,) = connection.execute(titles).fetchall()
    [(user,)] = connection.execute("select max(user_id) from marts.user_stats").fetchall()
    return {
        "`rank`": ("rank", dataset),
        "`sql`, the mean of all ratings": ("sql", "select avg(rating) from marts.ratings"),
        "`search`": ("search", dataset, title),
        "`similar`": ("similar", dataset, title),
        "`versus`": ("versus", dataset, title, other_title),
        "`recommend --user`": ("recommend", dataset, "--user", user),
    }


def measure(data: Path, quick: bool = False, kind: str = "books") -> list[Measurement]:
    config = build_simulation_config(kind) if quick else FULL_CONFIGS[kind]
    usage = measure_nightly_run(config)
    print(f"Not applicable: {', '.join(usage.skipped)}. {usage}", file=sys.stderr, flush=True)
    size = f"{config.n_ratings:,} ratings, {config.n_users:,} users, {config.n_items:,} items"
    label, minutes = f"{kind}: {size}; ranked by {usage.structure}", usage.seconds[WHOLE_RUN] / 60
    rows = [
        Measurement(label, "min", minutes, target=f"about {TARGET_MINUTES[kind]} min"),
        Measurement("peak memory", "GB", usage.gigabytes[WHOLE_RUN], target="at most 12 GB"),
        Measurement("the home on disk", "GB", usage.disk_gigabytes),
    ]
    for stage, elapsed in usage.seconds.items():
        if stage != WHOLE_RUN:
            rows.append(
                Measurement(f"{stage}, peaking at {usage.gigabytes[stage]:.1f} GB", "s", elapsed)
            )
    rows += [
        Measurement(f"then {name}", "s", elapsed) for name, elapsed in usage.command_seconds.items()
    ]
    return rows + (_measure_scaling(config, usage) if kind == SCALING_DATASET else [])


def _measure_scaling(config: SimulationConfig, large: ResourceUsage) -> list[Measurement]:
    """Compare `large` with a run on a tenth of the users and ratings, in the same catalog."""
    small_config = build_simulation_config(
        config.kind,
        n_items=config.n_items,
        n_ratings=config.n_ratings // 10,
        n_users=config.n_users // 10,
    )
    small = measure_nightly_run(small_config)
    print(small, file=sys.stderr, flush=True)
    resources = {
        "time": (small.seconds, large.seconds),
        "memory": (small.gigabytes, large.gigabytes),
    }
    return [
        Measurement(
            f"{stage}: {name} against a tenth of the ratings",
            "times",
            after[stage] / before[stage],
            target="at most 12 times",
        )
        for name, (before, after) in resources.items()
        for stage in large.seconds
        if before.get(stage)
    ]
