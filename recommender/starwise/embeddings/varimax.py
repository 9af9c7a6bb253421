"""Varimax rotation (Kaiser, 1958). scikit-learn offers it only inside `FactorAnalysis`."""

import numpy as np

from starwise.core.arrays import Floats


def compute_varimax_rotation(
    loadings: Floats, tolerance: float = 1e-6, max_steps: int = 500
) -> Floats:
    """Return the orthogonal R that maximizes the column variances of `(loadings @ R) ** 2`.

    Iteration stops after `max_steps`, or when the relative gain is below `tolerance`. There is no
    Kaiser normalization of the rows, which would weight a rare tag like a common one.
    """
    rotation = np.eye(loadings.shape[1])
    objective = 0.0
    for _ in range(max_steps):
        rotated = loadings @ rotation.astype(loadings.dtype)
        gradient = rotated * rotated
        gradient -= gradient.mean(axis=0)
        gradient *= rotated
        left, singular_values, right = np.linalg.svd((loadings.T @ gradient).astype(np.float64))
        if singular_values.sum() <= objective * (1 + tolerance):
            break
        rotation, objective = left @ right, singular_values.sum()
    return rotation


def compute_canonical_permutation(columns: Floats) -> Floats:
    """Return the signed permutation that sorts `columns` by descending norm, with positive skew."""
    signs = np.where((columns * columns * columns).sum(axis=0) < 0, -1.0, 1.0)
    order = np.argsort(-np.square(columns).sum(axis=0), kind="stable")
    return np.diag(signs)[:, order]
