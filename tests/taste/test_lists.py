"""Top-N lists, filters and explanations, on a synthetic dataset with known parameters."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.taste.synthetic import (
    ADULT,
    BOX_SET,
    N_ITEMS,
    N_UNRATED,
    generate_dataset,
    get_recommender,
)

from starwise.core.errors import InputError
from starwise.taste.batch import HistoryBatch
from starwise.taste.catalogue import Filters, ItemCatalog
from starwise.taste.history import History
from starwise.taste.top_n import deduplicate_series, select_top_columns, select_top_n

FANTASY_FAN = History([44, 48, 52, 56, 60, 45, 49], [5, 5, 5, 5, 5, 2, 1])


def recommend_indices(history, n=N_ITEMS, **options):
    recommender = get_recommender()
    return [row.item for row in recommender.recommend(recommender.fold_in(history), n, **options)]


def test_preferred_genre_is_recommended_and_explained():
    recommender = get_recommender()
    posterior = recommender.fold_in(FANTASY_FAN)
    rows = recommender.recommend(posterior, 5)
    assert all(row.item % 4 == 0 and "fantasy" in row.reason for row in rows)
    parts = recommender.why(posterior, rows[0].item).parts
    assert {part.kind for part in parts} == {
        "baseline",
        "popularity",
        "quality",
        "taste",
        "rating",
    }
    assert {part.item for part in parts if part.kind == "rating"} == set(FANTASY_FAN.items)
    description = recommender.describe(posterior)
    assert description.drawn_to == ["fantasy"]
    assert (description.likes[0].name, description.dislikes[0].name) == ("fantasy", "romance")


def test_a_disliked_item_is_never_given_as_a_reason():
    recommender = get_recommender()
    rows = recommender.recommend(recommender.fold_in(History([0, 44], [1, 2])), 50)
    assert not any("Tale" in row.reason for row in rows)


def test_prior_recovers_preference_variance():
    """Items are selected at random, because selection by preference would bias the variance."""
    model = generate_dataset(selection_strength=0).get_training_data().recommender.preference_model
    difference = model.features[:-1:4].mean(axis=0) - model.features[1:-1:4].mean(axis=0)
    n = model.n_features
    sd = np.sqrt(difference @ model.prior_covariance[:n, :n] @ difference)
    assert sd == pytest.approx(0.6 * np.sqrt(2), rel=0.2)


def test_cold_start_items_are_imputed_from_content():
    recommender, unrated = get_recommender(), np.arange(N_ITEMS - N_UNRATED, N_ITEMS)
    cold_start = recommender.predict(recommender.fold_in(History()), unrated).latent
    assert cold_start[unrated % 4 == 2].min() > cold_start[unrated % 4 != 2].max() + 0.3
    lift = recommender.predict(recommender.fold_in(FANTASY_FAN), unrated).latent - cold_start
    assert lift[unrated % 4 == 0].min() > lift[unrated % 4 != 0].max()


def test_rating_order_and_novelty_bonus():
    recommender = get_recommender()
    by_rating = recommend_indices(FANTASY_FAN, 20, by="rating")
    predicted = recommender.predict(recommender.fold_in(FANTASY_FAN), by_rating).expected_rating
    assert (np.diff(predicted) <= 0).all()
    for by in ("chance", "rating"):
        lists = [
            recommend_indices(FANTASY_FAN, 10, by=by, lesser_known=weight) for weight in (0, 0.5, 1)
        ]
        assert (np.diff(recommender.catalogue.n_ratings[lists].mean(axis=1)) < 0).all()


def test_novelty_bonus_is_not_explained_as_popularity():
    recommender = get_recommender()
    rarest = int(recommender.catalogue.n_ratings.argmin())
    reason = recommender.why(recommender.fold_in(History()), rarest, "rating", 1).reason.lower()
    assert "popular" not in reason and "widely" not in reason


def test_filters_apply_before_the_top_is_taken():
    items = recommend_indices(
        FANTASY_FAN, 10, filters=Filters(["history"], year_from=1950, year_to=1999)
    )
    assert len(items) == 10
    assert all(item % 4 == 3 and 100 <= item < 200 for item in items)
    assert all(
        item % 4
        for item in recommend_indices(FANTASY_FAN, filters=Filters(exclude_genres=["Fantasy"]))
    )
    assert recommend_indices(FANTASY_FAN, filters=Filters(year_from=3000)) == []
    assert all(
        item % 4 == 3 for item in recommend_indices(FANTASY_FAN, 10, filters=Filters(["HIS-TORY "]))
    )
    with pytest.raises(InputError, match="choose from Fantasy, History"):
        recommend_indices(FANTASY_FAN, filters=Filters(["Cookery"]))


def test_hidden_adult_and_box_sets_are_left_out_unless_asked():
    history = History(hidden=[50])
    assert not {50, ADULT, BOX_SET} & set(recommend_indices(history))
    assert {ADULT, BOX_SET} < set(
        recommend_indices(history, filters=Filters(adult=True, box_sets=True))
    )
    assert recommend_indices(history) == [
        item for item in recommend_indices(History()) if item != 50
    ]


@pytest.mark.parametrize(
    ("history", "filters", "expected"),
    [
        (History(), Filters(), {0}),
        (History([0], [5]), Filters(), {4}),
        (History([0], [5], seen=[4]), Filters(), {8}),
        (History([4], [5]), Filters(), {0}),
        (History(hidden=[0]), Filters(), set()),
        (History(), Filters(all_volumes=True), {0, 4, 8}),
        (History(), Filters(among=[4, 8, 100]), {4}),
        (History(), Filters(among=[]), set()),
    ],
)
def test_a_series_is_offered_in_order(history, filters, expected):
    assert set(recommend_indices(history, filters=filters)) & {0, 4, 8} == expected


@pytest.mark.parametrize(
    ("volumes", "read", "expected"),
    [
        ([1, 1.5, 2], [0], {4, 8}),  # a side story blocks nothing
        ([0.5, 1, 2], [], {4}),  # a prequel is no place to start
        ([1, 1, 2], [4], {0, 8}),  # either edition will do
        ([3, 4, 5], [], set()),
        ([3, 4, 5], [0], {4}),
    ],
)
def test_irregular_series(volumes, read, expected):
    dataset = generate_dataset()
    items = dataset.items.copy()
    items.loc[[0, 4, 8], "series_position"] = volumes
    catalog = ItemCatalog.from_frame(items, dataset.ratings)
    user = HistoryBatch.from_history(History(seen=read), N_ITEMS, dataset.ratings.scale, 4)
    assert set(np.flatnonzero(catalog.get_candidate_mask(user, Filters()))) & {0, 4, 8} == expected
    assert deduplicate_series([8, 100, 4, 101, 102], catalog.series, 3) == [8, 100, 101]


def test_correlations_match_prior_draws():
    recommender, rng = get_recommender(), np.random.default_rng(0)
    model = replace(recommender.preference_model, group_variances=np.zeros(2))
    weights = rng.multivariate_normal(model.prior_mean, model.prior_covariance, 20_000)[
        :, : model.n_features
    ]
    latents = weights @ model.features.T + model.noise_sds * rng.normal(
        size=(len(weights), N_ITEMS + 1)
    )
    expected = np.corrcoef(latents.T)[0, 1:-1]
    np.testing.assert_allclose(model.compute_correlations(0)[1:], expected, atol=0.03)
    assert all(other.item % 4 == 1 for other in recommender.similar(0, 5, Filters(["Romance"])))


@given(st.integers(1, 700), st.integers(0, 40), st.integers(0, 1000))
def test_top_columns_match_full_sort(width, n, seed):
    scores = np.random.default_rng(seed).integers(0, 300, (3, width)).astype(np.float32)
    scores[scores < 100] = -np.inf
    columns = select_top_columns(scores, n)
    np.testing.assert_array_equal(np.take_along_axis(scores, columns, 1), -np.sort(-scores)[:, :n])
    assert all(len(set(row)) == len(row) for row in columns)


@given(st.integers(1, 12), st.integers(1, 30), st.integers(0, 1000))
def test_top_n_matches_stable_sort_with_one_item_per_series(n, n_series, seed):
    rng = np.random.default_rng(seed)
    scores, mask = rng.integers(0, 50, 400).astype(float), rng.random(400) < 0.8
    series = [f"s{int(score) * n_series // 50}" for score in scores]
    ranked = [item for item in np.argsort(-scores, kind="stable") if mask[item]]
    assert select_top_n(scores, mask, n) == ranked[:n]
    assert select_top_n(scores, mask, n, series) == deduplicate_series(ranked, series, n)
