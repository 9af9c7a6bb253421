import numpy as np
import pandas as pd
import pytest
from scipy import stats

from starwise.core.errors import InputError, InsufficientDataError
from starwise.ordinal.histograms import rank_histograms
from starwise.ordinal.simulate import level_probabilities

SCALE = np.arange(1.0, 6)


def simulate_histograms(n_items=600):
    rng = np.random.default_rng(0)
    means, spreads = rng.normal(3.7, 0.4, n_items), np.exp(rng.normal(0, 0.2, n_items))
    probabilities = level_probabilities([1.5, 2.3, 3.4, 4.5], means, spreads)
    return (
        rng.multinomial(rng.integers(30, 600, n_items), probabilities),
        means,
        spreads,
        probabilities @ SCALE,
    )


def test_means_spreads_and_rank_intervals_recover_the_truth():
    counts, means, spreads, expected = simulate_histograms()
    table = rank_histograms(counts, SCALE, np.arange(600), 0).sort_values("item_id")
    assert ((table["latent_mean"] - means) / table["latent_sd"]).std() == pytest.approx(1, abs=0.1)
    assert np.corrcoef(table["spread"], spreads)[0, 1] > 0.9
    ranks = stats.rankdata(-expected)
    covered = (table["rank_low"] <= ranks) & (ranks <= table["rank_high"])
    assert covered.mean() == pytest.approx(0.9, abs=0.04)


def test_polarized_histograms_do_not_rank_first():
    outliers = [[3000, 0, 0, 0, 7000], [1, 0, 0, 0, 9], [0, 0, 0, 0, 4]]
    table = rank_histograms(
        np.vstack([simulate_histograms()[0], outliers]), SCALE, np.arange(603), 0
    )
    assert table["item_id"].head(3).max() < 600
    assert table.loc[table["spread"].idxmax(), "item_id"] == 600


@pytest.mark.parametrize(
    "counts", [[[0, 0, 0, 0, 5]], [[0, 0, 9, 0, 0]] * 3, [[0, 0, 0, 0, 1e9], [3, 0, 0, 0, 5]]]
)
def test_degenerate_histograms_stay_finite(counts):
    table = rank_histograms(counts, SCALE, np.arange(len(counts)), 0)
    assert np.isfinite(table.to_numpy(dtype=float)).all()


def test_empty_histograms_are_dropped_and_negative_counts_raise():
    assert rank_histograms([[0] * 5, [1] * 5], SCALE, ["a", "b"])["item_id"].tolist() == ["b"]
    with pytest.raises(InsufficientDataError):
        rank_histograms([[0] * 5], SCALE, ["a"])
    with pytest.raises(InputError):
        rank_histograms([[-1, 2, 3, 4, 5]], SCALE, ["a"])


@pytest.mark.real_data
def test_top_anime_have_many_ratings(shared):
    anime = pd.read_csv(shared / "data/anime/anime.csv", na_values="Unknown")
    counts = anime[[f"Score-{level}" for level in range(1, 11)]].fillna(0)
    table = rank_histograms(counts, np.arange(1.0, 11), anime["Name"], 0)
    assert table["n_ratings"].head(10).min() > 10_000
    assert "Fullmetal Alchemist: Brotherhood" in set(table["item_id"].head(3))
