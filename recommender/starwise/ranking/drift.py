"""Drift detection: whether an item's new ratings fit the previous run's predictions."""

import numpy as np
import pandas as pd
from scipy import stats

from starwise.core.arrays import Bools, Floats, Ids, Ints
from starwise.core.errors import InsufficientDataError
from starwise.data.ratings import Ratings
from starwise.ordinal.model import OrdinalModel

FALSE_DISCOVERY_RATE = 0.05
_MIN_ITEMS_TO_CENTER = 20
_BATCH_SIZE = 200_000  # ratings handled at once, which bounds the memory


def compute_rating_keys(ratings: Ratings) -> Ints:
    """Return one sorted integer key per rating, in the indexes of a model fitted to them."""
    rated = ratings.compact()
    keys = _pack_keys(rated.users, rated.items, rated.levels, rated.n_items, rated.n_levels)
    keys.sort()
    return keys


def detect_drift(previous: OrdinalModel, previous_keys: Ints, ratings: Ratings) -> pd.DataFrame:
    """Test each previously ranked item that has new or changed ratings.

    Each new rating becomes a normal score under its predictive distribution. An item's scores are
    averaged, allowing for their correlation through the item's posterior variance. The
    Benjamini-Hochberg procedure then bounds the false discovery rate.

    Args:
        previous: The previous run's model.
        previous_keys: `compute_rating_keys` of the ratings that it was fitted to.
        ratings: All current ratings.

    Returns:
        The rows of `results.rank_moves`, by ascending p-value.

    Raises:
        InsufficientDataError: `ratings` has another scale than `previous`.
    """
    if previous.classes_.tolist() != ratings.scale.tolist():
        raise InsufficientDataError("The scale has changed since the previous run.")
    new_ratings = _score_ratings(previous, *_find_new_ratings(previous, previous_keys, ratings))
    tests = new_ratings.groupby("item").agg(
        n_new_ratings=("score", "size"),
        predicted_rating=("predicted", "mean"),
        observed_rating=("observed", "mean"),
        score=("score", "mean"),
    )
    scores, counts = tests.pop("score"), tests["n_new_ratings"]
    if len(tests) >= _MIN_ITEMS_TO_CENTER:
        # Remove the shift common to all items; it does not change their order.
        scores -= scores.mean()
    correlations = _compute_score_correlations(previous)[tests.index]
    tests["z_score"] = scores / np.sqrt(correlations + (1 - correlations) / counts)
    tests["p_value"] = 2 * stats.norm.sf(tests["z_score"].abs())
    tests["q_value"] = stats.false_discovery_control(tests["p_value"]) if len(tests) else 1.0
    tests["is_real_move"] = tests["q_value"] <= FALSE_DISCOVERY_RATE
    tests.insert(0, "item_id", previous.item_ids_[tests.index])
    return tests.sort_values("p_value", ignore_index=True)


def compute_normal_scores(probabilities: Floats, levels: Ints) -> Floats:
    """Return the mean of a standard normal over the quantiles of each observed level.

    Unlike a standardized residual, this never has heavier tails than a normal, so one improbable
    rating cannot flag an item. `probabilities` is rows x levels.
    """
    rows = np.arange(len(levels))
    mass = probabilities[rows, levels]
    upper = np.cumsum(probabilities, axis=1)[rows, levels]
    densities = stats.norm.pdf(stats.norm.ppf(np.clip([upper - mass, upper], 0, 1)))
    return np.asarray((densities[0] - densities[1]) / mass)


def _find_new_ratings(
    previous: OrdinalModel, previous_keys: Ints, ratings: Ratings
) -> tuple[Ints, Ints, Ints]:
    """Return their users, items and levels in the previous model's indexes; a new user is -1."""
    user_positions = _find_positions(ratings.user_ids, previous.user_ids_)
    item_positions = _find_positions(ratings.item_ids, previous.item_ids_)
    is_new = np.empty(len(ratings), bool)
    for rows in _slice_batches(len(ratings)):
        users, items = user_positions[ratings.users[rows]], item_positions[ratings.items[rows]]
        keys = _pack_keys(
            users, items, ratings.levels[rows], len(previous.item_ids_), ratings.n_levels
        )
        is_new[rows] = (items >= 0) & ((users < 0) | ~_is_in_sorted(keys, previous_keys))
    new_ratings = ratings.subset(is_new)
    return user_positions[new_ratings.users], item_positions[new_ratings.items], new_ratings.levels


def _slice_batches(n_rows: int) -> list[slice]:
    return [slice(start, start + _BATCH_SIZE) for start in range(0, n_rows, _BATCH_SIZE)]


def _score_ratings(previous: OrdinalModel, users: Ints, items: Ints, levels: Ints) -> pd.DataFrame:
    user_indexes = np.append(np.flatnonzero(previous.user_counts_), -1)[users]
    item_indexes = previous.item_indexes_[items]
    scores, predicted = np.empty(len(levels)), np.empty(len(levels))
    for rows in _slice_batches(len(levels)):
        probabilities = previous.predict_levels(user_indexes[rows], item_indexes[rows])
        scores[rows] = compute_normal_scores(probabilities, levels[rows])
        predicted[rows] = probabilities @ previous.classes_
    observed = previous.classes_[levels]
    return pd.DataFrame(
        {"item": items, "score": scores, "predicted": predicted, "observed": observed}
    )


def _compute_score_correlations(previous: OrdinalModel) -> Floats:
    """Return, for each item, the correlation between the scores of two new ratings."""
    posterior = previous.posterior_
    posterior_variance = posterior.item_effects.var(axis=(0, 1))
    noise_variance = posterior.item_spreads.mean(axis=(0, 1)) ** 2
    return np.asarray(posterior_variance / (posterior_variance + noise_variance))


def _pack_keys(users: Ints, items: Ints, levels: Ints, n_items: int, n_levels: int) -> Ints:
    return (users.astype(np.int64) * n_items + items) * n_levels + levels


def _is_in_sorted(keys: Ints, sorted_keys: Ints) -> Bools:
    return np.asarray(sorted_keys.take(np.searchsorted(sorted_keys, keys), mode="clip") == keys)


def _find_positions(ids: Ids, known_ids: Ids) -> Ints:
    positions = pd.Index(known_ids, dtype=object).get_indexer(pd.Index(ids, dtype=object))
    return np.asarray(positions, dtype=np.int32)
