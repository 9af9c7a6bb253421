"""HMC updates of each user's effect, spread and cutpoints, and of their population."""

from itertools import cycle

import numpy as np

from starwise.core.arrays import Floats
from starwise.ordinal.gibbs.hmc import HmcSampler, compute_inverse_mass_cholesky
from starwise.ordinal.gibbs.population import UserPopulation
from starwise.ordinal.gibbs.population_update import PopulationUpdate
from starwise.ordinal.gibbs.sharded_ratings import ShardedRatings
from starwise.ordinal.gibbs.user_likelihood import (
    LOG_SPREAD,
    UserLikelihood,
    compute_cutpoints,
    estimate_user_parameters,
)

# Mass matrix adaptation, in warm-up sweeps. Curvature is averaged over draws: at a level that a
# user never gave, it is zero at their posterior mean and large in draws that widen that level.
_CURVATURE_INTERVAL = 4
_MASS_MATRIX_SWEEPS = {8, 20, 40, 72, 120, 200, 400, 800}


class UserParameterBlock:
    """The user parameters of one chain, as `user_likelihood` defines them.

    Attributes:
        parameters: Shape (n_users, K).
        population_mean: Shape (K,). Its log spread is fixed at zero.
        population: The prior of `parameters - population_mean`.
    """

    def __init__(self, ratings: ShardedRatings, rng: np.random.Generator) -> None:
        self._center, self._rng = ratings.center, rng
        size = len(ratings.level_counts)
        self.parameters = estimate_user_parameters(ratings)
        jitter = rng.normal(0, 0.03, (ratings.n_users, size)) + rng.normal(0, 0.03, size)
        self.parameters += jitter
        self.population_mean = self.parameters.mean(axis=0)
        self.population_mean[LOG_SPREAD] = 0
        variances = self.parameters.var(axis=0) + 0.02
        self.population = UserPopulation(ratings.user_features, variances)
        self._hmc = HmcSampler(ratings.n_users, size, n_leapfrog_steps=3)
        self._population_update = PopulationUpdate(self.population, ratings.center)
        # Factors mix slowest, and this update costs a fifth of a sweep: run it every fourth.
        self._population_schedule = cycle([True] + [False] * 3 * ratings.specification.has_factors)
        self._curvatures: Floats = np.empty(0)
        self._averaged_curvatures: Floats = np.empty(0)

    def compute_population_cutpoints(self) -> Floats:
        """Return the cutpoints of the population mean, shape (K - 1,)."""
        return compute_cutpoints(self.population_mean, self._center)

    def compute_deviations(self) -> Floats:
        """Return the user parameters minus their prior means, shape (n_users, K)."""
        return np.asarray(self.parameters - self.population_mean - self.population.means)

    def update(self, likelihood: UserLikelihood, warmup_sweep: int | None) -> None:
        """Update the users, then the population. Adapt unless `warmup_sweep` is None."""
        adapt = warmup_sweep is not None
        if not self._curvatures.size:
            self._averaged_curvatures = likelihood.compute_curvatures(self.parameters)
            self._adapt_mass_matrices()
        elif warmup_sweep and warmup_sweep % _CURVATURE_INTERVAL == 0:
            weight = min(2 * _CURVATURE_INTERVAL / warmup_sweep, 1)
            change = likelihood.compute_curvatures(self.parameters) - self._averaged_curvatures
            self._averaged_curvatures += weight * change
            if warmup_sweep in _MASS_MATRIX_SWEEPS:
                self._adapt_mass_matrices()
        likelihood_values = self._update_users(likelihood, adapt)
        if next(self._population_schedule):
            self.population_mean, self.parameters = self._population_update.update(
                self.population_mean,
                self.parameters,
                likelihood,
                likelihood_values,
                adapt,
                self._rng,
            )
        self.population.update(self.parameters - self.population_mean, self._rng)

    def _adapt_mass_matrices(self) -> None:
        """Set both mass matrices from the averaged curvatures, clipping negative eigenvalues."""
        cholesky = np.linalg.cholesky(self.population.covariance)
        measured = self._averaged_curvatures
        eigenvalues, axes = np.linalg.eigh(cholesky.T @ (measured + measured.mT) @ cholesky / 2)
        factors = np.linalg.inv(cholesky).T @ axes * np.sqrt(np.maximum(eigenvalues, 0))[:, None, :]
        self._curvatures = (factors @ factors.mT).astype(np.float32)
        self._population_update.set_mass_matrix(
            self.population_mean, self.parameters, self._curvatures
        )

    def _update_users(self, likelihood: UserLikelihood, adapt: bool) -> tuple[Floats, Floats]:
        """Run one HMC transition per user, and return `likelihood` at the new state."""
        prior_means = self.population_mean + self.population.means
        evaluations = []

        def compute_target(parameters: Floats) -> tuple[Floats, Floats]:
            evaluations.append(likelihood(parameters))
            distances = prior_means - parameters
            prior_gradient = distances @ self.population.precision
            log_prior = -0.5 * np.einsum("ud,ud->u", prior_gradient, distances)
            return evaluations[-1][0] + log_prior, evaluations[-1][1] + prior_gradient

        compute_inverse_mass_cholesky(
            self._curvatures, self.population.precision, self._hmc.inverse_mass_cholesky
        )
        initial_values = compute_target(self.parameters)
        proposed, accepted = self._hmc.propose(
            compute_target, self.parameters, initial_values, adapt, self._rng
        )
        rejected, before, after = np.flatnonzero(~accepted), evaluations[0], evaluations[-1]
        proposed[rejected] = self.parameters[rejected]
        after[0][rejected], after[1][rejected] = before[0][rejected], before[1][rejected]
        self.parameters = proposed
        return after
