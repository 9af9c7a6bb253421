"""The configuration of a simulation: a release layout, sizes and a seed."""

import math
from dataclasses import dataclass

from starwise.core.errors import InputError
from starwise.core.serialization import stored
from starwise.io.duckdb_loader import MAX_ROWS

MAX_USERS = 5_000_000
MAX_ITEMS = 200_000

# The kind of item in each release that can be written.
RELEASES = {
    "goodbooks-10k": "books",
    "goodbooks-kaggle": "books",
    "book-graph": "books",
    "book-graph-csv": "books",
    "ml-25m": "movies",
    "ml-1m": "movies",
    "ml-100k": "movies",
    "anime-2020": "anime",
    "anime-2020-list": "anime",
    "anime-2017": "anime",
}
STRUCTURES = ("factor", "hierarchical")


@dataclass(frozen=True)
class SimulationConfig:
    """What to simulate. An unknown or out-of-range value raises `InputError`."""

    release: str = stored("release")
    n_ratings: int = stored("n_ratings")
    n_users: int = stored("n_users")
    n_items: int = stored("n_items")
    n_tags: int = stored("n_tags", default=0)  # shelves, or genome tags
    n_genome_items: int = stored("n_genome_items", default=0)
    structure: str = stored("structure", default="factor")
    seed: int = stored("seed", default=0)

    def __post_init__(self) -> None:
        if self.release not in RELEASES:
            raise InputError(
                f"'{self.release}' cannot be simulated; choose from {', '.join(RELEASES)}."
            )
        if self.structure not in STRUCTURES:
            raise InputError(f"structure must be one of {STRUCTURES}; got '{self.structure}'.")
        limits = {
            "ratings": (self.n_ratings, MAX_ROWS // 2),
            "users": (self.n_users, MAX_USERS),
            "items": (self.n_items, MAX_ITEMS),
        }
        for name, (size, limit) in limits.items():
            if not 2 <= size <= limit:
                raise InputError(f"A simulation has from 2 to {limit:,} {name}, not {size:,}.")
        if not self.n_users <= self.n_ratings <= self.n_users * self.max_user_ratings:
            raise InputError(
                f"{self.n_users:,} users of {self.n_items:,} items can give from {self.n_users:,} "
                f"to {self.n_users * self.max_user_ratings:,} ratings, not {self.n_ratings:,}; "
                "change one of the three."
            )
        if self.seed < 0:
            raise InputError(f"seed must be non-negative; got {self.seed}.")

    @property
    def kind(self) -> str:
        return RELEASES[self.release]

    @property
    def max_user_ratings(self) -> int:
        return max(1, self.n_items * 2 // 3)


# The sizes of the real releases.
FULL_CONFIGS = {
    "books": SimulationConfig("goodbooks-10k", 5_976_479, 53_424, 10_000, n_tags=34_252),
    "movies": SimulationConfig(
        "ml-25m", 25_000_095, 162_541, 62_423, n_tags=1_128, n_genome_items=13_816
    ),
    "anime": SimulationConfig("anime-2020", 57_000_000, 310_000, 17_562),
}
SMALL_CONFIGS = {
    "books": SimulationConfig("goodbooks-10k", 30_000, 500, 400, n_tags=300),
    "movies": SimulationConfig("ml-25m", 30_000, 400, 500, n_tags=120, n_genome_items=400),
    "anime": SimulationConfig("anime-2020", 25_000, 400, 350),
}


def build_simulation_config(
    name: str,
    full: bool = False,
    n_ratings: int | None = None,
    n_users: int | None = None,
    n_items: int | None = None,
    structure: str = "factor",
    seed: int = 0,
) -> SimulationConfig:
    """Return the configuration for `name`, a kind or a release, deriving the omitted sizes.

    Sizes default to the real release's if `full` is true, and otherwise to the demo's.

    Raises:
        InputError: `name` or `structure` is unknown, or the sizes are infeasible.
    """
    kind = name if name in FULL_CONFIGS else RELEASES.get(name)
    if kind is None:
        raise InputError(
            f"'{name}' cannot be simulated; choose from {', '.join([*FULL_CONFIGS, *RELEASES])}."
        )
    large, small = FULL_CONFIGS[kind], SMALL_CONFIGS[kind]
    default = large if full else small
    users, items = n_users or default.n_users, n_items or default.n_items
    if n_ratings is None:
        n_ratings = min(users * default.n_ratings // default.n_users, users * max(1, items // 3))
    # The position between the small size (0) and the real size (1), on a log scale.
    growth = min(
        math.log(max(n_ratings, 1) / small.n_ratings, large.n_ratings / small.n_ratings), 1
    )

    def interpolate(low: int, high: int) -> int:
        return round(low * math.pow(high / low, growth)) if low else 0

    items = n_items or max(30, interpolate(small.n_items, large.n_items))
    if n_users is None:
        users = (
            interpolate(small.n_users, large.n_users)
            * max(n_ratings, large.n_ratings)
            // large.n_ratings
        )
        users = max(2, min(users, n_ratings // 5), 3 * n_ratings // max(items, 1))
    return SimulationConfig(
        release=default.release if name == kind else name,
        n_ratings=n_ratings,
        n_users=users,
        n_items=items,
        n_tags=max(interpolate(small.n_tags, large.n_tags), 60) if small.n_tags else 0,
        n_genome_items=min(interpolate(small.n_genome_items, large.n_genome_items), items),
        structure=structure,
        seed=seed,
    )
