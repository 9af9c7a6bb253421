"""Selection of the structure that ranks the items, with hysteresis between near ties."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from starwise.core.arrays import Floats
from starwise.core.serialization import read_json, stored, write_json
from starwise.ordinal.structures import RANKING_STRUCTURES, STRUCTURES

SWITCH_THRESHOLD = 2.0  # in paired standard errors

# For each ranking, the pair accuracy of each user. All rankings cover the same users.
FORMAT_VERSION = 1
PairAccuracies = Mapping[str, Floats]


@dataclass(frozen=True)
class ModelSelection:
    """Structures in order of preference. The first that converges on all ratings is used."""

    order: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class SelectedStructure:
    """The structure that ranked a run's items, which is the next run's incumbent."""

    structure: str | None = stored("structure", default=None)
    reason: str = stored("reason", default="")

    def save(self, path: Path) -> None:
        write_json(self, path, FORMAT_VERSION)

    @classmethod
    def load(cls, path: Path | None) -> SelectedStructure:
        """Read the selection at `path`. It is empty if there is none."""
        return read_json(cls, path, FORMAT_VERSION) if path and path.exists() else cls()


def select_structures(
    accuracies: PairAccuracies, incumbent: str | None, *, n_ratings: int, is_full_run: bool
) -> ModelSelection:
    """Order the structures that this run can afford to fit to convergence.

    Args:
        accuracies: Held-out pair accuracies; empty if there was no comparison.
        incumbent: The structure that the previous run used, if any.
        n_ratings: The size of the final fit, compared with `Structure.max_nightly_ratings`.
        is_full_run: Whether to ignore those limits. They never apply to `incumbent`, or to a
            structure that is cheaper than it.
    """
    default = incumbent or RANKING_STRUCTURES[0]
    limits = {name: STRUCTURES[name].max_nightly_ratings for name in RANKING_STRUCTURES}
    if not accuracies:
        order = dict.fromkeys([default, *(name for name, limit in limits.items() if limit)])
        reason = f"No held-out ratings distinguish the structures, so {default} is used."
        return ModelSelection(tuple(order), reason)
    candidates = [
        name
        for index, (name, limit) in enumerate(limits.items())
        if is_full_run or n_ratings <= limit or index <= RANKING_STRUCTURES.index(default)
    ]
    best = order_by_accuracy(accuracies, RANKING_STRUCTURES, incumbent).order[0]
    selection = order_by_accuracy(accuracies, candidates, incumbent)
    if best in candidates:
        return selection
    caveat = f"{best} leads, but only a full run gives it the long fit that it needs to converge."
    return ModelSelection(selection.order, f"{caveat} Of the rest, {selection.reason}")


def order_by_accuracy(
    accuracies: PairAccuracies, candidates: Sequence[str], incumbent: str | None
) -> ModelSelection:
    """Order `candidates` by accuracy. Only a lead of `SWITCH_THRESHOLD` displaces `incumbent`."""
    order = sorted(candidates, key=lambda name: -accuracies[name].mean())
    if incumbent is None or incumbent not in order or incumbent == order[0]:
        return ModelSelection(tuple(order), f"{order[0]} orders users' held-out ratings best.")
    gains = {name: _compute_mean_and_se(accuracies[name] - accuracies[incumbent]) for name in order}
    winners = [name for name, (gain, se) in gains.items() if gain > SWITCH_THRESHOLD * se]
    gain, se = gains[(winners or order)[0]]
    margin = f"{100 * gain:.2f} points of pair accuracy, with a standard error of {100 * se:.2f}"
    reason = (
        f"{winners[0]} replaces {incumbent}, which it beats by {margin}."
        if winners
        else f"{incumbent} stays in use: {order[0]} leads it by only {margin}."
    )
    return ModelSelection(tuple(dict.fromkeys([*winners, incumbent, *order])), reason)


def tabulate_ranking_quality(accuracies: PairAccuracies, selected: str) -> pd.DataFrame:
    """Return each ranking's accuracy, best first, with its paired difference to `selected`."""
    rows = [
        (name, *_compute_mean_and_se(values), *_compute_mean_and_se(values - accuracies[selected]))
        for name, values in accuracies.items()
    ]
    columns = ["ranking", "pair_accuracy", "accuracy_se", "accuracy_diff", "diff_se"]
    table = pd.DataFrame(rows, columns=columns).assign(n_users=len(accuracies[selected]))
    table["is_used"] = table["ranking"] == selected
    return table.sort_values("pair_accuracy", ascending=False, ignore_index=True)


def _compute_mean_and_se(values: Floats) -> tuple[float, float]:
    return float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values)))
