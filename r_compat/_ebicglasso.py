"""qgraph's EBICglasso."""

from typing import Any

import numpy as np

from hdglasso._arguments import check_flag, check_integer, check_number
from hdglasso._compressed import compress
from hdglasso._errors import NoSolutionError, warn
from hdglasso._estimate import Estimate, PrecisionEstimate
from hdglasso._glasso import MAX_ITER, GlassoMethod, check_stopping, fit_graph
from hdglasso._grids import Grid
from hdglasso._likelihood import fits_to_covariance
from hdglasso._penalties import check_weights
from hdglasso._preparation import Preparation
from hdglasso._problem import Input, fit_path
from hdglasso._selection.information import price_of_edge
from hdglasso._tables import labelled

from ._glasso import covariance_input, stack_path
from ._result import RList, progress_for


def _without_small_entries(estimate: Any, level: float) -> Estimate:
    precision = estimate.precision.toarray()
    precision[(np.abs(precision) < level) & ~np.eye(len(precision), dtype=bool)] = 0
    return PrecisionEstimate(estimate.lam, np.nan, estimate.converged, 0, estimate._variables, compress(precision))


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
    penalize_diagonal, thr, maxit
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
    """
    n, gamma = check_number("n", n, 1), check_number("gamma", gamma)
    count, ratio = (
        check_integer("nlambda", nlambda),
        check_number("lambda_min_ratio", lambda_min_ratio, 0, 1, above=True),
    )
    sample = covariance_input(S, "S").sample(1).correlation()
    assert sample.matrix is not None
    p, given = sample.p, Input(None, sample.matrix, None, sample.labels, Preparation())
    if check_flag("checkPD", checkPD) and (least := np.linalg.eigvalsh(sample.matrix)[0]) < -1e-10:
        raise ValueError(
            f"S is not positive definite (it has the eigenvalue {least:.3g}); checkPD=False fits it anyway"
        )
    weights = None if penalizeMatrix is None else check_weights(penalizeMatrix, "penalizeMatrix", p, sample.labels)
    stopping = check_stopping(check_number("thr", thr, above=True) / 10, check_integer("maxit", maxit))
    method = GlassoMethod(weights, check_flag("penalize_diagonal", penalize_diagonal), *stopping)
    top = np.abs(sample.matrix - np.eye(p)).max() or 1e-3
    try:
        lambdas = top * ratio ** np.linspace(0, 1, count)
        path = fit_path(given, method, Grid(lambdas), None, progress_for(verbose), sample)[::-1]
    except NoSolutionError as error:
        if not error.path:
            raise
        warn(f"the grid ends after {len(error.path)} lambdas: {error}")
        path = error.path[::-1]

    estimates = list(path)
    if check_flag("threshold", threshold):
        estimates = [_without_small_entries(fit, np.log(max(p * (p - 1) / 2, 1)) / np.sqrt(n)) for fit in path]
    counts = np.array([estimate.n_edges for estimate in estimates]) + p * check_flag("countDiagonal", countDiagonal)
    scores = counts * price_of_edge(n, p, gamma) - n * fits_to_covariance(sample, (fit._matrix for fit in estimates))
    best: Any = estimates[scores.argmin()]
    if scores.argmin() == 0 and len(path) > 1:
        warn("EBIC chose the smallest lambda, so the network may not be sparse; a smaller lambda_min_ratio goes on")
    if best.n_edges == 0:
        warn("EBIC chose the empty network; a smaller gamma asks less of an edge")
    elif best.lam < 0.1 * top and not threshold:
        warn(
            "EBIC chose a dense network, at a lambda below a tenth of the largest, so its weakest edges may be false; "
            "threshold=True removes most of those, and some true ones"
        )
    if check_flag("refit", refit):
        best = fit_graph(given, best.adjacency, sample=sample)
    network = labelled(best.weights.toarray(), sample.labels, sample.labels)
    if not check_flag("returnAllResults", returnAllResults):
        return network
    results = stack_path(path, False)
    for i, estimate in enumerate(estimates):
        results.wi[:, :, i] = estimate.precision.toarray()  # type: ignore[union-attr]
    fields = {"results": results, "ebic": scores, "optnet": network, "lambda": path.lambdas}
    return RList(fields | {"optwi": best.precision.toarray()})
