"""Static Hamiltonian Monte Carlo, batched over independent vectors."""

from collections.abc import Callable

import numpy as np

from starwise.core.arrays import Bools, Floats
from starwise.core.jit import kernel

TargetDensity = Callable[[Floats], tuple[Floats, Floats]]  # each row's log density and its gradient

# Just under pi, half a period for a standard normal target, so successive draws are antithetic. The
# user parameters and the population mean then move persistently in one direction, where independent
# draws of each would make a slow random walk.
_MAX_INTEGRATION_TIME = 2.9
_TARGET_ACCEPTANCE = 0.75


class HmcSampler:
    """HMC on `n_rows` independent vectors of length `size`, with a step size for each.

    Attributes:
        inverse_mass_cholesky: Upper triangular U, shape (n_rows, size, size), set by the caller. `U
            @ U.T` is the inverse mass matrix, and approximates the row's target covariance.
    """

    def __init__(self, n_rows: int, size: int, n_leapfrog_steps: int) -> None:
        self._n_leapfrog_steps = n_leapfrog_steps
        self.inverse_mass_cholesky: Floats = np.zeros((n_rows, size, size))
        self._step_sizes = np.full(n_rows, 1.1 / n_leapfrog_steps)

    def propose(
        self,
        target: TargetDensity,
        position: Floats,
        initial_values: tuple[Floats, Floats],
        adapt: bool,
        rng: np.random.Generator,
    ) -> tuple[Floats, Bools]:
        """Integrate one trajectory per row, and apply the Metropolis test.

        Args:
            target: Returns the log densities, (n_rows,), and gradients at a position. Its last call
                is at the proposals.
            position: The current state, shape (n_rows, size). It is not modified.
            initial_values: The result of `target(position)`.
            adapt: Whether to adapt the step sizes toward the target acceptance rate.
            rng: The chain's generator.

        Returns:
            The proposals, and a mask of the accepted rows.
        """
        log_density, gradient = initial_values
        step_sizes = self._step_sizes * rng.uniform(0.75, 1.1, len(position))
        momentum, position = rng.standard_normal(position.shape), position.copy()
        energy = 0.5 * np.einsum("rd,rd->r", momentum, momentum) - log_density
        cholesky = self.inverse_mass_cholesky
        for step in range(self._n_leapfrog_steps):
            fraction = 1.0 if step else 0.5
            _leapfrog_step(cholesky, gradient, step_sizes, fraction, 1.0, momentum, position)
            log_density, gradient = target(position)
        _leapfrog_step(cholesky, gradient, step_sizes, 0.5, 0.0, momentum, position)
        log_ratio = energy - 0.5 * np.einsum("rd,rd->r", momentum, momentum) + log_density
        accept_stat = np.exp(np.minimum(np.where(np.isnan(log_ratio), -np.inf, log_ratio), 0))
        if adapt:
            adapted = self._step_sizes * np.exp(0.25 * (accept_stat - _TARGET_ACCEPTANCE))
            self._step_sizes = np.minimum(adapted, _MAX_INTEGRATION_TIME / self._n_leapfrog_steps)
        return position, rng.random(len(position)) < accept_stat


@kernel
def _leapfrog_step(
    inverse_mass_cholesky: Floats,
    gradient: Floats,
    step_sizes: Floats,
    momentum_fraction: float,
    position_fraction: float,
    momentum: Floats,
    position: Floats,
) -> None:
    """Update `momentum`, then `position`, in place, by the given fractions of `step_sizes`."""
    size = position.shape[1]
    for row in range(len(position)):
        for j in range(size):
            force = 0.0
            for i in range(j + 1):
                force += inverse_mass_cholesky[row, i, j] * gradient[row, i]
            momentum[row, j] += momentum_fraction * step_sizes[row] * force
        for i in range(size if position_fraction else 0):
            velocity = 0.0
            for j in range(i, size):
                velocity += inverse_mass_cholesky[row, i, j] * momentum[row, j]
            position[row, i] += position_fraction * step_sizes[row] * velocity


@kernel
def compute_inverse_mass_cholesky(
    row_precisions: Floats, shared_precision: Floats, out: Floats
) -> None:
    """Write to `out[row]` the upper triangular U with `U @ U.T` the inverse mass matrix.

    The mass matrix is `row_precisions[row] + shared_precision`. On matrices this small, LAPACK's
    overhead per call is several times the arithmetic.
    """
    size = len(shared_precision)
    lower = np.empty((size, size))
    for row in range(len(out)):
        for j in range(size):
            for k in range(j + 1):
                total = row_precisions[row, j, k] + shared_precision[j, k]
                for earlier in range(k):
                    total -= lower[j, earlier] * lower[k, earlier]
                lower[j, k] = total * lower[k, k] if k < j else 1 / np.sqrt(max(total, 1e-9))
            out[row, j, j] = lower[j, j]
            for k in range(j):
                total = 0.0
                for between in range(k, j):
                    total -= lower[j, between] * out[row, k, between]
                out[row, k, j] = total * lower[j, j]
