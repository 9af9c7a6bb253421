"""Convergence diagnostics, and the thresholds that a published fit must pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from starwise.core.arrays import Floats
from starwise.core.serialization import stored
from starwise.ordinal.posterior import Posterior

MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_ITEM_R_HAT = 1.02
ITEM_QUANTILE = 0.99


@dataclass(frozen=True)
class Convergence:
    """The worst value of each diagnostic over a fit's parameters."""

    max_r_hat: float = stored("max_r_hat")
    min_ess: float = stored("min_ess")  # bulk or tail
    item_r_hat: float = stored("item_r_hat")  # 99% of items lie at or below it
    divergences: int = stored("divergences", default=0)  # after warm-up; only NUTS has any

    @property
    def problem(self) -> str | None:
        """The first failed check as a clause, or None if all pass."""
        if self.divergences:
            return f"Stan reported {self.divergences:,} divergent transition(s) after warm-up"
        # Each comparison is negated so that NaN fails it.
        if not self.max_r_hat <= MAX_R_HAT:
            return f"a global parameter has R-hat {self.max_r_hat:.3f}, above {MAX_R_HAT}"
        if not self.min_ess >= MIN_ESS:
            return f"a global parameter has {self.min_ess:.0f} effective draws, under {MIN_ESS}"
        if not self.item_r_hat <= MAX_ITEM_R_HAT:
            return f"1% of items have R-hat {self.item_r_hat:.3f} or more, above {MAX_ITEM_R_HAT}"
        return None

    @property
    def passed(self) -> bool:
        return self.problem is None

    def estimate_length_ratio(self) -> float:
        """Estimate the factor by which chains must grow. R-hat's excess falls as its inverse."""
        ratios = [
            MIN_ESS / self.min_ess,
            (self.max_r_hat - 1) / (MAX_R_HAT - 1),
            (self.item_r_hat - 1) / (MAX_ITEM_R_HAT - 1),
        ]
        return float(np.nan_to_num(np.max(ratios), nan=np.inf))


def compute_diagnostics(names: list[str], draws: Floats) -> pd.DataFrame:
    """Return rank-normalized R-hat and bulk and tail ESS of parameters x chains x draws."""
    # R-hat compares chains, so a single chain is split in two.
    half = draws.shape[2] // 2
    chains = draws if draws.shape[1] > 1 else draws[:, 0, : 2 * half].reshape(len(draws), 2, half)
    return pd.DataFrame(
        {
            "parameter": names,
            "r_hat": array_stats.rhat(chains),
            "ess_bulk": array_stats.ess(chains, method="bulk"),
            "ess_tail": array_stats.ess(chains, method="tail", prob=(0.05, 0.95)),
        }
    )


def compute_global_diagnostics(parameters: Mapping[str, Floats]) -> pd.DataFrame:
    """Return `compute_diagnostics` of `parameters`, each of which is chains x draws."""
    return compute_diagnostics(list(parameters), np.array(list(parameters.values())))


def compute_split_r_hat(draws: Floats) -> Floats:
    """Return each item's split R-hat from chains x draws x items. ArviZ's loop takes seconds."""
    half = draws.shape[1] // 2
    halves = [chain[part] for chain in draws for part in (slice(half), slice(-half, None))]
    within = np.mean([part.var(axis=0, ddof=1) for part in halves], axis=0)
    between = np.var([part.mean(axis=0) for part in halves], axis=0, ddof=1)
    ratio = np.divide(between, within, out=np.zeros_like(within), where=within > 0)
    return np.asarray(np.sqrt((half - 1) / half + ratio))


def assess_convergence(posterior: Posterior, divergences: int = 0) -> Convergence:
    """Summarize the diagnostics of `posterior`, whose sampler reported `divergences`."""
    item_draws = posterior.item_effects, posterior.item_spreads
    return assess_draws(posterior.parameters, item_draws, divergences)


def assess_draws(
    parameters: Mapping[str, Floats], item_draws: Sequence[Floats], divergences: int
) -> Convergence:
    """Summarize global `parameters` (chains x draws) and `item_draws` (chains x draws x items)."""
    table = compute_global_diagnostics(parameters)
    item_r_hats = (
        reduce(np.maximum, map(compute_split_r_hat, item_draws)) if item_draws else np.ones(1)
    )
    return Convergence(
        max_r_hat=float(table["r_hat"].to_numpy().max()),
        min_ess=float(table[["ess_bulk", "ess_tail"]].to_numpy().min()),
        item_r_hat=float(np.quantile(item_r_hats, ITEM_QUANTILE)),
        divergences=divergences,
    )
