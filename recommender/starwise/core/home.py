"""The layout of a home, the cache directory, and atomic writes."""

import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs


@dataclass(frozen=True)
class Home:
    """One user's settings, warehouse, models, reports and profiles."""

    root: Path

    @classmethod
    def locate(cls, root: str | Path | None = None) -> Home:
        """Return the home at `root`; by default `STARWISE_HOME`, or the user data directory."""
        path = root or os.environ.get("STARWISE_HOME") or platformdirs.user_data_dir("starwise")
        return cls(Path(path).expanduser().resolve())

    def restrict_access(self) -> None:
        """Create the home, and close it to other accounts if it is open to all of them.

        A home that its owner opened to a group only stays so. In a directory that is not ours to
        close, such as `/tmp`, the files that this process creates are private instead.
        """
        with suppress(OSError):  # the first write reports a home that cannot be written
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = self.root.stat()
            if not status.st_mode & stat.S_IRWXO:
                return
            if status.st_uid == os.geteuid() and not status.st_mode & stat.S_ISVTX:
                self.root.chmod(0o700)
            else:
                os.umask(0o077)

    @property
    def settings(self) -> Path:
        return self.root / "starwise.toml"

    @property
    def warehouse(self) -> Path:
        return self.root / "warehouse.duckdb"

    @property
    def warehouse_log(self) -> Path:
        """The write-ahead log that a read-write session on the warehouse can leave."""
        return self.root / "warehouse.duckdb.wal"

    @property
    def profiles(self) -> Path:
        return self.root / "profiles"

    @property
    def mlflow_database(self) -> Path:
        return self.root / "mlflow.db"

    @property
    def mlflow_artifacts(self) -> Path:
        return self.root / "mlflow-artifacts"

    @property
    def prefect(self) -> Path:
        return self.root / "prefect"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def builds(self) -> Path:
        """Work in progress. Its content is obsolete when no run holds the lock."""
        return self.root / "builds"

    @property
    def quarantine(self) -> Path:
        """Quarantine for edited warehouses, and for files that recovery could not use."""
        return self.root / "set-aside"

    @property
    def state(self) -> Path:
        """Locks, and each dataset's run status."""
        return self.root / "state"

    @property
    def snapshots(self) -> Path:
        return self.root / "snapshots"

    @property
    def models(self) -> Path:
        return self.root / "models"

    def get_snapshot_directory(self, dataset: str, run_id: str) -> Path:
        """Return the directory of a run's tables, from which the warehouse is assembled."""
        return self.snapshots / dataset / run_id

    def get_model_directory(self, dataset: str, run_id: str) -> Path:
        """Return the directory of a run's saved models."""
        return self.models / dataset / run_id


def get_cache_directory() -> Path:
    """Return the directory of downloads, CmdStan and compiled code, which homes share."""
    path = os.environ.get("STARWISE_CACHE") or platformdirs.user_cache_dir("starwise")
    return Path(path).expanduser().resolve()


def compute_digest(files: Iterable[Path], *texts: str) -> str:
    """Return 16 hexadecimal digits of the SHA-256 of the content of `files` and of `texts`."""
    content = b"".join([*(path.read_bytes() for path in sorted(files)), *map(str.encode, texts)])
    return hashlib.sha256(content).hexdigest()[:16]


def get_bundled_directory(name: str) -> Path:
    """Return the directory `name`, `dbt` or `stan`, in the wheel or in an editable checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "bundled" / name
    return installed if installed.is_dir() else package.parents[1] / name


def write_atomically(path: Path, text: str) -> None:
    """Write `text` to `path`, so that a reader or a crash finds the old or the new text whole."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with temporary_path.open("w", encoding="utf-8") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
