"""A run's served scorer: saving it, loading it, and top-N lists from it."""

from dataclasses import dataclass, replace
from pathlib import Path

from starwise.core.errors import InputError
from starwise.core.serialization import read_json, stored, write_json
from starwise.taste.attribution import DEFAULT_OBJECTIVE, RankingObjective, SortKey
from starwise.taste.batch import HistoryBatch
from starwise.taste.catalogue import DEFAULT_FILTERS, Filters
from starwise.taste.history import History
from starwise.taste.preference_model import UserPosteriorBatch
from starwise.taste.recommender import Recommendation, Recommender
from starwise.taste.scorer import Scorer
from starwise.taste.scorers import DEFAULT_SCORER, get_scorer_class
from starwise.taste.scorers.starwise import DefaultScorer

FORMAT_VERSION = 1
_MANIFEST_FILE = "served.json"
_SCORER_DIRECTORY = "scorer"


@dataclass(frozen=True)
class _Manifest:
    scorer_name: str = stored("scorer")


@dataclass(frozen=True)
class ServedScorer:
    """The scorer that orders a run's lists, with that run's default recommender.

    Whichever scorer gives the order, `score` and `reason`, the recommender supplies the catalog
    and each item's `chance`, `p_like` and `expected_rating`.
    """

    scorer: Scorer
    recommender: Recommender

    @classmethod
    def load(cls, directory: str | Path) -> ServedScorer:
        """Read a run's `recommender` directory. One with no manifest serves the default scorer.

        Raises:
            InputError: The files are missing, damaged or newer, or name an unknown scorer.
        """
        recommender, manifest_path = Recommender.load(directory), Path(directory) / _MANIFEST_FILE
        name = DEFAULT_SCORER
        if manifest_path.exists():
            name = read_json(_Manifest, manifest_path, FORMAT_VERSION).scorer_name
        if name == DEFAULT_SCORER:
            return cls(DefaultScorer(recommender), recommender)
        return cls(get_scorer_class(name).load(Path(directory) / _SCORER_DIRECTORY), recommender)

    def save(self, directory: Path) -> None:
        """Write the recommender, the scorer and a manifest that names it into `directory`."""
        self.recommender.save(directory)
        if not self.is_default:
            self.scorer.save(directory / _SCORER_DIRECTORY)
        write_json(_Manifest(self.scorer.name), directory / _MANIFEST_FILE, FORMAT_VERSION)

    @property
    def is_default(self) -> bool:
        return self.scorer.name == DEFAULT_SCORER

    @property
    def explanation_notice(self) -> str | None:
        """A sentence to show with `Recommender.why`, if that does not explain the served order."""
        if self.is_default:
            return None
        return f"This is the default scorer's score; lists are ordered by {self.scorer.name}."

    def recommend(
        self,
        history: History,
        n: int = 10,
        by: SortKey = "chance",
        lesser_known: float = 0.0,
        filters: Filters = DEFAULT_FILTERS,
    ) -> list[Recommendation]:
        """Return the top-N list for `history`. The other arguments are `Recommender.recommend`'s.

        Raises:
            InputError: An argument is invalid, or `by` or `lesser_known` is set for a scorer
                other than the default.
        """
        posterior = self.recommender.fold_in(history)
        if self.is_default:
            return self.recommender.recommend(posterior, n, by, lesser_known, filters)
        if RankingObjective(by, lesser_known) != DEFAULT_OBJECTIVE:
            raise InputError(
                f"by={by!r} and lesser_known={lesser_known} need the scorer {DEFAULT_SCORER!r}; "
                f"this run serves {self.scorer.name!r}."
            )
        return self._rank(posterior.batch, n, filters)[0]

    def recommend_batch(self, histories: HistoryBatch, n: int) -> list[list[Recommendation]]:
        """Return the top `n` of each user in `histories`, under the default filters."""
        if self.is_default:
            return self.recommender.recommend_batch(histories, n)
        return self._rank(self.recommender.preference_model.fold_in(histories), n, DEFAULT_FILTERS)

    def _rank(
        self, posteriors: UserPosteriorBatch, n: int, filters: Filters
    ) -> list[list[Recommendation]]:
        catalog, reason = self.recommender.catalogue, self.scorer.reason
        mask = catalog.get_candidate_mask(posteriors.histories, filters)
        scores = self.scorer.score(posteriors.histories, mask)
        lists = [catalog.select_top_n(*row, n, filters) for row in zip(scores, mask, strict=True)]
        return [
            [replace(row, score=float(scores[user, row.item]), reason=reason) for row in rows]
            for user, rows in enumerate(self.recommender.explain_lists(posteriors, lists))
        ]


def recommend_for_history(
    directory: str | Path, history: History, n: int = 10, filters: Filters = DEFAULT_FILTERS
) -> list[Recommendation]:
    """Load the scorer that a run's `recommender` `directory` serves, and list for `history`.

    A long-running process should keep the result of `ServedScorer.load` instead.
    """
    return ServedScorer.load(directory).recommend(history, n, filters=filters)
