"""Implicit-feedback features: which user rated which item, regardless of the rating.

Users choose items by preference, so this is evidence about users and items with few ratings.
"""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from starwise.core.arrays import Floats
from starwise.data.ratings import Ratings

_MAX_COMPONENTS = 32
_MIN_ROWS_PER_FEATURE = 20


def compute_implicit_features(ratings: Ratings) -> tuple[Floats, Floats, Floats]:
    """Return users x features, items x features, and the features of a cold-start item.

    They are the log rating count and the leading singular vectors of the binary interaction matrix,
    made orthogonal, with a mean of zero and a mean square of one. `ratings` must be compact.
    """
    user_counts = np.bincount(ratings.users, minlength=ratings.n_users)
    item_counts = np.bincount(ratings.items, minlength=ratings.n_items)
    user_scales = user_counts.astype(np.float32) ** -0.5
    item_scales = item_counts.astype(np.float32) ** -0.25
    entries = user_scales[ratings.users] * item_scales[ratings.items]
    interactions = sparse.csr_array((entries, (ratings.users, ratings.items)))
    rank = min(_MAX_COMPONENTS, *interactions.shape)
    user_vectors, _, item_vectors = randomized_svd(interactions, rank, n_iter=3, random_state=0)
    users, _ = _orthonormalize(np.column_stack([np.log1p(user_counts), user_vectors]))
    scaled_item_vectors = item_vectors.T * (item_counts**-0.5)[:, None]
    items, new_item = _orthonormalize(np.column_stack([np.log1p(item_counts), scaled_item_vectors]))
    return users, items, new_item


def _orthonormalize(features: Floats) -> tuple[Floats, Floats]:
    """Return the standardized features, and those of a cold-start row."""
    features = features[:, : len(features) // _MIN_ROWS_PER_FEATURE]
    centered = features - features.mean(axis=0)
    independent = np.abs(np.diag(np.linalg.qr(centered).R)) > 1e-5
    centered = centered[:, independent]
    transform = np.linalg.inv(np.linalg.qr(centered).R) * np.sqrt(len(features))
    standardized = (centered @ transform).astype(np.float32)
    # A cold-start row gets the lowest rating count, and the mean of every other feature.
    cold_start = np.zeros(standardized.shape[1], np.float32)
    if independent[:1].any():
        cold_start[0] = standardized[features[:, 0].argmin(), 0]
    return standardized, cold_start
