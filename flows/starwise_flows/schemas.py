"""The schemas of the result tables, which each stage declares in a `tables.yml`."""

from functools import cache
from pathlib import Path
from typing import TypedDict

import yaml

from starwise.core.sql import quote_identifier, quote_literal
from starwise.warehouse import Connection


class ColumnSchema(TypedDict):
    type: str
    description: str


class TableSchema(TypedDict):
    description: str
    columns: dict[str, ColumnSchema]


_KEYS = {
    "dataset": ColumnSchema(type="VARCHAR", description="The named set of ratings."),
    "run_id": ColumnSchema(
        type="VARCHAR", description="The run that made this row; see results.runs."
    ),
}


@cache
def load_result_schemas() -> dict[str, TableSchema]:
    """Return the schema of each result table, by unqualified name."""
    tables: dict[str, TableSchema] = {}
    for path in sorted(Path(__file__).parent.rglob("tables.yml")):
        for name, table in yaml.safe_load(path.read_text(encoding="utf-8")).items():
            tables[name] = TableSchema(
                description=table["description"], columns=_KEYS | table["columns"]
            )
    history = tables["rank_history"]["columns"]
    history |= {k: v for k, v in tables["rank_moves"]["columns"].items() if k not in history}
    return tables


def read_schemas(connection: Connection, database: str, schema_name: str) -> dict[str, TableSchema]:
    """Return the types and comments of the tables in one schema, by schema-qualified name."""
    rows = connection.execute(
        """
        with relations as (
            select database_name, schema_name, table_name, comment from duckdb_tables()
            union all
            select database_name, schema_name, view_name, comment from duckdb_views()
        )
        select
            schema_name || '.' || table_name, relations.comment, column_name, data_type,
            columns.comment
        from relations join duckdb_columns() columns using (database_name, schema_name, table_name)
        where database_name = ? and schema_name = ?
        order by table_name, column_index
        """,
        [database, schema_name],
    )
    tables: dict[str, TableSchema] = {}
    for name, table_comment, column, data_type, column_comment in rows.fetchall():
        table = tables.setdefault(name, TableSchema(description=table_comment or "", columns={}))
        table["columns"][column] = ColumnSchema(type=data_type, description=column_comment or "")
    return tables


def write_comments(connection: Connection, name: str, table: TableSchema) -> None:
    """Store the descriptions in `table` as comments on the table `name` and its columns."""
    connection.execute(f"comment on table {name} is {quote_literal(table['description'].strip())}")
    for column, column_schema in table["columns"].items():
        text = quote_literal(column_schema["description"].strip())
        connection.execute(f"comment on column {name}.{quote_identifier(column)} is {text}")


def cast_to_schema(
    connection: Connection, relation: str, table_name: str, constants: dict[str, str]
) -> str:
    """Return a query for `relation` with exactly the columns and types of a result table.

    Args:
        connection: A connection that can read `relation`.
        relation: An SQL table expression. A column that it lacks is null.
        table_name: The result table.
        constants: Text values of further columns.

    Raises:
        ValueError: No `tables.yml` describes the table, or one of the columns of `relation`.
    """
    schemas = load_result_schemas()
    columns = schemas[table_name]["columns"] if table_name in schemas else {}
    values = {name: quote_identifier(name) for name in connection.sql(f"from {relation}").columns}
    if unknown := sorted(values.keys() - columns.keys()):
        raise ValueError(f"No tables.yml describes the columns {unknown} of {table_name}.")
    values |= {name: quote_literal(value) for name, value in constants.items()}
    casts = ", ".join(
        f"cast({values.get(name, 'null')} as {column['type']}) as {quote_identifier(name)}"
        for name, column in columns.items()
    )
    return f"select {casts} from {relation}"
