"""Declaring a section of starwise.toml as a pydantic dataclass."""

from typing import Any, dataclass_transform

from pydantic import ConfigDict, Field, ValidationError
from pydantic.dataclasses import dataclass

from starwise.core.errors import InputError

SECTION_CONFIG = ConfigDict(extra="forbid", hide_input_in_errors=True, allow_inf_nan=False)


def define_setting(default: Any, description: str, **constraints: Any) -> Any:
    """Declare a field. `description` and the range in `constraints` are its template comment."""
    return Field(default, description=description, **constraints)


@dataclass_transform(frozen_default=True)
def settings_section[Section](cls: type[Section]) -> type[Section]:
    """Make `cls` a frozen pydantic dataclass whose constructor raises `InputError`."""
    section: Any = dataclass(cls, frozen=True, config=SECTION_CONFIG)
    validate = section.__init__

    def initialize(self: Section, *arguments: Any, **keywords: Any) -> None:
        try:
            validate(self, *arguments, **keywords)
        except ValidationError as error:
            raise InputError(f"{format_first_error(error, cls.__name__)}.") from error

    section.__init__ = initialize
    return section  # type: ignore[no-any-return]


def format_first_error(error: ValidationError, root_name: str = "") -> str:
    """Return a clause that names the first invalid setting, or `root_name`, and the reason."""
    details = error.errors()[0]
    name = ".".join(map(str, details["loc"])) or root_name
    if details["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"`{name}` is not a setting: check its spelling and its section"
    reason = details["msg"].removeprefix("Value error, ").rstrip(".")
    return f"`{name}` cannot be used: {reason[0].lower()}{reason[1:]}"
