"""qgraph's cor_auto."""

from typing import Any

import numpy as np

from hdglasso import polychoric
from hdglasso._base.arguments import check_choice, check_flag, check_integer
from hdglasso._base.errors import warn
from hdglasso._base.linalg import with_eigenvalues_above
from hdglasso._base.resources import serial_blas
from hdglasso._data.frames import as_pandas
from hdglasso._data.tables import name_columns

from ._npn import huge_npn
from ._result import report

LEAST_EIGENVALUE = 1e-8  # over the largest, as R's nearPD leaves it
MOST_PROJECTIONS = 1000


def nearest_correlations(matrix: np.ndarray) -> np.ndarray:
    """Higham's alternating projections, then a floor on the eigenvalues."""
    nearest, correction = matrix, np.zeros_like(matrix)
    for _ in range(MOST_PROJECTIONS):
        values, vectors = np.linalg.eigh(nearest - correction)
        semidefinite = (vectors * np.maximum(values, 0)) @ vectors.T
        correction += semidefinite - nearest
        earlier, nearest = nearest, semidefinite
        np.fill_diagonal(nearest, 1)
        if np.abs(nearest - earlier).max() < 1e-10:
            break
    return with_eigenvalues_above(nearest, LEAST_EIGENVALUE * values[-1])


def _usable_columns(data: Any, select: Any) -> Any:
    import pandas as pd

    frame = pd.DataFrame(data).infer_objects()
    if select is not None:
        frame = frame.iloc[:, select] if np.asarray(select).dtype.kind in "ib" else frame[list(select)]
    numeric = np.array([dtype.kind in "biuf" or getattr(dtype, "ordered", False) for dtype in frame.dtypes])
    usable = numeric & frame.notna().any().to_numpy()
    if not usable.all():
        warn(f"left out {name_columns(np.flatnonzero(~usable), list(frame))}: empty, or text with no order")
    return frame.loc[:, usable]


def _is_ordinal(column: Any, most_levels: int) -> bool:
    """qgraph's rule: an ordered categorical, or whole numbers with at most so many values."""
    if getattr(column.dtype, "ordered", False):
        return True
    values = column.to_numpy(dtype=float, na_value=np.nan)
    values = np.unique(values[np.isfinite(values)])
    return bool(0 < len(values) <= most_levels and (values % 1 == 0).all())


def cor_auto(
    data: Any,
    select: Any = None,
    detectOrdinal: bool = True,
    ordinalLevelMax: int = 7,
    npn_SKEPTIC: bool = False,
    forcePD: bool = False,
    missing: str = "pairwise",
    verbose: bool = True,
) -> Any:
    """qgraph's ``cor_auto``: polychoric, polyserial or Pearson correlations, as each pair needs.

    Parameters
    ----------
    data : array or DataFrame of shape (n, p)
        Ordered categoricals are ordinal. Empty columns and unordered text are left out, with a warning.
    select : sequence, optional
        The columns to use, by label or by **0-based** position.
    detectOrdinal, ordinalLevelMax : bool, int
        Whether columns of whole numbers with at most so many values are ordinal too. A gap is no value.
    npn_SKEPTIC : bool
        Use `huge_npn`'s "skeptic" if every column is continuous. As in qgraph, one ordinal column turns it off.
    forcePD : bool
        Replace an indefinite result by the nearest correlation matrix. If False, one gets a warning.
    missing : {"pairwise", "listwise"}
        Use each pair's observed rows, or the complete ones.
    verbose : bool
        Say when the nearest matrix is taken.

    Returns
    -------
    array or DataFrame of shape (p, p)

    References
    ----------
    Olsson (1979). Maximum likelihood estimation of the polychoric correlation coefficient. Psychometrika 44.

    Higham (2002). Computing the nearest correlation matrix: a problem from finance. IMA Journal of Numerical
    Analysis 22.

    Examples
    --------
    >>> from hdglasso.r_compat import cor_auto
    >>> print(cor_auto([[0, 0]] * 40 + [[0, 1]] * 10 + [[1, 1]] * 50)[0].round(5))
    [1.      0.97691]
    """
    data = as_pandas(data)
    frame = _usable_columns(data, select)
    listwise = check_choice("missing", missing, ("pairwise", "listwise")) == "listwise"
    levels = check_flag("detectOrdinal", detectOrdinal) * check_integer("ordinalLevelMax", ordinalLevelMax, 0)
    ordinal = [name for name, column in frame.items() if _is_ordinal(column, levels)]
    if check_flag("npn_SKEPTIC", npn_SKEPTIC) and not ordinal:
        result = huge_npn(frame.dropna() if listwise else frame, "skeptic", verbose=False)
    else:
        result = polychoric(frame, ordinal=ordinal, max_levels=0, missing="complete" if listwise else "pairwise")
    with serial_blas:
        indefinite = result.notna().all(axis=None) and np.linalg.eigvalsh(result)[0] <= 0
        if check_flag("forcePD", forcePD) and indefinite:
            report(verbose, "The correlations are not positive definite, so the nearest that are take their place")
            result.iloc[:] = nearest_correlations(result.to_numpy())
        elif indefinite:
            warn("the correlations are not positive definite; forcePD=True takes the nearest that are")
    return result if hasattr(data, "columns") else result.to_numpy(copy=True)
