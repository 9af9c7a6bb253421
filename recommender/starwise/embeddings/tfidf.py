"""The default recommender's content embedding: varimax PCA of TF-IDF over item metadata."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from starwise.data.ratings import Ratings
from starwise.embeddings.components import (
    Matrix,
    PrincipalComponents,
    cap_dimensions,
    fit_principal_components,
)
from starwise.embeddings.embedding import Embedding
from starwise.embeddings.names import build_tag_names, select_name_tags
from starwise.embeddings.settings import EmbeddingSettings
from starwise.embeddings.stop_words import format_tag, is_descriptive_tag, is_genre
from starwise.embeddings.tags import Tags, merge_tags

TAG_KINDS = ("creator", "decade", "genre", "shelf", "genome", "user_tag")

_MAX_TAGS = 1500
_MIN_DOCUMENT_FREQUENCY = 3
_MIN_RELEVANCE = 0.5  # a genome scores every pair; below this a tag does not apply
_CATALOG_WEIGHTS = {"creator": 0.5, "decade": 0.15, "genre": 1.0}
_CATALOG_WEIGHT_WITH_SHELVES = 0.3  # shelves already encode genre, author and period, more finely


def fit_content_embedding(
    tags_by_kind: Mapping[str, Tags], train: Ratings, settings: EmbeddingSettings
) -> Embedding:
    """Return the varimax components of the items' TF-IDF vectors.

    An item is positive on a dimension only if it has a tag in the dimension's name. If no tag
    distinguishes the items, the result has no dimensions.

    Args:
        tags_by_kind: The tags of each of `TAG_KINDS`.
        train: Used only to weight each item in the PCA, by its number of ratings.
        settings: Gives the number of dimensions.
    """
    tags = _compute_term_frequencies(tags_by_kind)
    tags = tags.select_most_common(_MAX_TAGS, _MIN_DOCUMENT_FREQUENCY)
    items = np.flatnonzero(tags.has_tags)
    # TfidfTransformer adds 1 to the IDF, which gives weight to a tag that every item has.
    idf = np.log((1 + len(items)) / tags.items_per_tag).astype(np.float32)
    tags = Tags(_normalize_rows(tags.table @ sparse.diags_array(idf)), tags.names)
    sample_weights = np.sqrt(1.0 + np.bincount(train.items, minlength=train.n_items))[items]
    dimensions = cap_dimensions(settings.content_dimensions, len(items), settings)
    components = fit_principal_components(tags.get_rows(items), dimensions, sample_weights)
    if len(components.sds) == 0:
        vectors = np.zeros((train.n_items, 0), np.float32)
        return Embedding(vectors, (), np.zeros(train.n_items, bool), "content")
    return _embed_masked_scores(components, tags)


def _embed_masked_scores(components: PrincipalComponents, tags: Tags) -> Embedding:
    """Embed the positive component scores of items that have a tag in the dimension's name.

    A raw score also rises with loosely related tags, so an explanation based on it could be false.
    """
    loadings, weights = components.rotate_varimax()
    table = tags.table[tags.has_tags]
    name_mask = np.zeros_like(loadings)
    for dimension, column in enumerate(loadings.T):
        name_mask[select_name_tags(column, tags.names), dimension] = 1
    scores = (table @ weights - table.mean(axis=0) @ weights).clip(0) * (table @ name_mask > 0)
    names = build_tag_names(loadings, tags.names)
    return Embedding.from_scores(scores, names, tags.has_tags, "content")


def _compute_term_frequencies(tags_by_kind: Mapping[str, Tags]) -> Tags:
    """Clean and weight each kind of tag, and merge them into one matrix."""
    parts = {kind: _clean_tags(tags_by_kind[kind], kind) for kind in TAG_KINDS}
    catalog_weight = _CATALOG_WEIGHT_WITH_SHELVES if parts["shelf"].names else 1
    for kind, weight in _CATALOG_WEIGHTS.items():
        table = parts[kind].table * np.float32(catalog_weight * weight)
        parts[kind] = Tags(table, parts[kind].names)
    return merge_tags(list(parts.values()))


def _clean_tags(tags: Tags, kind: str) -> Tags:
    """Drop stop words, damp the values and normalize the rows. Creators and decades need none."""
    if kind in ("creator", "decade"):
        return tags
    is_descriptive = is_genre if kind == "genre" else is_descriptive_tag
    tags = tags.select(np.array([is_descriptive(name) for name in tags.names], bool))
    values = tags.table.data
    values[:] = values * (values >= _MIN_RELEVANCE) if kind == "genome" else np.sqrt(values)
    tags.table.eliminate_zeros()
    return Tags(_normalize_rows(tags.table), [format_tag(name) for name in tags.names])


def _normalize_rows(matrix: Matrix) -> Matrix:
    # scikit-learn's `normalize` rounds differently in float32. Varimax amplifies that to 0.012 sd
    # on MovieLens, which would change the recommendations for a given seed.
    norms = np.sqrt((matrix * matrix).sum(axis=1))
    return sparse.diags_array(1 / np.maximum(norms, 1e-12)) @ matrix
