"""Comparison of models by ELPD, with clustered standard errors and stacking weights."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import softmax

from starwise.core.arrays import Floats, Ints


def compute_clustered_se(values: Floats, clusters: Ints) -> float:
    """Return the standard error of the sum of `values`, independent between `clusters`."""
    totals = np.bincount(clusters, values - values.mean())[np.bincount(clusters) > 0]
    if len(totals) < 2:
        return float("nan")
    return float(np.sqrt(totals @ totals * len(totals) / (len(totals) - 1)))


def compute_stacking_weights(scores: Floats) -> Floats:
    """Return the mixture with the best log score (Yao et al. 2018). `scores`: rows x models."""
    likelihood = np.exp(scores - scores.max(axis=1, keepdims=True))
    n_rows, n_models = likelihood.shape

    # Adding the weights' sum frees them from the simplex, and they still sum to 1 at the optimum.
    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        mixture = likelihood @ weights + 1e-12
        return weights.sum() - np.log(mixture).mean(), 1 - (1 / mixture) @ likelihood / n_rows

    start, tolerances = np.full(n_models, 1 / n_models), {"ftol": 1e-14, "gtol": 1e-9}
    solution = minimize(
        compute_loss, start, jac=True, bounds=[(0, 1)] * n_models, options=tolerances
    )
    weights: Floats = solution.x / solution.x.sum()
    return weights


def compare_models(
    scores: Mapping[str, Floats], users: Ints, *, stacking: bool = True
) -> pd.DataFrame:
    """Return each model's ELPD, best first, with paired differences from the best.

    Args:
        scores: Each model's log score of the same ratings.
        users: The user of each rating, by which standard errors are clustered.
        stacking: If False, the weights are the article's softmax of the ELPDs, which any small lead
            drives to 100%.
    """
    names = sorted(scores, key=lambda name: -scores[name].sum())
    pointwise = np.column_stack([scores[name] for name in names])
    differences = pointwise - pointwise[:, :1]
    elpd = pointwise.sum(axis=0)
    return pd.DataFrame(
        {
            "model": names,
            "elpd": elpd,
            "elpd_se": [compute_clustered_se(column, users) for column in pointwise.T],
            "elpd_diff": differences.sum(axis=0),
            "diff_se": [compute_clustered_se(column, users) for column in differences.T],
            "weight": compute_stacking_weights(pointwise) if stacking else softmax(elpd),
            "n_test": len(users),
            "log_score": elpd / len(users),
        }
    )
