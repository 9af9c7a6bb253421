"""Analyses of fitted ranks: subsets, dispersion and drift."""
