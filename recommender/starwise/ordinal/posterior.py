"""The retained draws of an MCMC run, from either engine.

Global parameters are retained at every draw. Items and users are thinned evenly to a fixed budget,
so memory does not grow with the length of the run.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from starwise.core.arrays import Floats
from starwise.core.serialization import from_mapping, stored, to_mapping
from starwise.ordinal.priors import ModelSpecification

_MAX_ITEM_VALUES = 16_000_000  # over all chains; but at least 1,000 draws, for the rank intervals
_MAX_PREDICTIVE_VALUES = 64_000_000  # over all chains; but at least 32 draws


@dataclass(frozen=True)
class Draw:
    """One draw of every parameter in `priors.py`. Parts that a structure lacks are zero."""

    cutpoints: Floats = stored("cutpoints")  # the population's: K - 1
    item_effects: Floats = stored("item_effects")  # items
    item_log_spreads: Floats = stored("item_log_spreads")  # items: -log(precision) / 2
    item_factors: Floats = stored("item_factors")  # items x factors, which may be 0
    user_parameters: Floats = stored("user_traits")  # users x K with styles, or users x 1
    user_factors: Floats = stored("user_factors")  # users x factors
    user_covariance: Floats = stored("user_covariance")  # of a new user's parameters
    item_sd: float = stored("item_sd", default=0.0)
    item_spread_sd: float = stored("item_spread_sd", default=0.0)
    new_item_effect: float = stored("new_item_effect", default=0.0)  # an unrated item's prior

    def center_factors(self) -> Draw:
        """Return the same latents with centered user factors: item effects are the mean user's."""
        if not self.user_factors.size:
            return self
        average = self.user_factors.mean(axis=0)
        return replace(
            self,
            user_factors=self.user_factors - average,
            item_effects=self.item_effects + self.item_factors @ average,
        )

    def compute_user_factor_covariance(self) -> Floats:
        """Return the factors x factors second moments of the user factors."""
        factors = self.user_factors.astype(np.float32, copy=False)
        return np.asarray(factors.T @ factors / len(factors))

    def compute_interaction_variances(self) -> Floats:
        """Return, for each item, the variance of its factor term over users."""
        factors = self.item_factors.astype(np.float32, copy=False)
        return np.asarray(
            np.einsum("if,if->i", factors @ self.compute_user_factor_covariance(), factors)
        )


@dataclass(frozen=True)
class Posterior:
    """Draws, indexed by the users and items that have ratings. A user has P parameters."""

    parameters: dict[str, Floats] = stored("parameter")  # chains x draws, per global parameter
    cutpoints: Floats = stored("cutpoints")  # chains x retained draws x (K - 1)
    user_covariances: Floats = stored("user_covariances")  # chains x retained draws x P x P
    item_effects: Floats = stored("item_effects")  # chains x retained draws x items
    # The same shape, from noise and factor variance together; one column if all items share it.
    item_spreads: Floats = stored("item_spreads")
    predictive: list[Draw] = stored("draw")  # the complete draws that predictions average over

    @classmethod
    def from_recorders(cls, chains: Sequence[ChainRecorder]) -> Posterior:
        """Combine the recorders of equally long `chains`."""
        values = np.array([chain.values for chain in chains])
        cutpoints, covariances, effects, spreads = (
            np.array([[draw[part] for draw in chain.items.retained] for chain in chains])
            for part in range(4)
        )
        parameters = {name: values[:, :, index] for index, name in enumerate(chains[0].names)}
        predictive = [draw for chain in chains for draw in chain.predictive.retained]
        return cls(parameters, cutpoints, covariances, effects, spreads, predictive)

    def thin_predictive(self, max_draws: int) -> Posterior:
        """Return a copy with at most `max_draws` evenly spaced predictive draws."""
        return replace(self, predictive=self.predictive[:: -(-len(self.predictive) // max_draws)])

    def to_arrays(self) -> dict[str, Any]:
        """Return flat arrays by storage key, such as `parameter.item_sd` and `draw.cutpoints`."""
        arrays = to_mapping(self)
        parameters, draws = arrays.pop("parameter"), list(map(to_mapping, arrays.pop("draw")))
        arrays |= {f"parameter.{name}": values for name, values in parameters.items()}
        return arrays | {f"draw.{key}": np.array([draw[key] for draw in draws]) for key in draws[0]}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Posterior:
        """Invert `to_arrays`. Other keys of `arrays` are ignored."""
        parameters, stacked = (
            {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}
            for prefix in ("parameter.", "draw.")
        )
        draws = [
            from_mapping(Draw, {key: values[index] for key, values in stacked.items()})
            for index in range(len(arrays["draw.cutpoints"]))
        ]
        return from_mapping(cls, {**arrays, "parameter": parameters, "draw": draws})


class _ThinningBuffer[Value]:
    """Every nth value of a sequence of unknown length: from half of `capacity` to all of it."""

    def __init__(self, capacity: int) -> None:
        self.capacity = max(capacity, 2)
        self.retained: list[Value] = []
        self._stride = 1
        self._offer_count = 0

    def offer(self, create_value: Callable[[], Value]) -> None:
        if self._offer_count % self._stride == 0 and len(self.retained) == self.capacity:
            self.retained = self.retained[::2]
            self._stride *= 2
        if self._offer_count % self._stride == 0:
            self.retained.append(create_value())
        self._offer_count += 1


class ChainRecorder:
    """One chain's draws. An engine calls `record` for each, then `Posterior.from_recorders`."""

    def __init__(self, specification: ModelSpecification, n_chains: int) -> None:
        self.specification = specification
        self.names: list[str] = []
        self.values: list[list[float]] = []
        self._n_chains = n_chains

    def record(self, draw: Draw) -> None:
        """Copy what is retained of `draw`, which may therefore be a view of a sampler's state."""
        draw = draw.center_factors()
        interaction_variances = (
            draw.compute_interaction_variances() if self.specification.has_factors else np.zeros(1)
        )
        parameters = self._extract_global_parameters(draw, interaction_variances)
        if not self.values:
            self._allocate_buffers(draw, list(parameters))
        self.values.append([*draw.cutpoints.tolist(), *parameters.values()])
        self.items.offer(
            lambda: (
                draw.cutpoints.copy(),
                draw.user_covariance.copy(),
                draw.item_effects.astype(np.float32),
                self._compute_item_spreads(draw, interaction_variances).astype(np.float32),
            )
        )
        self.predictive.offer(lambda: _reduce_precision(draw))

    def _allocate_buffers(self, draw: Draw, names: list[str]) -> None:
        self.names = [f"cutpoint[{k + 1}]" for k in range(len(draw.cutpoints))] + names
        size = sum(np.size(getattr(draw, field.name)) for field in fields(Draw))
        n_item_draws = min(max(_MAX_ITEM_VALUES // len(draw.item_effects), 1000), 8000)
        n_predictive_draws = min(max(_MAX_PREDICTIVE_VALUES // size, 32), 256)
        self.items: _ThinningBuffer[tuple[Floats, ...]] = _ThinningBuffer(
            n_item_draws // self._n_chains
        )
        self.predictive: _ThinningBuffer[Draw] = _ThinningBuffer(
            n_predictive_draws // self._n_chains
        )

    def _compute_item_spreads(self, draw: Draw, interaction_variances: Floats) -> Floats:
        if not self.specification.has_styles:
            return np.ones(1)
        return np.sqrt(np.exp(2 * draw.item_log_spreads) + interaction_variances)

    def _extract_global_parameters(
        self, draw: Draw, interaction_variances: Floats
    ) -> dict[str, float]:
        """Return those other than the cutpoints. All are invariant to factor rotation."""
        parameters: dict[str, float] = {}
        variances = draw.user_covariance.diagonal()
        if self.specification.has_effects:
            parameters |= {"item_sd": draw.item_sd, "user_sd": variances[0] ** 0.5}
        if self.specification.has_styles:
            parameters |= {
                "item_spread_sd": draw.item_spread_sd,
                "user_spread_sd": variances[1] ** 0.5,
            }
            if len(variances) > 2:
                parameters["user_gap_sd"] = float(variances[2:].mean() ** 0.5)
        if self.specification.has_factors and len(draw.user_factors) > 1:
            parameters["taste_sd"] = float(interaction_variances.mean() ** 0.5)
        return parameters


def _reduce_precision(draw: Draw) -> Draw:
    # Half precision rounds far below any posterior sd, and doubles the draws that fit.
    return replace(
        draw,
        cutpoints=draw.cutpoints.copy(),
        user_covariance=draw.user_covariance.copy(),
        item_effects=draw.item_effects.astype(np.float32),
        item_log_spreads=draw.item_log_spreads.astype(np.float16),
        item_factors=draw.item_factors.astype(np.float16),
        user_parameters=draw.user_parameters.astype(np.float16),
        user_factors=draw.user_factors.astype(np.float16),
    )
