"""The call that fits a graphical VAR."""

from typing import Any

import numpy as np

from hdglasso._base.arguments import MAX_ITER, TOL, check_choice, check_integer, check_number, check_stopping
from hdglasso._base.options import Option
from hdglasso._data.intake import dense_rows
from hdglasso._data.opened import take_table
from hdglasso._data.preparation import Preparation
from hdglasso._data.row_labels import column_names, split_off_column
from hdglasso._data.rows import DenseRows
from hdglasso._data.stated import Stated, check_rows_of_subjects, with_design
from hdglasso._models.model import Model
from hdglasso._models.var.clock import clock_of
from hdglasso._models.var.estimate import FEWEST_SUBJECTS, WITHIN_GRAPHS
from hdglasso._models.var.lagged import LaggedRows
from hdglasso._models.var.method import VarMethod
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import N_LAMBDAS, check_grid
from hdglasso._paths.path import GraphPath


def _checked_lags(lags: Any, n_rows: int) -> tuple[int, ...]:
    """Rising and distinct."""
    is_count = np.ndim(lags) == 0
    listed = [check_integer("lags", lag) for lag in ([lags] if is_count else lags)]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"lags must be a count or a list of different lags, not {lags!r}")
    if max(listed) >= n_rows:
        raise ValueError(f"lags reaches back {max(listed):,} rows, but data has only {n_rows:,}")
    return tuple(range(1, listed[0] + 1)) if is_count else tuple(sorted(listed))


def _lagged_rows(data: Any, stated: Stated, timing: dict[str, Any], lags: Any, missing: str) -> LaggedRows:
    """`timing` has the days and the times. A column of theirs may be a covariate too."""
    names = {argument: name for argument, name in timing.items() if isinstance(name, str)}
    timing = timing | {argument: split_off_column(data, name, argument)[1] for argument, name in names.items()}
    data, stated = stated.split_from(data)
    for argument, name in names.items():
        if name in column_names(data):
            data, _ = split_off_column(data, name, argument)

    table = with_design(dense_rows(take_table(data), Preparation(missing=missing), ["complete"]), stated)
    assert isinstance(table, DenseRows)
    check_rows_of_subjects(table)
    lags = _checked_lags(lags, table.n_samples + table.n_dropped)
    clock = clock_of(table, stated.subjects, timing["days"], timing["times"], max(lags))
    return LaggedRows.of(table.settled(), clock, lags)


def var_path(
    data: Any,
    *,
    subjects: Any = None,
    days: Any = None,
    times: Any = None,
    lags: Any = 1,
    covariates: Any = None,
    sample_weight: Any = None,
    reverse: Any = None,
    lambdas: Any = None,
    n_lambdas: int = N_LAMBDAS,
    lambda_min_ratio: float | None = None,
    contemporaneous_lambda: float | None = None,
    focus: str = "temporal",
    missing: str = "complete",
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> GraphPath:
    """Fit a graphical vector autoregression to time series, such as diaries, brain regions or returns.

    With Y the standardised rows, X their earlier rows and ``E = Y - X B``, it finds a stationary point of
    ``tr(T E'E) / n - log det T + contemporaneous_lambda * sum(abs(T)) + 2 * lambda * sum(abs(B))``. The diagonal of T
    and each subject's intercepts are free. B is the temporal graph, and T the contemporaneous one.

    Parameters
    ----------
    data : table of shape (n, p)
        A row for each occasion. Without `times`, each subject's rows must be consecutive occasions, in their order.
    subjects, days : array of shape (n,) or str, optional
        Each row's person and day, or the name of that column. No lag crosses either. Subjects may be interleaved.
    times : array of shape (n,) or str, optional
        Whole numbers that count the prompts, within a day if there are `days`; or dates. A skipped one is a gap. The
        rows may then stand in any order.
    lags : int or sequence of int
        How many lags, or which. A row is predicted only if it has a complete row at each of them.
    covariates, sample_weight : optional
        As in `glasso_path`. The lags are those of the adjusted variables, and a pair has the weight of its later row.
    lambdas, n_lambdas, lambda_min_ratio
        The temporal penalties, as in `glasso_path`.
    contemporaneous_lambda : float, optional
        By default it equals each lambda, and EBIC, BIC and AIC choose it anew among `n_lambdas` values. `select` also
        takes several values of it.
    focus : {"temporal", "contemporaneous"}
        The graph that an estimate's own ``edges()`` and ``nodes()``, `case_dropping` and `compare_networks` are about.
    missing : {"complete", "error"}
        By default a row with a missing value is a gap.
    max_iter : int
        The most rounds for one pair of penalties. Each updates both B and T.
    tol, n_threads, progress
        As in `glasso_path`. The residual covers both B and T.

    Returns
    -------
    GraphPath
        Of `VarEstimate`. By default, `select` chooses all their graphs by tests.

    Raises
    ------
    NoSolutionError
        If a lambda that you gave lets some variable be predicted exactly.

    References
    ----------
    Epskamp, Waldorp, Mõttus and Borsboom (2018). The Gaussian graphical model in cross-sectional and time-series data.
    Multivariate Behavioral Research 53.

    Rothman, Levina and Zhu (2010). Sparse multivariate regression with covariance estimation. Journal of Computational
    and Graphical Statistics 19.

    Examples
    --------
    >>> import numpy as np
    >>> import hdglasso as hg
    >>> data = np.random.default_rng(0).normal(size=(500, 3))
    >>> data[1:, 2] += 0.5 * data[:-1, 0]
    >>> fit = hg.select(hg.var_path(data)).best
    >>> fit.temporal.edges()[["source", "target", "lag"]].to_numpy().tolist()
    [[0, 2, 1]]
    """
    grid = check_grid(lambdas, n_lambdas, lambda_min_ratio)
    tol, max_iter = check_stopping(tol, max_iter)
    check_choice("focus", focus, WITHIN_GRAPHS)
    check_choice("missing", missing, ("complete", "error"))
    if contemporaneous_lambda is not None:
        contemporaneous_lambda = check_number("contemporaneous_lambda", contemporaneous_lambda)
    stated = Stated(covariates=covariates, subjects=subjects, sample_weight=sample_weight, reverse=reverse)
    given = _lagged_rows(data, stated, {"days": days, "times": times}, lags, missing)
    method = VarMethod(
        lags=given.lags,
        contemporaneous_lambda=contemporaneous_lambda,
        n_contemporaneous=grid.n_lambdas,
        focus=focus,
        has_subjects=subjects is not None,
        has_between=given.design.n_subjects >= FEWEST_SUBJECTS,
        tol=tol,
        max_iter=max_iter,
    )
    return fit_path(given, method, grid, n_threads, progress)


VAR = Model(
    VarMethod,
    var_path,
    options=(
        Option("lags", "how many earlier rows predict a row (default: 1)", check_integer, metavar="N"),
        Option("contemporaneous_lambda", "the penalty on the contemporaneous edges", check_number, metavar="X"),
        Option("focus", "the graph to compare and to rank nodes by (default: temporal)", choices=WITHIN_GRAPHS),
    ),
)
