"""`python -m benchmarks DATA [NAME...]` runs benchmarks and rewrites their tables in the docs."""

import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.harness import Measurement, run_benchmark

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
DEFAULT_NAMES = (
    "samplers",
    "published_form:millions",
    "published_form:item",
    "factor_model:speed",
    "factor_model:accuracy",
    "factorization",
    "published_prior",
    "scoring",
    "loading",
    "embedding",
    "profiles",
    "interfaces",
)
FULL_SIZE_NAMES = ("full_size:books", "full_size:movies", "full_size:anime")  # run only if named


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def format_quantity(value: float, unit: str) -> str:
    return f"{format_number(value)} {unit}" if unit else f"{value:.3f}"


def format_table(rows: list[Measurement]) -> str:
    has_peers = any(row.peer_value is not None for row in rows)
    peer_header = ["peer", "peer's result", "speedup"] * has_peers
    header = ["measurement", "Starwise", *peer_header, "target"]
    lines = [header, ["---"] * len(header)]
    for row in rows:
        peer_cells = [""] * len(peer_header)
        if row.peer_value is not None:
            ratio = row.value / row.peer_value
            speedup = f"{format_number(ratio if row.higher_is_better else 1 / ratio)} times"
            peer_result = format_quantity(row.peer_value, row.unit)
            peer_cells = [row.peer_name, peer_result, speedup if row.unit else ""]
        lines.append([row.label, format_quantity(row.value, row.unit), *peer_cells, row.target])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds data/ and data-extra/")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(DEFAULT_NAMES + FULL_SIZE_NAMES)}")
    parser.add_argument("--quick", action="store_true", help="use tiny inputs and write no docs")
    arguments = parser.parse_args()
    for name in arguments.names or DEFAULT_NAMES:
        # One process per benchmark, so that none inherits another's memory or thread pools.
        with ProcessPoolExecutor(1, get_context("spawn")) as executor:
            rows = executor.submit(run_benchmark, name, arguments.data, arguments.quick).result()
        table = format_table(rows)
        print(f"{name}\n{table}\n", flush=True)
        if not arguments.quick:
            start, end = f"<!-- {name} -->\n", "<!-- end -->"
            pattern = re.compile(f"{start}.*?{end}", re.DOTALL)
            page, match_count = pattern.subn(f"{start}{table}\n{end}", PAGE.read_text())
            PAGE.write_text(page if match_count else f"{page}\n{start}{table}\n{end}\n")


if __name__ == "__main__":
    main()
