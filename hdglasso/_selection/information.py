"""EBIC, BIC and AIC."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso._arguments import check_number
from hdglasso._compressed import compress
from hdglasso._ising import IsingEstimate, IsingMethod, node_top_lambdas
from hdglasso._path import GraphPath
from hdglasso._progress import Progress
from hdglasso._resources import working_team
from hdglasso._selection.deviance import gaussian_deviance
from hdglasso._selection.result import Selection, decreasing_order, lowest_score
from hdglasso._selection.search import Search, end_reached, may_fall_further, search

INFORMATION_CRITERIA = ("ebic", "bic", "aic")


def price_of_edge(n: float, p: int, gamma: float) -> float:
    """In EBIC."""
    return float(np.log(n) + 4 * gamma * np.log(p))


def select_by_information(
    path: GraphPath, criterion: str, progress: bool | None, *, gamma: float | None = None, own_grids: bool = False
) -> Selection:
    if path.method not in ("glasso", "ising"):
        others = "" if path._problem.input.data is None else 'use "stars" or "ric", or '
        raise ValueError(
            f"{criterion} needs a likelihood, which the {path.method} method does not have; {others}fit glasso_path"
        )
    if path.n_samples is None:
        raise ValueError(f"{criterion} needs the sample size: pass n_samples along with cov")
    if gamma is not None and criterion != "ebic":
        raise ValueError(f'gamma applies to "ebic" only, not to {criterion!r}')
    default = 0.0 if criterion != "ebic" else 0.25 if path.method == "ising" else 0.5
    gamma = default if gamma is None else check_number("gamma", gamma)
    details = {"gamma": gamma} if criterion == "ebic" else {}
    if path.method == "ising":
        return replace(_select_node_by_node(path, criterion, gamma, own_grids, progress), details=details)
    if own_grids:
        raise ValueError("own_grids applies to Ising paths only")
    price = 2 if criterion == "aic" else price_of_edge(path.n_samples, path[0].n_variables, gamma)
    deviance = gaussian_deviance(path._problem.input, path._problem.sample, path.n_samples)
    found = search(
        path,
        lambda part: deviance(part) + price * np.array([estimate.n_edges for estimate in part]),
        lambda whole, scores: bool(may_fall_further(whole, scores)),
        progress,
        below_noise=criterion != "aic",
    )
    index = lowest_score(found.path, found.scores)
    best = found.path[index]
    return Selection(
        best, index, found.scores, criterion, found.path, details, end_reached(found, index, best.n_edges > 0)
    )


def _on_glmnet_grids(path: GraphPath, progress: bool | None) -> tuple[GraphPath, np.ndarray]:
    """Each regression on glmnet's default grid, and where glmnet would have stopped before reaching."""
    problem, sample = path._problem, path._problem.sample
    assert isinstance(problem.method, IsingMethod) and sample.n_samples is not None
    ratios = (0.01 if sample.n_samples < sample.p - 1 else 1e-4) ** np.linspace(0, 1, 100)
    with working_team(problem.n_threads, sample.p) as team, Progress(100, "ising", progress) as bar:
        lambdas = np.outer(ratios, np.maximum(node_top_lambdas(sample, team), 1e-6))
        estimates = list(problem.method.solve_by_node(sample, lambdas, team, bar))
    likelihoods = np.array([estimate.log_likelihoods for estimate in estimates])
    explained = 1 - likelihoods / likelihoods[0]
    stops = (explained > 0.999) | (np.diff(explained, axis=0, prepend=0) < 1e-5)
    stops[:4] = False
    return GraphPath(list(estimates), problem), stops.cumsum(axis=0) > stops


def _select_node_by_node(
    path: GraphPath, criterion: str, gamma: float, own_grids: bool, progress: bool | None
) -> Selection:
    sample = path._problem.sample
    assert sample.n_samples is not None
    price = 2 if criterion == "aic" else np.log(sample.n_samples) + 2 * gamma * np.log(max(sample.p - 1, 1))

    def score(part: Any) -> np.ndarray:
        return np.array([price * np.diff(fit._matrix[2]) - 2 * fit.log_likelihoods for fit in part])

    def is_open(whole: GraphPath, scores: np.ndarray) -> bool:
        return bool((may_fall_further(whole, scores) & (np.diff(whole[-1]._matrix[2]) < sample.p - 1)).any())

    if own_grids:
        path, unreached = _on_glmnet_grids(path, progress)
        found = Search(path, np.where(unreached, np.nan, score(path)))
    else:
        found = search(path, score, is_open, progress, below_noise=criterion != "aic")
    path, scores, order = found.path, found.scores, decreasing_order(found.path)
    estimates: Any = list(path)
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
        estimates[0]._variables,
        compress(coef),
        estimates[0].rule,
        of_chosen("intercepts"),
        of_chosen("log_likelihoods"),
        of_chosen("node_lambdas"),
    )
    at_end = None if own_grids else end_reached(found, index, np.diff(best._matrix[2]) > 0)
    return Selection(best, index, scores, criterion, path, _at_end=at_end)
