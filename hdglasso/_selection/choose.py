"""The front door of selection."""

from typing import Any

from hdglasso._base.arguments import Seed, check_flag
from hdglasso._base.errors import option, warn
from hdglasso._paths.fitting import warn_unconverged
from hdglasso._paths.path import GraphPath
from hdglasso._selection.criterion import Effort
from hdglasso._selection.result import Selection
from hdglasso._selection.rule import DEFAULT, Rule


def check_path(path: Any) -> None:
    if not isinstance(path, GraphPath):
        raise TypeError(f"path must be a GraphPath, as glasso_path returns, not {type(path).__name__}")
    if not path:
        raise ValueError("path is empty")


def warn_of_doubts(selection: Selection, *, could_continue: bool = True) -> None:
    """Say so if the choice is at an end of the path, or is the empty graph."""
    name = selection.criterion
    if selection.at_end is not None:
        advice = ""
        if could_continue and selection.path.grid.lambdas is not None:
            advice = f", or leave out {option('lambdas')}, so that the path is continued as needed"
        warn(f"{name} chose {selection.at_end}{advice}.")
    if selection.best.n_edges == 0:
        largest = ", at the largest lambda" if selection.best.lam == selection.path.lambdas.max() else ""
        warn(f"{name} chose the empty graph{largest}: by that criterion, no edge is worth keeping.")


def select_by(rule: Rule, path: GraphPath, effort: Effort) -> Selection:
    """Follow the rule, with the warnings that a user should see."""
    selection = rule.choose(path, effort)
    warned_already = set(path.lambdas) if selection.path.estimator is path.estimator else set()
    warn_unconverged([estimate for estimate in selection.path if estimate.lam not in warned_already])
    warn_of_doubts(selection)
    return rule.refitted(selection)


def select(
    path: GraphPath,
    criterion: str = DEFAULT,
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
    criterion : {"default", "ebic", "bic", "aic", "cv", "stars", "ric"}
        The default is the model's own: "ebic" if it has a likelihood, and else "stars".
        The information criteria need a likelihood: the graphical lasso, or an Ising path, where each variable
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
    rule = Rule.for_path(path, criterion, options, check_flag("refit", refit), seed)
    return select_by(rule, path, Effort(seed, n_jobs, progress))
