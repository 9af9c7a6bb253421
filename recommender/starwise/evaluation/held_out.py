"""Held-out evaluation of the ordinal structures, the baselines and the reference models."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from starwise.core.arrays import Floats
from starwise.core.errors import InsufficientDataError
from starwise.data.holdout import TrainTestSplit
from starwise.data.ratings import Ratings
from starwise.evaluation import ordinal_metrics
from starwise.evaluation.model_comparison import compare_models
from starwise.evaluation.model_selection import PairAccuracies
from starwise.ordinal.model import OrdinalModel
from starwise.ordinal.structures import RANKING_STRUCTURES
from starwise.reference.ordinal_models import ReferenceFit

# Values of the column `protocol`.
NIGHTLY_PROTOCOL = "random-split"
REFERENCE_HELD_OUT, REFERENCE_IN_SAMPLE = "published-held-out", "published-in-sample"
# Values of the column `ranking`.
PLAIN_MEAN, DAMPED_MEAN = "plain mean", "damped mean"
DAMPING = 10  # pseudo-ratings at the overall mean, added to each item's
_MIN_USERS = 20


@dataclass(frozen=True)
class HeldOutScore:
    """One model's result on one split. A field is None where the model does not have it."""

    log_scores: Floats = field(repr=False)  # per test rating
    fit_seconds: float
    divergences: int
    rmse: float | None = None
    max_r_hat: float | None = None
    pair_accuracies: Floats | None = field(default=None, repr=False)  # per user

    @property
    def columns(self) -> dict[str, float | None]:
        """The columns of `results.model_comparison` that do not depend on the other models."""
        return {
            "rmse": self.rmse,
            "max_r_hat": self.max_r_hat,
            "fit_seconds": self.fit_seconds,
            "divergences": self.divergences,
        }

    @property
    def metrics(self) -> dict[str, float | None]:
        """`columns`, with the total and mean log score and the mean pair accuracy."""
        accuracies = self.pair_accuracies
        return self.columns | {
            "elpd": float(self.log_scores.sum()),
            "log_score": float(self.log_scores.mean()),
            "pair_accuracy": float(accuracies.mean())
            if accuracies is not None and len(accuracies)
            else None,
        }


def score_ordinal_model(
    model: OrdinalModel, test: Ratings, fit_seconds: float, *, score_ranking: bool
) -> tuple[HeldOutScore, pd.DataFrame]:
    """Return the score and calibration bins of `model`, with pair accuracies if `score_ranking`."""
    probabilities = model.predict_levels(test.users, test.items)
    accuracies = None
    if score_ranking and model.structure in RANKING_STRUCTURES:
        expected_ratings = model.get_expected_rating_draws().mean(axis=0, dtype=float)
        # An item with no training ratings has no rank, and gets the mean score.
        item_scores = np.full(test.n_items, expected_ratings.mean())
        item_scores[model.item_indexes_] = expected_ratings
        accuracies = ordinal_metrics.compute_pair_accuracies(item_scores, test)
    score = HeldOutScore(
        log_scores=ordinal_metrics.compute_log_scores(probabilities, test.levels),
        fit_seconds=fit_seconds,
        divergences=model.convergence_.divergences,
        rmse=ordinal_metrics.compute_rmse(probabilities, test),
        max_r_hat=model.convergence_.max_r_hat,
        pair_accuracies=accuracies,
    )
    return score, ordinal_metrics.compute_calibration(probabilities, test.levels)


def tabulate_scores(scores: Mapping[str, HeldOutScore], split: TrainTestSplit) -> pd.DataFrame:
    """Return the rows of `results.model_comparison` for one `split`, without their protocol."""
    log_scores = {name: score.log_scores for name, score in scores.items()}
    columns = pd.DataFrame({name: score.columns for name, score in scores.items()}, dtype=float).T
    table = compare_models(log_scores, split.test.users).join(columns, on="model")
    return table.astype({"divergences": int}).assign(n_train=len(split.train))


def tabulate_reference_fits(
    fits: Mapping[str, ReferenceFit], split: TrainTestSplit
) -> pd.DataFrame:
    """Return rows of `results.model_comparison`, held out and in sample, with softmax weights."""
    tables = []
    for protocol, rows in ((REFERENCE_HELD_OUT, split.test), (REFERENCE_IN_SAMPLE, split.train)):
        scores = {name: fit.draws.compute_log_scores(rows) for name, fit in fits.items()}
        tables.append(compare_models(scores, rows.users, stacking=False).assign(protocol=protocol))
    table = pd.concat(tables, ignore_index=True)
    return table.assign(
        max_r_hat=[fits[name].convergence.max_r_hat for name in table["model"]],
        divergences=[fits[name].convergence.divergences for name in table["model"]],
        n_train=len(split.train),
    )


def collect_pair_accuracies(
    scores: Mapping[str, HeldOutScore], split: TrainTestSplit
) -> PairAccuracies:
    """Return the pair accuracies of the plain mean, the damped mean and the rankings in `scores`.

    Raises:
        InsufficientDataError: Too few users have two different test ratings.
    """
    accuracies = {
        name: ordinal_metrics.compute_pair_accuracies(
            compute_damped_means(split.train, damping), split.test
        )
        for name, damping in ((PLAIN_MEAN, 0), (DAMPED_MEAN, DAMPING))
    }
    if (n_users := len(accuracies[PLAIN_MEAN])) < _MIN_USERS:
        raise InsufficientDataError(
            f"Only {n_users} users have two different held-out ratings, and evaluating a ranking "
            f"needs {_MIN_USERS}."
        )
    return accuracies | {
        name: values
        for name in RANKING_STRUCTURES
        if (values := scores[name].pair_accuracies) is not None
    }


def compute_damped_means(ratings: Ratings, damping: float) -> Floats:
    """Return each item's mean rating after adding `damping` ratings at the overall mean."""
    overall = ratings.values.mean()
    counts = np.bincount(ratings.items, minlength=ratings.n_items) + damping
    sums = np.bincount(ratings.items, ratings.values, ratings.n_items) + damping * overall
    means = np.full(ratings.n_items, overall)
    np.divide(sums, counts, out=means, where=counts > 0)
    return means
