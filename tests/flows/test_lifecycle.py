"""Several runs of one dataset: history, rollback, a deleted user, and removal."""

import httpx
import pytest
from tests.flows.harness import DELETED_USER_ID, N_ITEMS
from tests.privacy import find_files_containing

pytestmark = pytest.mark.xdist_group("shop")

BROKEN = """
[datasets.broken]
ratings = ["{path}"]
user = "who"
item = "what"
rating = "how"
scale = "1:5"
"""


def test_history_rollback_pruning_and_removal(shop, prefect_url, tmp_path):
    first, first_ranks = shop.run_id(), shop.json("rank", "shop")

    # A shrink that is accepted, beside a dataset that fails.
    (tmp_path / "broken.csv").write_text("a,b,c\n1,2,3\n")
    shop.configure(more=BROKEN.format(path=tmp_path / "broken.csv"))
    shop.write([*shop.lines[: len(shop.lines) // 2], *(f"fan{n},000,5" for n in range(40))])
    printed = shop.cli("run", "broken", "shop", "--accept-shrink", exit_code=2)
    assert "broken failed" in printed.stderr
    second = shop.run_id()
    assert second != first
    history = f"from results.rank_history where run_id in ('{first}', '{second}')"
    assert shop.sql(f"select count(*) {history}") == [(2 * N_ITEMS,)]
    assert shop.sql(f"select item_id, run_id {history} and is_real_move") == [("000", second)]
    shop.cli("remove", "broken", "--yes")
    assert "broken" not in shop.home.settings.read_text()
    assert [row["dataset"] for row in shop.json("status")] == ["shop"]

    # A rollback holds while the input stays the same.
    shop.cli("rollback", "shop")
    assert shop.json("rank", "shop") == first_ranks
    assert "held" in shop.cli("run", "shop", "--seed", 1).stderr
    assert shop.run_id() == first

    # New input ends the hold. The user who left is gone once the old runs are.
    shop.lines = ["u2,002,0", *(line for line in shop.lines if DELETED_USER_ID not in line)]
    shop.write(shop.lines)
    shop.cli("run", "shop")
    third = shop.run_id()
    assert third not in (first, second)
    assert find_files_containing(DELETED_USER_ID, shop.home.root)
    shop.cli("prune", "--keep", 1)
    assert find_files_containing(DELETED_USER_ID, shop.home.root) == []
    assert shop.sql("select distinct run_id from results.rank_history") == [(third,)]
    runs = shop.mlflow_runs()
    assert {run.data.tags["starwise.run_id"] for run in runs} == {third}
    versions = shop.mlflow().search_model_versions()
    assert {version.run_id for version in versions} <= {run.info.run_id for run in runs}
    artifacts = {path.parent.name for path in shop.home.mlflow_artifacts.glob("shop/*/artifacts")}
    assert artifacts <= {run.info.run_id for run in runs}
    mine = {"flow_runs": {"tags": {"all_": [(shop.home.state / "id").read_text()]}}}
    assert len(httpx.post(f"{prefect_url}/flow_runs/filter", json=mine).json()) == 1
