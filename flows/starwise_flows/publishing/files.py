"""Durable moves of a run's directories: into place, into quarantine, or out of the home."""

import os
import shutil
import time
import uuid
from contextlib import suppress
from pathlib import Path

from starwise.core.home import Home


def sync_to_disk(path: Path) -> None:
    """Flush a file or directory, so that a power failure cannot undo the steps that follow."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def move_directory(source: Path, target: Path) -> None:
    """Rename `source` to `target` once all of its content is on the disk."""
    for path in (*source.rglob("*"), source):
        sync_to_disk(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
    sync_to_disk(target.parent)


def delete_directory(home: Home, directory: Path) -> None:
    """Delete a run's snapshot or models, if present. An interruption leaves all of it or none."""
    if not directory.exists():
        return
    trash = home.builds / f"_deleted-{uuid.uuid4().hex}"
    trash.mkdir(parents=True)
    directory.replace(trash / directory.name)
    shutil.rmtree(trash)
    if not any(directory.parent.iterdir()):
        directory.parent.rmdir()


def quarantine(home: Home, paths: list[Path]) -> Path:
    """Move `paths` under a new directory of `set-aside/`, and return that directory.

    The warehouse is linked instead, so that readers have it until it is replaced.
    """
    directory = home.quarantine / str(time.time_ns())
    for path in filter(Path.exists, paths):
        target = directory / path.relative_to(home.root)
        target.parent.mkdir(parents=True, exist_ok=True)
        if path == home.warehouse:
            target.hardlink_to(path)
        else:
            path.replace(target)
    return directory


def delete_quarantined(home: Home, dataset: str) -> list[Path]:
    """Delete the quarantined warehouses and the quarantined runs of `dataset`; return the paths."""
    patterns = [f"*/{home.warehouse.name}*", f"*/*/{dataset}"]
    paths = sorted(path for pattern in patterns for path in home.quarantine.glob(pattern))
    for path in paths:
        (shutil.rmtree if path.is_dir() else os.unlink)(path)
        with suppress(OSError):  # removes the parents that are now empty
            os.removedirs(path.parent)
    return paths
