import numpy as np

from starwise.data.sampling import sample_by_user
from starwise.ordinal.simulate import simulate_ratings


def test_sample_holds_complete_user_histories():
    ratings, _ = simulate_ratings(100, 40, 2000)
    sample = ratings.subset(sample_by_user(ratings, np.random.default_rng(0).random(100), 500))
    counts = np.bincount(sample.users, minlength=100)
    assert 460 < len(sample) <= 500
    assert (counts[counts > 0] == np.bincount(ratings.users)[counts > 0]).all()
