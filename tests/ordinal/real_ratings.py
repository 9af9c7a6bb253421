"""Read the real datasets' ratings directly from their files, for tests and benchmarks."""

from pathlib import Path

import duckdb
import numpy as np

from starwise.data.ratings import Ratings

_BOOK_LAYOUT = ("user_id", "book_id", np.arange(1.0, 6))
_ANIME_LAYOUT = ("user_id", "anime_id", np.arange(1.0, 11))
# Each dataset's file, user column, item column and scale.
_DATASETS = {
    "books": ("data/books/ratings.csv", *_BOOK_LAYOUT),
    "movies": ("data/movies/ratings.csv", "userId", "movieId", np.arange(1, 11) / 2),
    "anime": ("data/anime/rating_complete.csv", *_ANIME_LAYOUT),
    "goodbooks-kaggle": ("data-extra/goodbooks-kaggle/ratings.csv", *_BOOK_LAYOUT),
    "anime-2017": ("data-extra/anime-2017/rating.csv", *_ANIME_LAYOUT),
}


def read_real_ratings(directory: Path, dataset: str) -> Ratings:
    """Return the ratings of `dataset`. `directory` holds data/ and data-extra/."""
    path, *layout = _DATASETS[dataset]
    return read_ratings_csv(directory / path, *layout)


def read_top_books(directory: Path) -> Ratings:
    """Return every rating of the 100 books with the highest site-wide `ratings_count`."""
    books = duckdb.read_csv(str(directory / "data/books/books.csv")).order("ratings_count desc")
    top_ids = books.limit(100).fetchnumpy()["book_id"].astype(str)
    ratings = read_real_ratings(directory, "books")
    return ratings.subset(np.isin(ratings.item_ids, top_ids)[ratings.items]).compact()


def read_ratings_csv(path: Path, user_column: str, item_column: str, scale: np.ndarray) -> Ratings:
    """Return the rows of `path` with a positive `rating`, in file order."""
    table = duckdb.read_csv(str(path)).filter("rating > 0").fetchnumpy()
    user_ids, users = np.unique(table[user_column], return_inverse=True)
    item_ids, items = np.unique(table[item_column], return_inverse=True)
    return Ratings(
        users.astype(np.int32),
        items.astype(np.int32),
        np.searchsorted(scale, table["rating"]).astype(np.int8),
        user_ids.astype(str),
        item_ids.astype(str),
        scale,
    )
