"""The hash of a source's content, which lets a run skip unchanged input."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from starwise.core.errors import InputError, StarwiseError
from starwise.core.home import get_cache_directory
from starwise.io.archives import check_size

_MIN_CACHED_BYTES = 50_000_000


class SourceChangedError(StarwiseError):
    """A source was modified between hashing and the end of loading. A later run may succeed."""

    exit_code = 4


@dataclass(frozen=True)
class Fingerprint:
    """The SHA-256 `digest` of `settings` and of the content of `paths`."""

    paths: tuple[Path, ...]
    settings: str
    digest: str

    @classmethod
    def compute(cls, paths: Iterable[Path], settings: str) -> Fingerprint:
        """Hash `paths` in order. Raise `InputError` if one is unreadable or too large."""
        paths = tuple(paths)
        files = _include_logs(paths)
        for path in files:
            check_size(path.name, path.stat().st_size)
        text = "\n".join([settings, *map(_get_file_hash, files)])
        return cls(paths, settings, hashlib.sha256(text.encode()).hexdigest())

    @contextmanager
    def require_unchanged(self, dataset: str) -> Iterator[None]:
        """Raise `SourceChangedError` unless the files match `digest` throughout the block.

        Hashing again detects a change before the block. The files' metadata detect one inside it,
        even if the content is then restored. The error replaces any that the block raises, since
        a half-written file also looks truncated.
        """
        signatures = self._read_signatures()
        try:
            yield
        finally:
            if (
                not all(path.is_file() for path in self.paths)
                or self.compute(self.paths, self.settings) != self
                or self._read_signatures() != signatures
            ):
                raise make_source_changed_error(dataset)

    def _read_signatures(self) -> list[tuple[str, int]]:
        """The link's own time is included, because a symbolic link can be redirected."""
        paths = filter(Path.exists, _include_logs(self.paths))
        return [(_read_signature(path), path.lstat().st_ctime_ns) for path in paths]


def make_source_changed_error(dataset: str) -> SourceChangedError:
    return SourceChangedError(
        f"The files of {dataset} changed while they were being read: run again when the export "
        "has finished."
    )


def _include_logs(paths: tuple[Path, ...]) -> list[Path]:
    """A DuckDB file's latest commits may still be in its write-ahead log."""
    return [*paths, *(log for path in paths if (log := Path(f"{path}.wal")).exists())]


def _read_signature(path: Path) -> str:
    status = path.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _get_file_hash(path: Path) -> str:
    """A large file's hash is cached until its metadata change."""
    if path.stat().st_size < _MIN_CACHED_BYTES:
        return _hash_file(path)
    signature = _read_signature(path)
    cache_path = (
        get_cache_directory() / "hashes" / hashlib.sha256(bytes(path.resolve())).hexdigest()
    )
    lines = cache_path.read_text().splitlines() if cache_path.exists() else []
    if lines[1:] == [signature]:
        return lines[0]
    digest = _hash_file(path)
    cache_path.parent.mkdir(parents=True, exist_ok=True)
    cache_path.write_text(f"{digest}\n{signature}")
    return digest


def _hash_file(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from error
