"""Gibbs updates of the factors: one Bayesian linear regression per user or item."""

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.core.jit import inline_kernel, kernel
from starwise.ordinal.gibbs.population import NormalPopulation, draw_normal
from starwise.ordinal.gibbs.sharded_ratings import RatingGroups, ShardedRatings

_CHUNK_SIZE = 256  # ratings per matrix product; small enough for BLAS's fast path
_LANE_COUNT = 64  # regressions solved at once, so that the Cholesky loops vectorize


class FactorBlock:
    """The factors of all users or of all items, as `groups` selects, with prior `population`.

    Attributes:
        values: Float32, shape (n, F).
    """

    def __init__(
        self,
        ratings: ShardedRatings,
        groups: RatingGroups,
        population: NormalPopulation,
        rng: np.random.Generator,
    ) -> None:
        self._ratings, self._groups, self._rng = ratings, groups, rng
        self.population = population
        initial_values = (
            rng.standard_normal(population.means.shape) * population.covariance.diagonal() ** 0.5
        )
        self.values: Floats = initial_values.astype(np.float32)

    def update(self, other_factors: Floats, targets: Floats, weights: Floats) -> None:
        """Redraw `values`, then their population.

        Args:
            other_factors: The other side's factors, shape (n_other, F).
            targets: Each latent minus its additive effects, shape (n_ratings,).
            weights: The precision of each target.
        """
        groups = self._groups
        precision = self.population.precision.astype(np.float32)
        precision_weighted_means = self.population.means @ precision
        self._rng.standard_normal(dtype=np.float32, out=self.values)
        self._ratings.map_shards(
            lambda shard: _draw_regressions(
                groups.starts[shard.start : shard.stop + 1],
                groups.rows,
                groups.column_indices,
                other_factors,
                targets,
                weights,
                precision,
                precision_weighted_means[shard],
                self.values[shard],
            ),
            groups.shards,
        )
        self.population.update(self.values, self._rng)

    def rescale(self, scale_factor: float) -> None:
        """Multiply `values` and their population by `scale_factor`."""
        self.values *= scale_factor
        self.population.rescale(slice(None), scale_factor)

    def shift_mean(
        self, other_factors: Floats, effect_precision: float, negative_effect_gradients: Floats
    ) -> Floats:
        """Add one drawn vector to all `values`, offset by the other side's effects.

        Args:
            other_factors: The other side's factors, shape (n_other, F).
            effect_precision: The prior precision of the other side's effects.
            negative_effect_gradients: Minus the gradient of their log prior, shape (n_other,).

        Returns:
            What the caller must subtract from those effects to leave the likelihood unchanged.
        """
        prior = self.population.precision
        precision = len(self.values) * prior + effect_precision * (other_factors.T @ other_factors)
        gradient = negative_effect_gradients.astype(np.float32) @ other_factors
        gradient = gradient - prior @ np.einsum("ef->f", self.values)
        shift = draw_normal(precision, gradient, self._rng).astype(np.float32)
        self.values += shift
        return np.asarray(other_factors @ shift)


@kernel
def compute_interactions(
    users: Ints, items: Ints, user_factors: Floats, item_factors: Floats, out: Floats
) -> None:
    """Write each rating's dot product of user and item factors to `out`."""
    for n in range(len(users)):
        total = np.float32(0)
        for factor in range(user_factors.shape[1]):
            total += user_factors[users[n], factor] * item_factors[items[n], factor]
        out[n] = total


@kernel
def sum_interaction_moments(
    interactions: Floats, targets: Floats, weights: Floats
) -> tuple[float, float]:
    """Return the weighted sums of `interactions` squared, and times `targets`."""
    square_sum = cross_products = 0.0
    for n in range(len(interactions)):
        square_sum += weights[n] * interactions[n] * interactions[n]
        cross_products += weights[n] * interactions[n] * targets[n]
    return square_sum, cross_products


@kernel
def _draw_regressions(
    starts: Ints,
    rows: Ints,
    column_indices: Ints,
    other_factors: Floats,
    targets: Floats,
    weights: Floats,
    precision: Floats,
    precision_weighted_means: Floats,
    values: Floats,
) -> None:
    """Replace the standard normals in `values` with a draw from each row's conditional."""
    size = values.shape[1]
    design = np.empty((_CHUNK_SIZE, size), np.float32)
    weighted = np.empty((_CHUNK_SIZE, size + 1), np.float32)
    products = np.empty((size + 1, size), np.float32)
    # The last row of each system is its right-hand side.
    systems = np.empty((size + 1, size, _LANE_COUNT), np.float32)
    draws = np.zeros((size, _LANE_COUNT), np.float32)
    for first in range(0, len(values), _LANE_COUNT):
        n_lanes = min(_LANE_COUNT, len(values) - first)
        for row in range(size):
            for column in range(row + 1):
                systems[row, column, :] = precision[row, column]
        for lane in range(n_lanes):
            group = first + lane
            for column in range(size):
                systems[size, column, lane] = precision_weighted_means[group, column]
                draws[column, lane] = values[group, column]
            for start in range(starts[group], starts[group + 1], _CHUNK_SIZE):
                chunk = slice(start, min(start + _CHUNK_SIZE, starts[group + 1]))
                chunk_rows, chunk_columns = rows[chunk], column_indices[chunk]
                for n in range(len(chunk_rows)):
                    weight, other = weights[chunk_rows[n]], chunk_columns[n]
                    for column in range(size):
                        design[n, column] = other_factors[other, column]
                        weighted[n, column] = weight * other_factors[other, column]
                    weighted[n, size] = weight * targets[chunk_rows[n]]
                np.dot(weighted[: len(chunk_rows)].T, design[: len(chunk_rows)], products)
                for row in range(size + 1):
                    for column in range(min(row + 1, size)):
                        systems[row, column, lane] += products[row, column]
        _solve_cholesky(systems, draws, n_lanes)
        for lane in range(n_lanes):
            for column in range(size):
                values[first + lane, column] = draws[column, lane]


@inline_kernel
def _solve_cholesky(systems: Floats, draws: Floats, n_lanes: int) -> None:
    """Factor each system as L L', and replace its normals z by inverse(L') (inverse(L) b + z)."""
    size = len(draws)
    totals = np.empty(_LANE_COUNT, np.float32)
    for column in range(size):
        for row in range(column, size + 1):
            for lane in range(n_lanes):
                totals[lane] = systems[row, column, lane]
            for earlier in range(column):
                for lane in range(n_lanes):
                    totals[lane] -= systems[row, earlier, lane] * systems[column, earlier, lane]
            if row == column:  # the diagonal holds reciprocals
                for lane in range(n_lanes):
                    pivot = max(totals[lane], np.float32(1e-6))
                    systems[row, row, lane] = np.float32(1) / np.sqrt(pivot)
            else:
                for lane in range(n_lanes):
                    systems[row, column, lane] = totals[lane] * systems[column, column, lane]
    for column in range(size - 1, -1, -1):
        for lane in range(n_lanes):
            totals[lane] = systems[size, column, lane] + draws[column, lane]
        for later in range(column + 1, size):
            for lane in range(n_lanes):
                totals[lane] -= systems[later, column, lane] * draws[later, lane]
        for lane in range(n_lanes):
            draws[column, lane] = totals[lane] * systems[column, column, lane]
