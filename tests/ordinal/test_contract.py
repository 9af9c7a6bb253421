"""The contract that every structure satisfies."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from starwise import OrdinalModel
from starwise.core.errors import InputError
from starwise.ordinal.simulate import simulate_ratings
from starwise.ordinal.structures import STRUCTURES

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SHORT = {"chains": 2, "warmup": 30, "draws": 30, "max_draws": 30, "random_state": 0}
RATINGS, _ = simulate_ratings(60, 30, 900, structure="factor")
X = pd.DataFrame({"user": [f"u{user}" for user in RATINGS.users], "item": RATINGS.items})
Y = RATINGS.values
QUERIES = [("u1", 3), ("new", 3), ("u1", -5), ("new", -5)]


@pytest.fixture(
    scope="module",
    params=[(s, link) for s in STRUCTURES for link in ("probit", "logit")],
    ids="-".join,
)
def model(request):
    structure, link = request.param
    return OrdinalModel(structure, link=link, n_factors=3, **SHORT).fit(X, Y)


def test_predictions_are_distributions_over_levels(model):
    probabilities = model.predict_proba(QUERIES)
    assert probabilities.shape == (4, 5)
    assert (probabilities > 0).all()
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert model.predict(QUERIES) == pytest.approx(probabilities @ [1, 2, 3, 4, 5])


def test_cold_start_pair_matches_marginal_distribution(model):
    fractions = np.bincount(RATINGS.levels) / len(RATINGS)
    assert model.predict_proba(QUERIES)[3] == pytest.approx(fractions, abs=0.06)


def test_ranks_hold_each_item_once_inside_its_interval(model):
    ranks = model.ranks()
    assert ranks["rank"].tolist() == list(range(1, 31))
    assert ranks["expected_rating"].is_monotonic_decreasing
    assert ((ranks["rank_low"] <= ranks["rank"]) & (ranks["rank"] <= ranks["rank_high"])).all()
    assert ranks["p_top_10"].sum() == pytest.approx(10)
    observed = pd.Series(Y).groupby(X["item"]).agg(["size", "mean"]).loc[ranks["item_id"]]
    assert ranks["n_ratings"].tolist() == observed["size"].tolist()
    assert ranks["mean_rating"].tolist() == pytest.approx(observed["mean"].tolist())


def test_expected_rating_is_what_a_new_user_is_predicted_to_give(model):
    ranks = model.ranks()
    predicted = model.predict([("new", item) for item in ranks["item_id"]])
    assert ranks["expected_rating"].to_numpy() == pytest.approx(predicted, abs=0.03)


def test_subset_is_ranked_within_itself(model):
    assert model.ranks([4, 9, 2])["rank"].tolist() == [1, 2, 3]
    assert model.probability_better(4, 9) + model.probability_better(9, 4) == pytest.approx(1)
    with pytest.raises(InputError, match="no ratings"):
        model.probability_better(4, "missing")


def test_diagnostics_name_the_parameters(model):
    table = model.diagnostics(items=True)
    assert list(table) == ["parameter", "r_hat", "ess_bulk", "ess_tail"]
    assert "cutpoint[4]" in set(table["parameter"])
    assert np.isfinite(table.iloc[:, 1:]).all(axis=None)


def test_save_and_load_round_trip_without_pickle(model, tmp_path):
    model.save(tmp_path / "model.npz")
    assert all(array.dtype != object for array in np.load(tmp_path / "model.npz").values())
    loaded = OrdinalModel.load(tmp_path / "model.npz")
    assert loaded.predict_proba(QUERIES) == pytest.approx(model.predict_proba(QUERIES))
    pd.testing.assert_frame_equal(loaded.ranks(), model.ranks(), check_dtype=False)
    assert loaded.convergence_ == model.convergence_


def test_results_are_independent_of_thread_count(model, monkeypatch):
    monkeypatch.setattr("starwise.ordinal.gibbs.sharded_ratings._SHARD_SIZE", 200)
    tables = []
    for threads in ("1", "5"):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        tables.append(clone(model).fit(X, Y).ranks())
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_listed_users_and_items_without_ratings_are_unseen(model):
    fitted = clone(model).fit_ratings(RATINGS.subset((RATINGS.users != 0) & (RATINGS.items != 0)))
    listed, unseen = fitted.predict_levels(np.array([0, -1]), np.array([0, -1]))
    assert listed == pytest.approx(unseen)
    assert fitted.summary_.item_effects.shape == (30,)
    assert fitted.summary_.user_cutpoints[0] == pytest.approx(fitted.summary_.cutpoints)


rng = np.random.default_rng(0)
ROWS = np.arange(300)
DEGENERATE = {
    "one rating": ([0], [0], [4], range(1, 6)),
    "one rating for each user": (ROWS, ROWS % 7, rng.integers(1, 6, 300), range(1, 6)),
    "one item": (ROWS, ROWS * 0, rng.integers(1, 6, 300), range(1, 6)),
    "one user": (ROWS * 0, ROWS, rng.integers(1, 6, 300), range(1, 6)),
    "all fives": (ROWS // 10, ROWS % 10, ROWS * 0 + 5, range(1, 6)),
    "empty levels": (ROWS // 10, ROWS % 10, rng.choice([3, 11, 12], 300), range(1, 21)),
    "only the ends": (ROWS // 10, ROWS % 10, rng.choice([1, 5], 300), range(1, 6)),
    "two levels": (ROWS // 10, ROWS % 10, rng.integers(0, 2, 300), range(2)),
    "skewed": (ROWS // 10, ROWS % 10, np.where(ROWS % 97 == 0, 1, 10), range(1, 11)),
    "no item in common": (
        ROWS // 5,
        ROWS % 5 + ROWS // 150 * 5,
        2 + ROWS // 150 * 2 + ROWS % 2,
        range(1, 6),
    ),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_data_give_finite_results(case, structure):
    users, items, ratings, scale = DEGENERATE[case]
    pairs = np.column_stack([users, items])
    fitted = OrdinalModel(structure, scale=list(scale), **SHORT).fit(pairs, ratings)
    ranks = fitted.ranks()
    assert np.isfinite(ranks.to_numpy(dtype=float)).all()
    assert ranks["expected_rating"].between(scale[0], scale[-1]).all()
    assert all(np.isfinite(part).all() for part in vars(fitted.summary_).values())
    if len(ratings) > 1:
        tolerance = 0.1 * (scale[-1] - scale[0])
        assert fitted.predict(pairs).mean() == pytest.approx(np.mean(ratings), abs=tolerance)


@pytest.mark.parametrize(
    ("settings", "pairs", "ratings", "message"),
    [
        ({}, [(1, 1), (2, 1)], [5, 5], "scale is unknown"),
        ({}, [(1, 1), (2, 1)], [5, np.nan], "Row 1 has no rating"),
        ({}, [(1, 1), (None, 1)], [5, 4], "Row 1 has no user id"),
        ({}, [(1, 1), (2, 1)], [5], "2 rows but y has 1"),
        ({}, [(1, 1, 1)], [5], "3 columns"),
        ({}, [], [], "at least one row"),
        ({}, [(1, 1), (2, 1)], ["good", "bad"], "must be numbers"),
        ({}, [(n, 1) for n in range(30)], range(30), "30 levels"),
        ({"scale": [1, 2, 3]}, [(1, 1)], [2.5], "not a level"),
        ({"scale": [3, 2, 1]}, [(1, 1)], [2], "lowest to highest"),
        ({"structure": "deep"}, [(1, 1), (2, 1)], [1, 2], "Unknown structure"),
        ({"chains": 0}, [(1, 1), (2, 1)], [1, 2], "chains must be"),
    ],
)
def test_invalid_input_raises_specific_error(settings, pairs, ratings, message):
    with pytest.raises(InputError, match=message):
        OrdinalModel(**settings).fit(pairs, list(ratings))


def test_scale_includes_unused_inner_levels():
    fitted = OrdinalModel("pooled", **SHORT).fit([(1, 1), (2, 1), (3, 1)], [0.5, 2, 3])
    assert fitted.classes_.tolist() == [0.5, 1, 1.5, 2, 2.5, 3]


def test_saved_model_keeps_version_1_keys(model, tmp_path):
    model.save(tmp_path / "model.npz")
    arrays = dict(np.load(tmp_path / "model.npz"))
    assert {key for key in arrays if not key.startswith("parameter.")} == {
        *("header", "classes_", "level_counts_", "user_counts_", "item_counts_", "item_means_"),
        *("cutpoints", "user_covariances", "item_effects", "item_spreads"),
        *("draw.cutpoints", "draw.item_effects", "draw.item_log_spreads", "draw.item_factors"),
        *("draw.user_traits", "draw.user_factors", "draw.user_covariance", "draw.item_sd"),
        *("draw.item_spread_sd", "draw.new_item_effect"),
    }
    header = json.loads(arrays["header"].tobytes())
    del header["convergence"]["divergences"]  # the first release did not store it
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "old.npz", **arrays)
    assert OrdinalModel.load(tmp_path / "old.npz").convergence_ == model.convergence_


def test_string_ids_are_not_normalized():
    pairs = [(user, item) for user in range(20) for item in ("007", "7")]
    fitted = OrdinalModel(**SHORT).fit(pairs, [5, 1] * 20)
    assert fitted.ranks()["item_id"].tolist() == ["007", "7"]
    assert fitted.predict([(0, 7)]) == pytest.approx(fitted.predict([("0", "7")]))


def test_unfitted_invalid_and_newer_models_raise(tmp_path, monkeypatch):
    with pytest.raises(NotFittedError):
        OrdinalModel().predict(QUERIES)
    (tmp_path / "text").write_text("not a model")
    with pytest.raises(InputError, match="missing or damaged"):
        OrdinalModel.load(tmp_path / "text")
    with monkeypatch.context() as future:
        future.setattr("starwise.ordinal.model.FORMAT_VERSION", 99)
        OrdinalModel("pooled", **SHORT).fit(X, Y).save(tmp_path / "newer")
    with pytest.raises(InputError, match="format version 99"):
        OrdinalModel.load(tmp_path / "newer")
