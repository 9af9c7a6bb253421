"""`starwise.open()`: the read API of notebooks, the CLI and the site.

Models, profiles and pandas are imported on use, so that reading commands start quickly.
"""

import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from starwise import warehouse
from starwise.core.errors import InputError
from starwise.core.home import Home
from starwise.profiles.dataset import PublishedDataset
from starwise.warehouse import Connection, NothingPublishedError, Row
from starwise.warehouse.catalog_queries import (
    COLUMN_DESCRIPTIONS_QUERY,
    build_table_query,
    open_cursor,
)

if TYPE_CHECKING:
    import pandas as pd

    from starwise.embeddings.embedding import Embedding
    from starwise.ordinal.model import OrdinalModel
    from starwise.profiles.recommendation_service import RecommendationService
    from starwise.profiles.store import Profile
    from starwise.taste.recommender import Recommender

_READ_ONLY_STATEMENTS = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)
_PROFILE_SCHEMA_PATTERN = re.compile("profile|show|duckdb_|information_schema", re.IGNORECASE)


def open(home: str | Path | None = None, *, keep_open: bool = False) -> Results:
    """Open the published results. Each call on them reads what is published at that moment.

    Args:
        home: The home directory; by default `STARWISE_HOME` or the user data directory.
        keep_open: Connect on first use, then reuse the connection, indexes and models until a run
            replaces the warehouse. By default, nothing stays open between calls.

    Raises:
        StarwiseError: The warehouse is missing or unreadable. `keep_open` defers this to first use.
    """
    results = Results(Home.locate(home), keep_open)
    if not keep_open:
        results.connect().close()
    return results


class Results:
    """The published datasets of one home, as `open` returns them. Threads may share an instance.

    A method that takes `dataset` raises `InputError` if no dataset of that name is published.
    """

    def __init__(self, home: Home, keep_open: bool = False) -> None:
        self.home = home
        self._keep_open = keep_open
        self._lock = threading.Lock()
        self._file_version: tuple[int, int] | None = None
        self._cache: tuple[Connection, dict[str, PublishedDataset]] | None = None

    def __repr__(self) -> str:
        labels = [self.get_dataset(name).label for name in self.datasets]
        return f"<Starwise results in {self.home.root}: {', '.join(labels)}>"

    @property
    def datasets(self) -> list[str]:
        """The names of the published datasets, sorted."""
        with self._lock, open_cursor(self._refresh_cache()[0]) as cursor:
            return list(warehouse.read_current_run_ids(cursor))

    def get_dataset(self, dataset: str) -> PublishedDataset:
        """Return a reader of the current run of `dataset`, which later runs do not disturb."""
        with self._lock:
            connection, readers = self._refresh_cache()
            if dataset not in readers:
                readers[dataset] = PublishedDataset(self.home, connection, dataset)
            return readers[dataset]

    def get_datasets(self) -> list[PublishedDataset]:
        """Return a reader of each published dataset, real data before simulated."""
        readers = map(self.get_dataset, self.datasets)
        return sorted(readers, key=lambda reader: reader.info.is_simulated)

    def connect(self) -> Connection:
        """Return a read-only DuckDB connection, which later runs do not disturb."""
        return warehouse.connect(self.home)

    def sql(self, query: str, parameters: Sequence[Any] | None = None) -> pd.DataFrame:
        """Run one read-only `query` over the schemas `marts`, `results` and `profile`.

        Raises:
            InputError: `query` is invalid, writes, or holds several statements.
        """
        with self._execute_query(query, parameters) as cursor:
            return cursor.df()

    def fetch_rows(self, query: str, limit: int | None = None) -> tuple[list[str], list[Row]]:
        """Return the column names and up to `limit` rows of `query`: `sql` without pandas."""
        with self._execute_query(query, None) as cursor:
            columns = _deduplicate_names([column[0] for column in cursor.description])
            rows = cursor.fetchall() if limit is None else cursor.fetchmany(limit)
            return columns, [dict(zip(columns, row, strict=True)) for row in rows]

    def tables(self) -> pd.DataFrame:
        """Return every column of every table, with its type and description."""
        return self.sql(COLUMN_DESCRIPTIONS_QUERY)

    def table(self, name: str, dataset: str) -> pd.DataFrame:
        """Return the rows of `dataset` in table `name`, such as `item_ranks` or `marts.items`."""
        return self.sql(build_table_query(name), [self.get_dataset(dataset).name])

    def ranks(self, dataset: str, **options: Any) -> pd.DataFrame:
        """Return the ranked items, best first.

        `options` are `genre`, `from_year`, `to_year`, `site_wide`, `divisive` and `top`.
        """
        return _to_frame(self.get_dataset(dataset).read_ranks(**options))

    def recommend(
        self, dataset: str, user: str | None = None, profile: str = "me", **options: Any
    ) -> pd.DataFrame:
        """Recommend to the dataset's `user`, or else to `profile`. `options`: see `ListOptions`."""
        from starwise.profiles.recommendation_service import ListOptions

        service = self._create_service(dataset, user, profile)
        return _to_frame(service.recommend(ListOptions(**options)))

    def why(
        self, dataset: str, title: str, user: str | None = None, profile: str = "me"
    ) -> pd.DataFrame:
        """Return the contributions that sum to the score of `title`, for `user` or `profile`."""
        from starwise.profiles.recommendation_service import ListOptions

        service = self._create_service(dataset, user, profile)
        item = service.dataset.find_item(title)
        return _to_frame(service.explain_item(item, ListOptions()).parts)

    def similar(self, dataset: str, title: str, **options: Any) -> pd.DataFrame:
        """Return the nearest neighbors of `title`. `options`: see `ListOptions`."""
        from starwise.profiles.recommendation_service import ListOptions, find_similar_items

        reader = self.get_dataset(dataset)
        item = reader.find_item(title)
        return _to_frame(find_similar_items(reader, item, ListOptions(**options)))

    def run_id(self, dataset: str) -> str:
        """Return the id of the current run of `dataset`."""
        return self.get_dataset(dataset).run_id

    def model(self, dataset: str) -> OrdinalModel:
        """Load the fitted model that produced the ranks."""
        from starwise.ordinal.model import OrdinalModel

        reader = self.get_dataset(dataset)
        return OrdinalModel.load(reader.require_model(reader.model_files.ordinal))

    def embedding(self, dataset: str) -> Embedding:
        """Load the vectors of `results.item_embeddings`, by `item_index`."""
        return self.get_dataset(dataset).load_embedding()

    def recommender(self, dataset: str) -> Recommender:
        """Load the fitted recommender."""
        return self.get_dataset(dataset).recommender

    def export_profile(self, profile: Profile, dataset: str) -> dict[str, list[Row]]:
        """Return the `history` and `comparisons` of `profile` in `dataset`, published or not."""
        from starwise.profiles.export import read_profile_tables
        from starwise.profiles.service import ProfileService

        with suppress(NothingPublishedError):
            if dataset in self.datasets:
                ProfileService(self.get_dataset(dataset), profile).refresh_matches()
        return read_profile_tables(profile, dataset)

    def _refresh_cache(self) -> tuple[Connection, dict[str, PublishedDataset]]:
        """Return a connection to the current warehouse file, and the readers that use it."""
        if not self._keep_open:
            return self.connect(), {}
        status = self.home.warehouse.stat() if self.home.warehouse.exists() else None
        file_version = (status.st_ino, status.st_mtime_ns) if status else None
        if self._cache is None or file_version != self._file_version:
            # The previous connection closes with its last reference: a request may still use it.
            self._cache, self._file_version = (self.connect(), {}), file_version
        return self._cache

    def _create_service(
        self, dataset: str, user_id: str | None, profile_name: str
    ) -> RecommendationService:
        from starwise.profiles.recommendation_service import RecommendationService
        from starwise.profiles.service import ProfileService
        from starwise.profiles.store import Profile

        reader = self.get_dataset(dataset)
        if user_id is not None:
            return RecommendationService.for_user(reader, str(user_id))
        profile = Profile.find_existing(self.home, profile_name)
        return RecommendationService.for_profile(ProfileService(reader, profile).read_state())

    @contextmanager
    def _execute_query(self, query: str, parameters: Sequence[Any] | None) -> Iterator[Connection]:
        with self.connect() as connection:
            if _PROFILE_SCHEMA_PATTERN.search(query):
                from starwise.profiles.sql_tables import attach_profiles

                export_profile = Results(self.home, keep_open=True).export_profile
                attach_profiles(connection, self.home, export_profile)
            try:
                statements = connection.extract_statements(query)
                if len(statements) != 1 or statements[0].type not in _READ_ONLY_STATEMENTS:
                    raise InputError("Give one query that only reads, such as a SELECT.")
                yield connection.execute(query, parameters)
            except duckdb.Error as error:
                raise InputError(str(error).strip()) from None


def _to_frame(rows: Sequence[Any]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(rows)


def _deduplicate_names(names: list[str]) -> list[str]:
    """Suffix the column names that a join repeats, as `name:2`."""
    counts: Counter[str] = Counter()
    unique_names = []
    for name in names:
        counts[name] += 1
        unique_names.append(name if counts[name] == 1 else f"{name}:{counts[name]}")
    return unique_names
