"""The summary printed after a run: top items, rejected rows and suggested commands."""

import json

import starwise
from starwise.core.home import Home
from starwise.warehouse.catalog_queries import DatasetReader
from starwise_app.cli.output import OutputFormat, print_message, print_rows
from starwise_app.cli.results import format_rank_rows
from starwise_flows.state.run_state import RunStatus

_N_TOP_ITEMS = 5


def print_summary(home: Home, statuses: list[RunStatus]) -> None:
    """Print the outcome of each of `statuses`, failures last."""
    for status in sorted(statuses, key=lambda status: status.state == "failed"):
        name = status.dataset
        if status.state == "published":
            _print_published(starwise.open(home.root).get_dataset(name))
        elif status.state == "unchanged":
            print_message(
                f"{name}: input, settings and code are unchanged, so there is nothing to do."
            )
        elif status.state == "held":
            print_message(
                f"{name}: rolled back, and held until its input changes or you pass --force."
            )
        else:
            print_message(f"\n{name} failed at {status.stage}, and its results are as they were.")
            print_message(status.message)
    if published := [status.dataset for status in statuses if status.state == "published"]:
        _print_next_steps(home, published)


def format_counts(counts: dict[str, int], previous_counts: dict[str, int]) -> str:
    """Return a run's nonzero row counts, each with its change since the previous run."""
    return ", ".join(
        f"{count:,} {name.replace('_', ' ')}"
        + (f" ({count - previous_counts[name]:+,})" if previous_counts else "")
        for name, count in counts.items()
        if count or previous_counts.get(name)
    )


def _print_published(reader: DatasetReader) -> None:
    run = reader.read_run()
    print_message(
        f"\n{reader.label}: published {run['n_ratings']:,} ratings "
        f"by {run['n_users']:,} users of {run['n_items']:,} items."
    )
    diagnostics = json.loads(run["diagnostics"])
    if previous_counts := diagnostics["previous_counts"]:
        changes = format_counts(diagnostics["counts"], previous_counts)
        print_message(f"Since the previous run: {changes}.")
    print_rows(format_rank_rows(reader.read_ranks(top=_N_TOP_ITEMS)), OutputFormat.table)
    reasons = ", ".join(f"{name} ({n:,})" for name, n in reader.count_rejected_ratings().items())
    print_message(
        f"Rows in marts.rejected_ratings: {reasons}." if reasons else "No row was rejected."
    )
    if skipped := reader.read_skipped_analyses():
        print_message(f"Not applicable: {', '.join(skipped)} (see results.not_applicable).")


def _print_next_steps(home: Home, published: list[str]) -> None:
    dataset = "demo-movies" if "demo-movies" in published else published[0]
    steps = {
        f"starwise rank {dataset}": "the ranks, with their intervals",
        f"starwise report {dataset}": "how the models compare, and whether to trust them",
        "starwise import FILE": "your own history, for recommendations",
        "starwise ui": "the page, MLflow and Prefect",
    }
    print_message(f"\nThe results are in {home.warehouse}. Next:")
    for command, purpose in steps.items():
        print_message(f"  {command:<{max(map(len, steps))}}  {purpose}")
