"""Joint HMC update of the population mean and covariance of the user parameters.

In the centered parameterization, the user parameters constrain both far more tightly than the
ratings do, above all at rarely used levels. This update is partially non-centered: while the
population mean shifts, each user's deviation x follows the flow `dx/dt = W @ (A x + shift) -
shift`. The user's non-centering weights W are the identity if their ratings are uninformative and
zero if the ratings determine x, so neither light nor heavy raters slow the mixing. The covariance
is integrated out, and HMC samples A, the shift and the style scale.
"""

import numpy as np

from starwise.core.arrays import Floats
from starwise.core.jit import kernel
from starwise.ordinal.gibbs.hmc import HmcSampler
from starwise.ordinal.gibbs.population import UserPopulation
from starwise.ordinal.gibbs.user_likelihood import (
    EFFECT,
    LOG_GAPS,
    LOG_SPREAD,
    UserLikelihood,
    backpropagate_cutpoints,
    compute_cutpoints,
)
from starwise.ordinal.priors import CUTPOINT_SD, EXTRA_DF, MIN_STYLE_SCALE, STYLE_SCALE_PRIOR

_MAX_SERIES_TERMS = 40
_USER_BATCH_SIZE = 4096


class PopulationUpdate:
    """The update of `population`; `center` is the index of the center cutpoint.

    An HMC position is the (K, K + 1) matrix [A | shift] in row-major order, followed by the log
    multiplier of the style scale's excess over its lower bound.
    """

    def __init__(self, population: UserPopulation, center: int) -> None:
        size = len(population.covariance)
        self._population, self._center = population, center
        self._hmc = HmcSampler(1, size * (size + 1) + 1, n_leapfrog_steps=4)

    def set_mass_matrix(
        self, population_mean: Floats, user_parameters: Floats, curvatures: Floats
    ) -> None:
        """Set the non-centering weights and the mass matrix. Any choice keeps the posterior exact.

        Args:
            population_mean: Shape (K,).
            user_parameters: Shape (n_users, K).
            curvatures: Positive semidefinite negative Hessians of the users' log likelihoods, shape
                (n_users, K, K).
        """
        population = self._population
        size, precision = len(population_mean), population.precision
        weights = np.linalg.solve(curvatures + precision, precision)
        self._noncentering_weights = weights.astype(np.float32)
        self._total_weights = self._noncentering_weights.sum(axis=0, dtype=float)
        deviations = user_parameters - population_mean - population.means
        regressors = np.column_stack([deviations, np.ones(len(deviations))])
        likelihood_precision = np.zeros((size, size, size + 1, size + 1))
        for start in range(0, len(user_parameters), _USER_BATCH_SIZE):
            batch = slice(start, start + _USER_BATCH_SIZE)
            marginal_precision = precision - precision @ self._noncentering_weights[batch]
            outer_products = regressors[batch, :, None] * regressors[batch, None]
            likelihood_precision += np.tensordot(marginal_precision, outer_products, (0, 0))
        jacobian = np.array(
            [
                backpropagate_cutpoints(population_mean, basis, self._center)
                for basis in np.eye(size - 1)
            ]
        )
        mean_precision = jacobian.T @ jacobian / CUTPOINT_SD**2 + np.eye(size)
        likelihood_precision[:, :, size, size] += mean_precision

        # The prior penalizes A, except along the direction in which the style scale grows too.
        width = size * (size + 1)
        scale_direction = (
            np.eye(size, size + 1) * (1 - MIN_STYLE_SCALE / population.style_scale) / 2
        )
        scale_direction[EFFECT] = 0
        projection = np.column_stack([np.eye(width), -scale_direction.ravel()])
        prior_precision = np.kron(precision, np.pad(population.covariance, (0, 1)))
        mass_matrix = 1.5 * (size + EXTRA_DF) * projection.T @ prior_precision @ projection
        mass_matrix[:-1, :-1] += likelihood_precision.transpose(0, 2, 1, 3).reshape(width, width)
        mass_matrix[-1, -1] += 2
        # The population mean's log spread is fixed at zero.
        free = np.ix_(*[np.arange(len(mass_matrix)) != LOG_SPREAD * (size + 1) + size] * 2)
        cholesky = np.linalg.cholesky(mass_matrix[free])
        self._hmc.inverse_mass_cholesky[0][free] = np.linalg.inv(cholesky).T

    def update(
        self,
        population_mean: Floats,
        user_parameters: Floats,
        likelihood: UserLikelihood,
        likelihood_values: tuple[Floats, Floats],
        adapt: bool,
        rng: np.random.Generator,
    ) -> tuple[Floats, Floats]:
        """Run one HMC transition, and return the new `population_mean` and `user_parameters`.

        Args:
            population_mean: Shape (K,).
            user_parameters: Shape (n_users, K).
            likelihood: The users' likelihood given the current items.
            likelihood_values: The result of `likelihood(user_parameters)`.
            adapt: Whether to adapt the step size.
            rng: The chain's generator.
        """
        size, population = len(population_mean), self._population
        means, style_scale = population.means, population.style_scale
        deviations = user_parameters - population_mean - means
        applied_transform = np.zeros((size, size + 1))

        def compute_target(position: Floats) -> tuple[Floats, Floats]:
            transform = position[0, :-1].reshape(applied_transform.shape)
            _apply_flow(self._noncentering_weights, transform - applied_transform, deviations)
            applied_transform[:] = transform
            excess = (style_scale - MIN_STYLE_SCALE) * np.exp(position[0, -1])
            population.set_style_scale(MIN_STYLE_SCALE + excess)
            shifted_mean = population_mean + transform[:, size]
            return self._compute_log_density(
                shifted_mean, deviations, transform, likelihood(deviations + shifted_mean + means)
            )

        start = self._compute_log_density(
            population_mean, deviations, applied_transform, likelihood_values
        )
        origin = np.zeros((1, applied_transform.size + 1))
        if not self._hmc.propose(compute_target, origin, start, adapt, rng)[1][0]:
            population.set_style_scale(style_scale)
            return population_mean, user_parameters
        population_mean = population_mean + applied_transform[:, size]
        return population_mean, deviations + population_mean + means

    def _compute_log_density(
        self,
        population_mean: Floats,
        deviations: Floats,
        applied_transform: Floats,
        likelihood_values: tuple[Floats, Floats],
    ) -> tuple[Floats, Floats]:
        """Return the log density, including the flow's log Jacobian, and its gradient."""
        size, population = len(population_mean), self._population
        scatter = population.compute_prior_scatter() + deviations.T @ deviations
        scale, excess = population.style_scale, population.style_scale - MIN_STYLE_SCALE
        if not (np.abs(scatter).max() < 1e12 and excess > 0):
            return np.array([-np.inf]), np.zeros((1, applied_transform.size + 1))
        cutpoints = compute_cutpoints(population_mean, self._center)
        power, rate = population.scale_shape - 1, STYLE_SCALE_PRIOR[1]
        log_density = (
            likelihood_values[0].sum()
            - population.degrees_of_freedom / 2 * np.linalg.slogdet(scatter)[1]
            - cutpoints @ cutpoints / (2 * CUTPOINT_SD**2)
            + population_mean[LOG_GAPS].sum()
            + (power * np.log(scale) - rate * scale + np.log(excess))
            + (self._total_weights.T * applied_transform[:, :size]).sum()
        )
        scatter_gradient = -population.degrees_of_freedom * np.linalg.inv(scatter)
        prior_gradients = deviations @ scatter_gradient
        weighted_gradients = _weight_gradients(
            self._noncentering_weights, likelihood_values[1] + prior_gradients
        )
        mean_gradient = backpropagate_cutpoints(
            population_mean, -cutpoints / CUTPOINT_SD**2, self._center
        )
        mean_gradient[LOG_GAPS] += 1
        mean_gradient += np.einsum("ud->d", weighted_gradients - prior_gradients)
        transform_gradient = np.column_stack(
            [weighted_gradients.T @ deviations + self._total_weights.T, mean_gradient]
        )
        scale_gradient = 1 + excess * (power / scale - rate + scatter_gradient[1:, 1:].trace() / 2)
        return np.array([log_density]), np.append(transform_gradient, scale_gradient)[None]


@kernel
def _weight_gradients(noncentering_weights: Floats, gradients: Floats) -> Floats:
    """Return `gradients[user] @ noncentering_weights[user]` for each user, shape (n_users, K)."""
    out: Floats = np.empty_like(gradients)
    for user in range(len(out)):
        for j in range(out.shape[1]):
            total = 0.0
            for i in range(out.shape[1]):
                total += noncentering_weights[user, i, j] * gradients[user, i]
            out[user, j] = total
    return out


@kernel
def _apply_flow(noncentering_weights: Floats, transform: Floats, deviations: Floats) -> None:
    """Advance `deviations` in place along the flow of `transform`, [A | shift], for unit time.

    The matrix exponential's series is summed to convergence, so `-transform` inverts the flow.
    """
    size = len(transform)
    term, transformed = np.empty(size), np.empty(size)
    for user in range(len(deviations)):
        for i in range(size):
            term[i] = deviations[user, i]
        for order in range(1, _MAX_SERIES_TERMS):
            for i in range(size):
                total = transform[i, size] if order == 1 else 0.0
                for j in range(size):
                    total += transform[i, j] * term[j]
                transformed[i] = total / order
            largest = 0.0
            for i in range(size):
                total = -transform[i, size] if order == 1 else 0.0
                for j in range(size):
                    total += noncentering_weights[user, i, j] * transformed[j]
                term[i] = total
                deviations[user, i] += total
                largest = max(largest, abs(total))
            if largest < 1e-6:
                break
