"""The chain of the `response-style` structure."""

import math

import numpy as np

from starwise.core.arrays import Floats
from starwise.ordinal import priors
from starwise.ordinal.gibbs.chain import Chain, Workspace
from starwise.ordinal.gibbs.effects import draw_effects, draw_spread_sd, shift_location
from starwise.ordinal.gibbs.sharded_ratings import ShardedRatings
from starwise.ordinal.gibbs.slice_sampler import slice_sample_python
from starwise.ordinal.gibbs.user_likelihood import (
    EFFECT,
    LOG_GAPS,
    LOG_SPREAD,
    UserLikelihood,
    compute_cutpoints,
)
from starwise.ordinal.gibbs.user_parameters import UserParameterBlock
from starwise.ordinal.posterior import Draw


class ResponseStyleChain(Chain):
    """A sweep draws the user parameters by HMC, then the latents and the items by Gibbs steps.

    It ends with three moves along which the likelihood is constant: the latent location, the ratio
    of user to item spreads, and the latent scale.
    """

    def __init__(self, ratings: ShardedRatings, rng: np.random.Generator) -> None:
        super().__init__(ratings, rng)
        self.user_block = UserParameterBlock(ratings, rng)
        self.item_prior_means = np.zeros(ratings.n_items)
        self.item_precisions = np.ones(ratings.n_items)
        self.item_spread_sd = rng.uniform(0.05, 0.2)
        self._distinct_counts = np.unique(ratings.item_counts, return_counts=True)

    def sweep(self, workspace: Workspace, warmup_sweep: int | None = None) -> None:
        inverse_scales = np.sqrt(self.item_precisions)
        likelihood = UserLikelihood(
            self.ratings, self.item_effects, inverse_scales, workspace.interactions
        )
        if warmup_sweep != 0:  # before any item effects exist, the user spreads would inflate
            self.user_block.update(likelihood, warmup_sweep)
        intervals = likelihood.compute_interval_parameters(self.user_block.parameters)
        self._draw_residuals(intervals, workspace)
        self._update_items(workspace)
        self._shift_effects()
        self._rebalance_spreads()
        self._update_latent_scale()

    def get_draw(self) -> Draw:
        return Draw(
            cutpoints=self.user_block.compute_population_cutpoints(),
            item_effects=self.item_effects,
            item_log_spreads=-0.5 * np.log(self.item_precisions),
            item_factors=np.empty((self.ratings.n_items, 0)),
            user_parameters=self.user_block.parameters - self.user_block.population_mean,
            user_factors=np.empty((self.ratings.n_users, 0)),
            user_covariance=self.user_block.population.compute_marginal_covariance(),
            item_sd=self.item_sd,
            item_spread_sd=self.item_spread_sd,
        )

    def _update_items(self, workspace: Workspace) -> None:
        sums = self._sum_by_item(workspace)
        previous_effects = self.item_effects
        counts = self.ratings.item_counts
        self._update_item_prior_means(sums)
        deviations = previous_effects - self.item_prior_means
        self.item_sd, _ = draw_effects(
            deviations, self.item_sd, sums, self.ratings.item_groups, 0.0, 0, 0.0, self.rng
        )
        self.item_effects = self.item_prior_means + deviations

        shifts = self.item_effects - previous_effects
        square_sum = sums[:, 2] + shifts * (shifts * sums[:, 0] - 2 * sums[:, 1])
        square_sum = np.maximum(square_sum, 0) / self.item_precisions
        self.item_spread_sd = draw_spread_sd(
            self.item_spread_sd, counts, square_sum, *self._distinct_counts, self.rng
        )
        shape = priors.compute_precision_shape(self.item_spread_sd)
        gammas = self.rng.standard_gamma(shape + counts / 2)
        self.item_precisions = gammas / (shape + square_sum / 2)

    def _update_item_prior_means(self, sums: Floats) -> None:
        """Leave the prior means at zero. A structure with item features overrides this."""

    def _shift_effects(self) -> None:
        user_block = self.user_block
        deviations = self.item_effects - self.item_prior_means
        cutpoints = user_block.compute_population_cutpoints()
        shift = shift_location(deviations, self.item_sd, cutpoints, 0.0, self.rng.standard_normal())
        self.item_effects += shift
        user_block.population_mean[EFFECT] -= shift
        user_block.parameters[:, EFFECT] -= shift

    def _rebalance_spreads(self) -> None:
        """Multiply every user's spread and divide every item's by one drawn factor."""
        shape, n_items = priors.compute_precision_shape(self.item_spread_sd), self.ratings.n_items
        total = self.item_precisions.sum()
        shift = self._shift_log_spreads(
            2 * shape * total, 0, 2 * shape * n_items, rescales_cutpoints=False
        )
        self.item_precisions *= np.exp(2 * shift)

    def _update_latent_scale(self) -> None:
        """Multiply every user's spread, and all parameters on the latent scale, by one factor."""
        square_term, inverse_square_term, slope = self._get_rescaling_terms()
        shift = self._shift_log_spreads(square_term, inverse_square_term, slope, True)
        self._rescale(np.exp(shift))

    def _shift_log_spreads(
        self, square_term: float, inverse_square_term: float, slope: float, rescales_cutpoints: bool
    ) -> float:
        """Add one draw x to all user log spreads, and return it.

        The caller keeps the likelihood constant with a change that adds `slope x - (square_term
        exp(2x) + inverse_square_term exp(-2x)) / 2` to the log prior, and that multiplies the
        cutpoints by exp(x) if `rescales_cutpoints`. The population mean shifts against x, so that
        the other deviations follow their regression on the log spread.
        """
        user_block = self.user_block
        covariance = self.user_block.population.covariance[LOG_SPREAD]
        regression_slopes = covariance / covariance[LOG_SPREAD]
        regression_slopes[LOG_SPREAD] = 0
        curvature = self.ratings.n_users / covariance[LOG_SPREAD]
        total_deviation = user_block.compute_deviations()[:, LOG_SPREAD].sum()
        slope -= total_deviation / covariance[LOG_SPREAD] + regression_slopes[LOG_GAPS].sum()

        def compute_log_density(x: float, _: None) -> float:
            mean = user_block.population_mean - x * regression_slopes
            cutpoints = compute_cutpoints(mean, self.ratings.center)
            penalty = square_term * math.expm1(2 * x) + inverse_square_term * math.expm1(-2 * x)
            penalty += curvature * x * x
            square_sum = cutpoints @ cutpoints * math.exp(2 * x * rescales_cutpoints)
            penalty += square_sum / priors.CUTPOINT_SD**2
            return float(slope * x - penalty / 2)

        width = 4 / math.sqrt(curvature + square_term + 16)
        shift = slice_sample_python(compute_log_density, None, width, False, self.rng)
        user_block.parameters[:, LOG_SPREAD] += shift
        user_block.population_mean -= shift * regression_slopes
        return shift

    def _get_rescaling_terms(self) -> Floats:
        """Return the three log prior terms of `_rescale`, as `_shift_log_spreads` takes them."""
        inverse_square_term, slope = self.user_block.population.get_rescaling_terms([EFFECT])
        n_rescaled = len(self.ratings.level_counts)  # the cutpoints, and the items' sd
        return np.array(
            [(self.item_sd / priors.EFFECT_SD) ** 2, inverse_square_term, slope + n_rescaled]
        )

    def _rescale(self, scale_factor: float) -> None:
        self.item_effects *= scale_factor
        self.item_prior_means *= scale_factor
        self.item_sd *= scale_factor
        self.user_block.population.rescale([EFFECT], scale_factor)
        for parameters in (self.user_block.parameters, self.user_block.population_mean):
            parameters[..., EFFECT] *= scale_factor
            parameters[..., LOG_GAPS] += math.log(scale_factor)
