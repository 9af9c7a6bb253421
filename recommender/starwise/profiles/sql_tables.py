"""The `profile` schema of `starwise sql`: in-memory copies of every profile's rows."""

import json
from collections.abc import Callable

from starwise.core.home import Home
from starwise.core.sql import quote_literal
from starwise.profiles.store import Profile
from starwise.warehouse import Connection, Row

_KEY_COLUMNS = {
    "profile": ("varchar", "The profile's name."),
    "dataset": ("varchar", "The dataset that the row belongs to."),
}
_TABLES = {
    "history": (
        "One row for each profile and title.",
        {
            **_KEY_COLUMNS,
            "item_id": ("varchar", "The item in marts.items; null outside the catalog."),
            "title": ("varchar", "The title as it was imported or chosen."),
            "creator": ("varchar", "Authors or studios."),
            "year": ("integer", "The year of first release."),
            "outcome": ("varchar", "matched, doubtful, absent or unrated."),
            "status": ("varchar", "seen or watchlist; null if the title is only hidden."),
            "rating": ("double", "On the scale of the site that it came from."),
            "scale_low": ("double", "The lowest rating of that scale."),
            "scale_high": ("double", "The highest rating of that scale."),
            "source": ("varchar", "The site, or the command, that gave the rating or status."),
            "is_hidden": ("boolean", "Whether lists leave the title out."),
        },
    ),
    "comparisons": (
        "One row for each answer in `starwise compare`.",
        {
            **_KEY_COLUMNS,
            "left_item_id": ("varchar", "The item on the left; null outside the catalog."),
            "left_title": ("varchar", "Its title."),
            "right_item_id": ("varchar", "The item on the right; null outside the catalog."),
            "right_title": ("varchar", "Its title."),
            "outcome": ("varchar", "left, right, tie, unknown-left or unknown-right."),
            "answered_at": ("timestamp", "When the answer was given, in UTC."),
        },
    ),
}


def attach_profiles(
    connection: Connection,
    home: Home,
    export_profile: Callable[[Profile, str], dict[str, list[Row]]],
) -> None:
    """Add `profile.history` and `profile.comparisons` to `connection`.

    `export_profile` returns the tables of one profile of `home` in one dataset.
    """
    connection.execute("attach ':memory:' as profile (read_write)")
    contents: dict[str, list[Row]] = {name: [] for name in _TABLES}
    for profile in Profile.find_all(home):
        for dataset in profile.list_datasets():
            keys = {"profile": profile.name, "dataset": dataset}
            for name, rows in export_profile(profile, dataset).items():
                contents[name] += [keys | row for row in rows]
    for name, (description, columns) in _TABLES.items():
        structure = json.dumps(
            [{column: column_type for column, (column_type, _) in columns.items()}]
        )
        connection.execute(
            f"create table profile.{name} as "
            f"select unnest(from_json(?, {quote_literal(structure)}), recursive := true)",
            [json.dumps(contents[name])],
        )
        connection.execute(f"comment on table profile.{name} is {quote_literal(description)}")
        for column, (_, comment) in columns.items():
            connection.execute(
                f"comment on column profile.{name}.{column} is {quote_literal(comment)}"
            )
