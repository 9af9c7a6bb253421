import numpy as np
import pandas as pd
import pytest

from starwise.warehouse import marts as read
from starwise_flows.dataset_config import CustomDatasetConfig
from starwise_flows.source_lookup import locate_source


@pytest.fixture(scope="module")
def input_ratings():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "user": rng.integers(2000, size=40_000).astype(str),
            "item": (rng.random(40_000) ** 2 * 130).astype(int).astype(str),
            "stars": rng.integers(1, 6, 40_000),
            "time": 1_600_000_000 + rng.permutation(40_000),
        }
    )
    return frame.drop_duplicates(["user", "item"], ignore_index=True)


@pytest.fixture(scope="module")
def build_frame_marts(tmp_path_factory, marts):
    def build_marts(frame):
        path = tmp_path_factory.mktemp("config") / "ratings.parquet"
        frame.to_parquet(path)
        config = CustomDatasetConfig((str(path),), "user", "item", "stars", "1:5", timestamp="time")
        return marts(locate_source("mine", None, {"mine": config}))

    return build_marts


@pytest.fixture(scope="module")
def connection(input_ratings, build_frame_marts):
    return build_frame_marts(input_ratings)


def test_ratings_keep_row_order(input_ratings, connection):
    ratings = read.read_ratings(connection, "mine")
    assert ratings.user_ids[ratings.users].tolist() == input_ratings["user"].tolist()
    assert ratings.item_ids[ratings.items].tolist() == input_ratings["item"].tolist()
    assert ratings.values.tolist() == input_ratings["stars"].tolist()
    times = connection.sql("select epoch(rated_at) from marts.ratings order by row_number")
    assert [time for (time,) in times.fetchall()] == input_ratings["time"].tolist()
    assert (ratings.users.dtype, ratings.levels.dtype) == (np.int32, np.int8)
    assert read.read_items(connection, "mine")["item_id"].tolist() == [*map(str, range(130))]


def test_statistics_match_pandas(input_ratings, connection):
    stats = connection.sql("from marts.item_stats").df().set_index("item_id").sort_index()
    expected = input_ratings.groupby("item")["stars"].agg(
        ["size", "mean", "std", lambda s: (s >= 4).mean()]
    )
    actual = stats[["n_ratings", "mean_rating", "sd_rating", "liked_share"]]
    np.testing.assert_allclose(actual, expected)


def test_random_split_holds_out_a_tenth_of_each_user_and_item(input_ratings, connection):
    train, test = read.read_split(connection, "mine", "random")
    assert (train ^ test).all()
    assert test.mean() == pytest.approx(0.1, abs=0.006)
    for column in ("user", "item"):
        groups = pd.Series(test).groupby(input_ratings[column]).agg(["sum", "size"])
        z = (groups["sum"] - 0.1 * groups["size"]) / np.sqrt(0.09 * groups["size"])
        assert z.std() == pytest.approx(1, abs=0.2)


def test_time_and_user_splits_do_not_leak(input_ratings, connection):
    train, test = read.read_split(connection, "mine", "time")
    assert input_ratings["time"][train].max() < input_ratings["time"][test].min()
    assert test.mean() == pytest.approx(0.1, abs=0.001)
    train, test = read.read_split(connection, "mine", "user")
    assert set(input_ratings["user"][train]).isdisjoint(input_ratings["user"][test])
    assert input_ratings["user"][test].nunique() == pytest.approx(200, abs=45)


def test_top_100_split_matches_reference_implementation(input_ratings, connection):
    counts = input_ratings["item"].astype(int).value_counts().sort_index()
    top = input_ratings["item"].astype(int).isin(counts.nlargest(100).index)
    by_item = input_ratings.groupby("item")["time"]
    position = by_item.rank() - by_item.transform("size") // 5
    train, test = read.read_split(connection, "mine", "top_100")
    assert train.tolist() == (top & (position <= 0)).tolist()
    assert test.tolist() == (top & position.between(1, 100)).tolist()


def test_split_assignment_is_independent_of_other_rows(
    input_ratings, connection, build_frame_marts
):
    subset = input_ratings[(input_ratings["item"] != "3") & (input_ratings["user"] > "2")].sample(
        frac=0.5, random_state=0
    )
    other = build_frame_marts(subset.reset_index(drop=True))
    for split in ("random", "user"):
        before = read.read_split(connection, "mine", split)[1][subset.index]
        assert read.read_split(other, "mine", split)[1].tolist() == before.tolist()
