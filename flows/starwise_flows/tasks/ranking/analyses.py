"""Analyses that do not use this run's fits: drift, and ranks from site-wide histograms."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from starwise.core.arrays import Ints
from starwise.core.errors import InputError, InsufficientDataError
from starwise.core.serialization import stored
from starwise.ordinal.histograms import rank_histograms
from starwise.ordinal.model import OrdinalModel
from starwise.ranking.drift import detect_drift
from starwise.warehouse import marts
from starwise.warehouse.model_files import ModelFiles
from starwise.warehouse.ranking_queries import join_titles, read_site_histograms
from starwise_flows.context import RunContext
from starwise_flows.tasks.definition import pipeline_task, skip_on_insufficient_data


@dataclass(frozen=True)
class DriftSummary:
    n_tested: int = stored("n_tested")
    n_significant: int = stored("n_real")


@pipeline_task("test new ratings")
def record_drift(build: RunContext) -> DriftSummary | None:
    """Write `rank_moves`. Return None if there is nothing to test."""
    with skip_on_insufficient_data(build, "rank moves"), build.connect() as connection:
        previous, keys = _load_drift_baseline(build.previous_models)
        tests = detect_drift(previous, keys, marts.read_ratings(connection, build.dataset))
        if tests.empty:
            raise InsufficientDataError("No item that the previous run ranked has new ratings.")
        build.write_table("rank_moves", tests)
        return DriftSummary(len(tests), int(tests["is_real_move"].sum()))
    return None


def _load_drift_baseline(directory: Path | None) -> tuple[OrdinalModel, Ints]:
    if directory is None:
        raise InsufficientDataError("There is no earlier run to compare with.")
    files = ModelFiles(directory)
    try:
        return OrdinalModel.load(files.ordinal), pq.read_table(files.rating_keys)["key"].to_numpy()
    except (InputError, OSError, pa.ArrowException) as error:
        raise InsufficientDataError("The previous run's model cannot be read.") from error


@pipeline_task("rank site-wide histograms")
def rank_site_histograms(build: RunContext) -> None:
    """Write `site_ranks` from the counts that the source publishes for its whole site."""
    with (
        skip_on_insufficient_data(build, "site-wide ranks"),
        build.connect() as connection,
    ):
        scale = marts.read_dataset(connection, build.dataset).scale
        counts = read_site_histograms(connection, build.dataset, len(scale))
        ranks = rank_histograms(counts.to_numpy(), scale, counts.index.to_numpy(), build.seed)
        build.write_table("site_ranks", join_titles(connection, build.dataset, ranks))
