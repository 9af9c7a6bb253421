"""The `Embedding` type and its file format."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from starwise.core.arrays import Bools, Floats
from starwise.core.serialization import read_npz, stored, write_npz

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Embedding:
    """One vector per item of a catalog.

    Attributes:
        vectors: Float32, shape (n_items, dimensions), by item index. Each column has mean 0 and
            variance 1 over the items with content. Other rows are 0.
        names: The name of each dimension.
        has_content: Shape (n_items,): which items the method could embed.
        method: `content`, `shelves`, `genome`, `tags` or `factorisation`.
    """

    vectors: Floats = stored("vectors")
    names: tuple[str, ...] = stored("names")
    has_content: Bools = stored("has_content")
    method: str = stored("method")

    @property
    def dimensions(self) -> int:
        return len(self.names)

    @classmethod
    def from_scores(
        cls, scores: Floats, names: Sequence[str], has_content: Bools, method: str
    ) -> Embedding:
        """Build an embedding from `scores`, which has one row per item with `has_content`."""
        vectors = np.zeros((len(has_content), len(names)), np.float32)
        vectors[has_content] = standardize_columns(scores)
        return cls(vectors, tuple(names), has_content, method)

    def save(self, path: Path) -> None:
        """Write the embedding to the `.npz` file `path`."""
        write_npz(self, path, FORMAT_VERSION)

    @classmethod
    def load(cls, path: Path) -> Embedding:
        """Read a file of `save`. Raises `InputError` if it is missing, damaged or too new."""
        return read_npz(cls, path, FORMAT_VERSION)


def standardize_columns(columns: Floats) -> Floats:
    """Scale each of `columns` to mean 0 and variance 1. A constant column becomes 0."""
    # Imported on use: commands that only load an embedding must not import scikit-learn.
    from sklearn.preprocessing import StandardScaler

    return np.asarray(StandardScaler().fit_transform(columns))
