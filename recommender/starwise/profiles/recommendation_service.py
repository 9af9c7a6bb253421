"""Recommendations and explanations for a local profile or for a user of the dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from starwise.core.errors import InputError, StarwiseError
from starwise.profiles.dataset import PublishedDataset
from starwise.profiles.records import InteractionStatus
from starwise.profiles.search_index import Item
from starwise.profiles.state import ProfileState
from starwise.taste.attribution import SortKey
from starwise.taste.catalogue import Filters
from starwise.taste.explanations import Explanation
from starwise.taste.history import History
from starwise.taste.posterior import UserPosterior
from starwise.taste.recommender import Neighbor, Recommendation

MAX_LIST_LENGTH = 1_000


@dataclass(frozen=True, kw_only=True)
class ListOptions(Filters):
    """The options of a list: the recommender's `Filters`, with a length and an order.

    Attributes:
        n: The number of items, from 1 to `MAX_LIST_LENGTH`.
        by: Sort by the `chance` of an interaction that is liked, or by expected `rating`.
        lesser_known: The popularity discount, from 0 to 1.
        watchlist: Whether the candidates are the profile's watchlist.

    Raises:
        InputError: A value is out of range.
    """

    n: int = 10
    by: SortKey = "chance"
    lesser_known: float = 0.0
    watchlist: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.n <= MAX_LIST_LENGTH:
            raise InputError(f"A list has 1 to {MAX_LIST_LENGTH:,} entries; got {self.n}.")
        if not 0 <= self.lesser_known <= 1:
            raise InputError(
                f"The weight for lesser-known titles runs from 0 to 1; got {self.lesser_known:g}."
            )
        years = [year for year in (self.year_from, self.year_to) if year is not None]
        if years != sorted(years) or any(abs(year) > 9999 for year in years):
            raise InputError("Give years of up to four digits, the earlier one first.")

    def build_filters(self, watchlist_items: Sequence[int] = ()) -> Filters:
        """Return the candidate filters, given the indexes of the items on the watchlist."""
        if not self.watchlist:
            return self
        # The user chose these items, so the default exclusions do not apply.
        return replace(self, among=watchlist_items, adult=True, box_sets=True, all_volumes=True)


@dataclass(frozen=True)
class RecommendationService:
    """The recommender of `dataset`, conditioned on one `history`."""

    dataset: PublishedDataset
    history: History
    watchlist_items: Sequence[int] = ()

    @classmethod
    def for_profile(cls, state: ProfileState) -> RecommendationService:
        """Return the service for a local profile."""
        watchlist_items = state.get_item_indexes(InteractionStatus.watchlist)
        return cls(state.dataset, state.history, watchlist_items)

    @classmethod
    def for_user(cls, dataset: PublishedDataset, user_id: str) -> RecommendationService:
        """Return the service for a user of `dataset`. Raises `InputError` for an unknown id."""
        return cls(dataset, dataset.read_user_history(user_id))

    @cached_property
    def user_posterior(self) -> UserPosterior:
        """The posterior after folding in `history`."""
        return self.dataset.recommender.fold_in(self.history)

    def recommend(self, options: ListOptions) -> list[Recommendation]:
        """Return the served scorer's top `options.n` candidates, each with its reason."""
        return self.dataset.served_scorer.recommend(
            self.history, options.n, options.by, options.lesser_known, self._build_filters(options)
        )

    def explain_item(self, item: Item, options: ListOptions) -> Explanation:
        """Split the default scorer's score of `item` under `options` into contributions."""
        return self.dataset.recommender.why(
            self.user_posterior, item.item_index, options.by, options.lesser_known
        )

    def recommend_by_reference_method(self, options: ListOptions) -> list[dict[str, Any]]:
        """Rank by the article's regression: on OpenSkill ratings, or on stars if none exist.

        Raises:
            StarwiseError: The dataset has no embedding, or the regression selects no dimension.
        """
        from starwise.taste.scorers.elastic_ridge import ElasticRidgeScorer

        embedding, catalog = self.dataset.load_embedding(), self.dataset.recommender.catalogue
        histories, filters = self.user_posterior.batch.histories, self._build_filters(options)
        mask = catalog.get_candidate_mask(histories, filters)
        [scores] = ElasticRidgeScorer(embedding.vectors, embedding.has_content).score(
            histories, mask
        )
        if np.ptp(scores) < 1e-9:  # only the tie-breaking noise varies
            raise StarwiseError(
                "The published regression selected no dimension from your history; "
                "rate or compare more titles, or use the default method."
            )
        top_indexes = catalog.select_top_n(scores, mask[0], options.n, filters)
        catalog_items = self.dataset.search_index.items
        return [
            {"position": position, **catalog_items[index].to_row(), "score": scores[index]}
            for position, index in enumerate(top_indexes, start=1)
        ]

    def _build_filters(self, options: ListOptions) -> Filters:
        if options.watchlist and not self.watchlist_items:
            raise InputError(
                "No unseen title of the catalog is on this watchlist; import or mark some."
            )
        return options.build_filters(self.watchlist_items)


def find_similar_items(
    dataset: PublishedDataset, item: Item, options: ListOptions
) -> list[Neighbor]:
    """Return the `options.n` candidates whose ratings correlate most with those of `item`."""
    return dataset.recommender.similar(item.item_index, options.n, options.build_filters())


def predict_level_probabilities(dataset: PublishedDataset, item: Item) -> list[float]:
    """Return the probability of each rating level of `item`, for a cold-start user."""
    recommender = dataset.recommender
    prediction = recommender.predict(recommender.fold_in(History()), [item.item_index])
    return list(prediction.probabilities[0].tolist())
