"""The base class of the Markov chains, and their per-rating buffers."""

from abc import ABC, abstractmethod

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.ordinal.gibbs.latent_kernels import IntervalParameters, draw_residuals, sum_residuals
from starwise.ordinal.gibbs.sharded_ratings import ShardedRatings
from starwise.ordinal.posterior import Draw

NO_SHIFTS = np.empty(0)


class Workspace:
    """Float32 buffers of shape (n_ratings,), held only while a chain runs.

    Attributes:
        residuals: Each latent minus its mean. Empty for `pooled`.
        weights: Each residual's precision. Empty if all are 1.
        interactions: User factors times item factors. Empty without factors.
    """

    def __init__(self, ratings: ShardedRatings) -> None:
        specification = ratings.specification
        self.residuals = np.empty(len(ratings) * specification.has_effects, np.float32)
        self.weights = np.empty(len(self.residuals) * ratings.has_weights, np.float32)
        self.interactions = np.empty(len(ratings) * specification.has_factors, np.float32)


class Chain(ABC):
    """The state of one Markov chain over `ratings`, initialized at random from `rng`."""

    def __init__(self, ratings: ShardedRatings, rng: np.random.Generator) -> None:
        self.ratings, self.rng = ratings, rng
        self.item_effects = np.zeros(ratings.n_items)
        self.item_sd = rng.uniform(0.2, 0.8) * ratings.specification.has_effects

    def create_workspace(self) -> Workspace:
        """Allocate the buffers that `sweep` needs."""
        return Workspace(self.ratings)

    @abstractmethod
    def sweep(self, workspace: Workspace, warmup_sweep: int | None = None) -> None:
        """Update every parameter once. `warmup_sweep` counts from 0, and is None after warm-up."""

    @abstractmethod
    def get_draw(self) -> Draw:
        """Return the current state. The next sweep may overwrite its arrays."""

    def _draw_residuals(self, intervals: IntervalParameters, workspace: Workspace) -> float:
        """Redraw every latent into `workspace`, and return the weighted sum of squares."""
        ratings, key = self.ratings, np.uint64(self.rng.bit_generator.random_raw())
        shard_sums = ratings.map_shards(
            lambda rows: draw_residuals(
                *ratings.get_shard(rows),
                workspace.interactions[rows],
                intervals,
                ratings.mixture,
                key,
                rows.start,
                workspace.residuals[rows],
                workspace.weights[rows],
            )
        )
        return sum(shard_sums)

    def _sum_by_item(self, workspace: Workspace, user_shifts: Floats = NO_SHIFTS) -> Floats:
        """Return `sum_residuals` by item, (n_items, 3), after subtracting `user_shifts`."""
        ratings = self.ratings

        def sum_shard(rows: slice) -> Floats:
            sums = np.zeros((ratings.n_items, 3))
            items, users = ratings.items[rows], ratings.users[rows]
            sum_residuals(
                items, users, user_shifts, workspace.residuals[rows], workspace.weights[rows], sums
            )
            return sums

        first, *rest = ratings.map_shards(sum_shard)
        return self._fill_unit_weights(sum(rest, first), ratings.item_counts)

    def _fill_unit_weights(self, sums: Floats, counts: Ints) -> Floats:
        if not self.ratings.has_weights:
            sums[:, 0] = counts
        return sums
