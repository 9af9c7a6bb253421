"""Identifying a publisher's release in a directory or a zip."""

import json
import re
import zlib
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from starwise.core.errors import InputError
from starwise.io.archives import list_members, open_member
from starwise.io.layout import normalize_column_name
from starwise_flows.sources import anime, goodbooks, goodreads, movielens
from starwise_flows.sources.fingerprint import Fingerprint, make_source_changed_error
from starwise_flows.sources.source import MARKER_FILE, RawTable, Release, Source

RELEASES = (*goodbooks.RELEASES, *goodreads.RELEASES, *movielens.RELEASES, *anime.RELEASES)
_HEAD_BYTES = 1 << 16


def contains_release(location: Path, kind: str) -> bool:
    """Return whether the directory or zip `location` has the required files of a `kind` release."""
    return _identify_release(_list_files(location), kind) is not None


def read_source(dataset: str, kind: str, location: Path) -> Source:
    """Identify the release of `kind` in the directory or zip `location`, and hash its files.

    Raises:
        InputError: `location` holds no such release, or is damaged.
        SourceChangedError: The zip was replaced while it was inspected.
    """
    names = _list_files(location)
    layout = _identify_release(names, kind)
    if layout is None:
        raise InputError(
            f"{location} does not hold a release of {kind}: {_describe_expected_files(kind)}."
        )
    archive = location if location.is_file() else None
    if layout is goodbooks.GOODBOOKS and _has_id_column(_read_head(archive, names, "books.csv")):
        layout = goodbooks.KAGGLE
    files = {table.name: _find_table_files(table, names) for table in layout.tables}
    marker = json.loads(_read_head(archive, names, MARKER_FILE) or "{}")
    release = marker.get("release") or _read_release_name(layout, location, archive, names)
    paths = [archive] if archive else [Path(name) for group in files.values() for name in group]
    is_simulated = marker.get("is_simulated", False)
    fingerprint = Fingerprint.compute(paths, f"{layout.name} {is_simulated}")
    if archive and list_members(archive) != names:
        raise make_source_changed_error(dataset)
    return Source(dataset, layout, location, files, fingerprint, release, archive, is_simulated)


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _describe_expected_files(kind: str) -> str:
    alternatives = [
        " with ".join(table.patterns[0] for table in release.tables if table.required)
        for release in RELEASES
        if release.kind == kind
    ]
    return "expected " + ", or ".join(dict.fromkeys(alternatives))


def _list_files(location: Path) -> list[str]:
    if is_zip(location):
        return list_members(location)
    return sorted(str(path) for path in location.glob("*") if path.is_file())


def _identify_release(names: list[str], kind: str) -> Release | None:
    for release in RELEASES:
        required = [table for table in release.tables if table.required]
        if release.kind == kind and all(_find_table_files(table, names) for table in required):
            return release
    return None


def _find_table_files(table: RawTable, names: list[str]) -> tuple[str, ...]:
    return next(filter(None, (_match_files(names, pattern) for pattern in table.patterns)), ())


def _match_files(names: list[str], pattern: str) -> tuple[str, ...]:
    """Return the shallowest matches: a zip may repeat a name in a directory of samples."""
    matches = [name for name in names if fnmatch(Path(name).name.lower(), pattern)]
    matches = matches or [name for name in names if Path(name).name.lower() == f"{pattern}.gz"]
    # A file that was extracted beside its archive must not be read twice.
    matches = [name for name in matches if not (name.endswith(".gz") and name[:-3] in matches)]
    min_depth = min((len(Path(name).parts) for name in matches), default=0)
    return tuple(name for name in matches if len(Path(name).parts) == min_depth)


def _read_head(archive: Path | None, names: list[str], pattern: str) -> str:
    """Return the start of the file that matches `pattern`, or "" if there is none."""
    for name in _match_files(names, pattern):
        with open_member(archive, name) if archive else Path(name).open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
        if name.lower().endswith(".gz"):
            with suppress(zlib.error):  # the loader reports the damage
                head = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(head, _HEAD_BYTES)
        return head.decode("utf-8-sig", errors="replace")
    return ""


def _has_id_column(text: str) -> bool:
    return "id" in map(normalize_column_name, re.split(r'[,;\t"]', text.partition("\n")[0]))


def _read_release_name(
    layout: Release, location: Path, archive: Path | None, names: list[str]
) -> str:
    """MovieLens's CSV releases share a layout, and give their name in the README."""
    if layout is not movielens.CSV:
        return layout.name
    text = f"{_read_head(archive, names, 'readme.txt')[:500]} {location.name}"
    match = re.search(r"\bml-(latest-small|latest|\d+m)\b", text)
    return match[0] if match else layout.name
