"""Ratings, scales, sampling and splitting, as arrays."""
