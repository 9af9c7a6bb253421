"""`OrdinalModel`: every structure and both engines behind scikit-learn's conventions."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from starwise.core.arrays import Floats, Ids, Ints
from starwise.core.errors import InputError
from starwise.core.serialization import (
    check_format_version,
    from_mapping,
    stored,
    to_mapping,
    translate_read_errors,
)
from starwise.data import encoding
from starwise.data.ratings import Ratings, get_compact_indexes
from starwise.data.scale_mapping import validate_scale
from starwise.ordinal import priors
from starwise.ordinal.diagnostics import (
    Convergence,
    compute_diagnostics,
    compute_global_diagnostics,
)
from starwise.ordinal.gibbs.sampler import SamplerConfig, sample_with_gibbs
from starwise.ordinal.posterior import Posterior
from starwise.ordinal.prediction import Predictor
from starwise.ordinal.ranks import build_rank_table, compute_star_scale
from starwise.ordinal.structures import STRUCTURES
from starwise.ordinal.summary import LatentSummary, summarize_draws

ENGINES = ("gibbs", "stan")
FORMAT_VERSION = 1
MAX_FACTORS = 128


@dataclass(frozen=True)
class _StoredHeader:
    settings: dict[str, Any] = stored("settings")  # by the constructor's public argument names
    convergence: Convergence = stored("convergence")
    user_ids: list[Any] = stored("user_ids")
    item_ids: list[Any] = stored("item_ids")


@dataclass(frozen=True)
class _StoredStatistics:
    scale: Floats = stored("classes_")
    level_counts: Ints = stored("level_counts_")
    user_counts: Ints = stored("user_counts_")
    item_counts: Ints = stored("item_counts_")
    item_means: Floats = stored("item_means_")


class OrdinalModel(BaseEstimator):  # type: ignore[misc]
    """A Bayesian model of ratings as ordered categories. `priors.py` states it in full.

    Args:
        structure: `pooled`, `hierarchical`, `response-style` or `factor`.
        engine: `gibbs` or `stan`, which fit the same model.
        link: `probit` or `logit`.
        scale: The 2 to 20 levels. By default, even steps from the lowest rating to the highest.
        n_factors: The maximum for `factor`. Factors that the data do not support shrink to zero.
        chains: The number of MCMC chains.
        warmup: Warm-up iterations per chain. By default, the engine's.
        draws: Draws per chain before the first convergence check. By default, the engine's.
        max_draws: `gibbs` extends the chains up to this length, until the diagnostics pass.
        random_state: A seed or a `numpy.random.RandomState`.
    """

    def __init__(
        self,
        structure: str = "hierarchical",
        engine: str = "gibbs",
        *,
        link: str = "probit",
        scale: Sequence[float] | None = None,
        n_factors: int = 16,
        chains: int = 4,
        warmup: int | None = None,
        draws: int | None = None,
        max_draws: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.structure = structure
        self.engine = engine
        self.link = link
        self.scale = scale
        self.n_factors = n_factors
        self.chains = chains
        self.warmup = warmup
        self.draws = draws
        self.max_draws = max_draws
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to rows `X` of (user id, item id), of any type, and their rating values `y`.

        Warns with `ConvergenceWarning` if the diagnostics fail.

        Raises:
            InputError: A setting, `X` or `y` is invalid.
        """
        return self.fit_ratings(encoding.encode_ratings(X, y, self.scale))

    def fit_ratings(self, ratings: Ratings) -> Self:
        """Fit to encoded `ratings`. Users and items that have no ratings count as unseen."""
        self._check_settings()
        if not len(ratings):
            raise InputError("There are no ratings to fit.")
        scale, rated = validate_scale(ratings.scale), ratings.compact()
        self.posterior_, self.convergence_ = self._sample(rated)
        self.classes_, self.user_ids_, self.item_ids_ = scale, rated.user_ids, rated.item_ids
        self.level_counts_: Ints = np.bincount(ratings.levels, minlength=len(scale))
        self.user_counts_: Ints = np.bincount(ratings.users, minlength=ratings.n_users)
        self.item_counts_: Ints = np.bincount(ratings.items, minlength=ratings.n_items)
        totals = np.bincount(rated.items, rated.values)
        self.item_means_: Floats = totals / self.item_counts_[self.item_indexes_]
        for cached in ("summary_", "_expected_ratings"):
            self.__dict__.pop(cached, None)
        if not self.converged_:
            message = f"The {self.structure} fit has not converged: {self.convergence_.problem}."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @property
    def converged_(self) -> bool:
        return self.convergence_.passed

    @property
    def item_indexes_(self) -> Ints:
        """The index of each of `item_ids_` in the ratings passed to `fit_ratings`."""
        return np.flatnonzero(self.item_counts_)

    @cached_property
    def summary_(self) -> LatentSummary:
        offsets = priors.compute_gap_offsets(self.level_counts_)
        draws = self.posterior_.predictive
        return summarize_draws(draws, offsets, self.user_counts_ > 0, self.item_counts_ > 0)

    def predict_proba(self, X: Any) -> Floats:
        """Return rows x levels probabilities. Unseen users and items are integrated out."""
        predictor = self._create_predictor()
        (users, user_ids), (items, item_ids) = encoding.factorize_id_columns(X)
        users = _match_ids(user_ids, self.user_ids_)[users]
        return predictor.predict(users, _match_ids(item_ids, self.item_ids_)[items])

    def predict(self, X: Any) -> Floats:
        """Return the expected rating of each (user id, item id) row of `X`."""
        return np.asarray(self.predict_proba(X) @ self.classes_)

    def score(self, X: Any, y: Any) -> float:
        """Return the mean log probability of the ratings `y` of the rows `X`."""
        probabilities = self.predict_proba(X)
        levels = encoding.convert_to_levels(
            encoding.validate_rating_values(y, len(probabilities)), self.classes_
        )
        return float(np.log(probabilities[np.arange(len(levels)), levels]).mean())

    def predict_levels(self, users: Ints, items: Ints) -> Floats:
        """Return `predict_proba` for indexes as passed to `fit_ratings`; -1 is unseen."""
        return self._create_predictor().predict(*self._compact_indexes(users, items))

    def predict_level_draws(self, users: Ints, items: Ints) -> Floats:
        """Return draws x rows x levels probabilities for such indexes."""
        return self._create_predictor().predict_draws(*self._compact_indexes(users, items))

    def get_latent_draws(self) -> Floats:
        """Return draws x `item_ids_` of intercept plus item effect, in rating units."""
        intercepts, slopes = self._compute_star_scale()
        effects = self.posterior_.item_effects
        return np.asarray(intercepts + slopes * effects.reshape(-1, effects.shape[2]))

    def get_expected_rating_draws(self) -> Floats:
        """Return draws x `item_ids_` of the mean rating if every user rated the item."""
        return self._expected_ratings

    def probability_better(self, item_id: Any, rival_id: Any) -> float:
        """Return the posterior probability that `item_id` has the higher expected rating."""
        item, other = self._expected_ratings[:, self._find_columns([item_id, rival_id])].T
        return float(np.mean((item > other) + 0.5 * (item == other)))

    def ranks(self, item_ids: Sequence[Any] | None = None) -> pd.DataFrame:
        """Rank all rated items, or `item_ids` among themselves, from best to worst.

        Raises:
            InputError: `item_ids` is empty, or names an item that has no ratings.
        """
        check_is_fitted(self, "posterior_")
        columns = slice(None) if item_ids is None else np.unique(self._find_columns(item_ids))
        latents = self.get_latent_draws()
        spreads = self._compute_star_scale()[1] * self.posterior_.item_spreads.reshape(
            len(latents), -1
        )
        return build_rank_table(
            self.item_ids_[columns],
            n_ratings=self.item_counts_[self.item_indexes_][columns],
            mean_ratings=self.item_means_[columns],
            latents=latents[:, columns],
            spreads=np.broadcast_to(spreads.mean(axis=0, dtype=float), latents.shape[1])[columns],
            expected_ratings=self._expected_ratings[:, columns],
        )

    def diagnostics(self, items: bool = False) -> pd.DataFrame:
        """Return R-hat and ESS of the global parameters and, if `items`, of each item effect."""
        check_is_fitted(self, "posterior_")
        table = compute_global_diagnostics(self.posterior_.parameters)
        if not items or not STRUCTURES[self.structure].has_effects:
            return table
        names = [f"item_effect[{item_id}]" for item_id in self.item_ids_]
        by_item = compute_diagnostics(names, self.posterior_.item_effects.transpose(2, 0, 1))
        return pd.concat([table, by_item], ignore_index=True)

    def save(self, path: str | Path) -> None:
        """Write a NumPy archive, with no pickle. Ids other than numbers and text become text."""
        check_is_fitted(self, "posterior_")
        settings = self.get_params() | {"scale": self.classes_.tolist()}
        if not isinstance(self.random_state, int | np.integer):
            settings["random_state"] = None
        ids = self.user_ids_.tolist(), self.item_ids_.tolist()
        header = to_mapping(_StoredHeader(settings, self.convergence_, *ids))
        text = json.dumps(
            {"version": FORMAT_VERSION, **header},
            default=lambda value: value.item() if isinstance(value, np.generic) else str(value),
        )
        statistics = _StoredStatistics(
            self.classes_,
            self.level_counts_,
            self.user_counts_,
            self.item_counts_,
            self.item_means_,
        )
        arrays = to_mapping(statistics) | self.posterior_.to_arrays()
        with Path(path).open("wb") as file:
            np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file of `save`.

        Raises:
            InputError: `path` is missing or damaged, or has a newer format version.
        """
        with translate_read_errors(Path(path)), np.load(path) as archive:
            arrays = dict(archive)
            mapping = json.loads(arrays["header"].tobytes())
            check_format_version(mapping["version"], FORMAT_VERSION, Path(path))
            header = from_mapping(_StoredHeader, mapping)
            statistics = from_mapping(_StoredStatistics, arrays)
            model = cls(**header.settings)
            model.posterior_, model.convergence_ = Posterior.from_arrays(arrays), header.convergence
        model.user_ids_ = pd.Series(header.user_ids).to_numpy()
        model.item_ids_ = pd.Series(header.item_ids).to_numpy()
        model.classes_, model.level_counts_ = statistics.scale, statistics.level_counts
        model.user_counts_, model.item_counts_ = statistics.user_counts, statistics.item_counts
        model.item_means_ = statistics.item_means
        return model

    def _check_settings(self) -> None:
        choices = {"structure": STRUCTURES, "engine": ENGINES, "link": priors.LINKS}
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise InputError(
                    f"Unknown {name} {getattr(self, name)!r}: choose from {', '.join(allowed)}."
                )
        minimums = {"n_factors": 1, "chains": 1, "warmup": 0, "draws": 8, "max_draws": 8}
        for name, minimum in minimums.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | np.integer) and value >= minimum):
                raise InputError(f"{name} must be an integer of at least {minimum}; got {value!r}.")
        if self.n_factors > MAX_FACTORS:
            raise InputError(f"n_factors must be at most {MAX_FACTORS}; got {self.n_factors}.")

    def _sample(self, ratings: Ratings) -> tuple[Posterior, Convergence]:
        specification = priors.ModelSpecification(self.structure, self.link, self.n_factors)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        if self.engine == "gibbs":
            lengths = SamplerConfig(self.chains, self.warmup, self.draws, self.max_draws)
            return sample_with_gibbs(ratings, specification, lengths, seed)
        from starwise.ordinal.stan.engine import sample_with_stan

        return sample_with_stan(
            ratings,
            specification,
            chains=self.chains,
            warmup=self.warmup,
            draws=self.draws,
            seed=seed,
        )

    def _create_predictor(self) -> Predictor:
        check_is_fitted(self, "posterior_")
        return Predictor(self.posterior_, self.link, priors.compute_gap_offsets(self.level_counts_))

    @cached_property
    def _expected_ratings(self) -> Floats:
        return self._create_predictor().compute_expected_ratings(self.classes_)

    def _compute_star_scale(self) -> tuple[Floats, Floats]:
        cutpoints = self.posterior_.cutpoints.reshape(-1, 1, len(self.classes_) - 1)
        intercepts, slopes = compute_star_scale(cutpoints, self.classes_, self.level_counts_)
        return intercepts.astype(np.float32), slopes.astype(np.float32)

    def _compact_indexes(self, users: Ints, items: Ints) -> tuple[Ints, Ints]:
        # The appended entry maps the index -1 to itself.
        user_indexes = np.append(get_compact_indexes(self.user_counts_), -1)
        item_indexes = np.append(get_compact_indexes(self.item_counts_), -1)
        return user_indexes[users], item_indexes[items]

    def _find_columns(self, item_ids: Sequence[Any]) -> Ints:
        requested_ids = np.fromiter(item_ids, dtype=object)
        columns = _match_ids(requested_ids, self.item_ids_)
        if not len(columns):
            raise InputError("item_ids must hold at least one id.")
        if columns.min() < 0:
            raise InputError(
                f"The item {requested_ids[columns.argmin()]!r} has no ratings in this fit."
            )
        return columns


def _match_ids(requested_ids: Ids, known_ids: Ids) -> Ints:
    """Return positions in `known_ids`, or -1. Ids match by value, then as text: 7 matches "7"."""
    positions = pd.Index(known_ids, dtype=object).get_indexer(pd.Index(requested_ids, dtype=object))
    missing = np.flatnonzero(positions < 0)
    if len(missing):
        by_text = {str(known_id): index for index, known_id in enumerate(known_ids)}
        positions[missing] = [by_text.get(str(requested_ids[index]), -1) for index in missing]
    return np.asarray(positions)
