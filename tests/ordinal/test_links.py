import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from starwise.core.jit import kernel
from starwise.ordinal.links import (
    OUTER_BOUND,
    draw_signed_log_tail,
    get_normal_mixture,
    invert_signed_log_tail,
    score_interval,
)

ERROR_DISTRIBUTIONS = {False: stats.norm, True: stats.logistic}
score_kernel = kernel(lambda lower, upper, logit: score_interval(lower, upper, logit))


@kernel
def compute_quantile(lower, upper, uniform, logit):
    return invert_signed_log_tail(
        lower, upper, draw_signed_log_tail(lower, upper, uniform, logit), logit
    )


def compute_exact_log_mass(lower, upper, logit):
    if lower + upper > 0:
        lower, upper = -upper, -lower
    high, low = ERROR_DISTRIBUTIONS[logit].logcdf([upper, lower])
    return high + np.log(-np.expm1(low - high))


@pytest.mark.parametrize("logit", [False, True])
@pytest.mark.parametrize("lower", [-OUTER_BOUND, -35, -9, -4, -0.7, -1e-3, 0, 0.3, 4, 12, 30])
@pytest.mark.parametrize("width", [1e-3, 0.05, 1, 6, 2 * OUTER_BOUND])
def test_interval_probability_and_derivatives_match_scipy(lower, width, logit):
    upper = min(lower + width, OUTER_BOUND) if lower > -OUTER_BOUND else min(width, 8) - 4
    expected = compute_exact_log_mass(lower, upper, logit)
    expected_derivatives = np.exp(ERROR_DISTRIBUTIONS[logit].logpdf([lower, upper]) - expected) * [
        -1,
        1,
    ]
    log_mass, *derivatives = score_kernel(float(lower), float(upper), logit)
    assert log_mass == pytest.approx(expected, abs=2e-4, rel=1e-6)
    assert derivatives == pytest.approx(expected_derivatives, rel=5e-4, abs=1e-9)


@given(st.floats(-8, 8), st.floats(0.05, 20), st.floats(1e-6, 1 - 1e-6), st.booleans())
def test_single_precision_draws_invert_the_truncated_cdf(lower, width, uniform, logit):
    lower, upper, uniform = np.float32([lower, lower + width, uniform])
    drawn = float(compute_quantile(lower, upper, uniform, logit))
    assert lower <= drawn <= upper
    with np.errstate(divide="ignore"):
        log_mass = compute_exact_log_mass(float(lower), float(upper), logit)
        fraction = np.exp(compute_exact_log_mass(float(lower), drawn, logit) - log_mass)
    assert fraction == pytest.approx(uniform if lower + upper < 0 else 1 - uniform, abs=2e-4)


def test_normal_mixture_matches_logistic_cdf():
    weights, sds = get_normal_mixture("logit")
    x = np.linspace(-12, 12, 97)
    assert special.ndtr(x[:, None] / sds) @ weights == pytest.approx(special.expit(x), abs=2e-7)
