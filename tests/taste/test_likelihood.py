"""The fold-in against direct reference implementations of the same model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from tests.taste.synthetic import N_ITEMS, get_recommender

from starwise.data.scale_mapping import find_liked_level
from starwise.taste import observations
from starwise.taste.history import LEFT, RIGHT, TIE, Comparison, History
from starwise.taste.probit import differentiate_interval

ITEMS = st.integers(0, N_ITEMS + 3)
RATINGS = st.dictionaries(ITEMS, st.integers(1, 5), max_size=30)
COMPARISONS = st.lists(
    st.builds(Comparison, ITEMS, ITEMS, st.sampled_from([LEFT, TIE, RIGHT])).filter(
        lambda comparison: comparison.left != comparison.right
    ),
    max_size=15,
)


def fold_in(ratings=(), comparisons=(), scale=None):
    ratings = dict(ratings)
    history = History(list(ratings), list(ratings.values()), scale, comparisons=comparisons)
    return get_recommender().fold_in(history)


@pytest.mark.parametrize(("lower", "upper"), [(-1, 0.5), (2, 2.1), (-1e3, -30), (25, 1e3)])
def test_derivatives_match_truncated_normal_moments(lower, upper):
    noise = 1.3
    derivatives = differentiate_interval(*np.array([[lower], [upper], [noise]], float))
    error = stats.truncnorm(lower / noise, upper / noise, scale=noise)
    assert derivatives.gradient[0] == pytest.approx(error.mean() / noise**2)
    assert derivatives.curvature[0] == pytest.approx(
        (1 - error.var() / noise**2) / noise**2, rel=1e-4
    )


def compute_log_posterior(point, ratings, comparisons):
    model = get_recommender().preference_model
    n, compared = model.n_features, sorted({item for pair in comparisons for item in pair[:2]})
    weights, item_effects, cutpoints, (margin,) = np.split(point, [n, n + len(compared), -1])
    if margin <= 0 or (np.diff(cutpoints) <= 0).any():
        return -1e9
    latent = model.features @ weights
    latent[compared] += item_effects
    noise = model.noise_sds.astype(float)
    total = stats.norm.logpdf(
        item_effects, 0, noise[compared] * observations.PERSISTENT_FRACTION**0.5
    ).sum()
    noise[compared] *= (1 - observations.PERSISTENT_FRACTION) ** 0.5
    deviation = np.append(weights, cutpoints) - model.prior_mean
    total -= deviation @ np.linalg.solve(model.prior_covariance, deviation) / 2
    total += stats.norm.logpdf(margin, observations.TIE_MARGIN, observations.TIE_MARGIN_SD)
    prior_gaps = np.append(np.diff(model.prior_mean[n:]), observations.TIE_MARGIN)
    total += stats.gamma.logpdf(np.append(np.diff(cutpoints), margin), 2, scale=prior_gaps).sum()
    edges = np.array([-np.inf, *cutpoints, np.inf])
    items, stars = np.array(list(ratings.items())).T
    below = stats.norm.cdf([edges[stars - 1], edges[stars]], latent[items], noise[items])
    left, right, outcomes = np.array(comparisons).T
    thresholds, difference = (
        np.array([-np.inf, -margin, margin, np.inf]),
        latent[left] - latent[right],
    )
    under = stats.norm.cdf(
        [thresholds[outcomes + 1], thresholds[outcomes + 2]],
        difference,
        observations.COMPARISON_NOISE_SD,
    )
    return total + np.log(below[1] - below[0]).sum() + np.log(under[1] - under[0]).sum()


def test_mode_and_covariance_match_generic_optimizer():
    ratings = {0: 5, 1: 2, 2: 4, 7: 1, 44: 5, 45: 3}
    comparisons = [Comparison(44, 50, LEFT), Comparison(50, 1, TIE), Comparison(45, 0, RIGHT)]
    fitted = fold_in(ratings, comparisons).batch
    mode, covariance = fitted.mode[0], fitted.covariance[0]
    root = np.linalg.cholesky(covariance)

    def compute_loss(whitened):
        return -compute_log_posterior(mode + root @ whitened, ratings, comparisons)

    result = optimize.minimize(compute_loss, np.full(len(mode), 0.1), tol=1e-4)
    assert np.abs(result.x).max() < 0.01
    for step in 0.01 * np.random.default_rng(0).normal(size=(10, len(mode))):
        curvature = (compute_loss(step) + compute_loss(-step) - 2 * compute_loss(0 * step)) / (
            step @ step
        )
        assert curvature == pytest.approx(1, abs=0.03)


@given(RATINGS, COMPARISONS, st.randoms(use_true_random=False))
def test_order_and_sides_do_not_matter(ratings, comparisons, random):
    mirrored = [Comparison(right, left, -outcome) for left, right, outcome in comparisons]
    first = fold_in(ratings, comparisons)
    second = fold_in(
        random.sample(list(ratings.items()), len(ratings)), random.sample(mirrored, len(mirrored))
    )
    np.testing.assert_array_equal(first.mean, second.mean)
    np.testing.assert_array_equal(first.covariance, second.covariance)
    assert np.linalg.eigvalsh(first.covariance).min() > 0


@given(RATINGS, st.sampled_from([2, 3, 5, 10, 20, 101]))
def test_every_scale_gets_a_distribution_over_its_own_levels(ratings, n_levels):
    posterior = fold_in(ratings, scale=np.linspace(1, 5, n_levels))
    probabilities = get_recommender().predict(posterior, range(N_ITEMS)).probabilities
    assert (np.diff(posterior.cutpoints) > 0).all()
    assert probabilities.shape == (N_ITEMS, n_levels)
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_cutpoints_adapt_to_response_style():
    """A user on quarter stars who only ever gives 3, 4 or 5."""
    scale, rng = np.arange(1, 21) / 4, np.random.default_rng(0)
    posterior = fold_in(enumerate(rng.choice([3, 4, 5], 200)), scale=scale)
    probabilities = get_recommender().predict(posterior, range(200, 230)).probabilities.mean(axis=0)
    assert probabilities[np.isin(scale, [3, 4, 5])].sum() > 0.75


@pytest.mark.parametrize("stars", [1, 5])
def test_a_long_history_at_one_level_predicts_that_level(stars):
    posterior = fold_in(dict.fromkeys(range(200), stars))
    predicted = get_recommender().predict(posterior, range(200, 230)).probabilities
    assert predicted[:, stars - 1].mean() > 0.9


@pytest.mark.parametrize(
    ("scale", "liked"), [(np.arange(1, 11), 8), (np.arange(1, 11) / 2, 4), (np.arange(2), 1)]
)
def test_liked_level_maps_to_other_scales(scale, liked):
    assert scale[find_liked_level(scale, np.arange(1, 6), 4)] == liked


def test_utilities_follow_comparisons_of_out_of_catalog_items():
    best, middle, worst = 900, 3, 5000
    posterior = fold_in(
        comparisons=3 * [Comparison(best, middle, LEFT), Comparison(worst, middle, RIGHT)]
    )
    assert (
        np.diff(get_recommender().predict_utilities(posterior, [worst, middle, best]).mean) > 0
    ).all()


def test_comparisons_alone_update_feature_weights():
    romance_wins = [Comparison(item + 1, item + 3, LEFT) for item in range(40, 100, 4)]
    recommender, test_items = get_recommender(), np.arange(120, 220, 4)
    differences = [
        (
            recommender.predict(posterior, test_items + 1).latent
            - recommender.predict(posterior, test_items + 3).latent
        )
        for posterior in (fold_in(), fold_in(comparisons=romance_wins))
    ]
    assert differences[1].mean() > differences[0].mean() + 1
