"""Arguments and options that several commands share."""

from typing import Annotated

import typer

DatasetName = Annotated[
    str, typer.Argument(metavar="DATASET", help="A published dataset, such as books.")
]
Title = Annotated[str, typer.Argument(help="A title, loosely typed, or id:ITEM_ID.")]
ProfileName = Annotated[
    str, typer.Option("--profile", envvar="STARWISE_PROFILE", help="Whose history to use.")
]
YearFrom = Annotated[
    int | None, typer.Option("--since", "--from-year", help="Only items from this year on.")
]
YearTo = Annotated[
    int | None, typer.Option("--until", "--to-year", help="Only items up to this year.")
]
DEFAULT_PROFILE = "me"


def format_profile_option(profile: str) -> str:
    """Return the option that makes a suggested command use `profile`."""
    return "" if profile == DEFAULT_PROFILE else f" --profile {profile}"
