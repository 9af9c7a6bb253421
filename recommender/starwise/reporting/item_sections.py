"""The report's sections about items. A builder returns None if the run lacks its results."""

import numpy as np
import pandas as pd

from starwise.ranking import subset_ranking
from starwise.ranking.drift import FALSE_DISCOVERY_RATE
from starwise.reporting import blocks
from starwise.reporting.figures.ranks import plot_rank_intervals, plot_shrinkage
from starwise.reporting.page import HISTOGRAM, TEXT, Block, Chart, Section, Table
from starwise.reporting.run_results import RunResults

_N_TOP, _N_LISTED, _N_POPULAR, _MAX_DRIFT_ROWS = 20, 10, 50, 50
_ITEM_COLUMNS = {
    "rank": ("Rank", "d"),
    "interval": ("90% interval", ""),
    "title": ("Title", TEXT),
    "n_ratings": ("Ratings", ",d"),
    "histogram": ("Low to high", HISTOGRAM),
    "mean_rating": ("Mean", ".2f"),
}


def build_top_items_section(run: RunResults) -> Section:
    top = run.items.head(_N_TOP)
    columns = _ITEM_COLUMNS | {
        "mean_rank": ("Rank by mean", ",d"),
        "expected_rating": ("Expected", ".2f"),
        "p_top_10": ("In top 10", ".0%"),
    }
    content: list[Block] = [
        "Items are ranked by expected rating: the mean that each would get if every user rated "
        "it. That adjusts for user leniency, and shrinks items with few ratings.",
        Table(_format_intervals(run.join_histograms(top)), columns),
    ]
    if len(top) > 1:
        leaders = top.head(blocks.N_RUNNERS_UP + 1)
        indexes, draws = subset_ranking.read_draws(run.models_directory, leaders["item_index"])
        draws = draws[:, np.searchsorted(indexes, leaders["item_index"])]
        caption = "A long bar means that the item's rank is uncertain."
        content.append(Chart.from_figure("rank-intervals", plot_rank_intervals(top), caption))
        content.append(blocks.build_leads_chart(list(leaders["title"]), draws, "expected rating"))
    return Section("Top items", content)


def build_drift_section(run: RunResults) -> Section | None:
    if (tested := run.read_table("rank_moves")).empty:
        return None
    significant = tested[tested["is_real_move"]].merge(run.items, on="item_id")
    content: list[Block] = [
        "Ranks vary between runs by sampling noise. An item has drifted when its new ratings do "
        "not fit the previous run's predictions for those users. The false discovery rate is "
        f"held to {FALSE_DISCOVERY_RATE:.0%}.",
        summarize_drift(tested),
    ]
    columns = {
        "title": ("Title", TEXT),
        "rank": ("Rank now", ",d"),
        "n_new_ratings": ("New ratings", ",d"),
        "predicted_rating": ("Predicted mean", ".2f"),
        "observed_rating": ("Observed mean", ".2f"),
        "z_score": ("z", "+.1f"),
        "q_value": ("q-value", ".1g"),
    }
    if len(significant):
        caption = "By ascending p-value. All tests are in results.rank_moves."
        content.append(Table(significant.head(_MAX_DRIFT_ROWS), columns, caption))
    return Section("Rating drift", content)


def summarize_drift(tested: pd.DataFrame) -> str:
    return (
        f"Significant drift since the previous run: {tested['is_real_move'].sum():,} of the "
        f"{len(tested):,} items with new ratings."
    )


def build_mean_rating_section(run: RunResults) -> Section | None:
    if len(run.items) < 2:
        return None
    content: list[Block] = [
        f"The ranks come from the {run.selection.structure} model. Reason: {run.selection.reason}"
    ]
    if not (quality := run.read_table("ranking_quality")).empty:
        columns = {
            "ranking": ("Ranking", TEXT),
            "pair_accuracy": ("Pair accuracy", ".2%"),
            "accuracy_se": ("se", ".2%"),
            "accuracy_diff": ("Minus the one used", "+.2%"),
            "diff_se": ("Paired se", ".2%"),
        }
        caption = (
            "How often each ranking orders two of one user's held-out ratings as the user did, "
            f"averaged over {quality['n_users'][0]:,} users. Chance is 50%. The damped mean adds "
            "ten average ratings to each item."
        )
        content.append(Table(quality, columns, caption))
    caption = "Each point is an item. A mean of few ratings is often extreme by chance."
    content.append(Chart.from_figure("shrinkage", plot_shrinkage(run.items), caption))
    popular = run.items.nlargest(_N_POPULAR, "n_ratings")
    latents = run.model.get_latent_draws()[:, popular["column"]]
    content += blocks.build_rank_charts(
        list(popular["title"]), latents, popular["mean_rating"].to_numpy()
    )
    return Section("Comparison with the mean rating", content)


def build_divisive_section(run: RunResults) -> Section | None:
    if len(items := run.read_table("divisive_items")) < 2:
        return None
    top = _format_intervals(run.join_histograms(items.nsmallest(_N_LISTED, "rank")))
    caption = (
        "Spread is the latent standard deviation, adjusted for users' response styles. "
        "The median item has 1."
    )
    columns = _ITEM_COLUMNS | {"relative_spread": ("Spread", ".2f")}
    return Section("Most divisive items", [Table(top, columns, caption)])


def build_site_ranks_section(run: RunResults) -> Section | None:
    if (items := run.read_table("site_ranks")).empty:
        return None
    top = run.join_histograms(items.nsmallest(_N_LISTED, "rank"), "site_histograms")
    caption = (
        f"From the counts of all {items['n_ratings'].sum():,} ratings on the source's site. "
        "Counts alone cannot be adjusted for user effects."
    )
    columns = _ITEM_COLUMNS | {"expected_rating": ("Expected", ".2f")}
    return Section("Site-wide ranks", [Table(_format_intervals(top), columns, caption)])


def _format_intervals(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(interval=[f"{r.rank_low:,} to {r.rank_high:,}" for r in rows.itertuples()])
