from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import scale
from tests.embeddings.toy_datasets import generate_ratings

from starwise.core.errors import InsufficientDataError
from starwise.embeddings.factorization import fit_factorization
from starwise.embeddings.search import (
    compute_validation_rmse,
    sample_candidates,
    sample_search_ratings,
)
from starwise.embeddings.settings import REFERENCE_FACTORIZATION, FactorizationSettings
from starwise.embeddings.sgd_kernels import run_sgd_epoch, shuffle_into_blocks
from starwise.reference.embeddings import embed_factors

RATINGS = generate_ratings()
DEFAULTS = FactorizationSettings()


def test_sgd_step_follows_loss_gradient():
    penalties, rate, target = np.array([0.1, 0.2, 0.3, 0.4]), 0.01, 1.5
    start = np.random.default_rng(0).normal(size=8)

    def compute_loss(values):
        parts = np.split(values, [1, 2, 5])
        error = target - parts[0][0] - parts[1][0] - parts[2] @ parts[3]
        return error**2 + penalties @ [part @ part for part in parts]

    gradient = (
        np.array([compute_loss(start + h) - compute_loss(start - h) for h in 1e-6 * np.eye(8)])
        / 2e-6
    )
    updated = start.astype(np.float32)
    row = np.zeros(1, np.int32), np.zeros(1, np.int32), np.zeros(1, np.int8)
    parts = updated[:1], updated[1:2], updated[2:5].reshape(1, 3), updated[5:].reshape(1, 3)
    run_sgd_epoch(
        *row, np.float32([target]), *parts, np.float32(rate), np.float32(1 - rate * penalties)
    )
    np.testing.assert_allclose(updated, start - rate * gradient / 2, atol=1e-6)


@given(st.integers(0, 2**62))
def test_each_rating_is_shuffled_into_its_block(seed):
    columns = RATINGS.users, RATINGS.items, RATINGS.levels
    shuffled, starts = [np.empty_like(column) for column in columns], np.zeros(5, np.int64)
    user_blocks, item_blocks = np.int32(np.arange(120) % 2 * 2), np.int32(np.arange(80) % 2)
    shuffle_into_blocks(*columns, user_blocks, item_blocks, starts, *shuffled, seed)
    assert sorted(zip(*shuffled, strict=True)) == sorted(zip(*columns, strict=True))
    blocks = user_blocks[shuffled[0]] + item_blocks[shuffled[1]]
    assert (blocks == np.repeat(np.arange(4), np.diff(starts))).all()
    assert abs(np.corrcoef(shuffled[0], np.arange(len(RATINGS)))[0, 1]) < 0.1


def test_factors_improve_on_biases():
    without_factors = replace(DEFAULTS, user_factor_penalty=50, item_factor_penalty=50)
    assert (
        compute_validation_rmse(RATINGS, DEFAULTS, 0) < 0.55
    )  # noise and rounding alone give 0.49
    assert compute_validation_rmse(RATINGS, without_factors, 0) > 0.7


def test_result_is_independent_of_thread_count():
    ratings, settings = generate_ratings(2000, 500), replace(DEFAULTS, epochs=2)
    one, three = (fit_factorization(ratings, settings, threads=threads) for threads in (1, 3))
    for name in ("user_biases", "item_biases", "user_factors", "item_factors"):
        np.testing.assert_array_equal(getattr(one, name), getattr(three, name))


def test_settings_are_scale_invariant():
    percent = replace(RATINGS, scale=np.linspace(0, 100, 5))
    star_rmse = compute_validation_rmse(RATINGS, DEFAULTS, 0)
    assert compute_validation_rmse(percent, DEFAULTS, 0) == pytest.approx(25 * star_rmse, rel=1e-4)


def test_divergence_is_reported():
    divergent = replace(DEFAULTS, learning_rate=5.0)
    with pytest.raises(InsufficientDataError, match="learning_rate"):
        fit_factorization(RATINGS, divergent)
    assert compute_validation_rmse(RATINGS, divergent, 0) == np.inf


def test_embedding_matches_reference_transform():
    train = RATINGS.subset(RATINGS.items != 79)
    model = fit_factorization(train, DEFAULTS)
    embedding = embed_factors(model, np.bincount(train.items, minlength=80), RATINGS.item_ids)
    joined = scale(np.column_stack([model.item_biases, model.item_factors])[:79].astype(float))
    expected = scale(np.sign(joined) * np.abs(joined) ** 0.5)
    agreement = expected.T @ embedding.vectors[:79] / 79
    assert agreement[0, 0] == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(np.abs(agreement).max(axis=1), 1, atol=1e-4)
    assert not embedding.has_content[79] and not embedding.vectors[79].any()
    high, low = embedding.vectors[:, 1].argmax(), embedding.vectors[:, 1].argmin()
    assert embedding.names[:2] == ("highly rated", f"i{high} rather than i{low}")


def test_search_starts_with_configured_and_reference_settings():
    trials = sample_candidates(DEFAULTS, 6, seed=0)
    assert trials[:2] == [DEFAULTS, REFERENCE_FACTORIZATION]
    assert len(set(trials)) == 6
    assert trials == sample_candidates(DEFAULTS, 6, seed=0)


def test_search_sample_has_complete_histories():
    sample = sample_search_ratings(RATINGS, max_ratings=2000, seed=0)
    assert 1500 < len(sample) < 2500
    assert len(sample) == np.isin(RATINGS.users, sample.users).sum()
