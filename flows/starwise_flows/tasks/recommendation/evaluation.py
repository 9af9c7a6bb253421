"""The held-out evaluation of the registered scorers."""

from dataclasses import asdict
from typing import Literal

import numpy as np
import pandas as pd
from duckdb import DuckDBPyConnection

from starwise.data.holdout import HeldOutUser, HoldoutSplit, split_by_time, split_by_user
from starwise.data.sampling import sample_by_user
from starwise.embeddings.settings import EmbeddingSettings
from starwise.evaluation.recommenders import HISTORY_LENGTHS, Evaluator
from starwise.ordinal.model import OrdinalModel
from starwise.taste.scorer import Scorer
from starwise.taste.scorers import get_scorer_class, list_scorer_names
from starwise.taste.training import TrainingData
from starwise.warehouse import marts
from starwise_flows import tracking
from starwise_flows.context import RunContext
from starwise_flows.recommendation_config import RecommendingSettings
from starwise_flows.tasks.definition import pipeline_task, skip_on_insufficient_data
from starwise_flows.tasks.recommendation.training import (
    fit_scorer,
    read_training_data,
    refit_factor_model,
)

Split = Literal["user", "time"]
MetricsByScorer = dict[str, dict[str, float]]


@pipeline_task("evaluate recommenders", "evaluate on the {split} split")
def evaluate_split(
    build: RunContext,
    split: Split,
    settings: RecommendingSettings,
    embedding: EmbeddingSettings,
    factor_template: OrdinalModel,
) -> MetricsByScorer:
    """Refit and evaluate the scorers, and write the rows of `split` to results.evaluation.

    Returns:
        The metrics at the longest history length; empty if the data cannot support `split`.
    """
    name = f"recommender evaluation ({split} split)"
    with (
        skip_on_insufficient_data(build, name),
        tracking.start_child_run(build, name) as run,
    ):
        with build.connect() as connection:
            holdout = _split_ratings(connection, build, split, settings)
            train, draws = holdout.train, settings.evaluation_draws
            data = read_training_data(
                connection,
                build.dataset,
                train,
                refit_factor_model(factor_template, train, build.seed, draws),
                embedding,
                build.seed,
                include_seen=split == "user",  # unrated rows have no time, so they would leak
            )
            scorers = _fit_scorers(build, split, data, settings.scorer)
        rows = [
            {"split": split, "method": method, "history_length": length, "metric": metric}
            | asdict(estimate)
            for length, users in _truncate_histories(holdout.test_users, split).items()
            for method, metric, estimate in Evaluator(users, train, data.liked_from).evaluate(
                scorers
            )
        ]
        table = pd.DataFrame(rows).astype({"history_length": "Int32"})
        table = table.rename(columns={"n_users": "n_people"})
        build.write_table("evaluation", table, split)
        run.log_params(
            {
                "held_out_users": len(holdout.test_users),
                "training_ratings": len(train),
                "n_factors": data.factor_summary.item_factors.shape[1],
                "prior_penalty": data.prior_penalty,
                "factorisation": asdict(embedding.factorisation),
            }
        )
        return _log_metrics(run, table)
    return {}


def _split_ratings(
    connection: DuckDBPyConnection, build: RunContext, split: Split, settings: RecommendingSettings
) -> HoldoutSplit:
    ratings = marts.read_ratings(connection, build.dataset)
    sample_keys = np.random.default_rng(build.seed + 1).random(ratings.n_users)
    mask = sample_by_user(ratings, sample_keys, settings.evaluation_ratings)
    if split == "user":
        return split_by_user(ratings.subset(mask), build.seed, settings.evaluation_users)
    is_test = marts.read_split(connection, build.dataset, "time")[1][mask]
    return split_by_time(ratings.subset(mask), is_test, build.seed, settings.evaluation_users)


def _truncate_histories(
    users: list[HeldOutUser], split: Split
) -> dict[int | None, list[HeldOutUser]]:
    """Return `users` at each of the `HISTORY_LENGTHS` up to their median history length."""
    if split == "time":
        return {None: users}
    median = sorted(len(user.items) for user in users)[len(users) // 2]
    return {n: [user.truncate_history(n) for user in users] for n in HISTORY_LENGTHS if n <= median}


def _fit_scorers(
    build: RunContext, split: Split, data: TrainingData, served_name: str
) -> list[Scorer]:
    states = (
        fit_scorer(build, name, data, f"evaluation of {name} ({split} split)", return_state=True)
        for name in list_scorer_names()
        if build.is_full_run or name == served_name or not get_scorer_class(name).is_expensive
    )
    return [scorer for state in states if (scorer := state.result())]


def _log_metrics(run: tracking.TrackedRun, table: pd.DataFrame) -> MetricsByScorer:
    """Log each metric with the history length as its step, and return the last values."""
    run.log_table("evaluation", table)
    for length, rows in table.groupby(table["history_length"].fillna(0)):
        names = rows["method"] + "." + rows["metric"]
        run.log_metrics(dict(zip(names, rows["value"], strict=True)), step=int(length))
    return {
        name: {row.metric: float(row.value) for row in rows.itertuples()}
        for name, rows in table.groupby("method")
    }
