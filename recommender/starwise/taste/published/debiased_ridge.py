"""A debiased ridge regression for each of many users, in padded batches."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg, sparse

from starwise.core.arrays import Bools, Floats, Ints
from starwise.core.errors import InsufficientDataError
from starwise.data.ratings import Ratings

if TYPE_CHECKING:
    from starwise.embeddings.embedding import Embedding

_MAX_BATCH_VALUES = 1 << 18  # of the design matrices, so that a batch stays in the CPU cache


@dataclass(frozen=True)
class UserFits:
    """One row per eligible user."""

    users: Ints
    coefficients: Floats
    variances: Floats
    noise_variances: Floats
    degrees_of_freedom: Ints


def fit_users(embedding: Embedding, ratings: Ratings, penalty: float) -> UserFits:
    """Regress each eligible user's standardized ratings on `embedding`.

    A user is eligible with more ratings of items with content than dimensions, not all equal.

    Raises:
        InsufficientDataError: A user's Gram matrix is singular at this `penalty`.
    """
    if not embedding.has_content.all():
        ratings = ratings.subset(embedding.has_content[ratings.items])
    shape, n_dimensions = (ratings.n_users, ratings.n_items), embedding.vectors.shape[1]
    matrix = sparse.csr_array((ratings.levels, (ratings.users, ratings.items)), shape=shape)
    lengths = np.diff(matrix.indptr)
    vectors = np.pad(embedding.vectors.astype(np.float32), ((0, 1), (0, 0)))  # and a padding row
    coefficients, variances = np.zeros((2, ratings.n_users, n_dimensions))
    noise_variances = np.zeros(ratings.n_users)
    pending = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths > n_dimensions)]
    while len(pending):
        width = lengths[pending[0]]
        users, pending = np.split(pending, [max(_MAX_BATCH_VALUES // (width * n_dimensions), 1)])
        mask = np.arange(width) < lengths[users, None]
        entries = (matrix.indptr[users, None] + np.arange(width)) * mask
        design = vectors.take(np.where(mask, matrix.indices[entries], -1), axis=0)
        targets = _standardize_rows(ratings.scale[matrix.data[entries]], mask)
        coefficients[users], inverse_diagonals, squared_errors = _fit_batch(
            design, targets, penalty
        )
        noise_variances[users] = squared_errors / (lengths[users] - n_dimensions)
        variances[users] = noise_variances[users, None] * inverse_diagonals
    users = np.flatnonzero(noise_variances > 0)
    freedom = lengths[users] - n_dimensions
    return UserFits(users, coefficients[users], variances[users], noise_variances[users], freedom)


def _standardize_rows(values: Floats, mask: Bools) -> Floats:
    """Return the z-scores of each row's masked `values`. A constant row becomes zero."""
    # Relative to the first value, a constant row has a variance of exactly 0.
    values, counts = (values - values[:, :1]) * mask, mask.sum(axis=1, keepdims=True)
    centered = (values - values.sum(axis=1, keepdims=True) / counts) * mask
    sds = np.sqrt(np.vecdot(centered, centered)[:, None] / counts)
    return np.asarray(centered / np.where(sds > 0, sds, 1), np.float32)


def _fit_batch(design: Floats, targets: Floats, penalty: float) -> tuple[Floats, Floats, Floats]:
    """Return the coefficients, the diagonal of (X'X + penalty I)^-1 and the squared error."""
    gram = design.mT @ design + np.float32(penalty) * np.eye(design.shape[2], dtype=np.float32)
    try:
        inverse = linalg.inv(gram, assume_a="pos", check_finite=False)
    except linalg.LinAlgError:
        raise InsufficientDataError(
            f"A user's ridge regression is singular at prior_penalty={penalty:g}: increase it."
        ) from None
    ridge = np.matvec(inverse, np.vecmat(targets, design))
    coefficients = ridge + penalty * np.matvec(inverse, ridge)
    residuals = targets - np.matvec(design, coefficients)
    return coefficients, np.diagonal(inverse, axis1=1, axis2=2), np.vecdot(residuals, residuals)
