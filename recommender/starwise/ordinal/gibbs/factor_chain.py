"""The chain of the `factor` structure."""

from dataclasses import replace

import numpy as np

from starwise.core.arrays import Floats
from starwise.ordinal import priors
from starwise.ordinal.gibbs.chain import Workspace
from starwise.ordinal.gibbs.factors import (
    FactorBlock,
    compute_interactions,
    sum_interaction_moments,
)
from starwise.ordinal.gibbs.population import NormalPopulation, draw_normal
from starwise.ordinal.gibbs.response_style_chain import ResponseStyleChain
from starwise.ordinal.gibbs.sharded_ratings import ShardedRatings
from starwise.ordinal.gibbs.slice_sampler import slice_sample_python
from starwise.ordinal.gibbs.user_likelihood import EFFECT
from starwise.ordinal.posterior import Draw

# Rescaling any earlier would shrink the factors to zero before they fit the interactions.
_FIRST_RESCALING_SWEEP = 50


class FactorChain(ResponseStyleChain):
    """The `response-style` sweep, plus user and item factors and implicit-feature regressions."""

    def __init__(self, ratings: ShardedRatings, rng: np.random.Generator) -> None:
        super().__init__(ratings, rng)
        ones = np.ones(ratings.specification.n_factors)
        user_scales, item_scales = priors.USER_FACTOR_SCALE * ones, priors.ITEM_FACTOR_SCALE * ones
        user_population = NormalPopulation(ratings.user_features, user_scales, ones)
        item_population = NormalPopulation(ratings.item_features, item_scales, 0.01 * ones)
        self.user_factors = FactorBlock(ratings, ratings.by_user, user_population, rng)
        self.item_factors = FactorBlock(ratings, ratings.by_item, item_population, rng)
        self._coefficients: Floats = np.zeros(ratings.item_features.shape[1])
        self._rescales_interactions = False

    def create_workspace(self) -> Workspace:
        workspace = super().create_workspace()
        self._refresh_interactions(workspace)
        return workspace

    def sweep(self, workspace: Workspace, warmup_sweep: int | None = None) -> None:
        users, items = self.user_factors, self.item_factors
        self._rescales_interactions = warmup_sweep is None or warmup_sweep >= _FIRST_RESCALING_SWEEP
        super().sweep(workspace, warmup_sweep)
        precision = self.item_sd**-2
        negative_gradients = precision * (self.item_effects - self.item_prior_means)
        self.item_effects -= users.shift_mean(items.values, precision, negative_gradients)
        prior = self.user_block.population.precision[EFFECT]
        negative_gradients = self.user_block.compute_deviations() @ prior
        offsets = items.shift_mean(users.values, prior[EFFECT], negative_gradients)
        self.user_block.parameters[:, EFFECT] -= offsets
        self._refresh_interactions(workspace)

    def get_draw(self) -> Draw:
        return replace(
            super().get_draw(),
            item_factors=self.item_factors.values,
            user_factors=self.user_factors.values,
            new_item_effect=float(self.ratings.new_item_features @ self._coefficients),
        )

    def _update_items(self, workspace: Workspace) -> None:
        workspace.residuals += workspace.interactions
        self.user_factors.update(self.item_factors.values, workspace.residuals, workspace.weights)
        self.item_factors.update(self.user_factors.values, workspace.residuals, workspace.weights)
        self._refresh_interactions(workspace)
        if self._rescales_interactions:
            workspace.interactions *= self._rescale_interactions(workspace)
        workspace.residuals -= workspace.interactions
        super()._update_items(workspace)

    def _rescale_interactions(self, workspace: Workspace) -> float:
        """Draw a scale factor, apply it to the item factors and their prior, and return it.

        With sparse ratings, the factors and their covariance are otherwise too correlated to mix.
        """
        columns = workspace.interactions, workspace.residuals, workspace.weights
        shard_sums = self.ratings.map_shards(
            lambda rows: sum_interaction_moments(*(column[rows] for column in columns))
        )
        square_sum, cross_products = np.sum(shard_sums, axis=0)
        inverse_square_term, slope = self.item_factors.population.get_rescaling_terms(slice(None))

        def compute_log_density(x: float, _: None) -> float:
            penalty = square_sum * np.expm1(2 * x) + inverse_square_term * np.expm1(-2 * x)
            return float(cross_products * np.expm1(x) + slope * x - penalty / 2)

        width = 4 / np.sqrt(-2 * slope + len(self.ratings) / 16)
        scale_factor = float(
            np.exp(slice_sample_python(compute_log_density, None, width, False, self.rng))
        )
        self.item_factors.rescale(scale_factor)
        return scale_factor

    def _update_item_prior_means(self, sums: Floats) -> None:
        """Redraw the item effects' regression with the effects, which are drawn next, collapsed."""
        features = self.ratings.item_features
        marginal_precisions = 1 / (self.item_sd**2 + 1 / sums[:, 0])
        weighted = features.T * marginal_precisions.astype(np.float32)
        precision = weighted @ features + np.eye(len(weighted)) / priors.FEATURE_SD**2
        observed = (self.item_effects + sums[:, 1] / sums[:, 0]).astype(np.float32)
        self._coefficients = draw_normal(precision, weighted @ observed, self.rng)
        self.item_prior_means = (features @ self._coefficients.astype(np.float32)).astype(float)

    def _get_rescaling_terms(self) -> Floats:
        coefficients = self._coefficients
        inverse_square_term, slope = self.item_factors.population.get_rescaling_terms(slice(None))
        square_term = coefficients @ coefficients / priors.FEATURE_SD**2
        factor_terms = np.array([square_term, inverse_square_term, slope + len(coefficients)])
        return np.asarray(super()._get_rescaling_terms() + factor_terms)

    def _rescale(self, scale_factor: float) -> None:
        super()._rescale(scale_factor)
        self._coefficients *= scale_factor
        self.item_factors.rescale(scale_factor)

    def _refresh_interactions(self, workspace: Workspace) -> None:
        ratings, factors = self.ratings, (self.user_factors.values, self.item_factors.values)
        ratings.map_shards(
            lambda rows: compute_interactions(
                ratings.users[rows], ratings.items[rows], *factors, workspace.interactions[rows]
            )
        )
