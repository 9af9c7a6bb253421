"""Ordinal models of ratings: structures, priors, engines, diagnostics and prediction."""
