"""Writing a snapshot: from a finished build or, in a recovery, from the warehouse."""

from starwise import warehouse
from starwise.core.home import Home
from starwise.core.sql import format_parquet_scan, quote_identifier, quote_literal
from starwise.warehouse import connect_in_memory
from starwise_flows.context import RunContext
from starwise_flows.environment import get_duckdb_memory_limit
from starwise_flows.publishing.run_registry import RunRecord
from starwise_flows.publishing.snapshot import Snapshot
from starwise_flows.schemas import TableSchema, cast_to_schema, load_result_schemas, read_schemas


def write_build_snapshot(build: RunContext, record: RunRecord) -> Snapshot:
    """Write the marts and result tables of `build` into its directory, marked as pending."""
    snapshot = Snapshot(build.directory / "snapshot")
    result_schemas = load_result_schemas()
    with connect_in_memory(build.directory / "spill") as connection:
        connection.execute("set memory_limit = ?", [get_duckdb_memory_limit()])
        # dbt's views refer to the database by its file name.
        database = build.database.stem
        connection.execute(f"attach {quote_literal(build.database)} as {database} (read_only)")
        schemas = read_schemas(connection, database, "marts")
        for name in schemas:
            snapshot.write_table(connection, name, f"from {database}.{name}")
        # The rank history is derived from two tables that are written before it.
        for name in [*sorted(result_schemas.keys() - {"runs", "rank_history"}), "rank_history"]:
            schema = schemas[f"results.{name}"] = result_schemas[name]
            if name == "rank_history":
                relation = _format_rank_history(snapshot, schema, record)
            elif parts := sorted((build.tables / name).glob("*.parquet")):
                relation = format_parquet_scan(parts)
            else:
                relation = "(select null as dataset limit 0)"
            constants = {"dataset": record.dataset, "run_id": record.run_id}
            query = cast_to_schema(connection, relation, name, constants)
            snapshot.write_table(connection, f"results.{name}", query)
    snapshot.write_metadata(record, schemas)
    snapshot.pending_marker.touch()
    return snapshot


def write_recovered_snapshot(home: Home, run: RunRecord) -> Snapshot:
    """Write the snapshot of a `run` that the warehouse lists, into the home's build directory.

    The warehouse has the tables of a current run only. Any other gets its record alone.
    """
    snapshot = Snapshot(home.builds / "_recovered" / run.dataset / run.run_id)
    schemas: dict[str, TableSchema] = {}
    with warehouse.connect(home) as connection:
        for schema_name in ("marts", "results") if run.status == "current" else ():
            schemas |= read_schemas(connection, "warehouse", schema_name)
        schemas.pop("results.runs", None)
        for name, schema in schemas.items():
            query = f"from {name} where dataset = {quote_literal(run.dataset)}"
            if "run_id" in schema["columns"]:
                query += f" and run_id = {quote_literal(run.run_id)}"
            snapshot.write_table(connection, name, query)
    snapshot.write_metadata(run, schemas)
    return snapshot


def _format_rank_history(snapshot: Snapshot, schema: TableSchema, record: RunRecord) -> str:
    ranks, moves = (
        format_parquet_scan([snapshot.get_path(f"results.{name}")])
        for name in ("item_ranks", "rank_moves")
    )
    rank_columns = load_result_schemas()["item_ranks"]["columns"]
    columns = ", ".join(
        f"{'ranks' if column in rank_columns else 'moves'}.{quote_identifier(column)}"
        for column in schema["columns"]
        if column != "finished_at"
    )
    return f"""(
        select {quote_literal(record.finished_at)} as finished_at, {columns}
        from {ranks} ranks left join {moves} moves using (item_id)
        order by ranks.rank
    )"""
