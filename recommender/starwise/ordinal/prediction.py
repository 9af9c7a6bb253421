"""Level probabilities and expected ratings from posterior draws.

Unknown normal terms (a cold-start user's or item's effect and factor term) are integrated out
exactly, as extra error variance. A cold-start user's response style is averaged over a quasi-Monte
Carlo sample from its prior.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import special

from starwise.core.arrays import Floats, Ints
from starwise.core.jit import kernel, map_in_threads
from starwise.ordinal.links import get_normal_mixture, normal_cdf
from starwise.ordinal.posterior import Draw, Posterior
from starwise.ordinal.priors import compute_user_cutpoints

_QMC_SIZE = 64
_QMC_SIZE_PER_DRAW = 8  # successive draws rotate through the sample
_EFFECT_NODES, _SPREAD_NODES = 64, 8
_MIN_PROBABILITY = 1e-12  # keeps every level's probability positive


class Predictor:
    """Posterior predictions for the user and item indexes of `posterior`; -1 is cold-start."""

    def __init__(self, posterior: Posterior, link: str, gap_offsets: Floats) -> None:
        self._posterior, self._offsets = posterior, gap_offsets
        self._mixture = np.array(get_normal_mixture(link), dtype=np.float32)

    def predict(self, users: Ints, items: Ints) -> Floats:
        """Return rows x levels probabilities, averaged over draws."""
        n_items = self._posterior.item_effects.shape[2]
        pairs, inverse = np.unique(
            (users + np.int64(1)) * (n_items + 1) + items + 1, return_inverse=True
        )
        users, items = pairs // (n_items + 1) - 1, pairs % (n_items + 1) - 1
        total = np.zeros((len(self._offsets) + 1, len(pairs)))
        for probabilities in self._predict_by_draw(users, items):
            total += probabilities
        total += _MIN_PROBABILITY
        return np.asarray((total / total.sum(axis=0)).T[inverse])

    def predict_draws(self, users: Ints, items: Ints) -> Floats:
        """Return draws x rows x levels probabilities."""
        return np.array([draw.T for draw in self._predict_by_draw(users, items)])

    def _predict_by_draw(self, users: Ints, items: Ints) -> Iterator[Floats]:
        # Index only the requested users and items, to avoid converting each draw's full arrays.
        unique_users, user_rows = np.unique(users, return_inverse=True)
        unique_items, item_rows = np.unique(items, return_inverse=True)
        new_users = np.flatnonzero(users < 0)
        for draw_index, draw in enumerate(self._posterior.predictive):
            user_parameters = draw.user_parameters[unique_users].astype(float)
            means, spreads, variances = _compute_item_terms(
                draw, unique_users, user_rows, unique_items, item_rows
            )
            out = np.zeros((len(self._offsets) + 1, len(users)), np.float32)
            self._accumulate(
                draw.cutpoints, user_parameters, user_rows, means, spreads, variances, out
            )
            if len(new_users):
                user_sample, variance = _sample_users(draw.user_covariance)
                user_sample = np.roll(user_sample, -draw_index * _QMC_SIZE_PER_DRAW, axis=0)[
                    :_QMC_SIZE_PER_DRAW
                ]
                terms = means[new_users], spreads[new_users], variances[new_users] + variance
                out[:, new_users] = self._average_over_users(draw.cutpoints, user_sample, *terms)
            yield out

    def _accumulate(
        self,
        cutpoints: Floats,
        user_parameters: Floats,
        rows: Ints,
        means: Floats,
        spreads: Floats,
        variances: Floats,
        out: Floats,
    ) -> None:
        user_cutpoints, noise = (
            np.broadcast_to(cutpoints, (len(user_parameters), len(cutpoints))),
            np.ones(len(user_parameters)),
        )
        if user_parameters.shape[1] > 1:
            user_cutpoints, noise = (
                compute_user_cutpoints(cutpoints, user_parameters[:, 2:], self._offsets),
                np.exp(user_parameters[:, 1]),
            )
        bounds = np.ascontiguousarray((user_cutpoints - user_parameters[:, :1]).T, dtype=np.float32)
        terms = np.array([means, (noise[rows] * spreads) ** 2, variances], dtype=np.float32)
        _add_probabilities(bounds, rows.astype(np.uint32), terms, self._mixture, out)

    def _average_over_users(
        self,
        cutpoints: Floats,
        user_sample: Floats,
        means: Floats,
        spreads: Floats,
        variances: Floats,
    ) -> Floats:
        size = len(means)
        out = np.zeros((len(cutpoints) + 1, len(user_sample) * size), np.float32)
        means, spreads, variances = np.tile([means, spreads, variances], len(user_sample))
        sample_rows = np.repeat(np.arange(len(user_sample)), size)
        self._accumulate(cutpoints, user_sample, sample_rows, means, spreads, variances, out)
        return np.asarray(out.reshape(len(out), len(user_sample), size).mean(axis=1))

    def compute_expected_ratings(self, scale: Floats) -> Floats:
        """Return draws x items of the mean rating on `scale`, over the user population."""
        posterior = self._posterior
        n_chains, n_draws, n_items = posterior.item_effects.shape
        out = np.empty((n_chains, n_draws, n_items), np.float32)

        def fill_chain(chain: int) -> None:
            for index in ((chain, draw_index) for draw_index in range(n_draws)):
                effects, log_spreads = (
                    posterior.item_effects[index],
                    np.log(posterior.item_spreads[index]),
                )
                # Interpolate in a table over (log spread, effect), whatever the number of items.
                effect_nodes, column_positions = _create_nodes(effects, _EFFECT_NODES)
                spread_nodes, row_positions = _create_nodes(log_spreads, _SPREAD_NODES)
                user_sample, variance = _sample_users(posterior.user_covariances[index])
                means = np.tile(effect_nodes, len(spread_nodes))
                spreads = np.repeat(np.exp(spread_nodes), len(effect_nodes))
                terms = means, spreads, np.full(len(means), variance)
                table = scale @ self._average_over_users(
                    posterior.cutpoints[index], user_sample, *terms
                )
                _interpolate(
                    table.reshape(len(spread_nodes), -1),
                    row_positions,
                    column_positions,
                    out[index],
                )

        map_in_threads(fill_chain, range(n_chains))
        return out.reshape(-1, n_items)


def _compute_item_terms(
    draw: Draw, users: Ints, user_rows: Ints, items: Ints, item_rows: Ints
) -> tuple[Floats, Floats, Floats]:
    """Return each pair's latent without the user effect, item spread and unknown variance."""
    is_known = items >= 0
    means = np.where(is_known, draw.item_effects[items], draw.new_item_effect)[item_rows]
    spreads = np.exp(np.where(is_known, draw.item_log_spreads[items].astype(float), 0))[item_rows]
    variances = np.where(is_known, 0, draw.item_sd**2)[item_rows]
    if not draw.item_factors.size:
        return means, spreads, variances
    user_factors = draw.user_factors[users].astype(np.float32) * (users >= 0)[:, None]
    item_factors = draw.item_factors[items].astype(np.float32) * is_known[:, None]
    means = means + np.einsum("nf,nf->n", user_factors[user_rows], item_factors[item_rows])
    if users[0] < 0 or items[0] < 0:
        all_items = draw.item_factors.astype(np.float32)
        item_moments = all_items.T @ all_items / len(all_items)
        user_moments = draw.compute_user_factor_covariance()
        new_user, new_item = users[user_rows] < 0, ~is_known[item_rows]
        variances = (
            variances
            + new_user * ((item_factors @ user_moments) * item_factors).sum(axis=1)[item_rows]
            + new_item * ((user_factors @ item_moments) * user_factors).sum(axis=1)[user_rows]
            + (new_user & new_item) * (user_moments * item_moments).sum()
        )
    return means, spreads, variances


@cache
def _sample_standard_normal(size: int) -> Floats:
    from scipy.stats import qmc

    half = special.ndtri(qmc.Sobol(size, seed=0).random(_QMC_SIZE // 2))
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    return np.asarray(np.stack([half, -half], axis=1).reshape(-1, size))


def _sample_users(covariance: Floats) -> tuple[Floats, float]:
    """Return a QMC sample of user parameters, and the effect's variance given the style."""
    if len(covariance) == 1:
        return np.zeros((1, 1)), float(covariance[0, 0])
    cholesky = np.linalg.cholesky(covariance[::-1, ::-1])[::-1, ::-1]
    return _sample_standard_normal(len(cholesky) - 1) @ cholesky[:, 1:].T, float(
        cholesky[0, 0] ** 2
    )


def _create_nodes(values: Floats, count: int) -> tuple[Floats, Floats]:
    """Return `count` evenly spaced nodes over `values`, and each value's fractional position."""
    low, span = float(values.min()), float(np.ptp(values))
    if span == 0:
        return np.array([low]), np.zeros(len(values), np.float32)
    return np.linspace(low, low + span, count), (values - low) * np.float32((count - 1) / span)


@kernel
def _interpolate(
    table: Floats, row_positions: Floats, column_positions: Floats, out: Floats
) -> None:
    last_row, last_column = table.shape[0] - 1, table.shape[1] - 1
    for item in range(len(out)):
        y, x = row_positions[item if len(row_positions) > 1 else 0], column_positions[item]
        row, column = max(min(int(y), last_row), 0), max(min(int(x), last_column), 0)
        next_row, next_column = min(row + 1, last_row), min(column + 1, last_column)
        upper = table[row, column] + (x - column) * (table[row, next_column] - table[row, column])
        lower = table[next_row, column] + (x - column) * (
            table[next_row, next_column] - table[next_row, column]
        )
        out[item] = upper + (y - row) * (lower - upper)


@kernel
def _add_probabilities(
    bounds: Floats, rows: Ints, terms: Floats, mixture: Floats, out: Floats
) -> None:
    """Add to `out`, levels x pairs. `terms` is (mean, noise variance, other variance) x pairs."""
    means, noises, variances = terms[0], terms[1], terms[2]
    size = len(rows)
    inverse_scales, distances = np.empty(size, np.float32), np.empty(size, np.float32)
    # Signed tails: a CDF less its step at zero, whose differences stay exact near one.
    tails, steps = np.empty(size, np.float32), np.empty(size, np.float32)
    for component in range(mixture.shape[1]):
        weight, variance_ratio = (
            mixture[0, component],
            mixture[1, component] * mixture[1, component],
        )
        for n in range(size):
            inverse_scales[n] = np.float32(1) / np.sqrt(variance_ratio * noises[n] + variances[n])
            tails[n] = steps[n] = 0
        for level in range(len(bounds)):
            for n in range(size):
                distances[n] = (bounds[level, rows[n]] - means[n]) * inverse_scales[n]
            probabilities = out[level]
            for n in range(size):
                step = np.float32(distances[n] > 0)
                tail_mass = normal_cdf(-abs(distances[n]))
                tail = -tail_mass if step else tail_mass
                mass = tail - tails[n] if step == steps[n] else np.float32(1) + tail - tails[n]
                probabilities[n] += weight * abs(mass)
                tails[n], steps[n] = tail, step
        for n in range(size):
            out[-1, n] += weight * (-tails[n] if steps[n] else np.float32(1) - tails[n])
