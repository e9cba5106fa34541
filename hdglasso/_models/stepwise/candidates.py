"""Which pairs the search tests: all of them among few variables, and else those that the residuals point to."""

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.compressed import column_of_entries, pair_codes
from hdglasso._data.screen import Screen

MOST_VARIABLES_FOR_ALL_PAIRS = 100  # with more, finding the promising pairs is quicker than testing all
NEW_PARTNERS = 8  # that each variable proposes in one round, by each of two measures
LEAST_Z = 2.0  # a weaker correlation with a residual is far from passing among so many pairs
ENTRIES_PER_BLOCK = 2**22


def all_pairs(p: int) -> np.ndarray:
    index = np.arange(p)
    return np.flatnonzero(index[:, None] < index)


def _from_rows(
    rows: np.ndarray, filters: sparse.csr_array, nodes: np.ndarray, level: float, team: _ext.Team
) -> list[np.ndarray]:
    p = len(rows)
    residuals = filters @ rows
    lengths = np.linalg.norm(residuals, axis=1, keepdims=True)
    residuals /= np.where(lengths > 0, lengths, 1)
    levels = np.full(len(nodes), level)
    # A residual also correlates with its own variable and, as residuals do, with those of its neighbours.
    measures = [(rows, np.full(len(nodes), 1 + NEW_PARTNERS))]
    if filters.nnz > p:
        measures.append((residuals, np.diff(filters.indptr)[nodes] + NEW_PARTNERS))
    found = []
    for others, counts in measures:
        rough = others.astype(np.float32)
        _, partners, indptr = _ext.large_products(residuals[nodes], others, rough, levels, counts.astype(np.intc), team)
        found.append(pair_codes(nodes[column_of_entries(indptr)], partners, p))
    return found


def _from_matrix(matrix: np.ndarray, filters: sparse.csr_array, nodes: np.ndarray, level: float) -> list[np.ndarray]:
    p = len(matrix)
    entries = filters.tocoo()
    unexplained = np.bincount(entries.row, entries.data * matrix[entries.row, entries.col], p)
    spreads = np.sqrt(np.where(unexplained > 0, unexplained, np.inf))
    count = min(NEW_PARTNERS, p - 1)
    step = max(1, ENTRIES_PER_BLOCK // p)
    found = []
    for first in range(0, len(nodes), step):
        some = nodes[first : first + step]
        own = filters[some]
        with_variables = own @ matrix / spreads[some, None]
        measures = [with_variables]
        if filters.nnz > p:
            measures.append((filters @ with_variables.T).T / spreads)
        for measure in measures:
            sizes = np.abs(measure)
            sizes[own.nonzero()] = 0
            least = np.maximum(np.partition(sizes, -count, axis=1)[:, -count], level)
            heads, tails = np.nonzero(sizes >= least[:, None])
            found.append(pair_codes(some[heads], tails, p))
    return found


def promising_pairs(
    screen: Screen, filters: sparse.csr_array, nodes: np.ndarray, n: float, team: _ext.Team
) -> np.ndarray:
    """The codes of the pairs in which a variable, or its residual, correlates most with the residual of one of `nodes`.

    Row j of `filters` turns the variables into the residual of j. The first measure finds a partner that the
    neighbours say little about, and the second one that they nearly determine.
    """
    level = LEAST_Z / np.sqrt(n)
    if screen.matrix is None:
        assert screen.rows is not None
        found = _from_rows(screen.rows, filters, nodes, level, team)
    else:
        found = _from_matrix(screen.matrix, filters, nodes, level)
    codes = np.concatenate(found)
    return codes[codes % (screen.p + 1) != 0]  # which are those of a variable with itself
