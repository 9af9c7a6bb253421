from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from starwise.ordinal.model import OrdinalModel
from starwise.ordinal.simulate import simulate_ratings
from starwise.ranking.drift import compute_normal_scores, compute_rating_keys, detect_drift

N_OLD = 60_000


@pytest.fixture(scope="module")
def ratings():
    """The rows past N_OLD are the 1% that are new."""
    return simulate_ratings(1500, 100, N_OLD + 600)[0]


@pytest.fixture(scope="module")
def previous(ratings):
    old = ratings.subset(np.arange(N_OLD))
    return OrdinalModel(random_state=0).fit_ratings(old), compute_rating_keys(old)


def renumber(ratings):
    """The same ratings under other indexes, as after a new user or item sorts in first."""
    return replace(
        ratings,
        users=ratings.n_users - 1 - ratings.users,
        items=ratings.n_items - 1 - ratings.items,
        user_ids=ratings.user_ids[::-1],
        item_ids=ratings.item_ids[::-1],
    )


def test_one_percent_of_new_ratings_flags_the_shifted_item_and_almost_no_other(ratings, previous):
    is_new = np.arange(len(ratings)) >= N_OLD
    item = np.bincount(ratings.items[is_new]).argmax()
    lowered = np.maximum(ratings.levels - 2 * (is_new & (ratings.items == item)), 0)
    tests = detect_drift(*previous, renumber(replace(ratings, levels=lowered)))
    assert tests["n_new_ratings"].sum() == 600
    assert tests["item_id"][0] == ratings.item_ids[item]
    assert tests["is_real_move"][0] and tests["z_score"][0] < 0
    assert tests["is_real_move"].sum() <= 2


def test_unchanged_items_are_not_flagged(ratings):
    old = ratings.subset(np.arange(2000))  # an uncertain fit, with many cold-start users
    tests = detect_drift(
        OrdinalModel(random_state=0).fit_ratings(old), compute_rating_keys(old), ratings
    )
    assert tests["is_real_move"].sum() <= 1
    assert 0.7 < tests["z_score"].std() < 1.15


def test_deleted_ratings_are_not_tested(ratings, previous):
    assert detect_drift(*previous, renumber(ratings.subset(np.arange(N_OLD - 900)))).empty


def test_results_are_independent_of_batch_size(ratings, previous, monkeypatch):
    expected = detect_drift(*previous, ratings)
    monkeypatch.setattr("starwise.ranking.drift._BATCH_SIZE", 449)
    pd.testing.assert_frame_equal(detect_drift(*previous, ratings), expected, atol=1e-4)


def test_normal_scores_have_mean_zero_and_less_than_unit_variance():
    probabilities = np.array([0.002, 0.02, 0.1, 0.178, 0.7])
    scores = compute_normal_scores(np.tile(probabilities, (5, 1)), np.arange(5))
    assert probabilities @ scores == pytest.approx(0, abs=1e-6)
    assert probabilities @ scores**2 < 1
