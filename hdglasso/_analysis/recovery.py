"""How well estimated graphs match a known one."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from hdglasso._base.compressed import off_diagonal, pattern


def recovery_rates(graphs: Iterable[sparse.sparray], truth: sparse.sparray) -> tuple[np.ndarray, ...]:
    """True positive rates, false positive rates and F1 scores. Diagonals are ignored."""
    edges, p = pattern(off_diagonal(truth)), truth.shape[0]
    if edges.nnz in (0, p * (p - 1)):
        raise ValueError("the true graph must have at least one edge and one pair without an edge")
    estimates = (pattern(off_diagonal(graph)) for graph in graphs)
    found, right = np.array([(graph.nnz, graph.multiply(edges).sum()) for graph in estimates]).T
    return right / edges.nnz, (found - right) / (p * (p - 1) - edges.nnz), 2 * right / (found + edges.nnz)


def area_under_curve(false_positive: np.ndarray, true_positive: np.ndarray) -> float:
    """Between the points themselves: (0, 0) and (1, 1) are not added."""
    order = np.lexsort((true_positive, false_positive))
    return float(np.trapezoid(true_positive[order], false_positive[order]))
