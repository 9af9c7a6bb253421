"""Cron expressions are validated and announced with the parser that runs them."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from starwise.core.errors import InputError
from starwise.core.home import Home
from starwise_flows.runtime.schedule_config import (
    ScheduleConfig,
    compute_run_times,
    get_active_schedule,
)
from starwise_flows.state import lock


@pytest.mark.parametrize(
    "cron", ["0 0 3 * * *", "* * * * * */5", "0 3 LW * *", "0 0 30 2 *", "R(0-9) 3 * * *", "", "x"]
)
def test_unusable_expression_is_rejected(cron):
    for schedule in (
        ScheduleConfig(cron, None, "UTC", []),
        ScheduleConfig("0 3 * * *", cron, "UTC", []),
    ):
        with pytest.raises(InputError, match=r"0 3 \* \* \*"):
            schedule.get_next_run_time()


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("@daily", ["2027-01-02T00:00:00+01:00", "2027-01-03T00:00:00+01:00"]),
        ("0 3 * * SAT-SUN", ["2027-01-02T03:00:00+01:00", "2027-01-03T03:00:00+01:00"]),
        # Prefect fires on either day field: the 3rd is odd, and the 4th is a Monday.
        ("0 3 */2 * 1", ["2027-01-03T03:00:00+01:00", "2027-01-04T03:00:00+01:00"]),
    ],
)
def test_run_times_follow_prefect(cron, expected):
    start = datetime(2027, 1, 1, 12, tzinfo=UTC)
    run_times = asyncio.run(compute_run_times(cron, "Europe/Paris", 2, start))
    assert [time.isoformat() for time in run_times] == expected


def test_next_run_is_the_first_stored_time_in_the_future(tmp_path):
    home, now = Home(tmp_path), datetime.now(UTC)
    times = [now + timedelta(hours=hours) for hours in (-1, 1, 2)]
    upcoming = [time.isoformat() for time in times]
    ScheduleConfig("0 3 * * *", None, "UTC", [], upcoming_run_times=upcoming).save(home)
    assert get_active_schedule(home) is None
    with lock.acquire_lock(home, "schedule"):
        assert get_active_schedule(home).get_next_run_time() == times[1]


def test_version_1_schedule_file_is_read(tmp_path):
    home = Home(tmp_path)
    with lock.acquire_lock(home, "schedule"):
        (home.state / "timetable.json").write_text(
            '{"cron": "0 3 * * *", "full_cron": null, "timezone": "UTC", "datasets": [],'
            ' "prefect_url": "http://127.0.0.1:4200", "found": ["shop"]}'
        )
        schedule = get_active_schedule(home)
    assert schedule.includes_dataset("shop", is_registered=False)
    assert schedule.get_next_run_time().hour == 3
