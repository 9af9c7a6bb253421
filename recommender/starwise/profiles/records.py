"""The records of a profile. The values of these enums are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from starwise.core.serialization import stored
from starwise.data.scale_parsing import parse_scale
from starwise.profiles.search_index import Item, format_label

# The namespaces whose ids an exported table holds in `{site}_id` columns.
ID_COLUMN_SITES = ("goodreads", "imdb", "tmdb", "mal")


class InteractionStatus(StrEnum):
    """Whether the user has seen an item or plans to."""

    seen = "seen"
    watchlist = "watchlist"


class MatchOutcome(StrEnum):
    """The result of importing one row. `doubtful` is an ambiguous match."""

    matched = "matched"
    doubtful = "doubtful"
    absent = "absent"
    unrated = "unrated"


class ComparisonOutcome(StrEnum):
    """The preferred side of a pair, a tie, or the side that the user does not know."""

    left = "left"
    right = "right"
    tie = "tie"
    unknown_left = "unknown-left"
    unknown_right = "unknown-right"


class UserScale(NamedTuple):
    """The evenly spaced scale on which a rating was given."""

    low: float
    high: float
    step: float

    @classmethod
    def from_levels(cls, levels: Sequence[float]) -> UserScale:
        return cls(levels[0], levels[-1], round((levels[-1] - levels[0]) / (len(levels) - 1), 9))

    @classmethod
    def parse(cls, text: str) -> UserScale:
        """Parse `LOW:HIGH[:STEP]`. Raises `InputError` if `text` is not a scale."""
        return cls.from_levels(parse_scale(text, max_levels=101))

    @property
    def levels(self) -> list[float]:
        return [round(self.low + self.step * level, 6) for level in range(self.n_steps + 1)]

    @property
    def n_steps(self) -> int:
        return round((self.high - self.low) / self.step)

    def convert_rating(self, target: UserScale, rating: float) -> float:
        """Map `rating` proportionally to `target`: 8 out of 10 is 4 out of 5.

        It is rounded to a step of `target`, or to a quarter step if that has at most ten steps.
        """
        origin, target_origin = min(self.low, 0), min(target.low, 0)
        fraction = (rating - origin) / (self.high - origin)
        converted = target_origin + fraction * (target.high - target_origin)
        resolution = target.step / 4 if target.n_steps <= 10 else target.step
        return round(target.low + round((converted - target.low) / resolution) * resolution, 6)

    def contains(self, rating: float) -> bool:
        return self.low <= rating <= self.high

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


@dataclass(frozen=True)
class ItemMetadata:
    """The description of an item, independent of any catalog."""

    title: str = stored("title")
    creator: str | None = stored("creator", default=None)
    year: int | None = stored("year", default=None)
    # By namespace: item, goodreads, isbn, imdb, tmdb, mal or movielens.
    ids: Mapping[str, str] = stored("ids", default_factory=dict)

    @classmethod
    def from_item(cls, item: Item) -> ItemMetadata:
        ids = {
            "item": item.item_id,
            "goodreads": next(iter(item.goodreads_ids), None),
            "isbn": item.isbn,
            "imdb": item.imdb_id,
            "tmdb": item.tmdb_id,
            "mal": item.mal_id,
        }
        present_ids = {namespace: value for namespace, value in ids.items() if value}
        return cls(item.title, item.creator, item.year, present_ids)

    @property
    def label(self) -> str:
        return format_label(self.title, self.creator, self.year)

    @property
    def key(self) -> str:
        """A stored key that is stable across exports. It omits ISBNs, which spreadsheets round."""
        if "item" in self.ids:
            return f"item:{self.ids['item']}|{self.label}"
        for namespace in ("goodreads", "movielens", "imdb", "mal"):
            if namespace in self.ids:
                return f"{namespace}:{self.ids[namespace]}"
        return f"title:{self.title}|{self.creator or ''}|{self.year or ''}".casefold()


class Match(NamedTuple):
    """The matched item, or else the candidates, if any."""

    item_id: str | None = None
    candidates: Sequence[str] = ()  # the item ids of an ambiguous match

    @property
    def outcome(self) -> MatchOutcome:
        if self.item_id is not None:
            return MatchOutcome.matched
        return MatchOutcome.doubtful if self.candidates else MatchOutcome.absent


@dataclass(frozen=True)
class Correction:
    """A manual match. It describes items instead of naming ids, which a run can reassign."""

    selected_item: ItemMetadata | None = stored("chosen", default=None)
    rejected_labels: Sequence[str] = stored("rejected", default=())


@dataclass(frozen=True)
class ImportedItem:
    """An item as the user gave it, with its match in the current catalog."""

    row_id: int
    metadata: ItemMetadata
    match: Match
    correction: Correction
    is_hidden: bool


class Interaction(NamedTuple):
    """The status and rating that one source reports for an imported item."""

    row_id: int
    source: str
    status: InteractionStatus
    rating: float | None = None
    scale: UserScale | None = None


class ComparisonRecord(NamedTuple):
    """A stored pairwise comparison of two imported items."""

    comparison_id: int
    left_row_id: int
    right_row_id: int
    outcome: ComparisonOutcome
    answered_at: str
