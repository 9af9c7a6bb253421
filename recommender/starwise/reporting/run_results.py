"""What the report reads of a run that is not yet published."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
from duckdb import DuckDBPyConnection

from starwise.evaluation.model_selection import SelectedStructure
from starwise.ordinal.model import OrdinalModel
from starwise.warehouse import ranking_queries, read_result_table
from starwise.warehouse.model_files import ModelFiles


@dataclass(frozen=True)
class RunResults:
    """One run's marts, result tables (`NAME/*.parquet`) and saved models."""

    connection: DuckDBPyConnection
    dataset: str
    run_id: str
    tables_directory: Path
    models_directory: Path

    def read_table(self, name: str) -> pd.DataFrame:
        """Return the run's rows of the result table `name`; empty if no stage wrote it."""
        return read_result_table(self.tables_directory, name)

    def join_histograms(
        self, rows: pd.DataFrame, mart: ranking_queries.HistogramMart = "histograms"
    ) -> pd.DataFrame:
        return ranking_queries.join_histograms(self.connection, self.dataset, rows, mart)

    @cached_property
    def selection(self) -> SelectedStructure:
        return SelectedStructure.load(ModelFiles(self.models_directory).selection)

    @cached_property
    def model(self) -> OrdinalModel:
        return OrdinalModel.load(ModelFiles(self.models_directory).ordinal)

    @cached_property
    def items(self) -> pd.DataFrame:
        """The ranks, with each item's `item_index` in the marts and its `column` in the draws."""
        ranks = self.read_table("item_ranks").sort_values("rank")
        indexes = pd.DataFrame(
            {"item_id": self.model.item_ids_, "item_index": self.model.item_indexes_}
        )
        return ranks.merge(indexes.reset_index(names="column"), on="item_id")
