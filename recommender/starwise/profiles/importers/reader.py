"""Format detection and parsing of an export from any supported site."""

from dataclasses import replace
from pathlib import Path

from starwise.core.errors import InputError
from starwise.io.csv_reader import Table, read_table
from starwise.io.encoding import get_non_ascii_excerpt, resolve_encoding
from starwise.io.layout import HeaderNotFoundError
from starwise.profiles.importers import archives
from starwise.profiles.importers.custom_table import is_custom_header, read_custom_table
from starwise.profiles.importers.myanimelist import read_myanimelist
from starwise.profiles.importers.rows import HistoryExport, check_row_count
from starwise.profiles.importers.sites import LETTERBOXD, SITES, get_format_encoding
from starwise.profiles.records import InteractionStatus, UserScale

# Reviews run over several lines, so this is checked before the rows can be counted.
MAX_LINES = 1_000_000
_ENCODING_REMEDY = (
    "a spreadsheet may have saved it in another encoding. Save it as CSV UTF-8, or name its "
    "encoding (cp1252 for Western European Windows) with --encoding or the site's Encoding field"
)


def read_export_file(
    path: Path, scale: UserScale | None = None, encoding: str | None = None
) -> HistoryExport:
    """Parse a file, or the directory of an extracted Letterboxd zip, as `read_export` does."""
    if not path.is_dir():
        return read_export(_read_file(path), path.name, scale, encoding)
    paths = [path / file_name for file_name in archives.LETTERBOXD_FILES]
    parts = {part.name: _read_file(part) for part in paths if part.is_file()}
    if not parts:
        raise InputError(f"{path} is a directory with no ratings.csv; name the export file itself.")
    return _read_parts(parts, path.name, scale, encoding)


def read_export(
    content: bytes, file_name: str, scale: UserScale | None = None, encoding: str | None = None
) -> HistoryExport:
    """Parse an export.

    Args:
        content: The file's bytes, compressed or not.
        file_name: Used in errors, and to tell Letterboxd's files apart.
        scale: The scale of a custom table. Each site's own scale is known.
        encoding: The encoding of text that is not UTF-8 and has no byte order mark.

    Raises:
        InputError: The file is unrecognized, undecodable, empty or too large, or a row is invalid.
    """
    if len(content) > archives.MAX_BYTES:
        raise archives.make_size_error(file_name)
    return _read_parts(archives.unpack_export(content, file_name), file_name, scale, encoding)


def _read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return archives.read_limited(stream, path.name)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}); check the path.") from error


def _read_parts(
    parts: dict[str, bytes], file_name: str, scale: UserScale | None, encoding: str | None
) -> HistoryExport:
    exports, notices = [], []
    for name, content in parts.items():
        text, resolved_encoding = _decode_part(content, name, encoding)
        exports.append(_read_part(text, name, scale))
        if not resolved_encoding.startswith("utf") and (excerpt := get_non_ascii_excerpt(text)):
            notices.append(f"{name} was decoded as {resolved_encoding}: {excerpt}")
    export = exports[0] if len(exports) == 1 else _merge_letterboxd(exports, file_name)
    if not export.rows:
        raise InputError(f"{file_name} lists no titles; export it again once you have added some.")
    check_row_count(len(export.rows), file_name)
    return replace(export, encoding_notices=notices)


def _decode_part(content: bytes, file_name: str, encoding: str | None) -> tuple[str, str]:
    """Return the text of `content` and the name of its encoding."""
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES:
        raise InputError(
            f"{file_name} has over {MAX_LINES:,} lines, more than one person's history."
        )
    encoding = encoding or get_format_encoding(content)
    try:
        "a".encode(encoding)  # unlike `codecs.lookup`, this rejects binary codecs such as hex
    except LookupError, ValueError:
        raise InputError(f"{encoding!r} is not a text encoding; name one such as cp1252.") from None
    encoding = resolve_encoding(content, file_name, encoding, _ENCODING_REMEDY)
    try:
        return content.decode(encoding).removeprefix("\ufeff"), encoding
    except UnicodeError:
        raise InputError(f"{file_name} ends inside a character; export it again.") from None


def _read_part(text: str, file_name: str, scale: UserScale | None) -> HistoryExport:
    if text[:100].lstrip("\0 \t\r\n").startswith("<"):
        return read_myanimelist(text, file_name)
    table = _read_table(text, file_name)
    check_row_count(len(table.rows), file_name)
    site = next((site for site in SITES if site.matches_header(table.keys)), None)
    if site is None:
        return read_custom_table(table, file_name, scale)
    if scale is not None:
        raise InputError(
            f"{file_name} is from {site.name}, whose scale is known; leave out --scale."
        )
    return site.read_rows(table, file_name)


def _read_table(text: str, file_name: str) -> Table:
    def is_header(keys: set[str]) -> bool:
        return is_custom_header(keys) or any(site.matches_header(keys) for site in SITES)

    try:
        return read_table(text, file_name, is_header)
    except HeaderNotFoundError as error:
        sites = ", ".join(site.name for site in SITES)
        raise InputError(
            f"{file_name} is not an export from {sites} or MyAnimeList; "
            'a table of your own needs a header row with "title" and "rating".'
        ) from error


def _merge_letterboxd(exports: list[HistoryExport], file_name: str) -> HistoryExport:
    """Keep one row for each film, preferring rated to seen, and seen to the watchlist."""
    if any(export.source != LETTERBOXD.name for export in exports):
        raise InputError(
            f"{file_name} holds several tables that are not Letterboxd's; import each one."
        )
    rows = [row for export in exports for row in export.rows]
    rows.sort(key=lambda row: (row.rating is None, row.status is InteractionStatus.watchlist))
    best_rows = {row.metadata.key: row for row in reversed(rows)}
    merged = [row for row in rows if best_rows[row.metadata.key] is row]
    has_ratings = any(export.has_ratings for export in exports)
    return replace(exports[0], rows=merged, has_ratings=has_ratings)
