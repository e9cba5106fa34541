"""Penalty weights for many variables: some pairs are listed with their own, and all the others share one."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso._base.compressed import Compressed, column_of_entries, distinct_pairs, pair_codes
from hdglasso._base.resources import require_memory
from hdglasso._base.schema import saved_as


@saved_as("listed weights", listed="sparse matrix", common="number", on_diagonal="vector")
@dataclass(frozen=True, eq=False)
class ListedWeights:
    """A p x p matrix that is `common` but on its diagonal and at the listed entries. It is indexed as an array is."""

    listed: Compressed  # off the diagonal, with each column's rows rising
    common: float
    on_diagonal: np.ndarray

    @staticmethod
    def of_entries(p: int, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, common: float) -> "ListedWeights":
        """Where an entry is given twice, the later holds. The diagonal is `common` too, or 1 if that is infinite."""
        codes, last = np.unique((columns * np.int64(p) + rows)[::-1], return_index=True)
        values = values[::-1][last]
        columns, rows = np.divmod(codes, p)
        is_own = rows == columns
        on_diagonal = np.full(p, common if math.isfinite(common) else 1.0)
        on_diagonal[rows[is_own]] = values[is_own]
        indptr = columns[~is_own].searchsorted(np.arange(p + 1)).astype(np.int64)
        return ListedWeights((values[~is_own], rows[~is_own].astype(np.intc), indptr), common, on_diagonal)

    def check_sizes(self) -> None:
        if len(self.listed[2]) != len(self) + 1 or (np.diff(self._codes) <= 0).any():
            raise ValueError("the listed weights are out of order, or of another size")

    def __len__(self) -> int:
        return len(self.on_diagonal)

    def diagonal(self) -> np.ndarray:
        return self.on_diagonal

    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, columns and values of the listed entries."""
        values, rows, indptr = self.listed
        return rows, column_of_entries(indptr), values

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The heads and tails of the pairs that are listed in either triangle, each once and in rising order."""
        rows, columns, _ = self.entries()
        return distinct_pairs(rows, columns, len(self))

    @cached_property
    def _codes(self) -> np.ndarray:
        """The listed entries' rising codes, and then one that no entry has, at which any search ends."""
        rows, columns, _ = self.entries()
        return np.append(columns * np.int64(len(self)) + rows, len(self) ** 2)

    def _places(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Of these entries among the listed ones, or -1."""
        codes = columns * np.int64(len(self)) + rows
        places = self._codes.searchsorted(codes)
        return np.where(self._codes[places] == codes, places, -1)

    def is_listed(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self._places(rows, columns) >= 0

    def __getitem__(self, index: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        rows, columns = index
        off_diagonal = np.append(self.listed[0], self.common)[self._places(rows, columns)]
        return np.where(rows == columns, self.on_diagonal[rows], off_diagonal)

    def some_rows(self, rows: slice) -> np.ndarray:
        """A dense copy of these consecutive rows."""
        first, end, _ = rows.indices(len(self))
        listed = sparse.csc_array(self.listed, shape=(len(self), len(self)))[first:end].tocoo()
        block = np.full(listed.shape, self.common)
        block[listed.row, listed.col] = listed.data
        np.fill_diagonal(block[:, first:], self.on_diagonal[rows])
        return block

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        require_memory(24.0 * len(self) ** 2, f"a {len(self)} x {len(self)} matrix of penalty weights")
        return self.some_rows(slice(None))


Weights = np.ndarray | ListedWeights  # infinite at forced zeros


def penalties_at(lam: float, weights: np.ndarray) -> np.ndarray:
    """A forced zero stays one at lambda = 0."""
    return lam * weights if lam > 0 else np.where(np.isinf(weights), np.inf, 0.0)


def common_penalty(lam: float, weights: Weights | None) -> float:
    """That of the pairs that are not listed."""
    if not isinstance(weights, ListedWeights):
        return lam
    return lam * weights.common if math.isfinite(weights.common) else math.inf


def is_allowed(weights: Weights, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """Which of these pairs may have an edge."""
    return np.isfinite(weights[heads, tails]) | np.isfinite(weights[tails, heads])


def count_allowed(weights: Weights) -> int:
    """The number of pairs that may have an edge."""
    if isinstance(weights, np.ndarray):
        return int(np.triu(np.isfinite(weights) | np.isfinite(weights).T, 1).sum())
    listed = is_allowed(weights, *weights.pairs)
    n_others = math.comb(len(weights), 2) - len(listed)
    return int(listed.sum()) + n_others * math.isfinite(weights.common)


def unpenalized_codes(weights: Weights) -> np.ndarray:
    """Head times p plus tail, rising, for the pairs whose weights are zero in both triangles."""
    if isinstance(weights, np.ndarray):
        return np.flatnonzero(np.triu((weights == 0) & (weights.T == 0), 1))
    heads, tails = weights.pairs
    is_free = (weights[heads, tails] == 0) & (weights[tails, heads] == 0)
    return pair_codes(heads[is_free], tails[is_free], len(weights))
