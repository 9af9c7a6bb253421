"""The scheduler's configuration and upcoming run times, readable without importing Prefect."""

import asyncio
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from starwise.core.errors import InputError
from starwise.core.home import Home
from starwise.core.serialization import read_json, stored, write_json
from starwise_flows.state import lock

_FORMAT_VERSION = 1
_UPCOMING_RUN_COUNT = 10
_CRON_FIELD_COUNT = 5


@dataclass(frozen=True)
class ScheduleConfig:
    """What a scheduler runs, and when.

    Attributes:
        cron: The nightly deployment's cron expression.
        full_cron: The weekly deployment's, or None if it is only started manually.
        timezone: The IANA time zone of both expressions.
        datasets: The datasets named on the command line. If empty, each run selects the default.
        prefect_url: The URL of Prefect's UI, without credentials.
        initial_datasets: The datasets selected when the scheduler started.
        upcoming_run_times: The next run times of both deployments, ascending, in ISO 8601.
    """

    cron: str = stored("cron")
    full_cron: str | None = stored("full_cron")
    timezone: str = stored("timezone")
    datasets: list[str] = stored("datasets")
    prefect_url: str | None = stored("prefect_url", default=None)
    initial_datasets: list[str] = stored("found", default_factory=list)
    upcoming_run_times: list[str] = stored("upcoming", default_factory=list)

    def includes_dataset(self, dataset: str, is_registered: bool) -> bool:
        """Return whether scheduled runs include `dataset`, which may have been registered since."""
        return dataset in self.initial_datasets or (is_registered and not self.datasets)

    def get_next_run_time(self) -> datetime:
        """Return the next run time. It imports Prefect only if no stored time is in the future."""
        run_times = map(datetime.fromisoformat, self.upcoming_run_times)
        stored_time = next((time for time in run_times if time > datetime.now(UTC)), None)
        return stored_time or asyncio.run(self.compute_upcoming_run_times())[0]

    async def compute_upcoming_run_times(self) -> list[datetime]:
        """Return the next run times of both deployments. Errors are `compute_run_times`'s."""
        run_times = [
            time
            for cron in (self.cron, self.full_cron)
            if cron is not None
            for time in await compute_run_times(cron, self.timezone, count=_UPCOMING_RUN_COUNT)
        ]
        return sorted(run_times)[:_UPCOMING_RUN_COUNT]

    def save(self, home: Home) -> None:
        """Write this configuration for `get_active_schedule`."""
        write_json(self, get_schedule_path(home), _FORMAT_VERSION)


def get_schedule_path(home: Home) -> Path:
    """Return the path of the file that a scheduler writes once it is serving."""
    return home.state / "timetable.json"


def get_active_schedule(home: Home) -> ScheduleConfig | None:
    """Return the configuration of the home's running scheduler, or None if none is serving."""
    path = get_schedule_path(home)
    if path.exists() and lock.is_locked(home, "schedule"):
        return read_json(ScheduleConfig, path, _FORMAT_VERSION)
    return None


async def compute_run_times(
    cron: str, timezone: str, count: int, start: datetime | None = None
) -> list[datetime]:
    """Return the first `count` times from `start` (default: now) at which Prefect fires `cron`.

    Raises:
        InputError: `timezone` is unknown, or `cron` is invalid, random, has seconds or never fires.
    """
    try:
        ZoneInfo(timezone)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise InputError(
            f"{timezone!r} is not a time zone: use a name such as Europe/Paris."
        ) from None
    example = "03:00 each day is '0 3 * * *'"
    if len(cron.split()) > _CRON_FIELD_COUNT:
        raise InputError(
            f"{cron!r} has more than {_CRON_FIELD_COUNT} fields. Prefect reads the sixth as "
            f"seconds, and could start a run every second: {example}."
        )
    if re.search(r"(?i)\br\b", cron):
        raise InputError(f"{cron!r} has a random field, so its times are unpredictable: {example}.")

    from prefect.server.schemas.schedules import CronSchedule

    try:
        return list(await CronSchedule(cron=cron, timezone=timezone).get_dates(count, start))
    except ValueError:
        raise InputError(f"{cron!r} is not a cron expression that ever fires: {example}.") from None


if __name__ == "__main__":
    # The health check in docker-compose.yml: it succeeds while a scheduler is serving.
    raise SystemExit(get_active_schedule(Home.locate()) is None)
