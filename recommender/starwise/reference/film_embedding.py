"""The article's film embedding: PCA of the tag genome, or of user tags and genres without one."""

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.embeddings.components import (
    TagSpace,
    cap_dimensions,
    fit_principal_components,
    select_fitted_items,
)
from starwise.embeddings.settings import EmbeddingSettings
from starwise.embeddings.tags import Tags, merge_tags


def has_enough_coverage(genome: Tags, n_ratings: Ints, settings: EmbeddingSettings) -> bool:
    """Return whether `genome` has `settings.min_fitted_items` films, or half as many as are rated.

    A smaller genome would leave most rated films without a vector.
    """
    min_films = min(settings.min_fitted_items, np.count_nonzero(n_ratings) / 2)
    return bool(genome.has_tags.sum() >= max(min_films, 1))


def merge_film_tags(genres: Tags, user_tags: Tags, settings: EmbeddingSettings) -> Tags:
    """Return `log2(1 + count)` for the `settings.max_tags` most used genres and user tags."""
    tags = merge_tags([genres, user_tags])
    tags.table.data[:] = np.log2(1 + tags.table.data)
    return tags.select_most_common(settings.max_tags, min_items=2)


def fit_film_space(
    tags: Tags, n_ratings: Ints, method: str, settings: EmbeddingSettings
) -> TagSpace:
    """Fit components to the `tags` of films whose `n_ratings` reach `settings.film_min_ratings`."""

    def get_dense_rows(items: Ints) -> Floats:
        return np.asarray(tags.get_rows(items).toarray())

    is_popular = n_ratings >= settings.film_min_ratings
    fitted = select_fitted_items(tags.has_tags, is_popular, n_ratings, settings)
    dimensions = cap_dimensions(settings.film_dimensions, len(fitted), settings)
    components = fit_principal_components(get_dense_rows(fitted), dimensions)
    return TagSpace(components, get_dense_rows, tags.names, tags.has_tags, method)
