"""Retained runs, and the warehouse that is assembled from them."""
