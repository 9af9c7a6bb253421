"""The pipeline: ingest, transform, fit, log and publish."""

from starwise_flows.environment import disable_telemetry

# Here, so that it comes before Prefect, dbt or MLflow in every process, Dask's workers included.
disable_telemetry()
