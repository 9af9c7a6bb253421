"""Invariants of the default recommender, on ordinary and degenerate datasets."""

import json
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
from tests.privacy import find_files_containing
from tests.taste.synthetic import N_ITEMS, generate_dataset, get_recommender

from starwise.core.errors import InputError, StarwiseError
from starwise.embeddings.embedding import Embedding
from starwise.taste.batch import UserItemMatrix
from starwise.taste.history import LEFT, TIE, Comparison, History
from starwise.taste.recommender import Recommender

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def remove_metadata(dataset):
    """No content, creators, series, years or genres."""
    content = Embedding(np.zeros((N_ITEMS, 0), np.float32), (), np.zeros(N_ITEMS, bool), "none")
    empty = dict.fromkeys(["creator", "series", "series_position", "year", "genres", "title"])
    return replace(dataset, content=content, items=dataset.items.assign(**empty))


def select_ratings(dataset, rows):
    return replace(dataset, ratings=dataset.ratings.subset(rows))


def binarize_levels(dataset):
    levels, summary = (dataset.ratings.levels > 2).astype(np.int8), dataset.summary
    summary = replace(
        summary, cutpoints=summary.cutpoints[2:3], user_cutpoints=summary.user_cutpoints[:, 2:3]
    )
    ratings = replace(dataset.ratings, levels=levels, scale=np.array([0.0, 4.0]))
    return replace(dataset, ratings=ratings, summary=summary)


VARIANTS = {
    "ordinary": lambda dataset: dataset,
    "no metadata": remove_metadata,
    "two levels": binarize_levels,
    "one level used": lambda dataset: select_ratings(dataset, dataset.ratings.levels == 4),
    "one user": lambda dataset: select_ratings(dataset, dataset.ratings.users == 0),
    "one item": lambda dataset: select_ratings(dataset, dataset.ratings.items == 42),
    "one rating": lambda dataset: select_ratings(dataset, np.array([0])),
}
HISTORIES = {
    "empty": History(),
    "rated": History([0, 44, 49, 2], [4, 4, 1, 3]),
    "other scale": History([44, 45], [10, 2], scale=range(1, 11)),
    "only seen": History(seen=[1, 45]),
    "only unknown items": History([N_ITEMS - 1, 7000], [4, 1]),
    "compared": History([3], [2], comparisons=[Comparison(3, 44, LEFT), Comparison(999, 5, TIE)]),
}


@pytest.fixture(scope="module", params=VARIANTS)
def dataset(request):
    return VARIANTS[request.param](generate_dataset(n_users=100))


@pytest.fixture(scope="module")
def recommender(dataset):
    return dataset.get_training_data().recommender


@pytest.mark.parametrize("history", HISTORIES.values(), ids=HISTORIES)
@pytest.mark.parametrize("order", [("chance", 0), ("chance", 0.7), ("rating", 0.3)])
def test_lists_are_sorted_and_their_reasons_sum_to_the_score(recommender, history, order):
    posterior = recommender.fold_in(history)
    rows, scores = recommender.recommend(posterior, 5, *order), recommender.score(posterior, *order)
    assert [row.position for row in rows] == [1, 2, 3, 4, 5]
    assert (np.diff([row.score for row in rows]) < 1e-4).all()
    assert not {row.item for row in rows} & {*history.items, *history.seen}
    json.dumps([asdict(row) for row in rows], allow_nan=False)
    for row in rows:
        why = recommender.why(posterior, row.item, *order)
        assert sum(part.value for part in why.parts) == pytest.approx(why.score, abs=1e-9)
        assert sum(part.value for part in why.largest(2)) == pytest.approx(why.score, abs=1e-9)
        assert why.score == pytest.approx(scores[row.item], abs=1e-4)
        assert why.reason == row.reason
        assert 0 <= row.chance <= row.p_like <= 1
        assert np.dot(why.probabilities, why.scale) == pytest.approx(row.expected_rating)


@pytest.mark.parametrize("history", HISTORIES.values(), ids=HISTORIES)
def test_description_is_valid_json_with_normalized_distribution(recommender, history):
    description = recommender.describe(recommender.fold_in(history))
    json.dumps(asdict(description), allow_nan=False)
    assert sum(description.level_shares) == pytest.approx(1)


def test_neighbors_are_distinct_with_valid_correlations(recommender):
    neighbors = recommender.similar(44, 5)
    assert len({44, *(neighbor.item for neighbor in neighbors)}) == 6
    assert all(abs(neighbor.correlation) < 1 for neighbor in neighbors)


def test_batch_scores_match_individual_scores(dataset, recommender):
    matrix = UserItemMatrix.from_ratings(dataset.ratings, recommender.liked_from)
    for users, histories in matrix.iterate_batches(np.arange(12)):
        for user, rows in zip(users, recommender.recommend_batch(histories, 10), strict=True):
            ratings = dataset.ratings.subset(dataset.ratings.users == user)
            individual = recommender.recommend(
                recommender.fold_in(History(ratings.items, ratings.values))
            )
            expected = pytest.approx([row.score for row in individual], abs=2e-3)
            assert [row.score for row in rows] == expected


def test_save_round_trips_without_user_ids(recommender, tmp_path):
    recommender.save(tmp_path)
    loaded, history = Recommender.load(tmp_path), HISTORIES["compared"]
    before, after = (each.recommend(each.fold_in(history)) for each in (recommender, loaded))
    assert [(row.item, row.reason) for row in before] == [(row.item, row.reason) for row in after]
    assert not find_files_containing("member-", tmp_path)


def test_newer_or_damaged_directory_is_rejected(tmp_path):
    get_recommender().save(tmp_path)
    (tmp_path / "model.features.npy").write_bytes(b"")
    with pytest.raises(StarwiseError, match="damaged"):
        Recommender.load(tmp_path)
    (tmp_path / "recommender.json").write_text('{"format_version": 99}')
    with pytest.raises(StarwiseError, match="format version 99"):
        Recommender.load(tmp_path)


def test_serving_imports_no_training_dependency(tmp_path):
    get_recommender().save(tmp_path)
    code = f"""
import sys
from starwise.warehouse.recommendation_queries import History
from starwise.taste.serving import ServedScorer
served, history = ServedScorer.load({str(tmp_path)!r}), History([0], [5])
served.recommender.why(served.recommender.fold_in(history), served.recommend(history)[0].item)
print(sorted({{"numba", "sklearn", "pandas", "matplotlib"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize(
    "history",
    [
        History([1, 2], [5]),
        History([1], [np.nan]),
        History([-1], [3]),
        History(scale=[3]),
        History(scale=[2, 1]),
        History(comparisons=[Comparison(1, 1, LEFT)]),
        History(comparisons=[Comparison(1, 2, 7)]),
    ],
)
def test_invalid_history_is_rejected(history):
    with pytest.raises(InputError):
        get_recommender().fold_in(history)


@pytest.mark.parametrize("options", [{"n": 0}, {"by": "luck"}, {"lesser_known": 2}])
def test_invalid_list_options_are_rejected(options):
    recommender = get_recommender()
    with pytest.raises(InputError):
        recommender.recommend(recommender.fold_in(History()), **options)
