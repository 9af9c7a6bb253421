"""Univariate slice sampling by stepping out and shrinkage (Neal, 2003)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from starwise.core.jit import higher_order_kernel

_MAX_STEPS_OUT = 40
_MAX_SHRINKS = 200
_OVERRELAXED_STEPS = 14  # steps per width: reflection needs accurate ends of the slice


def slice_sample_python(
    log_density: Callable[[float, Any], float],
    arguments: Any,
    width: float,
    overrelaxed: bool,
    rng: np.random.Generator,
) -> float:
    """Return the next x of a chain that is at x = 0. `slice_sample` is the form for kernels.

    Args:
        log_density: Called as `log_density(x, arguments)`. A NaN is outside the slice.
        arguments: Passed through to `log_density`.
        width: The initial width of the bracket.
        overrelaxed: Reflect x across the slice, or stay if the reflection is outside it. Mixed with
            ordinary steps, this cancels the autocorrelation of data augmentation.
        rng: The chain's generator.
    """
    height = log_density(0.0, arguments) + np.log(1.0 - rng.random())
    width = width / _OVERRELAXED_STEPS if overrelaxed else width
    low = -width * rng.random()
    high = low + width
    steps_down = int(_MAX_STEPS_OUT * rng.random())
    steps_up = _MAX_STEPS_OUT - 1 - steps_down
    while steps_down > 0 and log_density(low, arguments) > height:
        low -= width
        steps_down -= 1
    while steps_up > 0 and log_density(high, arguments) > height:
        high += width
        steps_up -= 1
    step = 0.0
    for _ in range(1 if overrelaxed else _MAX_SHRINKS):
        candidate = low + high if overrelaxed else low + (high - low) * rng.random()
        if log_density(candidate, arguments) > height:
            step = candidate
            break
        if candidate < 0:
            low = candidate
        else:
            high = candidate
    return step


slice_sample = higher_order_kernel(slice_sample_python)
