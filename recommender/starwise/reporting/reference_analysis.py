"""The article's top-100 protocol, from the marts to its page."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from duckdb import DuckDBPyConnection

from starwise import warehouse
from starwise.core.errors import InputError
from starwise.core.serialization import to_mapping
from starwise.data.holdout import TrainTestSplit
from starwise.evaluation.held_out import (
    REFERENCE_HELD_OUT,
    REFERENCE_IN_SAMPLE,
    tabulate_reference_fits,
)
from starwise.reference.ordinal_models import (
    RANKING_MODEL,
    REFERENCE_MODELS,
    ReferenceFit,
    fit_reference_model,
)
from starwise.reporting import blocks
from starwise.reporting.page import TEXT, Block, Section, Table, render_page
from starwise.reporting.predictions import build_predictive_chart
from starwise.warehouse import marts
from starwise.warehouse.ranking_queries import read_train_test_split

Fits = dict[str, ReferenceFit]


def run_reference_analysis(
    connection: DuckDBPyConnection,
    dataset: str,
    *,
    items: Sequence[int] = (),
    draws: int = 1000,
    seed: int = 0,
    max_ratings: int | None = None,
) -> tuple[pd.DataFrame, str]:
    """Fit the four reference models, and return their ELPD table and the HTML page.

    Args:
        connection: A database with the marts.
        dataset: The dataset's name.
        items: Indexes of the items whose predictions are plotted. By default, the most and the
            least rated of the 100.
        draws: Draws in each of two chains.
        seed: Stan's seed.
        max_ratings: Bounds Stan's time and memory, by sampling the split by user.

    Raises:
        InputError: One of `items` is not among the 100 most rated.
    """
    split = read_train_test_split(connection, dataset, "top_100", max_ratings)
    catalog = marts.read_items(connection, dataset)
    titles = catalog["title"].fillna(catalog["item_id"]).to_numpy()
    counts = np.bincount(split.train.items, minlength=split.train.n_items)
    if excluded := [titles[item] for item in items if not counts[item]]:
        raise InputError(
            f"{excluded[0]} is not among the 100 most rated: see `starwise predictive`."
        )
    fits = {
        model: fit_reference_model(model, split.train, draws=draws, seed=seed)
        for model in REFERENCE_MODELS
    }
    table = tabulate_reference_fits(fits, split)
    by_count = np.flatnonzero(counts)[np.argsort(-counts[counts > 0], kind="stable")]
    crossed_fits = {model: fit.draws for model, fit in fits.items()}
    predictions = [
        build_predictive_chart("predictions", crossed_fits, split, item, titles[item])
        for item in dict.fromkeys(items or [by_count[0], by_count[-1]])
    ]
    sections = [
        Section("The model", [blocks.build_latent_scale_chart()]),
        Section("Comparison", _build_comparison_tables(table)),
        Section("Ranks", _build_rank_charts(fits, split, list(titles[counts > 0]))),
        Section("Predictions", predictions),
        Section("Convergence", [_build_convergence_table(fits)]),
    ]
    subtitle = (
        f"The {len(by_count)} most rated items. The first 20% of each one's ratings train "
        f"({len(split.train):,}), and the next 100 test ({len(split.test):,})."
    )
    if max_ratings:
        subtitle += f" Above {max_ratings:,} ratings, it is sampled by user."
    title = f"The published analysis of {warehouse.read_dataset_label(connection, dataset)}"
    return table, render_page(title, subtitle, _list_findings(table, fits), sections)


def _list_findings(table: pd.DataFrame, fits: Fits) -> list[str]:
    best, second = table[table["protocol"] == REFERENCE_HELD_OUT].head(2).itertuples()
    findings = [
        f"The {best.model} model predicts best: {-second.elpd_diff:,.0f} ahead of the "
        f"{second.model} in ELPD, with a paired standard error of {second.diff_se:,.0f}.",
        "This protocol penalizes the baselines: the lognormal is scored as a density, and it and "
        "the Poisson give probability to impossible ratings. The nightly report corrects both.",
    ]
    return findings + [
        f"The {model} fit has not converged: {fit.convergence.problem}."
        + ("" if fit.convergence.divergences else " Raise --draws.")
        for model, fit in fits.items()
        if not fit.convergence.passed
    ]


def _build_comparison_tables(table: pd.DataFrame) -> list[Block]:
    return [
        blocks.build_comparison_table(
            table[table["protocol"] == protocol], f"{name}. Weights are the softmax of the ELPDs."
        )
        for protocol, name in ((REFERENCE_HELD_OUT, "Held out"), (REFERENCE_IN_SAMPLE, "In sample"))
    ]


def _build_rank_charts(fits: Fits, split: TrainTestSplit, titles: list[str]) -> list[Block]:
    train = split.train.compact()
    step = np.ptp(train.scale) / (train.n_levels - 1)
    latents = train.scale[0] + step * (fits[RANKING_MODEL].draws.item_means - 1)
    means = np.bincount(train.items, train.values) / np.bincount(train.items)
    top = np.argsort(-latents.mean(axis=0))[: blocks.N_RUNNERS_UP + 1]
    if len(top) < 2:
        return ["There is only one item."]
    lead = blocks.build_leads_chart([titles[item] for item in top], latents[:, top], "latent mean")
    return [*blocks.build_rank_charts(titles, latents, means), lead]


def _build_convergence_table(fits: Fits) -> Table:
    rows = pd.DataFrame(
        [
            {"model": model, "cpu_seconds": fit.cpu_seconds, **to_mapping(fit.convergence)}
            for model, fit in fits.items()
        ]
    )
    columns = {
        "model": ("Model", TEXT),
        "max_r_hat": ("Largest R-hat", ".3f"),
        "min_ess": ("Smallest ESS", ",.0f"),
        "divergences": ("Divergences", "d"),
        "cpu_seconds": ("CPU seconds", ",.0f"),
    }
    return Table(rows, columns, "Of the global parameters.")
