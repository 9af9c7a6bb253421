"""Offline evaluation of scorers on held-out users.

The candidates are the whole catalog minus the revealed items; no other filter applies.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.data.holdout import HeldOutUser
from starwise.data.ratings import Ratings
from starwise.evaluation import recommendation_metrics
from starwise.evaluation.ordinal_metrics import compute_log_scores
from starwise.taste.batch import UserItemMatrix
from starwise.taste.scorer import Scorer
from starwise.taste.scorers import NON_PERSONALIZED_SCORER
from starwise.taste.top_n import select_top_n

LIST_LENGTH = 10
HISTORY_LENGTHS = (0, 5, 10, 20, 50)


@dataclass(frozen=True)
class UserPrediction:
    ranked_items: Ints
    test_scores: Floats  # higher for the test items that should be rated higher
    test_probabilities: Floats | None  # test items x levels


@dataclass(frozen=True)
class Evaluator:
    """Evaluates scorers on `users`, whose histories are already truncated to the revealed part."""

    users: Sequence[HeldOutUser]
    train: Ratings  # supplies the catalog size and the scale
    liked_from: float

    def predict(self, scorer: Scorer) -> list[UserPrediction]:
        """Return each user's top-10 list and test predictions from `scorer`."""
        predictions = {}
        for indices, histories in self._matrix.iterate_batches(np.arange(len(self.users))):
            mask = histories.get_unseen_mask()
            scores = scorer.score(histories, mask)
            tests = [self.users[index].test_items for index in indices]
            padded = np.array([np.resize(items, max(map(len, tests))) for items in tests])
            ratings = scorer.predict_ratings(histories, padded)
            utilities = ratings.utilities if ratings else np.take_along_axis(scores, padded, axis=1)
            for row, (index, items) in enumerate(zip(indices, tests, strict=True)):
                predictions[index] = UserPrediction(
                    np.array(select_top_n(scores[row], mask[row], LIST_LENGTH), np.int64),
                    utilities[row, : len(items)],
                    ratings.probabilities[row, : len(items)] if ratings else None,
                )
        return [predictions[index] for index in range(len(self.users))]

    def compute_metrics(self, predictions: list[UserPrediction]) -> dict[str, Floats]:
        """Return each metric for each user; NaN where the user's test ratings do not define it."""
        rows = []
        for user, prediction in zip(self.users, predictions, strict=True):
            levels, probabilities = user.test_levels, prediction.test_probabilities
            relevant = user.test_items[levels >= self._matrix.liked_level]
            log_score = (
                np.nan
                if probabilities is None
                else compute_log_scores(probabilities, levels).mean()
            )
            rows.append(
                {
                    "pair_accuracy": recommendation_metrics.compute_pair_accuracy(
                        prediction.test_scores, levels
                    ),
                    "log_score": log_score,
                    "ndcg_at_10": recommendation_metrics.compute_ndcg(
                        prediction.ranked_items, relevant
                    ),
                    "recall_at_10": recommendation_metrics.compute_recall(
                        prediction.ranked_items, relevant
                    ),
                }
            )
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def evaluate(
        self, scorers: Sequence[Scorer]
    ) -> Iterator[tuple[str, str, recommendation_metrics.Estimate]]:
        """Yield (scorer name, metric, estimate) for each defined metric.

        `scorers` must include the non-personalized one, against which gains are paired.
        """
        predictions = {scorer.name: self.predict(scorer) for scorer in scorers}
        by_scorer = {name: self.compute_metrics(each) for name, each in predictions.items()}
        baseline = by_scorer[NON_PERSONALIZED_SCORER]["pair_accuracy"]
        for name, values in by_scorer.items():
            if name != NON_PERSONALIZED_SCORER:
                values["pair_accuracy_gain"] = values["pair_accuracy"] - baseline
            estimates = {
                metric: recommendation_metrics.estimate_mean(each)
                for metric, each in values.items()
            }
            lists = [prediction.ranked_items for prediction in predictions[name]]
            estimates["coverage"] = recommendation_metrics.estimate_coverage(
                lists, self.train.n_items
            )
            # A U-statistic over pairs of users has twice the naive standard error.
            estimates["overlap"] = recommendation_metrics.estimate_mean(
                recommendation_metrics.compute_overlaps(lists), 2
            )
            yield from ((name, metric, each) for metric, each in estimates.items() if each.n_users)

    @cached_property
    def _matrix(self) -> UserItemMatrix:
        return UserItemMatrix.from_levels(
            np.repeat(np.arange(len(self.users)), [len(user.items) for user in self.users]),
            np.concatenate([user.items for user in self.users]),
            np.concatenate([user.levels for user in self.users]),
            (len(self.users), self.train.n_items),
            self.train.scale,
            self.liked_from,
        )
