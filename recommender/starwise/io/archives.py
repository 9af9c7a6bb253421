"""Extracting archives and compressed files to disk, within a size limit."""

import bz2
import gzip
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from starwise.core.errors import InputError

MAX_BYTES = 32 * 10**9
CHUNK_BYTES = 1 << 22

# zipfile raises RuntimeError for an encrypted member.
_READ_ERRORS = (RuntimeError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, OSError)


def check_size(name: str, n_bytes: int) -> None:
    """Raise `InputError` if `n_bytes`, the size of the file `name`, exceeds `MAX_BYTES`."""
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"{name} holds over {MAX_BYTES // 10**9} GB, which is the limit for one file; "
            "leave out unused columns or old rows."
        )


def make_damaged_file_error(name: str, cause: Exception) -> InputError:
    """Return the error for the file `name`. Raise it from None: `cause` may quote rows."""
    error = InputError(f"{name} is truncated or damaged; export or download it again.")
    error.add_note(str(cause).partition("\n")[0][:200])
    return error


def list_members(archive: Path) -> list[str]:
    """Return the sorted file names in a zip, without hidden files such as macOS metadata."""
    with translate_read_errors(archive.name), zipfile.ZipFile(archive) as zip_file:
        names = [member.filename for member in zip_file.infolist() if not member.is_dir()]
    return sorted(name for name in names if not Path(name).name.startswith("."))


@contextmanager
def open_member(archive: Path, member: str) -> Iterator[IO[bytes]]:
    """Open `member` of a zip. An error in reading it is raised as `InputError`."""
    with (
        translate_read_errors(archive.name),
        zipfile.ZipFile(archive) as zip_file,
        zip_file.open(member) as stream,
    ):
        yield stream


def extract_member(archive: Path, member: str, directory: Path) -> Path:
    """Extract `member` of a zip under `directory`, and return its path."""
    with zipfile.ZipFile(archive) as zip_file:
        check_size(member, zip_file.getinfo(member).file_size)
        with translate_read_errors(archive.name):
            stream = zip_file.open(member)
        return _copy_stream(stream, archive.name, make_temporary_path(directory, Path(member).name))


def extract_files(path: Path, directory: Path) -> list[Path]:
    """Return `[path]` or, if it is compressed, its contents extracted under `directory`.

    Raises:
        InputError: The file is damaged, or exceeds `MAX_BYTES` before or after extraction.
    """
    check_size(path.name, path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix == ".zip":
        return [extract_member(path, member, directory) for member in list_members(path)]
    openers: dict[str, Any] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zst": _open_zstandard,
    }
    if suffix not in openers:
        return [path]
    target = make_temporary_path(directory, path.stem)
    return [_copy_stream(openers[suffix](path), path.name, target)]


def make_temporary_path(directory: Path, name: str) -> Path:
    """Return an unused path that ends in `name`, so that messages name the original file."""
    return Path(tempfile.mkdtemp(dir=directory)) / name


def _open_zstandard(path: Path) -> Any:
    import pyarrow  # compression.zstd is an optional part of a Python build

    return pyarrow.input_stream(str(path), compression="zstd")


def _copy_stream(stream: IO[bytes], name: str, target: Path) -> Path:
    with stream, target.open("wb") as output:
        while True:
            # Only reads are translated: a full disk is no fault of the input.
            with translate_read_errors(name):
                chunk = stream.read(CHUNK_BYTES)
            if not chunk:
                return target
            output.write(chunk)
            check_size(name, output.tell())


@contextmanager
def translate_read_errors(name: str, *other_errors: type[Exception]) -> Iterator[None]:
    """Raise `InputError` for a decompression error, or one of `other_errors`, in file `name`."""
    errors: tuple[type[Exception], ...] = (*_READ_ERRORS, *other_errors)
    try:
        yield
    except InputError:
        raise
    except errors as error:
        raise make_damaged_file_error(name, error) from None
