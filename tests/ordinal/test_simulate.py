import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from starwise.core.errors import InputError
from starwise.ordinal.simulate import (
    compute_levels,
    level_probabilities,
    simulate_levels,
    simulate_ratings,
)

CUTPOINTS = [1.5, 2.5, 3.5, 4.5]
ERROR_DISTRIBUTIONS = {"probit": stats.norm, "logit": stats.logistic}


@pytest.mark.parametrize("link", ERROR_DISTRIBUTIONS)
def test_levels_match_discretized_latents(link):
    latents = ERROR_DISTRIBUTIONS[link].rvs(3.8, 1.3, 100_000, random_state=1)
    expected_counts = np.bincount(np.searchsorted(CUTPOINTS, latents))
    counts = np.bincount(simulate_levels(CUTPOINTS, 3.8, 1.3, link=link, size=100_000, rng=0))
    assert stats.chi2_contingency([expected_counts, counts]).pvalue > 0.01


@given(st.floats(-15, 20), st.floats(0.7, 5), st.sampled_from(list(ERROR_DISTRIBUTIONS)))
def test_probabilities_sum_to_one_and_keep_both_tails(mean, spread, link):
    probabilities = level_probabilities(CUTPOINTS, mean, spread, link)
    errors = ERROR_DISTRIBUTIONS[link](mean, spread)
    assert probabilities.sum() == pytest.approx(1)
    np.testing.assert_allclose(probabilities[[0, -1]], [errors.cdf(1.5), errors.sf(4.5)], rtol=1e-9)


@pytest.mark.parametrize(
    "call",
    [
        lambda: simulate_levels([2, 1], 0),
        lambda: simulate_levels([1, 2], 0, 0),
        lambda: simulate_levels([1, 2], np.nan),
        lambda: simulate_levels([1, 2], 0, link="cauchit"),
        lambda: simulate_ratings(2, 2, 5),
    ],
)
def test_invalid_arguments_raise_input_error(call):
    with pytest.raises(InputError):
        call()


def test_simulated_ratings_follow_true_item_effects():
    ratings, truth = simulate_ratings(400, 30, 9000, structure="response-style")
    assert len(set(zip(ratings.users, ratings.items, strict=True))) == 9000
    means = np.bincount(ratings.items, ratings.values) / np.bincount(ratings.items)
    assert np.corrcoef(means, truth.item_effects)[0, 1] > 0.95


def test_computed_levels_follow_level_probabilities():
    _, truth = simulate_ratings(3, 3, 1, structure="factor")
    users, items = np.full(50_000, 1), np.full(50_000, 2)
    levels = compute_levels(truth, users, items, np.random.default_rng(0).normal(size=50_000))
    mean = truth.user_effects[1] + truth.item_effects[2]
    mean += truth.user_factors[1] @ truth.item_factors[2]
    spread = np.exp(truth.user_log_spreads[1] + truth.item_log_spreads[2])
    expected = level_probabilities(truth.user_cutpoints[1], mean, spread)
    assert np.bincount(levels, minlength=5) / 50_000 == pytest.approx(expected, abs=0.01)
