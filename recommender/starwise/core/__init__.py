"""Errors, paths, progress, compilation, subprocesses and serialization."""
