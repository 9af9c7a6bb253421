"""Matching of imported rows to catalog items. A false match costs more than a missed one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from rapidfuzz import fuzz, process

from starwise.profiles.records import Correction, ItemMetadata, Match
from starwise.profiles.search import deduplicate_items, sort_by_popularity
from starwise.profiles.search_index import Item, ItemSearchIndex
from starwise.profiles.titles import (
    ParsedTitle,
    find_numerals,
    is_same_creator,
    normalize_isbn,
    normalize_title,
    normalize_without_subtitle,
    parse_title,
    tokenize,
)

MAX_CANDIDATES = 5
_SITE_NAMESPACES = ("goodreads", "imdb", "mal", "tmdb")
_MIN_SIMILARITY = 86
_AFFIX_LENGTH = 5


class ItemMatcher:
    """Matches by id, then by whole title, creator and year. Weaker evidence gives candidates.

    Args:
        index: The catalog's items.
        kind: The dataset's kind. Years are ignored for `books`.
        is_simulated: Whether the catalog's site ids are synthetic, and so must be ignored.
    """

    def __init__(self, index: ItemSearchIndex, kind: str, is_simulated: bool = False) -> None:
        self._index = index
        self._compare_years = kind != "books"  # a book's year is often its edition's
        self._has_real_ids = not is_simulated
        self._id_indexes: dict[str, dict[str, list[Item]]] = {}

    def match(self, metadata: ItemMetadata, correction: Correction | None = None) -> Match:
        """Return the match of `metadata`, subject to the user's `correction`."""
        rejected = correction.rejected_labels if correction else ()
        metadata = (correction and correction.selected_item) or metadata
        for items, is_conclusive in self._iter_candidates(metadata):
            items = [item for item in items if not rejected or item.label not in rejected]
            if is_conclusive and len(items) == 1:
                return Match(items[0].item_id)
            if items:
                ranked = sort_by_popularity(deduplicate_items(items))
                return Match(None, [item.item_id for item in ranked[:MAX_CANDIDATES]])
        return Match()

    def _iter_candidates(self, metadata: ItemMetadata) -> Iterator[tuple[list[Item], bool]]:
        """Yield candidate lists by descending evidence, each with whether it is conclusive."""
        title = parse_title(metadata.title)
        title = title._replace(year=metadata.year or title.year)
        yield self._find_by_item_id(metadata, title), True
        if self._has_real_ids:
            for namespace in _SITE_NAMESPACES:
                yield self._find_by_external_id(metadata, namespace), True
        isbn_items = self._find_by_external_id(metadata, "isbn")
        yield [item for item in isbn_items if _is_similar(metadata, item)], True
        yield self._find_by_movielens_id(metadata, title), True
        key = normalize_title(title.name)
        same_title = self._filter_compatible(metadata, title, self._index.by_title.get(key, []))
        confirmed = [item for item in same_title if not self._has_conflict(metadata, title, item)]
        yield _break_ties(title, confirmed), True
        yield same_title, False
        similar_items = self._iter_similar_titles(title.name, key)
        yield self._filter_compatible(metadata, title, similar_items), False

    def _find_by_item_id(self, metadata: ItemMetadata, title: ParsedTitle) -> list[Item]:
        """A run can reassign item ids, so the metadata must agree too."""
        item = self._index.by_id.get(metadata.ids.get("item", ""))
        if item is None:
            return []
        if metadata.title == item.item_id or metadata.label == item.label:
            return [item]
        has_same_title = normalize_title(title.name) in map(normalize_title, item.iter_names())
        return self._filter_compatible(metadata, title, [item] if has_same_title else [])

    def _find_by_movielens_id(self, metadata: ItemMetadata, title: ParsedTitle) -> list[Item]:
        """The oldest MovieLens release numbers its films differently from the site."""
        item = self._index.by_id.get(metadata.ids.get("movielens", ""))
        if item and not self._has_year_conflict(title, item) and _is_similar(metadata, item):
            return [item]
        return []

    def _find_by_external_id(self, metadata: ItemMetadata, namespace: str) -> list[Item]:
        if namespace not in metadata.ids:
            return []
        if namespace not in self._id_indexes:
            index = defaultdict(list)
            for item in self._index.items:
                for value in _get_external_ids(item, namespace):
                    index[value].append(item)
            self._id_indexes[namespace] = index
        raw_id = metadata.ids[namespace]
        external_id = normalize_isbn(raw_id) if namespace == "isbn" else raw_id
        return self._id_indexes[namespace].get(external_id or "", [])

    def _filter_compatible(
        self, metadata: ItemMetadata, title: ParsedTitle, items: Iterable[Item]
    ) -> list[Item]:
        creator = metadata.creator
        return [
            item
            for item in items
            if not self._has_year_conflict(title, item)
            and not (creator and item.creator and not is_same_creator(creator, item.creator))
        ]

    def _has_year_conflict(self, title: ParsedTitle, item: Item) -> bool:
        if not self._compare_years or title.year is None or item.year is None:
            return False
        return abs(title.year - item.year) > 1

    def _has_conflict(self, metadata: ItemMetadata, title: ParsedTitle, item: Item) -> bool:
        if title.volumes and item.volumes:
            return title.volumes.isdisjoint(item.volumes)
        if self._has_real_ids and any(
            namespace in metadata.ids
            and _get_external_ids(item, namespace) not in ([], [metadata.ids[namespace]])
            for namespace in ("imdb", "mal")  # book ids identify editions, so they may differ
        ):
            return True
        if self._compare_years and title.year not in (None, item.year):
            # Sites can differ by a year; a different spelling as well suggests another film.
            return item.year is None or tokenize(title.name) != tokenize(item.main_name)
        # Catalogs give some first volumes a sequel's name as another title.
        main_key, key = normalize_title(item.main_name), normalize_title(title.name)
        return bool(item.volumes) and key.startswith(f"{main_key} ")

    def _iter_similar_titles(self, name: str, key: str) -> Iterator[Item]:
        """Yield the items that differ only by a subtitle on either side, or by a misspelling."""
        by_title = self._index.by_title
        short_key = normalize_without_subtitle(name)
        yield from self._by_short_title.get(key, [])
        if short_key is not None:
            yield from by_title.get(short_key, [])
        for affix in _get_affixes(key):
            keys = self._by_affix.get(affix, [])
            hits = process.extract(key, keys, scorer=fuzz.ratio, score_cutoff=_MIN_SIMILARITY)
            for other_key, _, _ in hits:
                if find_numerals(other_key) == find_numerals(key):
                    yield from by_title[other_key]

    @cached_property
    def _by_short_title(self) -> dict[str, list[Item]]:
        index = defaultdict(list)
        for item in self._index.items:
            if short_key := normalize_without_subtitle(item.main_name):
                index[short_key].append(item)
        return index

    @cached_property
    def _by_affix(self) -> dict[str, list[str]]:
        """Title keys by prefix and by suffix. One typo leaves at least one of the two intact."""
        index = defaultdict(list)
        for key in self._index.by_title:
            for affix in _get_affixes(key):
                index[affix].append(key)
        return index


def _get_affixes(key: str) -> tuple[str, str]:
    length = min(_AFFIX_LENGTH, len(key) // 2)
    return f"^{key[:length]}", f"{key[-length:]}$"


def _get_external_ids(item: Item, namespace: str) -> list[str]:
    if namespace == "goodreads":
        return list(dict.fromkeys(item.goodreads_ids))
    value = getattr(item, "isbn" if namespace == "isbn" else f"{namespace}_id")
    value = normalize_isbn(value) if value and namespace == "isbn" else value
    return [value] if value else []


def _is_similar(metadata: ItemMetadata, item: Item) -> bool:
    """Return whether the metadata confirm an id that may be corrupted or reassigned."""
    if metadata.creator and item.creator:
        return is_same_creator(metadata.creator, item.creator)
    key = normalize_title(parse_title(metadata.title).name)
    return any(
        fuzz.partial_ratio(key, normalize_title(name)) >= _MIN_SIMILARITY
        for name in item.iter_names()
    )


def _break_ties(title: ParsedTitle, items: list[Item]) -> list[Item]:
    """Narrow same-title `items` by exact year, then by volume, then by main title."""
    key = normalize_title(title.name)
    if len(items) > 1 and title.year is not None:
        items = [item for item in items if item.year == title.year] or items
    if len(items) > 1 and title.volumes:
        items = [item for item in items if item.volumes & title.volumes] or items
    if len(items) > 1:
        items = [item for item in items if normalize_title(item.main_name) == key] or items
    return items
