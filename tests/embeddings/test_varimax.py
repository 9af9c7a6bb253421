from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import ortho_group
from sklearn.decomposition import PCA, FactorAnalysis

from starwise.embeddings.components import fit_principal_components, select_fitted_items
from starwise.embeddings.settings import EmbeddingSettings
from starwise.embeddings.varimax import compute_canonical_permutation, compute_varimax_rotation


def generate_loadings(seed, n_tags=40, size=4):
    rng = np.random.default_rng(seed)
    loadings = rng.normal(0, 0.1, (n_tags, size))
    loadings[np.arange(n_tags), np.arange(n_tags) % size] += rng.uniform(0.5, 1.5, n_tags)
    return loadings


def generate_matrix(seed, n_items=300):
    rng = np.random.default_rng(seed)
    return rng.exponential(size=(n_items, 4)) @ generate_loadings(seed).T + rng.normal(
        0, 0.2, (n_items, 40)
    )


def canonicalize(loadings):
    return loadings @ compute_canonical_permutation(loadings)


def rotate_loadings(loadings):
    return canonicalize(loadings @ compute_varimax_rotation(loadings, tolerance=1e-13))


def apply_planar_rotations(loadings):
    """Apply the 1958 algorithm: repeatedly rotate each pair of columns by its optimal angle."""
    loadings, n = loadings.copy(), len(loadings)
    for _ in range(100):
        for pair in map(list, combinations(range(loadings.shape[1]), 2)):
            squares = (loadings[:, pair] @ [1, 1j]) ** 2
            angle = np.angle((squares**2).sum() - squares.sum() ** 2 / n) / 4
            cos, sin = np.cos(angle), np.sin(angle)
            loadings[:, pair] = loadings[:, pair] @ [[cos, -sin], [sin, cos]]
    return loadings


@pytest.mark.parametrize("seed", range(3))
def test_matches_kaisers_algorithm(seed):
    mixed = generate_loadings(seed) @ ortho_group.rvs(4, random_state=seed)
    np.testing.assert_allclose(
        rotate_loadings(mixed), canonicalize(apply_planar_rotations(mixed)), atol=1e-5
    )


def test_matches_scikit_learn():
    unrotated, expected = (
        FactorAnalysis(4, rotation=rotation, tol=1e-6).fit(generate_matrix(0)).components_.T
        for rotation in (None, "varimax")
    )
    np.testing.assert_allclose(rotate_loadings(unrotated), canonicalize(expected), atol=2e-3)


@given(st.integers(0, 1000))
def test_signs_and_order_do_not_depend_on_the_start(seed):
    loadings = generate_loadings(0)
    mixed = loadings @ ortho_group.rvs(4, random_state=seed)
    np.testing.assert_allclose(rotate_loadings(mixed), rotate_loadings(loadings), atol=1e-4)


@given(st.integers(0, 1000), st.integers(1, 6))
def test_rotation_is_orthogonal_and_never_worse(seed, size):
    loadings = np.random.default_rng(seed).normal(size=(12, size))
    rotation = compute_varimax_rotation(loadings)
    np.testing.assert_allclose(rotation.T @ rotation, np.eye(size), atol=1e-10)
    assert ((loadings @ rotation) ** 2).var(axis=0).sum() >= (loadings**2).var(axis=0).sum() - 1e-9


@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
def test_components_match_scikit_learn(to_matrix):
    table = generate_matrix(1)
    actual, expected = fit_principal_components(to_matrix(table), 4), PCA(4).fit(table)
    np.testing.assert_allclose(np.abs(expected.components_ @ actual.axes), np.eye(4), atol=1e-8)
    np.testing.assert_allclose(actual.sds**2, expected.explained_variance_ * 299 / 300)


def test_a_weight_counts_as_repeated_rows():
    table, repeats = generate_matrix(2), np.arange(300) % 3 + 1
    weighted = fit_principal_components(table, 4, repeats)
    repeated = fit_principal_components(np.repeat(table, repeats, axis=0), 4)
    np.testing.assert_allclose(weighted.sds, repeated.sds)


def test_rotated_scores_are_uncorrelated():
    table = generate_matrix(3)
    _, weights = fit_principal_components(table, 4).rotate_varimax(4)
    np.testing.assert_allclose(np.cov((table @ weights).T, ddof=0), np.eye(4), atol=1e-8)


def test_rounding_noise_is_not_a_component():
    one_hot = np.eye(5, dtype=np.float32)[np.arange(1000) % 5]
    assert len(fit_principal_components(one_hot, 5).sds) == 4
    assert len(fit_principal_components(np.full((1000, 5), 0.3, np.float32), 5).sds) == 0


@pytest.mark.parametrize(
    ("min_items", "max_items", "expected"),
    [(1, 9, [0, 2]), (3, 9, [0, 2, 4]), (9, 9, [0, 1, 2, 3, 4]), (1, 1, [2])],
)
def test_popular_items_are_extended_with_most_rated(min_items, max_items, expected):
    n_ratings = np.arange(6)
    popular = np.array([1, 0, 1, 0, 0, 1], bool)
    settings = EmbeddingSettings(min_fitted_items=min_items, max_fitted_items=max_items)
    assert select_fitted_items(n_ratings < 5, popular, n_ratings, settings).tolist() == expected
