"""The graph estimators of R's huge package."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from hdglasso import GraphPath
from hdglasso._base.arguments import RULES, check_choice, check_flag, check_integer
from hdglasso._base.resources import working_team
from hdglasso._data.input import CovarianceInput, Input
from hdglasso._data.intake import dense_rows
from hdglasso._data.opened import take_table
from hdglasso._data.tables import as_data, looks_like_covariance
from hdglasso._models.glasso import GlassoMethod, ScreenedGlassoMethod
from hdglasso._models.neighborhood import NeighborhoodMethod
from hdglasso._models.threshold import ThresholdMethod, thresholds_keeping
from hdglasso._models.tiger import TigerMethod
from hdglasso._paths.deviance import gaussian_fits
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import Grid, check_grid

from ._result import DenseMatrices, Later, RList, progress_for, report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DESCRIPTIONS = {
    "mb": "Meinshausen & Buhlmann graph estimation (mb)",
    "glasso": "graphical lasso (glasso)",
    "ct": "graph estimation via correlation thresholding (ct)",
    "tiger": "tuning-insensitive approach (tiger)",
}
HUGE_NAMES = {"glasso": "glasso", "neighborhood": "mb", "tiger": "tiger", "threshold": "ct"}


class Huge(RList):
    """The result of `huge`. ``graph_path`` is the same fit as a `hdglasso.GraphPath`."""

    optional: ClassVar[tuple[str, ...]] = ("beta", "df", "sym", "scr", "idx_mat", "icov", "cov", "loglik", "cov.output")

    def __init__(self, fields: dict[str, Any], graph_path: GraphPath) -> None:
        super().__init__(fields)
        self.graph_path = graph_path

    def __repr__(self) -> str:
        screening = ["lossy screening: on"] if self.scr and self.method == "glasso" else []
        lines = [
            f"Model: {DESCRIPTIONS[self.method]}",
            *screening,
            f"Input: The {'Covariance' if self.cov_input else 'Data'} Matrix",
            f"Path length: {len(self.path)}",
            f"Graph dimension: {self.path[0].shape[0]}",
            f"Sparsity level: {self.sparsity.min():.7g} -----> {self.sparsity.max():.7g}",
        ]
        return "\n".join(lines)

    def plot(self, align: bool = False) -> Figure:
        """Draw sparsity against lambda, beside up to three graphs; `align` gives them one layout."""
        from ._plot import plot_huge

        return plot_huge(self, align)


def sparsity_of(estimate: Any) -> float:
    return estimate.density


def dense_precision(estimate: Any) -> np.ndarray:
    return estimate.precision.toarray()


def dense_covariance(estimate: Any) -> np.ndarray:
    return np.asarray(estimate.covariance())


def as_huge(path: GraphPath, x: Any, cov_output: bool = False) -> Huge:
    method: Any = path.estimator
    fields: dict[str, Any] = {
        "method": HUGE_NAMES[path.method],
        "path": [estimate.adjacency for estimate in path],
        "lambda": path.lambdas,
        "sparsity": np.array([sparsity_of(estimate) for estimate in path]),
    }
    if path.method in ("glasso", "tiger"):
        fields["icov"] = DenseMatrices(dense_precision, path)
    if path.method == "glasso":
        fields["df"] = np.array([estimate.n_edges for estimate in path])
        fields["loglik"] = Later(partial(gaussian_fits, path.sample, path))
        fields |= {"cov": DenseMatrices(dense_covariance, path)} if cov_output else {}
        fields |= {"cov.output": cov_output, "scr": isinstance(method, ScreenedGlassoMethod)}
    elif path.method != "threshold":
        fields["beta"] = [estimate.coef for estimate in path]
        fields["df"] = np.column_stack([np.diff(coef.indptr) for coef in fields["beta"]])
        fields |= {"sym": method.rule, "scr": method.screen is not None}
        if method.screen is not None:
            fields["idx_mat"] = method.screen.T.copy()
    return Huge({**fields, "cov.input": isinstance(path.input, CovarianceInput), "data": x}, path)


def huge_input(x: Any, input_type: str) -> Input:
    matrix, labels = as_data(x, "x", fewest_rows=1)
    if check_choice("input_type", input_type, ("auto", "data", "covariance")) == "auto":
        input_type = "covariance" if looks_like_covariance(matrix) else "data"
    if input_type == "covariance":
        return CovarianceInput.of(x, "x")
    return replace(dense_rows(take_table(matrix, "x")), labels=labels)


def _grid(lambda_: Any, nlambda: Any, min_ratio: Any, defaults: tuple[int, float] = (10, 0.1)) -> Grid:
    count, ratio = defaults
    if lambda_ is None:
        count, ratio = count if nlambda is None else nlambda, ratio if min_ratio is None else min_ratio
    return check_grid(lambda_, count, ratio, ("lambda_", "nlambda"))


def _fit(
    x: Any, given: Input, method: Any, grid: Grid, verbose: bool, sample: Any = None, cov_output: bool = False
) -> Huge:
    result = as_huge(fit_path(given, method, grid, None, progress_for(verbose), sample), x, cov_output)
    report(verbose, f"Conducting {DESCRIPTIONS[result.method]}....done")
    return result


def _checked_candidates(idx_mat: Any, p: int) -> np.ndarray:
    lists = as_data(idx_mat, "idx_mat", fewest_rows=1)[0].T
    if len(lists) != p:
        raise ValueError(f"idx_mat must have a column for each of the {p} variables, not {len(lists)}")
    if not ((lists >= 0) & (lists < p) & (lists == np.round(lists))).all():
        raise ValueError(f"idx_mat must hold 0-based indices, from 0 to {p - 1}")
    if (np.diff(np.sort(lists), axis=1) == 0).any():
        raise ValueError("idx_mat lists a candidate twice in one column")
    return np.array(lists, np.intc, order="C")


def huge_mb(
    x: Any,
    lambda_: Any = None,
    nlambda: int | None = None,
    lambda_min_ratio: float | None = None,
    scr: bool | None = None,
    scr_num: int | None = None,
    idx_mat: Any = None,
    sym: str = "or",
    verbose: bool = True,
    input_type: str = "auto",
) -> Huge:
    """R's ``huge.mb``: neighbourhood selection. See `huge` for the other arguments and the result.

    Parameters
    ----------
    idx_mat : array of shape (scr_num, d), optional
        Column j lists the 0-based candidates for variable j. It turns screening on.

    References
    ----------
    Meinshausen and Bühlmann (2006). High-dimensional graphs and variable selection with the lasso. Annals of
    Statistics 34.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.r_compat import huge_mb
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> huge_mb(data, 0.2, verbose=False).df.ravel().tolist()
    [1, 2, 2, 2, 2, 1]
    """
    grid, given = _grid(lambda_, nlambda, lambda_min_ratio), huge_input(x, input_type)
    check_choice("sym", sym, RULES)
    if scr_num is None and given.n_samples is not None and given.n_samples < given.p:
        scr_num = given.n_samples - 1
    candidates = None if idx_mat is None else _checked_candidates(idx_mat, given.p)
    if idx_mat is None and scr is not None and check_flag("scr", scr) and scr_num is not None and given.p > 1:
        with working_team(None, given.p) as team:  # found once: as in R, resamples keep them
            candidates = NeighborhoodMethod(screen=check_integer("scr_num", scr_num)).candidates(given.sample(team))
    return _fit(x, given, NeighborhoodMethod(rule=sym, screen=candidates), grid, verbose)


def huge_glasso(
    x: Any,
    lambda_: Any = None,
    lambda_min_ratio: float | None = None,
    nlambda: int | None = None,
    scr: bool | None = None,
    cov_output: bool = False,
    verbose: bool = True,
    input_type: str = "auto",
) -> Huge:
    """R's ``huge.glasso``: the graphical lasso. See `huge` for the arguments and the result.

    References
    ----------
    Friedman, Hastie and Tibshirani (2008). Sparse inverse covariance estimation with the graphical lasso.
    Biostatistics 9.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.r_compat import huge_glasso
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> huge_glasso(data, [0.9, 0.3], verbose=False).df.tolist()
    [0, 5]
    """
    grid, given = _grid(lambda_, nlambda, lambda_min_ratio), huge_input(x, input_type)
    kind = ScreenedGlassoMethod if scr is not None and check_flag("scr", scr) else GlassoMethod
    return _fit(
        x,
        given,
        kind(scores_s_as_it_is=not isinstance(given, CovarianceInput)),
        grid,
        verbose,
        None,
        check_flag("cov_output", cov_output),
    )


def huge_ct(
    x: Any,
    nlambda: int | None = None,
    lambda_min_ratio: float | None = None,
    lambda_: Any = None,
    verbose: bool = True,
    input_type: str = "auto",
) -> Huge:
    """R's ``huge.ct``: correlation thresholding. See `huge` for the arguments and the result.

    References
    ----------
    Zhao, Liu, Roeder, Lafferty and Wasserman (2012). The huge package for high-dimensional undirected graph
    estimation in R. Journal of Machine Learning Research 13.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.r_compat import huge_ct
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> huge_ct(data, lambda_=0.33, verbose=False).path[0].nnz // 2
    5
    """
    grid, given = _grid(lambda_, nlambda, lambda_min_ratio, (20, 0.05)), huge_input(x, input_type)
    sample = None
    if grid.lambdas is None:
        assert grid.min_ratio is not None
        counts = np.ceil(np.linspace(1, grid.min_ratio * given.p * (given.p - 1) / 2, grid.n_lambdas)).astype(int)
        grid, sample = thresholds_keeping(counts, given)
    return _fit(x, given, ThresholdMethod(), grid, verbose, sample)


def huge_tiger(
    x: Any,
    lambda_: Any = None,
    nlambda: int | None = None,
    lambda_min_ratio: float | None = None,
    sym: str = "or",
    verbose: bool = True,
    input_type: str = "auto",
) -> Huge:
    """R's ``huge.tiger``: square-root lassos. See `huge` for the arguments and the result.

    References
    ----------
    Liu and Wang (2017). TIGER: a tuning-insensitive approach for optimally estimating Gaussian graphical models.
    Electronic Journal of Statistics 11.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.r_compat import huge_tiger
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> huge_tiger(data, 0.2, verbose=False).path[0].nnz // 2
    5
    """
    grid, given = _grid(lambda_, nlambda, lambda_min_ratio), huge_input(x, input_type)
    return _fit(x, given, TigerMethod(rule=check_choice("sym", sym, RULES)), grid, verbose)


def huge(
    x: Any,
    lambda_: Any = None,
    nlambda: int | None = None,
    lambda_min_ratio: float | None = None,
    method: str = "mb",
    scr: bool | None = None,
    scr_num: int | None = None,
    cov_output: bool = False,
    sym: str = "or",
    verbose: bool = True,
    input_type: str = "auto",
) -> Huge:
    """R's ``huge``: a path of graphs. As in R, a method ignores the arguments that it has no use for.

    Parameters
    ----------
    x : array or DataFrame
        n x d data, which are standardised, or a d x d covariance matrix.
    lambda_ : float or sequence of float, optional
        The penalties, in any order.
    nlambda, lambda_min_ratio : int, float, optional
        The default grid: 10 values down to 0.1 of the top. For "ct", 20 graphs up to a density of 0.05.
    method : {"mb", "glasso", "ct", "tiger"}
        The estimator.
    scr, scr_num : bool, int, optional
        Lossy screening. For "mb", each variable keeps its `scr_num` most correlated others (n - 1 if
        n < d). For "glasso", pairs with abs(S) <= lambda are forced to zero.
    cov_output : bool
        Whether "glasso" also gives ``cov``.
    sym : {"or", "and"}
        Whether an edge needs one of its two coefficients, or both.
    verbose : bool
        Print a line, and show a progress bar on long work.
    input_type : {"auto", "data", "covariance"}
        "auto" reads a square matrix that is symmetric to float32 accuracy as a covariance.

    Returns
    -------
    Huge
        ``method``, ``path``, ``lambda_``, ``sparsity``, ``cov_input`` and ``data``. Also, for "mb" and
        "tiger", ``beta``, ``df``, ``sym``, ``scr`` and ``idx_mat``; for "glasso", ``df``, ``loglik``,
        ``cov``, ``cov_output`` and ``scr``; for "glasso" and "tiger", ``icov``.

    References
    ----------
    Zhao, Liu, Roeder, Lafferty and Wasserman (2012). The huge package for high-dimensional undirected graph
    estimation in R. Journal of Machine Learning Research 13.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.r_compat import huge
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> fit = huge(data, method="glasso", verbose=False)
    >>> len(fit.path), fit.icov[-1].shape
    (10, (6, 6))
    """
    check_choice("sym", sym, RULES)
    common: dict[str, Any] = {"lambda_": lambda_, "nlambda": nlambda, "lambda_min_ratio": lambda_min_ratio}
    common |= {"verbose": verbose, "input_type": input_type}
    if check_choice("method", method, DESCRIPTIONS) == "mb":
        return huge_mb(x, scr=scr, scr_num=scr_num, sym=sym, **common)
    if method == "glasso":
        return huge_glasso(x, scr=scr, cov_output=cov_output, **common)
    return huge_ct(x, **common) if method == "ct" else huge_tiger(x, sym=sym, **common)
