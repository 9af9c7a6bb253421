"""The report's sections about the models. A builder returns None if the run lacks its results."""

import numpy as np
import pandas as pd

from starwise.evaluation.held_out import NIGHTLY_PROTOCOL
from starwise.ordinal import diagnostics
from starwise.reporting import blocks
from starwise.reporting.figures.models import plot_calibration, plot_held_out_scores
from starwise.reporting.page import TEXT, Block, Chart, Section, Table
from starwise.reporting.predictions import build_predictive_chart, load_held_out
from starwise.reporting.run_results import RunResults
from starwise.warehouse.ranking_queries import count_rejected_ratings

_PROTOCOL_LABELS = {
    "random-split": "A random tenth held out",
    "time-split": "The latest ratings held out",
    "user-split": "Complete user histories held out",
    "top-100-split": "The published top-100 split, scored on level probabilities",
    "published-held-out": "The published protocol, held out, with softmax weights",
    "published-in-sample": "The published protocol, in sample, with softmax weights",
}
_METRIC_LABELS = {
    "pair_accuracy": "Pair accuracy",
    "ndcg_at_10": "nDCG at 10",
    "recall_at_10": "Recall at 10",
}


def build_comparison_section(run: RunResults) -> Section | None:
    if (table := run.read_table("model_comparison")).empty:
        return None
    content: list[Block] = [
        "Every model gives a probability to each level of the scale, and ELPD sums the logs of "
        "those that it gave to held-out ratings. Standard errors are clustered by user. Weights "
        "are the mixture that predicts best (stacking). The binned and confined models treat "
        "stars as numbers."
    ]
    for name, description in _PROTOCOL_LABELS.items():
        if len(rows := table[table["protocol"] == name]):
            sizes = f"{rows['n_train'].max():,} ratings fitted and {rows['n_test'].max():,} scored"
            content.append(blocks.build_comparison_table(rows, f"{description}: {sizes}."))
    if len(rows := table[table["protocol"] == NIGHTLY_PROTOCOL]):
        content += [
            Chart.from_figure("held-out-scores", plot_held_out_scores(rows), ""),
            *_build_predictive_checks(run),
        ]
    return Section("Model comparison", [*content, blocks.build_latent_scale_chart(run.model.link)])


def _build_predictive_checks(run: RunResults) -> list[Chart]:
    bins = run.read_table("calibration")
    nightly = bins[bins["protocol"] == NIGHTLY_PROTOCOL]
    caption = "Of the levels given a probability of 30%, about 30% should be the observed rating."
    split, fits = load_held_out(run.models_directory)
    most_rated = int(np.bincount(split.train.items).argmax())
    title = run.items.set_index("item_index")["title"][most_rated]
    return [
        Chart.from_figure("calibration", plot_calibration(nightly), caption),
        build_predictive_chart("predictions", fits, split, most_rated, title),
    ]


def build_diagnostics_section(run: RunResults) -> Section:
    fits = run.read_table("diagnostics")
    used = fits[(fits["purpose"] == "ranks") & fits["is_used"]]
    columns = {
        "parameter": ("Parameter", TEXT),
        "r_hat": ("R-hat", ".3f"),
        "ess_bulk": ("Bulk ESS", ",.0f"),
        "ess_tail": ("Tail ESS", ",.0f"),
    }
    content: list[Block] = [
        "Ranks are published only if every global parameter has R-hat at most "
        f"{diagnostics.MAX_R_HAT} and an effective sample size (ESS) of {diagnostics.MIN_ESS}, "
        f"99% of items have R-hat at most {diagnostics.MAX_ITEM_R_HAT}, and no Stan transition "
        f"diverged. Here 99% of items are within {used['item_r_hat'].max():.3f}.",
        Table(used, columns),
    ]
    if not (agreement := run.read_table("engine_agreement")).empty:
        outcome = "agree" if agreement["agrees"].all() else "DISAGREE"
        content.append(
            f"The Gibbs sampler and Stan {outcome} on a sample of {agreement['n_ratings'][0]:,} "
            f"ratings: over {len(agreement)} parameters, their posterior means are at most "
            f"{agreement['gap'].max():.2f} posterior standard deviations apart. "
            f"Stan had {agreement['divergences'][0]:,} divergent transition(s)."
        )
    return Section("Convergence diagnostics", content)


def build_evaluation_section(run: RunResults) -> Section | None:
    if (scores := run.read_table("evaluation")).empty:
        return None
    content: list[Block] = [
        "Each method sees some of a user's ratings, and is scored on the others. starwise is the "
        "default; crowd is not personalized. Brackets hold 95% intervals."
    ]
    scores["formatted"] = [
        f"{row.value:.3f}" + ("" if pd.isna(row.low) else f" [{row.low:.3f}, {row.high:.3f}]")
        for row in scores.itertuples()
    ]
    scores["revealed"] = ["all" if pd.isna(n) else f"{n:.0f}" for n in scores["history_length"]]
    scores = scores[scores["value"].notna()].sort_values(["history_length", "method"])
    for split, rows in scores.groupby("split"):
        wide = rows.pivot_table("formatted", ["revealed", "method"], "metric", "first", sort=False)
        columns = {"revealed": ("History length", ""), "method": ("Method", TEXT)}
        columns |= {name: (heading, "") for name, heading in _METRIC_LABELS.items() if name in wide}
        caption = f"{_PROTOCOL_LABELS[f'{split}-split']}. results.evaluation has further metrics."
        content.append(Table(wide.reset_index(), columns, caption))
    return Section("Recommendation quality", content)


def build_embedding_section(run: RunResults) -> Section | None:
    columns = {"name": ("Dimension", TEXT), "top_titles": ("Highest-loading items", TEXT)}
    content = [
        Table(
            rows.head(8).assign(top_titles=rows["top_titles"].map(lambda titles: titles[:3])),
            columns,
            f"The first of the {len(rows)} dimensions of {source}, from results.{name}.",
        )
        for name, source in (
            ("content_dimensions", "content that recommendations use"),
            ("embedding_dimensions", "the published embedding"),
        )
        if len(rows := run.read_table(name))
    ]
    return Section("Embedding dimensions", content) if content else None


def build_omissions_section(run: RunResults) -> Section | None:
    rejected = count_rejected_ratings(run.connection, run.dataset)
    tables = [
        Table(rejected, {"reason": ("Rejected input rows", TEXT), "n": ("Rows", ",d")}),
        Table(
            run.read_table("not_applicable"),
            {"analysis": ("Skipped analysis", TEXT), "reason": ("Reason", TEXT)},
        ),
    ]
    content = [table for table in tables if len(table.rows)]
    return Section("Rejected rows and skipped analyses", content) if content else None
