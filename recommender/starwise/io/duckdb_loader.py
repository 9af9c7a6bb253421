"""Loading delimited text, JSON, Parquet and DuckDB files into a DuckDB table."""

import glob
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from starwise.core.errors import InputError
from starwise.core.sql import quote_identifier, quote_literal
from starwise.io.archives import extract_files, make_damaged_file_error
from starwise.io.columns import Column, build_select_list, match_columns
from starwise.io.layout import (
    HeaderNotFoundError,
    Layout,
    find_headerless_layout,
    find_layout,
    make_position_names,
    make_unclosed_quote_error,
)
from starwise.io.text_files import TextFile, check_last_row

MAX_ROWS = 120_000_000
MAX_MALFORMED_LINES = 100_000


@dataclass(frozen=True)
class ReadOptions:
    """How to read the files of one table.

    Attributes:
        encoding: The encoding of text files for which detection is not decisive.
        encoding_setting: The setting that declares `encoding`, for messages.
        layout: A fixed layout, for a format with no header and no quoting.
        has_header: If false, the columns are named by position, from "1".
        table: The table to read from a DuckDB file; by default its only one.
        pad_short_rows: Whether missing trailing cells are nulls, rather than a malformed line.
        max_rows: The limit over all files.
    """

    encoding: str | None = "utf-8"
    encoding_setting: str | None = None
    layout: Layout | None = None
    has_header: bool = True
    table: str | None = None
    pad_short_rows: bool = False
    max_rows: int = MAX_ROWS


class TableLoader:
    """Creates `table` with `columns`, and appends files to it in row order.

    A delimited line that cannot be parsed goes to `malformed_table`. An invalid line of JSON
    becomes a row of nulls.

    Attributes:
        end_offsets: The table's row count after each file.
        separators: The separators of the delimited files.
        text_files: The text files that were read, with their encodings.
    """

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        table: str,
        columns: Sequence[Column],
        options: ReadOptions,
        malformed_table: str,
    ) -> None:
        self.connection = connection
        self.table = table
        self.columns = columns
        self.options = options
        self.malformed_table = malformed_table
        self.end_offsets: list[int] = []
        self.separators: set[str] = set()
        self.text_files: list[TextFile] = []
        definitions = ", ".join(f"{column.name} {column.type}" for column in columns)
        connection.execute(f"""
            create or replace table {table} ({definitions});
            create table if not exists {malformed_table} (
                loaded_into text, file text, line bigint, content text, problem text
            )
        """)

    @property
    def n_rows(self) -> int:
        return self.end_offsets[-1] if self.end_offsets else 0

    def load_file(self, path: Path, temporary_directory: Path) -> None:
        """Append `path`, whose suffix gives its format and compression.

        Raises:
            InputError: The file is empty, damaged or too large, or lacks a required column.
        """
        with TemporaryDirectory(dir=temporary_directory) as directory:
            for file in extract_files(path, Path(directory)):
                with translate_duckdb_errors(file.name):
                    self._load_extracted_file(file, Path(directory))

    def _load_extracted_file(self, path: Path, directory: Path) -> None:
        match path.suffix.lower():
            case ".xlsx" | ".xls" | ".ods" | ".numbers":
                raise InputError(f"{path.name} is a workbook; save the sheet as CSV and use that.")
            case ".parquet" | ".pq":
                self._load_relation(path, f"read_parquet({_escape_path(path)})")
            case ".duckdb" | ".ddb" | ".db":
                self._load_database(path)
            case ".json" | ".jsonl" | ".ndjson":
                self._load_json(self._open_text_file(path), directory)
            case _:
                self._load_delimited(self._open_text_file(path), directory)

    def _open_text_file(self, path: Path) -> TextFile:
        file = TextFile.open(path, self.options.encoding, self.options.encoding_setting)
        self._check_row_count(path, int(0.9 * file.estimate_line_count()))
        self.text_files.append(file)
        return file

    def _load_delimited(self, file: TextFile, directory: Path) -> None:
        layout = self.options.layout or self._find_layout(file)
        self.separators.add(layout.separator)
        if file.is_utf8 and layout.header_line <= 1:
            # DuckDB refuses mixed line terminators, which transcoding normalizes.
            with suppress(duckdb.InvalidInputException):
                return self._insert_csv(file, layout, has_header=layout.header_line == 1)
        return self._insert_csv(file.transcode(directory, layout.header_line), layout, False)

    def _find_layout(self, file: TextFile) -> Layout:
        name, required = file.path.name, [column for column in self.columns if column.required]
        if not self.options.has_header:
            min_columns = max(int(column.headers[0]) for column in required)
            return find_headerless_layout(file.read_head(), name, min_columns)
        try:
            return find_layout(
                file.read_head(), name, lambda keys: all(c.matches_any(keys) for c in required)
            )
        except HeaderNotFoundError as error:
            match_columns(self.columns, error.columns, name)  # raises, naming the missing column
            raise

    def _insert_csv(self, file: TextFile, layout: Layout, has_header: bool) -> None:
        check_last_row(file, layout)
        indices = match_columns(self.columns, layout.columns, file.path.name)
        types = dict.fromkeys(range(len(layout.columns)), "VARCHAR")
        types |= {index: column.type for column, index in indices.items()}
        schema = ", ".join(f"c{index}: '{type_}'" for index, type_ in types.items())
        quote = "" if self.options.layout or len(layout.separator) > 1 else '"'
        padding = ", null_padding = true, parallel = false" if self.options.pad_short_rows else ""
        source = f"""read_csv(
            {_escape_path(file.path)}, auto_detect = false, hive_partitioning = false,
            columns = {{{schema}}}, header = {has_header},
            delim = {quote_literal(layout.separator)},
            quote = '{quote}', escape = '{quote}', compression = 'none',
            store_rejects = true, rejects_limit = {MAX_MALFORMED_LINES}{padding}
        )"""
        cells = {column: (f"c{index}", column.type) for column, index in indices.items()}
        rows = f"select {build_select_list(self.columns, cells)} from {source}"
        has_value = " or ".join(f"{column.name} is not null" for column in indices)
        self.connection.execute("drop table if exists reject_errors")
        self.connection.execute("drop table if exists reject_scans")
        self._insert_rows(file.path, f"select * from ({rows}) where {has_value}")
        self._record_malformed_lines(file)

    def _record_malformed_lines(self, file: TextFile) -> None:
        name = file.path.name
        [(n_errors, has_invalid_bytes, open_quote_line)] = self.connection.execute(r"""
            select count(*), bool_or(error_type = 'INVALID ENCODING'), min(line) filter (
                error_type = 'UNQUOTED VALUE'
                and (regexp_matches(csv_line, '\S\s*\n\s*\S') or len(split(csv_line, '"')) % 2 = 0)
            )
            from reject_errors
        """).fetchall()
        if has_invalid_bytes:
            raise file.make_decoding_error()
        if open_quote_line is not None:  # the quoted cell would absorb the following rows
            raise make_unclosed_quote_error(name, open_quote_line)
        if n_errors >= MAX_MALFORMED_LINES:
            raise InputError(
                f"{name} has over {MAX_MALFORMED_LINES:,} unreadable cells or lines; check that "
                "it is the right file, with one separator throughout."
            )
        self.connection.execute(
            rf"""
            insert into {self.malformed_table}
            select ?, ?, line, left(trim(min(csv_line), e'\r\n'), 200), lower(min(error_type)::text)
            from reject_errors
            where not regexp_matches(csv_line, '^[\s,;|]*($|```)')
            group by line
            order by line
            """,
            [self.table, name],
        )

    def _load_json(self, file: TextFile, directory: Path) -> None:
        if not file.is_utf8 or file.has_byte_order_mark:
            file = file.transcode(directory)
        if file.read_head().lstrip().startswith("["):
            options = "format = 'array'"
        else:
            options = "format = 'newline_delimited', ignore_errors = true"
            _check_last_object(file)
        path = file.path
        source = f"read_json_objects({_escape_path(path)}, {options}, hive_partitioning = false)"
        query = f"select distinct unnest(json_keys(json)) from (from {source} limit 100000)"
        keys = sorted(key for (key,) in self.connection.execute(query).fetchall())
        indices = match_columns(self.columns, keys, path.name)
        pointers = [
            quote_literal("/" + keys[index].replace("~", "~0").replace("/", "~1"))
            for index in indices.values()
        ]
        rows = f"select json_extract_string(json, [{', '.join(pointers)}]) as cells from {source}"
        cells = {column: (f"cells[{n}]", "VARCHAR") for n, column in enumerate(indices, start=1)}
        self._insert_rows(path, f"select {build_select_list(self.columns, cells)} from ({rows})")

    def _load_database(self, path: Path) -> None:
        try:
            self.connection.execute(
                f"attach {quote_literal(path)} as source_db (type duckdb, read_only)"
            )
        except duckdb.Error as error:
            if "lock" in str(error):
                raise InputError(f"Another program is writing to {path}; close it.") from error
            raise
        try:
            self._load_relation(path, f"source_db.{self._find_table(path)}")
        finally:
            self.connection.execute("detach source_db")

    def _find_table(self, path: Path) -> str:
        tables = self.connection.execute(
            "select table_schema, table_name from information_schema.tables "
            "where table_catalog = 'source_db' order by all"
        ).fetchall()
        requested = (self.options.table or "").casefold()
        matches = [
            (schema, name)
            for schema, name in tables
            if requested in ("", name.casefold(), f"{schema}.{name}".casefold())
        ]
        if len(matches) != 1:
            names = ", ".join(".".join(table) for table in tables) or "none"
            raise InputError(f"Name one table of {path.name} to read; it has: {names}.")
        return ".".join(map(quote_identifier, matches[0]))

    def _load_relation(self, path: Path, source: str) -> None:
        schema = self.connection.execute(f"describe from {source}").fetchall()
        [(n_rows,)] = self.connection.execute(f"select count(*) from {source}").fetchall()
        self._check_row_count(path, n_rows)
        names = [name for name, *_ in schema]
        headers = names if self.options.has_header else make_position_names(len(names))
        cells = {
            column: (quote_identifier(names[index]), schema[index][1])
            for column, index in match_columns(self.columns, headers, path.name).items()
        }
        self._insert_rows(path, f"select {build_select_list(self.columns, cells)} from {source}")

    def _insert_rows(self, path: Path, query: str) -> None:
        [(n_rows,)] = self.connection.execute(f"insert into {self.table} {query}").fetchall()
        self._check_row_count(path, n_rows)
        self.end_offsets.append(self.n_rows + n_rows)

    def _check_row_count(self, path: Path, n_new_rows: int) -> None:
        if self.n_rows + n_new_rows > self.options.max_rows:
            raise InputError(
                f"{path.name} takes its table past the limit of {self.options.max_rows:,} rows; "
                "leave out old rows or inactive users."
            )


@contextmanager
def translate_duckdb_errors(name: str) -> Iterator[None]:
    """Raise `InputError` for the file `name` in place of a DuckDB error, which may quote rows."""
    try:
        yield
    except duckdb.OutOfMemoryException, duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        if isinstance(error, duckdb.OperationalError) and "Could not write" in str(error):
            raise  # a full disk is no fault of the input
        raise make_damaged_file_error(name, error) from None


def _check_last_object(file: TextFile) -> None:
    for line in file.read_unterminated_tail()[-1:]:
        try:
            json.loads(line.strip() or "{}")
        except ValueError:
            raise file.make_truncation_error(line) from None


def _escape_path(path: Path) -> str:
    """Return `path` as an SQL literal that DuckDB does not expand as a glob."""
    return quote_literal(glob.escape(str(path)))
