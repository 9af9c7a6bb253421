"""The profile store: one private SQLite file for each user, outside the warehouse."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from starwise.core.errors import InputError, StarwiseError
from starwise.core.home import Home
from starwise.core.serialization import check_format_version, from_mapping, to_mapping
from starwise.profiles.records import (
    ComparisonOutcome,
    ComparisonRecord,
    Correction,
    ImportedItem,
    Interaction,
    InteractionStatus,
    ItemMetadata,
    Match,
    UserScale,
)

FORMAT_VERSION = 1
DEFAULT_PROFILE = "me"
_NAME_PATTERN = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
_LOCK_TIMEOUT_SECONDS = 30
_NOW = "strftime('%Y-%m-%d %H:%M:%f', 'now')"
# Stored names: `works` holds ImportedItem, `entries` Interaction and `answers` ComparisonRecord.
_SCHEMA = f"""
    create table catalogues (dataset text primary key, fingerprint text not null);
    create table works (
        work_id integer primary key autoincrement,
        dataset text not null,
        key text not null,
        title text not null,
        creator text,
        year integer,
        ids text not null,
        item_id text,
        candidates text not null,
        correction text,
        is_hidden integer not null default 0,
        unique (dataset, key)
    );
    create table entries (
        work_id integer not null references works on delete cascade,
        source text not null,
        status text not null,
        rating real,
        scale_low real,
        scale_high real,
        scale_step real,
        changed_at text not null default ({_NOW}),
        primary key (work_id, source)
    );
    create table answers (
        answer_id integer primary key autoincrement,
        dataset text not null,
        left_work integer not null references works on delete cascade,
        right_work integer not null references works on delete cascade,
        verdict text not null,
        answered_at text not null default ({_NOW})
    );
    pragma user_version = {FORMAT_VERSION}
"""


@dataclass(frozen=True)
class Profile:
    """A profile's name and file. The first write creates the file."""

    name: str
    path: Path

    @classmethod
    def from_name(cls, home: Home, name: str = DEFAULT_PROFILE) -> Profile:
        """Return the profile `name`, stored or not. Raises `InputError` for an invalid name."""
        name = name.lower()
        if not _NAME_PATTERN.fullmatch(name):
            raise InputError(
                "A profile's name has up to 40 letters, digits, - or _, and no spaces."
            )
        return cls(name, home.profiles / f"{name}.sqlite")

    @classmethod
    def find_existing(cls, home: Home, name: str) -> Profile:
        """Return the profile `name`, which must be stored or be the default.

        Raises:
            InputError: It does not exist. A misspelled name would get a non-personalized list.
        """
        profile = cls.from_name(home, name)
        if profile.name != DEFAULT_PROFILE and not profile.path.exists():
            raise InputError(f"There is no profile {profile.name}; `starwise profiles` lists them.")
        return profile

    @classmethod
    def find_all(cls, home: Home) -> list[Profile]:
        """Return the stored profiles of `home`, by name."""
        paths = sorted(home.profiles.glob("*.sqlite"))
        return [cls(path.stem, path) for path in paths if _NAME_PATTERN.fullmatch(path.stem)]

    def list_datasets(self) -> list[str]:
        """Return the names of the datasets in which this profile has items."""
        with self._open_transaction(write=False) as connection:
            rows = connection.execute("select distinct dataset from works order by 1")
            return [dataset for (dataset,) in rows]

    @contextmanager
    def open(self, dataset: str, write: bool = False) -> Iterator[ProfileRepository]:
        """Open one transaction on `dataset`. With `write`, wait for other writers first.

        Raises:
            FormatVersionError: A newer release wrote the file.
            StarwiseError: The file is damaged, locked or inaccessible.
        """
        with self._open_transaction(write) as connection:
            yield ProfileRepository(connection, dataset)

    @contextmanager
    def _open_transaction(self, write: bool) -> Iterator[sqlite3.Connection]:
        try:
            with closing(self._connect(write)) as connection:
                connection.execute("pragma foreign_keys = on")
                connection.execute("pragma secure_delete = on")
                connection.execute("begin immediate" if write else "begin")
                if self._read_version(connection) == 0:
                    for statement in _SCHEMA.split(";"):
                        connection.execute(statement)
                yield connection
                connection.execute("commit")
        except (sqlite3.DatabaseError, OSError) as error:
            raise StarwiseError(
                f"The profile {self.path} cannot be used ({error}), and was left as it was; "
                "check the disk, or put a copy of the file back."
            ) from error

    def _connect(self, write: bool) -> sqlite3.Connection:
        if write and not self.path.exists():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
        is_stored = write or (self.path.exists() and self.path.stat().st_size > 0)
        location = self.path if is_stored else ":memory:"
        return sqlite3.connect(location, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None)

    def _read_version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("pragma user_version").fetchone()[0]
        check_format_version(version, FORMAT_VERSION, self.path)
        return version


@dataclass(frozen=True)
class ProfileRepository:
    """One dataset's records in a profile, inside a transaction."""

    connection: sqlite3.Connection
    dataset: str

    def read_fingerprint(self) -> str | None:
        """Return the fingerprint of the catalog that the stored item ids refer to."""
        query = "select fingerprint from catalogues where dataset = ?"
        row = self.connection.execute(query, [self.dataset]).fetchone()
        return row[0] if row else None

    def set_fingerprint(self, fingerprint: str) -> None:
        self.connection.execute(
            "replace into catalogues values (?, ?)", [self.dataset, fingerprint]
        )

    def read_imported_items(self) -> dict[int, ImportedItem]:
        """Return the imported items by row id."""
        rows = self.connection.execute(
            "select work_id, title, creator, year, ids, item_id, candidates, correction, is_hidden "
            "from works where dataset = ? order by work_id",
            [self.dataset],
        )
        return {
            row_id: ImportedItem(
                row_id,
                ItemMetadata(title, creator, year, json.loads(ids)),
                Match(item_id, json.loads(candidates) if item_id is None else ()),
                _decode_correction(correction),
                bool(hidden),
            )
            for row_id, title, creator, year, ids, item_id, candidates, correction, hidden in rows
        }

    def upsert_imported_item(self, metadata: ItemMetadata, match: Match) -> int:
        """Insert the item, or update the one with the same `metadata.key`. Return its row id."""
        ids = json.dumps(metadata.ids, sort_keys=True)
        columns = metadata.title, metadata.creator, metadata.year, ids
        row_id: int = self.connection.execute(
            """
            insert into works (dataset, key, title, creator, year, ids, item_id, candidates)
            values (?, ?, ?, ?, ?, ?, ?, ?)
            on conflict (dataset, key) do update set
                title = excluded.title, creator = excluded.creator, year = excluded.year,
                ids = excluded.ids, item_id = excluded.item_id, candidates = excluded.candidates
            returning work_id
            """,
            [self.dataset, metadata.key, *columns, match.item_id, json.dumps(match.candidates)],
        ).fetchone()[0]
        return row_id

    def set_match(self, row_id: int, match: Match) -> None:
        self.connection.execute(
            "update works set item_id = ?, candidates = ? where work_id = ?",
            [match.item_id, json.dumps(match.candidates), row_id],
        )

    def set_correction(self, row_id: int, correction: Correction) -> None:
        self.connection.execute(
            "update works set correction = ? where work_id = ?",
            [json.dumps(to_mapping(correction)), row_id],
        )

    def set_hidden(self, row_ids: Iterable[int], is_hidden: bool) -> None:
        self.connection.executemany(
            "update works set is_hidden = ? where work_id = ?",
            [(is_hidden, row_id) for row_id in row_ids],
        )

    def delete_imported_items(self, row_ids: Iterable[int]) -> None:
        """Delete the items, with their interactions and comparisons."""
        self.connection.executemany(
            "delete from works where work_id = ?", [(row_id,) for row_id in row_ids]
        )

    def read_interactions(self) -> list[Interaction]:
        """Return the interactions, least recently changed first."""
        rows = self.connection.execute(
            "select work_id, source, status, rating, scale_low, scale_high, scale_step "
            "from entries join works using (work_id) where dataset = ? "
            "order by changed_at, entries.rowid",
            [self.dataset],
        )
        return [
            Interaction(
                row_id,
                source,
                InteractionStatus(status),
                rating,
                None if rating is None else UserScale(*scale),
            )
            for row_id, source, status, rating, *scale in rows
        ]

    def upsert_interactions(self, interactions: Iterable[Interaction]) -> None:
        self.connection.executemany(
            "replace into entries (work_id, source, status, rating, scale_low, scale_high, "
            "scale_step) values (?, ?, ?, ?, ?, ?, ?)",
            [
                (*interaction[:4], *(interaction.scale or (None, None, None)))
                for interaction in interactions
            ],
        )

    def read_comparisons(self) -> list[ComparisonRecord]:
        """Return the comparisons, oldest first."""
        rows = self.connection.execute(
            "select answer_id, left_work, right_work, verdict, answered_at from answers "
            "where dataset = ? order by answer_id",
            [self.dataset],
        )
        return [
            ComparisonRecord(comparison_id, left, right, ComparisonOutcome(outcome), answered_at)
            for comparison_id, left, right, outcome, answered_at in rows
        ]

    def insert_comparison(
        self, left_row_id: int, right_row_id: int, outcome: ComparisonOutcome
    ) -> None:
        self.connection.execute(
            "insert into answers (dataset, left_work, right_work, verdict) values (?, ?, ?, ?)",
            [self.dataset, left_row_id, right_row_id, outcome],
        )

    def delete_comparison(self, comparison_id: int) -> None:
        query = "delete from answers where dataset = ? and answer_id = ?"
        self.connection.execute(query, [self.dataset, comparison_id])


_NO_CORRECTION = Correction()


def _decode_correction(encoded: str | None) -> Correction:
    return _NO_CORRECTION if encoded is None else from_mapping(Correction, json.loads(encoded))
