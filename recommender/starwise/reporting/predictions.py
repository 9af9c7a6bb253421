"""One item's posterior predictive under each model, against its training and test ratings."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy import stats

from starwise.core.arrays import Ints
from starwise.core.errors import InsufficientDataError
from starwise.data.holdout import TrainTestSplit
from starwise.evaluation.numeric_baselines import BASELINES
from starwise.ordinal.crossed import CrossedFit
from starwise.ordinal.families import Family
from starwise.ordinal.model import OrdinalModel
from starwise.ordinal.structures import STRUCTURES
from starwise.reporting.figures.models import Predictive, plot_item_predictive
from starwise.reporting.page import Chart
from starwise.warehouse.model_files import ModelFiles

Fits = Mapping[str, OrdinalModel | CrossedFit]
_MAX_RATERS, _MAX_CURVES = 500, 100


def load_held_out(directory: Path) -> tuple[TrainTestSplit, Fits]:
    """Return the nightly split and each model's fit to it, from a run's models `directory`.

    Raises:
        InsufficientDataError: The run compared no models.
    """
    files = ModelFiles(directory)
    if not files.split.exists():
        raise InsufficientDataError(
            "This run compared no models, so it has no predictions to draw."
        )
    structures = {name: OrdinalModel.load(files.get_held_out_fit_path(name)) for name in STRUCTURES}
    baselines = {name: CrossedFit.load(files.get_held_out_fit_path(name)) for name in BASELINES}
    return TrainTestSplit.load(files.split), {**structures, **baselines}


def build_predictive_chart(
    name: str, fits: Fits, split: TrainTestSplit, item: int, title: str
) -> Chart:
    """Chart each of `fits` against the ratings in `split` of the item with the index `item`.

    Raises:
        InsufficientDataError: The item has no ratings in `split`.
    """
    train, test = (rows.subset(rows.items == item) for rows in (split.train, split.test))
    # Use the item's own raters, because they are not a random sample of users.
    raters = train.users if len(train) else test.users
    if not len(raters):
        raise InsufficientDataError(
            f"{title} has no ratings in the sample that the models were compared on."
        )
    raters = np.random.default_rng(0).permutation(raters)[:_MAX_RATERS]
    panels = [_compute_predictive(model, fit, split, raters, item) for model, fit in fits.items()]
    counts = (np.bincount(rows.levels, minlength=rows.n_levels) for rows in (train, test))
    caption = (
        "Each model's probability of each rating, averaged over the item's raters. The interval "
        "is that probability's posterior uncertainty; the bars have their own sampling noise."
    )
    return Chart.from_figure(
        name, plot_item_predictive(title, panels, train.scale, *counts), caption
    )


def _compute_predictive(
    model: str, fit: OrdinalModel | CrossedFit, split: TrainTestSplit, raters: Ints, item: int
) -> Predictive:
    scale = split.train.scale
    if isinstance(fit, OrdinalModel):
        draws = fit.predict_level_draws(raters, np.full(len(raters), item))
        return Predictive(model, scale, draws.mean(axis=1))
    # The reference models count levels from 1; `start + step * level` is the rating.
    start, step, n_levels = scale[0], np.ptp(scale) / (len(scale) - 1), len(scale)
    grid, thinned = np.linspace(-0.99, 1.7 * n_levels, 120), fit.thin(_MAX_CURVES)
    if fit.family == Family.LOGNORMAL:
        return Predictive(
            model, scale, None, start + step * grid, thinned.predict_item(raters, item, grid)
        )
    if fit.family == Family.POISSON:
        levels = np.arange(-1, 2 * n_levels)
        return Predictive(model, start + step * levels, fit.predict_item(raters, item, levels))
    probabilities = fit.predict_item(raters, item, np.arange(n_levels))
    if fit.family != Family.APPROXIMATE_PROBIT:
        return Predictive(model, scale, probabilities)
    latents = np.array(list(thinned.sample_latents(raters, np.full(len(raters), item))))
    sds = np.hypot(thinned.sigma, latents.std(axis=1))
    curves = stats.norm.pdf(grid + 1, latents.mean(axis=1)[:, None], sds[:, None])
    return Predictive(model, scale, probabilities, start + step * grid, curves)
