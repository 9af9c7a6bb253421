"""The content embedding of a dataset in the marts."""

from duckdb import DuckDBPyConnection

from starwise.data.ratings import Ratings
from starwise.embeddings.embedding import Embedding
from starwise.embeddings.settings import EmbeddingSettings
from starwise.embeddings.tfidf import TAG_KINDS, fit_content_embedding
from starwise.warehouse.embedding_queries import read_tags


def embed_content(
    connection: DuckDBPyConnection, dataset: str, train: Ratings, settings: EmbeddingSettings
) -> Embedding:
    """Read the tags of `dataset`, and return their `fit_content_embedding`."""
    tags_by_kind = {kind: read_tags(connection, dataset, kind, train.n_items) for kind in TAG_KINDS}
    return fit_content_embedding(tags_by_kind, train, settings)
