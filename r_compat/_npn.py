"""R's huge.npn."""

from typing import Any

import numpy as np

from hdglasso import nonparanormal
from hdglasso._base.arguments import check_choice, check_flag, check_number
from hdglasso._core import TRANSFORMS, as_data, labelled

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
    """
    check_choice("npn_func", npn_func, ("shrinkage", "truncation", "skeptic"))
    threshold = None if npn_thresh is None else check_number("npn_thresh", npn_thresh, 0, 0.5, above=True)
    matrix, labels = as_data(x, "x", allow_missing=True)
    if npn_func == "skeptic":
        complete = ~np.isnan(matrix).any(axis=0)
        values = np.where(np.eye(len(complete)), 1, np.nan)
        if complete.any():
            values[np.ix_(complete, complete)] = nonparanormal(
                labelled(matrix, labels or list(range(len(complete)))).loc[:, complete], "spearman"
            )
        result = labelled(values, labels, labels)
    else:
        if na_last != "keep":
            matrix = _rank_missing(matrix, check_flag("na_last", na_last))
        scores: Any = TRANSFORMS[npn_func](matrix, *[threshold] * (npn_func == "truncation"))
        result = labelled(scores.values(len(matrix)), labels, getattr(x, "index", None))  # R counts the missing rows
    report(verbose, f"Conducting the nonparanormal (npn) transformation via {npn_func}....done")
    return result
