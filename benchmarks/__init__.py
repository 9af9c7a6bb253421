"""Benchmarks against peer libraries, and timings of the public API. See docs/benchmarks.md."""
