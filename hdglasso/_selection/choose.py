"""The front door of selection."""

import math
from dataclasses import replace
from typing import Any

from hdglasso._base.arguments import Seed, check_flag
from hdglasso._base.errors import option, warn
from hdglasso._base.resources import working_team
from hdglasso._paths.fitting import warn_unconverged
from hdglasso._paths.grids import noise_ratio
from hdglasso._paths.method import Gaussian, Tested
from hdglasso._paths.path import GraphPath
from hdglasso._selection.criterion import Effort
from hdglasso._selection.noise import shared_tail_of_noise
from hdglasso._selection.result import Selection
from hdglasso._selection.rule import DEFAULT, Rule

LARGE_SHARE = 0.25  # of the chosen edges, that noise gives too
MANY_ROWS_EACH = 10  # for each variable; from there on, an edge's deviance in noise is about chi-squared
FEWEST_NOISE_EDGES = 3  # one draw of noise may give fewer by chance
DENSE_BELOW = 0.1  # of the top lambda, as in qgraph's warning


def check_path(path: Any) -> None:
    if not isinstance(path, GraphPath):
        raise TypeError(f"path must be a GraphPath, as glasso_path returns, not {type(path).__name__}")
    if not path:
        raise ValueError("path is empty")


def warn_of_doubts(selection: Selection, *, could_continue: bool = True) -> None:
    """Say so if the choice is at an end of the path, or is the empty graph."""
    name = selection.criterion
    selection.best.warn_of_doubts()
    if selection.at_end is not None:
        advice = ""
        if could_continue and selection.path.grid.lambdas is not None:
            advice = f", or leave out {option('lambdas')}, so that the path is continued as needed"
        warn(f"{name} chose {selection.at_end}{advice}.")
    if selection.best.n_chosen_edges == 0:
        largest = ", at the largest lambda" if selection.best.lam == selection.path.lambdas.max(initial=-1) > 0 else ""
        warn(f"{name} chose the empty graph{largest}: by that criterion, no edge is worth keeping.")


def _noise_could_give(n_edges: float, selection: Selection, rule: Rule, share_of_top: float) -> bool:
    """Whether the `noise_edges` might be so many, which is far quicker to tell than they are to count."""
    path = selection.path
    tail = shared_tail_of_noise(path.input)
    with working_team(path.problem.n_threads, path.sample.p) as team:
        # The tail counts in full, and not by its root, since it makes the largest correlations larger than normal ones.
        level_of_noise = noise_ratio(path.sample, team) * math.sqrt(path.input.series.inflation) * tail
    if share_of_top >= level_of_noise:
        return False
    n_rows = path.sample.n_samples * path.sample.information / (path.input.series.inflation * tail)
    if not isinstance(path.estimator, Gaussian) or path.sample.overlap or n_rows < MANY_ROWS_EACH * path.sample.p:
        return True
    share_of_pairs = math.erfc(math.sqrt(rule.criterion.least_price(path) / (2 * tail)))  # by the chi-squared law
    return share_of_pairs * selection.best.graph.n_possible_edges >= n_edges


def _warn_of_false_edges(selection: Selection, rule: Rule) -> None:
    """For a penalised choice."""
    best = selection.best
    path = selection.path
    n_edges = best.n_chosen_edges
    if not n_edges or not best.lam:
        return
    with working_team(path.problem.n_threads, path.sample.p) as team:
        top = path.lambdas.max() if path.grid.lambdas is None else path.estimator.top_lambda(path.sample, team)
    remedy = ""
    if isinstance(path.estimator, Tested):
        remedy = f"; {option('criterion', 'fdr')} keeps those to about a tenth"
    many_edges = max(LARGE_SHARE * n_edges, FEWEST_NOISE_EDGES)
    could_be_many = _noise_could_give(many_edges, selection, rule, best.lam / (top or 1))
    if could_be_many and (selection.noise_edges or 0) >= many_edges:
        warn(
            f"{selection.criterion} chose {n_edges:,} edges, and chooses {selection.noise_edges:,} in noise of "
            f"the same shape, so many may be false{remedy}."
        )
    elif selection.criterion == "ebic" and isinstance(path.estimator, Gaussian) and best.lam < DENSE_BELOW * top:
        warn(
            "ebic chose a dense network, at a lambda below a tenth of the largest, so its weakest edges may be "
            f"false{remedy}."
        )


def select_by(rule: Rule, path: GraphPath, effort: Effort) -> Selection:
    """Follow the rule, with the warnings that a user should see."""
    selection = replace(rule.choose(path, effort), n_jobs=effort.n_jobs)
    selection.path.estimator.hand_over([*selection.path, selection.best], selection.path.sample)
    warned_already = set(path.lambdas) if selection.path.estimator is path.estimator else set()
    new = [estimate for estimate in selection.path if estimate.lam not in warned_already]
    warn_unconverged(new if rule.criterion.uses_estimates else [selection.best])
    warn_of_doubts(selection)
    _warn_of_false_edges(selection, rule)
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

    By default, that is the graph whose edges pass their tests, as from `find_graph`; it takes only the path's data.
    The other criteria choose a lambda. Unless you gave the path's ``lambdas``, they continue it to smaller ones until
    the choice lies inside it or the graph can grow no further. The result's ``path`` is the one searched.

    Parameters
    ----------
    path : GraphPath
        Fitted to data, or for the information criteria to a covariance with ``n_samples``.
    criterion : {"default", "fdr", "ebic", "bic", "aic", "cv", "stars", "ric"}
        The default is the model's own: "fdr", unless you set an option of "ebic" or search a second penalty.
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
    fdr : float
        For "fdr": the share of false edges to aim at, 0.1 by default.
    gamma : float
        For "ebic": 0.5 by default, and 0.25 for Ising paths.
    own_grids : bool
        For Ising paths: refit each variable on glmnet's default grid, as IsingFit does.
    cv : int, scikit-learn splitter or iterable of (train, test)
        For "cv": 5 folds by default, which are shuffled unless the rows are a series.
    groups : array of shape (n,)
        For "cv" and "stars": the rows of a group, such as a subject, stay together in a fold or a subsample.
        StARS's n is then the number of groups.
    threshold, n_subsamples, subsample_ratio : float, int, float
        For "stars": 0.1, 20, and 10 / sqrt(n) if n > 144, else 0.8.
    n_rotations : int
        For "ric": 20.
    similarity, rank_penalty, rank, contemporaneous_lambda : sequence
        For a joint, latent or VAR path, but not with "stars": values of its second penalty. Each gets a path of its
        own, and the best fit of all is chosen.

    Returns
    -------
    Selection

    Warns
    -----
    UserWarning
        If the graph is empty, lies at an end of a path that could not be continued, or may have many false edges.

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
    >>> hg.select(hg.glasso_path(data)).best.neighbors(0)
    [1]
    """
    check_path(path)
    rule = Rule.for_path(path, criterion, options, check_flag("refit", refit), seed)
    return select_by(rule, path, Effort(seed, n_jobs, progress))
