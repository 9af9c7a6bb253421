"""MyAnimeList ratings, as collected on Kaggle in 2020 and in 2017."""

from dataclasses import replace

from starwise_flows.sources.source import (
    RawTable,
    Release,
    define_column,
    define_integer,
    define_optional,
    make_integer_scale,
)

_RATINGS = RawTable(
    "ratings",
    ("rating_complete.csv", "animelist.csv"),
    (
        define_integer("user_id"),
        define_integer("anime_id"),
        define_column("rating", type="DOUBLE"),
        define_optional("watching_status", type="INTEGER"),
    ),
    required=True,
)
_TITLES = RawTable(
    "titles",
    ("anime.csv",),
    (
        define_integer("anime_id", "MAL_ID", "anime_id"),
        define_column("name"),
        define_optional("genres", "Genres", "genre"),
        define_optional("age_rating", "Rating"),
        *map(
            define_optional,
            ("english_name", "japanese_name", "type", "aired", "studios", "members"),
        ),
        *(define_optional(f"score_{stars}") for stars in range(1, 11)),
    ),
    required=True,
)

ANIME_2020 = Release(
    name="anime-2020",
    publisher="anime",
    kind="anime",
    scale=make_integer_scale(10),
    liked_from=8,
    tables=(_RATINGS, _TITLES),
    unrated=0,
)
ANIME_2017 = replace(
    ANIME_2020,
    name="anime-2017",
    tables=(replace(_RATINGS, patterns=("rating.csv",)), _TITLES),
    unrated=-1,
)

RELEASES = (ANIME_2020, ANIME_2017)
