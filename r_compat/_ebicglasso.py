"""qgraph's EBICglasso."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import hdglasso as hg
from hdglasso._base.arguments import MAX_ITER, check_flag, check_number
from hdglasso._base.errors import NoSolutionError, warn
from hdglasso._data.input import CovarianceInput, Input
from hdglasso._data.penalties import check_weights, with_zeros
from hdglasso._data.tables import labelled
from hdglasso._models.glasso import GlassoMethod
from hdglasso._paths.deviance import gaussian_fits
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import Grid, check_grid
from hdglasso._selection.criterion import Effort
from hdglasso._selection.information import EbicOfAllRows

from ._glasso import stack_path, stopping_of, zero_positions
from ._result import RList, progress_for


@dataclass(frozen=True, kw_only=True)
class _QgraphMethod(GlassoMethod):
    """qgraph scores each fit on S as it is, after zeroing the entries below `level`."""

    is_plain = False

    level: float = 0
    more_parameters: int = 0

    def scored(self, estimate: Any) -> Any:
        return estimate.without_entries_below(self.level) if self.level else estimate

    def deviance(self, given: Input, sample: Any) -> Callable[..., np.ndarray]:
        return lambda estimates: -given.n_samples * gaussian_fits(sample, map(self.scored, estimates))

    def n_parameters(self, estimate: Any) -> int:
        return self.scored(estimate).n_edges + self.more_parameters


def EBICglasso(
    S: Any,
    n: float,
    gamma: float = 0.5,
    penalize_diagonal: bool = False,
    nlambda: int = 100,
    lambda_min_ratio: float = 0.01,
    returnAllResults: bool = False,
    checkPD: bool = True,
    penalizeMatrix: Any = None,
    countDiagonal: bool = False,
    refit: bool = False,
    threshold: bool = False,
    verbose: bool = True,
    *,
    zero: Any = None,
    thr: float = 1e-4,
    maxit: int = MAX_ITER,
) -> Any:
    """qgraph's ``EBICglasso``: the partial correlations of the graphical lasso with the lowest EBIC.

    Parameters
    ----------
    S : array or DataFrame of shape (p, p)
        A covariance matrix. It is rescaled to correlations.
    n : int
        The sample size.
    gamma : float
        0 gives BIC.
    penalize_diagonal, zero, thr, maxit
        As in `glasso`.
    nlambda, lambda_min_ratio : int, float
        The log-spaced grid, below the largest correlation.
    returnAllResults : bool
        Return ``results`` (as from `glassopath`), ``ebic``, ``optnet``, ``lambda_`` and ``optwi``.
    checkPD : bool
        Refuse an indefinite S. If False, the grid ends where no minimiser exists, and the score is still
        qgraph's, which favours that end; `hdglasso.select` has a bounded one.
    penalizeMatrix : matrix of shape (p, p), optional
        Multiplies the penalty entry by entry; False leaves an entry unpenalised.
    countDiagonal : bool
        Count the diagonal among the parameters.
    refit : bool
        Return the unpenalised fit of the chosen graph.
    threshold : bool
        Zero the precision's entries below log(p (p - 1) / 2) / sqrt(n), before scoring.
    verbose : bool
        Show a progress bar on long work.

    Returns
    -------
    array or DataFrame of shape (p, p)
        With a zero diagonal, labelled like `S`.

    Warns
    -----
    UserWarning
        Where qgraph does: if the network is empty, dense, or at the smallest lambda.

    References
    ----------
    Foygel and Drton (2010). Extended Bayesian information criteria for Gaussian graphical models. NIPS 23.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.r_compat import EBICglasso
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> network = EBICglasso(data.T @ data, n=500)
    >>> int(abs(network[0]).argmax())
    1
    """
    n = check_number("n", n, 1)
    grid = check_grid(None, nlambda, lambda_min_ratio, ("", "nlambda"))
    given = CovarianceInput.of(S, "S", n)
    correlations = given.matrix(rescaled=True)
    given = replace(given, cov=correlations)
    p = given.p
    if check_flag("checkPD", checkPD) and (least := np.linalg.eigvalsh(correlations)[0]) < -1e-10:
        raise ValueError(
            f"S is not positive definite (it has the eigenvalue {least:.3g}); checkPD=False fits it anyway"
        )
    weights = None if penalizeMatrix is None else check_weights(penalizeMatrix, "penalizeMatrix", given)
    tol, max_iter = stopping_of(thr, maxit)
    method = _QgraphMethod(
        weights=with_zeros(weights, None if zero is None else zero_positions(zero, given), p),
        penalize_diagonal=check_flag("penalize_diagonal", penalize_diagonal),
        tol=tol,
        max_iter=max_iter,
        level=np.log(max(p * (p - 1) / 2, 1)) / np.sqrt(n) if check_flag("threshold", threshold) else 0,
        more_parameters=p if check_flag("countDiagonal", countDiagonal) else 0,
    )
    lambdas: Any = grid.fixed_for(GlassoMethod(), given).lambdas
    grid = Grid(lambdas if len(lambdas) > 1 else lambdas * grid.min_ratio)  # qgraph's grid begins at the bottom
    try:
        path = fit_path(given, method, grid, None, progress_for(verbose))[::-1]
    except NoSolutionError as error:
        if not error.path:
            raise
        warn(f"the grid ends after {len(error.path)} lambdas: {error}")
        path = error.path[::-1]
    chosen = EbicOfAllRows(gamma=check_number("gamma", gamma)).choose(path, Effort())
    best = method.scored(chosen.best)
    if chosen.index == 0 and len(path) > 1:
        warn("EBIC chose the smallest lambda, so the network may not be sparse; a smaller lambda_min_ratio goes on")
    if best.n_edges == 0:
        warn("EBIC chose the empty network; a smaller gamma asks less of an edge")
    elif best.lam < 0.1 * path[-1].lam and not threshold:
        warn(
            "EBIC chose a dense network, at a lambda below a tenth of the largest, so its weakest edges may be false; "
            "threshold=True removes most of those, and some true ones"
        )
    if check_flag("refit", refit):
        best = hg.graph_mle(correlations, best.adjacency)
    network = labelled(best.weights.toarray(), given.labels, given.labels)
    if not check_flag("returnAllResults", returnAllResults):
        return network
    results = stack_path(path, False)
    for i, estimate in enumerate(map(method.scored, path)):
        results.wi[:, :, i] = estimate.precision.toarray()
    fields = {"results": results, "ebic": chosen.scores, "optnet": network, "lambda": path.lambdas}
    return RList(fields | {"optwi": best.precision.toarray()})
