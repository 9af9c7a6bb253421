"""The recommendation stage and its fitting and batch-scoring tasks."""

from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict, cast

import numpy as np
import pandas as pd
from sklearn.base import clone

from starwise.core import progress
from starwise.core.blas import limit_blas_threads
from starwise.core.errors import InsufficientDataError
from starwise.embeddings.embedding import Embedding
from starwise.embeddings.settings import EmbeddingSettings
from starwise.ordinal.model import OrdinalModel
from starwise.taste.scorers.starwise import DefaultScorer
from starwise.taste.serving import ServedScorer
from starwise.warehouse import marts
from starwise.warehouse.model_files import ModelFiles
from starwise.warehouse.recommendation_queries import read_user_ids, read_user_item_matrix
from starwise_flows.context import RunContext
from starwise_flows.recommendation_config import RecommendingSettings
from starwise_flows.tasks.definition import pipeline_task
from starwise_flows.tasks.embedding.tuning import read_tuned_settings
from starwise_flows.tasks.recommendation.evaluation import Split, evaluate_split
from starwise_flows.tasks.recommendation.registration import register_model
from starwise_flows.tasks.recommendation.training import fit_scorer, read_training_data

_MAX_SHARD_USERS = 10_000
_COLUMNS = ("position", "item_id", "score", "chance", "p_like", "expected_rating", "reason")


class RecommendationSummary(TypedDict):
    """The stage's entry in `results.runs.diagnostics`, with the served scorer's metrics."""

    scorer: str
    members_with_lists: int
    pair_accuracy: NotRequired[float]
    pair_accuracy_gain: NotRequired[float]
    log_score: NotRequired[float]
    ndcg_at_10: NotRequired[float]
    recall_at_10: NotRequired[float]
    coverage: NotRequired[float]
    overlap: NotRequired[float]


@dataclass(frozen=True)
class FitResult:
    scorer_name: str
    directory: Path
    n_users: int


def recommend_items(
    build: RunContext, settings: RecommendingSettings, embedding: EmbeddingSettings
) -> RecommendationSummary:
    """Fit, save and register the served scorer, write every user's list, and evaluate all scorers.

    Raises:
        InsufficientDataError: The run has no factor model.
    """
    factor_path = ModelFiles(build.models).factor
    if not factor_path.exists():
        raise InsufficientDataError(
            "Recommendations need the factor model, which ranking did not fit."
        )
    factor_template = clone(OrdinalModel.load(factor_path))
    embedding = read_tuned_settings(build.models, embedding)
    splits: tuple[Split, ...] = ("user", "time") if build.is_full_run else ("user",)
    # The matrices are small, so concurrent tasks use the cores better than BLAS threads do.
    with limit_blas_threads():
        fit_future = fit_served_scorer.submit(build, settings.scorer, embedding)
        evaluations = [
            evaluate_split.submit(build, split, settings, embedding, factor_template)
            for split in splits
        ]
        try:
            fit = fit_future.result()
            n_lists = _write_all_lists(build, fit, settings.list_length)
            register_model(build, fit.directory, fit.scorer_name)
        finally:
            for evaluation in evaluations:
                evaluation.wait()
    metrics, *_ = [evaluation.result().get(fit.scorer_name, {}) for evaluation in evaluations]
    summary = {"scorer": fit.scorer_name, "members_with_lists": n_lists, **metrics}
    return cast(RecommendationSummary, summary)


@pipeline_task("fit the recommender")
def fit_served_scorer(
    build: RunContext, scorer_name: str, embedding: EmbeddingSettings
) -> FitResult:
    """Fit and save `scorer_name` on all ratings; or the default, if the data cannot support it."""
    files = ModelFiles(build.models)
    summary = OrdinalModel.load(files.factor).summary_
    content = Embedding.load(files.content) if files.content.exists() else None
    with build.connect() as connection:
        ratings = marts.read_ratings(connection, build.dataset)
        data = read_training_data(
            connection, build.dataset, ratings, summary, embedding, build.seed, content=content
        )
        state = fit_scorer(build, scorer_name, data, f"serving {scorer_name}", return_state=True)
        scorer = state.result() or DefaultScorer.fit(data)
    ServedScorer(scorer, data.recommender).save(files.recommender)
    return FitResult(scorer.name, files.recommender, ratings.n_users)


def _write_all_lists(build: RunContext, fit: FitResult, list_length: int) -> int:
    size = min(_MAX_SHARD_USERS, fit.n_users // 2 + 1)
    shards = [
        write_lists.submit(build, fit.directory, start, min(start + size, fit.n_users), list_length)
        for start in range(0, fit.n_users, size)
    ]
    n_lists = 0
    with progress.track_step("Listing for each member", total=len(shards)) as step:
        for shard in shards:
            n_lists += shard.result()
            step.advance()
    return n_lists


@pipeline_task("lists for members", "lists from member {start}")
def write_lists(build: RunContext, directory: Path, start: int, stop: int, list_length: int) -> int:
    """Write users `start` to `stop` of results.recommendations, and return the number of lists."""
    served, users = ServedScorer.load(directory), range(start, stop)
    with build.connect() as connection:
        n_items = len(served.recommender.catalogue)
        matrix = read_user_item_matrix(connection, build.dataset, users, n_items)
        user_ids = read_user_ids(connection, build.dataset, users)
    rows = [
        (user_ids[index], *(getattr(row, column) for column in _COLUMNS))
        for indices, histories in matrix.iterate_batches(np.arange(len(users)))
        for index, top_n in zip(
            indices, served.recommend_batch(histories, list_length), strict=True
        )
        for row in top_n
    ]
    table = pd.DataFrame(rows, columns=["user_id", *_COLUMNS])
    if rows:
        build.write_table("recommendations", table.sort_values(["user_id", "position"]), str(start))
    return int(table["user_id"].nunique())
