"""R's glasso package."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hdglasso import Estimate, GraphPath
from hdglasso._base.arguments import (
    check_choice,
    check_flag,
    check_integer,
    check_lambdas,
    check_number,
    check_stopping,
)
from hdglasso._base.compressed import compress
from hdglasso._base.resources import require_memory
from hdglasso._data.input import CovarianceInput, Input
from hdglasso._data.penalties import as_square, check_weights, with_zeros, zero_pairs
from hdglasso._data.tables import as_data, labelled
from hdglasso._models.glasso import GlassoMethod
from hdglasso._models.neighborhood import NeighborhoodMethod
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import Grid
from hdglasso._solvers.plain import solve_plain
from hdglasso._solvers.routes import LARGEST_WITHOUT_WARM_STARTS

from ._result import RList, progress_for, report


def zero_positions(zero: Any, given: Input) -> np.ndarray:
    """As in R, a number is always a position."""
    return zero_pairs(zero, "zero", given, integers_are_labels=False)


def stopping_of(thr: float, maxit: int) -> tuple[float, int]:
    return check_stopping(check_number("thr", thr, above=True) / 10, check_integer("maxit", maxit))


def split_penalty(rho: Any, zero: Any, given: Input) -> tuple[float, np.ndarray | None]:
    """R's rho and zero, as a lambda and its weights."""
    weights = None
    if np.size(rho) == 1:
        lam = float(check_lambdas("rho", np.ravel(rho))[0])
    elif np.ndim(rho) == 1:
        lam, each = 1.0, check_lambdas("rho", rho)
        if len(each) != given.p:
            raise ValueError(f"rho must be a number, {given.p} numbers or a matrix, but has length {len(each)}")
        weights = np.outer(np.sqrt(each), np.sqrt(each))
    else:
        lam, weights = 1.0, check_weights(rho, "rho", given)
        as_data(labelled(weights, given.labels), "rho", fewest_rows=1)  # unlike a weight, it must be finite
    return lam, with_zeros(weights, None if zero is None else zero_positions(zero, given), given.p)


def _warm_start(w_init: Any, wi_init: Any, given: Input) -> dict[str, Any]:
    if w_init is None or wi_init is None:
        raise ValueError('start="warm" needs both w_init and wi_init')
    matrices = []
    for name, value in (("w_init", w_init), ("wi_init", wi_init)):
        matrix = as_square(value, name, given.p, given.labels)
        matrices.append(np.ascontiguousarray(matrix + matrix.T) / 2)
    w, wi = matrices
    return {"start": compress(wi) if (wi.diagonal() > 0).all() else None, "start_w": w}


def _method(
    given: CovarianceInput, weights: Any, thr: float, maxit: int, approx: bool, diagonal: bool, **start: Any
) -> Any:
    tol, max_iter = stopping_of(thr, maxit)
    diagonal = check_flag("penalize_diagonal", diagonal)
    if not check_flag("approx", approx):
        return GlassoMethod(weights=weights, penalize_diagonal=diagonal, tol=tol, max_iter=max_iter, **start)
    # The regressions are solved on correlations, where each pair's penalty is over its two spreads.
    spread = _spread(given)
    if (spread != 1).any():
        weights = (1 if weights is None else weights) / np.outer(spread, spread)
    return NeighborhoodMethod(weights=weights, tol=tol, max_iter=max_iter)


def _spread(given: CovarianceInput) -> np.ndarray:
    return np.sqrt(np.where(given.cov.diagonal() > 0, given.cov.diagonal(), 1))


def _w_and_wi(estimate: Any, given: CovarianceInput, approx: bool) -> tuple[np.ndarray, np.ndarray]:
    if not approx:
        return estimate.dense_pair()
    spread = _spread(given)
    return np.zeros((given.p, given.p)), estimate.coef.toarray() * (spread / spread[:, None])


def _trace(estimate: Estimate) -> str:
    return f"{estimate.n_edges} edges after {estimate.n_iter} sweeps, residual {estimate.residual:.1e}"


def _result(w: np.ndarray, wi: np.ndarray, loglik: float, approx: bool, residual: float, sweeps: int) -> RList:
    return RList({"w": w, "wi": wi, "loglik": loglik, "errflag": 0, "approx": approx, "del": residual, "niter": sweeps})


def glasso(
    s: Any,
    rho: Any,
    nobs: float | None = None,
    zero: Any = None,
    thr: float = 1e-4,
    maxit: int = 10_000,
    approx: bool = False,
    penalize_diagonal: bool = True,
    start: str = "cold",
    w_init: Any = None,
    wi_init: Any = None,
    trace: bool = False,
) -> RList:
    """R's ``glasso``: the graphical lasso at one penalty.

    Parameters
    ----------
    s : array or DataFrame of shape (p, p)
        The covariance matrix, used as it is.
    rho : float, vector of length p, or p x p matrix
        The penalty. A vector stands for the matrix sqrt(rho[j] * rho[k]).
    nobs : int, optional
        The sample size, for ``loglik``.
    zero : pairs or boolean mask, optional
        Entries of ``wi`` forced to be zero, as pairs of labels or of **0-based** indices.
    thr : float
        The optimality residual is at most a tenth of this.
    maxit : int
        The most sweeps in one attempt at one component.
    approx : bool
        Regress each variable on the others instead. ``wi`` then holds the coefficients, with a column
        for each response, and ``w`` is zero.
    penalize_diagonal : bool
        Whether the penalty covers the diagonal.
    start : {"cold", "warm"}
        A warm start changes the time taken, never the optimum.
    w_init, wi_init : arrays of shape (p, p), optional
        The ``w`` and ``wi`` to start from.
    trace : bool
        Print how the fit went.

    Returns
    -------
    RList
        ``w``, ``wi``, ``loglik`` (penalised; NaN without `nobs`, or with `approx`), ``errflag`` (0),
        ``approx``, ``del_`` (the residual) and ``niter`` (the sweeps).

    References
    ----------
    Friedman, Hastie and Tibshirani (2008). Sparse inverse covariance estimation with the graphical lasso.
    Biostatistics 9.

    Examples
    --------
    >>> from hdglasso.r_compat import glasso
    >>> s = [[1, 0.5, 0.1], [0.5, 1, 0.5], [0.1, 0.5, 1]]
    >>> print(glasso(s, rho=0.2).wi[0].round(3))
    [ 0.889 -0.222  0.   ]
    """
    if nobs is not None:
        check_number("nobs", nobs, above=True)
    is_cold = check_choice("start", start, ("cold", "warm")) == "cold"
    if is_cold and not check_flag("approx", approx) and not trace:
        plain = solve_plain(s, rho, zero, check_flag("penalize_diagonal", penalize_diagonal), *stopping_of(thr, maxit))
        if plain is not None:
            w, wi, residual, sweeps, objective = plain
            return _result(w, wi, np.nan if nobs is None else -nobs / 2 * objective, False, residual, sweeps)

    given = CovarianceInput.of(s, "s")
    lam, weights = split_penalty(rho, zero, given)
    warm = {} if is_cold else _warm_start(w_init, wi_init, given)
    method = _method(given, weights, thr, maxit, approx, penalize_diagonal, **warm)
    path = fit_path(given, method, Grid(np.array([lam])), None, progress_for(trace))
    report(trace, _trace(path[0]))
    w, wi = _w_and_wi(path[0], given, approx)
    loglik = np.nan if nobs is None or approx else -nobs / 2 * method.objective(path.sample, path[0])[0]
    if approx:
        return _result(w, wi, loglik, True, 0.0, 1)
    return _result(w, wi, loglik, False, path[0].residual, path[0].n_iter)


def _stacked(pairs: Iterable[Sequence[np.ndarray]], p: int, lambdas: np.ndarray, approx: bool) -> RList:
    """From each lambda's w and wi."""
    w, wi = (np.empty((p, p, len(lambdas)), order="F") for _ in range(2))
    for i, pair in enumerate(pairs):
        w[:, :, i], wi[:, :, i] = pair
    return RList({"w": w, "wi": wi, "approx": bool(approx), "rholist": lambdas, "errflag": np.zeros(len(lambdas), int)})


def stack_path(path: GraphPath, approx: bool) -> RList:
    given = path.input
    assert isinstance(given, CovarianceInput)
    return _stacked((_w_and_wi(estimate, given, approx) for estimate in path), given.p, path.lambdas, approx)


def _plain_path(s: np.ndarray, lambdas: np.ndarray, *settings: Any) -> RList | None:
    """None unless every fit is plain. The settings are those of `solve_plain`."""
    pairs = []
    for lam in lambdas.tolist():
        if (plain := solve_plain(s, lam, None, *settings)) is None:
            return None
        pairs.append(plain[:2])
    return _stacked(pairs, len(s), lambdas, False)


def glassopath(
    s: Any,
    rholist: Any = None,
    thr: float = 1e-4,
    maxit: int = 10_000,
    approx: bool = False,
    penalize_diagonal: bool = True,
    w_init: Any = None,
    wi_init: Any = None,
    trace: int = 1,
) -> RList:
    """R's ``glassopath``: the graphical lasso at several scalar penalties.

    Parameters
    ----------
    rholist : sequence of float, optional
        By default ten even steps up to the largest entry of `s`. It is sorted into increasing order.
    w_init, wi_init
        Ignored, as in R: each fit starts from the one before.
    trace : {0, 1, 2}
        Print nothing, each penalty, or also how its fit went.
    s, thr, maxit, approx, penalize_diagonal
        As in `glasso`.

    Returns
    -------
    RList
        ``w`` and ``wi`` of shape (p, p, len(rholist)), ``approx``, ``rholist`` and ``errflag``.

    References
    ----------
    Friedman, Hastie and Tibshirani (2008). Sparse inverse covariance estimation with the graphical lasso.
    Biostatistics 9.

    Examples
    --------
    >>> from hdglasso.r_compat import glassopath
    >>> s = [[1, 0.5, 0.1], [0.5, 1, 0.5], [0.1, 0.5, 1]]
    >>> glassopath(s, [0.1, 0.2], trace=0).wi.shape
    (3, 3, 2)
    """
    given = CovarianceInput.of(s, "s")
    trace = check_integer("trace", int(trace) if isinstance(trace, bool) else trace, 0)
    largest = np.abs(given.cov).max()
    lambdas = np.linspace(largest / 10, largest, 10) if rholist is None else np.sort(check_lambdas("rholist", rholist))
    require_memory(16.0 * given.p**2 * len(lambdas), "glassopath's dense result (glasso_path stores it sparse)")
    if given.p <= LARGEST_WITHOUT_WARM_STARTS and not check_flag("approx", approx) and trace < 2:
        diagonal = check_flag("penalize_diagonal", penalize_diagonal)
        if (plain := _plain_path(given.cov, lambdas, diagonal, *stopping_of(thr, maxit))) is not None:
            for lam in lambdas[::-1].tolist():
                report(trace, f"rho = {lam:.7g}")
            return plain
    path = fit_path(
        given, _method(given, None, thr, maxit, approx, penalize_diagonal), Grid(lambdas), None, progress_for(trace)
    )
    for estimate in reversed(path):
        report(trace, f"rho = {estimate.lam:.7g}" + (f": {_trace(estimate)}" if trace > 1 else ""))
    return stack_path(path, approx)
