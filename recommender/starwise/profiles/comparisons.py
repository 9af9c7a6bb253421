"""Pairwise preference elicitation, and the ranking of a profile's own items."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np

from starwise.core.errors import InputError
from starwise.profiles.profile_items import ProfileItem
from starwise.profiles.records import ComparisonOutcome
from starwise.profiles.search_index import Item
from starwise.profiles.service import ProfileService
from starwise.profiles.state import ProfileState, ResolvedComparison
from starwise.taste.elicitation.selection import is_gain_negligible, select_next_query


@dataclass(frozen=True)
class ComparisonPrompt:
    """The next pair to compare, with the session's progress."""

    pair: tuple[ProfileItem, ProfileItem] | None  # None when nothing is left to ask
    n_known: int
    n_answers: int
    last: ResolvedComparison | None
    gain: float | None = None  # the expected fraction of posterior variance removed
    has_converged: bool = False

    @property
    def message(self) -> str:
        """A sentence that tells the user whether to continue."""
        if self.n_known < 2:
            return "Tick at least two titles that you know."
        if self.pair is None:
            return "Every pair is answered. Tick more titles to go on."
        if self.has_converged:
            return "More answers have nearly stopped helping. This is a good place to stop."
        if self.gain is None:
            return "Pairs are chosen as published, by OpenSkill."
        return f"This answer should remove about {self.gain:.1%} of the doubt that is left."


def get_next_prompt(
    service: ProfileService, use_reference_method: bool = False, for_ranking: bool = False
) -> ComparisonPrompt:
    """Return the next pair. It depends only on the profile, so quitting and undoing lose nothing.

    Args:
        service: The profile.
        use_reference_method: Choose the pair by the article's OpenSkill procedure.
        for_ranking: Optimize the order of the profile's items instead of its recommendations.
    """
    state = service.read_state()
    known_items = {state.get_model_index(item): item for item in state.get_comparable_items()}
    comparisons = state.history.comparisons
    counts = len(known_items), len(comparisons), max(state.iter_comparisons(), default=None)
    if len(known_items) < 2:
        return ComparisonPrompt(None, *counts)
    rng = np.random.default_rng(len(state.comparisons))
    if use_reference_method:
        from starwise.taste.published.skill import SkillRatings

        left, right = SkillRatings(comparisons).select_next_pair(sorted(known_items), rng)
        return ComparisonPrompt((known_items[left], known_items[right]), *counts)
    query = select_next_query(
        service.dataset.recommender, state.user_posterior, sorted(known_items), for_ranking
    )
    if query is None:
        return ComparisonPrompt(None, *counts)
    # Randomize the sides, so that position bias favors no kind of item.
    left, right = rng.permutation([query.left, query.right]).tolist()
    pair = known_items[left], known_items[right]
    return ComparisonPrompt(pair, *counts, query.gain, is_gain_negligible(query))


def record_comparison(
    service: ProfileService, left_ref: str, right_ref: str, outcome: ComparisonOutcome
) -> None:
    """Store a comparison. An immediate repeat, as from a double click, is ignored.

    Raises:
        InputError: `left_ref` and `right_ref` are the same item, or one is unknown.
    """
    with service.open_transaction() as repository:
        left, right = (service.resolve_row_id(repository, ref) for ref in (left_ref, right_ref))
        if left == right:
            raise InputError("A title cannot be compared with itself.")
        last = repository.read_comparisons()[-1:]
        row = left, right, outcome
        if not last or (last[0].left_row_id, last[0].right_row_id, last[0].outcome) != row:
            repository.insert_comparison(*row)


def undo_comparison(service: ProfileService, comparison_id: int) -> None:
    """Delete a comparison by id, so that two windows never undo each other's."""
    with service.open_transaction() as repository:
        repository.delete_comparison(comparison_id)


def get_popular_items(state: ProfileState, count: int, after: Item | None = None) -> list[Item]:
    """Return the `count` most rated items that the profile lacks, to seed an empty one.

    `after` is the previous page's last item; an offset would shift as items are selected.
    """
    candidates = [
        item
        for item in state.dataset.search_index.items
        if (after is None or _get_popularity_key(item) > _get_popularity_key(after))
        and not item.is_adult
        and item.series_position in (None, 1)
        and f"id:{item.item_id}" not in state.by_ref
    ]
    return heapq.nsmallest(count, candidates, key=_get_popularity_key)


def _get_popularity_key(item: Item) -> tuple[int, int]:
    return -item.n_ratings, item.item_index


def rank_profile_items(
    state: ProfileState, use_reference_method: bool = False
) -> list[dict[str, Any]]:
    """Return a row for every rated or compared item, best first, inside the catalog or not."""
    history = state.history
    compared_items = [index for comparison in history.comparisons for index in comparison[:2]]
    if use_reference_method:
        from starwise.taste.published.skill import SkillRatings

        skills = SkillRatings(history.comparisons)
        scored = [(index, mean, skills.sds[index]) for index, mean in skills.means.items()]
    else:
        scored = _compute_utilities(state, sorted({*map(int, history.items), *compared_items}))
    by_index = {state.get_model_index(item): item for item in state.by_row_id.values()}
    n_answers = np.bincount(compared_items, minlength=max(by_index, default=0) + 1)
    return [
        {
            "rank": rank,
            "title": by_index[index].descriptor.title,
            "creator": by_index[index].descriptor.creator,
            "year": by_index[index].descriptor.year,
            "rating": by_index[index].get_rating_on(state.scale),
            "n_answers": int(n_answers[index]),
            "score": score,
            "score_sd": sd,
            "item_id": by_index[index].first_import.match.item_id,
        }
        for rank, (index, score, sd) in enumerate(sorted(scored, key=lambda row: -row[1]), start=1)
    ]


def _compute_utilities(state: ProfileState, items: list[int]) -> list[tuple[int, float, float]]:
    """Return the index, posterior mean and standard deviation of each of `items`."""
    if not items:
        return []
    posterior = state.user_posterior
    utilities = state.dataset.recommender.predict_utilities(posterior, items)
    # Remove the component common to all items, such as leniency; it does not affect their order.
    features = utilities.design - utilities.design.mean(axis=0)
    variances = (
        np.einsum("ij,ij->i", features @ posterior.covariance, features) + utilities.item_variances
    )
    return list(zip(items, utilities.mean.tolist(), np.sqrt(variances).tolist(), strict=True))
