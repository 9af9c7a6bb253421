"""Feature selection by ElasticNetCV, then RidgeCV on the selected dimensions."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNetCV, RidgeCV

from starwise.core.arrays import Floats
from starwise.taste.published.linear import LinearUserModel

_MIN_RATINGS = 3
_N_FOLDS = 5


def elastic_ridge(vectors: Floats, ratings: Floats) -> LinearUserModel:
    """Regress `ratings` on `vectors`, with scikit-learn's defaults in both steps.

    If no dimension is selected, the model predicts the mean. The ridge step reuses the labels of
    the selection step, so its cross-validation score is biased: evaluate on held-out ratings only.
    """
    vectors, ratings = np.asarray(vectors, np.float64), np.asarray(ratings, np.float64)
    weights = np.zeros(vectors.shape[1])
    constant_model = LinearUserModel(float(ratings.mean()) if len(ratings) else 0.0, weights)
    if len(ratings) < _MIN_RATINGS or np.ptp(ratings) == 0 or not vectors.any():
        return constant_model
    with warnings.catch_warnings():
        # The weakest penalties on the path seldom converge with fewer ratings than dimensions.
        warnings.simplefilter("ignore", ConvergenceWarning)
        selected = ElasticNetCV(cv=min(_N_FOLDS, len(ratings))).fit(vectors, ratings).coef_ != 0
    if not selected.any():
        return constant_model
    ridge = RidgeCV().fit(vectors[:, selected], ratings)
    weights[selected] = ridge.coef_
    return LinearUserModel(float(ridge.intercept_), weights)
