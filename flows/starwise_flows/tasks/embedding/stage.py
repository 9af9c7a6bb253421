"""Embed a dataset's items: by content for the default recommender, and as the article does."""

from starwise.core import progress
from starwise.embeddings.settings import EmbeddingSettings
from starwise.reference.embeddings import fit_factor_embedding
from starwise.warehouse import marts
from starwise.warehouse.content_embedding import embed_content
from starwise.warehouse.embedding_queries import read_titles
from starwise.warehouse.reference_embedding import embed_tags
from starwise_flows.context import RunContext
from starwise_flows.tasks.definition import pipeline_task, skip_on_insufficient_data
from starwise_flows.tasks.embedding.records import (
    EmbeddingSummary,
    record_content_embedding,
    record_reference_embedding,
)
from starwise_flows.tasks.embedding.tuning import tune_settings


def embed_items(build: RunContext, settings: EmbeddingSettings) -> EmbeddingSummary:
    """Write `content.npz`, `embedding.npz` if a reference recipe applies, and their tables."""
    with progress.track_step("Embedding items"):
        content = embed_by_content(build, settings)
        if not (reference := embed_by_tags(build, settings)):
            tuned = tune_settings(build, settings)
            reference = embed_by_ratings(build, tuned, return_state=True).result()
    return content | reference


@pipeline_task("content dimensions")
def embed_by_content(build: RunContext, settings: EmbeddingSettings) -> EmbeddingSummary:
    """Fit and record the content embedding."""
    with build.connect() as connection:
        ratings = marts.read_ratings(connection, build.dataset)
        embedding = embed_content(connection, build.dataset, ratings, settings)
        return record_content_embedding(
            build, embedding, marts.read_items(connection, build.dataset)
        )


@pipeline_task("embedding from tags")
def embed_by_tags(build: RunContext, settings: EmbeddingSettings) -> EmbeddingSummary:
    """Fit and record the reference embedding of tags. The result is empty without usable tags."""
    with build.connect() as connection:
        ratings = marts.read_ratings(connection, build.dataset)
        embeddings = embed_tags(connection, build.dataset, ratings, settings)
        if embeddings is None:
            return {}
        items = marts.read_items(connection, build.dataset)
    return record_reference_embedding(build, embeddings, ratings, items, settings)


@pipeline_task("embedding from ratings")
def embed_by_ratings(build: RunContext, settings: EmbeddingSettings) -> EmbeddingSummary:
    """Fit and record the factorization embedding. The result is empty if it was skipped."""
    with (
        skip_on_insufficient_data(build, "published embedding"),
        build.connect() as connection,
    ):
        ratings = marts.read_ratings(connection, build.dataset)
        embeddings = fit_factor_embedding(
            ratings, read_titles(connection, build.dataset), settings, build.seed
        )
        items = marts.read_items(connection, build.dataset)
        return record_reference_embedding(build, embeddings, ratings, items, settings)
    return {}
