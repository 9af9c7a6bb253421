"""Queries for one published dataset: its items, statistics, ranks and model files.

NumPy and the models are imported on use, so that commands which do not need them start quickly.
"""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starwise import warehouse
from starwise.core.errors import InputError, StarwiseError
from starwise.core.home import Home
from starwise.core.sql import quote_identifier
from starwise.warehouse import Connection, Row
from starwise.warehouse.model_files import ModelFiles
from starwise.warehouse.rank_queries import count_ranked_items, read_genres, read_ranks

if TYPE_CHECKING:
    from starwise.embeddings.embedding import Embedding
    from starwise.taste.history import History
    from starwise.taste.recommender import Recommender
    from starwise.taste.serving import ServedScorer
    from starwise.warehouse.marts import DatasetInfo

_ITEMS_QUERY = """
    select
        items.item_id, items.item_index, coalesce(title, items.item_id),
        coalesce(other_titles, []), creator, year, coalesce(genres, []),
        try_cast(series_position as double), coalesce(is_adult, false), coalesce(n_ratings, 0),
        coalesce(goodreads_ids::varchar[], []), isbn, imdb_id::varchar, tmdb_id::varchar,
        mal_id::varchar
    from marts.items
    left join marts.item_stats using (dataset, item_id)
    where dataset = $dataset
"""
_TEXT = (
    "concat_ws(' ', coalesce(title, item_id), array_to_string(other_titles, ' '), creator, year)"
)
# Normalizes ASCII text as the search index's tokenizer does. Non-ASCII text always passes.
_TOKEN_FILTER = f"""and (
    strlen({_TEXT}) > length({_TEXT})
    or contains(
        replace(replace(replace(lower({_TEXT}), '&', ' and '), chr(39), ''), '`', ''), $token
    )
)"""
_ID_FILTER = """and item_id in (select unnest(from_json($item_ids, '["varchar"]')))"""
_FINGERPRINT_QUERY = """
    select count(*) || ':' || bit_xor(hash(
        item_id, title, other_titles, creator, year, series_position,
        goodreads_ids, isbn, imdb_id, tmdb_id, mal_id
    )) as fingerprint
    from marts.items where dataset = ?
"""
_OVERVIEW_QUERY = """
    select source, release, is_simulated, n_ratings, n_users, n_items
    from marts.datasets, (
        select sum(n_ratings)::bigint as n_ratings, count(*) filter (n_ratings > 0) as n_items
        from marts.item_stats where dataset = $1
    ), (select count(*) filter (n_ratings > 0) as n_users from marts.user_stats where dataset = $1)
    where dataset = $1
"""
COLUMN_DESCRIPTIONS_QUERY = """
    select schema_name || '.' || table_name as table, column_name as column,
        data_type as type, comment as description
    from duckdb_columns()
    where database_name = 'warehouse' and schema_name != 'main'
    order by schema_name, table_name, column_index
"""


def build_table_query(table_name: str) -> str:
    """Return a query of `table_name`, in `results` by default. Its parameter is the dataset."""
    parts = table_name.split(".") if "." in table_name else ["results", table_name]
    return f"from {'.'.join(map(quote_identifier, parts))} where dataset = ?"


def open_cursor(connection: Connection) -> Connection:
    """Return a cursor on the attached warehouse, for the calling thread alone."""
    return connection.cursor().execute("use warehouse")


def read_item_rows(
    connection: Connection,
    dataset: str,
    item_ids: Sequence[str] | None = None,
    token: str | None = None,
) -> list[tuple[Any, ...]]:
    """Return the items of `dataset` in index order, as tuples of the fields of `Item`.

    Args:
        connection: The warehouse, or a run's own database.
        dataset: The dataset's name.
        item_ids: If given, only these items are read.
        token: If given, a superset of the items whose titles, creator or year contain it is read.
    """
    query, parameters = _ITEMS_QUERY, {"dataset": dataset}
    if item_ids is not None:
        query, parameters["item_ids"] = f"{query} {_ID_FILTER}", json.dumps(item_ids)
    if token is not None:
        query, parameters["token"] = f"{query} {_TOKEN_FILTER}", token
    return connection.execute(f"{query} order by items.item_index", parameters).fetchall()


class DatasetReader:
    """A thread-safe reader of the run that was current for dataset `name` on `connection`.

    Raises:
        InputError: No dataset called `name` is published.
    """

    def __init__(self, home: Home, connection: Connection, name: str) -> None:
        self.name = name
        self._home = home
        self._connection = connection
        with self.open_cursor() as cursor:
            self.run_id = warehouse.read_current_run_id(cursor, name)
            self.label = warehouse.read_dataset_label(cursor, name)
        self.model_files = ModelFiles(home.get_model_directory(name, self.run_id))

    def open_cursor(self) -> Connection:
        """Return a cursor that sees this run, even after a later one is published."""
        return open_cursor(self._connection)

    @cached_property
    def info(self) -> DatasetInfo:
        """The dataset's row of `marts.datasets`."""
        from starwise.warehouse.marts import read_dataset

        with self.open_cursor() as cursor:
            return read_dataset(cursor, self.name)

    @cached_property
    def n_items(self) -> int:
        """The number of items in the catalog, rated or not."""
        [row] = self._read_rows("select count(*) as n_items from marts.items where dataset = ?")
        return int(row["n_items"])

    @cached_property
    def genres(self) -> list[str]:
        """The genre names, sorted."""
        with self.open_cursor() as cursor:
            return read_genres(cursor, self.name)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of every item column that matching reads. Profiles store it."""
        return str(self._read_rows(_FINGERPRINT_QUERY)[0]["fingerprint"])

    def read_overview(self) -> Row:
        """Return the source and release, and the numbers of ratings, raters and rated items."""
        return self._read_rows(_OVERVIEW_QUERY)[0]

    def read_run(self) -> Row:
        """Return this run's row of `results.runs`."""
        return self._read_rows("from results.runs where dataset = ? and run_id = ?", self.run_id)[0]

    def count_rejected_ratings(self) -> dict[str, int]:
        """Return the number of rejected rows by reason, most frequent first."""
        query = """
            select reason, count(*) as row_count from marts.rejected_ratings
            where dataset = ? group by reason order by row_count desc
        """
        return {row["reason"]: row["row_count"] for row in self._read_rows(query)}

    def read_skipped_analyses(self) -> list[str]:
        """Return the analyses in `results.not_applicable`, sorted."""
        query = "select analysis from results.not_applicable where dataset = ? order by analysis"
        return [row["analysis"] for row in self._read_rows(query)]

    def read_ranks(self, **options: Any) -> list[Row]:
        """Return the ranked items, best first. `options` are those of `read_ranks`."""
        with self.open_cursor() as cursor:
            return read_ranks(self._home, cursor, self.name, **options)

    def count_ranked_items(self, genre: str | None = None) -> int:
        """Return the number of ranked items, overall or in `genre`."""
        with self.open_cursor() as cursor:
            return count_ranked_items(cursor, self.name, genre)

    def read_item_rank(self, item_id: str) -> Row | None:
        """Return the item's row of `results.item_ranks`, or None if it has no ratings."""
        rows = self._read_rows("from results.item_ranks where dataset = ? and item_id = ?", item_id)
        return rows[0] if rows else None

    def read_level_fractions(self, item_id: str) -> list[float]:
        """Return the fraction of the item's ratings at each level; empty if it has none."""
        query = """
            select n / sum(n) over () as fraction from marts.histograms
            where dataset = ? and item_id = ? order by level
        """
        return [row["fraction"] for row in self._read_rows(query, item_id)]

    def read_user_history(self, user_id: str) -> History:
        """Return a user's ratings and seen items. Raises `InputError` for an unknown `user_id`."""
        from starwise.warehouse.recommendation_queries import read_user_history

        with self.open_cursor() as cursor:
            return read_user_history(cursor, self.name, user_id)

    def get_models_directory(self) -> Path:
        """Return the directory of this run's models. Raises `InputError` if it was deleted."""
        directory = self._home.get_model_directory(self.name, self.run_id)
        if not directory.is_dir():
            raise InputError(
                f"The models in {directory} are gone: run {self.name} again with --force."
            )
        return directory

    def require_model(self, path: Path) -> Path:
        """Return `path`, one of `model_files`. Raises `StarwiseError` if the run saved none."""
        if not path.exists():
            raise StarwiseError(f"{self.name} has no {path.stem}: results.not_applicable says why.")
        return path

    def load_embedding(self) -> Embedding:
        """Load the item vectors of `results.item_embeddings`."""
        from starwise.embeddings.embedding import Embedding

        return Embedding.load(self.require_model(self.model_files.embedding))

    @cached_property
    def served_scorer(self) -> ServedScorer:
        """The scorer that orders this run's lists, loaded on first use."""
        from starwise.taste.serving import ServedScorer

        return ServedScorer.load(self.require_model(self.model_files.recommender))

    @property
    def recommender(self) -> Recommender:
        """The default recommender, which predicts ratings whichever scorer is served."""
        return self.served_scorer.recommender

    def _read_rows(self, query: str, *parameters: str) -> list[Row]:
        """Run `query`, whose first parameter is the dataset's name."""
        with self.open_cursor() as cursor:
            return warehouse.fetch_rows(cursor, query, [self.name, *parameters])
