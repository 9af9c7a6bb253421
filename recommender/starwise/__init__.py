"""Star ratings as ordered categories: Bayesian ranks and explained recommendations."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from starwise.ordinal.model import OrdinalModel
    from starwise.results import open

__all__ = ["OrdinalModel", "open"]

# Imported on first use, so that commands which only read results start quickly.
_MODULES = {"OrdinalModel": "starwise.ordinal.model", "open": "starwise.results"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'starwise' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
