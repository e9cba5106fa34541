"""scikit-learn's own graphical lasso estimators."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.linalg import pinvh
from sklearn import get_config
from sklearn.covariance import EmpiricalCovariance, log_likelihood
from sklearn.model_selection import check_cv
from sklearn.utils import check_array, check_scalar
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import validate_data

from hdglasso import Estimate, GraphPath, _ext
from hdglasso._base.arguments import (
    check_choice,
    check_flag,
    check_integer,
    check_lambdas,
    check_number,
    check_stopping,
)
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.resources import interruptible, serial_blas
from hdglasso._data.input import CovarianceInput, Input
from hdglasso._data.rows import DenseRows, Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.units import Variables
from hdglasso._models.glasso import GlassoMethod
from hdglasso._paths.deviance import gaussian_fits
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import Grid
from hdglasso._paths.method import Run
from hdglasso._paths.starts import check_start
from hdglasso._resample.engine import Resampler
from hdglasso._resample.plans import Folds
from hdglasso._selection.cross_validation import held_out_losses
from hdglasso.estimators._warnings import scikit_learn_warnings

FEWEST_ROWS_FOR_OWN_MEAN = 4
MOST_VARIABLES_POLISHED = 16
POLISHED_TOL = 1e-10


@dataclass(frozen=True, kw_only=True)
class _ScikitLearnMethod(GlassoMethod):
    """The graphical lasso on covariances, with scikit-learn's ways of centring."""

    is_plain = False

    assume_centered: bool = False
    stand_ins: Any = 0  # variances for the columns that a fold leaves constant; they shift all its scores alike

    def prepare(self, given: Input, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        if not isinstance(given, Rows):
            return replace(given.sample(team), variables=Variables(given.labels, np.zeros(given.p), np.ones(given.p)))
        return SampleCovariance.of_raw_rows(given.rows, given.labels, self.assume_centered, self.stand_ins, team)

    def held_out_losses(self, path: GraphPath, test: Rows) -> Sequence[float]:
        rows, centered = test.rows, self.assume_centered
        # Centring on their own mean leaves m rows (m - 1) / m of their spread, and one row none.
        if not centered and len(rows) < FEWEST_ROWS_FOR_OWN_MEAN:
            rows, centered = rows - path.input.require_rows().rows.mean(axis=0), True
        held_out = SampleCovariance.of_raw_rows(rows, None, centered, 0, _ext.Team())
        return list((test.p * np.log(2 * np.pi) - gaussian_fits(held_out, path)) / 2)


class _PolishedMethod(_ScikitLearnMethod):
    """On few variables scikit-learn overshoots its tol by far, and more digits cost microseconds."""

    def solve(self, sample: Any, lambdas: np.ndarray, run: Run) -> Iterator[Estimate]:
        if sample.p <= MOST_VARIABLES_POLISHED and self.tol > POLISHED_TOL:
            polished = list(replace(self, tol=POLISHED_TOL).solve(sample, lambdas, run))
            if all(estimate.converged for estimate in polished):
                return iter(polished)
        return super().solve(sample, lambdas, run)


class _BaseGraphicalLasso(EmpiricalCovariance):
    tol: float
    enet_tol: float
    max_iter: int
    mode: str
    verbose: bool | int
    eps: float
    assume_centered: bool
    warm_start: bool
    store_precision = True

    def _method(self, kind: type[_ScikitLearnMethod], stand_ins: Any = 0) -> _ScikitLearnMethod:
        check_choice("mode", self.mode, ("cd", "lars"))
        tol, max_iter = check_stopping(self.tol, self.max_iter)
        centered = check_flag("assume_centered", self.assume_centered)
        return kind(
            penalize_diagonal=False, tol=tol / 10, max_iter=max_iter, assume_centered=centered, stand_ins=stand_ins
        )

    def _checked(self, X: Any) -> DenseRows:
        data = validate_data(self, X, ensure_min_features=2, ensure_min_samples=2, dtype=np.float64)
        return DenseRows(data=data, n_samples=len(data), labels=list(getattr(self, "feature_names_in_", ())) or None)

    def score(self, X_test: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of new rows.

        Parameters
        ----------
        X_test : array or DataFrame of shape (n, p)
            Samples in rows.
        y
            Ignored.
        sample_weight : array of shape (n,), optional
            The rows' weights in the mean. With metadata routing on, a pipeline scores only a step that takes them.
        """
        if sample_weight is None:
            return super().score(X_test)
        rows = validate_data(self, X_test, reset=False) - self.location_
        weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
        if weights.shape != (len(rows),) or weights.min() < 0 or not weights.any():
            raise ValueError("sample_weight must hold one weight for each row, none negative and not all zero")
        return log_likelihood((rows.T * weights) @ rows / weights.sum(), self.precision_)

    def _fit_at(self, given: Input, alpha: float, sample: SampleCovariance | None = None) -> None:
        method = self._method(_PolishedMethod)
        earlier = getattr(self, "estimate_", None) if check_flag("warm_start", self.warm_start) else None
        with scikit_learn_warnings():
            start = check_start(earlier, given)
            path = fit_path(given, method, Grid(np.array([alpha])), None, bool(self.verbose), sample, start)
        self.estimate_ = path[0]
        self.location_, self.precision_ = self.estimate_.means, self.estimate_.precision.toarray()  # type: ignore[union-attr]
        self.covariance_ = np.asarray(self.estimate_.covariance())
        # The estimate adds up the sweeps of all components and attempts, each of which may take max_iter.
        self.n_iter_ = min(max(self.estimate_.n_iter, 1), int(self.max_iter)) if alpha else 0
        objective, gap = method.objective(path.sample, self.estimate_)
        self.costs_ = [(objective + 2 * given.p * np.log(2 * np.pi), gap)]


class GraphicalLasso(_BaseGraphicalLasso):
    """A sparse inverse covariance, with scikit-learn's parameters and objective.

    Minimises ``-log det T + tr(S T) + alpha * sum(abs(T[j, k]) for j != k)``, with S the covariance of
    X (divisor n).

    Parameters
    ----------
    alpha : float
        The penalty.
    covariance : {None, "precomputed"}
        Whether X is S itself.
    tol : float
        The optimality residual is at most a tenth of this.
    max_iter : int
        The most sweeps in one attempt at one component.
    verbose : bool
        Show a progress bar.
    assume_centered : bool
        Do not subtract the mean.
    warm_start : bool
        Start each fit from the last, which must have the same variables. scikit-learn has no such parameter.
    mode, enet_tol, eps
        Settings of scikit-learn's inner solver. They are accepted, and the optimum does not depend on them.

    Attributes
    ----------
    location_, covariance_, precision_
        As in scikit-learn, in the units of X.
    n_iter_ : int
        The sweeps, counted up to `max_iter`. ``estimate_.converged`` says whether they sufficed.
    costs_ : list
        One pair: the final objective and duality gap.
    estimate_ : Estimate
        The same fit with its residual, edges and plot.

    References
    ----------
    Friedman, Hastie and Tibshirani (2008). Sparse inverse covariance estimation with the graphical lasso.
    Biostatistics 9.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.estimators import GraphicalLasso
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> GraphicalLasso(alpha=0.3).fit(data).precision_.shape
    (6, 6)
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        mode: str = "cd",
        covariance: str | None = None,
        tol: float = 1e-4,
        enet_tol: float = 1e-4,
        max_iter: int = 1000,
        verbose: bool = False,
        eps: float = float(np.finfo(float).eps),
        assume_centered: bool = False,
        warm_start: bool = False,
    ) -> None:
        self.alpha, self.mode, self.covariance, self.tol, self.enet_tol = (alpha, mode, covariance, tol, enet_tol)
        self.max_iter, self.verbose, self.eps, self.assume_centered = max_iter, verbose, eps, assume_centered
        self.warm_start = warm_start

    def fit(self, X: Any, y: Any = None) -> "GraphicalLasso":
        """Fit to X, of shape (n, p); `y` is ignored."""
        alpha = check_number("alpha", self.alpha)
        rows = self._checked(X)
        given: Input = rows
        if check_choice("covariance", self.covariance, (None, "precomputed")):
            given = replace(CovarianceInput.of(rows.data, "X"), labels=rows.labels)
        self._fit_at(given, alpha)
        return self


def graphical_lasso(
    emp_cov: Any,
    alpha: float,
    *,
    mode: str = "cd",
    tol: float = 1e-4,
    enet_tol: float = 1e-4,
    max_iter: int = 1000,
    verbose: bool = False,
    return_costs: bool = False,
    eps: float = float(np.finfo(float).eps),
    return_n_iter: bool = False,
) -> tuple[Any, ...]:
    """scikit-learn's function: `GraphicalLasso` on a covariance matrix.

    Parameters
    ----------
    emp_cov : array of shape (p, p)
        The sample covariance.
    alpha, mode, tol, enet_tol, max_iter, verbose, eps
        As in `GraphicalLasso`.
    return_costs, return_n_iter : bool
        Also return these.

    Returns
    -------
    covariance, precision : array of shape (p, p)
        The estimate and its inverse.
    costs : list
        If `return_costs`: one pair, the final objective and duality gap.
    n_iter : int
        If `return_n_iter`: the sweeps, counted up to `max_iter`.

    References
    ----------
    Friedman, Hastie and Tibshirani (2008). Sparse inverse covariance estimation with the graphical lasso.
    Biostatistics 9.

    Examples
    --------
    >>> from hdglasso.estimators import graphical_lasso
    >>> covariance, precision = graphical_lasso([[1, 0.5], [0.5, 1]], alpha=0.1)
    >>> print(covariance[0].round(3))
    [1.  0.4]
    """
    wanted = check_flag("return_costs", return_costs), check_flag("return_n_iter", return_n_iter)
    settings: dict[str, Any] = {"mode": mode, "tol": tol, "enet_tol": enet_tol, "max_iter": max_iter, "eps": eps}
    model = GraphicalLasso(alpha, covariance="precomputed", verbose=verbose, **settings).fit(emp_cov)
    return model.covariance_, model.precision_, *compress((model.costs_, model.n_iter_), wanted)


class GraphicalLassoCV(_BaseGraphicalLasso):
    """`GraphicalLasso` with alpha chosen by held-out likelihood, on a grid that is refined around the best.

    Parameters
    ----------
    alphas : int or sequence of float
        The size of each grid, or the one grid to use, all above 0.
    n_refinements : int
        How many grids to try, if `alphas` is a size.
    cv : int, splitter or iterable, optional
        Five consecutive folds by default.
    n_jobs : int, optional
        As in `hdglasso.select`.
    tol, max_iter, verbose, assume_centered, warm_start, mode, enet_tol, eps
        As in `GraphicalLasso`.

    Attributes
    ----------
    alpha_ : float
        The chosen penalty.
    cv_results_ : dict
        ``alphas``, ``split{k}_test_score``, ``mean_test_score`` and ``std_test_score``. The last alpha
        is 0, for comparison; it is never chosen.
    location_, covariance_, precision_, n_iter_, costs_, estimate_
        As in `GraphicalLasso`.

    References
    ----------
    Friedman, Hastie and Tibshirani (2008). Sparse inverse covariance estimation with the graphical lasso.
    Biostatistics 9.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.estimators import GraphicalLassoCV
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> bool(GraphicalLassoCV().fit(data).alpha_ < 0.1)
    True
    """

    def __init__(
        self,
        *,
        alphas: Any = 4,
        n_refinements: int = 4,
        cv: Any = None,
        tol: float = 1e-4,
        enet_tol: float = 1e-4,
        max_iter: int = 1000,
        mode: str = "cd",
        n_jobs: int | None = None,
        verbose: bool = False,
        eps: float = float(np.finfo(float).eps),
        assume_centered: bool = False,
        warm_start: bool = False,
    ) -> None:
        self.alphas, self.n_refinements, self.cv, self.tol, self.enet_tol = (alphas, n_refinements, cv, tol, enet_tol)
        self.max_iter, self.mode, self.n_jobs, self.verbose = max_iter, mode, n_jobs, verbose
        self.eps, self.assume_centered, self.warm_start = eps, assume_centered, warm_start

    def get_metadata_routing(self) -> MetadataRouter:
        """Send the metadata of `fit` to the splitter."""
        splitter = self.cv if hasattr(self.cv, "split") else check_cv()  # looking at an iterable would use it up
        mapping = MethodMapping().add(caller="fit", callee="split")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(splitter=splitter, method_mapping=mapping)

    def _folds(self, data: np.ndarray, y: Any, metadata: dict[str, Any]) -> list[tuple[Any, Any]]:
        metadata = {name: value for name, value in metadata.items() if value is not None}
        if get_config()["enable_metadata_routing"]:
            metadata = process_routing(self, "fit", **metadata)["splitter"]["split"]
        elif unknown := metadata.keys() - {"groups"}:
            raise ValueError(
                f"fit takes {', '.join(sorted(unknown))} only after sklearn.set_config(enable_metadata_routing=True)"
            )
        folds = list(check_cv(self.cv, y, classifier=False).split(data, y, **metadata))
        if not folds or not all(data[rows, 0].size for fold in folds for rows in fold):
            raise ValueError("cv must give at least one fold, and each needs training rows and test rows")
        return folds

    def _search(self, top: GraphPath, folds: list[Any]) -> tuple[np.ndarray, np.ndarray]:
        """Every alpha tried, repeats too, in decreasing order, and a row of scores for each."""
        n_grids = check_integer("n_refinements", self.n_refinements)
        if isinstance(self.alphas, Integral):
            grid = np.geomspace(top[0].lam, top[0].lam / 100, check_integer("alphas", self.alphas))
        else:
            for alpha in np.array(self.alphas, dtype=object, ndmin=1):
                check_scalar(alpha, "alpha", Real, min_val=0, include_boundaries="neither")
            grid, n_grids = check_lambdas("alphas", self.alphas), 1
        problem = replace(top.problem, method=self._method(_ScikitLearnMethod, top.sample.variances))
        alphas, table = np.empty(0), np.empty((0, len(folds)))
        for _ in range(n_grids):
            scores = np.full((len(grid), len(folds)), np.nan)
            with scikit_learn_warnings(), suppress(NoSolutionError):
                scores = -held_out_losses(Resampler(problem, Folds(folds), "cv", self.n_jobs, bool(self.verbose)), grid)
            alphas, table = np.append(alphas, grid), np.vstack([table, np.where(np.isnan(scores), -np.inf, scores)])
            order = np.argsort(-alphas, kind="stable")
            alphas, table = alphas[order], table[order]
            grid = np.geomspace(*_bracket_of_best(alphas, table), len(grid) + 2)[1:-1]
        return alphas, table

    def fit(self, X: Any, y: Any = None, **params: Any) -> "GraphicalLassoCV":
        """Choose alpha, and fit at it.

        Parameters
        ----------
        X : array or DataFrame of shape (n, p)
            Samples in rows.
        y : array, optional
            It goes to the splitter.
        **params
            ``groups`` for the splitter or, with metadata routing on, whatever the splitter requests.
        """
        given = self._checked(X)
        top = fit_path(given, self._method(_ScikitLearnMethod), Grid(None, 1, 1), None, False)  # the empty graph
        data, folds = given.rows, self._folds(given.rows, y, params)
        alphas, table = self._search(top, folds)
        self.alpha_ = float(alphas[_last_best(table)])
        self._fit_at(given, self.alpha_, top.sample)
        with serial_blas:
            baseline = [_unpenalized_score(data[train], data[test], self.assume_centered) for train, test in folds]
        self.cv_results_ = _results(np.append(alphas, 0), np.vstack([table, baseline]))
        return self


def _unpenalized_score(train: np.ndarray, test: np.ndarray, assume_centered: bool) -> float:
    """What `EmpiricalCovariance` scores, without its warning about a single row. A singular S has no likelihood."""
    center = 0 if assume_centered else train.mean(axis=0)
    fitted, held_out = (rows.T @ rows / len(rows) for rows in (train - center, test - center))
    precision, rank = interruptible(partial(pinvh, return_rank=True), fitted)
    return log_likelihood(held_out, precision) if rank == len(precision) else -np.inf


def _last_best(table: np.ndarray) -> int:
    means = table.mean(axis=1)
    if not np.isfinite(means).any():
        raise NoSolutionError("no alpha has a fit in every fold; try larger alphas")
    return int(np.flatnonzero(means == means.max())[-1])


def _bracket_of_best(alphas: np.ndarray, table: np.ndarray) -> tuple[float, float]:
    best = _last_best(table)
    if best == len(alphas) - 1:
        return alphas[best], alphas[best] / 100
    return alphas[max(best - 1, 0)], alphas[best + 1]


def _results(alphas: np.ndarray, table: np.ndarray) -> dict[str, np.ndarray]:
    with np.errstate(invalid="ignore"):
        summary = {"mean_test_score": table.mean(axis=1), "std_test_score": table.std(axis=1)}
    return {"alphas": alphas, **{f"split{k}_test_score": fold for k, fold in enumerate(table.T)}, **summary}
