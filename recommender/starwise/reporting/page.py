"""A page as plain data, and its HTML: one self-contained file with no scripts."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from starwise.core.text import strip_control_characters
from starwise.reporting.figures.style import render_svg

TEXT, HISTOGRAM = "text", "histogram"  # column formats, besides Python's format specifications


@dataclass(frozen=True)
class Chart:
    name: str
    svg: str
    caption: str

    @classmethod
    def from_figure(cls, name: str, figure: Figure, caption: str) -> Chart:
        return cls(name, render_svg(figure), caption)

    @property
    def data_uri(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()


@dataclass(frozen=True)
class Table:
    rows: pd.DataFrame
    columns: Mapping[str, tuple[str, str]]  # for each column shown, its heading and format
    caption: str = ""

    def format_cells(self) -> list[list[tuple[str, Any]]]:
        return [
            [
                (column_format, _format_cell(row[name], column_format))
                for name, (_, column_format) in self.columns.items()
            ]
            for row in self.rows.to_dict("records")
        ]


Block = str | Chart | Table


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def render_page(
    title: str, subtitle: str, findings: Sequence[str], sections: Sequence[Section]
) -> str:
    """Return the HTML page. `findings` are listed above the `sections`."""
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["printable"] = strip_control_characters
    environment.tests["chart"] = lambda block: isinstance(block, Chart)
    source = (resources.files() / "page.html").read_text(encoding="utf-8")
    return environment.from_string(source).render(
        title=title, subtitle=subtitle, findings=findings, sections=sections
    )


def format_probability(probability: float) -> str:
    """Format `probability`. Beyond 1% and 99%, a few thousand draws give only a bound."""
    if probability < 0.01:
        return "under 1%"
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def _format_cell(value: Any, column_format: str) -> Any:
    if column_format == HISTOGRAM:
        return [round(100 * count / max(value)) for count in value]
    if isinstance(value, list | np.ndarray):
        return strip_control_characters("; ".join(map(str, value)))
    if pd.isna(value):
        return ""
    return (
        strip_control_characters(str(value))
        if column_format == TEXT or isinstance(value, str)
        else format(value, column_format)
    )
