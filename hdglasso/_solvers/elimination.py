"""Eliminating a graph's variables one at a time: without fill, or to invert a matrix that has its pattern.

A matrix on a `Pattern` is a vector: its diagonal, and then its value at each edge.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._base.resources import require_memory

LARGEST_PEELED_DEGREE = 64  # testing for a clique costs the square of the degree, and solving it the cube
LARGEST_SPARSE_DEGREE = 128  # of a column of the factor; beyond it, the core shrinks too little to repay the fill
LARGEST_SPARSE_SHARE = 1 / 16  # likewise, as a share of the variables that are left
SMALLEST_CORE = 128  # variables; inverting so many takes less time than ordering them
BACKGROUND_IN_SINGLE = 1e-15  # in place of zeros, or far entries decay to subnormal numbers, which are slow


class Families(NamedTuple):
    """Lists of variables, end to end. Each is a variable, and then its neighbours."""

    start: np.ndarray
    members: np.ndarray

    @property
    def leaders(self) -> np.ndarray:
        """The first variable of each."""
        return self.members[self.start[:-1]]

    def by_size(self, largest: int) -> Iterator[np.ndarray]:
        """For each size up to `largest`, an array whose rows are the families of that size."""
        sizes = self.start[1:] - self.start[:-1]
        for size in np.bincount(sizes)[: largest + 1].nonzero()[0]:
            yield self.members[self.start[:-1][sizes == size, None] + np.arange(size)]


@dataclass(frozen=True)
class Pattern:
    """An undirected graph. Each head is below its tail, and the edges are sorted."""

    size: int
    heads: np.ndarray
    tails: np.ndarray

    def neighbors(self) -> list[set[int]]:
        neighbors: list[set[int]] = [set() for _ in range(self.size)]
        for head, tail in zip(self.heads.tolist(), self.tails.tolist(), strict=True):
            neighbors[head].add(tail)
            neighbors[tail].add(head)
        return neighbors

    def neighborhoods(self) -> Families:
        """Each variable with all its neighbours."""
        heads, tails = self.entries()
        owners = np.concatenate([heads, self.tails])
        members = np.concatenate([tails, self.heads])
        order = owners.argsort(kind="stable")
        return Families(owners[order].searchsorted(np.arange(self.size + 1)), members[order])

    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column of each element of a matrix's vector."""
        diagonal = np.arange(self.size, dtype=np.intc)
        return np.concatenate([diagonal, self.heads]), np.concatenate([diagonal, self.tails])

    @cached_property
    def _codes(self) -> np.ndarray:
        """The edges' rising codes, and then one that no pair has, at which any search ends."""
        return np.append(self.heads * np.int64(self.size) + self.tails, self.size**2)

    def places_of(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The places of these entries in a matrix's vector, or -1 for those off the graph."""
        codes = np.minimum(rows, columns) * np.int64(self.size) + np.maximum(rows, columns)
        edges = self._codes.searchsorted(codes)
        return np.where(rows == columns, rows, np.where(self._codes[edges] == codes, self.size + edges, -1))

    def places_in_cliques(self, cliques: np.ndarray) -> np.ndarray:
        """For each row of `cliques`, the square of places that its block has in a matrix's vector."""
        return self.places_of(cliques[:, :, None], cliques[:, None, :])

    def among(self, members: np.ndarray) -> tuple["Pattern", np.ndarray]:
        """The graph of these rising variables, and the places that its matrices have in this one's."""
        number = np.full(self.size, -1, np.intc)
        number[members] = np.arange(len(members))
        heads = number[self.heads]
        tails = number[self.tails]
        kept = np.flatnonzero((heads >= 0) & (tails >= 0))
        return Pattern(len(members), heads[kept], tails[kept]), np.concatenate([members, self.size + kept])


def peel(pattern: Pattern, team: _ext.Team) -> tuple[Families, np.ndarray]:
    """Remove variables whose neighbours form a clique, for as long as there are any.

    Returns each of them followed by those neighbours, and the variables that remain.
    """
    graph = _ext.EliminationGraph(pattern.size, pattern.heads, pattern.tails, team)
    families = Families(*graph.peel(LARGEST_PEELED_DEGREE))
    remains = np.ones(pattern.size, bool)
    remains[families.leaders] = False
    return families, np.flatnonzero(remains)


def greedy_cliques(pattern: Pattern) -> Iterator[list[int]]:
    """Maximal cliques that between them hold every edge."""
    neighbors = pattern.neighbors()
    covered: list[set[int]] = [set() for _ in neighbors]
    for head, tail in zip(pattern.heads.tolist(), pattern.tails.tolist(), strict=True):
        if tail in covered[head]:
            continue
        clique = [head, tail]
        common = neighbors[head] & neighbors[tail]
        while common:
            _, best = max((len(common & neighbors[k]), k) for k in common)
            clique.append(best)
            common &= neighbors[best]
        for j in clique:
            covered[j].update(clique)
        yield clique


class SelectedInverse:
    """Inverts matrices on one pattern, and on that pattern only, by a factor of sparse columns and a dense core."""

    def __init__(self, pattern: Pattern, team: _ext.Team) -> None:
        size = pattern.size
        heads, tails = pattern.entries()
        self._team = team
        if size <= SMALLEST_CORE:
            self.core_size = size
            self._rank = np.arange(size)
            self._start = np.zeros(1, np.int64)
            self._index = np.empty(0, np.intc)
            self._places = heads * np.int64(size) + tails
            return

        graph = _ext.EliminationGraph(size, pattern.heads, pattern.tails, team)
        columns = Families(*graph.minimum_degree(LARGEST_SPARSE_DEGREE, LARGEST_SPARSE_SHARE, SMALLEST_CORE))
        n_columns = len(columns.leaders)
        self.core_size = size - n_columns

        # Number the variables in the order of elimination, with the core last.
        rank = np.full(size, -1, np.int64)
        rank[columns.leaders] = np.arange(n_columns)
        rank[rank < 0] = np.arange(n_columns, size)
        codes = np.sort(np.arange(n_columns).repeat(np.diff(columns.start)) * np.int64(size) + rank[columns.members])
        self._rank = rank
        self._start = columns.start
        self._index = (codes % size).astype(np.intc)

        low = np.minimum(rank[heads], rank[tails])
        high = np.maximum(rank[heads], rank[tails])
        in_core = len(codes) + (low - n_columns) * self.core_size + (high - n_columns)
        self._places = np.where(low < n_columns, codes.searchsorted(low * size + high), in_core)

    def of(self, matrix: np.ndarray) -> np.ndarray | None:
        """The inverse on the pattern, or None unless the matrix is positive definite."""
        return self._invert(matrix, None, np.dtype(float))

    def with_product(self, matrix: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The inverse on the pattern, and the whole inverse times `vectors`, both computed in their precision."""
        product = np.empty(vectors.shape, vectors.dtype)
        product[self._rank] = vectors
        inverse = self._invert(matrix, product, vectors.dtype)
        return None if inverse is None else (inverse, product[self._rank])

    def _invert(self, matrix: np.ndarray, vectors: np.ndarray | None, dtype: np.dtype) -> np.ndarray | None:
        core_size = self.core_size
        length = len(self._index) + core_size**2
        require_memory(dtype.itemsize * length, f"a Cholesky factor with a dense core of {core_size:,} variables")
        storage = np.full(length, BACKGROUND_IN_SINGLE, dtype) if dtype == np.float32 else np.zeros(length)
        storage[self._places] = matrix
        if not _ext.invert_selected(self._start, self._index, core_size, storage, vectors, self._team):
            return None
        return storage[self._places]
