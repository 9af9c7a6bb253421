"""Sparse item-by-tag matrices."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from starwise.core.arrays import Bools, Floats, Ints
from starwise.embeddings.components import Matrix


@dataclass(frozen=True)
class Tags:
    """The value of each tag for every item of a catalog."""

    table: Matrix  # CSR, float32, shape (n_items, len(names))
    names: Sequence[str]

    @property
    def has_tags(self) -> Bools:
        return np.asarray(np.diff(self.table.indptr) > 0)

    @property
    def items_per_tag(self) -> Ints:
        return np.bincount(self.table.indices, minlength=len(self.names))

    def get_rows(self, items: Ints) -> Matrix:
        """Return the sparse rows of `items`."""
        return self.table[items]

    def select(self, selection: Bools | Ints) -> Tags:
        """Return the tags that `selection`, a mask or indices, selects."""
        columns = np.arange(len(self.names))[selection]
        return Tags(self.table[:, columns], [self.names[column] for column in columns])

    def select_most_common(self, limit: int, min_items: int) -> Tags:
        """Return up to `limit` of the most used tags that at least `min_items` items have."""
        usage = self.items_per_tag
        ranked = np.argsort(-usage, kind="stable")[:limit]
        return self.select(np.sort(ranked[usage[ranked] >= min_items]))


@dataclass(frozen=True)
class Shelves:
    """Goodreads shelf counts. The arrays have shape (n_items,)."""

    counts: Tags  # the most used shelves only
    totals: Floats  # each book's count over all its shelves
    second_counts: Floats  # each book's count on its second most used shelf


def merge_tags(parts: Sequence[Tags]) -> Tags:
    """Concatenate `parts`, summing tags whose names differ only in case under the first name."""
    columns: dict[str, int] = {}
    names: list[str] = []
    targets = []
    for name in (name for part in parts for name in part.names):
        targets.append(columns.setdefault(name.casefold(), len(columns)))
        if len(columns) > len(names):
            names.append(name)
    entries = (np.ones(len(targets), np.float32), (np.arange(len(targets)), np.array(targets, int)))
    merging = sparse.csr_array(entries, shape=(len(targets), len(names)))
    return Tags(sparse.hstack([part.table for part in parts], format="csr") @ merging, names)
