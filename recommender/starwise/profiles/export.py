"""A profile as tables. This needs no warehouse, so a history can always be exported."""

from starwise.profiles.profile_items import ProfileItem, get_distinct_items, merge_profile_items
from starwise.profiles.records import ID_COLUMN_SITES, ComparisonRecord, ItemMetadata
from starwise.profiles.store import Profile
from starwise.warehouse import Row


def read_profile_tables(profile: Profile, dataset: str) -> dict[str, list[Row]]:
    """Return the rows of `history`, which `starwise import` reads back, and of `comparisons`."""
    with profile.open(dataset) as repository:
        by_row_id = merge_profile_items(
            repository.read_imported_items(), repository.read_interactions(), items={}
        )
        records = repository.read_comparisons()
    return {
        "history": [_build_history_row(item) for item in get_distinct_items(by_row_id)],
        "comparisons": [_build_comparison_row(record, by_row_id) for record in records],
    }


def _get_metadata(item: ProfileItem) -> ItemMetadata:
    imported = item.first_import
    return imported.correction.selected_item or imported.metadata


def _build_history_row(item: ProfileItem) -> Row:
    metadata, interaction = _get_metadata(item), item.interaction
    low, high, step = item.scale or (None, None, None)
    return {
        "title": metadata.title,
        "creator": metadata.creator,
        "year": metadata.year,
        "rating": item.rating,
        "scale_low": low,
        "scale_high": high,
        "scale_step": step,
        "status": item.status,
        "is_hidden": item.is_hidden,
        "outcome": item.outcome,
        "source": interaction.source if interaction else None,
        "item_id": item.first_import.match.item_id,
        "isbn": metadata.ids.get("isbn"),
        **{f"{site}_id": metadata.ids.get(site) for site in ID_COLUMN_SITES},
    }


def _build_comparison_row(record: ComparisonRecord, by_row_id: dict[int, ProfileItem]) -> Row:
    row: Row = {}
    for side, row_id in (("left", record.left_row_id), ("right", record.right_row_id)):
        item = by_row_id[row_id]
        row[f"{side}_title"] = _get_metadata(item).title
        row[f"{side}_item_id"] = item.first_import.match.item_id
    return {**row, "outcome": record.outcome, "answered_at": record.answered_at}
