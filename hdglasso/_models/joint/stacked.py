"""The precisions of K groups as one compressed matrix, whose row i * K + k is row i of group k. Indices are sorted."""

from typing import NamedTuple

import numpy as np

from hdglasso._base.compressed import Compressed, column_of_entries


class Stacked(NamedTuple):
    matrix: Compressed
    n_groups: int

    @classmethod
    def of_entries(
        cls, k: np.ndarray, i: np.ndarray, j: np.ndarray, values: np.ndarray, shape: tuple[int, ...]
    ) -> "Stacked":
        """With these values at row i and column j of group k. `shape` is (K, p, p)."""
        n_groups, p, _ = shape
        rows = (i * n_groups + k).astype(np.intc)
        order = np.argsort(j.astype(np.int64) * (n_groups * p) + rows, kind="stable")  # quick on sorted runs
        indptr = np.append(0, np.bincount(j, minlength=p).cumsum()).astype(np.int64)
        return cls((values[order], rows[order], indptr), n_groups)

    @classmethod
    def of_groups(cls, matrices: list[Compressed], shape: tuple[int, ...]) -> "Stacked":
        """From the groups' own precisions. `shape` is (K, p, p)."""
        entries = []
        for group, (values, rows, indptr) in enumerate(matrices):
            entries.append((np.full(len(values), group), rows, column_of_entries(indptr), values))
        k, i, j, values = map(np.concatenate, zip(*entries))
        return cls.of_entries(k, i, j, values, shape)

    @classmethod
    def of_empty_graphs(cls, s: np.ndarray) -> "Stacked":
        """The diagonal precisions, each fitted to its own group's S."""
        n_groups, p, _ = s.shape
        k, i = np.divmod(np.arange(n_groups * p), p)
        return cls.of_entries(k, i, i, 1 / s[k, i, i], s.shape)

    @property
    def n_variables(self) -> int:
        _, _, indptr = self.matrix
        return len(indptr) - 1

    @property
    def entries_per_column(self) -> float:
        """In one group, on average."""
        values, _, _ = self.matrix
        return len(values) / (self.n_groups * self.n_variables)

    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The group, row, column and value of each non-zero."""
        values, rows, indptr = self.matrix
        i = rows // self.n_groups
        return rows - i * self.n_groups, i, column_of_entries(indptr), values

    def by_group(self) -> list[Compressed]:
        """Each group's own precision."""
        _, _, indptr = self.matrix
        groups, rows, _, values = self.entries()
        matrices = []
        for k in range(self.n_groups):
            own = np.flatnonzero(groups == k)
            starts = np.searchsorted(own, indptr).astype(np.int64)
            matrices.append((values[own], rows[own], starts))
        return matrices

    def among(self, members: np.ndarray) -> "Stacked":
        """The precisions among these variables alone, which are in rising order."""
        size = len(members)
        if size == self.n_variables:
            return self
        values, rows, indptr = self.matrix
        # Only the members' columns are read, since a large problem can have very many blocks.
        lengths = indptr[members + 1] - indptr[members]
        starts = np.append(0, lengths.cumsum())
        own = np.repeat(indptr[members] - starts[:-1], lengths) + np.arange(starts[-1])
        new_rows = np.full((self.n_variables, self.n_groups), -1, np.intc)
        new_rows[members] = np.arange(size * self.n_groups).reshape(size, -1)
        rows = new_rows.take(rows[own])
        kept = np.flatnonzero(rows >= 0)
        return Stacked((values[own[kept]], rows[kept], np.searchsorted(kept, starts).astype(np.int64)), self.n_groups)
