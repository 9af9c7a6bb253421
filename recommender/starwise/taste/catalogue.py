"""Item metadata, and the candidate filters that every scorer shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from starwise.core.arrays import Bools, Floats, Ints
from starwise.core.errors import InputError
from starwise.core.serialization import stored
from starwise.data.ratings import Ratings
from starwise.io.genres import match_genre
from starwise.taste.batch import HistoryBatch
from starwise.taste.top_n import select_top_n

if TYPE_CHECKING:
    import pandas as pd

CREATOR, SERIES = 0, 1  # the rows of `item_groups`
NO_GROUP = -1


@dataclass(frozen=True)
class Filters:
    """Candidate filters, applied before the top N is selected.

    Attributes:
        genres: An item must have all of these.
        exclude_genres: An item must have none of these.
        year_from: The earliest year. Either bound excludes items whose year is unknown.
        year_to: The latest year.
        among: If given, the only candidates, such as a watchlist.
        adult: Whether to include adult titles.
        box_sets: Whether to include box sets.
        all_volumes: Whether to include volumes after an unread one, and several of one series.
    """

    genres: Sequence[str] = ()
    exclude_genres: Sequence[str] = ()
    year_from: int | None = None
    year_to: int | None = None
    among: Sequence[int] | Ints | None = None
    adult: bool = False
    box_sets: bool = False
    all_volumes: bool = False


DEFAULT_FILTERS = Filters()


@dataclass(frozen=True)
class ItemCatalog:
    """The metadata of a dataset's items, by item index."""

    item_ids: tuple[str, ...] = stored("item_ids")
    titles: tuple[str, ...] = stored("titles")
    creators: tuple[str, ...] = stored("creators")
    series: tuple[str, ...] = stored("series")
    genres: tuple[str, ...] = stored("genres")
    item_genres: Ints = stored("item_genres")  # pairs x (item, genre)
    years: Ints = stored("years")  # 0 if unknown
    item_groups: Ints = stored("families")  # (first creator, series) x items
    series_positions: Floats = stored("volumes")  # or NaN; integers are the main sequence
    is_box_set: Bools = stored("is_box_set")
    is_adult: Bools = stored("is_adult")
    n_ratings: Ints = stored("n_ratings")

    @classmethod
    def from_frame(cls, items: pd.DataFrame, ratings: Ratings) -> ItemCatalog:
        """Build the catalog from `marts.items` in index order. `n_ratings` counts `ratings`."""
        items = items.reset_index(drop=True)
        creators, series = (items[name].astype("string") for name in ("creator", "series"))
        first_creators = creators.str.replace(r", .*", "", regex=True)
        item_groups = [name.mask(name == "").factorize()[0] for name in (first_creators, series)]
        item_genres = items["genres"].explode().dropna()
        genre_codes, genres = item_genres.factorize(sort=True)
        return cls(
            tuple(items["item_id"]),
            tuple(items["title"].astype("string").fillna(items["item_id"])),
            tuple(creators.fillna("")),
            tuple(series.fillna("")),
            tuple(genres),
            np.column_stack([item_genres.index, genre_codes]).astype(np.int32),
            items["year"].astype("Int32").fillna(0).to_numpy(np.int32),
            np.array(item_groups, np.int32),
            items["series_position"].astype("Float32").to_numpy(np.float32, na_value=np.nan),
            items["is_box_set"].astype("boolean").fillna(False).to_numpy(bool),
            items["is_adult"].astype("boolean").fillna(False).to_numpy(bool),
            np.bincount(ratings.items, minlength=len(items)),
        )

    def __len__(self) -> int:
        return len(self.item_ids)

    def index_of(self, item_id: str) -> int:
        """Return the index of `item_id`. Raise `InputError` if the catalog lacks it."""
        if item_id not in self._index_by_id:
            raise InputError(f"The catalog has no item with the id {item_id!r}.")
        return self._index_by_id[item_id]

    def validate_index(self, item: int) -> int:
        """Return `item`. Raise `InputError` if it is not an index of the catalog."""
        if not 0 <= item < len(self):
            raise InputError(f"item must be an index from 0 to {len(self) - 1}; got {item}.")
        return int(item)

    def get_metadata(self, item: int) -> tuple[int, str, str, str, int | None]:
        """Return the index, id, title, creator and year of `item`."""
        year = int(self.years[item]) or None
        return item, self.item_ids[item], self.titles[item], self.creators[item], year

    def get_most_rated(self, n: int) -> Ints:
        """Return the `n` items with the most ratings, in descending order."""
        return np.argsort(-self.n_ratings, kind="stable")[:n]

    def apply_filters(self, filters: Filters) -> Bools:
        """Return the mask of the items that pass the user-independent `filters`.

        Raises:
            InputError: `filters` names a genre that the catalog lacks.
        """
        mask = np.ones(len(self), bool) if filters.among is None else self._to_mask(filters.among)
        for genre in filters.genres:
            mask &= self._get_genre_mask(genre)
        for genre in filters.exclude_genres:
            mask &= ~self._get_genre_mask(genre)
        if filters.year_from is not None:
            mask &= (self.years != 0) & (self.years >= filters.year_from)
        if filters.year_to is not None:
            mask &= (self.years != 0) & (self.years <= filters.year_to)
        return mask & (filters.adult | ~self.is_adult) & (filters.box_sets | ~self.is_box_set)

    def get_candidate_mask(self, histories: HistoryBatch, filters: Filters) -> Bools:
        """Return users x items: unseen, not hidden, passing `filters` and in series order."""
        mask = histories.get_unseen_mask()
        mask &= self.apply_filters(filters) & ~self._to_mask(histories.hidden)
        if not filters.all_volumes and len(self._numbered_items):
            mask[:, self._numbered_items] &= self._get_series_order_mask(histories, filters)
        return mask

    def select_top_n(
        self, scores: Floats, candidate_mask: Bools, n: int, filters: Filters
    ) -> list[int]:
        """Return one user's top `n` items: one per series, unless `filters.all_volumes`."""
        return select_top_n(scores, candidate_mask, n, None if filters.all_volumes else self.series)

    def _get_series_order_mask(self, histories: HistoryBatch, filters: Filters) -> Bools:
        """Return users x numbered items: whether all earlier main-sequence volumes are read."""
        users, read_items = histories.to_sparse(histories.in_catalog).nonzero()
        numbered, volume_ids = self._numbered_items, self._volume_ids
        series, positions = self.item_groups[SERIES, numbered], self.series_positions[numbered]
        is_required = (positions >= 1) & (positions % 1 == 0)
        if filters.among is not None:
            is_required &= self._to_mask(filters.among)[numbered]
        is_unread = np.tile(np.bincount(volume_ids[numbered], is_required) > 0, (len(histories), 1))
        is_numbered = volume_ids[read_items] >= 0
        is_unread[users[is_numbered], volume_ids[read_items[is_numbered]]] = False
        unread_before = np.cumsum(is_unread, axis=1, dtype=np.int32) - is_unread
        first_volume_ids = volume_ids[numbered[np.searchsorted(series, series)]]
        is_in_order = unread_before[:, volume_ids[numbered]] == unread_before[:, first_volume_ids]
        if filters.among is not None:
            return np.asarray(is_in_order)
        # An unstarted series offers only volume 1, even if the catalog lacks that volume.
        is_started = np.zeros((len(histories), self.item_groups[SERIES].max() + 2), bool)
        is_started[users, self.item_groups[SERIES, read_items]] = True
        return np.asarray(is_in_order & (is_started[:, series] | (positions == 1)))

    def _to_mask(self, items: Sequence[int] | Ints) -> Bools:
        return np.isin(np.arange(len(self)), np.asarray(items, np.int64))

    def _get_genre_mask(self, genre: str) -> Bools:
        codes = [self.genres.index(name) for name in match_genre(genre, self.genres)]
        return self._to_mask(self.item_genres[np.isin(self.item_genres[:, 1], codes), 0])

    @cached_property
    def _index_by_id(self) -> dict[str, int]:
        return {item_id: index for index, item_id in enumerate(self.item_ids)}

    @cached_property
    def _numbered_items(self) -> Ints:
        """The items that have a series position, sorted by series and then by position."""
        series = self.item_groups[SERIES]
        items = np.flatnonzero((series != NO_GROUP) & np.isfinite(self.series_positions))
        return items[np.lexsort((self.series_positions[items], series[items]))]

    @cached_property
    def _volume_ids(self) -> Ints:
        """For each item, an id of its (series, position), which editions share; or -1."""
        numbered, volume_ids = self._numbered_items, np.full(len(self), -1)
        is_new_series = np.diff(self.item_groups[SERIES, numbered], prepend=NO_GROUP) != 0
        is_new_position = np.diff(self.series_positions[numbered], prepend=0) != 0
        volume_ids[numbered] = np.cumsum(is_new_series | is_new_position)
        return volume_ids
