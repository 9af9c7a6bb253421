"""Explanations: a score attribution as labeled contributions and as one sentence."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.io.series import split_series
from starwise.taste.attribution import ScoreAttribution
from starwise.taste.batch import UNRATED, HistoryBatch
from starwise.taste.catalogue import CREATOR, NO_GROUP, SERIES, ItemCatalog
from starwise.taste.preference_model import QUALITY_INDEX, PreferenceModel

CONTENT_THRESHOLD = 1.0  # the z-score above which an item belongs to a content dimension
_MIN_CONTRIBUTION = 0.02
_HIGH_QUALITY_MARGIN = 0.2  # over the rating-weighted mean quality; the noise SD is about 1


@dataclass(frozen=True)
class Contribution:
    """One additive term of a score. `item` is the history item of a term of kind "rating"."""

    kind: Literal["baseline", "popularity", "quality", "taste", "rating", "other"]
    label: str
    value: float
    item: int | None = None


@dataclass(frozen=True)
class Explanation:
    """One item's score and predictive distribution for one user."""

    item: int
    item_id: str
    title: str
    score: float
    chance: float
    p_like: float
    expected_rating: float
    scale: list[float]
    probabilities: list[float]
    reason: str
    parts: list[Contribution]  # by descending magnitude; they sum to `score`

    def largest(self, n: int = 8) -> list[Contribution]:
        """Return the `n` largest contributions, then the sum of the others."""
        if len(self.parts) <= n:
            return self.parts
        remainder = sum(part.value for part in self.parts[n:])
        return [*self.parts[:n], Contribution("other", "Everything else", remainder)]


@dataclass(frozen=True)
class Explainer:
    """Renders the `attribution` of `items` (users x items) as text."""

    catalog: ItemCatalog
    model: PreferenceModel
    histories: HistoryBatch
    items: Ints
    attribution: ScoreAttribution

    def list_contributions(self) -> list[Contribution]:
        """Return the nonzero contributions to the first user's first item, largest first."""
        terms, model = self.attribution, self.model
        parts = [
            Contribution("baseline", "An average item, for you", float(terms.baseline[0, 0])),
            Contribution("popularity", "How widely it is known", float(terms.popularity[0, 0])),
            Contribution("quality", "How the crowd rates it", float(terms.quality[0, 0])),
        ]
        content = model.features[self.items[0, 0], model.content_columns]
        for name, z, value in zip(
            model.content_names, content, terms.by_content[0, 0], strict=True
        ):
            label = f"Taste: {name}" if z > 0 else f"Taste: not {name}"
            parts.append(Contribution("taste", label, float(value)))
        for index in np.flatnonzero(self.histories.in_catalog[0]).tolist():
            item, value = int(self.histories.items[0, index]), float(terms.by_history[0, 0, index])
            label = f"You {self._format_entries(0, [index])}"
            parts.append(Contribution("rating", label, value, item))
        return sorted((part for part in parts if part.value), key=lambda part: -abs(part.value))

    def format_reasons(self) -> list[list[str]]:
        """Return users x items sentences, each citing the largest positive contributions."""
        terms, features = self.attribution, self.model.features[self.items]
        is_citable = (self.histories.in_catalog & ~self.histories.is_disliked)[:, None]
        has_content = features[..., self.model.content_columns] > CONTENT_THRESHOLD
        qualities = self.model.features[:-1, QUALITY_INDEX]
        threshold = np.average(qualities, weights=self.catalog.n_ratings) + _HIGH_QUALITY_MARGIN
        columns = (
            self.items.tolist(),
            _select_largest(terms.by_history * is_citable, 2),
            _select_largest(terms.by_content * has_content, 1),
            ((features[..., QUALITY_INDEX] > threshold) & (terms.quality > 0)).tolist(),
            terms.is_popular.tolist(),
        )
        return [
            list(map(partial(self._format_reason, user), *row, strict=True))
            for user, row in enumerate(zip(*columns, strict=True))
        ]

    def _format_reason(
        self,
        user: int,
        item: int,
        history_indices: list[int],
        dimensions: list[int],
        is_high_quality: bool,
        is_popular: bool,
    ) -> str:
        indices, names = [i for i in history_indices if i >= 0], self.model.content_names
        clauses = [self._format_history_clause(user, item, indices)] if indices else []
        clauses += [f"suits your taste for {names[index]}" for index in dimensions if index >= 0]
        if is_high_quality:
            clauses.append("widely loved" if is_popular else "highly rated")
        elif is_popular and not clauses:
            clauses.append("a popular choice")
        if not clauses:
            return "Little in your history or the crowd's ratings speaks for it."
        sentence = "; ".join(clauses)
        return f"{sentence[0].upper()}{sentence[1:]}."

    def _format_history_clause(self, user: int, item: int, indices: list[int]) -> str:
        history_items = self.histories.items[user]
        for group_type in (SERIES, CREATOR):
            groups = self.catalog.item_groups[group_type]
            matches = [index for index in indices if groups[history_items[index]] == groups[item]]
            if groups[item] != NO_GROUP and matches:
                creator = self.catalog.creators[item].split(", ")[0]
                prefix = "from the same series" if group_type == SERIES else f"also by {creator}"
                return f"{prefix}, and you {self._format_entries(user, matches)}"
        return f"because you {self._format_entries(user, indices)}"

    def _format_entries(self, user: int, indices: list[int]) -> str:
        """Return a phrase such as "gave Mort 5/5 and Eric 4/5"."""
        histories, scale = self.histories, self.histories.scale
        rated, seen = [], []
        for index in indices:
            title, _ = split_series(self.catalog.titles[histories.items[user, index]])
            if (level := histories.levels[user, index]) == UNRATED:
                seen.append(title)
            else:
                rated.append(f"{title} {scale[level]:g}/{scale[-1]:g}")
        phrases = (("gave", rated), ("know", seen))
        return " and ".join(f"{verb} {' and '.join(titles)}" for verb, titles in phrases if titles)


def _select_largest(values: Floats, n: int) -> list[list[list[int]]]:
    """Return the indices of the `n` largest on the last axis; -1 below a third of the maximum."""
    values = np.pad(values, ((0, 0), (0, 0), (0, n)))
    selected, threshold = [], np.maximum(values.max(axis=2, keepdims=True) / 3, _MIN_CONTRIBUTION)
    for _ in range(n):
        top = values.argmax(axis=2, keepdims=True)
        selected.append(np.where(np.take_along_axis(values, top, axis=2) >= threshold, top, -1))
        np.put_along_axis(values, top, 0, axis=2)
    indices: list[list[list[int]]] = np.concatenate(selected, axis=2).tolist()
    return indices
