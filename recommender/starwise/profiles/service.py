"""Reads and changes of one profile in one dataset, shared by the CLI and the site."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from starwise.core.errors import InputError
from starwise.profiles.dataset import PublishedDataset
from starwise.profiles.importers.rows import parse_metadata, validate_rating
from starwise.profiles.profile_items import (
    MANUAL_RATING_SOURCE,
    MANUAL_STATUS_SOURCE,
    merge_profile_items,
)
from starwise.profiles.records import (
    Correction,
    ImportedItem,
    Interaction,
    InteractionStatus,
    ItemMetadata,
    Match,
    MatchOutcome,
    UserScale,
)
from starwise.profiles.search import find_by_exact_title
from starwise.profiles.search_index import Item
from starwise.profiles.state import ProfileState
from starwise.profiles.store import Profile, ProfileRepository
from starwise.profiles.titles import normalize_title, parse_title

MIN_HISTORY_LENGTH = 10


def get_short_history_warning(n_usable: int) -> str | None:
    """Return a warning if `n_usable` ratings and comparisons are too few to personalize."""
    if n_usable >= MIN_HISTORY_LENGTH:
        return None
    return (
        f"Your list is barely personal: it rests on {n_usable} of your ratings and answers, "
        f"and needs {MIN_HISTORY_LENGTH} or more."
    )


@dataclass(frozen=True)
class ProfileService:
    """The operations on a profile, each in one transaction.

    A `ref` is `id:ITEM_ID`, or `row:N` outside the catalog. An unknown one raises `InputError`.
    """

    dataset: PublishedDataset
    profile: Profile

    def read_state(self) -> ProfileState:
        """Return the profile, matched against the current catalog."""
        self.refresh_matches()
        with self.profile.open(self.dataset.name) as repository:
            return self._build_state(repository)

    def refresh_matches(self) -> None:
        """Match every item again if a run or a rollback has changed the catalog."""
        with self.profile.open(self.dataset.name) as repository:
            stored_fingerprint = repository.read_fingerprint()
        if stored_fingerprint is not None and stored_fingerprint != self.dataset.fingerprint:
            with self.open_transaction():
                pass

    @contextmanager
    def open_transaction(self) -> Iterator[ProfileRepository]:
        """Open a write transaction in which every stored item id refers to the current catalog."""
        with self.profile.open(self.dataset.name, write=True) as repository:
            if repository.read_fingerprint() != self.dataset.fingerprint:
                for imported in repository.read_imported_items().values():
                    match = self.dataset.matcher.match(imported.metadata, imported.correction)
                    repository.set_match(imported.row_id, match)
                repository.set_fingerprint(self.dataset.fingerprint)
            yield repository

    def resolve_title(self, query: str) -> tuple[str, str]:
        """Return the reference and label of `query`, in the catalog or among unmatched items."""
        items = self.read_state().profile_items
        unmatched = [item.first_import for item in items if item.catalog_item is None]
        if (matches := _filter_by_title(query, unmatched)) or query.startswith("row:"):
            same_title_items = find_by_exact_title(self.dataset.search_index, query)
            imported = _require_one(
                matches, query, [f"id:{item.item_id} {item.label}" for item in same_title_items]
            )
            return f"row:{imported.row_id}", imported.metadata.label
        item = self.dataset.find_item(query)
        return f"id:{item.item_id}", item.label

    def add_item(self, title: str, creator: str = "", year: int | None = None) -> tuple[str, str]:
        """Store an item that the catalog may lack, and return its reference and label."""
        metadata = parse_metadata("The new entry", title, creator, str(year or ""))
        with self.open_transaction() as repository:
            stored = repository.read_imported_items().values()
            corrections = {item.metadata.key: item.correction for item in stored}
            match = self.dataset.matcher.match(metadata, corrections.get(metadata.key))
            row_id = repository.upsert_imported_item(metadata, match)
        if match.item_id is None:
            return f"row:{row_id}", metadata.label
        return f"id:{match.item_id}", self.dataset.get_item(match.item_id).label

    def rate_item(
        self, ref: str, rating: float | None, scale: UserScale | None = None
    ) -> UserScale:
        """Store a manual rating, which takes priority over every import, and return its scale.

        Args:
            ref: The item.
            rating: None leaves the item seen and unrated.
            scale: The scale of `rating`; by default, the profile's.

        Raises:
            InputError: `rating` is outside `scale`.
        """
        scale = scale or self.read_state().scale
        if rating is not None:
            validate_rating("This title", rating, scale)
        with self.open_transaction() as repository:
            stored_scale = None if rating is None else scale
            row_id = self.resolve_row_id(repository, ref)
            values = MANUAL_RATING_SOURCE, InteractionStatus.seen, rating, stored_scale
            repository.upsert_interactions([Interaction(row_id, *values)])
        return scale

    def mark_items(self, refs: Iterable[str], status: InteractionStatus) -> None:
        """Store `status` for each of `refs`, without a rating."""
        with self.open_transaction() as repository:
            row_ids = [self.resolve_row_id(repository, ref) for ref in refs]
            repository.upsert_interactions(
                Interaction(row_id, MANUAL_STATUS_SOURCE, status) for row_id in row_ids
            )

    def hide_item(self, ref: str, is_hidden: bool = True) -> None:
        """Exclude the item from lists, or include it again."""
        with self.open_transaction() as repository:
            repository.set_hidden(self._get_merged_row_ids(repository, ref), is_hidden)

    def forget_item(self, ref: str) -> None:
        """Delete the item with its rating and comparisons. A later import can add it again."""
        with self.open_transaction() as repository:
            repository.delete_imported_items(self._get_merged_row_ids(repository, ref))

    def correct_match(self, query: str, item: Item | None) -> ImportedItem:
        """Match the row that `query` names to `item`; with None, reject all of its candidates."""
        with self.open_transaction() as repository:
            stored = list(repository.read_imported_items().values())
            from_exports = [other for other in stored if "item" not in other.metadata.ids]
            matches = _filter_by_title(query, from_exports) or _filter_by_title(query, stored)
            imported = _require_one(matches, query)
            selected = item and ItemMetadata.from_item(item)
            correction = Correction(selected) if selected else self._reject_all_candidates(imported)
            match = self.dataset.matcher.match(imported.metadata, correction)
            repository.set_correction(imported.row_id, correction)
            repository.set_match(imported.row_id, match)
        return imported

    def resolve_row_id(self, repository: ProfileRepository, ref: str) -> int:
        """Return the row id of `ref`, and store the item first if it is a catalog item."""
        if ref.startswith("id:"):
            item = self.dataset.get_item(ref.removeprefix("id:"))
            return repository.upsert_imported_item(
                ItemMetadata.from_item(item), Match(item.item_id)
            )
        stored = repository.read_imported_items().values()
        return _require_one(_filter_by_title(ref, stored), ref).row_id

    def _get_merged_row_ids(self, repository: ProfileRepository, ref: str) -> set[int]:
        row_id = self.resolve_row_id(repository, ref)
        profile_item = self._build_state(repository).by_row_id[row_id]
        return {item.row_id for item in profile_item.imported_items}

    def _reject_all_candidates(self, imported: ImportedItem) -> Correction:
        rejected_labels = list(imported.correction.rejected_labels)
        by_id = self.dataset.search_index.by_id
        while True:
            match = self.dataset.matcher.match(imported.metadata, Correction(None, rejected_labels))
            if match.outcome is MatchOutcome.absent:
                return Correction(None, rejected_labels)
            item_ids = match.candidates if match.item_id is None else [match.item_id]
            rejected_labels += [by_id[item_id].label for item_id in item_ids]

    def _build_state(self, repository: ProfileRepository) -> ProfileState:
        imported_items = repository.read_imported_items()
        matched_ids = filter(None, (imported.match.item_id for imported in imported_items.values()))
        items = self.dataset.search_index.load_items(matched_ids)
        by_row_id = merge_profile_items(imported_items, repository.read_interactions(), items)
        return ProfileState(self.dataset, by_row_id, repository.read_comparisons())


def _filter_by_title(query: str, items: Iterable[ImportedItem]) -> list[ImportedItem]:
    if query.startswith("row:"):
        return [item for item in items if query == f"row:{item.row_id}"]
    name, _, year = parse_title(query)
    key = normalize_title(name)
    return [
        item
        for item in items
        if normalize_title((parsed := parse_title(item.metadata.title)).name) == key
        and year in (None, item.metadata.year, parsed.year)
    ]


def _require_one(
    items: list[ImportedItem], query: str, other_candidates: Sequence[str] = ()
) -> ImportedItem:
    if not items:
        raise InputError(f'Your history has no "{query}"; `starwise export -o table` lists it.')
    candidates = [f"row:{item.row_id} {item.metadata.label}" for item in items]
    candidates += other_candidates
    if len(candidates) > 1:
        raise InputError(f'Say which title "{query}" means: {"; ".join(candidates[:8])}.')
    return items[0]
