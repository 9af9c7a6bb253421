"""Case- and punctuation-insensitive genre lookup."""

from collections.abc import Sequence

from starwise.core.errors import InputError
from starwise.io.layout import normalize_column_name


def match_genre(genre: str, known_genres: Sequence[str]) -> list[str]:
    """Return the `known_genres` that equal `genre`, ignoring case, spaces and hyphens.

    Raises:
        InputError: There is none.
    """
    matches = [
        name for name in known_genres if normalize_column_name(name) == normalize_column_name(genre)
    ]
    if not matches:
        choices = (
            f"choose from {', '.join(known_genres)}" if known_genres else "its items have none"
        )
        raise InputError(f"This dataset has no genre {genre!r}: {choices}.")
    return matches
