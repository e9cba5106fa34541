"""scikit-learn estimators: change the import, and keep the rest of the script."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.covariance import EmpiricalCovariance
from sklearn.model_selection import check_cv
from sklearn.utils.validation import validate_data

from hdglasso._arguments import check_choice, check_flag, check_integer, check_lambdas, check_number
from hdglasso._compressed import column_of_entries
from hdglasso._errors import NoSolutionError
from hdglasso._glasso import GlassoMethod, check_stopping
from hdglasso._grids import Grid
from hdglasso._likelihood import fits_to_covariance
from hdglasso._parallel import count_jobs, run_tasks
from hdglasso._preparation import Preparation, centered_rows
from hdglasso._problem import Input, check_input, fit_path, solve_prefix, warn_unconverged
from hdglasso._progress import Progress
from hdglasso._resources import serial_blas, working_team
from hdglasso._sample import SampleCovariance
from hdglasso._units import Variables

__all__ = ["GraphicalLasso", "GraphicalLassoCV"]


def _covariance(data: np.ndarray, assume_centered: bool, labels: Any = None) -> SampleCovariance:
    rows = np.array(data.T / np.sqrt(len(data)), order="C") if assume_centered else centered_rows(data, False)
    sample = SampleCovariance(np.einsum("ij,ij->i", rows, rows), rows=rows, variables=Variables(labels))
    with working_team(None, sample.p) as team:
        sample.stored(team)
    return sample


def _held_out_scores(
    data: np.ndarray, assume_centered: bool, method: GlassoMethod, n_threads: int | None, task: tuple[Any, ...]
) -> np.ndarray:
    """As scikit-learn scores: the held-out rows are centred on their own mean."""
    train, test, alphas = task
    scores = np.full(len(alphas), -np.inf)
    fitted, held_out = (_covariance(data[rows], assume_centered) for rows in (train, test))
    with working_team(n_threads, fitted.p) as team:
        estimates, _ = solve_prefix(method, fitted, alphas, team, Progress(0, "", False))
    warn_unconverged(estimates, method.tol)
    constant = fitted.p * np.log(2 * np.pi)
    scores[: len(estimates)] = (fits_to_covariance(held_out, [e._matrix for e in estimates]) - constant) / 2
    return scores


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

    def _fit_at(self, sample: SampleCovariance, alpha: float, location: np.ndarray) -> None:
        given = Input(None, sample.matrix, None, sample.labels, Preparation())
        (self.estimate_,) = fit_path(given, self._method(), Grid(np.array([alpha])), None, bool(self.verbose), sample)
        self.location_ = np.zeros(sample.p) if self.assume_centered else location
        self.precision_ = self.estimate_.precision.toarray()  # type: ignore[union-attr]
        self.covariance_ = np.asarray(self.estimate_.covariance())
        self.n_iter_ = max(self.estimate_.n_iter, 1)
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
    location_, covariance_, precision_, n_iter_
        As in scikit-learn.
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
            sample = check_input(None, data, None, Preparation()).sample(None)
            sample.variables = Variables(labels)
            self._fit_at(sample, alpha, np.zeros(sample.p))
        else:
            self._fit_at(_covariance(data, self.assume_centered, labels), alpha, data.mean(axis=0))
        return self


class GraphicalLassoCV(_BaseGraphicalLasso):
    """`GraphicalLasso` with alpha chosen by held-out likelihood, on a grid that is refined around the best.

    Parameters
    ----------
    alphas : int or sequence of float
        The size of each grid, or the one grid to use.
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

    def fit(self, X: Any, y: Any = None, *, groups: Any = None) -> "GraphicalLassoCV":
        """Fit to X, of shape (n, p); `y` and `groups` go to the splitter."""
        data, labels = self._checked(X)
        sample = _covariance(data, self.assume_centered, labels)
        folds = list(check_cv(self.cv, y, classifier=False).split(data, y, groups))
        jobs = count_jobs(self.n_jobs, 48 * sample.p**2)
        work = partial(_held_out_scores, data, self.assume_centered, self._method(), None if jobs == 1 else 1)
        scores: dict[float, np.ndarray] = {}

        def try_alphas(alphas: np.ndarray) -> None:
            tasks = [(train, test, alphas) for train, test in folds]
            by_fold = np.array(list(run_tasks(work, tasks, jobs, "cv", bool(self.verbose) or None)))
            scores.update(zip(alphas.tolist(), by_fold.T))

        if isinstance(self.alphas, Integral):
            size = check_integer("alphas", self.alphas)
            with working_team(1, sample.p) as team:
                top = sample.largest_off_diagonal(team) or 1.0
            try_alphas(np.geomspace(top, top / 100, size))
            for _ in range(check_integer("n_refinements", self.n_refinements) - 1):
                try_alphas(np.geomspace(*_bracket_of_best(scores), size + 2)[1:-1])
        else:
            try_alphas(np.unique(check_lambdas("alphas", self.alphas))[::-1])
        alphas, table = _by_decreasing_alpha(scores)
        self.alpha_ = float(alphas[_last_best(table)])
        self._fit_at(sample, self.alpha_, data.mean(axis=0))
        unpenalized = EmpiricalCovariance(assume_centered=self.assume_centered)
        with serial_blas:
            baseline = [unpenalized.fit(data[train]).score(data[test]) for train, test in folds]
        self.cv_results_ = _results(np.append(alphas, 0), np.vstack([table, baseline]))
        return self


def _by_decreasing_alpha(scores: dict[float, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    alphas = sorted(scores, reverse=True)
    return np.array(alphas), np.array([scores[alpha] for alpha in alphas])


def _last_best(table: np.ndarray) -> int:
    means = table.mean(axis=1)
    if not np.isfinite(means).any():
        raise NoSolutionError("no alpha has a fit in every fold; a column may be constant in some training set")
    return int(np.flatnonzero(means == means.max())[-1])


def _bracket_of_best(scores: dict[float, np.ndarray]) -> tuple[float, float]:
    alphas, table = _by_decreasing_alpha(scores)
    best = _last_best(table)
    if best == len(alphas) - 1:
        return alphas[best], alphas[best] / 100
    return alphas[max(best - 1, 0)], alphas[best + 1]


def _results(alphas: np.ndarray, table: np.ndarray) -> dict[str, np.ndarray]:
    with np.errstate(invalid="ignore"):
        summary = {"mean_test_score": table.mean(axis=1), "std_test_score": table.std(axis=1)}
    return {"alphas": alphas, **{f"split{k}_test_score": fold for k, fold in enumerate(table.T)}, **summary}
