from starwise.ordinal.model import OrdinalModel
from starwise.ordinal.simulate import simulate_ratings
from starwise.ranking import subset_ranking


def test_subset_ranks_match_model_ranks(tmp_path):
    model = OrdinalModel(random_state=0).fit_ratings(simulate_ratings(300, 100, 6000)[0])
    subset_ranking.save_draws(tmp_path, model.get_expected_rating_draws(), model.item_indexes_)
    item_indexes = [40, 3, 77, 12, 58]
    ranks, expected = (
        subset_ranking.rank_subset(tmp_path, [*item_indexes, 5000]),
        model.ranks(list(map(str, item_indexes))),
    )
    assert ranks["item_index"].astype(str).tolist() == expected["item_id"].tolist()
    assert ranks["rank_high"].tolist() == expected["rank_high"].tolist()
    assert subset_ranking.compute_win_probability(tmp_path, 40, 3) == model.probability_better(
        "40", "3"
    )
    assert not len(subset_ranking.rank_subset(tmp_path, [])["rank"])
