"""How well estimated graphs match a known one."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from hdglasso._base.compressed import off_diagonal, pattern


def recovery_rates(graphs: Iterable[sparse.sparray], truth: sparse.sparray) -> tuple[np.ndarray, ...]:
    """True positive rates, false positive rates and F1 scores. Diagonals are ignored."""
    p = truth.shape[0]
    edges = pattern(off_diagonal(truth))
    n_pairs = p * (p - 1)  # each counts twice, as each edge does
    if edges.nnz in (0, n_pairs):
        raise ValueError("the true graph must have at least one edge and one pair without an edge")
    estimates = (pattern(off_diagonal(graph)) for graph in graphs)
    found, right = np.array([(graph.nnz, graph.multiply(edges).sum()) for graph in estimates]).T
    true_positive = right / edges.nnz
    false_positive = (found - right) / (n_pairs - edges.nnz)
    f1 = 2 * right / (found + edges.nnz)
    return true_positive, false_positive, f1


def area_under_curve(false_positive: np.ndarray, true_positive: np.ndarray) -> float:
    """The area under the ROC curve through these points alone: (0, 0) and (1, 1) are not added."""
    order = np.lexsort((true_positive, false_positive))
    return float(np.trapezoid(true_positive[order], false_positive[order]))
