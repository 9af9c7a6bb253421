"""One user's ratings, implicit feedback and pairwise comparisons, by item index."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from starwise.core.arrays import Floats, Ints

LEFT, TIE, RIGHT = 1, 0, -1


class Comparison(NamedTuple):
    """A pairwise preference. `outcome` is the preferred side, `LEFT` or `RIGHT`, or `TIE`."""

    left: int
    right: int
    outcome: int


@dataclass(frozen=True)
class History:
    """The input of a fold-in. An index beyond the catalog denotes an out-of-catalog item.

    Attributes:
        items: The rated items.
        ratings: One rating per entry of `items`, on `scale`.
        scale: The user's rating levels, ascending. None means the dataset's.
        seen: Items with an interaction and no rating.
        hidden: Items that are never recommended. They do not affect any score.
        comparisons: Pairwise preferences, in the order they were given.
    """

    items: Sequence[int] | Ints = ()
    ratings: Sequence[float] | Floats = ()
    scale: Sequence[float] | Floats | None = None
    seen: Sequence[int] | Ints = ()
    hidden: Sequence[int] | Ints = ()
    comparisons: Sequence[Comparison] = ()
