from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from starwise.evaluation.numeric_baselines import BASELINES, fit_baseline
from starwise.ordinal.crossed import CrossedFit
from starwise.ordinal.families import LOG_LIKELIHOODS, Family
from starwise.ordinal.simulate import simulate_levels, simulate_ratings

LEVELS, EDGES = np.arange(5), np.arange(1.5, 5)


def test_families_match_scipy():
    def predict(family, latent):
        return np.exp(LOG_LIKELIHOODS[family](LEVELS, np.array(latent), 0.8, EDGES))

    counts = stats.poisson.pmf(LEVELS + 1, np.exp(1.3))
    np.testing.assert_allclose(predict(Family.POISSON, 1.3), counts)
    np.testing.assert_allclose(predict(Family.CONFINED_POISSON, 1.3), counts / counts.sum())
    bins = np.diff(stats.norm.cdf(EDGES, 3.7, 0.8), prepend=0, append=1)
    np.testing.assert_allclose(predict(Family.BINNED_NORMAL, 3.7), bins)
    np.testing.assert_allclose(predict(Family.APPROXIMATE_PROBIT, 3.7), bins, atol=3e-4)
    density = stats.norm.pdf(np.log(LEVELS + 1), 1.3, 0.8) / (LEVELS + 1)
    np.testing.assert_allclose(predict(Family.LOGNORMAL, 1.3), density)


def simulate_baseline(name, seed=0):
    """Ratings from the baseline's own model, with its item means."""
    rng = np.random.default_rng(seed)
    ratings, _ = simulate_ratings(300, 40, 6000, seed=seed)
    item_means = rng.normal(1.4 if "poisson" in name else 3.4, 0.4, 40)
    latent = item_means[ratings.items] + rng.normal(0, 0.5, 300)[ratings.users]
    if "poisson" in name:
        probabilities = stats.poisson.pmf(LEVELS + 1, np.exp(latent)[:, None])
        levels = rng.multinomial(
            1, probabilities / probabilities.sum(axis=1, keepdims=True)
        ).argmax(axis=1)
    else:
        levels = simulate_levels(
            BASELINES[name].compute_bin_edges(ratings.scale), latent, 0.8, rng=rng
        )
    return replace(ratings, levels=levels.astype(np.int8)), item_means


@pytest.mark.parametrize("name", BASELINES)
def test_baseline_recovers_simulated_parameters(name):
    ratings, item_means = simulate_baseline(name)
    fit = fit_baseline(name, ratings, draws=600)
    errors = (fit.item_means.mean(axis=0) - item_means) / fit.item_means.std(axis=0)
    assert 0.6 < np.sqrt(np.mean(errors**2)) < 1.5
    assert fit.delta.mean() == pytest.approx(0.5, abs=0.06)
    assert fit.sigma.mean() == pytest.approx(1 if "poisson" in name else 0.8, abs=0.04)
    np.testing.assert_allclose(fit.predict_item(np.arange(9), 0, LEVELS).sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("binned-normal", ("alpha", "tau", "delta", "sigma", "item_means")),
        ("confined-poisson", ("alpha", "tau", "delta", "item_means")),
    ],
)
def test_metropolis_sampler_agrees_with_stan(name, parameters):
    ratings = simulate_baseline(name)[0]
    ratings = ratings.subset((ratings.users < 60) & (ratings.items < 15))
    metropolis = fit_baseline(name, ratings, draws=8000)
    stan = fit_baseline(name, ratings, engine="stan", warmup=300, draws=1000)
    for parameter in parameters:
        actual, expected = getattr(metropolis, parameter), getattr(stan, parameter)
        assert (abs(actual.mean(axis=0) - expected.mean(axis=0)) < 0.3 * expected.std(axis=0)).all()
        np.testing.assert_allclose(actual.std(axis=0), expected.std(axis=0), rtol=0.25)


def test_stan_baseline_records_divergences(tmp_path):
    ratings, _ = simulate_ratings(5, 3, 14)  # few ratings leave a funnel in tau
    fit = fit_baseline("binned-normal", ratings, engine="stan", draws=1000)
    fit.save(tmp_path / "fit.npz")
    assert CrossedFit.load(tmp_path / "fit.npz").divergences == fit.divergences > 0


def test_version_1_fit_loads(tmp_path):
    arrays = {key: np.ones(2) for key in ("alpha", "tau", "delta", "sigma")}
    arrays |= {"cutpoints": np.tile(EDGES, (2, 1)), "item_means": np.full((2, 1), 1.3)}
    arrays |= {"user_effects": np.zeros((2, 1)), "item_columns": [0], "user_columns": [0]}
    np.savez(tmp_path / "fit.npz", family="confined_poisson", **arrays)
    fit = CrossedFit.load(tmp_path / "fit.npz")
    expected = stats.poisson.pmf(LEVELS + 1, np.exp(1.3))
    assert fit.predict_item(np.array([0]), 0, LEVELS)[0] == pytest.approx(expected / expected.sum())
    assert fit.divergences == 0


def test_unseen_user_is_integrated_out(tmp_path):
    ratings = simulate_baseline("binned-normal")[0]
    fit_baseline("binned-normal", ratings.subset(ratings.users > 0), draws=2000).save(
        tmp_path / "f.npz"
    )
    fit = CrossedFit.load(tmp_path / "f.npz")
    test = ratings.subset(ratings.users == 0)
    sd = np.hypot(fit.sigma.mean(), fit.delta.mean())
    exact = LOG_LIKELIHOODS[Family.BINNED_NORMAL](
        test.levels, fit.item_means.mean(axis=0)[test.items], sd, EDGES
    )
    np.testing.assert_allclose(fit.compute_log_scores(test), exact, atol=0.15)


@pytest.mark.parametrize("scale", [(0, 1), (-2, -1, 0, 1, 2), tuple(range(5, 101, 5))])
@pytest.mark.parametrize("name", BASELINES)
def test_baselines_score_any_scale_and_constant_ratings(name, scale):
    ratings, _ = simulate_ratings(30, 10, 100, scale=scale)
    top = replace(ratings, levels=np.full(100, len(scale) - 1, np.int8))
    assert np.isfinite(fit_baseline(name, top).compute_log_scores(ratings)).all()
    assert fit_baseline(name, ratings).compute_log_scores(ratings).mean() > -np.log(len(scale))
