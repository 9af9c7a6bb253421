"""Tables on the flow run's page in Prefect. None of them names a user."""

import json
import re

import pandas as pd
from prefect.artifacts import create_table_artifact


def create_artifact(dataset: str, name: str, table: pd.DataFrame) -> None:
    """Attach `table`, unless it is empty, to the current task run under the key `DATASET-NAME`."""
    if table.empty:
        return
    # Prefect shows cells as text, except for Markdown links.
    escaped = table.round(3).replace(r"\]\(", "] (", regex=True)
    key = re.sub("[_ ]", "-", f"{dataset}-{name}")
    create_table_artifact(json.loads(escaped.to_json(orient="records")), key)
