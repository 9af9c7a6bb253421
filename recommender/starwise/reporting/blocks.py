"""Charts and tables that the nightly report and the published analysis both show."""

from collections.abc import Sequence

import pandas as pd

from starwise.core.arrays import Floats
from starwise.reporting.figures.models import plot_latent_scale
from starwise.reporting.figures.ranks import plot_latent_means, plot_leads, plot_rank_differences
from starwise.reporting.page import TEXT, Chart, Table

N_RUNNERS_UP = 9


def build_latent_scale_chart(link: str = "probit") -> Chart:
    caption = (
        "An ordinal model cuts a latent score into stars. Near the ends of the scale, or "
        "when the spread is large, the mean rating says little about the latent mean."
    )
    return Chart.from_figure("latent-scale", plot_latent_scale(link), caption)


def build_rank_charts(titles: Sequence[str], latents: Floats, mean_ratings: Floats) -> list[Chart]:
    """Compare the ranks by `latents`, draws x items, with the ranks by `mean_ratings`."""
    scope = f"Ranks are among the {len(titles)} most rated items."
    return [
        Chart.from_figure(
            "rank-differences",
            plot_rank_differences(titles, latents, mean_ratings),
            f"{scope} Where a line excludes zero, the model and the mean rating disagree.",
        ),
        Chart.from_figure(
            "latent-means",
            plot_latent_means(titles, latents, mean_ratings),
            f"{scope} If the two orders agreed, each point would lie left of the one above it.",
        ),
    ]


def build_leads_chart(titles: Sequence[str], scores: Floats, quantity: str) -> Chart:
    """Chart the first item's lead in `scores`, draws x items, over each of the others."""
    caption = "Where an interval crosses zero, the two items may be in the other order."
    return Chart.from_figure("lead-over-rivals", plot_leads(titles, scores, quantity), caption)


def build_comparison_table(rows: pd.DataFrame, caption: str) -> Table:
    """Tabulate one protocol's `rows` of `results.model_comparison`, without empty columns."""
    columns = {
        "model": ("Model", TEXT),
        "elpd": ("ELPD", ",.0f"),
        "elpd_se": ("se", ",.0f"),
        "elpd_diff": ("Minus the best", ",.0f"),
        "diff_se": ("Paired se", ",.0f"),
        "log_score": ("Per rating", ".3f"),
        "rmse": ("RMSE", ".3f"),
        "weight": ("Weight", ".0%"),
    }
    if rows["divergences"].any():
        columns["divergences"] = ("Divergences", ",d")
    filled = rows.dropna(axis="columns", how="all")
    return Table(
        rows, {name: layout for name, layout in columns.items() if name in filled}, caption
    )
