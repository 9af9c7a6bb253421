"""The default scorer against tuned EASE, tuned ALS, the non-personalized and published scorers.

Usage: python -m benchmarks.recommenders WAREHOUSE DATASET [--no-rivals]
It measures accuracy, not time.
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import duckdb
import numpy as np
from scipy import linalg, sparse
from scipy.stats import spearmanr

from starwise.core.arrays import Bools, Floats, Ints
from starwise.core.home import Home
from starwise.data.holdout import HoldoutSplit, split_by_user
from starwise.data.ratings import Ratings
from starwise.embeddings.settings import EmbeddingSettings
from starwise.evaluation.recommendation_metrics import estimate_mean
from starwise.evaluation.recommenders import HISTORY_LENGTHS, Evaluator
from starwise.ordinal.model import OrdinalModel
from starwise.taste.batch import HistoryBatch
from starwise.taste.history import History
from starwise.taste.recommender import Recommender
from starwise.taste.scorer import Scorer
from starwise.taste.scorers import get_scorer_class
from starwise.taste.training import TrainingData
from starwise.warehouse import marts, read_current_run_id
from starwise_flows.tasks.recommendation.training import read_training_data, refit_factor_model

SPLITS = range(5)
REVEALED = 20
Settings = dict[str, float]


@dataclass(frozen=True)
class BenchmarkData:
    connection: duckdb.DuckDBPyConnection
    dataset: str
    ratings: Ratings
    liked_level: int

    def get_weights(self, levels: Ints, disliked: float) -> Floats:
        return np.where(levels >= self.liked_level, 1, disliked).astype(np.float32)

    def build_matrix(self, train: Ratings, disliked: float, seen: float) -> sparse.csr_matrix:
        """The baselines get the default scorer's inputs: liked or not, and unrated rows."""
        shape = train.n_users, train.n_items
        weights = self.get_weights(train.levels, disliked)
        users, items = marts.read_seen(self.connection, self.dataset)
        unrated = np.full(len(users), seen, np.float32)
        matrix = sparse.csr_matrix((weights, (train.users, train.items)), shape)
        matrix = (matrix + sparse.csr_matrix((unrated, (users, items)), shape))[
            np.unique(train.users)
        ]
        matrix.eliminate_zeros()
        return matrix

    def evaluate(
        self, scorer: Scorer, holdout: HoldoutSplit, length: int = REVEALED
    ) -> dict[str, Floats]:
        users = [user.truncate_history(length) for user in holdout.test_users]
        evaluator = Evaluator(users, holdout.train, self.ratings.scale[self.liked_level])
        return evaluator.compute_metrics(evaluator.predict(scorer))


@dataclass(frozen=True)
class FunctionScorer(Scorer):
    """Adapts a function of one user's items and levels, for evaluation only."""

    score_user: Callable[[Ints, Ints], Floats]

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        raise NotImplementedError("Construct FunctionScorer from a fitted score_user function.")

    def score(self, histories: HistoryBatch, candidate_mask: Bools) -> Floats:
        rows = zip(histories.items, histories.levels, histories.in_catalog, strict=True)
        return np.array(
            [self.score_user(items[mask], levels[mask]) for items, levels, mask in rows]
        )


def fit_ease(
    data: BenchmarkData, train: Ratings, penalty: float, disliked: float, seen: float
) -> Scorer:
    """Steck's EASE, exactly, by Woodbury's identity: these data have fewer users than items."""
    matrix = data.build_matrix(train, disliked, seen)
    gram = (matrix @ matrix.T).toarray()
    gram[np.diag_indices_from(gram)] += penalty
    root = linalg.cholesky(gram, lower=True, overwrite_a=True)
    used = np.flatnonzero(matrix.getnnz(axis=0))
    whitened = np.zeros(matrix.shape[::-1], np.float32)
    whitened[used] = linalg.solve_triangular(root, matrix[:, used].toarray(), lower=True).T
    diagonal = 1 - (whitened**2).sum(axis=1)

    def score_user(items: Ints, levels: Ints) -> Floats:
        history = data.get_weights(levels, disliked) @ whitened[items]
        return whitened @ history / diagonal

    return FunctionScorer(score_user)


def fit_als(
    data: BenchmarkData,
    train: Ratings,
    factors: int,
    penalty: float,
    alpha: float,
    disliked: float,
    seen: float,
    fold_in: float,
) -> Scorer:
    """`fold_in` scales a short history's confidence, since training histories are longer."""
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(factors, penalty, alpha, random_state=0)
    model.fit(data.build_matrix(train, disliked, seen), show_progress=False)

    def score_user(items: Ints, levels: Ints) -> Floats:
        weights = fold_in * data.get_weights(levels, disliked)
        row = sparse.csr_matrix((weights, items, [0, len(weights)]), (1, train.n_items))
        row.eliminate_zeros()
        return model.item_factors @ model.recalculate_user(0, row)

    return FunctionScorer(score_user)


_INPUTS = {"disliked": (0.5, 1, 0.25, 0), "seen": (1, 0)}
# Each search starts from the first values.
BASELINES: dict[str, tuple[Callable[..., Scorer], dict[str, tuple[float, ...]]]] = {
    "EASE": (fit_ease, {"penalty": (1000, 100, 300, 3000, 10_000, 30_000), **_INPUTS}),
    "ALS": (
        fit_als,
        {
            "penalty": (30, 1, 10, 100, 300),
            "alpha": (3, 1, 10, 30),
            "factors": (32, 8, 16, 64, 128),
            "fold_in": (1, 3, 10),
            **_INPUTS,
        },
    ),
}


def tune_baseline(data: BenchmarkData, name: str) -> Settings:
    """Two rounds of coordinate search, on 400 users from the first split's training part."""
    fit, grid = BASELINES[name]
    validation = split_by_user(split_by_user(data.ratings, 0).train, 100, 400)
    cache: dict[tuple[float, ...], float] = {}

    def score(settings: Settings) -> float:
        key = tuple(settings.values())
        if key not in cache:
            scorer = fit(data, validation.train, **settings)
            cache[key] = float(np.nanmean(data.evaluate(scorer, validation)["ndcg_at_10"]))
        return cache[key]

    best = {setting: values[0] for setting, values in grid.items()}
    for setting, values in 2 * list(grid.items()):
        best = max((best | {setting: value} for value in values), key=score)
    return best


def evaluate_split(
    data: BenchmarkData, holdout: HoldoutSplit, settings: dict[str, Settings]
) -> tuple[dict[str, Floats], dict[int, Floats]]:
    """Return per-user nDCG by scorer, and the default's and `crowd`'s pair accuracy by length."""
    summary = refit_factor_model(OrdinalModel("factor"), holdout.train)
    training = read_training_data(
        data.connection, data.dataset, holdout.train, summary, EmbeddingSettings()
    )
    names = ("starwise", "crowd", "elastic_ridge", "popularity")[: 4 if settings else 2]
    scorers = {name: get_scorer_class(name).fit(training) for name in names}
    paired = scorers["starwise"], scorers.pop("crowd")
    scorers |= {
        name: BASELINES[name][0](data, holdout.train, **each) for name, each in settings.items()
    }
    ndcgs = {name: data.evaluate(scorer, holdout)["ndcg_at_10"] for name, scorer in scorers.items()}
    return ndcgs, {
        length: np.array([data.evaluate(each, holdout, length)["pair_accuracy"] for each in paired])
        for length in HISTORY_LENGTHS
    }


def print_estimate(label: str, values: Floats, users: Ints) -> None:
    """A user may be in several splits, so the error is taken over users' own means."""
    defined = ~np.isnan(values)
    groups = np.unique(users[defined], return_inverse=True)[1]
    error = estimate_mean(np.bincount(groups, values[defined]) / np.bincount(groups)).standard_error
    print(f"  {label:<34}{np.nanmean(values):8.4f}  (se {error:.4f})", flush=True)


def compare_scorers(data: BenchmarkData, with_baselines: bool) -> None:
    settings = {name: tune_baseline(data, name) for name in BASELINES if with_baselines}
    print(f"Tuned: {settings}")
    ndcgs, accuracies, test_users = defaultdict(list), defaultdict(list), []
    for split in SPLITS:
        holdout = split_by_user(data.ratings, split)
        by_scorer, by_length = evaluate_split(data, holdout, settings)
        for name, values in by_scorer.items():
            ndcgs[name].append(values)
        for length, values in by_length.items():
            accuracies[length].append(values)
        test_users += [user.user for user in holdout.test_users]
    users, default_ndcgs = np.array(test_users), np.concatenate(ndcgs["starwise"])
    print(f"nDCG@10 with {REVEALED} revealed, {len(users)} held-out histories")
    for name, parts in ndcgs.items():
        scorer_ndcgs = np.concatenate(parts)
        ratio = np.nanmean(default_ndcgs) / np.nanmean(scorer_ndcgs)
        print_estimate(f"{name} (starwise is {ratio:.2f} times)", scorer_ndcgs, users)
    print("Pair accuracy")
    print_estimate("crowd", np.hstack(accuracies[0])[1], users)
    for length, parts in accuracies.items():
        print_estimate(
            f"starwise minus crowd, {length} revealed", np.subtract(*np.hstack(parts)), users
        )
        gains = (estimate_mean(np.subtract(*part)) for part in parts)
        lowest = min(gain.value / gain.standard_error for gain in gains)
        print(f"    the worst split is at {lowest:+.1f} standard errors")


def print_cold_start_list(data: BenchmarkData, home: Home) -> None:
    """Print the cold-start list, and its rank correlation with the published ranks."""
    recommender = Recommender.load(
        home.get_model_directory(data.dataset, read_current_run_id(data.connection, data.dataset))
        / "recommender"
    )
    cold_start = recommender.fold_in(History())
    query = "from results.item_ranks join marts.items using (dataset, item_id) where dataset = ?"
    ranks = data.connection.execute(query, [data.dataset]).df()
    expected = recommender.score(cold_start, "rating")
    for min_ratings in (1, 10, 20):
        subset = ranks[ranks["n_ratings"] >= min_ratings]
        agreement = spearmanr(-expected[subset["item_index"]], subset["rank"]).statistic
        print(
            f"Against the ranks of {len(subset)} items with {min_ratings}+ ratings: {agreement:.3f}"
        )
    print("; ".join(row.title for row in recommender.recommend(cold_start)))


def open_data(warehouse: str, dataset: str) -> BenchmarkData:
    connection = duckdb.connect(warehouse, read_only=True)
    info = marts.read_dataset(connection, dataset)
    liked = int(np.searchsorted(info.scale, info.liked_from))
    return BenchmarkData(connection, dataset, marts.read_ratings(connection, dataset), liked)


if __name__ == "__main__":
    benchmark_data = open_data(*sys.argv[1:3])
    compare_scorers(benchmark_data, "--no-rivals" not in sys.argv)
    print_cold_start_list(benchmark_data, Home(Path(sys.argv[1]).parent))
