"""A profile's imported items and interactions, merged into one record for each title."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from starwise.profiles.records import (
    ImportedItem,
    Interaction,
    InteractionStatus,
    ItemMetadata,
    MatchOutcome,
    UserScale,
)
from starwise.profiles.search_index import Item
from starwise.profiles.titles import parse_title, tokenize

MANUAL_RATING_SOURCE = "rate"  # takes priority over every import
MANUAL_STATUS_SOURCE = "mark"


@dataclass(frozen=True)
class ProfileItem:
    """The imported items that are one title, with its catalog item if it has one."""

    imported_items: Sequence[ImportedItem]
    catalog_item: Item | None
    interaction: Interaction | None  # the one with the highest priority

    @property
    def first_import(self) -> ImportedItem:
        return self.imported_items[0]

    @property
    def ref(self) -> str:
        """The reference that commands and forms use: `id:ITEM_ID`, or `row:N` if unmatched."""
        item = self.catalog_item
        return f"id:{item.item_id}" if item else f"row:{self.first_import.row_id}"

    @property
    def descriptor(self) -> Item | ItemMetadata:
        """The source of the title, creator and year to display."""
        return self.catalog_item or self.first_import.metadata

    @property
    def status(self) -> InteractionStatus | None:
        return self.interaction.status if self.interaction else None

    @property
    def rating(self) -> float | None:
        return self.interaction.rating if self.interaction else None

    @property
    def scale(self) -> UserScale | None:
        return self.interaction.scale if self.interaction else None

    @property
    def is_hidden(self) -> bool:
        return any(imported.is_hidden for imported in self.imported_items)

    @property
    def outcome(self) -> MatchOutcome:
        return MatchOutcome.unrated if self.rating is None else self.first_import.match.outcome

    def get_rating_on(self, scale: UserScale) -> float | None:
        """Return the rating converted to `scale`, or None if the item is unrated."""
        if self.rating is None or self.scale is None:
            return None
        return self.scale.convert_rating(scale, self.rating)


def merge_profile_items(
    imported_items: Mapping[int, ImportedItem],
    interactions: Iterable[Interaction],
    items: Mapping[str, Item],
) -> dict[int, ProfileItem]:
    """Return the profile item of each row id. Rows that are the same title share one.

    Args:
        imported_items: The stored items by row id.
        interactions: Least recently changed first, so that the latest wins a tie in priority.
        items: The matched catalog items by id.
    """
    identities = dict(_iter_identities(imported_items.values()))
    groups: dict[Hashable, list[ImportedItem]] = defaultdict(list)
    for row_id, identity in identities.items():
        groups[identity].append(imported_items[row_id])
    by_priority = sorted(interactions, key=_get_priority)
    effective = {identities[interaction.row_id]: interaction for interaction in by_priority}
    profile_items: dict[int, ProfileItem] = {}
    for identity, group in groups.items():
        item = ProfileItem(group, items.get(group[0].match.item_id or ""), effective.get(identity))
        profile_items |= {imported.row_id: item for imported in group}
    return profile_items


def get_distinct_items(profile_items: Mapping[int, ProfileItem]) -> list[ProfileItem]:
    """Return each profile item that has an interaction or is hidden, once."""
    return [
        item
        for row_id, item in profile_items.items()
        if item.first_import.row_id == row_id and (item.interaction or item.is_hidden)
    ]


def get_dominant_scale(profile_items: Iterable[ProfileItem]) -> UserScale | None:
    """Return the scale that most ratings were given on, or None without ratings."""
    counts = Counter(item.scale for item in profile_items if item.scale)
    return counts.most_common(1)[0][0] if counts else None


def _iter_identities(imported_items: Iterable[ImportedItem]) -> Iterator[tuple[int, Hashable]]:
    """Yield row ids and merge keys. Equal absent titles merge across sites, not within one."""
    title_counts: Counter[Hashable] = Counter()
    for imported in imported_items:
        metadata, match = imported.metadata, imported.match
        if match.outcome is not MatchOutcome.absent:
            yield imported.row_id, match.item_id or imported.row_id
            continue
        name, volumes, year = parse_title(metadata.title)
        creator = metadata.creator
        qualifier = "".join(tokenize(creator.split(",")[0])) if creator else metadata.year or year
        title, namespace = (name.casefold(), volumes, qualifier), metadata.key.partition(":")[0]
        title_counts[title, namespace] += 1
        yield imported.row_id, (title, title_counts[title, namespace])


def _get_priority(interaction: Interaction) -> tuple[bool, bool, bool]:
    """Order manual ratings above imported ones, above seen, above the watchlist."""
    _, source, status, rating, _ = interaction
    return source == MANUAL_RATING_SOURCE, rating is not None, status is InteractionStatus.seen
