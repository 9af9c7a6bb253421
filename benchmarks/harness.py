"""The measurement record, the timer and the dispatcher that all benchmarks share."""

import timeit
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path


@dataclass(frozen=True)
class Measurement:
    label: str
    unit: str
    value: float
    peer_name: str = ""
    peer_value: float | None = None
    target: str = ""
    higher_is_better: bool = False


def run_benchmark(name: str, data: Path, quick: bool) -> list[Measurement]:
    """Call `measure` of the module that `name` gives as MODULE or MODULE:VARIANT."""
    module, *variant = name.split(":")
    return import_module(f"benchmarks.{module}").measure(data, quick, *variant)


def measure_seconds(function: Callable[[], object], repeats: int = 1) -> float:
    """Return the shortest wall time of `repeats` calls, with garbage collection enabled."""
    return min(timeit.repeat(function, "gc.enable()", repeat=repeats, number=1))
