"""Kernels of biased matrix factorization by stochastic gradient descent (SGD)."""

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.core.jit import kernel


@kernel
def shuffle_into_blocks(
    users: Ints,
    items: Ints,
    levels: Ints,
    user_blocks: Ints,
    item_blocks: Ints,
    starts: Ints,
    out_users: Ints,
    out_items: Ints,
    out_levels: Ints,
    seed: int,
) -> None:
    """Copy the ratings to `out_*`, grouped by block and shuffled (inside-out Fisher-Yates).

    A rating's block is `user_blocks[user] + item_blocks[item]`. `starts`, shape (n_blocks + 1,),
    must be zero on entry, and receives each block's offset.
    """
    for row in range(len(users)):
        starts[user_blocks[users[row]] + item_blocks[items[row]] + 1] += 1
    for block in range(1, len(starts)):
        starts[block] += starts[block - 1]
    ends = starts.copy()
    state = np.uint64(seed)
    for row in range(len(users)):
        block = user_blocks[users[row]] + item_blocks[items[row]]
        end = ends[block]
        ends[block] = end + 1
        # Knuth's MMIX generator; only its high bits are used.
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        swap = starts[block] + (np.int64(state >> np.uint64(33)) * (end + 1 - starts[block]) >> 31)
        out_users[end], out_users[swap] = out_users[swap], users[row]
        out_items[end], out_items[swap] = out_items[swap], items[row]
        out_levels[end], out_levels[swap] = out_levels[swap], levels[row]


@kernel
def refit_biases(
    row_indices: Ints,
    column_indices: Ints,
    levels: Ints,
    targets: Floats,
    other_biases: Floats,
    divisors: Floats,
    biases: Floats,
) -> None:
    """Set each of `biases` to its sum of residuals, given `other_biases`, over its divisor.

    `row_indices` index `biases`, `column_indices` index `other_biases`, and `levels` index
    `targets`.
    """
    for index in range(len(biases)):
        biases[index] = 0
    for row in range(len(row_indices)):
        residual = targets[np.uint8(levels[row])] - other_biases[np.uint32(column_indices[row])]
        biases[np.uint32(row_indices[row])] += residual
    for index in range(len(biases)):
        biases[index] /= divisors[index]


@kernel
def run_sgd_epoch(
    users: Ints,
    items: Ints,
    levels: Ints,
    targets: Floats,
    user_biases: Floats,
    item_biases: Floats,
    user_factors: Floats,
    item_factors: Floats,
    rate: np.float32,
    decays: Floats,
) -> None:
    """Take one SGD step per rating, in place.

    `targets` holds each level's centered rating. `decays` is `1 - rate * penalty`, in the order of
    `PENALTY_NAMES`.
    """
    user_bias_decay, item_bias_decay = decays[0], decays[1]
    user_decay, item_decay = decays[2], decays[3]
    for row in range(len(users)):
        # With unsigned indices, numba omits its wraparound check.
        user, item = np.uint32(users[row]), np.uint32(items[row])
        error = targets[np.uint8(levels[row])] - user_biases[user] - item_biases[item]
        for factor in range(user_factors.shape[1]):
            error -= user_factors[user, factor] * item_factors[item, factor]
        step = rate * error
        user_biases[user] = user_bias_decay * user_biases[user] + step
        item_biases[item] = item_bias_decay * item_biases[item] + step
        for factor in range(user_factors.shape[1]):
            user_value, item_value = user_factors[user, factor], item_factors[item, factor]
            user_factors[user, factor] = user_decay * user_value + step * item_value
            item_factors[item, factor] = item_decay * item_value + step * user_value
