"""Each structure recovers simulated parameters, and does not overfit simpler data."""

import numpy as np
import pytest
from tests.ordinal.real_ratings import read_real_ratings

from starwise import OrdinalModel
from starwise.ordinal.simulate import simulate_ratings

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def fit(structure, ratings, **settings):
    short = {"chains": 2, "warmup": 150, "draws": 128, "max_draws": 128, "random_state": 0}
    return OrdinalModel(structure, **short | settings).fit_ratings(ratings)


def compute_held_out_scores(structure, ratings, **settings):
    held_out = np.random.default_rng(0).random(len(ratings)) < 0.1
    test = ratings.subset(held_out)
    model = fit(structure, ratings.subset(~held_out), **settings)
    return np.log(model.predict_levels(test.users, test.items)[range(len(test)), test.levels])


def correlate(estimate, truth):
    return np.corrcoef(np.ravel(estimate), np.ravel(truth))[0, 1]


@pytest.mark.parametrize("link", ["probit", "logit"])
@pytest.mark.parametrize("structure", ["pooled", "hierarchical", "response-style", "factor"])
def test_simulated_truth_is_recovered(structure, link):
    ratings, truth = simulate_ratings(300, 150, 30_000, structure=structure, link=link)
    estimate = fit(structure, ratings, link=link, n_factors=6).summary_
    assert np.diff(estimate.cutpoints) == pytest.approx(np.diff(truth.cutpoints), rel=0.1)
    if structure != "pooled":
        assert correlate(estimate.item_effects, truth.item_effects) > 0.9
        assert correlate(estimate.user_effects, truth.user_effects) > 0.9
        assert np.polyfit(estimate.item_effects, truth.item_effects, 1)[0] == pytest.approx(
            1, abs=0.12
        )
    if structure in ("response-style", "factor"):
        assert correlate(estimate.item_log_spreads, truth.item_log_spreads) > 0.8
        assert correlate(estimate.user_log_spreads, truth.user_log_spreads) > 0.75
        gaps = [
            np.log(np.diff(part.user_cutpoints) / np.diff(part.cutpoints))
            for part in (estimate, truth)
        ]
        assert correlate(*gaps) > 0.4
        assert np.polyfit(*map(np.ravel, gaps), 1)[0] == pytest.approx(1, abs=0.25)
    if structure == "factor":
        interaction_terms = [part.user_factors @ part.item_factors.T for part in (estimate, truth)]
        assert correlate(*interaction_terms) > (0.88 if link == "probit" else 0.75)
        sizes = estimate.item_factors.var(axis=0)
        assert sizes[3:].sum() < 0.05 * sizes[:3].sum()


# On sparse data, the Monte Carlo error of short chains is as large as the loss that is allowed.
@pytest.mark.parametrize(
    ("shape", "draws"),
    [((400, 200, 20_000), 128), ((4000, 1500, 12_000), 1024)],
    ids=["dense", "sparse"],
)
def test_richer_structures_do_not_overfit_hierarchical_data(shape, draws):
    ratings, _ = simulate_ratings(*shape, structure="hierarchical")
    lengths = {"draws": draws, "max_draws": draws}
    plain = compute_held_out_scores("hierarchical", ratings, **lengths)
    for structure in ("response-style", "factor"):
        gains = compute_held_out_scores(structure, ratings, **lengths) - plain
        assert gains.mean() > -2 * gains.std() / np.sqrt(len(gains))
        assert gains.mean() > -0.003


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("dataset", "floor"), [("books", -1.085), ("movies", -1.550), ("anime-2017", -1.375)]
)
def test_factor_reaches_its_log_score_on_real_ratings(shared, dataset, floor):
    scores = compute_held_out_scores(
        "factor", read_real_ratings(shared, dataset), chains=1, warmup=100
    )
    assert scores.mean() > floor
