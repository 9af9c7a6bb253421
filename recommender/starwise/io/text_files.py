"""Inspecting and transcoding a large text file for DuckDB, without parsing all of it in Python."""

import codecs
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from starwise.core.errors import InputError
from starwise.io.archives import CHUNK_BYTES, make_temporary_path
from starwise.io.encoding import format_encoding_remedy, get_non_ascii_excerpt, resolve_encoding
from starwise.io.layout import Layout, is_blank, parse_records

_SAMPLE_BYTES = 1 << 18
_MIN_LINES_TO_COMPARE = 20
_MIN_TIME_LENGTH = 8  # 20240131


@dataclass(frozen=True)
class TextFile:
    """A text file whose encoding is known.

    Attributes:
        encoding: The canonical codec name.
        encoding_setting: The setting that declares the encoding, for messages.
        non_ascii_excerpt: Some decoded cells, by which a user can verify the encoding.
    """

    path: Path
    encoding: str
    encoding_setting: str | None
    non_ascii_excerpt: str

    @classmethod
    def open(cls, path: Path, declared_encoding: str | None, setting: str | None) -> TextFile:
        """Resolve the encoding of `path`. Raises `InputError` as `resolve_encoding` does."""
        if path.stat().st_size == 0:
            raise InputError(f"{path.name} is empty; export or download it again.")
        sample = _read_encoding_sample(path)
        remedy = format_encoding_remedy(setting)
        encoding = resolve_encoding(sample, path.name, declared_encoding, remedy)
        text = sample.decode(encoding, errors="ignore").removeprefix("\ufeff")
        return cls(path, encoding, setting, get_non_ascii_excerpt(text))

    @property
    def is_utf8(self) -> bool:
        return self.encoding == "utf-8"

    @property
    def has_byte_order_mark(self) -> bool:
        with self.path.open("rb") as stream:
            return stream.read(3) == codecs.BOM_UTF8

    def read_head(self) -> str:
        """Return the start of the text, with universal newlines."""
        with self.path.open(encoding=self.encoding, errors="replace") as stream:
            return stream.read(_SAMPLE_BYTES).removeprefix("\ufeff")

    def read_unterminated_tail(self) -> list[str]:
        """Return the last lines of a UTF-8 file, or none if it ends in a line terminator."""
        with self.path.open("rb") as stream:
            stream.seek(max(0, self.path.stat().st_size - _SAMPLE_BYTES))
            lines = re.split(r"\r\n?|\n", stream.read().decode(errors="replace"))
        return lines[1:] if lines[-1] else []

    def estimate_line_count(self) -> int:
        """Extrapolate the number of lines from a block in the middle of the file."""
        size = self.path.stat().st_size
        with self.path.open("rb") as stream:
            stream.seek(size // 2)
            block = stream.read(_SAMPLE_BYTES)
        return size * block.count(b"\n") // len(block)

    def transcode(self, directory: Path, n_blanked_lines: int = 0) -> TextFile:
        """Write a UTF-8 copy with LF line terminators under `directory`.

        The first `n_blanked_lines` are left empty, so that line numbers stay valid.
        """
        path = make_temporary_path(directory, self.path.name)
        try:
            with (
                self.path.open(encoding="utf-8-sig" if self.is_utf8 else self.encoding) as source,
                path.open("w", encoding="utf-8", newline="\n") as target,
            ):
                for _ in range(n_blanked_lines):
                    source.readline()
                    target.write("\n")
                shutil.copyfileobj(source, target, CHUNK_BYTES)
        except UnicodeError:
            raise self.make_decoding_error() from None
        return replace(self, path=path, encoding="utf-8")

    def make_decoding_error(self) -> InputError:
        problem = f"is not valid {self.encoding} throughout"
        remedy = format_encoding_remedy(self.encoding_setting)
        return InputError(f"{self.path.name} {problem}; {remedy}.")

    def make_truncation_error(self, last_line: str) -> InputError:
        error = InputError(
            f"{self.path.name} is truncated: it ends in the middle of a row; export or download "
            "it again, or add a final line break if it is complete."
        )
        error.add_note(f"Its last line: {last_line[:120]}")
        return error


def check_last_row(file: TextFile, layout: Layout) -> None:
    """Raise `InputError` if an unterminated last row lacks cells or ends in a partial value."""
    lines = file.read_unterminated_tail()
    if not lines or lines[-1].count('"') % 2:
        return  # DuckDB distinguishes a multi-line cell from an unclosed quote
    *rows, last_row = [
        next(parse_records(f"{line}\n", layout.separator))[1] for line in lines[-200:]
    ]
    if is_blank(last_row):
        return
    final_cells = [cells[-1] if cells else "" for cells in rows]
    if len(last_row) < len(layout.columns) or _is_partial_value(last_row[-1], final_cells):
        raise file.make_truncation_error(lines[-1])


def _is_partial_value(cell: str, cells_above: list[str]) -> bool:
    """Return whether `cell` is a cut number or time, judging by the cells above it.

    Only times have a predictable length: a rating of 9 may follow any number of 10s.
    """
    if len(cells_above) < _MIN_LINES_TO_COMPARE or cell == "0":
        return False
    if not all(value[:1].isdigit() for value in (cell, *cells_above)):
        return False
    min_length = min(map(len, cells_above))
    return len(cell) < min_length and (min_length >= _MIN_TIME_LENGTH or cell.endswith("."))


def _read_encoding_sample(path: Path) -> bytes:
    """Return the start of `path`, followed by non-ASCII lines from anywhere in it."""
    with path.open("rb") as stream:
        sample = stream.read(_SAMPLE_BYTES)
        if b"\0" in sample[:64]:
            return sample  # splitting at the byte 0x0A would misalign wide code units
        sample += stream.readline(_SAMPLE_BYTES)
        while len(sample) < 2 * _SAMPLE_BYTES and (chunk := stream.read(CHUNK_BYTES)):
            chunk += stream.readline(_SAMPLE_BYTES)
            if not chunk.isascii():
                lines = chunk.splitlines(keepends=True)
                sample += b"".join([line for line in lines if not line.isascii()][:2000])
    return sample
