"""Errors that are the user's to fix, or to know about."""


class StarwiseError(Exception):
    """One sentence with the cause and the remedy, shown without a traceback."""

    exit_code = 1


class InputError(StarwiseError, ValueError):
    """A file, argument or setting that cannot be used as given."""

    exit_code = 2


class InsufficientDataError(StarwiseError):
    """An analysis that these data cannot support. A run records the reason and goes on."""
