"""The chain of the `pooled` and `hierarchical` structures."""

import numpy as np

from starwise.core.arrays import Floats
from starwise.ordinal import priors
from starwise.ordinal.gibbs.chain import NO_SHIFTS, Chain, Workspace
from starwise.ordinal.gibbs.cutpoints import estimate_cutpoints, update_cutpoints
from starwise.ordinal.gibbs.effects import draw_effects, shift_location
from starwise.ordinal.gibbs.latent_kernels import EMPTY_FLOAT32, IntervalParameters, sum_residuals
from starwise.ordinal.gibbs.sharded_ratings import ShardedRatings
from starwise.ordinal.links import OUTER_BOUND
from starwise.ordinal.posterior import Draw

# This roughly cancels the autocorrelation that data augmentation gives the effects.
_OVERRELAXATION = -0.3


class SharedCutpointChain(Chain):
    """A sweep draws the cutpoints, the latents, both sets of effects and two location shifts."""

    def __init__(self, ratings: ShardedRatings, rng: np.random.Generator) -> None:
        super().__init__(ratings, rng)
        empirical_cutpoints = estimate_cutpoints(ratings.level_counts + 0.5, ratings.logit)
        self.cutpoints = empirical_cutpoints * rng.uniform(0.9, 1.4)
        self.user_effects = np.zeros(ratings.n_users)
        self.user_sd = rng.uniform(0.2, 0.8) * ratings.specification.has_effects
        self._bounds = np.array([[-OUTER_BOUND, *self.cutpoints, OUTER_BOUND]], np.float32)
        self._zero_log_spreads = np.zeros(ratings.n_items)

    def sweep(self, workspace: Workspace, warmup_sweep: int | None = None) -> None:
        ratings, rng = self.ratings, self.rng
        users, items, cutpoints = self.user_effects, self.item_effects, self.cutpoints
        update_cutpoints(cutpoints, users, items, ratings, rng)
        if not ratings.specification.has_effects:
            return
        self._bounds[0, 1:-1] = cutpoints
        effects = users.astype(np.float32), items.astype(np.float32)
        intervals = IntervalParameters(self._bounds, *effects, EMPTY_FLOAT32, EMPTY_FLOAT32)
        square_sum = self._draw_residuals(intervals, workspace)

        previous_effects, sums = users.copy(), self._sum_by_user(workspace)
        self.user_sd, scale_factor = self._draw_effects(users, self.user_sd, sums, square_sum)
        self._rescale(items, scale_factor)
        self.item_sd *= scale_factor
        shifts = users / scale_factor - previous_effects
        square_sum += float(shifts @ (shifts * sums[:, 0] - 2 * sums[:, 1]))
        square_sum *= scale_factor**2
        sums = self._sum_by_item(workspace, shifts)
        sums[:, 1] *= scale_factor
        self.item_sd, scale_factor = self._draw_effects(items, self.item_sd, sums, square_sum)
        self._rescale(users, scale_factor)
        self.user_sd *= scale_factor

        for side_effects, sd in ((users, self.user_sd), (items, self.item_sd)):
            shift_location(side_effects, sd, cutpoints, _OVERRELAXATION, rng.standard_normal())

    def get_draw(self) -> Draw:
        return Draw(
            cutpoints=self.cutpoints,
            item_effects=self.item_effects,
            item_log_spreads=self._zero_log_spreads,
            item_factors=np.empty((self.ratings.n_items, 0)),
            user_parameters=self.user_effects[:, None],
            user_factors=np.empty((self.ratings.n_users, 0)),
            user_covariance=np.array([[self.user_sd**2]]),
            item_sd=self.item_sd,
        )

    def _sum_by_user(self, workspace: Workspace) -> Floats:
        ratings, sums = self.ratings, np.zeros((self.ratings.n_users, 3))
        users, items, residuals = ratings.users, ratings.items, workspace.residuals
        ratings.map_shards(
            lambda rows: sum_residuals(
                users[rows], items[rows], NO_SHIFTS, residuals[rows], workspace.weights[rows], sums
            )
        )
        return self._fill_unit_weights(sums, ratings.user_counts)

    def _draw_effects(
        self, effects: Floats, sd: float, sums: Floats, square_sum: float
    ) -> tuple[float, float]:
        is_user_side = effects is self.user_effects
        other_sd = self.item_sd if is_user_side else self.user_sd
        groups = self.ratings.user_groups if is_user_side else self.ratings.item_groups
        square_sum += float(self.cutpoints @ self.cutpoints) / priors.CUTPOINT_SD**2
        square_sum += (other_sd / priors.EFFECT_SD) ** 2
        dof = len(self.ratings) + len(self.cutpoints) + 1
        return draw_effects(effects, sd, sums, groups, square_sum, dof, _OVERRELAXATION, self.rng)

    def _rescale(self, effects: Floats, scale_factor: float) -> None:
        effects *= scale_factor
        self.cutpoints *= scale_factor
