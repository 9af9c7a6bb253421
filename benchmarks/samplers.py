"""The hierarchical model on the real top-100 books: Gibbs against NUTS, one chain each."""

import time
from pathlib import Path

import numpy as np
from arviz_stats.base import array_stats
from tests.ordinal.real_ratings import read_top_books

from benchmarks.harness import Measurement
from starwise import OrdinalModel
from starwise.data.ratings import Ratings
from starwise.ordinal import priors
from starwise.ordinal.stan.engine import run_stan

LABEL = "slowest global parameter, real top-100 books"
UNIT = "ESS/s"
DRAWS = 1000


def compute_bulk_ess(draws: np.ndarray) -> np.ndarray:
    """Return each parameter's bulk ESS from one chain's draws x parameters."""
    return array_stats.ess(np.asarray(draws, float).T[:, None, :], method="bulk")


def measure_gibbs_rates(ratings: Ratings, draws: int = DRAWS) -> tuple[float, float]:
    """Return ESS per second of the slowest global parameter and the median item, over ten seeds."""
    OrdinalModel(chains=1, draws=8, max_draws=8).fit_ratings(ratings)  # compiles
    slowest, item = np.mean([_measure_seed(ratings, draws, seed) for seed in range(10)], axis=0)
    return slowest, item


def _measure_seed(ratings: Ratings, draws: int, seed: int) -> tuple[float, float]:
    """Measure one seed. The time covers all of `fit_ratings`."""
    model = OrdinalModel(chains=1, draws=draws, max_draws=draws, random_state=seed)
    start = time.process_time()
    model.fit_ratings(ratings)
    cpu_seconds = time.process_time() - start
    slowest = model.diagnostics()["ess_bulk"].min()
    return slowest / cpu_seconds, np.median(
        compute_bulk_ess(model.get_latent_draws())
    ) / cpu_seconds


def measure_stan_rate(ratings: Ratings, draws: int) -> float:
    fit = run_stan(ratings, priors.ModelSpecification(), chains=1, warmup=150, draws=draws)
    samples = [fit.draws[name][0] for name in ("cutpoints", "item_sd", "user_sd")]
    return compute_bulk_ess(np.column_stack(samples)).min() / fit.cpu_seconds


def measure_numpyro_rate(ratings: Ratings, draws: int) -> float:
    """Return NumPyro's ESS per second, excluding compilation.

    The model is in single precision and sorted by level, with zero-sum effects to remove the
    unidentified directions.
    """
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions as dist
    from numpyro.infer import MCMC, NUTS, init_to_value

    by_level = [ratings.subset(ratings.levels == level) for level in range(ratings.n_levels)]

    def model() -> None:
        flat_prior = dist.ImproperUniform(
            dist.constraints.ordered_vector, (), (ratings.n_levels - 1,)
        )
        cutpoints = numpyro.sample("cutpoints", flat_prior)
        numpyro.factor("prior", dist.Normal(0, priors.CUTPOINT_SD).log_prob(cutpoints).sum())
        item_sd = numpyro.sample("item_sd", dist.HalfNormal(priors.EFFECT_SD))
        user_sd = numpyro.sample("user_sd", dist.HalfNormal(priors.EFFECT_SD))
        items = numpyro.sample("items", dist.ZeroSumNormal(item_sd, (ratings.n_items,)))
        users = numpyro.sample("users", dist.ZeroSumNormal(user_sd, (ratings.n_users,)))
        for level, rows in enumerate(by_level):
            latent = (items[rows.items] + users[rows.users]) / np.sqrt(2)
            bounds = cutpoints / np.sqrt(2)
            below = jax.lax.erfc(latent - bounds[level - 1]) if level else 0
            if level == len(by_level) - 1:
                doubled = jax.lax.erfc(bounds[-1] - latent)
            else:
                doubled = jax.lax.erfc(latent - bounds[level]) - below
            numpyro.factor(f"level {level}", jnp.log(doubled).sum())

    initial_values = {
        "cutpoints": jnp.linspace(-2.3, 0.5, ratings.n_levels - 1),
        "item_sd": 0.35,
        "user_sd": 0.55,
        "items": 0.3 * _sample_centered_noise(ratings.n_items),
        "users": 0.5 * _sample_centered_noise(ratings.n_users),
    }
    kernel = NUTS(
        model, init_strategy=init_to_value(values=initial_values), dense_mass=[("cutpoints",)]
    )
    mcmc = MCMC(kernel, num_warmup=150, num_samples=draws, progress_bar=False)
    compile_seconds = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, duration, **_: compile_seconds.append(duration * ("backend_compile" in event))
    )
    start = time.process_time()
    mcmc.run(jax.random.key(0))
    samples = [np.asarray(mcmc.get_samples()[name]) for name in ("cutpoints", "item_sd", "user_sd")]
    cpu_seconds = time.process_time() - start - sum(compile_seconds)
    return compute_bulk_ess(np.column_stack(samples)).min() / cpu_seconds


def _sample_centered_noise(size: int) -> np.ndarray:
    noise = np.random.default_rng(0).normal(size=size)
    return noise - noise.mean()


def measure(data: Path, quick: bool = False) -> list[Measurement]:
    ratings = read_top_books(data)
    if quick:
        ratings = ratings.subset(ratings.users < 100).compact()
    draws = 100 if quick else DRAWS
    gibbs_rate = measure_gibbs_rates(ratings, draws)[0]
    peers = {
        "vectorized Stan": measure_stan_rate(ratings, draws),
        "NumPyro": measure_numpyro_rate(ratings, draws),
    }
    return [
        Measurement(LABEL, UNIT, gibbs_rate, name, rate, "100 times", True)
        for name, rate in peers.items()
    ]
