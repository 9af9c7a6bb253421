"""The default recommender. It stores no per-user data, and needs only NumPy and SciPy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from starwise.core.arrays import Bools, Floats, Ints
from starwise.core.serialization import read_directory, stored, write_directory
from starwise.taste.attribution import (
    DEFAULT_OBJECTIVE,
    RankingObjective,
    SortKey,
    attribute_scores,
)
from starwise.taste.batch import HistoryBatch
from starwise.taste.catalogue import DEFAULT_FILTERS, Filters, ItemCatalog
from starwise.taste.description import TasteDescription, describe_taste
from starwise.taste.explanations import Explainer, Explanation
from starwise.taste.history import History
from starwise.taste.implicit_feedback import InteractionModel
from starwise.taste.posterior import UserPosterior, UtilityPosterior, compute_utility_posterior
from starwise.taste.preference_model import Prediction, PreferenceModel, UserPosteriorBatch
from starwise.taste.top_n import deduplicate_series, select_top_columns

FORMAT_VERSION = 1
_INDEX_FILE = "recommender.json"
_RETRIEVAL_FACTOR = 15  # times the list length: the candidates that the first stage retrieves
_EXPLANATION_PAGE_SIZE = 200  # bounds the items x history entries arrays of an attribution


@dataclass(frozen=True)
class Recommendation:
    position: int  # from 1
    item: int
    item_id: str
    title: str
    creator: str
    year: int | None
    score: float
    chance: float  # the probability that the user interacts with the item and likes it
    p_like: float  # the probability of liking it, given an interaction
    expected_rating: float  # on the user's scale
    reason: str


@dataclass(frozen=True)
class Neighbor:
    item: int
    item_id: str
    title: str
    creator: str
    year: int | None
    correlation: float


@dataclass(frozen=True)
class Recommender:
    """An ordinal preference model combined with an implicit-feedback interaction model."""

    catalogue: ItemCatalog = stored("catalogue")
    preference_model: PreferenceModel = stored("model")
    interaction_model: InteractionModel = stored("pick_up")
    liked_from: float = stored("liked_from")

    @classmethod
    def load(cls, directory: str | Path) -> Recommender:
        """Read the output of `save`, with memory-mapped arrays.

        Raises:
            UnreadableFileError: `directory` is missing or damaged.
            FormatVersionError: A newer release wrote it.
        """
        return read_directory(cls, Path(directory) / _INDEX_FILE, FORMAT_VERSION)

    def save(self, directory: str | Path) -> None:
        """Write one JSON file and one `.npy` file per array into `directory`."""
        write_directory(self, Path(directory) / _INDEX_FILE, FORMAT_VERSION)

    @property
    def scale(self) -> Floats:
        return self.preference_model.scale

    @cached_property
    def cold_start_prediction(self) -> Prediction:
        """The prediction of every item for a user with an empty history."""
        return self.predict(self.fold_in(History()), np.arange(len(self.catalogue)))

    def fold_in(self, history: History) -> UserPosterior:
        """Return one user's posterior, without a refit. An invalid `history` is an `InputError`."""
        batch = HistoryBatch.from_history(history, len(self.catalogue), self.scale, self.liked_from)
        return UserPosterior(self.preference_model.fold_in(batch))

    def predict(self, posterior: UserPosterior, items: Sequence[int] | Ints) -> Prediction:
        """Return the predictive distribution of each of `items`, on the user's scale."""
        batch = self.preference_model.predict(posterior.batch, np.asarray(items, np.int64)[None])
        return replace(batch, latent=batch.latent[0], sd=batch.sd[0], cutpoints=batch.cutpoints[0])

    def predict_utilities(
        self, posterior: UserPosterior, items: Sequence[int] | Ints
    ) -> UtilityPosterior:
        """Return the joint posterior of the user's utilities for `items`."""
        indices = np.asarray(items, np.int64)
        return compute_utility_posterior(self.preference_model, posterior, indices)

    def score(
        self, posterior: UserPosterior, by: SortKey = "chance", lesser_known: float = 0.0
    ) -> Floats:
        """Return the ranking score of every catalog item. See `recommend` for the arguments."""
        prediction = self.predict(posterior, np.arange(len(self.catalogue)))
        log_rates = self.interaction_model.predict_log_rates(posterior.batch.histories)[0]
        objective = RankingObjective(by, lesser_known)
        return objective.score(prediction, log_rates, self.interaction_model.popularity)

    def select_top_n(
        self,
        posterior: UserPosterior,
        scores: Floats,
        n: int = 10,
        filters: Filters = DEFAULT_FILTERS,
    ) -> list[int]:
        """Return the user's top `n` candidates under `filters`, by any catalog-wide `scores`."""
        mask = self.catalogue.get_candidate_mask(posterior.batch.histories, filters)[0]
        return self.catalogue.select_top_n(scores, mask, n, filters)

    def recommend(
        self,
        posterior: UserPosterior,
        n: int = 10,
        by: SortKey = "chance",
        lesser_known: float = 0.0,
        filters: Filters = DEFAULT_FILTERS,
    ) -> list[Recommendation]:
        """Return one user's top-N list, with a reason for each item.

        Args:
            posterior: The result of `fold_in`.
            n: The maximum list length.
            by: "chance" sorts by the rate of a liked interaction, "rating" by expected rating.
            lesser_known: The weight of a bonus for unpopular items, from 0 to 1.
            filters: The candidate filters.

        Raises:
            InputError: `n`, `by` or `lesser_known` is out of range, or a genre is unknown.
        """
        items = self.select_top_n(posterior, self.score(posterior, by, lesser_known), n, filters)
        return self.explain_lists(posterior.batch, [items], RankingObjective(by, lesser_known))[0]

    def recommend_batch(self, histories: HistoryBatch, n: int) -> list[list[Recommendation]]:
        """Return each user's top `n` under the default filters, by two-stage ranking."""
        posteriors = self.preference_model.fold_in(histories)
        mask = self.catalogue.get_candidate_mask(histories, DEFAULT_FILTERS)
        items, scores = self.retrieve_and_score(posteriors, mask, n)
        ranked = np.take_along_axis(items, np.argsort(-scores, kind="stable"), axis=1).tolist()
        lists = [
            deduplicate_series(row[:length], self.catalogue.series, n)
            for row, length in zip(ranked, np.isfinite(scores).sum(axis=1), strict=True)
        ]
        return self.explain_lists(posteriors, lists)

    def retrieve_and_score(
        self, posteriors: UserPosteriorBatch, candidate_mask: Bools, n: int = 10
    ) -> tuple[Ints, Floats]:
        """Return enough items for a list of `n`, and their scores, as users x retrieved items.

        The first stage retrieves by the interaction model and the cold-start preference. Only the
        retrieved items get a personalized prediction. One outside `candidate_mask` scores `-inf`.
        """
        log_rates = self.interaction_model.predict_log_rates(posteriors.histories)
        np.putmask(log_rates, ~candidate_mask, -np.inf)
        depth = _RETRIEVAL_FACTOR * max(n, 10)
        items = select_top_columns(log_rates + self._cold_start_scores, depth)
        prediction = self.preference_model.predict(posteriors, items)
        scores = np.take_along_axis(log_rates, items, axis=1)
        return items, scores + DEFAULT_OBJECTIVE.score_preference(prediction)

    def explain_lists(
        self,
        posteriors: UserPosteriorBatch,
        lists: list[list[int]],
        objective: RankingObjective = DEFAULT_OBJECTIVE,
    ) -> list[list[Recommendation]]:
        """Add the metadata, predictions and reasons to `lists`, which has one list per user."""
        width = max(map(len, lists))
        padded = np.array([items + [0] * (width - len(items)) for items in lists], np.int64)
        results: list[list[Recommendation]] = [[] for _ in lists]
        for start in range(0, width, _EXPLANATION_PAGE_SIZE):
            page = slice(start, start + _EXPLANATION_PAGE_SIZE)
            explainer = self._build_explainer(posteriors, padded[:, page], objective)
            terms, prediction = explainer.attribution, explainer.attribution.prediction
            columns = terms.scores, terms.chance, prediction.p_like, prediction.expected_rating
            values, reasons = np.stack(columns, axis=2).tolist(), explainer.format_reasons()
            for user, rows in enumerate(results):
                for index, item in enumerate(lists[user][page]):
                    score, chance, p_like, rating = values[user][index]
                    fields = score, chance, p_like, rating, reasons[user][index]
                    metadata = self.catalogue.get_metadata(item)
                    rows.append(Recommendation(len(rows) + 1, *metadata, *fields))
        return results

    def why(
        self, posterior: UserPosterior, item: int, by: SortKey = "chance", lesser_known: float = 0.0
    ) -> Explanation:
        """Decompose the score of `item`. An index outside the catalog is an `InputError`."""
        item, objective = self.catalogue.validate_index(item), RankingObjective(by, lesser_known)
        explainer = self._build_explainer(posterior.batch, np.array([[item]]), objective)
        terms, prediction = explainer.attribution, explainer.attribution.prediction
        return Explanation(
            *self.catalogue.get_metadata(item)[:3],
            terms.scores.item(),
            terms.chance.item(),
            prediction.p_like.item(),
            prediction.expected_rating.item(),
            posterior.scale.tolist(),
            prediction.probabilities[0, 0].tolist(),
            explainer.format_reasons()[0][0],
            explainer.list_contributions(),
        )

    def similar(self, item: int, n: int = 10, filters: Filters = DEFAULT_FILTERS) -> list[Neighbor]:
        """Return the `n` items whose ratings correlate most with those of `item`, a priori."""
        catalog = self.catalogue
        correlations = self.preference_model.compute_correlations(catalog.validate_index(item))
        mask = catalog.apply_filters(filters)
        mask[item] = False
        return [
            Neighbor(*catalog.get_metadata(other), float(correlations[other]))
            for other in catalog.select_top_n(correlations, mask, n, filters)
        ]

    def describe(self, posterior: UserPosterior, n: int = 6) -> TasteDescription:
        """Summarize the user's leniency and up to `n` liked and disliked content dimensions."""
        cold_start = self.fold_in(History(scale=posterior.scale)).batch
        return describe_taste(self.preference_model, self.catalogue, posterior.batch, cold_start, n)

    @cached_property
    def _cold_start_scores(self) -> Floats:
        return DEFAULT_OBJECTIVE.score_preference(self.cold_start_prediction).astype(np.float32)

    def _build_explainer(
        self, posteriors: UserPosteriorBatch, items: Ints, objective: RankingObjective
    ) -> Explainer:
        model = self.preference_model
        attribution = attribute_scores(model, self.interaction_model, posteriors, items, objective)
        return Explainer(self.catalogue, model, posteriors.histories, items, attribution)
