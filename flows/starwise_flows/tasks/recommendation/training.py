"""Scorers' training data from the marts: one code path for serving and for evaluation."""

import warnings
from functools import partial

import numpy as np
from duckdb import DuckDBPyConnection
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from starwise.data.ratings import Ratings
from starwise.embeddings.embedding import Embedding
from starwise.embeddings.settings import EmbeddingSettings
from starwise.ordinal.model import OrdinalModel
from starwise.ordinal.summary import LatentSummary
from starwise.taste.catalogue import ItemCatalog
from starwise.taste.scorer import Scorer
from starwise.taste.scorers import get_scorer_class
from starwise.taste.training import TrainingData
from starwise.warehouse import marts
from starwise.warehouse.content_embedding import embed_content
from starwise.warehouse.reference_embedding import embed_reference
from starwise_flows.context import RunContext
from starwise_flows.recommendation_config import RecommendingSettings
from starwise_flows.tasks.definition import pipeline_task, skip_on_insufficient_data


@pipeline_task("fit a scorer", "{analysis}")
def fit_scorer(build: RunContext, name: str, data: TrainingData, analysis: str) -> Scorer | None:
    """Fit the scorer `name`. If `data` cannot support it, skip `analysis` and return None."""
    with skip_on_insufficient_data(build, analysis):
        return get_scorer_class(name).fit(data)
    return None


def refit_factor_model(
    template: OrdinalModel,
    train: Ratings,
    seed: int = 0,
    draws: int = RecommendingSettings.evaluation_draws,
) -> LatentSummary:
    """Fit `template`'s model to `train` with one Gibbs chain of `draws` draws after warm-up.

    The fit is judged by held-out predictions, so its convergence warning is ignored.
    """
    lengths = dict.fromkeys(("warmup", "draws", "max_draws"), draws)
    model: OrdinalModel = clone(template)
    model.set_params(engine="gibbs", chains=1, random_state=seed, **lengths)
    warnings.filterwarnings("ignore", "The factor fit has not converged", ConvergenceWarning)
    return model.fit_ratings(train).summary_


def read_training_data(
    connection: DuckDBPyConnection,
    dataset: str,
    train: Ratings,
    factor_summary: LatentSummary,
    settings: EmbeddingSettings,
    seed: int = 0,
    *,
    content: Embedding | None = None,
    include_seen: bool = True,
) -> TrainingData:
    """Assemble the input of `Scorer.fit`, reading no rating outside `train`.

    Args:
        connection: The marts. It must stay open until every scorer is fitted.
        dataset: The dataset's name.
        train: The training ratings.
        factor_summary: A probit `factor` fit of `train`.
        settings: The embedding settings, with any tuned factorization.
        seed: The seed of every fit.
        content: The content embedding of `train`, if it is already computed.
        include_seen: Whether to include the unrated interactions of the users in `train`.
    """
    users, items = marts.read_seen(connection, dataset)
    mask = include_seen & (np.bincount(train.users, minlength=train.n_users) > 0)[users]
    return TrainingData(
        ratings=train,
        factor_summary=factor_summary,
        content=content or embed_content(connection, dataset, train, settings),
        catalog=ItemCatalog.from_frame(marts.read_items(connection, dataset), train),
        liked_from=marts.read_dataset(connection, dataset).liked_from,
        embed_published=partial(embed_reference, connection, dataset, train, settings, seed),
        prior_penalty=settings.prior_penalty,
        seen=(users[mask], items[mask]),
        seed=seed,
    )
