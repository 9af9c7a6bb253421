"""The scorer registry: each module of this package defines the `Scorer` of the same name.

A name is a stored value (in settings, saved runs and `results.evaluation`), so renaming a module
needs a migration. Modules are imported on use, so serving loads only its own dependencies.
"""

from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from starwise.core.errors import InputError

if TYPE_CHECKING:
    from starwise.taste.scorer import Scorer

DEFAULT_SCORER = "starwise"
NON_PERSONALIZED_SCORER = "crowd"


def list_scorer_names() -> list[str]:
    """Return the names of all registered scorers, sorted."""
    return sorted(module.name for module in iter_modules(__path__))


def validate_scorer_name(name: str) -> str:
    """Return `name`. Raise `InputError` if no scorer has it."""
    if name not in (names := list_scorer_names()):
        raise InputError(f"scorer must be one of {', '.join(names)}; got {name!r}.")
    return name


def get_scorer_class(name: str) -> type[Scorer]:
    """Return the scorer class whose `name` attribute is `name`, or raise `InputError`."""
    module = import_module(f"{__name__}.{validate_scorer_name(name)}")
    for value in vars(module).values():
        if isinstance(value, type) and getattr(value, "name", None) == name:
            return value
    raise InputError(f"{module.__name__} must define a Scorer class with name = {name!r}.")
