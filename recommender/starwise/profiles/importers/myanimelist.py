"""The parser of MyAnimeList's XML export."""

from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from starwise.core.errors import InputError
from starwise.profiles.importers.rows import (
    ExportRow,
    HistoryExport,
    parse_metadata,
    parse_numeric_id,
    parse_site_rating,
)
from starwise.profiles.importers.sites import TEN_POINTS, parse_status
from starwise.profiles.records import InteractionStatus

# A list of every anime there is has about 1.5 million.
MAX_TAGS = 2_000_000
_MANGA_LIST = "2"
_PLAN_TO_WATCH = "6"  # older exports number the statuses


def read_myanimelist(text: str, file_name: str) -> HistoryExport:
    """Parse an anime list. Raises `InputError` for a manga list or for invalid or unsafe XML."""
    if text.count("<") > MAX_TAGS:
        raise InputError(
            f"{file_name} has over {MAX_TAGS:,} XML tags, more than one person's list."
        )
    root = _parse_xml(text, file_name)
    if root.find("manga") is not None or root.findtext("myinfo/user_export_type") == _MANGA_LIST:
        raise InputError(f"{file_name} is a manga list, whose ids differ; export your anime list.")
    rows = [
        _parse_entry(f"Entry {number} of {file_name}", anime)
        for number, anime in enumerate(root.iterfind("anime"), start=1)
    ]
    return HistoryExport("MyAnimeList", "anime", rows)


def _parse_xml(text: str, file_name: str) -> Element:
    if "<myanimelist" not in text[:10_000]:
        raise InputError(f"{file_name} is XML or a web page, but not a MyAnimeList export.")
    try:
        root: Element = ElementTree.fromstring(text.lstrip())
    except DefusedXmlException as error:
        raise InputError(
            f"{file_name} defines XML entities, as no export does; export again."
        ) from error
    except ParseError as error:
        raise InputError(f"{file_name} is damaged ({error}); export it again.") from error
    return root


def _parse_entry(location: str, anime: Element) -> ExportRow:
    fields = {child.tag: (child.text or "").strip() for child in anime}
    mal_id = parse_numeric_id(fields.get("series_animedb_id", ""))
    metadata = parse_metadata(location, fields.get("series_title", ""), mal=mal_id)
    rating = parse_site_rating(location, fields.get("my_score", ""), TEN_POINTS)
    if rating is not None:
        return ExportRow(metadata, InteractionStatus.seen, rating, TEN_POINTS)
    status = fields.get("my_status", "")
    return ExportRow(
        metadata, InteractionStatus.watchlist if status == _PLAN_TO_WATCH else parse_status(status)
    )
