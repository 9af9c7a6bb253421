"""The item search index: a dataset's items by id, normalized title and token."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, NamedTuple

from starwise.core.errors import InputError
from starwise.profiles.titles import normalize_title, parse_title, tokenize
from starwise.warehouse import Connection
from starwise.warehouse.catalog_queries import read_item_rows


class Item(NamedTuple):
    """An item of `marts.items`, with the columns that search and matching read."""

    item_id: str
    item_index: int
    title: str
    other_titles: Sequence[str] = ()
    creator: str | None = None
    year: int | None = None
    genres: Sequence[str] = ()
    series_position: float | None = None
    is_adult: bool = False
    n_ratings: int = 0
    goodreads_ids: Sequence[str] = ()
    isbn: str | None = None
    imdb_id: str | None = None
    tmdb_id: str | None = None
    mal_id: str | None = None

    @property
    def label(self) -> str:
        return format_label(self.title, self.creator, self.year)

    @property
    def volumes(self) -> frozenset[float]:
        """The item's position in each series that it belongs to."""
        positions = () if self.series_position is None else [self.series_position]
        return parse_title(self.title).volumes.union(positions)

    def to_row(self) -> dict[str, str | int | None]:
        """Return the columns that identify the item in a command's output."""
        return {field: getattr(self, field) for field in ("item_id", "title", "creator", "year")}

    @property
    def main_name(self) -> str:
        """The title without its series or year suffix."""
        return parse_title(self.title).name

    def iter_names(self) -> Iterator[str]:
        """Yield `main_name`, then the other titles without their suffixes."""
        for title in (self.title, *self.other_titles):
            yield parse_title(title).name


def format_label(title: str, creator: str | None, year: int | None) -> str:
    """Return `title` with its first creator and year. Profiles store these labels."""
    details = [creator.split(",")[0]] if creator else []
    if year is not None and not title.endswith(f"({year})"):
        details.append(str(year))
    return f"{title} ({', '.join(details)})" if details else title


class ItemSearchIndex:
    """An in-memory index of `items`, in index order. Each lookup table is built on first use."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._items = items

    @property
    def items(self) -> Sequence[Item]:
        return self._items

    def load_items(self, item_ids: Iterable[str]) -> Mapping[str, Item]:
        """Return a mapping by id that includes those of `item_ids` that exist."""
        return self.by_id

    def get_item(self, item_id: str) -> Item:
        """Return the item with `item_id`. Raises `InputError` if there is none."""
        item = self.load_items([item_id]).get(item_id)
        if item is None:
            raise InputError(f'No item has the id "{item_id}"; `starwise search` shows ids.')
        return item

    def filter_by_token(self, token: str) -> ItemSearchIndex:
        """Return a superset of the items that contain `token`, which is cheaper to index."""
        pairs = zip(self.items, self.search_texts, strict=True)
        return ItemSearchIndex([item for item, text in pairs if token in text])

    @cached_property
    def by_id(self) -> dict[str, Item]:
        return {item.item_id: item for item in self.items}

    @cached_property
    def by_title(self) -> dict[str, list[Item]]:
        """The items under each of their normalized names."""
        index = defaultdict(list)
        for item in self.items:
            for key in dict.fromkeys(map(normalize_title, item.iter_names())):
                index[key].append(item)
        return dict(index)

    @cached_property
    def search_texts(self) -> list[str]:
        """Each item's titles, creator and year, with a space on both sides of every token."""
        texts = (
            " ".join((item.title, *item.other_titles, item.creator or "", str(item.year or "")))
            for item in self.items
        )
        return [f" {' '.join(tokenize(text))} " for text in texts]

    @cached_property
    def last_year(self) -> int | None:
        return max((item.year for item in self.items if item.year is not None), default=None)


class WarehouseSearchIndex(ItemSearchIndex):
    """An index over the marts. A lookup by id or token reads only the matching items."""

    def __init__(
        self, open_cursor: Callable[[], AbstractContextManager[Connection]], dataset: str
    ) -> None:
        self._open_cursor = open_cursor
        self._dataset = dataset
        self._loaded_items: dict[str, Item] = {}

    @cached_property
    def items(self) -> Sequence[Item]:
        return self._read_items()

    def load_items(self, item_ids: Iterable[str]) -> Mapping[str, Item]:
        if missing_ids := [item_id for item_id in item_ids if item_id not in self._loaded_items]:
            items = self._read_items(item_ids=missing_ids)
            self._loaded_items |= {item.item_id: item for item in items}
        return self._loaded_items

    def filter_by_token(self, token: str) -> ItemSearchIndex:
        return ItemSearchIndex(self._read_items(token=token))

    def _read_items(self, **filters: Any) -> list[Item]:
        with self._open_cursor() as cursor:
            rows = read_item_rows(cursor, self._dataset, **filters)
        return list(map(Item._make, rows))
