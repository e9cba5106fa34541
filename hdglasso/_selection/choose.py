"""The front door of selection."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hdglasso._arguments import Seed, check_choice, check_flag
from hdglasso._errors import warn
from hdglasso._glasso import fit_graph
from hdglasso._path import GraphPath
from hdglasso._problem import warn_unconverged
from hdglasso._selection.cross_validation import select_by_cross_validation
from hdglasso._selection.information import INFORMATION_CRITERIA, select_by_information
from hdglasso._selection.result import Selection
from hdglasso._selection.ric import select_by_ric
from hdglasso._selection.stars import select_by_stars

RESAMPLING_CRITERIA: dict[str, Callable[..., Selection]] = {
    "cv": select_by_cross_validation,
    "stars": select_by_stars,
    "ric": select_by_ric,
}
CRITERIA = (*INFORMATION_CRITERIA, *RESAMPLING_CRITERIA)


def check_path(path: Any) -> None:
    if not isinstance(path, GraphPath):
        raise TypeError(f"path must be a GraphPath, as glasso_path returns, not {type(path).__name__}")
    if not path:
        raise ValueError("path is empty")


def _check_options(criterion: str, function: Callable[..., Selection], options: dict[str, Any]) -> None:
    known = [p.name for p in inspect.signature(function).parameters.values() if p.kind is p.KEYWORD_ONLY]
    if unknown := set(options) - set(known):
        raise TypeError(f"{criterion} has no option {sorted(unknown)[0]!r}; its options are {', '.join(known)}")


def choose(
    path: GraphPath, criterion: str, seed: Seed, n_jobs: int | None, progress: bool | None, options: dict[str, Any]
) -> Selection:
    """`select` without its warnings."""
    function = RESAMPLING_CRITERIA.get(check_choice("criterion", criterion, CRITERIA), select_by_information)
    _check_options(criterion, function, options)
    arguments = (criterion,) if criterion in INFORMATION_CRITERIA else (seed, n_jobs)
    return function(path, *arguments, progress, **options)


def refitted(selection: Selection) -> Selection:
    problem = selection.path._problem
    mle = fit_graph(problem.input, selection.best.adjacency, n_threads=problem.n_threads, sample=problem.sample)
    return replace(selection, best=replace(mle, lam=selection.best.lam))


def warn_of_doubts(selection: Selection) -> None:
    if selection._at_end is not None:
        warn(f"{selection.criterion} chose {selection._at_end}.")
    if selection.best.n_edges == 0:
        largest = ", at the largest lambda" if selection.best.lam == selection.path.lambdas.max() else ""
        warn(f"{selection.criterion} chose the empty graph{largest}: by that criterion, these data support no edge.")


def select(
    path: GraphPath,
    criterion: str = "ebic",
    *,
    seed: Seed = None,
    n_jobs: int | None = None,
    refit: bool = False,
    progress: bool | None = None,
    **options: Any,
) -> Selection:
    """Choose one graph from a path.

    Unless you gave the path's ``lambdas``, it is continued to smaller ones until the choice lies inside it or
    the graph can grow no further. The result's ``path`` is the one searched.

    Parameters
    ----------
    path : GraphPath
        Fitted to data, or for the information criteria to a covariance with ``n_samples``.
    criterion : {"ebic", "bic", "aic", "cv", "stars", "ric"}
        The first three need a likelihood: the graphical lasso, or an Ising path, where each variable
        gets its own lambda. The others redo all preprocessing in each fold or subsample.
    seed : int or Generator, optional
        For folds, subsamples and rotations.
    n_jobs : int, optional
        Tasks at a time, through joblib. By default a thread for each core, or whatever
        ``joblib.parallel_config`` sets. It never changes the result.
    refit : bool
        Make ``best`` the unpenalised Gaussian maximum-likelihood fit on the chosen graph.
    progress : bool, optional
        As in `glasso_path`.

    Other Parameters
    ----------------
    gamma : float
        For "ebic": 0.5 by default, and 0.25 for Ising paths.
    own_grids : bool
        For Ising paths: refit each variable on glmnet's default grid, as IsingFit does.
    cv : int, scikit-learn splitter or iterable of (train, test)
        For "cv": 5 shuffled folds by default.
    groups : array of shape (n,)
        For "cv": rows of one group stay in one fold.
    threshold, n_subsamples, subsample_ratio : float, int, float
        For "stars": 0.1, 20, and 10 / sqrt(n) if n > 144, else 0.8.
    n_rotations : int
        For "ric": 20.

    Returns
    -------
    Selection

    Warns
    -----
    UserWarning
        If the chosen graph is empty, or lies at an end of a path that could not be continued.
    """
    check_path(path)
    if check_flag("refit", refit) and path.method == "ising":
        raise ValueError("refit fits a Gaussian model, so it does not apply to Ising paths")
    selection, problem = choose(path, criterion, seed, n_jobs, progress, options), path._problem
    known = set(path)
    warn_unconverged([estimate for estimate in selection.path if estimate not in known], problem.method.tol)
    warn_of_doubts(selection)
    return refitted(selection) if refit else selection
