"""The article's comparison model: OpenSkill's Bradley-Terry ratings as regression targets."""

from collections.abc import Iterable, Sequence

import numpy as np
from openskill.models import BradleyTerryFull
from scipy.special import expit, ndtr, ndtri

from starwise.core.arrays import Floats
from starwise.taste.history import LEFT, RIGHT, TIE, Comparison
from starwise.taste.published.linear import LinearUserModel

MEAN, SD = 50.0, 50.0 / 3
BETA, TAU = SD / 2, SD / 100  # OpenSkill's defaults, on this scale
EXPLORATION_RATE = 0.2
TOP_PAIRS = 3
_MAX_CANDIDATES = 250
_RANKS = {LEFT: [1.0, 2.0], TIE: [1.0, 1.0], RIGHT: [2.0, 1.0]}


class SkillRatings:
    """The OpenSkill ratings of the compared items. Online updates make them order-dependent."""

    def __init__(self, comparisons: Iterable[Comparison] = ()) -> None:
        self.model = BradleyTerryFull(mu=MEAN, sigma=SD, beta=BETA, tau=TAU)
        self.means: dict[int, float] = {}
        self.sds: dict[int, float] = {}
        for comparison in comparisons:
            self.record_comparison(comparison)

    def record_comparison(self, comparison: Comparison) -> None:
        """Update both items' ratings, then rescale all means to `MEAN` and `SD`."""
        pair = comparison.left, comparison.right
        teams = [[self.model.rating(self.means.get(i, MEAN), self.sds.get(i, SD))] for i in pair]
        rated = self.model.rate(teams, ranks=list(_RANKS[comparison.outcome]))
        for item, (rating,) in zip(pair, rated, strict=True):
            self.means[item], self.sds[item] = rating.mu, rating.sigma
        means = np.array(list(self.means.values()))
        if means.std() > 1e-9:
            rescaled = MEAN + SD * (means - means.mean()) / means.std()
            self.means = dict(zip(self.means, rescaled.tolist(), strict=True))

    def select_next_pair(self, items: Sequence[int], rng: np.random.Generator) -> tuple[int, int]:
        """Return a random pair with probability 0.2, else one of the 3 with the highest gain."""
        shuffled = rng.permutation(items).tolist()
        if rng.random() < EXPLORATION_RATE:
            return shuffled[0], shuffled[1]
        # Uncompared items are exchangeable, so `TOP_PAIRS` of them represent the rest.
        uncompared = [item for item in shuffled if item not in self.means][:TOP_PAIRS]
        compared = sorted((i for i in shuffled if i in self.means), key=lambda i: -self.sds[i])
        candidates = uncompared + compared[:_MAX_CANDIDATES]
        means = np.array([self.means.get(item, MEAN) for item in candidates])
        sds = np.array([self.sds.get(item, SD) for item in candidates])
        lefts, rights = np.triu_indices(len(candidates), 1)
        gains = compute_expected_gain(means[lefts] - means[rights], sds[lefts], sds[rights])
        index = rng.choice(np.argsort(-gains, kind="stable")[:TOP_PAIRS])
        return candidates[lefts[index]], candidates[rights[index]]

    def fit_regression(self, vectors: Floats) -> LinearUserModel:
        """Regress these ratings on the embedding `vectors`, which has one row per catalog item."""
        from starwise.taste.published.elastic_ridge import elastic_ridge

        items = [item for item in self.means if item < len(vectors)]
        return elastic_ridge(vectors[items], np.array([self.means[item] for item in items]))


def compute_expected_gain(difference: Floats, left_sd: Floats, right_sd: Floats) -> Floats:
    """Return the expected drop in a pair's draw probability after a decisive outcome.

    This is OpenSkill's two-player update (Weng and Lin 2011), vectorized over pairs.
    `difference` is the left mean minus the right mean.
    """
    prior_variance = left_sd**2 + right_sd**2
    variances = left_sd**2 + TAU**2, right_sd**2 + TAU**2
    total = variances[0] + variances[1]
    c = np.sqrt(total + 2 * BETA**2)
    p_left = expit(difference / c)
    new_variance = sum(v * (1 - (v / c**2) ** 1.5 * p_left * (1 - p_left)) for v in variances)
    p_win = ndtr(difference / np.sqrt(prior_variance + 2 * BETA**2))
    if_left = _compute_draw_probability(
        difference + total / c * (1 - p_left), np.asarray(new_variance)
    )
    if_right = _compute_draw_probability(difference - total / c * p_left, np.asarray(new_variance))
    expected = p_win * if_left + (1 - p_win) * if_right
    return np.asarray(_compute_draw_probability(difference, prior_variance) - expected)


def _compute_draw_probability(difference: Floats, variance: Floats) -> Floats:
    margin = np.sqrt(2) * BETA * ndtri(0.75)
    sd = np.sqrt(2 * BETA**2 + variance)
    return np.asarray(ndtr((margin - difference) / sd) - ndtr((-margin - difference) / sd))
