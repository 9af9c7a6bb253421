import numpy as np
import pytest
from scipy import stats

from starwise.evaluation.model_selection import (
    order_by_accuracy,
    select_structures,
    tabulate_ranking_quality,
)
from starwise.ordinal.structures import RANKING_STRUCTURES


def make_accuracies(**leads):
    """Return accuracies in which each structure leads `hierarchical` by `leads` paired ses."""
    base, noise = np.linspace(0.3, 0.9, 400), np.resize([0.1, -0.1], 400)
    ahead = {
        name.replace("_", "-"): base + noise + z * stats.sem(noise) for name, z in leads.items()
    }
    return {"hierarchical": base, **ahead}


@pytest.mark.parametrize(
    ("lead", "incumbent", "first"),
    [
        (0.5, None, "response-style"),
        (1.9, "hierarchical", "hierarchical"),
        (2.1, "hierarchical", "response-style"),
        (-1.9, "response-style", "response-style"),
        (-2.1, "response-style", "hierarchical"),
    ],
)
def test_incumbent_stays_unless_beaten_by_two_standard_errors(lead, incumbent, first):
    selection = order_by_accuracy(
        make_accuracies(response_style=lead, factor=-9), RANKING_STRUCTURES, incumbent
    )
    assert selection.order[0] == first
    assert selection.order[-1] == "factor"
    assert first in selection.reason


def test_ranking_quality_is_paired_with_the_ranking_used():
    table = tabulate_ranking_quality(make_accuracies(factor=3), "hierarchical").set_index("ranking")
    assert table.loc["factor", "accuracy_diff"] / table.loc["factor", "diff_se"] == pytest.approx(3)
    assert table["is_used"].to_dict() == {"factor": False, "hierarchical": True}


def test_costly_structures_need_full_run_or_incumbency():
    base = np.linspace(0.3, 0.8, 100)
    accuracies = {"hierarchical": base, "response-style": base + 0.01, "factor": base + 0.02}

    def select_first(incumbent, n_ratings=1000, **options):
        return select_structures(accuracies, incumbent, n_ratings=n_ratings, **options).order[0]

    assert select_first(None, is_full_run=False) == "response-style"
    assert select_first(None, is_full_run=False, n_ratings=25_000_000) == "hierarchical"
    assert (
        select_first("response-style", is_full_run=False, n_ratings=25_000_000) == "response-style"
    )
    assert (
        select_first("response-style", is_full_run=True)
        == select_first("factor", is_full_run=False)
        == "factor"
    )


def test_without_accuracies_the_incumbent_precedes_the_nightly_structures():
    selection = select_structures({}, "factor", n_ratings=1000, is_full_run=True)
    assert selection.order == ("factor", "hierarchical", "response-style")
