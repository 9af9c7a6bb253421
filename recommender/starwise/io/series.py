"""The series suffix of a title."""

import re

_SERIES = re.compile(r" ?\([^()#]*#(?:[^()]|\([^()]*\))*\)$")


def split_series(title: str) -> tuple[str, str]:
    """Split "Mort (Discworld, #4)" into "Mort" and "Discworld, #4". The series may be empty."""
    if title.endswith(")") and (series := _SERIES.search(title)) and series.start():
        return title[: series.start()].rstrip(), series[0].strip()[1:-1]
    return title, ""
