import numpy as np
import pytest
from scipy import stats

from starwise.ordinal.gibbs.slice_sampler import slice_sample_python

TARGET = stats.gamma(3)


def compute_log_density(step, start):
    position = start + step
    return 2 * np.log(position) - position if position > 0 else -np.inf


@pytest.mark.parametrize("width", [0.5, 8.0, 60.0])
@pytest.mark.parametrize("overrelaxed", [False, True])
def test_step_preserves_target_distribution(overrelaxed, width):
    rng = np.random.default_rng(0)
    before = TARGET.rvs(4000, random_state=rng)
    steps = [slice_sample_python(compute_log_density, x, width, overrelaxed, rng) for x in before]
    assert np.mean(np.array(steps) != 0) > 0.4
    assert stats.kstest(before + steps, TARGET.cdf).pvalue > 0.01


def test_overrelaxed_step_is_antithetic():
    rng = np.random.default_rng(0)
    before = rng.standard_normal(1000)
    steps = [
        slice_sample_python(lambda x, start: -((start + x) ** 2) / 2, x, 5, True, rng)
        for x in before
    ]
    assert stats.spearmanr(before, before + steps).statistic < -0.5
