"""Eliminating a graph's variables one at a time: without fill, or to invert a matrix that has its pattern.

A matrix on a `Pattern` is a vector: its diagonal, and then its value at each edge.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from heapq import heapify, heappop, heappush
from itertools import chain

import numpy as np

from hdglasso import _ext
from hdglasso._base.resources import interruptible, require_memory

LARGEST_PEELED_DEGREE = 64  # testing for a clique costs the square of the degree, and solving it the cube
LARGEST_SPARSE_DEGREE = 64  # of a column of the factor; beyond it, the core shrinks too little to repay the fill
SMALLEST_CORE = 64  # variables; LAPACK inverts so many in less time than it takes to order them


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

    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column of each element of a matrix's vector."""
        diagonal = np.arange(self.size, dtype=np.intc)
        return np.concatenate([diagonal, self.heads]), np.concatenate([diagonal, self.tails])

    @cached_property
    def _codes(self) -> np.ndarray:
        return self.heads * np.int64(self.size) + self.tails

    def places_in_cliques(self, cliques: np.ndarray) -> np.ndarray:
        """For each row of `cliques`, the square of places that its block has in a matrix's vector."""
        low = np.minimum(cliques[:, :, None], cliques[:, None, :])
        high = np.maximum(cliques[:, :, None], cliques[:, None, :])
        edges = self._codes.searchsorted(low * np.int64(self.size) + high)
        return np.where(low == high, low, self.size + edges)

    def among(self, members: np.ndarray) -> tuple["Pattern", np.ndarray]:
        """The graph of these rising variables, and the places that its matrices have in this one's."""
        number = np.full(self.size, -1, np.intc)
        number[members] = np.arange(len(members))
        heads = number[self.heads]
        tails = number[self.tails]
        kept = np.flatnonzero((heads >= 0) & (tails >= 0))
        return Pattern(len(members), heads[kept], tails[kept]), np.concatenate([members, self.size + kept])


def peel(pattern: Pattern) -> tuple[list[list[int]], np.ndarray]:
    """Remove variables whose neighbours form a clique, for as long as there are any.

    Returns each of them followed by those neighbours, and the variables that remain.
    """
    neighbors = pattern.neighbors()
    remains = [True] * pattern.size
    is_waiting = [True] * pattern.size
    waiting = deque(range(pattern.size))
    families = []
    while waiting:
        j = waiting.popleft()
        is_waiting[j] = False
        own = neighbors[j]
        if len(own) > LARGEST_PEELED_DEGREE or any(len(own & neighbors[k]) < len(own) - 1 for k in own):
            continue
        clique = sorted(own)
        families.append([j, *clique])
        remains[j] = False
        for k in clique:
            neighbors[k].remove(j)
            if not is_waiting[k]:
                is_waiting[k] = True
                waiting.append(k)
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


def _minimum_degree_columns(pattern: Pattern) -> list[list[int]]:
    """The sparse columns of the Cholesky factor, in the order of elimination: a variable, and then its neighbours."""
    if pattern.size <= SMALLEST_CORE:
        return []
    neighbors = pattern.neighbors()
    queue = [(len(own), j) for j, own in enumerate(neighbors)]
    heapify(queue)
    is_gone = [False] * pattern.size
    columns: list[list[int]] = []
    while queue and pattern.size - len(columns) > SMALLEST_CORE:
        degree, j = heappop(queue)
        own = neighbors[j]
        if is_gone[j] or degree != len(own):  # the entry is out of date
            continue
        if degree > LARGEST_SPARSE_DEGREE:
            break
        is_gone[j] = True
        columns.append([j, *own])
        for k in own:
            joined = neighbors[k]
            joined |= own
            joined.remove(j)
            joined.remove(k)
            if len(joined) <= LARGEST_SPARSE_DEGREE:
                heappush(queue, (len(joined), k))
    return columns


class SelectedInverse:
    """Inverts matrices on one pattern, and on that pattern only, by a factor of sparse columns and a dense core."""

    def __init__(self, pattern: Pattern) -> None:
        size = pattern.size
        columns = _minimum_degree_columns(pattern)
        self._n_columns = len(columns)
        self.core_size = size - len(columns)
        heads, tails = pattern.entries()
        if not columns:
            self._n_sparse = 0
            self._places = heads * np.int64(size) + tails
            return

        # Number the variables in the order of elimination, with the core last.
        rank = np.full(size, -1, np.int64)
        rank[[column[0] for column in columns]] = np.arange(len(columns))
        rank[rank < 0] = np.arange(len(columns), size)
        lengths = [len(column) for column in columns]
        rows = rank[np.fromiter(chain.from_iterable(columns), np.int64)]
        codes = np.sort(np.arange(len(columns)).repeat(lengths) * np.int64(size) + rows)
        self._start = np.cumsum([0, *lengths], dtype=np.int64)
        self._index = (codes % size).astype(np.intc)
        self._n_sparse = len(codes)

        low = np.minimum(rank[heads], rank[tails])
        high = np.maximum(rank[heads], rank[tails])
        in_core = self._n_sparse + (low - len(columns)) * self.core_size + (high - len(columns))
        self._places = np.where(low < len(columns), codes.searchsorted(low * size + high), in_core)

    def of(self, matrix: np.ndarray, team: _ext.Team) -> np.ndarray | None:
        """The inverse on the pattern, or None unless the matrix is positive definite."""
        core_size = self.core_size
        length = self._n_sparse + core_size**2
        require_memory(8.0 * length, f"a Cholesky factor with a dense core of {core_size:,} variables")
        storage = np.zeros(length)
        storage[self._places] = matrix
        if self._n_columns and not _ext.eliminate_columns(self._start, self._index, storage, core_size, team):
            return None
        try:
            interruptible(_ext.invert_definite, storage[self._n_sparse :].reshape(core_size, core_size))
        except np.linalg.LinAlgError:
            return None
        if self._n_columns:
            _ext.invert_columns(self._start, self._index, storage, core_size, team)
        return storage[self._places]
