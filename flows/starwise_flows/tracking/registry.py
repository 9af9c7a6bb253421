"""A home's versions and aliases in MLflow's model registry, which other homes may share."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlflow import MlflowClient

HOME_TAG = "starwise.home"
CURRENT_ALIAS = "current"


def sync_registered_models(
    client: MlflowClient, dataset: str, home_id: str, statuses: dict[str, str | None]
) -> None:
    """Delete the model versions of dropped runs, and point the aliases at the current run.

    The alias `current-HOME_ID` always follows this home. `current` follows the home that first
    registered the model, so that another home never replaces the model that a site is serving.

    Args:
        client: The store's client.
        dataset: Its models are named `starwise-DATASET`, with or without a suffix.
        home_id: The home's tag.
        statuses: For each MLflow run id of this home and dataset, the publication status of its
            run, or None if that run is not retained.
    """
    versions = client.search_model_versions(f"name like 'starwise-{dataset}%'")
    for name in {version.name for version in versions if version.run_id in statuses}:
        model = client.get_registered_model(name)
        numbers = {str(v.version): v.run_id for v in versions if v.name == name}
        own_statuses = {n: statuses[run_id] for n, run_id in numbers.items() if run_id in statuses}
        aliases = [f"{CURRENT_ALIAS}-{home_id}"]
        holder = model.aliases.get(CURRENT_ALIAS)
        if str(holder) in own_statuses or (
            holder is None and model.tags.get(HOME_TAG, home_id) == home_id
        ):
            client.set_registered_model_tag(name, HOME_TAG, home_id)
            aliases.append(CURRENT_ALIAS)
        current = next((n for n, status in own_statuses.items() if status == "current"), None)
        for alias in aliases:
            if current:
                client.set_registered_model_alias(name, alias, current)
            elif alias in model.aliases:
                client.delete_registered_model_alias(name, alias)
        dropped = [number for number, status in own_statuses.items() if status is None]
        for number in dropped:
            client.delete_model_version(name, number)
        if len(dropped) == len(numbers):
            client.delete_registered_model(name)
