"""R's huge.npn."""

from typing import Any

import numpy as np

from hdglasso import nonparanormal
from hdglasso._base.arguments import check_choice, check_flag, check_number
from hdglasso._data.tables import as_data, labelled
from hdglasso._data.transforms import TRANSFORMS

from ._result import report


def _rank_missing(matrix: np.ndarray, last: bool) -> np.ndarray:
    """Missing values go beyond all others, in the order of their rows."""
    missing, n = np.isnan(matrix), len(matrix)
    return np.where(missing, missing.cumsum(axis=0) + (n if last else -n), TRANSFORMS["spearman"](matrix).values())


def huge_npn(
    x: Any, npn_func: str = "shrinkage", npn_thresh: float | None = None, verbose: bool = True, na_last: Any = "keep"
) -> Any:
    """R's ``huge.npn``: the nonparanormal transform.

    Parameters
    ----------
    x : array or DataFrame of shape (n, d)
        The data.
    npn_func : {"shrinkage", "truncation", "skeptic"}
        As in `hdglasso.nonparanormal`, whose "spearman" is "skeptic".
    npn_thresh : float, optional
        For "truncation".
    verbose : bool
        Print a line.
    na_last : {"keep", True, False}
        Missing values stay missing, or are ranked last or first. With "skeptic", a variable that has one
        gets missing correlations.

    Returns
    -------
    array or DataFrame
        n x d scores, or for "skeptic" d x d correlations, labelled like `x`.

    References
    ----------
    Liu, Lafferty and Wasserman (2009). The nonparanormal: semiparametric estimation of high dimensional undirected
    graphs. Journal of Machine Learning Research 10.

    Liu, Han, Yuan, Lafferty and Wasserman (2012). High-dimensional semiparametric Gaussian copula graphical models.
    Annals of Statistics 40.

    Examples
    --------
    >>> from hdglasso.r_compat import huge_npn
    >>> print(huge_npn([[1], [10], [1000]], verbose=False).ravel().round(6))
    [-1.  0.  1.]
    """
    check_choice("npn_func", npn_func, ("shrinkage", "truncation", "skeptic"))
    threshold = None if npn_thresh is None else check_number("npn_thresh", npn_thresh, 0, 0.5, above=True)
    matrix, labels = as_data(x, "x", allow_missing=True)
    if npn_func == "skeptic":
        complete = ~np.isnan(matrix).any(axis=0)
        values = np.where(np.eye(len(complete)), 1, np.nan)
        if complete.any():
            filled = np.where(complete, matrix, np.arange(len(matrix))[:, None])  # so that errors name the right column
            correlations = np.asarray(nonparanormal(labelled(filled, labels), "spearman"))
            values = np.where(np.outer(complete, complete), correlations, values)
        result = labelled(values, labels, labels)
    else:
        if na_last != "keep":
            matrix = _rank_missing(matrix, check_flag("na_last", na_last))
        scores: Any = TRANSFORMS[npn_func](matrix, *[threshold] * (npn_func == "truncation"))
        result = labelled(scores.values(len(matrix)), labels, getattr(x, "index", None))  # R counts the missing rows
    report(verbose, f"Conducting the nonparanormal (npn) transformation via {npn_func}....done")
    return result
