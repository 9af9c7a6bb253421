"""Generating dbt's documentation site for the bundled project."""

import json
from pathlib import Path

from starwise_flows.tasks.marts.dbt_project import run_dbt
from starwise_flows.tasks.marts.dbt_results import read_dbt_error


def generate_dbt_docs(directory: Path) -> Path:
    """Generate the site below `directory`, and return the directory of its index.html.

    dbt runs on an empty database, so the site holds no data.

    Raises:
        StarwiseError: dbt failed.
    """
    site_directory = directory / "dbt"
    if run_dbt(site_directory, "docs", "generate", "--empty-catalog", target="dev"):
        raise read_dbt_error("dbt could not generate its documentation", site_directory)
    # The site shows the types of the database's catalog. Give it those of the contracts.
    manifest_path = site_directory / "manifest.json"
    manifest = json.loads(manifest_path.read_bytes())
    for node in manifest["nodes"].values():
        for column in node["columns"].values():
            column["type"] = column["data_type"]
    manifest_path.write_text(json.dumps(manifest))
    return site_directory
