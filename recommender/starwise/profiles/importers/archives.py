"""In-memory extraction of zip and gzip exports, within a size limit."""

import gzip
import io
import zipfile
from pathlib import PurePosixPath
from typing import IO

from starwise.core.errors import InputError
from starwise.io.archives import translate_read_errors

MAX_BYTES = 64 * 2**20
MAX_MEMBERS = 20_000
LETTERBOXD_FILES = ("watchlist.csv", "watched.csv", "ratings.csv")
_IGNORED_DIRECTORIES = {"deleted", "orphaned", "likes", "lists", "__MACOSX"}


def make_size_error(file_name: str) -> InputError:
    return InputError(f"{file_name} is over {MAX_BYTES >> 20} MB, more than one person's history.")


def read_limited(stream: IO[bytes] | gzip.GzipFile, file_name: str) -> bytes:
    """Read `stream` to its end. Raises `InputError` beyond `MAX_BYTES`."""
    content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise make_size_error(file_name)
    return content


def unpack_export(content: bytes, file_name: str) -> dict[str, bytes]:
    """Return the history files in the archive `content` by name, or else `content` itself.

    Raises:
        InputError: The archive is damaged, encrypted or too large, or holds no single export.
    """
    with translate_read_errors(file_name, ValueError):  # zipfile's error for a corrupt offset
        if content.startswith(b"\x1f\x8b"):
            stream = gzip.GzipFile(fileobj=io.BytesIO(content))
            return {file_name: read_limited(stream, f"Unpacked, {file_name}")}
        if content.startswith(b"PK\x03\x04"):
            return _read_zip(content, file_name)
    return {file_name: content}


def _read_zip(content: bytes, file_name: str) -> dict[str, bytes]:
    if content.count(b"PK\x01\x02") > MAX_MEMBERS:
        raise InputError(
            f"{file_name} holds over {MAX_MEMBERS:,} files, more than any export does."
        )
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [
            archive.getinfo(member)
            for member in _select_history_files(archive.namelist(), file_name)
        ]
        if sum(member.file_size for member in members) > MAX_BYTES:
            raise make_size_error(f"Unpacked, {file_name}")
        # Python bounds the output of one read only for these two methods.
        if any(
            member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            for member in members
        ):
            raise InputError(f"{file_name} is compressed in an unusual way; unpack it first.")
        return {
            PurePosixPath(member.filename).name: read_limited(archive.open(member), file_name)
            for member in members
        }


def _select_history_files(members: list[str], file_name: str) -> list[str]:
    if "[Content_Types].xml" in members or "mimetype" in members:
        raise InputError(f"{file_name} is a workbook; save its sheet as CSV and import that.")
    paths = {member: PurePosixPath(member.replace("\\", "/")) for member in members}
    readable = {
        member: path
        for member, path in paths.items()
        if path.suffix.lower() in (".csv", ".tsv", ".xml")
        and path.name.lower() != "profile.csv"
        and _IGNORED_DIRECTORIES.isdisjoint(path.parts[:-1])
    }
    letterboxd_members = [
        member for member, path in readable.items() if path.name in LETTERBOXD_FILES
    ]
    if len({readable[member].parent for member in letterboxd_members}) == 1:
        return letterboxd_members
    if len(readable) != 1:
        raise InputError(f"{file_name} holds no single export; unpack it and import one file.")
    return list(readable)
