"""The front door of selection."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from hdglasso._base.arguments import Seed, check_choice, check_flag
from hdglasso._base.errors import NoSolutionError, option, warn
from hdglasso._models.glasso import fit_graph
from hdglasso._paths.fitting import warn_unconverged
from hdglasso._paths.method import Gaussian, Likelihood, Method, Predictive
from hdglasso._paths.path import GraphPath
from hdglasso._selection.cross_validation import select_by_cross_validation
from hdglasso._selection.information import select_by_information
from hdglasso._selection.result import Selection
from hdglasso._selection.ric import select_by_ric
from hdglasso._selection.second import choose_both
from hdglasso._selection.stars import select_by_stars


class Criterion(NamedTuple):
    choose: Callable[..., Selection]
    kind: type  # of method that it works on
    need: str  # what any other lacks
    resamples: bool


CRITERIA = {
    **dict.fromkeys(("ebic", "bic", "aic"), Criterion(select_by_information, Likelihood, "a likelihood", False)),
    "cv": Criterion(select_by_cross_validation, Predictive, "a model to predict with", True),
    "stars": Criterion(select_by_stars, Method, "", True),
    "ric": Criterion(select_by_ric, Gaussian, "a single Gaussian graph, with no hidden factors", True),
}


def check_path(path: Any) -> None:
    if not isinstance(path, GraphPath):
        raise TypeError(f"path must be a GraphPath, as glasso_path returns, not {type(path).__name__}")
    if not path:
        raise ValueError("path is empty")


@cache
def options_of(criterion: str, *given: str) -> dict[str, Any]:
    """With their defaults. Those `given` must be among them."""
    parameters = inspect.signature(CRITERIA[criterion].choose).parameters.values()
    known = {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}
    if unknown := set(given) - known.keys():
        raise TypeError(f"{criterion} has no option {min(unknown)!r}; its options are {', '.join(known)}")
    return known


def check_criterion(criterion: str, method: type[Method], has_rows: bool, has_size: bool, refit: bool = False) -> None:
    """Whether it can work on such a path, which need not have been fitted yet."""
    rule = CRITERIA[check_choice("criterion", criterion, CRITERIA)]
    if not issubclass(method, rule.kind):
        others = [option("criterion", name) for name, other in CRITERIA.items() if issubclass(method, other.kind)]
        advice = f"use {' or '.join(others)}" if has_rows else "fit the graphical lasso"
        raise ValueError(f"{criterion} needs {rule.need}, so it does not apply to the {method.name} method; {advice}")
    if rule.resamples and not has_rows:
        raise ValueError(f"{criterion} needs the samples, and not only their covariance matrix")
    if not has_size:
        raise ValueError(f"{criterion} needs the sample size: pass {option('n_samples')} along with the covariance")
    if refit and not issubclass(method, Gaussian):
        raise ValueError(
            f"{option('refit')} fits a single Gaussian graph, so it does not apply to the {method.name} method"
        )


def check_selection(path: GraphPath, criterion: str, refit: bool = False) -> None:
    problem = path.problem
    check_criterion(criterion, type(problem.method), problem.input.cov is None, path.n_samples is not None, refit)
    is_enough = problem.sample.matrix is not None and isinstance(problem.method, Gaussian)  # S alone
    if problem.input.cov is None and (CRITERIA[criterion].resamples or not is_enough):
        problem.input.require_rows()


def choose(
    path: GraphPath, criterion: str, seed: Seed, n_jobs: int | None, progress: bool | None, options: dict[str, Any]
) -> Selection:
    """`select` without its checks of the path, and without its warnings."""
    if searched := [name for name in path.problem.method.second_penalties if name in options]:
        return choose_both(path, criterion, searched, seed, progress, options, partial(choose, n_jobs=n_jobs))
    options_of(criterion, *options)
    rule = CRITERIA[criterion]
    return rule.choose(path, *((seed, n_jobs) if rule.resamples else (criterion,)), progress, **options)


def refitted(selection: Selection) -> Selection:
    problem = selection.path.problem
    try:
        mle = fit_graph(problem.input, selection.best.adjacency, n_threads=problem.n_threads, sample=problem.sample)
    except NoSolutionError as error:
        raise NoSolutionError(
            f"the chosen graph, with {selection.best.n_edges} edges, has no unpenalised fit, because S is singular or "
            f"indefinite on it; leave out {option('refit')}"
        ) from error
    return replace(selection, best=replace(mle, lam=selection.best.lam, _stability=selection.best._stability))


def warn_of_doubts(selection: Selection, *, could_continue: bool = True) -> None:
    if selection._at_end is not None:
        was_fixed = could_continue and selection.path.problem.grid.lambdas is not None
        advice = f", or leave out {option('lambdas')}, so that the path is continued as needed" * was_fixed
        warn(f"{selection.criterion} chose {selection._at_end}{advice}.")
    if selection.best.n_edges == 0:
        largest = ", at the largest lambda" if selection.best.lam == selection.path.lambdas.max() else ""
        warn(f"{selection.criterion} chose the empty graph{largest}: by that criterion, no edge is worth keeping.")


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
        For "cv" and "stars": the rows of a group, such as a subject, stay together in a fold or a subsample.
        StARS's n is then the number of groups.
    threshold, n_subsamples, subsample_ratio : float, int, float
        For "stars": 0.1, 20, and 10 / sqrt(n) if n > 144, else 0.8.
    n_rotations : int
        For "ric": 20.
    similarity, rank_penalty, rank : sequence
        For a joint or a latent path, but not with "stars": values of its second penalty. Each gets a path of its own,
        and the best fit of all is chosen.

    Returns
    -------
    Selection

    Warns
    -----
    UserWarning
        If the chosen graph is empty, or lies at an end of a path that could not be continued.

    References
    ----------
    Foygel and Drton (2010). Extended Bayesian information criteria for Gaussian graphical models. NIPS 23.

    Liu, Roeder and Wasserman (2010). Stability approach to regularization selection (StARS) for high dimensional
    graphical models. NIPS 23.

    Zhao, Liu, Roeder, Lafferty and Wasserman (2012). The huge package for high-dimensional undirected graph
    estimation in R. Journal of Machine Learning Research 13.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> hg.select(hg.glasso_path(data), "ric", seed=0).best.neighbors(0)[0]
    1
    """
    check_path(path)
    check_selection(path, criterion, check_flag("refit", refit))
    selection = choose(path, criterion, seed, n_jobs, progress, options)
    known = set(path.lambdas if selection.path.problem.method is path.problem.method else ())
    warn_unconverged([estimate for estimate in selection.path if estimate.lam not in known])
    warn_of_doubts(selection)
    return refitted(selection) if refit else selection
