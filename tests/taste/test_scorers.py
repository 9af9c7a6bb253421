"""The contract that every registered scorer satisfies."""

from dataclasses import replace

import numpy as np
import pytest
from tests.taste.synthetic import N_ITEMS, generate_dataset

from starwise.core.errors import InputError
from starwise.taste.catalogue import Filters
from starwise.taste.history import LEFT, Comparison, History
from starwise.taste.scorers import get_scorer_class, list_scorer_names
from starwise.taste.serving import ServedScorer, recommend_for_history

HISTORIES = {
    "empty": History(),
    "rated": History([44, 48, 52, 45, 49], [5, 5, 4, 2, 1], seen=[60], hidden=[50]),
    "unknown item": History([N_ITEMS + 5, 44], [10, 2], scale=range(1, 11)),
    "compared": History(comparisons=[Comparison(44, 45, LEFT), Comparison(48, 999, LEFT)]),
}


@pytest.fixture(scope="module")
def data():
    return generate_dataset(n_users=100).get_training_data()


@pytest.fixture(scope="module", params=list_scorer_names())
def served(request, data):
    return ServedScorer(get_scorer_class(request.param).fit(data), data.recommender)


@pytest.mark.parametrize("history", HISTORIES.values(), ids=HISTORIES)
def test_served_list_is_the_top_n_of_the_evaluated_scores(served, history):
    catalog, filters = served.recommender.catalogue, Filters(year_from=1905)
    histories = served.recommender.fold_in(history).batch.histories
    mask = catalog.get_candidate_mask(histories, filters)
    scores = served.scorer.score(histories, mask)
    assert scores.shape == (1, N_ITEMS) and not np.isnan(scores).any()
    rows = served.recommend(history, 8, filters=filters)
    assert [row.item for row in rows] == catalog.select_top_n(scores[0], mask[0], 8, filters)
    assert [row.position for row in rows] == list(range(1, 9))
    assert all(row.reason and row.year >= 1905 for row in rows)
    assert not {row.item for row in rows} & {*history.items, *history.seen, *history.hidden}


def test_save_and_load_round_trip(served, tmp_path):
    history = HISTORIES["rated"]
    served.save(tmp_path / "run")
    served.scorer.save(tmp_path / "scorer")
    reloaded = replace(served, scorer=type(served.scorer).load(tmp_path / "scorer"))
    expected = served.recommend(history)
    for rows in (recommend_for_history(tmp_path / "run", history), reloaded.recommend(history)):
        assert [(row.item, row.reason) for row in rows] == [(r.item, r.reason) for r in expected]
        assert [row.score for row in rows] == pytest.approx([r.score for r in expected], abs=1e-5)


def test_directory_without_manifest_serves_the_default_scorer(data, tmp_path):
    data.recommender.save(tmp_path)
    assert ServedScorer.load(tmp_path).scorer.name == "starwise"


def test_ranking_objective_requires_the_default_scorer(data):
    served = ServedScorer(get_scorer_class("popularity").fit(data), data.recommender)
    with pytest.raises(InputError, match="serves 'popularity'"):
        served.recommend(History(), by="rating")


def test_generalized_ridge_uses_prior_penalty(data):
    scorer_class = get_scorer_class("generalised_ridge")
    weak, strong = (scorer_class.fit(replace(data, prior_penalty=p)).prior for p in (1, 1000))
    assert np.trace(strong.covariance) < np.trace(weak.covariance) / 10
