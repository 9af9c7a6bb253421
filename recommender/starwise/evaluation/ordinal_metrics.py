"""Metrics of predicted rating distributions and of rankings, on held-out ratings."""

import numpy as np
import pandas as pd

from starwise.core.arrays import Floats, Ints
from starwise.data.ratings import Ratings
from starwise.evaluation.pair_accuracy import compute_pair_accuracies_by_user

_MIN_PROBABILITY = 1e-300


def compute_log_scores(probabilities: Floats, levels: Ints) -> Floats:
    """Return the log probability of each of `levels` under rows x levels `probabilities`."""
    observed = probabilities[np.arange(len(levels)), levels].astype(np.float64)
    return np.log(np.maximum(observed, _MIN_PROBABILITY))


def compute_pair_accuracies(item_scores: Floats, test: Ratings) -> Floats:
    """Return each user's pair accuracy on `test`, given one score per item."""
    return compute_pair_accuracies_by_user(item_scores[test.items], test.users, test.levels)


def compute_rmse(probabilities: Floats, test: Ratings) -> float:
    """Return the RMSE of the expected rating under rows x levels `probabilities`."""
    return float(np.sqrt(np.mean((probabilities @ test.scale - test.values) ** 2)))


def compute_calibration(probabilities: Floats, levels: Ints, n_bins: int = 10) -> pd.DataFrame:
    """Return mean predicted probability and observed frequency in equal-width bins."""
    is_observed = (levels[:, None] == np.arange(probabilities.shape[1])).ravel()
    predicted = probabilities.ravel()
    bin_indexes = np.minimum(predicted * n_bins, n_bins - 1).astype(np.intp)
    counts = np.bincount(bin_indexes)
    is_occupied = counts > 0
    return pd.DataFrame(
        {
            "predicted": np.bincount(bin_indexes, predicted)[is_occupied] / counts[is_occupied],
            "observed": np.bincount(bin_indexes, is_observed)[is_occupied] / counts[is_occupied],
            "n": counts[is_occupied],
        }
    )
