import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import ndcg_score
from tests.taste.synthetic import generate_dataset

from starwise.core.errors import InsufficientDataError
from starwise.data.holdout import split_by_user
from starwise.evaluation import recommendation_metrics
from starwise.evaluation.recommenders import Evaluator
from starwise.taste.scorers import get_scorer_class


@given(st.integers(0, 1000))
def test_pair_accuracy_is_somers_d(seed):
    scores, ratings = np.random.default_rng(seed).integers(0, 5, (2, 30))
    expected = (1 + stats.somersd(ratings, scores).statistic) / 2
    assert recommendation_metrics.compute_pair_accuracy(scores, ratings) == pytest.approx(expected)


@given(st.integers(0, 1000), st.integers(1, 20))
def test_ndcg_matches_scikit_learn(seed, n_liked):
    scores = np.random.default_rng(seed).random(40)
    expected = ndcg_score([np.arange(40) < n_liked], [scores], k=10)
    assert recommendation_metrics.compute_ndcg(
        np.argsort(-scores), np.arange(n_liked)
    ) == pytest.approx(expected)


def test_overlap_coverage_and_intervals():
    lists = [np.array(items) for items in ([0, 1], [0, 2], [0, 1])]
    np.testing.assert_allclose(recommendation_metrics.compute_overlaps(lists), [0.75, 0.5, 0.75])
    assert recommendation_metrics.estimate_coverage(lists, 10).value == pytest.approx(0.3)
    estimate = recommendation_metrics.estimate_mean(np.array([1, 4, np.nan, 2, 8]))
    expected = stats.ttest_1samp([1, 4, 2, 8], 0).confidence_interval()
    assert (estimate.low, estimate.high) == pytest.approx(tuple(expected))


def test_held_out_users_are_whole_and_at_most_a_fifth():
    ratings = generate_dataset().ratings
    holdout = split_by_user(ratings, seed=0)
    assert len(holdout.train) >= 0.8 * len(ratings)
    for user in holdout.test_users:
        assert user.user not in holdout.train.users
        items = np.sort(np.append(user.items, user.test_items))
        np.testing.assert_array_equal(items, ratings.items[ratings.users == user.user])
    with pytest.raises(InsufficientDataError):
        split_by_user(ratings.subset(ratings.users < 20), seed=0)


def test_default_scorer_beats_baselines_and_is_calibrated():
    dataset = generate_dataset(n_users=600)
    holdout = split_by_user(dataset.ratings, seed=0, min_ratings=40)
    data, users = (
        dataset.get_training_data(holdout.train),
        [user.truncate_history(20) for user in holdout.test_users],
    )
    scorers = [get_scorer_class(name).fit(data) for name in ("starwise", "popularity", "crowd")]
    evaluator = Evaluator(users, holdout.train, liked_from=4)
    estimates = {row[:2]: row[2] for row in evaluator.evaluate(scorers)}
    assert estimates["starwise", "pair_accuracy_gain"].low > 0.02
    assert estimates["starwise", "log_score"].low > estimates["crowd", "log_score"].high
    assert estimates["starwise", "ndcg_at_10"].low > estimates["popularity", "ndcg_at_10"].high
    assert estimates["starwise", "overlap"].high < estimates["popularity", "overlap"].low

    predictions = evaluator.predict(scorers[0])
    p_like = np.concatenate(
        [prediction.test_probabilities[:, 3:].sum(axis=1) for prediction in predictions]
    )
    liked = np.concatenate([user.test_levels >= 3 for user in users])
    for tercile in np.array_split(np.argsort(p_like), 3):
        assert liked[tercile].mean() == pytest.approx(p_like[tercile].mean(), abs=0.06)
