"""Figures of the models: the latent scale, predictions, held-out scores and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy import stats

from starwise.core.arrays import Floats, Ints
from starwise.ordinal.simulate import level_probabilities
from starwise.reporting.figures.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    RED,
    add_legend,
    create_figure,
    create_row_chart,
    style_axes,
)

# Latent mean and spread: an easy case, then floors, ceilings and wide spreads.
_CASES = ((3.0, 0.75), (3.0, 3.0), (1.0, 1.0), (2.0, 2.0), (5.0, 1.0), (5.0, 3.0))


@dataclass(frozen=True)
class Predictive:
    """One model's posterior predictive distribution for one item."""

    model: str
    ratings: Floats  # the values that the probabilities are for
    probabilities: Floats | None  # draws x ratings; None for a model that gives only a density
    grid: Floats | None = None
    densities: Floats | None = None  # draws x grid


def plot_latent_scale(link: str = "probit") -> Figure:
    """Plot six latent distributions, and the ratings that each gives on five stars."""
    cutpoints, stars, grid = np.arange(1.5, 5), np.arange(1, 6), np.linspace(-2, 8, 201)
    errors = stats.norm if link == "probit" else stats.logistic
    figure = create_figure(f"The ordered {link}: a latent scale, cut into stars", 6.6)
    panels = figure.subplots(3, 2, sharex=True, sharey=True)
    for axes, (mean, spread) in zip(panels.flat, _CASES, strict=True):
        fractions = level_probabilities(cutpoints, mean, spread, link)
        average = fractions @ stars
        sd = np.sqrt(fractions @ (stars - average) ** 2)
        style_axes(axes).bar(stars, fractions, 0.7, color=PALE, label="Fraction of ratings")
        axes.plot(grid, errors.pdf(grid, mean, spread), color=BLUE, label="Latent density")
        axes.vlines(cutpoints, 0, 0.72, GREY, ":", lw=0.8, label="Cutpoints")
        axes.errorbar(average, 0.8, xerr=sd, fmt="o", color=INK, ms=4, label="Mean rating ± 1 sd")
        text = f"Latent {mean:g} ± {spread:g} gives ratings {average:.2f} ± {sd:.2f}"
        axes.set_title(text, fontsize=9.5)
        axes.set(xticks=stars, ylim=(0, 0.88), xlim=(-2, 8))
    for axes in panels[-1]:
        axes.set_xlabel("Latent scale, in stars", fontsize=10)
    panels[1, 0].set_ylabel("Probability or density", fontsize=10)
    add_legend(figure, panels[0, 0])
    return figure


def plot_item_predictive(
    title: str, models: Sequence[Predictive], scale: Floats, train: Ints, test: Ints
) -> Figure:
    """Plot each of `models` against an item's `train` and `test` counts per level."""
    n_columns = -(-len(models) // 2)
    n_rows = -(-len(models) // n_columns)
    figure = create_figure(f"Predictions for {title}", 1.1 + 2.3 * n_rows)
    panels = figure.subplots(n_rows, n_columns, sharey=True, squeeze=False).ravel()
    width = 0.36 * np.diff(scale).min()
    for axes, model in zip(panels, models, strict=False):
        for counts, name, side, color in (
            (train, "Training", -1, PALE),
            (test, "Test", 1, "#f3d08a"),
        ):
            text = f"{name} ratings ({counts.sum():,})"
            fractions = counts / max(int(counts.sum()), 1)
            axes.bar(scale + side * width / 2, fractions, width, color=color, label=text)
        _draw_predictive(style_axes(axes, "Rating"), model, n_columns)
    for axes in panels[len(models) :]:
        axes.remove()
    for axes in panels[: len(models) : n_columns]:
        axes.set_ylabel("Probability", fontsize=10)
    add_legend(figure, panels[0])
    return figure


def _draw_predictive(axes: Axes, model: Predictive, n_columns: int) -> None:
    axes.set_title(model.model, fontsize=10)
    ticks = model.ratings[:: -(-len(model.ratings) * n_columns // 24)]
    axes.set_xticks(ticks, [f"{rating:g}" for rating in ticks], fontsize=8)
    if model.grid is not None and model.densities is not None:
        axes.plot(model.grid, model.densities.T, color=GREEN, alpha=0.07, lw=0.8, rasterized=True)
        axes.plot([], [], color=GREEN, label="Density, one line per draw")
    if model.probabilities is not None:
        low, high = np.quantile(model.probabilities, [0.025, 0.975], axis=0)
        axes.vlines(model.ratings, low, high, BLUE, lw=1.8, zorder=3)
        means = model.probabilities.mean(axis=0)
        axes.plot(model.ratings, means, "o", color=BLUE, ms=4, label="Predicted, 95% interval")


def plot_held_out_scores(comparison: pd.DataFrame) -> Figure:
    """Plot one protocol's rows of `results.model_comparison`, relative to the best model."""
    figure, axes = create_row_chart(
        "How well each model predicts held-out ratings",
        list(comparison["model"]),
        "Log score per rating, minus the best model's (± 2 paired standard errors)",
    )
    n = comparison["n_test"]
    errors = 2 * comparison["diff_se"].fillna(0) / n
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.errorbar(
        comparison["elpd_diff"] / n, range(len(n)), xerr=errors, fmt="o", color=BLUE, ms=5
    )
    return figure


def plot_calibration(bins: pd.DataFrame) -> Figure:
    """Plot rows of `results.calibration`. A calibrated model lies on the diagonal."""
    figure = create_figure("Calibration: predicted probability against observed frequency", 4.0)
    curve_axes, residual_axes = figure.subplots(1, 2, sharex=True)
    style_axes(curve_axes, "Predicted probability of a level", "Observed frequency")
    style_axes(
        residual_axes, "Predicted probability of a level", "Observed minus predicted (± 2 se)"
    )
    curve_axes.plot([0, 1], [0, 1], color=GREY, lw=0.8)
    residual_axes.axhline(0, color=GREY, lw=0.8)
    by_model = bins[bins["n"] >= min(30, bins["n"].max())].groupby("model", sort=False)
    for (model, rows), color in zip(by_model, (BLUE, ORANGE, GREEN, RED), strict=False):
        predicted, observed = rows["predicted"], rows["observed"]
        curve_axes.plot(predicted, observed, "o-", color=color, ms=3.5, lw=1, label=model)
        errors = 2 * np.sqrt(predicted * (1 - predicted) / rows["n"])
        residual_axes.errorbar(
            predicted, observed - predicted, errors, fmt="o-", color=color, ms=3.5, lw=1
        )
    for axis in (curve_axes.xaxis, curve_axes.yaxis, residual_axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    add_legend(figure, curve_axes)
    return figure
