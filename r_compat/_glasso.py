"""R's glasso package."""

from typing import Any

import numpy as np

from hdglasso._arguments import check_choice, check_flag, check_integer, check_lambdas, check_number
from hdglasso._compressed import compress
from hdglasso._estimate import Estimate
from hdglasso._glasso import GlassoMethod, check_stopping
from hdglasso._grids import Grid
from hdglasso._likelihood import fits_to_covariance
from hdglasso._path import GraphPath
from hdglasso._penalties import as_square, check_weights, penalty_weights
from hdglasso._preparation import Preparation
from hdglasso._problem import Input, Method, fit_path
from hdglasso._regressions import RegressionMethod
from hdglasso._resources import require_memory
from hdglasso._tables import as_covariance, check_finite

from ._result import RList, progress_for, report


def covariance_input(s: Any, name: str = "s") -> Input:
    matrix, labels = as_covariance(s, name)
    return Input(None, matrix, None, labels, Preparation())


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
        lam, weights = 1.0, check_weights(rho, "rho", given.p, given.labels)
        check_finite(weights, "rho", given.labels)
    return lam, penalty_weights(weights, zero, given.p, given.labels, zeros_name="zero")


def _warm_start(w_init: Any, wi_init: Any, given: Input) -> tuple[Any, np.ndarray]:
    if w_init is None or wi_init is None:
        raise ValueError('start="warm" needs both w_init and wi_init')
    matrices = []
    for name, value in (("w_init", w_init), ("wi_init", wi_init)):
        matrix = as_square(value, name, given.p, given.labels)
        matrices.append(np.ascontiguousarray(matrix + matrix.T) / 2)
    w, wi = matrices
    return compress(wi) if (wi.diagonal() > 0).all() else None, w


def _method(given: Input, weights: Any, thr: float, maxit: int, approx: bool, diagonal: bool, *start: Any) -> Method:
    stopping = check_stopping(check_number("thr", thr, above=True) / 10, check_integer("maxit", maxit))
    diagonal = check_flag("penalize_diagonal", diagonal)
    if not check_flag("approx", approx):
        return GlassoMethod(weights, diagonal, *stopping, *start)
    # The regressions are solved on correlations, where each pair's penalty is over its two spreads.
    spread = _spread(given)
    if (spread != 1).any():
        weights = (1 if weights is None else weights) / np.outer(spread, spread)
    return RegressionMethod(False, "or", *stopping, weights)


def _spread(given: Input) -> np.ndarray:
    assert given.cov is not None
    return np.sqrt(np.where(given.cov.diagonal() > 0, given.cov.diagonal(), 1))


def _w_and_wi(estimate: Any, given: Input, approx: bool) -> tuple[np.ndarray, np.ndarray]:
    if not approx:
        return np.asarray(estimate.covariance()), estimate.precision.toarray()
    spread = _spread(given)
    return np.zeros((given.p, given.p)), estimate.coef.toarray() * (spread / spread[:, None])


def _trace(estimate: Estimate) -> str:
    return f"{estimate.n_edges} edges after {estimate.n_iter} sweeps, residual {estimate.residual:.1e}"


def gaussian_fits(path: GraphPath) -> np.ndarray:
    return fits_to_covariance(path._problem.sample, (estimate._matrix for estimate in path))


def _penalized_fit(path: GraphPath, weights: np.ndarray | None, penalize_diagonal: bool) -> float:
    entries = path[0].precision.tocoo()  # type: ignore[union-attr]
    sizes = np.abs(entries.data) * (1 if weights is None else weights[entries.row, entries.col])
    return float(
        gaussian_fits(path)[0] - path[0].lam * sizes[(entries.row != entries.col) | bool(penalize_diagonal)].sum()
    )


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
    """
    given = covariance_input(s)
    lam, weights = split_penalty(rho, zero, given)
    if nobs is not None:
        check_number("nobs", nobs, above=True)
    warm = _warm_start(w_init, wi_init, given) if check_choice("start", start, ("cold", "warm")) == "warm" else ()
    method = _method(given, weights, thr, maxit, approx, penalize_diagonal, *warm)
    path = fit_path(given, method, Grid(np.array([lam])), None, progress_for(trace))
    report(trace, _trace(path[0]))
    w, wi = _w_and_wi(path[0], given, approx)
    loglik = np.nan if nobs is None or approx else nobs / 2 * _penalized_fit(path, weights, penalize_diagonal)
    progress = {"del": 0.0, "niter": 1} if approx else {"del": path[0].residual, "niter": path[0].n_iter}
    return RList({"w": w, "wi": wi, "loglik": loglik, "errflag": 0, "approx": bool(approx), **progress})


def stack_path(path: GraphPath, approx: bool) -> RList:
    given = path._problem.input
    w, wi = (np.empty((given.p, given.p, len(path)), order="F") for _ in range(2))
    for i, estimate in enumerate(path):
        w[:, :, i], wi[:, :, i] = _w_and_wi(estimate, given, approx)
    return RList(
        {"w": w, "wi": wi, "approx": bool(approx), "rholist": path.lambdas, "errflag": np.zeros(len(path), int)}
    )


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
    """
    given, trace = (covariance_input(s), check_integer("trace", int(trace) if isinstance(trace, bool) else trace, 0))
    assert given.cov is not None
    largest = np.abs(given.cov).max()
    lambdas = np.linspace(largest / 10, largest, 10) if rholist is None else np.sort(check_lambdas("rholist", rholist))
    require_memory(16.0 * given.p**2 * len(lambdas), "glassopath's dense result (glasso_path stores it sparse)")
    path = fit_path(
        given, _method(given, None, thr, maxit, approx, penalize_diagonal), Grid(lambdas), None, progress_for(trace)
    )
    for estimate in reversed(path):
        report(trace, f"rho = {estimate.lam:.7g}" + (f": {_trace(estimate)}" if trace > 1 else ""))
    return stack_path(path, approx)
