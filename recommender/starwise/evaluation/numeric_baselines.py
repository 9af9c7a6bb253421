"""Baselines that treat ratings as numbers, fitted and scored as probabilities of the levels.

They use the article's priors. Stan takes minutes on each, so the default engine is a small
Metropolis-within-Gibbs sampler that reads the likelihood from a table; tests compare it with Stan.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.core.jit import kernel
from starwise.data.ratings import Ratings
from starwise.ordinal.crossed import CrossedFit
from starwise.ordinal.families import LOG_LIKELIHOODS, Family
from starwise.ordinal.stan import programs
from starwise.ordinal.stan.data import build_ratings_data

_PRIOR_SD = 10.0  # of alpha and sigma
_GRID = np.linspace(-6.0, 12.0, 1024)


@dataclass(frozen=True)
class Baseline:
    """A likelihood family, its Stan program, and whether ratings are binned on the log scale."""

    family: Family
    stan_program: str
    has_sigma: bool = True
    is_log_scale: bool = False

    def compute_bin_edges(self, scale: Floats) -> Floats:
        """Return the midpoints of `scale`, rescaled to run from 1.5 to 4.5 as the priors assume."""
        edges = (scale[1:] + scale[:-1]) / 2
        if self.is_log_scale:
            edges = np.log(edges - min(scale[0], 0))
        return np.asarray(1.5 + 3 * (edges - edges[0]) / (np.ptp(edges) or 1))


BASELINES = {
    "binned-normal": Baseline(Family.BINNED_NORMAL, "baselines/binned_normal"),
    "binned-lognormal": Baseline(
        Family.BINNED_NORMAL, "baselines/binned_normal", is_log_scale=True
    ),
    "confined-poisson": Baseline(
        Family.CONFINED_POISSON, "baselines/confined_poisson", has_sigma=False
    ),
}


def fit_baseline(
    name: str,
    train: Ratings,
    *,
    engine: str = "gibbs",
    warmup: int = 100,
    draws: int = 150,
    seed: int = 0,
) -> CrossedFit:
    """Fit `BASELINES[name]` to `train`, with one `gibbs` chain or two `stan` chains."""
    baseline = BASELINES[name]
    edges, ratings = baseline.compute_bin_edges(train.scale), train.compact()
    if engine == "stan":
        data = build_ratings_data(ratings) | {"edges": edges}
        fit = programs.sample(
            baseline.stan_program,
            data,
            chains=2,
            warmup=warmup,
            draws=draws,
            seed=seed,
            inits={"sigma": 2.0},
        )
        samples, divergences = fit.merge_chains(), fit.divergences
    else:
        samples, divergences = (
            _MetropolisChain(baseline, ratings, edges, seed).run(warmup, draws),
            0,
        )
    return CrossedFit.from_draws(
        baseline.family, train, samples | {"cutpoints": edges}, divergences
    )


@kernel
def _sum_log_ratios(
    groups: Ints, others: Ints, levels: Ints, old: Floats, new: Floats, other: Floats, table: Floats
) -> Floats:
    """Return each group's log likelihood ratio of (`new`, `table[1]`) to (`old`, `table[0]`).

    Effects are in grid steps. The table is extrapolated linearly beyond its ends.
    """
    log_ratios = np.zeros(len(old))
    last = table.shape[2] - 2
    for row in range(len(groups)):
        group, level = groups[row], levels[row]
        for side in range(2):
            position = (new[group] if side else old[group]) + other[others[row]]
            cell = min(max(int(position), 0), last)
            left = table[side, level, cell]
            value = left + (position - cell) * (table[side, level, cell + 1] - left)
            log_ratios[group] += value if side else -value
    return log_ratios


class _MetropolisChain:
    """Side 0 is the items and side 1 the users. Given one side, the other's are independent."""

    def __init__(self, baseline: Baseline, ratings: Ratings, edges: Floats, seed: int) -> None:
        self.baseline, self.edges, self.levels = baseline, edges, ratings.levels
        self.indexes = ratings.items, ratings.users
        self.counts = [np.bincount(indexes) for indexes in self.indexes]
        self.rng = np.random.default_rng(seed)
        self.sds = np.array([0.4, 0.5])
        self.sigma = 1.0
        self.table = self._tabulate_likelihood(self.sigma)
        # Start where the family's mean level is the data's.
        mean_levels = np.arange(len(self.table)) @ np.exp(self.table)
        self.alpha = float(np.interp(self.levels.mean(), mean_levels, _GRID))
        self.effects = [np.full(ratings.n_items, self.alpha), np.zeros(ratings.n_users)]
        self.information = np.ones(2)  # in one rating; tuned in warm-up to set the step sizes
        self.sigma_step = 2 / np.sqrt(len(ratings)) + 0.02

    def run(self, warmup: int, draws: int) -> dict[str, Floats]:
        samples = []
        for sweep in range(warmup + draws):
            for side in (0, 1):
                accepted = self._update_effects(side)
                if sweep < warmup:
                    self.information[side] *= np.exp(0.44 - accepted)
            self._update_shift()
            self._update_hyperparameters()
            if self.baseline.has_sigma:
                accepted = self._update_sigma()
                if sweep < warmup:
                    self.sigma_step *= np.exp(0.1 * (accepted - 0.44))
            if sweep >= warmup:
                z_user = (self.effects[1] / self.sds[1]).astype(np.float32)
                samples.append((self.alpha, *self.sds, self.sigma, self.effects[0].copy(), z_user))
        names = "alpha", "tau", "delta", "sigma", "item_mean", "z_user"
        return dict(zip(names, map(np.array, zip(*samples, strict=True)), strict=True))

    def _tabulate_likelihood(self, sigma: float) -> Floats:
        log_likelihood = LOG_LIKELIHOODS[self.baseline.family]
        return log_likelihood(np.arange(len(self.edges) + 1)[:, None], _GRID, sigma, self.edges)

    def _compute_log_ratios(self, side: int, new: Floats, table: Floats) -> Floats:
        step = _GRID[1] - _GRID[0]
        old, other = self.effects[side] / step, (self.effects[1 - side] - _GRID[0]) / step
        groups, others = self.indexes[side], self.indexes[1 - side]
        tables = np.stack([self.table, table])
        return _sum_log_ratios(groups, others, self.levels, old, new / step, other, tables)

    def _update_effects(self, side: int) -> float:
        old, sd, prior_mean = self.effects[side], self.sds[side], 0 if side else self.alpha
        steps = 2.4 / np.sqrt(self.counts[side] * self.information[side] + sd**-2)
        new = self.rng.normal(old, steps)
        log_ratios = self._compute_log_ratios(side, new, self.table)
        log_ratios -= ((new - prior_mean) ** 2 - (old - prior_mean) ** 2) / (2 * sd**2)
        accepted = log_ratios > -self.rng.exponential(size=len(old))
        old[accepted] = new[accepted]
        return float(accepted.mean())

    def _update_shift(self) -> None:
        """Sample the shift of alpha and the items against the users, which changes no latent."""
        users = self.effects[1]
        precision = len(users) / self.sds[1] ** 2 + _PRIOR_SD**-2
        precision_weighted_mean = users.sum() / self.sds[1] ** 2 - self.alpha / _PRIOR_SD**2
        shift = self.rng.normal(precision_weighted_mean / precision, precision**-0.5)
        self.alpha += shift
        self.effects = [self.effects[0] + shift, users - shift]

    def _update_hyperparameters(self) -> None:
        items, users = self.effects
        precision = len(items) / self.sds[0] ** 2 + _PRIOR_SD**-2
        self.alpha = self.rng.normal(items.sum() / self.sds[0] ** 2 / precision, precision**-0.5)
        for side, deviations in enumerate((items - self.alpha, users)):
            # Proposed from the conditional under a 1 / sd prior, and corrected to the half-normal.
            old = self.sds[side]
            new = np.sqrt(deviations @ deviations / self.rng.chisquare(len(deviations)))
            if self._accept_proposal(lambda sd: np.log(sd) - sd**2 / 2, old, new) and new > 1e-6:
                self.sds[side] = new

    def _update_sigma(self) -> bool:
        new = self.sigma * np.exp(self.rng.normal(0, self.sigma_step))
        table = self._tabulate_likelihood(new)
        log_ratio = float(self._compute_log_ratios(0, self.effects[0], table).sum())
        accepted = self._accept_proposal(
            lambda sd: np.log(sd) - (sd / _PRIOR_SD) ** 2 / 2, self.sigma, new, log_ratio
        )
        if accepted:
            self.sigma, self.table = new, table
        return accepted

    def _accept_proposal(
        self, log_weight: Callable[[float], float], old: float, new: float, log_ratio: float = 0.0
    ) -> bool:
        return bool(log_ratio + log_weight(new) - log_weight(old) > -self.rng.exponential())
