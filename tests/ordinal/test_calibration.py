"""The Gibbs sampler against independently computed results."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from sklearn.exceptions import ConvergenceWarning

from starwise import OrdinalModel
from starwise.data.ratings import Ratings
from starwise.ordinal import priors
from starwise.ordinal.gibbs.sampler import start_chain
from starwise.ordinal.gibbs.sharded_ratings import ShardedRatings
from starwise.ordinal.simulate import simulate_levels, simulate_ratings


@pytest.mark.parametrize("link", priors.LINKS)
def test_simulation_based_calibration(link):
    """Truth drawn from the prior has a uniform rank among the posterior's draws."""
    rng, n_users, n_items, replicates, n_retained = np.random.default_rng(1), 12, 6, 400, 19
    users, items = np.divmod(np.arange(n_users * n_items, dtype=np.int32), n_items)
    positions = []
    for _ in range(replicates):
        cutpoints = np.sort(rng.normal(0, priors.CUTPOINT_SD, 3))
        user_sd, item_sd = np.abs(rng.normal(0, priors.EFFECT_SD, 2))
        user_values, item_values = rng.normal(0, user_sd, n_users), rng.normal(0, item_sd, n_items)
        levels = simulate_levels(
            cutpoints, user_values[users] + item_values[items], link=link, rng=rng
        )
        ratings = Ratings(
            users, items, levels, np.arange(n_users), np.arange(n_items), np.arange(4.0)
        )
        chain = start_chain(ShardedRatings(ratings, priors.ModelSpecification(link=link)), rng)
        workspace, draws = chain.create_workspace(), []
        for _ in range(50 + 8 * n_retained):
            chain.sweep(workspace)
            effects = chain.user_effects[0], chain.item_effects[0]
            draws.append([*chain.cutpoints, chain.user_sd, chain.item_sd, *effects])
        truth = [*cutpoints, user_sd, item_sd, user_values[0], item_values[0]]
        positions.append((np.array(draws[50::8]) < truth).sum(axis=0))
    for column in np.transpose(positions):
        assert stats.chisquare(np.bincount(column // 2, minlength=10)).pvalue > 0.001


def test_pooled_matches_numerical_integration():
    def density(cutpoint):
        prior = stats.norm.pdf(cutpoint, 0, priors.CUTPOINT_SD)
        return prior * special.ndtr(cutpoint) ** 3 * special.ndtr(-cutpoint) ** 9

    p_low = integrate.quad(lambda c: special.ndtr(c) * density(c), -9, 9, epsabs=0)[0]
    p_low /= integrate.quad(density, -9, 9, epsabs=0)[0]
    model = OrdinalModel("pooled", draws=2000, random_state=0)
    model.fit([(user, 0) for user in range(12)], [0] * 3 + [1] * 9)
    draws = model.posterior_.parameters["cutpoint[1]"]
    assert special.ndtr(draws).mean() == pytest.approx(p_low, abs=0.005)


@pytest.mark.parametrize("link", priors.LINKS)
def test_new_user_is_integrated_out(link):
    ratings, _ = simulate_ratings(80, 10, 600, link=link)
    model = OrdinalModel(link=link, random_state=0).fit_ratings(ratings)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    cdf = special.ndtr if link == "probit" else special.expit
    below = [
        cdf(draw.cutpoints[:, None] - draw.item_effects[2] - nodes * draw.user_covariance**0.5)
        for draw in model.posterior_.predictive
    ]
    expected = np.diff(np.mean(below, axis=0) @ weights / weights.sum(), prepend=0, append=1)
    assert model.predict_proba([("new", "2")])[0] == pytest.approx(expected, abs=1e-5)


def test_rank_intervals_have_nominal_coverage():
    covered = []
    for seed in range(4):
        ratings, truth = simulate_ratings(500, 400, 10_000, seed=seed)
        model = OrdinalModel(random_state=seed).fit_ratings(ratings)
        assert model.converged_
        ranks = model.ranks()
        true_ranks = stats.rankdata(-truth.item_effects)[ranks["item_id"].astype(int)]
        covered.append((ranks["rank_low"] <= true_ranks) & (true_ranks <= ranks["rank_high"]))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.025)


def test_short_chains_are_extended_and_capped_fit_warns():
    ratings, _ = simulate_ratings(100, 20, 1000)
    extended = OrdinalModel(draws=20, random_state=0).fit_ratings(ratings)
    table = extended.diagnostics()
    assert extended.converged_
    assert table["r_hat"].max() <= 1.01
    assert table[["ess_bulk", "ess_tail"]].min(axis=None) >= 400
    with pytest.warns(ConvergenceWarning, match="has not converged"):
        assert not OrdinalModel(max_draws=20, random_state=0).fit_ratings(ratings).converged_
