"""The Prefect tasks of each stage."""
