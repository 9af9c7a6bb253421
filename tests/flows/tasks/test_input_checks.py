"""Which losses are unusual, and which earlier run is a valid baseline."""

import pytest
from tests.flows.released_home import ReleasedHome

from starwise_flows.tasks.input_checks import InputComparison

PREVIOUS_COUNTS = {"ratings": 1000, "users": 20, "rejected_rows": 200}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"ratings": 960, "users": 17}, []),
        ({"ratings": 2000, "rejected_rows": 400}, []),
        ({"ratings": 940}, ["ratings fell from 1,000 to 940"]),
        ({"users": 15}, ["users fell from 20 to 15"]),
        ({"rejected_rows": 300}, ["rejected rows rose from 200 to 300"]),
    ],
)
def test_losses_are_judged_against_the_previous_run(changes, expected):
    comparison = InputComparison(PREVIOUS_COUNTS | changes, PREVIOUS_COUNTS, is_same_source=True)
    assert comparison.describe_losses(max_loss=0.05) == expected


def test_other_data_under_the_same_name_inherit_no_baseline(tmp_path, prefect_url):
    released = ReleasedHome(tmp_path / "released", PREFECT_API_URL=prefect_url)
    released.write([f"other-{line}" for line in released.lines])
    printed = released.cli("run", "shop")
    assert released.sql("select count(*) from results.rank_moves") == [(0,)]
    assert "nothing is carried over" in printed.stderr
