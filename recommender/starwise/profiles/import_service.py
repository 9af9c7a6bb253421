"""Import of a parsed export into a profile."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from starwise.core.errors import InputError
from starwise.profiles.dataset import PublishedDataset
from starwise.profiles.importers.rows import ExportRow, HistoryExport
from starwise.profiles.records import Interaction, InteractionStatus, Match, MatchOutcome
from starwise.profiles.service import ProfileService, get_short_history_warning
from starwise.profiles.store import Profile, ProfileRepository

_MATCH_SAMPLE_SIZE = 200


class ImportedRow(NamedTuple):
    """A row of an export, with its stored row id and its match."""

    row: ExportRow
    row_id: int
    match: Match

    @property
    def outcome(self) -> MatchOutcome:
        return MatchOutcome.unrated if self.row.rating is None else self.match.outcome

    def to_row(self) -> dict[str, Any]:
        return {
            "title": self.row.metadata.title,
            "outcome": self.outcome,
            "item_id": self.match.item_id,
            "rating": self.row.rating,
            "status": self.row.status,
            "row": f"row:{self.row_id}",
            "candidates": list(self.match.candidates),
        }


@dataclass(frozen=True)
class ImportReport:
    """What one import matched and changed."""

    export: HistoryExport
    dataset: PublishedDataset
    rows: list[ImportedRow]
    n_changed: int
    n_usable: int  # ratings and comparisons that now inform the model

    @property
    def n_doubtful(self) -> int:
        return sum(bool(row.match.candidates) for row in self.rows)

    def format_summary(self) -> list[str]:
        """Return the sentences that the CLI and the site show after an import."""
        counts = Counter(row.outcome for row in self.rows)
        unrated = Counter(
            row.row.status for row in self.rows if row.outcome is MatchOutcome.unrated
        )
        n_ratings = len(self.rows) - counts[MatchOutcome.unrated]
        sentences = [
            f"{counts[MatchOutcome.matched]:,} of {n_ratings:,} ratings matched in "
            f"{self.dataset.label}: {counts[MatchOutcome.doubtful]:,} doubtful, "
            f"{counts[MatchOutcome.absent]:,} absent."
        ]
        if unrated:
            sentences.append(
                f"Without a rating: {unrated[InteractionStatus.seen]:,} seen, "
                f"{unrated[InteractionStatus.watchlist]:,} on your watchlist."
            )
        if self.export.inferred_scale:
            sentences.append(f"The ratings were read on a scale of {self.export.inferred_scale}.")
        sentences += self.export.encoding_notices
        index = self.dataset.search_index
        year_clause = f" and ends in {index.last_year}" if index.last_year else ""
        sentence = f"The catalog has {len(index.items):,} titles{year_clause}"
        if counts[MatchOutcome.absent]:
            sentence += "; absent titles are kept, and matched if it grows"
        sentences.append(f"{sentence}.")
        if not self.n_changed:
            sentences.append("Your profile already held all of this.")
        return sentences + list(filter(None, [get_short_history_warning(self.n_usable)]))


def import_history(
    dataset: PublishedDataset, profile: Profile, export: HistoryExport
) -> ImportReport:
    """Add or update the rows of `export` in one transaction. Other items stay in `profile`.

    Raises:
        InputError: One of `export` and `dataset` holds books and the other films or anime.
    """
    kinds = {export.kind or "other", dataset.info.kind}
    if "books" in kinds and not kinds <= {"books", "other"}:
        raise InputError(
            f"A {export.source} export lists {export.kind}, and {dataset.name} holds "
            f"{dataset.info.kind}; choose another dataset."
        )
    service = ProfileService(dataset, profile)
    with service.open_transaction() as repository:
        rows = _match_rows(repository, dataset, export)
        n_changed = _store_interactions(repository, export, rows)
    return ImportReport(export, dataset, rows, n_changed, service.read_state().n_usable)


def _match_rows(
    repository: ProfileRepository, dataset: PublishedDataset, export: HistoryExport
) -> list[ImportedRow]:
    by_key = {item.metadata.key: item for item in repository.read_imported_items().values()}
    rows = []
    for row in export.rows:
        imported = by_key.get(row.metadata.key)
        if imported and imported.metadata == row.metadata:
            rows.append(ImportedRow(row, imported.row_id, imported.match))
        else:
            match = dataset.matcher.match(row.metadata, imported.correction if imported else None)
            row_id = repository.upsert_imported_item(row.metadata, match)
            rows.append(ImportedRow(row, row_id, match))
    return rows


def _store_interactions(
    repository: ProfileRepository, export: HistoryExport, rows: list[ImportedRow]
) -> int:
    """Store the new and changed interactions, and return their number."""
    # A title listed twice keeps its last rating, even if an unrated row follows.
    interactions = {
        row_id: Interaction(row_id, export.source, row.status, row.rating, row.scale)
        for row, row_id, _ in sorted(rows, key=lambda imported: imported.row.rating is not None)
        if row.status is not None
    }
    stored = {
        old.row_id: old for old in repository.read_interactions() if old.source == export.source
    }
    changed = [
        new for new in interactions.values() if _should_update(new, stored.get(new.row_id), export)
    ]
    repository.upsert_interactions(changed)
    repository.set_hidden([row_id for row, row_id, _ in rows if row.is_hidden], True)
    return len(changed)


def _should_update(new: Interaction, old: Interaction | None, export: HistoryExport) -> bool:
    if old is None or new.rating is not None:
        return new != old
    # Watchlists are separate files on some sites, and can list a film for a second viewing.
    is_downgrade = (old.status, new.status) == (InteractionStatus.seen, InteractionStatus.watchlist)
    return new != old and not is_downgrade and (export.has_ratings or old.rating is None)


def select_dataset(
    datasets: list[PublishedDataset], export: HistoryExport, current: PublishedDataset | None = None
) -> PublishedDataset:
    """Return the one of `datasets` that has the export's kind and matches most of its rows.

    `current`, the dataset being viewed, breaks ties and is the fallback.

    Raises:
        InputError: No dataset fits, or several fit equally.
    """
    candidates = [dataset for dataset in datasets if export.kind in (None, dataset.info.kind)]
    if export.kind is None and len(candidates) > 1:
        candidates = _filter_best_matched(candidates, export)
    for name in (current and current.name, export.kind):
        candidates = [dataset for dataset in candidates if dataset.name == name] or candidates
    if len(candidates) > 1:
        candidates = _filter_best_matched(candidates, export) or candidates
        non_demo = [dataset for dataset in candidates if not dataset.name.startswith("demo-")]
        candidates = non_demo or candidates
    if len(candidates) == 1:
        return candidates[0]
    if current and not candidates and (not export.kind or current.info.kind == "other"):
        return current
    names = ", ".join(dataset.name for dataset in datasets)
    if export.kind and not candidates:
        raise InputError(
            f"No dataset of {export.kind} is published: run `starwise run {export.kind}`, "
            f"or name one of {names} with --dataset."
        )
    raise InputError(
        f"It is unclear where these titles belong; name one of {names} with --dataset."
    )


def _filter_best_matched(
    datasets: list[PublishedDataset], export: HistoryExport
) -> list[PublishedDataset]:
    counts = {dataset: _count_matches(dataset, export) for dataset in datasets}
    return [dataset for dataset, count in counts.items() if count == max(counts.values()) > 0]


def _count_matches(dataset: PublishedDataset, export: HistoryExport) -> int:
    sample = export.rows[:: 1 + len(export.rows) // _MATCH_SAMPLE_SIZE]
    return sum(dataset.matcher.match(row.metadata).item_id is not None for row in sample)
