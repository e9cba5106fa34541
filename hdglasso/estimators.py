"""scikit-learn estimators: change the import, and keep the rest of the script."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import compress
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.linalg import pinvh
from sklearn import exceptions, get_config
from sklearn.covariance import EmpiricalCovariance, log_likelihood
from sklearn.model_selection import check_cv
from sklearn.utils import check_array, check_scalar
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import validate_data

from hdglasso import _errors
from hdglasso._arguments import check_choice, check_flag, check_integer, check_lambdas, check_number
from hdglasso._compressed import column_of_entries
from hdglasso._errors import NoSolutionError, convergence_category, warn
from hdglasso._estimate import Estimate
from hdglasso._glasso import GlassoMethod, check_stopping
from hdglasso._grids import Grid
from hdglasso._likelihood import fits_to_covariance
from hdglasso._parallel import count_jobs, run_tasks
from hdglasso._preparation import Preparation, centered_rows
from hdglasso._problem import Input, check_input, fit_path, solve_prefix
from hdglasso._progress import Progress
from hdglasso._resources import interruptible, serial_blas, working_team
from hdglasso._sample import SampleCovariance
from hdglasso._tables import name_columns
from hdglasso._units import Variables, require_workable_squares

__all__ = ["ConvergenceWarning", "GraphicalLasso", "GraphicalLassoCV", "graphical_lasso"]

FEWEST_ROWS_FOR_OWN_MEAN = 4
MOST_VARIABLES_POLISHED = 16
POLISHED_TOL = 1e-10


class ConvergenceWarning(_errors.ConvergenceWarning, exceptions.ConvergenceWarning):
    """A fit stopped short of ``tol``. A filter for hdglasso's warning, or for scikit-learn's, matches it."""


@contextmanager
def _scikit_learn_warnings() -> Iterator[None]:
    token = convergence_category.set(ConvergenceWarning)
    try:
        yield
    finally:
        convergence_category.reset(token)


def _covariance(data: np.ndarray, assume_centered: bool, labels: Any = None, stand_ins: Any = 0) -> SampleCovariance:
    """`stand_ins` are the variances to use for columns that have none."""
    require_workable_squares(data, "X", labels)
    rows = np.array(data.T / np.sqrt(len(data)), order="C") if assume_centered else centered_rows(data, False)
    variances = np.einsum("ij,ij->i", rows, rows)
    sample = SampleCovariance(np.where(variances > 0, variances, stand_ins), rows=rows, variables=Variables(labels))
    with working_team(None, sample.p) as team:
        sample.stored(team)
    return sample


def _reject_zero_variance(sample: SampleCovariance) -> None:
    """The solver's own error advises a penalty on the diagonal, which these estimators do not have."""
    if (flat := np.flatnonzero(sample.variances == 0)).size:
        raise NoSolutionError(
            f"{name_columns(flat, sample.labels)} has zero variance, so its precision is infinite; leave it out"
        )


def _score_fold(
    data: np.ndarray,
    variances: np.ndarray,
    assume_centered: bool,
    method: GlassoMethod,
    n_threads: int | None,
    task: tuple[Any, ...],
) -> tuple[np.ndarray, float]:
    """The held-out log-likelihood at each decreasing alpha, and the largest residual."""
    train, test, alphas = data[task[0]], data[task[1]], task[2]
    # A column that is constant here has no edge at any alpha, so its variance only shifts all the scores alike.
    fitted = _covariance(train, assume_centered, stand_ins=variances)
    if assume_centered or len(test) >= FEWEST_ROWS_FOR_OWN_MEAN:
        held_out = _covariance(test, assume_centered)
    else:  # scikit-learn's centring on their own mean leaves m rows (m - 1) / m of their spread, and one row none
        held_out = _covariance(test - train.mean(axis=0), True)
    with working_team(n_threads, fitted.p) as team:
        estimates, error = solve_prefix(method, fitted, alphas, team, Progress(0, "", False))
    if isinstance(error, MemoryError):  # no evidence against an alpha
        raise error
    scores = np.full(len(alphas), -np.inf)
    scores[: len(estimates)] = (
        fits_to_covariance(held_out, [e._matrix for e in estimates]) - fitted.p * np.log(2 * np.pi)
    ) / 2
    return scores, max((estimate.residual for estimate in estimates), default=0.0)


class _BaseGraphicalLasso(EmpiricalCovariance):
    tol: float
    enet_tol: float
    max_iter: int
    mode: str
    verbose: bool | int
    eps: float
    assume_centered: bool
    store_precision = True

    def _method(self) -> GlassoMethod:
        check_choice("mode", self.mode, ("cd", "lars"))
        check_flag("assume_centered", self.assume_centered)
        tol, max_iter = check_stopping(self.tol, self.max_iter)
        return GlassoMethod(None, False, tol / 10, max_iter)

    def _checked(self, X: Any, fewest_rows: int = 2) -> tuple[np.ndarray, list[Any] | None]:
        data = validate_data(self, X, ensure_min_features=2, ensure_min_samples=fewest_rows, dtype=np.float64)
        return data, list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None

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

    def _solve(self, sample: SampleCovariance, alpha: float) -> Estimate:
        method, alphas = self._method(), np.array([alpha])
        if sample.p <= MOST_VARIABLES_POLISHED and method.tol > POLISHED_TOL:
            # On so few variables scikit-learn overshoots its tol by far, and more digits cost microseconds.
            with working_team(1, sample.p) as team, Progress(1, method.name, bool(self.verbose)) as bar:
                polished, _ = solve_prefix(replace(method, tol=POLISHED_TOL), sample, alphas, team, bar)
            if polished and polished[0].converged:
                return polished[0]
        given = Input(None, sample.matrix, None, sample.labels, Preparation())
        with _scikit_learn_warnings():
            return fit_path(given, method, Grid(alphas), None, bool(self.verbose), sample)[0]

    def _fit_at(self, sample: SampleCovariance, alpha: float, location: np.ndarray) -> None:
        self.location_ = np.zeros(sample.p) if self.assume_centered else location
        sample.variables = Variables(sample.labels, self.location_.copy(), np.ones(sample.p))
        self.estimate_ = self._solve(sample, alpha)
        self.precision_ = self.estimate_.precision.toarray()  # type: ignore[union-attr]
        self.covariance_ = np.asarray(self.estimate_.covariance())
        # The estimate adds up the sweeps of all components and attempts, each of which may take max_iter.
        self.n_iter_ = min(max(self.estimate_.n_iter, 1), int(self.max_iter)) if alpha else 0
        values, rows, indptr = self.estimate_._matrix
        penalty = alpha * np.abs(values[rows != column_of_entries(indptr)]).sum()
        objective = penalty - fits_to_covariance(sample, [self.estimate_._matrix])[0] + 2 * sample.p * np.log(2 * np.pi)
        self.costs_ = [(objective, np.vdot(sample.matrix, self.precision_) - sample.p + penalty)]  # type: ignore[arg-type]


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
    ) -> None:
        self.alpha, self.mode, self.covariance, self.tol, self.enet_tol = (alpha, mode, covariance, tol, enet_tol)
        self.max_iter, self.verbose, self.eps, self.assume_centered = max_iter, verbose, eps, assume_centered

    def fit(self, X: Any, y: Any = None) -> "GraphicalLasso":
        """Fit to X, of shape (n, p); `y` is ignored."""
        alpha = check_number("alpha", self.alpha)
        data, labels = self._checked(X)
        if check_choice("covariance", self.covariance, (None, "precomputed")):
            sample, location = check_input(None, data, None, Preparation()).sample(None), np.zeros(data.shape[1])
            sample.variables = Variables(labels)
        else:
            sample, location = _covariance(data, self.assume_centered, labels), data.mean(axis=0)
        _reject_zero_variance(sample)
        self._fit_at(sample, alpha, location)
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
    tol, max_iter, verbose, assume_centered, mode, enet_tol, eps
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
    ) -> None:
        self.alphas, self.n_refinements, self.cv, self.tol, self.enet_tol = (alphas, n_refinements, cv, tol, enet_tol)
        self.max_iter, self.mode, self.n_jobs, self.verbose = max_iter, mode, n_jobs, verbose
        self.eps, self.assume_centered = eps, assume_centered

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

    def _first_grid(self, sample: SampleCovariance) -> tuple[np.ndarray, int]:
        """Its alphas, which decrease, and how many grids there are in all."""
        n_grids = check_integer("n_refinements", self.n_refinements)
        if isinstance(self.alphas, Integral):
            with working_team(1, sample.p) as team:
                top = sample.largest_off_diagonal(team) or 1.0
            return np.geomspace(top, top / 100, check_integer("alphas", self.alphas)), n_grids
        for alpha in np.array(self.alphas, dtype=object, ndmin=1):
            check_scalar(alpha, "alpha", Real, min_val=0, include_boundaries="neither")
        return -np.sort(-check_lambdas("alphas", self.alphas)), 1

    def _search(self, data: np.ndarray, sample: SampleCovariance, folds: list[Any]) -> tuple[np.ndarray, np.ndarray]:
        """Every alpha tried, repeats too, in decreasing order, and a row of scores for each."""
        method, jobs = self._method(), count_jobs(self.n_jobs, 48 * sample.p**2)
        work = partial(_score_fold, data, sample.variances, self.assume_centered, method, None if jobs == 1 else 1)
        grid, n_grids = self._first_grid(sample)
        alphas, table, worst = np.empty(0), np.empty((0, len(folds))), 0.0
        for _ in range(n_grids):
            tasks = [(train, test, grid) for train, test in folds]
            scores, residuals = zip(*run_tasks(work, tasks, jobs, "cv", bool(self.verbose)))
            alphas, table = np.append(alphas, grid), np.vstack([table, np.transpose(scores)])
            order = np.argsort(-alphas, kind="stable")
            alphas, table, worst = alphas[order], table[order], max(worst, *residuals)
            grid = np.geomspace(*_bracket_of_best(alphas, table), len(grid) + 2)[1:-1]
        if worst > method.tol:
            warn(
                f"some folds did not converge: the residual is {worst:.2e}, against tol / 10 = {method.tol:.2e}. "
                "Allow more iterations, or loosen the tolerance.",
                ConvergenceWarning,
            )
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
        data, labels = self._checked(X)
        sample = _covariance(data, self.assume_centered, labels)
        _reject_zero_variance(sample)
        folds = self._folds(data, y, params)
        alphas, table = self._search(data, sample, folds)
        self.alpha_ = float(alphas[_last_best(table)])
        self._fit_at(sample, self.alpha_, data.mean(axis=0))
        with serial_blas:
            baseline = [_unpenalized_score(data[train], data[test], self.assume_centered) for train, test in folds]
        self.cv_results_ = _results(np.append(alphas, 0), np.vstack([table, baseline]))
        return self


def _unpenalized_score(train: np.ndarray, test: np.ndarray, assume_centered: bool) -> float:
    """What `EmpiricalCovariance` scores, without its warning about a single row. A singular S has no likelihood."""
    center = 0 if assume_centered else train.mean(axis=0)
    fitted, held_out = (_covariance(rows - center, True).matrix for rows in (train, test))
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
