"""The sampler's derivatives and linear algebra, against direct reference implementations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats

from starwise.ordinal.gibbs import cutpoints, factors, latent_kernels, population_update
from starwise.ordinal.gibbs.hmc import compute_inverse_mass_cholesky
from starwise.ordinal.gibbs.population import NormalPopulation
from starwise.ordinal.gibbs.sharded_ratings import ShardedRatings
from starwise.ordinal.gibbs.user_likelihood import UserLikelihood, estimate_user_parameters
from starwise.ordinal.links import OUTER_BOUND
from starwise.ordinal.priors import LINKS, ModelSpecification
from starwise.ordinal.simulate import level_probabilities, simulate_ratings

RATINGS, TRUTH = simulate_ratings(70, 300, 9000, structure="factor")


@pytest.mark.parametrize("link", LINKS)
def test_user_likelihood_and_gradient_match_reference(link):
    sharded = ShardedRatings(RATINGS, ModelSpecification("response-style", link))
    parameters = estimate_user_parameters(sharded) + np.random.default_rng(0).normal(
        0, 0.2, (70, 5)
    )

    def compute_reference(parameters):
        user_cutpoints = (np.exp(parameters[:, 2:]) @ sharded.gap_offsets.T - parameters[:, :1])[
            RATINGS.users
        ]
        noise = np.exp(parameters[RATINGS.users, 1] + TRUTH.item_log_spreads[RATINGS.items])
        probabilities = level_probabilities(
            user_cutpoints, TRUTH.item_effects[RATINGS.items], noise, link
        )
        return np.bincount(RATINGS.users, np.log(probabilities[range(9000), RATINGS.levels]))

    inverse_scales, no_interactions = np.exp(-TRUTH.item_log_spreads), np.empty(0, np.float32)
    scores, gradient = UserLikelihood(sharded, TRUTH.item_effects, inverse_scales, no_interactions)(
        parameters
    )
    differences = [
        (compute_reference(parameters + step) - compute_reference(parameters - step)) / 2e-5
        for step in 1e-5 * np.eye(5)
    ]
    assert scores == pytest.approx(compute_reference(parameters), rel=1e-5)
    assert gradient == pytest.approx(np.transpose(differences), abs=2e-3)


@pytest.mark.parametrize("size", [1, 5, 16, 21])
def test_factor_draws_solve_each_regression(size):
    rng = np.random.default_rng(size)
    sharded = ShardedRatings(RATINGS, ModelSpecification("factor"))
    population = NormalPopulation(np.zeros((300, 0)), np.ones(size), np.full(size, 0.5))
    block = factors.FactorBlock(sharded, sharded.by_item, population, np.random.default_rng(1))
    user_factors = rng.normal(size=(70, size)).astype(np.float32)
    targets, weights = rng.random((2, 9000), dtype=np.float32)
    normals = np.random.default_rng(1)
    normals.standard_normal((300, size))
    normals = normals.standard_normal((300, size), dtype=np.float32)
    block.update(user_factors, targets, weights)
    for item in (0, 63, 64, 299):
        rows = sharded.items == item
        design = user_factors[sharded.users[rows]].astype(float)
        precision = 2 * np.eye(size) + design.T * weights[rows] @ design
        mean = np.linalg.solve(precision, design.T @ (weights * targets)[rows])
        noise = np.linalg.solve(np.linalg.cholesky(precision).T, normals[item])
        assert block.values[item] == pytest.approx(mean + noise, abs=1e-4)


@given(st.integers(2, 12), st.integers(0, 99))
def test_inverse_mass_cholesky_and_flow_match_scipy(size, seed):
    rng = np.random.default_rng(seed)
    matrices = rng.normal(size=(3, size, size)).astype(np.float32)
    precisions, cholesky = matrices @ matrices.mT, np.zeros((3, size, size))
    compute_inverse_mass_cholesky(precisions, np.eye(size), cholesky)
    covariances = np.linalg.inv(precisions + np.eye(size))
    assert cholesky @ cholesky.mT == pytest.approx(covariances, abs=1e-5)

    transform, deviations = rng.normal(0, 0.2, (size, size + 1)), rng.normal(size=(3, size))
    generator = np.vstack(
        [covariances[0] @ transform - np.eye(size + 1)[-1] * transform, np.zeros(size + 1)]
    )
    expected = linalg.expm(generator) @ [*deviations[0], 1]
    population_update._apply_flow(covariances.astype(np.float32), transform, deviations)
    assert deviations[0] == pytest.approx(expected[:-1], abs=1e-5)


def test_covariance_draws_are_inverse_wishart():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(8, 2)) @ [[1, 0.5], [0, 1]]
    population, draws = NormalPopulation(np.zeros((8, 0)), np.array([1.0, 2.0]), np.ones(2)), []
    for _ in range(4000):
        population.update(vectors, rng)
        draws.append(population.covariance)
    expected = stats.invwishart(12, np.diag([1, 2]) + vectors.T @ vectors).mean()
    assert np.mean(draws, axis=0) == pytest.approx(expected, abs=0.04)


def test_unbounded_latents_are_independent_normals():
    size, effects, empty = 200_001, np.zeros(1, np.float32), latent_kernels.EMPTY_FLOAT32
    intervals = latent_kernels.IntervalParameters(
        np.array([[-OUTER_BOUND, OUTER_BOUND]], np.float32), effects, effects, empty, empty
    )
    indices, levels = np.zeros(size, np.uint32), np.zeros(size, np.uint8)
    latents, mixture = np.empty(size, np.float32), np.ones((2, 1), np.float32)
    latent_kernels.draw_residuals(
        indices, indices, levels, empty, intervals, mixture, np.uint64(7), 0, latents, empty
    )
    assert stats.kstest(latents, "norm").pvalue > 0.001
    for lag in (1, 2, latent_kernels.BLOCK_SIZE // 2, latent_kernels.BLOCK_SIZE):
        assert abs(np.corrcoef(latents[:-lag], latents[lag:])[0, 1]) < 4 / np.sqrt(size)


def test_interpolated_cutpoint_likelihood_matches_exact():
    sharded = ShardedRatings(RATINGS, ModelSpecification())
    lowest, weights = cutpoints._compute_node_weights(
        TRUTH.user_effects, TRUTH.item_effects, sharded
    )
    nodes = lowest + cutpoints._NODE_SPACING * np.arange(weights.shape[1])
    means = TRUTH.user_effects[RATINGS.users] + TRUTH.item_effects[RATINGS.items]

    def compute_error(candidate):
        exact = np.log(level_probabilities(candidate, means)[range(9000), RATINGS.levels]).sum()
        return (weights.T * np.log(level_probabilities(candidate, nodes))).sum() - exact

    # Only differences matter, and this shift is several posterior sds.
    assert compute_error(TRUTH.cutpoints + 0.05) == pytest.approx(
        compute_error(TRUTH.cutpoints), abs=0.005
    )
