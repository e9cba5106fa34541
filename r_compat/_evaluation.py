"""R's huge.roc and huge.inference."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from hdglasso import Estimate
from hdglasso._base.arguments import check_choice, check_number
from hdglasso._data.intake import dense_rows
from hdglasso._data.opened import take_table
from hdglasso._data.penalties import as_square
from hdglasso._data.tables import as_sparse
from hdglasso._study.inference import entry_p_values
from hdglasso._study.recovery import area_under_curve, recovery_rates

from ._result import RList, report

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Roc(RList):
    """The result of `huge_roc`."""

    def __repr__(self) -> str:
        return (
            f"True Positive Rate: from {self.tp.min():.7g} to {self.tp.max():.7g}\n"
            f"False Positive Rate: from {self.fp.min():.7g} to {self.fp.max():.7g}\n"
            f"Area under Curve: {self.AUC:.7g}\nMaximum F1 Score: {self.F1.max():.7g}"
        )

    def plot(self) -> Figure:
        """Draw the true against the false positive rate."""
        from hdglasso.plots import plot_roc

        return plot_roc(self.fp, self.tp)


def _as_graph(graph: Any, name: str, p: int | None = None) -> sparse.csc_array:
    graph = graph.adjacency if isinstance(graph, Estimate) else graph
    matrix = as_sparse(graph, name)[0]
    p = p or matrix.shape[0]
    if matrix.shape != (p, p):
        raise ValueError(f"{name} must be {p} x {p}, but its shape is {matrix.shape}")
    return matrix


def huge_roc(path: Any, theta: Any, verbose: bool = True) -> Roc:
    """R's ``huge.roc``: how well each graph of a path recovers the true one. Call ``plot()`` to see it.

    Parameters
    ----------
    path : sequence of matrices, or GraphPath
        The estimated graphs.
    theta : matrix
        The true graph. Its diagonal is ignored.
    verbose : bool
        Print a line.

    Returns
    -------
    Roc
        ``tp``, ``fp`` and ``F1`` for each graph, and ``AUC``: the area between the first and the last
        point, with no corners added.

    References
    ----------
    Zhao, Liu, Roeder, Lafferty and Wasserman (2012). The huge package for high-dimensional undirected graph
    estimation in R. Journal of Machine Learning Research 13.

    Examples
    --------
    >>> from hdglasso.r_compat import huge_roc
    >>> truth, full = [[0, 1, 0], [1, 0, 0], [0, 0, 0]], [[0, 1, 1], [1, 0, 1], [1, 1, 0]]
    >>> huge_roc([truth, full], truth, verbose=False).fp.tolist()
    [0.0, 1.0]
    """
    if isinstance(path, RList) or sparse.issparse(path) or not len(path):
        raise ValueError("path must be a non-empty list of graphs, such as huge(x).path")
    truth = _as_graph(theta, "theta")
    tp, fp, f1 = recovery_rates((_as_graph(graph, "each graph of path", truth.shape[0]) for graph in path), truth)
    report(verbose, "Computing F1 scores, false positive rates and true positive rates....done")
    return Roc({"tp": tp, "fp": fp, "F1": f1, "AUC": area_under_curve(fp, tp)})


def huge_inference(
    data: Any, T: Any, adj: Any, alpha: float = 0.05, type: str = "Gaussian", method: str = "score"
) -> RList:
    """R's ``huge.inference``: a two-sided test of each entry of a precision matrix.

    Parameters
    ----------
    data : array or DataFrame of shape (n, d)
        The samples.
    T : matrix of shape (d, d)
        A precision estimate. On the correlation scale it is used as it is, as in R. One in the data's units, or in
        any others, is recognised by the variances that it implies, and brought to that scale.
    adj : matrix of shape (d, d)
        The true graph, for ``error``.
    alpha : float
        The level of each test.
    type : {"Gaussian", "Nonparanormal"}
        The model.
    method : {"score", "wald"}
        The nonparanormal test.

    Returns
    -------
    RList
        ``data``, the p-values ``p``, and ``error``: the pairs wrongly found significant, over d squared.

    References
    ----------
    Janková and van de Geer (2015). Confidence intervals for high-dimensional inverse covariance estimation.
    Electronic Journal of Statistics 9.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.r_compat import huge, huge_inference
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> fit = huge(data, 0.05, method="glasso", verbose=False)
    >>> bool(huge_inference(data, fit.icov[0], fit.path[0]).p[0, 1] < 0.001)
    True
    """
    check_choice("type", type, ("Gaussian", "Nonparanormal"))
    check_choice("method", method, ("score", "wald"))
    check_number("alpha", alpha, 0, 1)
    given = dense_rows(take_table(data, keep_ids=True))
    d, labels = given.p, given.labels
    precision, absent = as_square(T, "T", d, labels), as_square(adj, "adj", d, labels) == 0
    if (precision.diagonal() <= 0).any():
        raise ValueError("T must be a precision matrix, with a positive diagonal")
    p = entry_p_values(given, precision, type != "Gaussian", method == "wald")
    np.fill_diagonal(absent, False)
    return RList({"data": data, "p": p, "error": np.count_nonzero((p < alpha) & absent) / d**2})
