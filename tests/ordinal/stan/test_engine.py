from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from tests.ordinal.real_ratings import read_real_ratings

from starwise.core.errors import InputError
from starwise.evaluation.engine_agreement import compare_engines
from starwise.ordinal.model import OrdinalModel
from starwise.ordinal.simulate import simulate_ratings

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def fit_both(ratings, structure, link="probit", draws=1000, **options):
    shared = {"link": link, "random_state": 0, **options}
    gibbs = OrdinalModel(structure, draws=1000, **shared)
    stan = OrdinalModel(structure, "stan", chains=2, warmup=200, draws=draws, **shared)
    return gibbs.fit_ratings(ratings), stan.fit_ratings(ratings)


def assert_same_posterior(gibbs, stan):
    table = compare_engines(gibbs, stan)
    assert table["agrees"].all(), table.to_string()
    assert table["gap_se"].max() < 0.12  # otherwise the tolerance would be too wide
    widths = [model.get_expected_rating_draws().std(axis=0).mean() for model in (gibbs, stan)]
    assert widths[0] == pytest.approx(widths[1], rel=0.08)


@pytest.mark.parametrize(
    ("link", "scale", "size"),
    [
        ("probit", (1, 2, 3, 4, 5), (150, 12, 800)),
        ("logit", (1, 2, 3, 4, 5), (150, 12, 800)),
        ("probit", (0, 1), (60, 12, 400)),
        # So few ratings that the priors, and the means integrated out of the effects, matter.
        ("probit", tuple(range(1, 11)), (5, 3, 14)),
    ],
)
def test_engines_agree_on_the_hierarchical_model(link, scale, size):
    ratings, _ = simulate_ratings(*size, link=link, scale=scale)
    assert_same_posterior(*fit_both(ratings, "hierarchical", link))


def test_engines_agree_on_response_styles():
    ratings, _ = simulate_ratings(40, 15, 500, structure="response-style")
    gibbs, stan = fit_both(ratings, "response-style", draws=700)
    assert_same_posterior(gibbs, stan)
    for part in ("item_log_spreads", "user_log_spreads", "user_effects"):
        gibbs_values, stan_values = (getattr(model.summary_, part) for model in (gibbs, stan))
        np.testing.assert_allclose(gibbs_values, stan_values, atol=0.12)


@pytest.mark.parametrize("link", ["probit", "logit"])
def test_engines_agree_on_pooled_model(link):
    ratings, _ = simulate_ratings(30, 8, 120, structure="pooled", link=link)
    gibbs, stan = fit_both(ratings, "pooled", link)
    assert stan.converged_
    assert compare_engines(gibbs, stan)["agrees"].all()
    for name, draws in gibbs.posterior_.parameters.items():
        assert stan.posterior_.parameters[name].std() == pytest.approx(draws.std(), rel=0.12)


def test_engines_agree_on_factor_model():
    ratings, _ = simulate_ratings(24, 20, 300, structure="factor")  # one feature on each side
    gibbs, stan = fit_both(ratings, "factor", draws=400, n_factors=2, max_draws=2000)
    assert_same_posterior(gibbs, stan)
    assert "taste_sd" in stan.posterior_.parameters
    actual, expected = (
        model.predict_levels(ratings.users, ratings.items) for model in (stan, gibbs)
    )
    assert np.abs(actual - expected).mean() < 0.015


def test_divergences_fail_convergence_and_trigger_one_retry(monkeypatch, tmp_path):
    ratings, _ = simulate_ratings(5, 3, 14)  # few ratings leave a funnel in the effects' sds
    model = OrdinalModel("hierarchical", "stan", chains=2, draws=3000, random_state=0)
    retried = model.fit_ratings(ratings).convergence_
    monkeypatch.setattr("starwise.ordinal.stan.engine._RETRY_ADAPT_DELTA", 0.8)  # Stan's default
    with pytest.warns(ConvergenceWarning, match="divergent transition"):
        assert not model.fit_ratings(ratings).converged_
    assert replace(model.convergence_, divergences=0).passed
    assert model.convergence_.divergences > 5 * retried.divergences
    model.save(tmp_path / "model.npz")
    assert OrdinalModel.load(tmp_path / "model.npz").convergence_ == model.convergence_


def test_agreement_detects_different_posterior():
    ratings, _ = simulate_ratings(150, 12, 800)
    probit, logit = (
        OrdinalModel(link=link, random_state=0).fit_ratings(ratings) for link in ("probit", "logit")
    )
    assert not compare_engines(probit, logit)["agrees"].all()


def test_stan_rejects_draws_that_exceed_memory():
    ratings, _ = simulate_ratings(80_000, 50, 200_000)
    with pytest.raises(InputError, match="use the gibbs engine"):
        OrdinalModel("response-style", "stan").fit_ratings(ratings)


@pytest.mark.real_data
def test_engines_agree_on_the_real_top_100_books(shared):
    top = pd.read_csv(shared / "data/books/books.csv").nlargest(100, "ratings_count")["book_id"]
    books = read_real_ratings(shared, "books")
    ratings = books.subset(np.isin(books.item_ids, top.astype(str))[books.items])
    assert len(ratings) == 49_460
    table = compare_engines(*fit_both(ratings, "hierarchical", draws=500))
    items = table[table["parameter"].str.startswith("latent_mean")]
    assert len(items) == 100
    assert items["gap"].max() < 0.15
    assert table["agrees"].all()
