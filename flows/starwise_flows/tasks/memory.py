"""A peak-memory estimate that rejects an oversized dataset before any model is fitted."""

from starwise_flows.environment import get_memory_limit
from starwise_flows.failures import ServiceUnavailableError

# About 1.4 times the peaks of the full-size runs in docs/benchmarks.md.
_FIXED_BYTES = 1.5e9
_BYTES_PER_RATING = 100
_BYTES_PER_USER = 5_000
_BYTES_PER_ITEM = 30_000  # the posterior draws from which ranks are computed


def estimate_peak_bytes(n_ratings: int, n_users: int, n_items: int) -> float:
    """Return the estimated peak memory of a run on a dataset of this size."""
    return (
        _FIXED_BYTES
        + _BYTES_PER_RATING * n_ratings
        + _BYTES_PER_USER * n_users
        + _BYTES_PER_ITEM * n_items
    )


def require_memory(n_ratings: int, n_users: int, n_items: int) -> None:
    """Raise `ServiceUnavailableError` if the estimated peak exceeds the memory limit."""
    peak_bytes, limit_bytes = estimate_peak_bytes(n_ratings, n_users, n_items), get_memory_limit()
    if peak_bytes > limit_bytes:
        raise ServiceUnavailableError(
            f"{n_ratings:,} ratings by {n_users:,} users of {n_items:,} items need about "
            f"{peak_bytes / 1e9:.1f} GB of memory, and this machine has {limit_bytes / 1e9:.1f} "
            "GB: use a larger one, or all the ratings of a sample of users."
        )
