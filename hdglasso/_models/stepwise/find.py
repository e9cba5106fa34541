"""The one call from data to a graph."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdglasso._base.arguments import FDR, MAX_ITER, TOL, check_fdr, check_stopping
from hdglasso._base.errors import option
from hdglasso._base.resources import working_team
from hdglasso._data.intake import check_input
from hdglasso._data.missing import warn_of_unobserved_pairs
from hdglasso._data.penalties import penalty_weights
from hdglasso._data.preparation import Preparation
from hdglasso._data.stated import Stated
from hdglasso._models.glasso import GlassoMethod
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import warn_unconverged
from hdglasso._paths.grids import Grid
from hdglasso._paths.problem import Problem


def find_graph(
    data: Any = None,
    *,
    fdr: float = FDR,
    cov: Any = None,
    n_samples: int | None = None,
    zeros: Any = None,
    standardize: bool = True,
    missing: str = "error",
    transform: str | None = None,
    layer: str | None = None,
    covariates: Any = None,
    subjects: Any = None,
    variation: str = "within",
    sample_weight: Any = None,
    blocks: Any = None,
    adjust_depth: bool = True,
    reverse: Any = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> Estimate:
    """Find which variables depend on each other given all the rest, and fit that Gaussian graph.

    Edges are added and dropped by tests of their partial correlations, until every edge passes and no other pair does.
    The tests allow for serial correlation, heavy tails, coarse answers and gaps. There is no penalty to choose, and no
    random number is drawn.

    Parameters
    ----------
    data : array, DataFrame, sparse matrix or AnnData of shape (n, p), optional
        Samples in rows. Keep a time series in its order.
    fdr : float
        The share of false edges to aim at, up to 0.5. It is a target that simulation checks, and not a guarantee.
    cov, n_samples : array or DataFrame of shape (p, p), and int
        A covariance matrix and its sample size, in place of `data`. The rows then count as independent and Gaussian.
    covariates, subjects, variation, sample_weight, blocks, adjust_depth
        The design of the study, as in `glasso_path`.
    reverse, zeros, standardize, missing, transform, layer, tol, max_iter, n_threads, progress
        As in `glasso_path`.

    Returns
    -------
    Estimate
        The maximum-likelihood fit of the graph, whose weights are not shrunk. Its ``edges()`` have each one's ``z``,
        and its ``effective_n`` is the number of independent Gaussian rows that the data are worth.
        `bootstrap`, `case_dropping`, `compare_networks` and `run_study` take it.

    Warns
    -----
    UserWarning
        If S is singular or indefinite on the graph, so that a definite matrix near S is fitted; or if one row is so far
        out that the longest rows are scaled down first.

    References
    ----------
    Dempster (1972). Covariance selection. Biometrics 28.

    Benjamini and Hochberg (1995). Controlling the false discovery rate: a practical and powerful approach to multiple
    testing. Journal of the Royal Statistical Society B 57.

    Examples
    --------
    >>> import hdglasso as hg
    >>> graph = hg.find_graph(hg.simulate(500, 6, "band", seed=0).data)
    >>> sorted(graph.neighbors(2))
    [1, 3]
    """
    fdr = check_fdr("fdr", fdr)
    tol, max_iter = check_stopping(tol, max_iter)
    stated = Stated(covariates, subjects, variation, sample_weight, blocks, adjust_depth, reverse=reverse)
    given = check_input(
        data, cov, n_samples, Preparation(standardize, missing, transform), n_threads, layer, stated=stated
    )
    if given.n_samples is None:
        raise ValueError(f"find_graph needs the sample size: pass {option('n_samples')} along with the covariance")
    weights = penalty_weights(None, zeros, given)
    method = GlassoMethod(weights=weights, penalize_diagonal=False, tol=tol, max_iter=max_iter)
    with working_team(n_threads, given.p) as team:
        sample = method.prepare(given, team)
    problem = Problem(input=given, sample=sample, method=method, grid=Grid(np.zeros(1)), n_threads=n_threads)
    estimate, _ = method.test_edges(problem, fdr, progress)
    method.hand_over([estimate], sample)
    warn_of_unobserved_pairs(sample.overlap, sample.labels, weights)
    warn_unconverged([estimate])
    estimate.warn_of_doubts()
    return replace(estimate, origin=(problem, fdr))
