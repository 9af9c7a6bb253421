"""Convergence diagnostics, thinning and rank summaries of a posterior."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats

from starwise import OrdinalModel
from starwise.ordinal.diagnostics import Convergence, compute_split_r_hat
from starwise.ordinal.ranks import compute_rank_columns, compute_star_scale
from starwise.ordinal.simulate import simulate_ratings


def test_item_r_hat_matches_arviz():
    draws = np.random.default_rng(0).normal(size=(4, 101, 6)).cumsum(axis=1)
    expected = array_stats.rhat(draws.transpose(2, 0, 1), method="split")
    assert compute_split_r_hat(draws) == pytest.approx(expected)


@pytest.mark.parametrize(
    "diagnostics", [(1.011, 500, 1), (1, 399, 1), (1, 500, 1.021), (np.nan, 500, 1), (1, np.nan, 1)]
)
def test_any_failed_diagnostic_fails_the_fit(diagnostics):
    assert Convergence(1.01, 400, 1.02).passed
    assert not Convergence(*diagnostics).passed


def test_retained_draws_are_bounded():
    ratings, _ = simulate_ratings(30, 10, 200)
    posterior = OrdinalModel(chains=2, draws=9000, random_state=0).fit_ratings(ratings).posterior_
    assert posterior.parameters["item_sd"].shape == (2, 9000)
    assert len(posterior.predictive) <= 256
    assert posterior.item_effects.shape == (2, 2250, 10)


def test_rank_columns_match_scipy():
    scores = np.random.default_rng(0).normal(np.linspace(0, 3, 40), size=(201, 40))
    ranks, columns = stats.rankdata(-scores, axis=1), compute_rank_columns(scores)
    assert columns["rank_low"].tolist() == np.quantile(ranks, 0.05, axis=0).tolist()
    assert columns["rank_high"].tolist() == np.quantile(ranks, 0.95, axis=0).tolist()
    assert columns["p_top_10"] == pytest.approx((ranks <= 10).mean(axis=0))


def test_star_scale_maps_outer_cutpoints_to_level_midpoints():
    cutpoints = np.array([-2.0, -1.2, 0.1, 1.0])
    intercept, slope = compute_star_scale(cutpoints, np.arange(1.0, 6), np.ones(5))
    assert intercept + slope * cutpoints[[0, -1]] == pytest.approx([1.5, 4.5])
    assert compute_star_scale(np.array([0.3]), np.arange(2.0), np.ones(2)) == pytest.approx(
        (0.2, 1)
    )
