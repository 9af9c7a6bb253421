import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openskill.models import BradleyTerryFull
from scipy import stats
from tests.profiles.sample_data import GOODREADS, NOVELS, get_sample_dataset

from starwise.profiles.comparisons import (
    get_next_prompt,
    rank_profile_items,
    record_comparison,
    undo_comparison,
)
from starwise.profiles.cross_validation import cross_validate_history
from starwise.profiles.records import ComparisonOutcome, InteractionStatus
from starwise.profiles.service import ProfileService
from starwise.profiles.store import Profile
from starwise.taste.elicitation.information import (
    UtilityPosterior,
    compute_fisher_information,
    select_pair_for_weights,
)
from starwise.taste.elicitation.selection import is_gain_negligible, select_next_query
from starwise.taste.history import LEFT, RIGHT, TIE, Comparison, History
from starwise.taste.published import skill

COMPARISONS = [("id:10", "id:11", "left"), ("id:11", "id:12", "tie"), ("id:13", "id:10", "right")]


def get_scores(service):
    return {row["title"]: row["score"] for row in rank_profile_items(service.read_state())}


def test_order_and_sides_do_not_matter(get_service, home):
    other = ProfileService(get_service().dataset, Profile.from_name(home, "other"))
    mirrored = {"left": "right", "right": "left", "tie": "tie"}
    for left, right, outcome in COMPARISONS:
        record_comparison(get_service(), left, right, ComparisonOutcome(outcome))
    for left, right, outcome in reversed(COMPARISONS):
        record_comparison(other, right, left, ComparisonOutcome(mirrored[outcome]))
    assert get_scores(other) == get_scores(get_service())


@pytest.mark.parametrize("use_reference_method", [False, True])
@pytest.mark.parametrize("outcome", list(ComparisonOutcome))
def test_undo_restores_the_state(import_text, get_service, outcome, use_reference_method):
    import_text(NOVELS)
    record_comparison(get_service(), "id:10", "id:11", ComparisonOutcome.left)

    def get_state():
        prompt = get_next_prompt(get_service(), use_reference_method)
        return (
            [profile_item.ref for profile_item in prompt.pair],
            prompt.gain,
            prompt.n_known,
            get_scores(get_service()),
        )

    before = get_state()
    record_comparison(get_service(), *before[0], outcome)
    assert get_state() != before
    undo_comparison(get_service(), get_next_prompt(get_service()).last.record.comparison_id)
    assert get_state() == before


def test_no_pair_is_asked_twice_and_an_unknown_title_never_again(get_service):
    get_service().mark_items([f"id:{n}" for n in range(10, 15)], InteractionStatus.seen)
    record_comparison(get_service(), "id:10", "id:11", ComparisonOutcome.unknown_left)
    asked = []
    while pair := get_next_prompt(get_service()).pair:
        asked.append(frozenset(profile_item.ref for profile_item in pair))
        record_comparison(get_service(), pair[0].ref, pair[1].ref, ComparisonOutcome.left)
    assert len(asked) == len(set(asked)) == 6
    assert not any("id:10" in pair for pair in asked)


def test_items_outside_the_catalog_are_compared_and_ranked(import_text, get_service):
    import_text(NOVELS)
    import_text(GOODREADS)
    asked = set()
    for _ in range(4):
        left, right = get_next_prompt(get_service()).pair
        record_comparison(get_service(), left.ref, right.ref, ComparisonOutcome.tie)
        asked |= {left.ref[:3], right.ref[:3]}
    assert "row" in asked
    first, second = (get_service().add_item(title)[0] for title in ("Unlisted One", "Unlisted Two"))
    record_comparison(get_service(), first, second, ComparisonOutcome.right)
    assert get_scores(get_service())["Unlisted Two"] > get_scores(get_service())["Unlisted One"]


def test_elicitation_converges():
    recommender, rng = get_sample_dataset("books").recommender, np.random.default_rng(0)
    utility, comparisons, questions = rng.normal(size=25), [], []
    while len(comparisons) < 200 and not (questions and is_gain_negligible(questions[-1])):
        taste = recommender.fold_in(History(comparisons=comparisons))
        questions.append(select_next_query(recommender, taste, range(25)))
        left, right, _ = questions[-1]
        comparisons.append(Comparison(left, right, int(np.sign(utility[left] - utility[right]))))
    assert 5 < len(comparisons) < 200


@given(st.floats(-3, 3), st.floats(0.2, 4), st.floats(0.05, 1))
def test_answer_information_is_fisher_information(mean, variance, band):
    def compute_probabilities(center):
        return np.diff(stats.norm.cdf([-np.inf, -band, band, np.inf], center, np.sqrt(variance)))

    slopes = (compute_probabilities(mean + 1e-5) - compute_probabilities(mean - 1e-5)) / 2e-5
    expected = np.sum(slopes**2 / np.maximum(compute_probabilities(mean), 1e-12))
    actual = compute_fisher_information(np.array(mean), np.array(variance), band)
    assert actual == pytest.approx(expected, rel=1e-3, abs=1e-6)


def test_the_chosen_pair_removes_the_most_variance_by_simulation():
    rng = np.random.default_rng(1)
    rows, targets, weights = rng.normal(size=(5, 3)), rng.normal(size=(50, 3)), np.array([1, 0, 0])
    covariance = np.diag([0.1, 1.0, 0.3])
    known = UtilityPosterior(rows @ weights, rows, covariance, np.full(5, 0.3), 0.6, 0.4)
    weight_draws = rng.multivariate_normal(weights, covariance, 60_000)
    spread = np.cov(targets.T, bias=True)

    def simulate_variance_reduction(left, right):
        gap = weight_draws @ (rows[left] - rows[right]) + rng.normal(
            0, 0.96**0.5, len(weight_draws)
        )
        outcomes = np.digitize(gap, [-0.4, 0.4])
        remaining_covariance = sum(
            np.mean(outcomes == k) * np.cov(weight_draws[outcomes == k].T) for k in range(3)
        )
        return 1 - np.sum(spread * remaining_covariance) / np.sum(spread * covariance)

    reductions = {(a, b): simulate_variance_reduction(a, b) for a in range(5) for b in range(a)}
    question = select_pair_for_weights(known, targets, [])
    assert max(reductions, key=reductions.get) == tuple(sorted(question[:2], reverse=True))
    assert question.gain == pytest.approx(max(reductions.values()), abs=0.015)


@given(st.floats(-40, 40), st.floats(3, 17), st.floats(3, 17))
def test_expected_fall_agrees_with_openskill(gap, left_sd, right_sd):
    model = BradleyTerryFull(mu=50, sigma=50 / 3, beta=skill.BETA, tau=skill.TAU)

    def create_teams():
        return [[model.rating(50 + gap, left_sd)], [model.rating(50, right_sd)]]

    after = [
        model.predict_draw(model.rate(create_teams(), ranks=r)) for r in ([1.0, 2.0], [2.0, 1.0])
    ]
    expected = model.predict_draw(create_teams()) - np.dot(model.predict_win(create_teams()), after)
    actual = skill.compute_expected_gain(np.array(gap), np.array(left_sd), np.array(right_sd))
    assert actual == pytest.approx(expected, abs=1e-9)


def test_published_ratings_are_rescaled_and_a_tie_is_symmetric():
    opening = [Comparison(0, 1, LEFT), Comparison(2, 1, RIGHT)]
    one, other = (
        skill.SkillRatings([*opening, Comparison(*pair, TIE)]) for pair in ((0, 2), (2, 0))
    )
    assert one.means == pytest.approx(other.means)
    means = np.array(list(one.means.values()))
    assert (means.mean(), means.std()) == pytest.approx((50, 50 / 3))
    assert means.argmax() == 0


def test_published_pairs_are_random_one_time_in_five():
    rng = np.random.default_rng(0)
    skills = skill.SkillRatings(
        Comparison(n, (n + 1 + n % 3) % 30, LEFT) for n in [*range(30), *range(9)]
    )
    pairs = [frozenset(skills.select_next_pair(range(30), rng)) for _ in range(600)]
    counts = sorted((pairs.count(pair) for pair in set(pairs)), reverse=True)
    assert 0.74 < sum(counts[:3]) / 600 < 0.86


def test_cross_validation_separates_signal_from_noise():
    books, rng = get_sample_dataset("books"), np.random.default_rng(0)
    utility = books.content.vectors[:, 0]
    stars = 1 + np.digitize(utility, np.quantile(utility, [0.2, 0.4, 0.6, 0.8]))
    real, *noise = (
        cross_validate_history(
            books.recommender, History(range(len(stars)), ratings, [1, 2, 3, 4, 5])
        )
        for ratings in [stars, *(rng.permutation(stars) for _ in range(20))]
    )
    assert "better than the crowd" in real.summary
    assert sum("better than the crowd" in result.summary for result in noise) <= 2
    assert np.mean([result.scores[0].your_taste for result in noise]) == pytest.approx(
        0.5, abs=0.05
    )
