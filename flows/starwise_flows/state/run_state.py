"""The status of each dataset's latest run. It outlives a killed run, which is how one is found."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from starwise.core.home import Home
from starwise.core.serialization import read_json, stored, write_json

FORMAT_VERSION = 1


def format_utc_now() -> str:
    """Return the present time in UTC as ISO text without a zone."""
    return datetime.now(UTC).replace(tzinfo=None).isoformat(" ", "microseconds")


@dataclass(frozen=True)
class RunStatus:
    """How far a run of `dataset` got. `message` and `exit_code` describe a failure."""

    dataset: str = stored("dataset")
    state: Literal["running", "published", "unchanged", "held", "failed"] = stored("state")
    run_id: str | None = stored("run_id", default=None)
    stage: str | None = stored("stage", default=None)
    message: str = stored("message", default="")
    exit_code: int = stored("exit_code", default=0)
    updated_at: str = stored("at", default_factory=format_utc_now)

    def to_failure(self, message: str, exit_code: int) -> RunStatus:
        """Return this run as failed at the present time, in the same stage."""
        return RunStatus(self.dataset, "failed", self.run_id, self.stage, message, exit_code)


def write_status(home: Home, status: RunStatus) -> None:
    """Store `status` as its dataset's latest and, if it failed, as its last failure."""
    # Lines after the first may quote input rows, which must not outlive their user.
    status = replace(status, message=status.message.partition("\n")[0])
    # On a full disk, the failure that is being recorded matters more than this one.
    with suppress(OSError):
        for kind in ("latest", "failed") if status.state == "failed" else ("latest",):
            write_json(status, home.state / kind / f"{status.dataset}.json", FORMAT_VERSION)


def read_statuses(home: Home, kind: Literal["latest", "failed"] = "latest") -> dict[str, RunStatus]:
    """Return each dataset's latest status, or its last failure."""
    paths = sorted((home.state / kind).glob("[!.]*.json"))
    return {path.stem: read_json(RunStatus, path, FORMAT_VERSION) for path in paths}


def get_failure_log(home: Home, dataset: str) -> Path:
    """Return the file that holds the traceback of the last unexpected error of `dataset`."""
    return home.logs / f"failure-{dataset}.log"


def delete_status(home: Home, dataset: str, kind: Literal["latest", "failed"]) -> None:
    """Delete the latest status, or the last failure, of `dataset`."""
    (home.state / kind / f"{dataset}.json").unlink(missing_ok=True)
