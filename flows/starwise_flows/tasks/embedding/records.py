"""Write embeddings and the article's prior as model files, result tables and MLflow runs."""

from dataclasses import asdict
from typing import TypedDict

import numpy as np
import pandas as pd

from starwise.data.ratings import Ratings
from starwise.embeddings.embedding import Embedding
from starwise.embeddings.settings import EmbeddingSettings
from starwise.reference.embeddings import ReferenceEmbeddings
from starwise.taste.published.prior import PublishedPrior, fit_prior
from starwise.warehouse.model_files import ModelFiles
from starwise_flows import tracking
from starwise_flows.context import RunContext
from starwise_flows.tasks.definition import pipeline_task, skip_on_insufficient_data

_TOP_TITLE_COUNT = 5
_PICK_COUNT = 20


class EmbeddingSummary(TypedDict, total=False):
    """The stage's result. The keys are stored in the run record and name MLflow metrics."""

    content_dimensions: int
    method: str  # this and the rest describe the reference embedding, if there is one
    dimensions: int
    n_items: int


def record_content_embedding(
    build: RunContext, embedding: Embedding, items: pd.DataFrame
) -> EmbeddingSummary:
    """Save `embedding` as `content.npz` and, if it has dimensions, write its tables."""
    embedding.save(ModelFiles(build.models).content)
    if embedding.dimensions:
        dimensions = _build_dimension_table(embedding, items)
        build.write_table("item_content", _build_vector_table(embedding, items))
        build.write_table("content_dimensions", dimensions)
        with tracking.start_child_run(build, "content embedding") as run:
            run.log_metrics(_get_size_metrics(embedding))
            run.log_table("dimensions", dimensions)
    return {"content_dimensions": embedding.dimensions}


def record_reference_embedding(
    build: RunContext,
    embeddings: ReferenceEmbeddings,
    ratings: Ratings,
    items: pd.DataFrame,
    settings: EmbeddingSettings,
) -> EmbeddingSummary:
    """Save `embeddings.full` as `embedding.npz` with its tables, and fit the article's prior."""
    embedding, path = embeddings.full, ModelFiles(build.models).embedding
    embedding.save(path)
    dimensions = _build_dimension_table(embedding, items)
    build.write_table(
        "item_embeddings", _build_vector_table(embedding, items).assign(method=embedding.method)
    )
    build.write_table("embedding_dimensions", dimensions)
    with tracking.start_child_run(build, "published embedding") as run:
        run.log_params({"method": embedding.method, **asdict(settings)})
        run.log_metrics(_get_size_metrics(embedding))
        run.log_table("dimensions", dimensions)
        run.log_file(path)
    fit_reference_prior(build, embeddings, ratings, items, settings.prior_penalty)
    n_items = int(embedding.has_content.sum())
    return {"method": embedding.method, "dimensions": embedding.dimensions, "n_items": n_items}


@pipeline_task("published prior")
def fit_reference_prior(
    build: RunContext,
    embeddings: ReferenceEmbeddings,
    ratings: Ratings,
    items: pd.DataFrame,
    penalty: float,
) -> None:
    """Fit the article's prior with the ridge `penalty`, and write its tables."""
    with skip_on_insufficient_data(build, "published prior"):
        _record_prior(build, fit_prior(embeddings.for_prior, ratings, penalty), embeddings, items)


def _record_prior(
    build: RunContext, prior: PublishedPrior, embeddings: ReferenceEmbeddings, items: pd.DataFrame
) -> None:
    embedding = embeddings.for_prior
    is_reduced = embedding.dimensions < embeddings.full.dimensions
    means = _build_name_table(embedding).assign(
        mean=prior.mean, sd=prior.sd, n_users=prior.n_users, is_reduced=is_reduced
    )
    tables = {
        "published_prior": means,
        "published_prior_correlations": _build_correlation_table(prior, embedding),
        "published_prior_picks": _build_pick_table(prior, embedding, items),
    }
    with tracking.start_child_run(build, "published prior") as run:
        run.log_params({"dimensions": embedding.dimensions, "is_reduced": is_reduced})
        run.log_metrics({"n_users": prior.n_users, "noise_variance": prior.noise_variance})
        for name, table in tables.items():
            build.write_table(name, table)
            run.log_table(name, table)


def _get_size_metrics(embedding: Embedding) -> dict[str, int]:
    return {"dimensions": embedding.dimensions, "n_items": int(embedding.has_content.sum())}


def _build_vector_table(embedding: Embedding, items: pd.DataFrame) -> pd.DataFrame:
    rows = embedding.has_content
    return items.loc[rows, ["item_id"]].assign(vector=list(embedding.vectors[rows]))


def _build_name_table(embedding: Embedding) -> pd.DataFrame:
    numbers = np.arange(1, embedding.dimensions + 1)
    return pd.DataFrame({"dimension": numbers, "name": embedding.names})


def _select_candidates(embedding: Embedding, items: pd.DataFrame) -> pd.DataFrame:
    """Return the non-adult `items` that have a vector, indexed by item index."""
    is_adult = items["is_adult"].fillna(False).to_numpy(bool)
    return items.reset_index(drop=True)[embedding.has_content & ~is_adult]


def _build_dimension_table(embedding: Embedding, items: pd.DataFrame) -> pd.DataFrame:
    candidates = _select_candidates(embedding, items)
    highest = np.argsort(-embedding.vectors[candidates.index], axis=0, kind="stable")[
        :_TOP_TITLE_COUNT
    ]
    return _build_name_table(embedding).assign(
        top_titles=candidates["title"].to_numpy()[highest.T].tolist()
    )


def _build_correlation_table(prior: PublishedPrior, embedding: Embedding) -> pd.DataFrame:
    first, second = np.triu_indices(embedding.dimensions, 1)
    names = np.array(embedding.names)
    return pd.DataFrame(
        {
            "dimension": first + 1,
            "other_dimension": second + 1,
            "name": names[first],
            "other_name": names[second],
            "correlation": prior.correlation[first, second],
        }
    )


def _build_pick_table(
    prior: PublishedPrior, embedding: Embedding, items: pd.DataFrame
) -> pd.DataFrame:
    candidates = _select_candidates(embedding, items)[["item_id", "title"]]
    scores = embedding.vectors[candidates.index] @ prior.mean
    picks = candidates.assign(score=scores).nlargest(_PICK_COUNT, "score")
    return picks.assign(position=np.arange(1, len(picks) + 1))
