"""Parsing a declared rating scale."""

import math

from starwise.core.errors import InputError

MAX_LEVELS = 20


def parse_scale(text: str, max_levels: int = MAX_LEVELS) -> tuple[float, ...]:
    """Return the ascending levels of `text`, which is LOW:HIGH or LOW:HIGH:STEP.

    Raises:
        InputError: STEP does not divide the range, or there are over `max_levels` levels.
    """
    try:
        low, high, step = map(float, (text if text.count(":") > 1 else f"{text}:1").split(":"))
        n_steps = (high - low) / step
        is_valid = step > 0 and n_steps >= 0.999 and math.isclose(n_steps, round(n_steps))
    except ValueError, ArithmeticError:
        is_valid = False
    if not is_valid:
        raise InputError(
            f"The scale '{text}' is not LOW:HIGH or LOW:HIGH:STEP with whole steps from low to "
            "high; write it like 1:5 or 0.5:5:0.5."
        )
    if round(n_steps) >= max_levels:
        raise InputError(
            f"The scale '{text}' has {round(n_steps) + 1:,} levels and the limit is {max_levels}; "
            "round the ratings to a coarser step."
        )
    return tuple(round(low + n * step, 9) for n in range(round(n_steps) + 1))
