"""The figures that MLflow, the report and the commands share."""
