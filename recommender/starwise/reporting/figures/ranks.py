"""Figures of ranks. Draws are arrays of draws x items, in the order of `titles`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from starwise.core.arrays import Floats, Ints
from starwise.ordinal.ranks import compute_rank_draws
from starwise.reporting.figures.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    add_legend,
    create_figure,
    create_row_chart,
    format_label,
    style_axes,
)


def plot_rank_differences(titles: Sequence[str], latents: Floats, mean_ratings: Floats) -> Figure:
    """Plot posterior rank minus rank by mean rating, with its range and 90% interval."""
    order = np.argsort(-latents.mean(axis=0))
    differences = (compute_rank_draws(latents) - _rank_descending(mean_ratings))[:, order]
    figure, axes = create_row_chart(
        "Where the model and the mean rating disagree",
        _format_ranked_labels(titles, order),
        "Posterior rank minus rank by mean (left: higher in the model)",
        "Ranked by latent mean",
    )
    rows = np.arange(len(order))
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.hlines(rows, differences.min(axis=0), differences.max(axis=0), GREY, lw=0.7, label="Range")
    low, high = np.quantile(differences, [0.05, 0.95], axis=0)
    axes.hlines(rows, low, high, BLUE, lw=2.5, label="90% interval")
    _plot_points(axes, differences.mean(axis=0), "Posterior mean")
    add_legend(figure, axes)
    return figure


def plot_latent_means(titles: Sequence[str], latents: Floats, mean_ratings: Floats) -> Figure:
    """Plot latent means in the order of `mean_ratings`; each inversion is a disagreement."""
    order = np.argsort(-mean_ratings, kind="stable")
    means, sds = latents.mean(axis=0)[order], latents.std(axis=0)[order]
    figure, axes = create_row_chart(
        "Latent means, in the order of the mean rating",
        _format_ranked_labels(titles, order),
        "Latent mean, in stars",
        "Ranked by mean rating",
    )
    axes.hlines(range(len(order)), means - 2 * sds, means + 2 * sds, BLUE, lw=1.5, label="± 2 sd")
    _plot_points(axes, means, "Posterior mean")
    add_legend(figure, axes)
    return figure


def plot_leads(titles: Sequence[str], scores: Floats, quantity: str) -> Figure:
    """Plot the first item's `scores` minus each other item's. `quantity` names them."""
    leads = scores[:, :1] - scores[:, 1:]
    figure, axes = create_row_chart(
        f"The lead of {titles[0]}",
        [format_label(title) for title in titles[1:]],
        f"Lead in {quantity}, in stars",
    )
    figure.set_figheight(1.6 + 0.33 * leads.shape[1])
    rows = np.arange(leads.shape[1])
    axes.axvline(0, color=INK, linewidth=0.8)
    lowest, low, high, highest = np.quantile(leads, [0.005, 0.05, 0.95, 0.995], axis=0)
    axes.hlines(rows, lowest, highest, GREY, lw=1, label="99% interval")
    axes.hlines(rows, low, high, BLUE, lw=3, label="90% interval")
    _plot_points(axes, leads.mean(axis=0), "Posterior mean")
    probability_axis = axes.secondary_yaxis("right")
    probabilities = (leads > 0).mean(axis=0)
    probability_axis.set_yticks(
        rows, [">99%" if p > 0.99 else f"{p:.0%}" for p in probabilities], fontsize=9
    )
    probability_axis.set_ylabel("Probability that the lead is positive", fontsize=10)
    probability_axis.tick_params(length=0)
    probability_axis.spines["right"].set_visible(False)
    add_legend(figure, axes)
    return figure


def plot_shrinkage(ranks: pd.DataFrame) -> Figure:
    """Plot mean and expected rating against the rating count, from `results.item_ranks`."""
    figure = create_figure("Shrinkage of items with few ratings", 3.9)
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    sample = ranks.sample(min(len(ranks), 6000), random_state=0)
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(sample))
    columns = ("mean_rating", "Mean rating", ORANGE), ("expected_rating", "Expected rating", BLUE)
    opacity = float(np.clip(12 / np.sqrt(len(sample)), 0.2, 0.9))
    for axes, (column, name, color) in zip(panels, columns, strict=True):
        style_axes(axes, "Number of ratings").set_title(name, fontsize=10)
        counts = sample["n_ratings"] + jitter
        axes.scatter(counts, sample[column], 7, color, alpha=opacity, lw=0, rasterized=True)
        _set_log_axis(axes, ranks["n_ratings"].max())
    panels[0].set_ylabel("Stars", fontsize=10)
    return figure


def plot_rank_intervals(ranks: pd.DataFrame) -> Figure:
    """Plot rows of `results.item_ranks`, each with its 90% interval."""
    rows = [f"{format_label(row.title)} · {row.rank}" for row in ranks.itertuples()]
    figure, axes = create_row_chart(
        "Uncertainty of the top ranks", rows, "Rank among all items (log scale)"
    )
    axes.hlines(
        range(len(rows)), ranks["rank_low"], ranks["rank_high"], BLUE, lw=3, label="90% interval"
    )
    _plot_points(axes, ranks["rank"].to_numpy(), "Rank")
    _set_log_axis(axes, ranks["rank_high"].max())
    add_legend(figure, axes)
    return figure


def _set_log_axis(axes: Axes, max_value: int) -> None:
    axes.set_xscale("log")
    axes.set_xlim(0.6, max(12, 1.3 * max_value))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _rank_descending(scores: Floats) -> Ints:
    return np.argsort(np.argsort(-scores, kind="stable")) + 1


def _format_ranked_labels(titles: Sequence[str], order: Ints) -> list[str]:
    return [f"{format_label(titles[item])} · {rank}" for rank, item in enumerate(order, 1)]


def _plot_points(axes: Axes, values: Floats, name: str) -> None:
    axes.plot(values, range(len(values)), "o", mfc="white", mec=INK, ms=4.5, label=name)
