"""What all figures share: colors, axes, label escaping and SVG export."""

import io
import threading
import warnings
from collections.abc import Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from starwise.core.text import strip_control_characters

# Okabe and Ito's palette, which is color-blind safe.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
INK, GREY, PALE = "#22272e", "#6a737d", "#d9dee3"
WIDTH = 8.6  # inches

_export_lock = threading.Lock()  # matplotlib's settings and the warning filters are global


def create_figure(title: str, height: float) -> Figure:
    """Return an empty titled figure, `height` inches tall."""
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    figure.suptitle(
        format_label(title, 78), x=0.01, ha="left", fontsize=12, fontweight="bold", color=INK
    )
    return figure


def style_axes(axes: Axes, x_label: str = "", y_label: str = "") -> Axes:
    """Apply the shared style and the labels to `axes`, and return it."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(labelsize=9, color=GREY)
    axes.set_xlabel(x_label, fontsize=10)
    axes.set_ylabel(y_label, fontsize=10)
    axes.set_axisbelow(True)
    return axes


def create_row_chart(
    title: str, rows: Sequence[str], x_label: str, y_label: str = ""
) -> tuple[Figure, Axes]:
    """Return a figure and axes with one labeled row per entry of `rows`, the first on top."""
    is_long = len(rows) > 30
    figure = create_figure(title, 1.5 + len(rows) * (0.16 if is_long else 0.24))
    axes = style_axes(figure.add_subplot(), x_label, y_label)
    axes.set_yticks(range(len(rows)), rows, fontsize=8 if is_long else 9)
    axes.set_ylim(len(rows) - 0.3, -0.7)
    axes.tick_params(axis="y", length=0)
    axes.tick_params(axis="x", labeltop=is_long)
    axes.grid(color=PALE, linewidth=0.5)
    return figure, axes


def add_legend(figure: Figure, axes: Axes) -> None:
    """Add the legend of `axes` below `figure`, where it covers nothing."""
    handles, names = axes.get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=4, frameon=False, fontsize=9)


def format_label(text: object, width: int = 46) -> str:
    """Return `text` as one line of at most `width` characters, with mathtext's `$` escaped."""
    plain = " ".join(strip_control_characters(str(text)).split())
    short = plain if len(plain) <= width else plain[: width - 1].rstrip() + "…"
    return short.replace("$", r"\$")


def render_svg(figure: Figure) -> str:
    """Return `figure` as SVG. Text stays text, so the viewer's fonts supply missing glyphs."""
    stream = io.StringIO()
    svg_settings = matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "starwise"})
    with _export_lock, svg_settings, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(stream, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return stream.getvalue()
