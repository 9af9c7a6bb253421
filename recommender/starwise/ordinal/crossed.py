"""Posterior draws of `latent = item mean + user effect` under any likelihood family."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.core.serialization import read_npz, stored, write_npz
from starwise.data.ratings import Ratings, get_compact_indexes
from starwise.ordinal.families import LOG_LIKELIHOODS

FORMAT_VERSION = 1


@dataclass(frozen=True)
class CrossedFit:
    """A crossed random-effects fit. Arrays have a row per draw and a column per item or user.

    The hyperparameters have the names that the article and the Stan programs give them.
    """

    family: str = stored("family")  # a `Family`
    alpha: Floats = stored("alpha")
    tau: Floats = stored("tau")  # sd of the item means about alpha
    delta: Floats = stored("delta")  # sd of the user effects
    sigma: Floats = stored("sigma")
    cutpoints: Floats = stored("cutpoints")
    item_means: Floats = stored("item_means")
    user_effects: Floats = stored("user_effects")
    item_columns: Ints = stored("item_columns")  # for each item index, its column, or -1
    user_columns: Ints = stored("user_columns")
    divergences: int = stored("divergences", default=0)

    @classmethod
    def from_draws(
        cls, family: str, train: Ratings, draws: Mapping[str, Floats], divergences: int = 0
    ) -> CrossedFit:
        """Build a fit from `draws` of `train.compact()`, named as in the Stan programs."""
        n_draws = len(draws["alpha"])
        zeros, placeholder = np.zeros(n_draws), np.zeros((n_draws, 1))
        delta = draws.get("delta", zeros)
        item_columns = get_compact_indexes(np.bincount(train.items, minlength=train.n_items))
        user_columns = get_compact_indexes(np.bincount(train.users, minlength=train.n_users))
        if "item_mean" not in draws:  # pooled: every user and item is unseen, and the sds are zero
            item_columns[:], user_columns[:] = -1, -1
        return cls(
            family,
            alpha=draws["alpha"],
            tau=draws.get("tau", zeros),
            delta=delta,
            sigma=draws.get("sigma", zeros + 1),
            cutpoints=np.broadcast_to(draws["cutpoints"], (n_draws, train.n_levels - 1)),
            item_means=draws.get("item_mean", placeholder),
            user_effects=(delta[:, None] * draws.get("z_user", placeholder)).astype(np.float32),
            item_columns=item_columns,
            user_columns=user_columns,
            divergences=divergences,
        )

    def __len__(self) -> int:
        return len(self.alpha)

    def compute_log_scores(self, test: Ratings) -> Floats:
        """Return the log of each `test` rating's likelihood, averaged over draws."""
        total = np.zeros(len(test))
        for draw, latent in enumerate(self.sample_latents(test.users, test.items)):
            total += self._compute_likelihood(draw, test.levels, latent)
        return np.log(np.maximum(total / len(self), 1e-300))

    def predict_item(self, users: Ints, item: int, levels: Ints | Floats) -> Floats:
        """Return draws x `levels` likelihoods for the index `item`, averaged over `users`."""
        latents = self.sample_latents(users, np.full(len(users), item))
        return np.array(
            [
                self._compute_likelihood(draw, levels[:, None], latent).mean(axis=1)
                for draw, latent in enumerate(latents)
            ]
        )

    def sample_latents(self, users: Ints, items: Ints) -> Iterator[Floats]:
        """Yield each draw's latents of the index pairs. Unseen ones are drawn from the prior."""
        rng = np.random.default_rng(0)
        items, users = self.item_columns[items], self.user_columns[users]
        new_items, new_users = np.flatnonzero(items < 0), np.flatnonzero(users < 0)
        for draw in range(len(self)):
            means, effects = self.item_means[draw][items], self.user_effects[draw][users]
            means[new_items] = rng.normal(self.alpha[draw], self.tau[draw], len(new_items))
            effects[new_users] = rng.normal(0, self.delta[draw], len(new_users))
            yield means + effects

    def thin(self, max_draws: int) -> CrossedFit:
        """Return the fit with at most `max_draws` evenly spaced draws."""
        rows = slice(None, None, -(-len(self) // max_draws))
        return replace(
            self,
            alpha=self.alpha[rows],
            tau=self.tau[rows],
            delta=self.delta[rows],
            sigma=self.sigma[rows],
            cutpoints=self.cutpoints[rows],
            item_means=self.item_means[rows],
            user_effects=self.user_effects[rows],
        )

    def save(self, path: Path) -> None:
        write_npz(self, path, FORMAT_VERSION)

    @classmethod
    def load(cls, path: Path) -> CrossedFit:
        return read_npz(cls, path, FORMAT_VERSION)

    def _compute_likelihood(self, draw: int, levels: Any, latent: Floats) -> Floats:
        log_likelihood = LOG_LIKELIHOODS[self.family]
        return np.exp(log_likelihood(levels, latent, self.sigma[draw], self.cutpoints[draw]))
