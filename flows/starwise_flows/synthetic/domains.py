"""The genres and rating distributions of simulated books, films and anime."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Domain:
    """The simulation parameters of one kind of item."""

    genres: tuple[str, ...]
    level_fractions: tuple[float, ...]  # approximately those of the real data, lowest first
    step: float  # the rating increment between levels
    log_activity_sd: float  # the sd of the log of a user's number of ratings
    popularity_exponent: float  # of the power law in an item's popularity rank
    unrated_fraction: float = 0.2  # unrated rows per rating, in layouts that have them


DOMAINS = {
    "books": Domain(
        genres=(
            "Fantasy", "Romance", "Mystery", "Science Fiction", "Classics", "Young Adult",
            "Thriller", "Historical Fiction", "Nonfiction", "Horror", "Humor", "Biography",
        ),
        level_fractions=(0.02, 0.06, 0.23, 0.36, 0.33),
        step=1,
        log_activity_sd=0.25,
        popularity_exponent=0.85,
    ),
    "movies": Domain(
        genres=(
            "Drama", "Comedy", "Action", "Thriller", "Romance", "Sci-Fi", "Horror", "Crime",
            "Adventure", "Animation", "Fantasy", "Documentary",
        ),
        level_fractions=(0.015, 0.03, 0.015, 0.065, 0.05, 0.2, 0.125, 0.265, 0.09, 0.145),
        step=0.5,
        log_activity_sd=1.1,
        popularity_exponent=1.5,
    ),
    "anime": Domain(
        genres=(
            "Comedy", "Action", "Fantasy", "Drama", "Romance", "Sci-Fi", "Slice of Life", "Mecha",
            "Sports", "Mystery", "Supernatural", "Music",
        ),
        level_fractions=(0.005, 0.007, 0.012, 0.026, 0.06, 0.12, 0.23, 0.255, 0.17, 0.115),
        step=1,
        log_activity_sd=1.0,
        popularity_exponent=1.2,
    ),
}  # fmt: skip
