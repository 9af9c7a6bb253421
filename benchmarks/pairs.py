"""Learning curves of preference elicitation, with outcomes from held-out users' ratings.

Usage: python -m benchmarks.pairs WAREHOUSE DATASET. It measures accuracy, not time.

Pairs come from a random half of each user's titles. No rating is revealed: an outcome is
the sign of the difference of two ratings. Pair accuracy is scored on the other half.
"""

import sys

import duckdb
import numpy as np

from starwise.core.arrays import Floats
from starwise.data.holdout import HeldOutUser, split_by_user
from starwise.embeddings.settings import EmbeddingSettings
from starwise.evaluation.recommendation_metrics import compute_pair_accuracy, estimate_mean
from starwise.ordinal.model import OrdinalModel
from starwise.taste.elicitation.selection import select_next_query
from starwise.taste.history import Comparison, History
from starwise.taste.posterior import UserPosterior
from starwise.taste.published.skill import SkillRatings
from starwise.taste.recommender import Recommender
from starwise.warehouse import marts
from starwise_flows.tasks.recommendation.training import read_training_data, refit_factor_model

COUNTS = (0, 10, 20, 40)
RANDOM_COUNTS = (*COUNTS, 80)
PUBLISHED_COUNTS = (20, 40)
Curves = dict[tuple[str, int], Floats]  # an accuracy for each user, by method and comparison count
CONTRASTS = (
    (("active", 20), ("published", 40)),
    (("active", 20), ("active", 0)),
    *((("active", count), ("random", count)) for count in (10, 20, 40)),
    *((("active", count), ("random", 2 * count)) for count in (10, 20, 40)),
)


def simulate_comparison(user: HeldOutUser, left: int, right: int) -> Comparison:
    levels = dict(zip(user.items.tolist(), user.levels.tolist(), strict=True))
    return Comparison(left, right, int(np.sign(levels[left] - levels[right])))


def compute_active_curve(recommender: Recommender, user: HeldOutUser) -> list[float]:
    comparisons: list[Comparison] = []
    posterior, curve = recommender.fold_in(History()), []
    for count in COUNTS:
        while len(comparisons) < count and (
            query := select_next_query(recommender, posterior, user.items)
        ):
            comparisons.append(simulate_comparison(user, query.left, query.right))
            posterior = recommender.fold_in(History(comparisons=tuple(comparisons)))
        curve.append(_compute_accuracy(recommender, posterior, user))
    return curve


def compute_random_curve(recommender: Recommender, user: HeldOutUser) -> list[float]:
    """Distinct random pairs, under the same model."""
    lefts, rights = (user.items[side] for side in np.triu_indices(len(user.items), 1))
    order = np.random.default_rng(user.user).permutation(len(lefts))[: RANDOM_COUNTS[-1]]
    comparisons = [simulate_comparison(user, int(lefts[pair]), int(rights[pair])) for pair in order]
    posteriors = (
        recommender.fold_in(History(comparisons=comparisons[:count])) for count in RANDOM_COUNTS
    )
    return [_compute_accuracy(recommender, posterior, user) for posterior in posteriors]


def compute_published_curve(vectors: Floats, user: HeldOutUser) -> list[float]:
    skills, rng, curve = SkillRatings(), np.random.default_rng(user.user), []
    for count in range(PUBLISHED_COUNTS[-1] + 1):
        if count in PUBLISHED_COUNTS:
            scores = skills.fit_regression(vectors).predict(vectors[user.test_items])
            curve.append(compute_pair_accuracy(scores, user.test_levels))
        skills.record_comparison(
            simulate_comparison(user, *skills.select_next_pair(user.items.tolist(), rng))
        )
    return curve


def _compute_accuracy(
    recommender: Recommender, posterior: UserPosterior, user: HeldOutUser
) -> float:
    return compute_pair_accuracy(
        recommender.predict(posterior, user.test_items).latent, user.test_levels
    )


def compute_curves(recommender: Recommender, vectors: Floats, users: list[HeldOutUser]) -> Curves:
    by_method = {
        ("active", COUNTS): [compute_active_curve(recommender, user) for user in users],
        ("random", RANDOM_COUNTS): [compute_random_curve(recommender, user) for user in users],
        ("published", PUBLISHED_COUNTS): [compute_published_curve(vectors, user) for user in users],
    }
    return {
        (method, count): accuracies
        for (method, counts), curves in by_method.items()
        for count, accuracies in zip(counts, np.transpose(curves), strict=True)
    }


def print_report(curves: Curves) -> None:
    for (method, count), accuracies in curves.items():
        print(f"{method} at {count}: {np.nanmean(accuracies):.3f}")
    for first, second in CONTRASTS:
        gain = estimate_mean(curves[first] - curves[second])
        print(
            "{} at {} minus {} at {}: ".format(*first, *second)
            + f"{gain.value:+.4f} (95%: {gain.low:+.4f} to {gain.high:+.4f}; {gain.n_users} users)"
        )


def main(warehouse: str, dataset: str) -> None:
    with duckdb.connect(warehouse, read_only=True) as connection:
        held_out = split_by_user(marts.read_ratings(connection, dataset), seed=0)
        summary = refit_factor_model(OrdinalModel("factor"), held_out.train)
        data = read_training_data(connection, dataset, held_out.train, summary, EmbeddingSettings())
        vectors = data.published_embeddings.full.vectors
    print_report(compute_curves(data.recommender, vectors, held_out.test_users))


if __name__ == "__main__":
    main(*sys.argv[1:])
