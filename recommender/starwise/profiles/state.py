"""A profile at one moment, and its conversion to the recommender's `History`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from starwise.profiles.dataset import PublishedDataset
from starwise.profiles.profile_items import ProfileItem, get_distinct_items, get_dominant_scale
from starwise.profiles.records import (
    ComparisonOutcome,
    ComparisonRecord,
    InteractionStatus,
    UserScale,
)
from starwise.profiles.search_index import Item
from starwise.taste.history import LEFT, RIGHT, TIE, Comparison, History

if TYPE_CHECKING:
    from starwise.taste.posterior import UserPosterior

_MODEL_OUTCOMES = {
    ComparisonOutcome.left: LEFT,
    ComparisonOutcome.tie: TIE,
    ComparisonOutcome.right: RIGHT,
}


class ResolvedComparison(NamedTuple):
    """A stored comparison with the profile items on its two sides."""

    record: ComparisonRecord
    left: ProfileItem
    right: ProfileItem


@dataclass(frozen=True)
class ProfileState:
    """An immutable view of one profile in one dataset."""

    dataset: PublishedDataset
    by_row_id: Mapping[int, ProfileItem]
    comparisons: Sequence[ComparisonRecord]

    @cached_property
    def profile_items(self) -> list[ProfileItem]:
        return get_distinct_items(self.by_row_id)

    @cached_property
    def by_ref(self) -> dict[str, ProfileItem]:
        return {item.ref: item for item in self.profile_items}

    @cached_property
    def scale(self) -> UserScale:
        """The scale of most of the profile's ratings, or else the dataset's."""
        return get_dominant_scale(self.profile_items) or UserScale.from_levels(self.levels)

    @property
    def levels(self) -> list[float]:
        """The ratings that `scale` offers."""
        dominant_scale = get_dominant_scale(self.profile_items)
        return dominant_scale.levels if dominant_scale else list(self.dataset.info.scale.tolist())

    def get_model_index(self, item: ProfileItem) -> int:
        """Return the item's index. An item outside the catalog gets one beyond `n_items`."""
        if item.catalog_item:
            return item.catalog_item.item_index
        return self.dataset.n_items + item.first_import.row_id

    def iter_comparisons(self) -> Iterator[ResolvedComparison]:
        for record in self.comparisons:
            left, right = self.by_row_id[record.left_row_id], self.by_row_id[record.right_row_id]
            yield ResolvedComparison(record, left, right)

    def get_comparable_items(self) -> list[ProfileItem]:
        """Return the seen items, except those that a comparison marked as unknown."""
        unknown_refs = {
            (left if record.outcome is ComparisonOutcome.unknown_left else right).ref
            for record, left, right in self.iter_comparisons()
            if record.outcome not in _MODEL_OUTCOMES
        }
        seen = (item for item in self.profile_items if item.status is InteractionStatus.seen)
        return [item for item in seen if item.ref not in unknown_refs]

    def get_ambiguous_matches(self) -> list[tuple[ProfileItem, list[Item]]]:
        """Return each item whose match is ambiguous, with its candidates."""
        pairs = [(item, item.first_import.match.candidates) for item in self.profile_items]
        by_id = self.dataset.search_index.load_items(id_ for _, ids in pairs for id_ in ids)
        return [(item, [by_id[id_] for id_ in ids if id_ in by_id]) for item, ids in pairs if ids]

    def get_item_indexes(self, status: InteractionStatus) -> list[int]:
        """Return the indexes of the catalog items that have `status`."""
        return _get_catalog_indexes(item for item in self.profile_items if item.status is status)

    @cached_property
    def history(self) -> History:
        """The profile as model input, with every rating converted to `scale`."""
        ratings = {
            self.get_model_index(item): rating
            for item in self.profile_items
            if (rating := item.get_rating_on(self.scale)) is not None
        }
        get_index, seen = self.get_model_index, self.get_item_indexes(InteractionStatus.seen)
        return History(
            items=list(ratings),
            ratings=list(ratings.values()),
            scale=sorted({*self.levels, *ratings.values()}),
            seen=[index for index in seen if index not in ratings],
            hidden=_get_catalog_indexes(item for item in self.profile_items if item.is_hidden),
            comparisons=[
                Comparison(get_index(left), get_index(right), _MODEL_OUTCOMES[record.outcome])
                for record, left, right in self.iter_comparisons()
                # A correction can merge the two sides into one item.
                if record.outcome in _MODEL_OUTCOMES and left is not right
            ],
        )

    @cached_property
    def user_posterior(self) -> UserPosterior:
        """The posterior after folding in `history`."""
        return self.dataset.recommender.fold_in(self.history)

    @property
    def n_usable(self) -> int:
        """The number of ratings and comparisons that involve a catalog item."""
        n_items, history = self.dataset.n_items, self.history
        n_comparisons = sum(min(left, right) < n_items for left, right, _ in history.comparisons)
        return n_comparisons + sum(int(item) < n_items for item in history.items)


def _get_catalog_indexes(items: Iterable[ProfileItem]) -> list[int]:
    return [item.catalog_item.item_index for item in items if item.catalog_item]
