"""Metrics, baselines, model comparison and model selection."""
