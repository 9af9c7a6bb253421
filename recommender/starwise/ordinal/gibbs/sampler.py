"""Run several chains, and extend them until the diagnostics pass or the draw budget is spent."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from starwise.core import progress
from starwise.core.blas import limit_blas_threads
from starwise.core.jit import get_thread_count, run_interruptibly
from starwise.data.ratings import Ratings
from starwise.ordinal.diagnostics import MIN_ESS, Convergence, assess_convergence
from starwise.ordinal.gibbs.chain import Chain
from starwise.ordinal.gibbs.factor_chain import FactorChain
from starwise.ordinal.gibbs.response_style_chain import ResponseStyleChain
from starwise.ordinal.gibbs.sharded_ratings import ShardedRatings
from starwise.ordinal.gibbs.shared_cutpoint_chain import SharedCutpointChain
from starwise.ordinal.posterior import ChainRecorder, Posterior
from starwise.ordinal.priors import ModelSpecification
from starwise.ordinal.structures import STRUCTURES

_INITIAL_DRAWS = 250
_MAX_DRAWS = 8000
_FACTOR_BUDGET = 1.2e9  # default limit for `factor` on ratings x draws x chains


@dataclass(frozen=True)
class SamplerConfig:
    """The number of chains, and of sweeps per chain. None selects the structure's default.

    Attributes:
        draws: Draws before the first convergence check.
        max_draws: The limit on extension. If set, a poorly mixing run does not stop early.
    """

    chains: int = 4
    warmup: int | None = None
    draws: int | None = None
    max_draws: int | None = None


def start_chain(sharded_ratings: ShardedRatings, rng: np.random.Generator) -> Chain:
    """Return a randomly initialized chain for the structure of `sharded_ratings`."""
    if sharded_ratings.specification.has_factors:
        return FactorChain(sharded_ratings, rng)
    if sharded_ratings.specification.has_styles:
        return ResponseStyleChain(sharded_ratings, rng)
    return SharedCutpointChain(sharded_ratings, rng)


class _ChainRunner:
    """One chain and the recorder of its draws."""

    def __init__(
        self, sharded_ratings: ShardedRatings, n_chains: int, seed: np.random.SeedSequence
    ) -> None:
        self.chain = start_chain(sharded_ratings, np.random.Generator(np.random.SFC64(seed)))
        self.recorder = ChainRecorder(sharded_ratings.specification, n_chains)

    def iterate_sweeps(
        self, warmup: int, draws: int, on_sweep: Callable[[], None]
    ) -> Iterator[None]:
        """Run `warmup + draws` sweeps, yielding after each so that the caller can stop."""
        workspace = self.chain.create_workspace()
        for sweep in range(warmup + draws):
            with np.errstate(over="ignore", invalid="ignore"):  # a non-finite proposal is rejected
                self.chain.sweep(workspace, sweep if sweep < warmup else None)
            if sweep >= warmup:
                self.recorder.record(self.chain.get_draw())
            on_sweep()
            yield


def sample_with_gibbs(
    ratings: Ratings, specification: ModelSpecification, config: SamplerConfig, seed: int
) -> tuple[Posterior, Convergence]:
    """Return the posterior of `specification` and its diagnostics, converged or not.

    Every user and item of `ratings` must have a rating. The draws depend on `seed` and `config`,
    and not on the number of threads.
    """
    structure = specification.structure
    warmup = STRUCTURES[structure].gibbs_warmup if config.warmup is None else config.warmup
    initial_draws = config.draws or _INITIAL_DRAWS
    draw_budget = _MAX_DRAWS
    if specification.has_factors:
        draw_budget = min(int(_FACTOR_BUDGET / len(ratings) / config.chains), _MAX_DRAWS)
    draw_limit = config.max_draws or max(draw_budget, initial_draws)
    next_draws = min(initial_draws, draw_limit)
    parallel_chains = min(get_thread_count(), config.chains)
    # BLAS threads would compete with the chains', and make sums depend on their number.
    with limit_blas_threads():
        sharded_ratings = ShardedRatings(
            ratings, specification, get_thread_count() // parallel_chains
        )
        seeds = np.random.SeedSequence(seed).spawn(config.chains)
        runners = [_ChainRunner(sharded_ratings, config.chains, chain_seed) for chain_seed in seeds]
        draw_count = 0
        while True:
            label = f"{'Extending' if draw_count else 'Sampling'} the {structure} model"
            with progress.track_step(label, len(runners) * (warmup + next_draws)) as step:
                jobs = [
                    runner.iterate_sweeps(warmup, next_draws, step.advance) for runner in runners
                ]
                run_interruptibly(jobs, parallel_chains)
            warmup, draw_count = 0, draw_count + next_draws
            posterior = Posterior.from_recorders([runner.recorder for runner in runners])
            convergence = assess_convergence(posterior)
            # Short chains overestimate their ESS, so this test errs toward continuing.
            is_too_slow = draw_count * MIN_ESS > 1.5 * draw_limit * convergence.min_ess
            cannot_converge = is_too_slow and draw_count * 5 >= draw_limit and not config.max_draws
            if convergence.passed or draw_count >= draw_limit or cannot_converge:
                return posterior, convergence
            growth = np.clip(1.15 * convergence.estimate_length_ratio() - 1, 0.25, 1.5)
            next_draws = min(int(draw_count * growth) + 1, draw_limit - draw_count)
