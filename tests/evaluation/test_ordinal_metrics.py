from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from starwise.evaluation import ordinal_metrics
from starwise.evaluation.held_out import compute_damped_means
from starwise.evaluation.model_comparison import compare_models, compute_clustered_se
from starwise.ordinal.simulate import simulate_ratings


@given(st.integers(0, 10_000))
def test_pair_accuracy_equals_counting_every_pair(seed):
    ratings, _ = simulate_ratings(6, 9, 30, seed=seed)
    scores = np.random.default_rng(seed).integers(0, 4, 9).astype(float)  # with many ties
    expected = []
    for user in range(6):
        subset = ratings.subset(ratings.users == user)
        signs = [
            np.sign(
                (scores[subset.items[a]] - scores[subset.items[b]])
                * (subset.values[a] - subset.values[b])
            )
            for a, b in combinations(range(len(subset)), 2)
            if subset.levels[a] != subset.levels[b]
        ]
        if signs:
            expected.append((np.mean(signs) + 1) / 2)
    np.testing.assert_allclose(ordinal_metrics.compute_pair_accuracies(scores, ratings), expected)


def test_repeating_a_users_rows_does_not_shrink_the_clustered_error():
    values = np.random.default_rng(0).normal(size=200)
    single = compute_clustered_se(values, np.arange(200))
    assert single == pytest.approx(200 * stats.sem(values))
    repeated = compute_clustered_se(np.repeat(values, 5), np.repeat(np.arange(200) * 3, 5))
    assert repeated == pytest.approx(5 * single)


def test_stacking_recovers_mixture_where_softmax_saturates():
    rng = np.random.default_rng(0)
    values = rng.normal(np.where(rng.random(20_000) < 0.7, -1, 1))
    scores = {
        name: stats.norm.logpdf(values, mean) for name, mean in (("a", -1), ("b", 1), ("c", 6))
    }
    users = np.arange(len(values))
    table = compare_models(scores, users).set_index("model")
    np.testing.assert_allclose(table["weight"], [0.7, 0.3, 0], atol=0.015)
    assert table.loc["a", ["elpd_diff", "diff_se"]].tolist() == [0, 0]
    assert table.loc["b", "elpd_diff"] == pytest.approx((scores["b"] - scores["a"]).sum())
    assert compare_models(scores, users, stacking=False)["weight"].tolist() == [1, 0, 0]


def test_calibration_shows_overconfidence():
    rng = np.random.default_rng(0)
    truth = rng.uniform(0.2, 0.8, 50_000)
    levels = (rng.random(len(truth)) < truth).astype(int)
    calibrated = ordinal_metrics.compute_calibration(np.column_stack([1 - truth, truth]), levels)
    np.testing.assert_allclose(calibrated["observed"], calibrated["predicted"], atol=0.015)
    overconfident = 0.5 + 1.6 * (truth - 0.5)
    top = ordinal_metrics.compute_calibration(
        np.column_stack([1 - overconfident, overconfident]), levels
    ).iloc[-1]
    assert top["predicted"] - top["observed"] > 0.1


def test_damping_shrinks_means_to_overall_mean():
    ratings, _ = simulate_ratings(30, 4, 60)
    subset = ratings.values[ratings.items == 2]
    assert compute_damped_means(ratings, 0)[2] == pytest.approx(subset.mean())
    padded = [*subset, *[ratings.values.mean()] * 10]
    assert compute_damped_means(ratings, 10)[2] == pytest.approx(np.mean(padded))
