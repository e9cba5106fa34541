"""EBIC, BIC and AIC."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._arguments import check_number
from hdglasso._compressed import Compressed, column_of_entries, compress
from hdglasso._estimate import Estimate
from hdglasso._ising import IsingEstimate, IsingMethod, node_top_lambdas
from hdglasso._linalg import SMALL, log_determinant
from hdglasso._path import GraphPath
from hdglasso._progress import Progress
from hdglasso._resources import serial_blas, working_team
from hdglasso._sample import SampleCovariance
from hdglasso._selection.result import Selection, decreasing_order, lowest_score

INFORMATION_CRITERIA = ("ebic", "bic", "aic")


def _large_gaussian_fit(precision: Compressed, sample: SampleCovariance) -> float:
    values, rows, indptr = precision
    try:
        return log_determinant(precision) - float(values @ sample.entries(rows, column_of_entries(indptr)))
    except np.linalg.LinAlgError:
        return -np.inf


def fits_to(sample: SampleCovariance, estimates: Iterable[Estimate]) -> np.ndarray:
    """log det T - tr(S T): twice the mean log-likelihood, less its constant. Minus infinity if T is indefinite."""
    precisions = [estimate._matrix for estimate in estimates]
    with serial_blas:
        if sample.p <= SMALL:
            return _ext.small_gaussian_fits(sample.source(), precisions)
        return np.array([_large_gaussian_fit(precision, sample) for precision in precisions])


def gaussian_fits(path: GraphPath) -> np.ndarray:
    return fits_to(path._problem.sample, path)


def extended_bic(fits: np.ndarray, edges: np.ndarray, n: float, p: int, gamma: float) -> np.ndarray:
    return -n * fits + edges * (np.log(n) + 4 * gamma * np.log(p))


def select_by_information(
    path: GraphPath, criterion: str, *, gamma: float | None = None, own_grids: bool = False
) -> Selection:
    if path.method not in ("glasso", "ising"):
        raise ValueError(
            f"{criterion} needs a likelihood, which the {path.method} method does not have; "
            'use "stars" or "ric", or fit glasso_path'
        )
    if path.n_samples is None:
        raise ValueError(f"{criterion} needs the sample size: pass n_samples along with cov")
    if gamma is not None and criterion != "ebic":
        raise ValueError(f'gamma applies to "ebic" only, not to {criterion!r}')
    default = 0.0 if criterion != "ebic" else 0.25 if path.method == "ising" else 0.5
    gamma = default if gamma is None else check_number("gamma", gamma)
    if path.method == "ising":
        return _select_node_by_node(path, criterion, gamma, own_grids)
    if own_grids:
        raise ValueError("own_grids applies to Ising paths only")
    n, fits, edges = path.n_samples, gaussian_fits(path), np.array([estimate.n_edges for estimate in path])
    scores = 2 * edges - n * fits if criterion == "aic" else extended_bic(fits, edges, n, path[0].n_variables, gamma)
    index = lowest_score(path, scores)
    return Selection(path[index], index, scores, criterion, path)


def _on_glmnet_grids(path: GraphPath) -> tuple[GraphPath, np.ndarray]:
    """Each regression on glmnet's default grid, and where glmnet would have stopped before reaching."""
    problem, sample = path._problem, path._problem.sample
    assert isinstance(problem.method, IsingMethod) and sample.n_samples is not None
    ratios = (0.01 if sample.n_samples < sample.p - 1 else 1e-4) ** np.linspace(0, 1, 100)
    with working_team(problem.n_threads, sample.p) as team, Progress(100, "ising", None) as bar:
        lambdas = np.outer(ratios, np.maximum(node_top_lambdas(sample, team), 1e-6))
        estimates = list(problem.method.solve_by_node(sample, lambdas, team, bar))
    likelihoods = np.array([estimate.log_likelihoods for estimate in estimates])
    explained = 1 - likelihoods / likelihoods[0]
    stops = (explained > 0.999) | (np.diff(explained, axis=0, prepend=0) < 1e-5)
    stops[:4] = False
    return GraphPath(list(estimates), problem), stops.cumsum(axis=0) > stops


def _select_node_by_node(path: GraphPath, criterion: str, gamma: float, own_grids: bool) -> Selection:
    unreached: Any = False
    if own_grids:
        path, unreached = _on_glmnet_grids(path)
    estimates: Any = list(path)
    sample, order = path._problem.sample, decreasing_order(path)
    assert sample.n_samples is not None
    price = 2 if criterion == "aic" else np.log(sample.n_samples) + 2 * gamma * np.log(max(sample.p - 1, 1))
    scores = np.array([price * np.diff(fit._matrix[2]) - 2 * fit.log_likelihoods for fit in estimates])
    scores = np.where(unreached, np.nan, scores)
    index = order[np.nanargmin(scores[order], axis=0)]
    used = np.unique(index)

    def of_chosen(name: str) -> np.ndarray:
        return np.array([getattr(estimates[i], name)[j] for j, i in enumerate(index)])

    coef = sum(estimates[i]._own() @ sparse.diags_array((index == i).astype(float)) for i in used)
    best = IsingEstimate(
        float(np.median(of_chosen("node_lambdas"))),
        max(estimates[i].residual for i in used),
        all(estimates[i].converged for i in used),
        0,
        sample.labels,
        compress(coef),
        estimates[0].rule,
        of_chosen("intercepts"),
        of_chosen("log_likelihoods"),
        of_chosen("node_lambdas"),
    )
    return Selection(best, index, scores, criterion, path)
