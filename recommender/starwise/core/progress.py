"""Progress of long steps on standard error. Silent until `enable_display` is called."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING

from starwise.core.text import strip_control_characters

if TYPE_CHECKING:
    from rich.progress import Progress

# Prefect copies this logger into the log of the flow run.
_log = logging.getLogger("starwise")
_log.setLevel(logging.INFO)
_SECONDS_BETWEEN_LINES = 30
_is_nested = ContextVar("is_nested", default=False)


class Step:
    """A step under way. Without a terminal to draw a bar on, it writes an occasional line."""

    def __init__(self, label: str, total: float | None) -> None:
        self.label = strip_control_characters(label)
        self.total = total
        self.done = 0.0
        self._last_line = time.monotonic()

    def advance(self, n: float = 1) -> None:
        """Add `n` units to the work done."""
        with _display.lock:
            self.done += n
            if self.total and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
                self._last_line = time.monotonic()
                _display.line(f"    {self.label}: {min(self.done / self.total, 1):.0%}")


class _Display:
    def __init__(self) -> None:
        self.shown = False
        self.bars: Progress | None = None
        self.lock = threading.RLock()

    def line(self, text: str) -> None:
        if self.shown and not self.bars:
            with suppress(OSError):  # a closed pipe must not fail the run
                print(text, file=sys.stderr, flush=True)


_display = _Display()


def enable_display() -> None:
    """Show progress from now on: as bars on a terminal, and otherwise as lines."""
    _display.shown = True
    if sys.stderr.isatty() and not _display.bars:
        from rich import progress
        from rich.console import Console

        _display.bars = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )


def print_note(text: str) -> None:
    """Log `text`, and print it as a line that stays on the screen."""
    text = strip_control_characters(text)
    _log.info(text)
    _display.line(text)
    if _display.bars:
        _display.bars.console.print(text, markup=False, highlight=False, emoji=False)


@contextmanager
def track_step(label: str, total: float | None = None) -> Iterator[Step]:
    """Show `label` while the block runs. With a `total`, `advance` moves a bar towards it."""
    current = Step(label, total)
    _log.info(current.label)
    if not _is_nested.get():  # a nested step prints a line only if it is slow
        _display.line(f"  {current.label}")
    outer = _is_nested.set(True)
    try:
        bars = _display.bars
        with _bar(bars, current.label, total) if bars else nullcontext(current) as shown:
            yield shown
    finally:
        _is_nested.reset(outer)


@contextmanager
def _bar(bars: Progress, label: str, total: float | None) -> Iterator[Step]:
    class Bar(Step):
        def advance(self, n: float = 1) -> None:
            bars.advance(task, n)

    with _display.lock:
        task = bars.add_task(label, total=total)
        bars.start()
        bars.console.show_cursor()  # a killed run could not restore it
    try:
        yield Bar(label, total)
    finally:
        with _display.lock:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()
