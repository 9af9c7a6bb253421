"""Fitting the interaction model: signals on the training users, weights on validation users."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, sparse, special

from starwise.core.arrays import Bools, Floats, Ints
from starwise.data.sampling import limit_users
from starwise.taste.batch import UNRATED, HistoryBatch, UserItemMatrix
from starwise.taste.implicit_feedback import LIKE_EXPONENT, WEIGHT_KNOTS, InteractionModel
from starwise.taste.interaction_svd import InteractionSvd, find_item_neighbors
from starwise.taste.preference_model import PreferenceModel
from starwise.taste.top_n import select_top_columns

# The prior mean of the weights. Rows are WEIGHT_KNOTS. Columns are the intercept, popularity,
# item regression, content, item neighbors, creator and series.
DEFAULT_WEIGHTS = np.array(
    [
        [-3.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0],
        [-3.0, 0.7, 0.5, 1.0, 1.0, 0.3, 0.5],
        [-3.0, 0.6, 0.7, 1.0, 1.5, 0.3, 0.5],
        [-3.0, 0.6, 0.9, 1.0, 1.5, 0.3, 0.5],
    ]
)
MAX_INTERACTIONS = 10_000_000  # a larger dataset's signals are fitted to a sample of users
_PENALTY_INDICES = (20, 5, 80)  # the grid of `InteractionSvd.build_regression`, default first
_MAX_VALIDATION_USERS = 400
_N_CANDIDATES = 200
_WEIGHT_PENALTY = 5.0


@dataclass(frozen=True)
class _ValidationBatch:
    histories: HistoryBatch  # the revealed part
    is_relevant: Bools  # users x catalog: held out and liked


def sample_users(matrix: UserItemMatrix, seed: int) -> Ints:
    """Return the users with a history in random order, under `MAX_INTERACTIONS` in total."""
    lengths = matrix.history_lengths
    users = np.random.default_rng(seed).permutation(np.flatnonzero(lengths))
    return users[: max(1, len(limit_users(users, lengths, MAX_INTERACTIONS - 1)))]


def build_interaction_matrix(matrix: UserItemMatrix, users: Ints) -> sparse.csr_array:
    """Return the binary rows of `users`, in ascending user order."""
    return (matrix.entries[np.sort(users)] > 0).astype(np.float32)


def fit_interaction_model(
    matrix: UserItemMatrix,
    users: Ints,
    svd: InteractionSvd,
    preference_model: PreferenceModel,
    seed: int,
) -> InteractionModel:
    """Fit the model to the rows `users` of `matrix`. `svd` must be fitted to the same rows."""
    rng = np.random.default_rng(seed)
    n_validation = min(_MAX_VALIDATION_USERS, len(users) // 5)
    validation_users = users[matrix.history_lengths[users] >= 5][:n_validation]
    penalty_index, weights = _PENALTY_INDICES[0], DEFAULT_WEIGHTS.copy()
    if len(validation_users) >= 10:
        interactions = build_interaction_matrix(matrix, np.setdiff1d(users, validation_users))
        training_svd = InteractionSvd.fit(interactions, seed)
        model = _build_model(interactions, training_svd, penalty_index, preference_model)
        batches = _split_histories(matrix, validation_users, 20, rng)
        penalty_index = max(
            _PENALTY_INDICES,
            key=lambda index: _count_hits(_replace_penalty(model, training_svd, index), batches),
        )
        model = _replace_penalty(model, training_svd, penalty_index)
        for row, length in enumerate(WEIGHT_KNOTS):
            batches = _split_histories(matrix, validation_users, length, rng)
            weights[row] = _fit_weights(model, preference_model, batches, DEFAULT_WEIGHTS[row])
    interactions = build_interaction_matrix(matrix, users)
    model = _build_model(interactions, svd, penalty_index, preference_model)
    return replace(model, weights=weights)


def _build_model(
    interactions: sparse.csr_array,
    svd: InteractionSvd,
    penalty_index: int,
    preference_model: PreferenceModel,
) -> InteractionModel:
    popularity = np.log1p(svd.counts)
    popularity -= np.average(popularity, weights=svd.counts)
    content = preference_model.features[:-1, preference_model.content_columns]
    return InteractionModel(
        popularity,
        *svd.build_regression(penalty_index),
        content / (np.linalg.norm(content, axis=1, keepdims=True) + 1e-9),
        *find_item_neighbors(interactions),
        preference_model.item_groups[:, :-1],
        DEFAULT_WEIGHTS,
    )


def _replace_penalty(model: InteractionModel, svd: InteractionSvd, index: int) -> InteractionModel:
    sources, targets, row_sums = svd.build_regression(index)
    return replace(model, source_factors=sources, target_factors=targets, row_sums=row_sums)


def _split_histories(
    matrix: UserItemMatrix, users: Ints, length: int, rng: np.random.Generator
) -> list[_ValidationBatch]:
    """Reveal a random `length` items of each history, and at most two thirds of it."""
    batches = []
    for _, histories in matrix.iterate_batches(users):
        mask = histories.in_catalog
        order = np.argsort(np.where(mask, rng.random(mask.shape), 2), axis=1).argsort(axis=1)
        is_revealed = order < np.minimum(length, 2 * mask.sum(axis=1, keepdims=True) // 3)
        width = is_revealed.sum(axis=1).max()
        indices = np.argsort(~is_revealed, axis=1, kind="stable")[:, :width]
        items = np.where(is_revealed, histories.items, histories.n_items)
        levels = np.where(is_revealed, histories.levels, UNRATED)
        items, levels = (np.take_along_axis(values, indices, axis=1) for values in (items, levels))
        is_liked = histories.levels >= histories.liked_level
        is_relevant = histories.to_sparse(~is_revealed & is_liked).toarray() > 0
        batches.append(
            _ValidationBatch(replace(histories, items=items, levels=levels), is_relevant)
        )
    return batches


def _select_candidates(
    model: InteractionModel, batch: _ValidationBatch, n: int
) -> tuple[Ints, Bools, Bools]:
    """Return each user's top `n` items, which of them are unseen, and which are relevant."""
    log_rates = model.predict_log_rates(batch.histories)
    is_unseen = batch.histories.get_unseen_mask()
    log_rates[~is_unseen] = -np.inf
    items = select_top_columns(log_rates, n)
    is_relevant = np.take_along_axis(batch.is_relevant, items, axis=1)
    return items, np.take_along_axis(is_unseen, items, axis=1), is_relevant


def _count_hits(model: InteractionModel, batches: list[_ValidationBatch]) -> int:
    return sum(int(_select_candidates(model, batch, 30)[2].sum()) for batch in batches)


def _build_examples(
    model: InteractionModel, preference_model: PreferenceModel, batch: _ValidationBatch
) -> tuple[Floats, Bools, Floats]:
    """Return the signals, the labels and the preference model's offsets of users x candidates."""
    items, is_unseen, is_relevant = _select_candidates(model, batch, _N_CANDIDATES)
    prediction = preference_model.predict(preference_model.fold_in(batch.histories), items)
    offsets = np.where(is_unseen, LIKE_EXPONENT * prediction.log_p_like, -np.inf)
    return model.compute_signals(batch.histories, items), is_relevant, offsets


def _fit_weights(
    model: InteractionModel,
    preference_model: PreferenceModel,
    batches: list[_ValidationBatch],
    prior_weights: Floats,
) -> Floats:
    """Fit a multinomial logit over each user's candidates, then calibrate its intercept."""
    examples = (_build_examples(model, preference_model, batch) for batch in batches)
    signals, labels, offsets = (np.concatenate(arrays) for arrays in zip(*examples, strict=True))
    if not labels.any():
        return prior_weights
    # The square root limits the influence of the most active users.
    targets = labels / np.sqrt(np.maximum(labels.sum(axis=1, keepdims=True), 1))

    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        log_probabilities = special.log_softmax(signals @ weights + offsets, axis=1)
        errors = np.exp(log_probabilities) * targets.sum(axis=1, keepdims=True) - targets
        deviation = weights - prior_weights[1:]
        penalty = _WEIGHT_PENALTY * (deviation @ deviation) / 2
        loss = penalty - targets[labels] @ log_probabilities[labels]
        return float(loss), np.tensordot(errors, signals, 2) + _WEIGHT_PENALTY * deviation

    # Weights are nonnegative, so that a signal cited in a reason always raises the score.
    bounds = optimize.Bounds(0, np.inf)
    weights = optimize.minimize(compute_loss, prior_weights[1:], jac=True, bounds=bounds).x
    return np.append(_calibrate_intercept(signals @ weights + offsets, labels), weights)


def _calibrate_intercept(log_rates: Floats, labels: Bools) -> float:
    """Match the mean predicted probability of each user's top 20 candidates to their hit rate."""
    top = select_top_columns(log_rates, 20)
    log_rates, labels = np.take_along_axis(log_rates, top, 1), np.take_along_axis(labels, top, 1)
    is_finite = np.isfinite(log_rates)
    log_rates, hit_rate = log_rates[is_finite], np.clip(labels[is_finite].mean(), 1e-3, 1 - 1e-3)

    def compute_bias(intercept: float) -> float:
        return float(-np.expm1(-np.exp(log_rates + intercept)).mean() - hit_rate)

    return float(optimize.brentq(compute_bias, -log_rates.max() - 10, -log_rates.min() + 10))
