"""Graphs as patterns of a matrix, their cliques, and the variables that can be eliminated without fill.

A matrix on a `Pattern` is a vector: its diagonal, and then its value at each edge.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, distinct_pairs, pair_codes

LARGEST_PEELED_DEGREE = 64  # testing for a clique costs the square of the degree, and solving it the cube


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

    @staticmethod
    def of_edges(size: int, ones: np.ndarray, others: np.ndarray) -> "Pattern":
        """The edges may come in any order, either way round, and more than once."""
        return Pattern(size, *distinct_pairs(ones, others, size))

    def with_edges(self, ones: np.ndarray, others: np.ndarray) -> "Pattern":
        return Pattern.of_edges(self.size, np.concatenate([self.heads, ones]), np.concatenate([self.tails, others]))

    def row_sums(self, matrix: np.ndarray) -> np.ndarray:
        edges = matrix[self.size :]
        return (
            matrix[: self.size] + np.bincount(self.heads, edges, self.size) + np.bincount(self.tails, edges, self.size)
        )

    def degrees(self) -> np.ndarray:
        return np.bincount(np.concatenate([self.heads, self.tails]), minlength=self.size)

    def compressed(self, matrix: np.ndarray) -> Compressed:
        """A matrix on this pattern, with both its triangles."""
        # Within a column, this lists the rows above the diagonal, the diagonal, and the rows below, each rising.
        diagonal = np.arange(self.size, dtype=np.intc)
        rows = np.concatenate([self.heads, diagonal, self.tails])
        columns = np.concatenate([self.tails, diagonal, self.heads])
        values = np.concatenate([matrix[self.size :], matrix])
        order = columns.argsort(kind="stable")
        indptr = columns[order].searchsorted(np.arange(self.size + 1))
        return values[order], rows[order], indptr.astype(np.int64, copy=False)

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
        codes = pair_codes(rows, columns, self.size)
        edges = self._codes.searchsorted(codes)
        return np.where(rows == columns, rows, np.where(self._codes[edges] == codes, self.size + edges, -1))

    def matrix_of(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The matrix with these entries, which must all be on the graph."""
        matrix = np.zeros(self.size + len(self.heads))
        matrix[self.places_of(rows, columns)] = values
        return matrix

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
