"""The probit and logit links, stable in both tails and written so that loops vectorize.

A call to the C library stops LLVM from vectorizing a loop, so exp, log and the normal tail are
polynomial approximations, accurate to single precision. They compute in the precision of their
arguments. A `logit` argument selects a standard logistic error, and otherwise a standard normal.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

from starwise.core.arrays import Floats
from starwise.core.jit import inline_kernel

Scalar = Any  # a float32 or float64 scalar inside a kernel

OUTER_BOUND = 1e4  # a finite substitute for the infinite outer cutpoints

_ZERO, _HALF, _ONE, _TWO = np.array([0, 0.5, 1, 2], np.float32)
_LN2, _LOG2E, _SQRT2 = np.array([np.log(2), 1 / np.log(2), np.sqrt(2)], np.float32)
_INVERSE_SQRT_2PI = np.float32(1 / np.sqrt(2 * np.pi))
_MIN_EXPONENT = np.float32(-60)  # keeps products clear of subnormals, which are slow
_TINY, _TRAPEZOID_WIDTH, _MIN_WIDTH = np.array([1e-30, 2e-3, 1e-9], np.float32)
_MILLS_SCALE = np.float32(0.25)
_MAX_QUANTILE = 40.0  # the largest inverted quantile; draws beyond it are clipped to their bound


def _fit_polynomial(
    function: Callable[[Floats], Floats], low: float, high: float, degree: int
) -> tuple[np.float32, ...]:
    """Return a near-minimax polynomial: its center, then coefficients from the highest degree."""
    center, half_width = (low + high) / 2, (high - low) / 2
    fit = Chebyshev.interpolate(
        lambda x: function(x + center), degree, domain=[-half_width, half_width]
    )
    return tuple(np.float32(value) for value in (center, *fit.convert(kind=Polynomial).coef[::-1]))


_EXP = _fit_polynomial(np.exp, -0.35, 0.35, 6)
_ATANH = _fit_polynomial(lambda s2: 2 * np.arctanh(np.sqrt(s2)) / np.sqrt(s2), 0, 0.03, 3)
_MILLS = _fit_polynomial(
    lambda t: special.erfcx((1 / t - 1) / 0.25 / np.sqrt(2)) / (2 * t), 0, 1, 10
)
_QUANTILE = _fit_polynomial(
    lambda v: -special.ndtri_exp(-0.5 / v**4) - 1 / v**2, _MAX_QUANTILE**-0.5, 0.925, 9
)


@inline_kernel
def _evaluate_polynomial(polynomial: tuple[np.float32, ...], x: Scalar) -> Scalar:
    offset = x - polynomial[0]
    total = polynomial[1] * offset + polynomial[2]
    for index in range(3, len(polynomial)):
        total = total * offset + polynomial[index]
    return total


@inline_kernel
def _compute_power_of_two(exponent: Any) -> Scalar:
    return np.int32((exponent + 127) << 23).view(np.float32)


@inline_kernel
def exp(x: Scalar) -> Scalar:
    """Return e to the power `x`, for `x` up to about 80. `x` is clipped below at -60."""
    x = x if x > _MIN_EXPONENT else _MIN_EXPONENT
    exponent = np.floor(x * _LOG2E + _HALF)
    return _evaluate_polynomial(_EXP, x - exponent * _LN2) * _compute_power_of_two(
        np.int32(exponent)
    )


@inline_kernel
def log(x: Scalar) -> Scalar:
    """Return the natural logarithm of `x`, which is clipped below at 1e-30."""
    x = x if x > _TINY else _TINY
    exponent = np.int32((np.float32(x * _SQRT2).view(np.int32) >> 23) - 127)
    mantissa = x * _compute_power_of_two(-exponent)
    ratio = (mantissa - _ONE) / (mantissa + _ONE)
    return ratio * _evaluate_polynomial(_ATANH, ratio * ratio) + np.float32(exponent) * _LN2


@inline_kernel
def _compute_tail_exponent(x: Scalar, logit: bool) -> Scalar:
    return abs(x) if logit else _HALF * x * x


@inline_kernel
def _compute_tail(x: Scalar, log_scale: Scalar, logit: bool) -> tuple[Scalar, Scalar]:
    """Return the tail mass beyond |x| and the density at `x`, both times exp(log_scale)."""
    scale = exp(log_scale - _compute_tail_exponent(x, logit))
    if logit:
        sigmoid = _ONE / (_ONE + exp(-abs(x)))
        return scale * sigmoid, scale * sigmoid * sigmoid
    t = _ONE / (_ONE + _MILLS_SCALE * abs(x))
    return scale * t * _evaluate_polynomial(_MILLS, t), scale * _INVERSE_SQRT_2PI


@inline_kernel
def normal_cdf(x: Scalar) -> Scalar:
    """Return the standard normal CDF at `x`."""
    tail_mass = _compute_tail(x, _ZERO, False)[0]
    return tail_mass if x < _ZERO else _ONE - tail_mass


@inline_kernel
def _compute_interval(lower: Scalar, upper: Scalar, logit: bool) -> tuple[Scalar, ...]:
    """Return the mass, log scale, tails and densities of an interval, reflected to be positive.

    The interval is reflected if its midpoint is negative. Masses and densities are multiplied by
    exp(log_scale), which keeps them near 1 however far into the tail the interval lies.
    """
    reflected = lower + upper < _ZERO
    near, far = (-upper, -lower) if reflected else (lower, upper)
    log_scale = _compute_tail_exponent(near, logit) if near > _ZERO else _ZERO
    near_tail, near_density = _compute_tail(near, log_scale, logit)
    far_tail, far_density = _compute_tail(far, log_scale, logit)
    mass = (near_tail if near > _ZERO else _ONE - near_tail) - far_tail
    width = far - near if far - near > _MIN_WIDTH else _MIN_WIDTH
    # In a narrow interval the two tails cancel, and the trapezoid rule is more accurate.
    mass = mass if width > _TRAPEZOID_WIDTH else _HALF * width * (near_density + far_density)
    return mass, log_scale, near_tail, far_tail, near_density, far_density


@inline_kernel
def score_interval(lower: Scalar, upper: Scalar, logit: bool) -> tuple[Scalar, Scalar, Scalar]:
    """Return log P(lower < error < upper), and its derivatives in `lower` and `upper`."""
    mass, log_scale, _, _, near_density, far_density = _compute_interval(lower, upper, logit)
    near, far = near_density / mass, far_density / mass
    reflected = lower + upper < _ZERO
    return log(mass) - log_scale, -(far if reflected else near), near if reflected else far


@inline_kernel
def draw_signed_log_tail(lower: Scalar, upper: Scalar, uniform: Scalar, logit: bool) -> Scalar:
    """Start an inverse-CDF draw from (`lower`, `upper`), given `uniform` in (0, 1).

    The result has the sign of the draw, and its magnitude is minus the log tail mass beyond the
    draw. `invert_signed_log_tail` completes the draw.
    """
    mass, log_scale, near_tail, far_tail, _, _ = _compute_interval(lower, upper, logit)
    above = far_tail + uniform * mass
    below = near_tail + (_ONE - uniform) * mass
    negative = (log_scale == _ZERO) & (above > _HALF)
    magnitude = log_scale - log(below if negative else above)
    return -magnitude if negative != (lower + upper < _ZERO) else magnitude


@inline_kernel
def invert_signed_log_tail(
    lower: Scalar, upper: Scalar, signed_log_tail: Scalar, logit: bool
) -> Scalar:
    """Return the error whose `signed_log_tail` is given, clipped to [`lower`, `upper`].

    The draw has two functions because separate loops allow more instruction-level parallelism.
    """
    if logit:
        magnitude = log(_ONE - exp(-abs(signed_log_tail))) + abs(signed_log_tail)
    else:
        root = np.sqrt(_TWO * abs(signed_log_tail))
        magnitude = root + _evaluate_polynomial(_QUANTILE, _ONE / np.sqrt(root))
    error = -magnitude if signed_log_tail < _ZERO else magnitude
    error = error if error > lower else lower
    return error if error < upper else upper


@cache
def get_normal_mixture(link: str) -> tuple[Floats, Floats]:
    """Return the weights and sds of the scale mixture of normals that equals the `link`'s error.

    A logistic error is normal with an sd of twice a Kolmogorov variable (Andrews and Mallows,
    1974). The trapezoid rule in its log gives the CDF to single precision.
    """
    if link == "probit":
        return np.ones(1), np.ones(1)
    nodes = np.exp(np.linspace(-1.35, 1.15, 20))
    weights = nodes * (special.kolmogorov(nodes - 1e-5) - special.kolmogorov(nodes + 1e-5))
    return weights / weights.sum(), 2 * nodes
