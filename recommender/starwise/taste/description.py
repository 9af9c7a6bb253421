"""A summary of one user's posterior: content preferences and leniency, against the prior."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from starwise.core.arrays import Floats
from starwise.taste.batch import HistoryBatch
from starwise.taste.catalogue import ItemCatalog
from starwise.taste.explanations import CONTENT_THRESHOLD
from starwise.taste.preference_model import PreferenceModel, UserPosteriorBatch

_N_REFERENCE_ITEMS = 300  # the most rated items
_MIN_CERTAINTY = 0.6


@dataclass(frozen=True)
class ContentPreference:
    name: str
    effect: float  # on the ratings of the user's items in this dimension, against the prior
    certainty: float  # the posterior probability of the effect's sign
    examples: list[str]


@dataclass(frozen=True)
class TasteDescription:
    drawn_to: list[str]  # the content dimensions that are overrepresented in the history
    likes: list[ContentPreference]
    dislikes: list[ContentPreference]
    leniency: float  # the mean expected rating of the reference items, minus a cold-start user's
    scale: list[float]
    level_shares: list[float]  # the mean predictive distribution of the reference items
    crowd_level_shares: list[float]  # the same for a cold-start user
    summary: str


def describe_taste(
    model: PreferenceModel,
    catalog: ItemCatalog,
    posterior: UserPosteriorBatch,
    cold_start: UserPosteriorBatch,
    n: int,
) -> TasteDescription:
    """Describe `posterior` against `cold_start` (one user each), with up to `n` names per list."""
    items = catalog.get_most_rated(_N_REFERENCE_ITEMS)[None]
    probabilities, baseline = (
        model.predict(batch, items).probabilities[0].mean(axis=0)
        for batch in (posterior, cold_start)
    )
    scale = posterior.histories.scale
    preferences = _find_preferences(model, catalog, posterior)
    likes = [preference for preference in preferences if preference.effect > 0][:n]
    dislikes = [preference for preference in preferences if preference.effect < 0][:n]
    leniency = float((probabilities - baseline) @ scale)
    frequent = _find_frequent_dimensions(model, posterior.histories)[:n]
    return TasteDescription(
        frequent,
        likes,
        dislikes,
        leniency,
        scale.tolist(),
        probabilities.tolist(),
        baseline.tolist(),
        _format_summary(frequent, likes, dislikes, leniency, scale),
    )


def _find_frequent_dimensions(model: PreferenceModel, history: HistoryBatch) -> list[str]:
    items = history.items[history.in_catalog & ~history.is_disliked]
    content = model.get_features(items)[:, model.content_columns]
    z_scores = content.sum(axis=0) / np.sqrt(max(len(content), 1))
    is_frequent = ((content > CONTENT_THRESHOLD).sum(axis=0) > 1) & (z_scores > 2)
    return [model.content_names[index] for index in np.argsort(-z_scores) if is_frequent[index]]


def _compute_rating_slope(model: PreferenceModel, posterior: UserPosteriorBatch) -> float:
    """Return the derivative of the expected rating by the latent, at an average item."""
    sd = float(np.median(model.noise_sds))
    density = np.exp(-((posterior.cutpoints[0] / sd) ** 2) / 2) / (np.sqrt(2 * np.pi) * sd)
    return float(density @ np.diff(posterior.histories.scale))


def _find_preferences(
    model: PreferenceModel, catalog: ItemCatalog, posterior: UserPosteriorBatch
) -> list[ContentPreference]:
    """Return the dimensions that a rated or compared item supports, by descending certainty."""
    is_observed = posterior.histories.in_catalog[0] & (posterior.gradients[0] != 0)
    items = posterior.histories.items[0, is_observed]
    gradients, columns = posterior.gradients[0, is_observed], model.content_columns
    shifts = posterior.mode[0, columns] - model.prior_mean[columns]
    certainties = ndtr(np.abs(shifts) / np.sqrt(np.diag(posterior.covariance[0])[columns]))
    content, slope = model.get_features(items)[:, columns], _compute_rating_slope(model, posterior)
    preferences = []
    for dimension in np.argsort(-certainties):
        values, certainty = content[:, dimension], float(certainties[dimension])
        has_content = values > CONTENT_THRESHOLD
        support = has_content * values * gradients * np.sign(shifts[dimension])
        examples = [catalog.titles[items[i]] for i in np.argsort(-support)[:3] if support[i] > 0]
        if examples and certainty >= _MIN_CERTAINTY:
            effect = float(slope * shifts[dimension] * values[has_content].mean())
            name = model.content_names[dimension]
            preferences.append(ContentPreference(name, effect, certainty, examples))
    return preferences


def _format_summary(
    frequent: list[str],
    likes: list[ContentPreference],
    dislikes: list[ContentPreference],
    leniency: float,
    scale: Floats,
) -> str:
    phrases = {
        "often pick": frequent,
        "are warmer than most on": [preference.name for preference in likes],
        "are cooler on": [preference.name for preference in dislikes],
    }
    clauses = [f"{verb} {' and '.join(names[:2])}" for verb, names in phrases.items() if names]
    if abs(leniency) >= 0.04 * np.ptp(scale):
        direction = "higher" if leniency > 0 else "lower"
        clauses.append(f"rate about {abs(leniency):.1f} {direction} than most people")
    if not clauses:
        return "So far, nothing sets your taste apart from the crowd's."
    return f"You {'; you '.join(clauses)}."
