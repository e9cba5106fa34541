"""One small graphical lasso in one call of a kernel, since checks in Python would take longer than its sweeps.

Whatever is not plainly valid, or does not plainly converge, is declined. The caller then goes the ordinary way.
"""

from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._data.listed_weights import Weights
from hdglasso._solvers import routes

_idle_solvers: list[_ext.SingleSolver] = []  # a thread takes one out while it works


def single_solver() -> _ext.SingleSolver:
    return _ext.SingleSolver(
        routes.LARGEST_PLAIN_ALONE, routes.MOST_PLAIN_SWEEPS, routes.LARGEST_ALWAYS_IN_DOUBLE, routes.TIGHTEST_IN_SINGLE
    )


def plain_surveyor(
    p: int, weights: Weights | None, penalize_diagonal: bool, tol: float, max_iter: int, team: _ext.Team
) -> _ext.Surveyor | None:
    """None for so many variables that a fit's own Python no longer matters."""
    if not 1 < p <= routes.LARGEST_PLAIN_ALONE:
        return None
    weights = None if weights is None else np.ascontiguousarray(weights)
    sweeps = min(max_iter, routes.MOST_PLAIN_SWEEPS), routes.MOST_SWEEPS_IN_LANES
    precisions = routes.LARGEST_ALWAYS_IN_DOUBLE, routes.TIGHTEST_IN_SINGLE
    return _ext.Surveyor(p, weights, penalize_diagonal, tol, *sweeps, *precisions, team)


def plain_batch(
    covs: list[Any], weights: list[Any], lambdas: list[np.ndarray], penalize_diagonal: bool, team: _ext.Team
) -> _ext.PlainBatch:
    """The lists are by problem, and each one's lambdas decrease."""
    firsts = np.cumsum([0, *map(len, lambdas)], dtype=np.int64)
    precisions = routes.LARGEST_ALWAYS_IN_DOUBLE, routes.TIGHTEST_IN_SINGLE
    return _ext.PlainBatch(covs, weights, np.concatenate(lambdas), firsts, penalize_diagonal, *precisions, team)


def plain_square(values: Any, largest: int) -> np.ndarray | None:
    """A small square array of float64 in C order, which may be the caller's own; None for anything else."""
    if type(values) is not np.ndarray or values.dtype != np.float64 or values.ndim != 2:
        return None
    p, width = values.shape
    if not 0 < p == width <= largest:
        return None
    flags = values.flags
    return values if flags.c_contiguous and flags.aligned else np.array(values, order="C")


def _plain_pairs(zeros: Any) -> np.ndarray | None:
    """Pairs of positions as the kernel takes them, 2 x k."""
    if type(zeros) is list and all(type(pair) in (tuple, list) and len(pair) == 2 for pair in zeros):
        zeros = np.array(zeros)
    if type(zeros) is not np.ndarray or zeros.dtype.kind != "i" or zeros.shape[1:] != (2,) or not len(zeros):
        return None
    return np.array(zeros.T, float, order="C")


def solve_plain(
    s: Any, rho: Any, zeros: Any, penalize_diagonal: bool, tol: float, max_iter: int
) -> tuple[np.ndarray, np.ndarray, float, int, float] | None:
    """W, T, the residual, the sweeps and the objective, for a penalty `rho` that is a number or a matrix; or None."""
    s = plain_square(s, routes.LARGEST_PLAIN_ALONE)
    if s is None:
        return None
    weights = None
    if not isinstance(rho, float) and not (type(rho) is int and 0 <= rho <= 1):
        weights = plain_square(rho, len(s))
        if weights is None:
            return None
        rho = 1.0
    if zeros is not None and (zeros := _plain_pairs(zeros)) is None:
        return None
    try:
        solver = _idle_solvers.pop()
    except IndexError:
        solver = single_solver()
    solution = solver.solve(s, rho, weights, zeros, penalize_diagonal, tol, max_iter)
    _idle_solvers.append(solver)
    return solution
