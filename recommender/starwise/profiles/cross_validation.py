"""Cross-validation of one profile's predictions against the non-personalized baseline."""

from dataclasses import dataclass, replace

import numpy as np

from starwise.core.arrays import Bools, Floats
from starwise.core.errors import InputError
from starwise.evaluation.recommendation_metrics import compute_pair_accuracy
from starwise.taste.history import History
from starwise.taste.recommender import Recommender

MIN_RATINGS = 15
N_FOLDS = 5
N_REPEATS = 4


@dataclass(frozen=True)
class MetricComparison:
    """One metric for both predictors. The field names are the columns of `starwise check`."""

    metric: str
    your_taste: float
    crowd: float
    advantage: float  # positive when the personalized prediction is better
    advantage_se: float


@dataclass(frozen=True)
class CrossValidationResult:
    """The metrics over `n_ratings` held-out ratings."""

    n_ratings: int
    scores: list[MetricComparison]

    @property
    def summary(self) -> str:
        """A sentence that says whether the first metric differs by over two standard errors."""
        primary = self.scores[0]
        if abs(primary.advantage) <= 2 * primary.advantage_se:
            conclusion = "about as well as the crowd: the difference is within chance"
        else:
            conclusion = f"{'better' if primary.advantage > 0 else 'worse'} than the crowd"
        return f"On {self.n_ratings:,} held-out ratings, your taste predicts you {conclusion}."


def cross_validate_history(recommender: Recommender, history: History) -> CrossValidationResult:
    """Run repeated `N_FOLDS`-fold cross-validation over the catalog ratings in `history`.

    Raises:
        InputError: There are fewer than `MIN_RATINGS` of them.
    """
    catalog_rows = np.flatnonzero(np.array(history.items, dtype=int) < len(recommender.catalogue))
    if len(catalog_rows) < MIN_RATINGS:
        raise InputError(
            f"A check needs {MIN_RATINGS} ratings inside the catalog, and you have "
            f"{len(catalog_rows)}; import or rate more."
        )
    rng = np.random.default_rng(0)
    permutations = (rng.permutation(catalog_rows) for _ in range(N_REPEATS))
    folds = [fold for shuffled in permutations for fold in np.array_split(shuffled, N_FOLDS)]
    items, rows = np.array(history.items), np.arange(len(history.items))
    baseline = np.full(len(rows), np.nan)
    prior = recommender.fold_in(History(scale=history.scale))
    baseline[catalog_rows] = recommender.predict(prior, items[catalog_rows]).expected_rating
    fold_scores = np.array(
        [_score_fold(recommender, history, baseline, np.isin(rows, fold)) for fold in folds]
    )
    accuracy = _summarize_metric("pair accuracy", fold_scores[:, 0], fold_scores[:, 1], sign=1)
    error = _summarize_metric("mean absolute error", fold_scores[:, 2], fold_scores[:, 3], sign=-1)
    return CrossValidationResult(
        len(catalog_rows), [score for score in (accuracy, error) if score is not None]
    )


def _score_fold(
    recommender: Recommender, history: History, baseline: Floats, test_mask: Bools
) -> list[float]:
    """Return both pair accuracies, then both errors. `baseline` is NaN outside the catalog."""
    items, ratings = np.array(history.items), np.array(history.ratings)
    test_items = set(items[test_mask].tolist())
    training_history = replace(
        history,
        items=items[~test_mask],
        ratings=ratings[~test_mask],
        comparisons=[pair for pair in history.comparisons if test_items.isdisjoint(pair[:2])],
    )
    posterior = recommender.fold_in(training_history)
    personalized = recommender.predict(posterior, items[test_mask]).expected_rating
    # Shift the baseline to the user's mean, so that leniency does not count as personalization.
    shifted_baseline = baseline[test_mask] + np.nanmean((ratings - baseline)[~test_mask])
    predictions, targets = (personalized, shifted_baseline), ratings[test_mask]
    errors = [float(np.abs(predicted - targets).mean()) for predicted in predictions]
    return [*(compute_pair_accuracy(predicted, targets) for predicted in predictions), *errors]


def _summarize_metric(
    metric: str, personalized: Floats, baseline: Floats, sign: int
) -> MetricComparison | None:
    is_defined = ~np.isnan(personalized)
    personalized, baseline = personalized[is_defined], baseline[is_defined]
    if len(personalized) < N_FOLDS:  # nearly all ratings are equal, so few pairs have an order
        return None
    advantage = sign * (personalized - baseline)
    # Folds share their training ratings; this is Nadeau and Bengio's (2003) correction for that.
    standard_error = advantage.std(ddof=1) * np.sqrt(1 / len(personalized) + 1 / (N_FOLDS - 1))
    statistics = personalized.mean(), baseline.mean(), advantage.mean(), standard_error
    return MetricComparison(metric, *map(float, statistics))
