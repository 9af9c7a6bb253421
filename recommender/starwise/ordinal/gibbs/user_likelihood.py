"""The likelihood of the user parameters, with the latents integrated out.

A user's K parameters are the effect minus the center cutpoint, the log spread, and the logs of the
K - 2 gaps between cutpoints. They are the population mean plus the user's deviation.
"""

import numpy as np

from starwise.core.arrays import Floats
from starwise.core.jit import inline_kernel, kernel
from starwise.ordinal.gibbs.cutpoints import estimate_cutpoints
from starwise.ordinal.gibbs.latent_kernels import (
    EMPTY_FLOAT32,
    IntervalParameters,
    score_user_ratings,
)
from starwise.ordinal.gibbs.sharded_ratings import ShardedRatings
from starwise.ordinal.links import OUTER_BOUND, Scalar, exp

EFFECT, LOG_SPREAD, LOG_GAPS = 0, 1, slice(2, None)

_MAX_EXPONENT = 9.0  # keeps a divergent proposal finite, so that it is rejected
_DIFFERENCE_STEP = 0.02  # large, because the gradient is single precision
_PRIOR_SAMPLE_SIZE = 4  # pseudo-ratings at the overall level frequencies, for initialization


def compute_cutpoints(parameters: Floats, center: int) -> Floats:
    """Return the (K - 1,) cutpoints, minus the effect, of one vector of K `parameters`."""
    bounds = np.empty((1, len(parameters) + 1))
    _compute_bounds(parameters[None], center, bounds, np.empty(1))
    return bounds[0, 1:-1]


def backpropagate_cutpoints(parameters: Floats, cutpoint_gradient: Floats, center: int) -> Floats:
    """Convert `cutpoint_gradient`, shape (K - 1,), to a gradient in the K `parameters`."""
    bound_gradients = np.zeros((1, len(parameters), 2), np.float32)
    gradient = np.zeros((1, len(parameters)))
    bound_gradients[0, :-1, 1] = cutpoint_gradient
    _backpropagate_bounds(parameters[None], bound_gradients, center, gradient)
    return np.asarray(gradient[0])


@inline_kernel
def _compute_gap(parameters: Floats, user: int, gap_index: int) -> Scalar:
    """Return the distance from the user's cutpoint `gap_index` to the next."""
    return exp(min(parameters[user, 2 + gap_index], _MAX_EXPONENT))


@kernel
def _compute_bounds(
    parameters: Floats, center: int, bounds: Floats, inverse_scales: Floats
) -> None:
    """Write each user's `bounds`, shape (n_users, K + 1), and `inverse_scales`."""
    for user in range(len(parameters)):
        inverse_scales[user] = exp(min(-parameters[user, LOG_SPREAD], _MAX_EXPONENT))
        bounds[user, 0], bounds[user, -1] = -OUTER_BOUND, OUTER_BOUND
        bounds[user, center + 1] = upper = lower = -parameters[user, EFFECT]
        for gap in range(center, parameters.shape[1] - 2):
            upper += _compute_gap(parameters, user, gap)
            bounds[user, gap + 2] = upper
        for gap in range(center - 1, -1, -1):
            lower -= _compute_gap(parameters, user, gap)
            bounds[user, gap + 1] = lower


@kernel
def _backpropagate_bounds(
    parameters: Floats, bound_gradients: Floats, center: int, gradient: Floats
) -> None:
    """Convert `bound_gradients` to the effect and log gap columns of `gradient`."""
    for user in range(len(parameters)):
        above = below = 0.0
        for gap in range(parameters.shape[1] - 3, center - 1, -1):
            above += bound_gradients[user, gap + 1, 1] + bound_gradients[user, gap + 2, 0]
            gradient[user, 2 + gap] = above * _compute_gap(parameters, user, gap)
        for gap in range(center):
            below += bound_gradients[user, gap, 1] + bound_gradients[user, gap + 1, 0]
            gradient[user, 2 + gap] = -below * _compute_gap(parameters, user, gap)
        at_center = bound_gradients[user, center, 1] + bound_gradients[user, center + 1, 0]
        gradient[user, EFFECT] = -(above + below + at_center)


def estimate_user_parameters(ratings: ShardedRatings) -> Floats:
    """Return initial user parameters, shape (n_users, K), from smoothed rating histograms."""
    size = len(ratings.level_counts)
    counts = np.zeros((ratings.n_users, size))
    for rows in ratings.shards:
        cells = ratings.users[rows].astype(np.int64) * size + ratings.levels[rows]
        counts += np.bincount(cells, minlength=counts.size).reshape(counts.shape)
    level_frequencies = (ratings.level_counts + 0.5) / (len(ratings) + size / 2)
    cutpoints = estimate_cutpoints(counts + _PRIOR_SAMPLE_SIZE * level_frequencies, ratings.logit)
    gaps = np.diff(cutpoints)
    effects = gaps @ ratings.gap_offsets[0] - cutpoints[:, 0]
    return np.column_stack([effects, np.zeros(len(gaps)), np.log(gaps)])


class UserLikelihood:
    """The users' log likelihoods, conditional on the items and `interactions`."""

    def __init__(
        self,
        ratings: ShardedRatings,
        item_effects: Floats,
        item_inverse_scales: Floats,
        interactions: Floats,
    ) -> None:
        self._ratings, self._interaction_terms = ratings, interactions
        n_users, n_levels = ratings.n_users, len(ratings.level_counts)
        self._bound_gradients = np.zeros((n_users, n_levels, 2), np.float32)
        self._intervals = IntervalParameters(
            bounds=np.empty((n_users, n_levels + 1), np.float32),
            user_effects=EMPTY_FLOAT32,
            item_effects=item_effects.astype(np.float32),
            user_inverse_scales=np.empty(n_users, np.float32),
            item_inverse_scales=item_inverse_scales.astype(np.float32),
        )

    def compute_interval_parameters(
        self, parameters: Floats, users: slice = slice(None)
    ) -> IntervalParameters:
        """Refresh the bounds of `users`. The next call overwrites the returned arrays."""
        intervals = self._intervals
        _compute_bounds(
            parameters[users],
            self._ratings.center,
            intervals.bounds[users],
            intervals.user_inverse_scales[users],
        )
        return intervals

    def __call__(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return the log likelihoods, (n_users,), and their gradients, (n_users, K)."""
        ratings, bound_gradients = self._ratings, self._bound_gradients
        totals, gradient = np.empty((len(parameters), 2)), np.empty(parameters.shape)

        def score_shard(rows: slice) -> None:
            users = ratings.get_shard_users(rows)
            intervals = self.compute_interval_parameters(parameters, users)
            score_user_ratings(
                *ratings.get_shard(rows),
                self._interaction_terms[rows],
                intervals,
                ratings.logit,
                bound_gradients,
                totals,
            )
            _backpropagate_bounds(
                parameters[users], bound_gradients[users], ratings.center, gradient[users]
            )

        ratings.map_shards(score_shard)
        gradient[:, LOG_SPREAD] = totals[:, 1]
        return totals[:, 0], gradient

    def compute_curvatures(self, parameters: Floats) -> Floats:
        """Return the negative Hessians, shape (n_users, K, K), by forward differences."""
        gradient = self(parameters)[1]
        differences = [
            gradient - self(parameters + _DIFFERENCE_STEP * basis)[1]
            for basis in np.eye(parameters.shape[1])
        ]
        return np.asarray(np.stack(differences, axis=1, dtype=np.float32) / _DIFFERENCE_STEP)
