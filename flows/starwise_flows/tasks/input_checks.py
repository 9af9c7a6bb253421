"""Comparing a build's marts with those of the published run, before any model is fitted."""

from dataclasses import dataclass

from starwise import warehouse
from starwise.core.home import Home
from starwise.warehouse import Connection
from starwise_flows.context import RunContext
from starwise_flows.failures import RowCountDropError

# A smaller loss than this is never unusual, whatever fraction of a tiny table it is.
_MIN_LOST_ROWS = 5
_OVERLAP_SAMPLE_SIZE = 1000
_MIN_OVERLAP = 0.5
_COUNTED_ROWS = {
    "ratings": "marts.ratings where true",
    "users": "marts.user_stats where n_ratings > 0",
    "rated_items": "marts.item_stats where n_ratings > 0",
    "titled_items": "marts.items where title != item_id",
    "tagged_items": "(select distinct dataset, item_id from marts.item_tags) where true",
    "seen_pairs": "marts.seen where true",
    "rejected_rows": """marts.rejected_ratings
        where reason not in ('unrated', 'not seen yet', 'replaced by a later rating')""",
}


@dataclass(frozen=True)
class InputComparison:
    """Row counts by the names in `_COUNTED_ROWS`.

    Attributes:
        counts: Of this build.
        previous_counts: Of the published run; empty if there is none.
        is_same_source: Whether the published run had an earlier state of the same data, so that
            its tuned settings and its model are valid baselines.
    """

    counts: dict[str, int]
    previous_counts: dict[str, int]
    is_same_source: bool

    def describe_losses(self, max_loss: float) -> list[str]:
        """Describe each count that fell, or for rejected rows rose, by over `max_loss`."""
        losses = []
        for name, previous in self.previous_counts.items():
            count, label = self.counts[name], name.replace("_", " ")
            if name == "rejected_rows":
                # A source that grows may reject as large a fraction as it did before.
                growth = max(self.counts["ratings"] / self.previous_counts["ratings"], 1)
                lost, total = count - previous * growth, count + self.counts["ratings"]
            else:
                lost, total = previous - count, previous
            if lost >= _MIN_LOST_ROWS and lost > max_loss * total:
                verb = "rose" if count > previous else "fell"
                losses.append(f"{label} {verb} from {previous:,} to {count:,}")
        return losses

    def check_losses(self, max_loss: float) -> None:
        """Raise `RowCountDropError` if any count lost more than the fraction `max_loss`."""
        if losses := self.describe_losses(max_loss):
            raise RowCountDropError(
                f"Since the published run, {', '.join(losses)}: check the source, or run with "
                "--accept-shrink if that is right."
            )


def compare_inputs(home: Home, build: RunContext, is_published: bool) -> InputComparison:
    """Count the rows of `build` and, if its dataset `is_published`, compare the two inputs."""
    with build.connect() as connection:
        counts = _count_rows(connection, build.dataset)
        if not is_published:
            return InputComparison(counts, {}, is_same_source=False)
        with warehouse.connect(home) as previous:
            previous_counts = _count_rows(previous, build.dataset)
            is_smaller = counts["ratings"] < previous_counts["ratings"]
            smaller, larger = (connection, previous) if is_smaller else (previous, connection)
            is_same_source = (
                _read_identity(smaller, build.dataset) == _read_identity(larger, build.dataset)
                and _estimate_overlap(smaller, larger, build.dataset) >= _MIN_OVERLAP
            )
    return InputComparison(counts, previous_counts, is_same_source)


def _count_rows(connection: Connection, dataset: str) -> dict[str, int]:
    counts = ", ".join(
        f"(select count(*) from {rows} and dataset = $dataset) as {name}"
        for name, rows in _COUNTED_ROWS.items()
    )
    return warehouse.fetch_rows(connection, f"select {counts}", {"dataset": dataset})[0]


def _read_identity(connection: Connection, dataset: str) -> list[warehouse.Row]:
    query = "select source, release, is_simulated, scale from marts.datasets where dataset = ?"
    return warehouse.fetch_rows(connection, query, [dataset])


def _estimate_overlap(smaller: Connection, larger: Connection, dataset: str) -> float:
    """Return the fraction of a fixed sample of the ratings in `smaller` that `larger` also has."""
    keys = "select hash(user_id, item_id, rating) as key from marts.ratings where dataset = ?"
    query = f"{keys} order by key limit {_OVERLAP_SAMPLE_SIZE}"
    sample = {key for (key,) in smaller.execute(query, [dataset]).fetchall()}
    matches = larger.execute(f"{keys} and key <= ?", [dataset, max(sample)]).fetchnumpy()["key"]
    return len(sample.intersection(matches.tolist())) / len(sample)
