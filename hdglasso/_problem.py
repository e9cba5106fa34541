"""What a path was fitted to, and the loop that fits any method along any lambdas."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from hdglasso import _ext
from hdglasso._arguments import check_integer, check_lambdas, check_number
from hdglasso._errors import ConvergenceWarning, MemoryLimitError, NoSolutionError, warn
from hdglasso._estimate import Estimate
from hdglasso._path import GraphPath
from hdglasso._preparation import MISSING_ADVICE, Preparation
from hdglasso._progress import Progress
from hdglasso._resources import working_team
from hdglasso._sample import SampleCovariance
from hdglasso._tables import Labels, as_covariance, as_data, looks_like_covariance

TOP_WITHOUT_CORRELATION = 1e-3  # where a grid starts if every lambda gives the empty graph


class Method(Protocol):
    """A graph estimator with its settings. It travels to workers, so it holds no solver state."""

    @property
    def name(self) -> str: ...

    @property
    def tol(self) -> float: ...

    def top_lambda(self, sample: SampleCovariance, team: _ext.Team) -> float:
        """The smallest lambda that gives the empty graph."""

    def solve(
        self, sample: SampleCovariance, lambdas: np.ndarray, team: _ext.Team, progress: Progress
    ) -> Iterator[Estimate]:
        """Estimates along decreasing lambdas. It raises at the first that has none."""


@dataclass(frozen=True)
class Input:
    """Checked private copies of the caller's data or covariance."""

    data: np.ndarray | None
    cov: np.ndarray | None
    n_samples: int | None
    labels: Labels | None
    preparation: Preparation

    @property
    def p(self) -> int:
        return (self.cov if self.data is None else self.data).shape[1]  # type: ignore[union-attr]

    def sample(self, n_threads: int | None) -> SampleCovariance:
        if self.cov is not None:
            return SampleCovariance.from_matrix(self.cov, self.n_samples, self.labels)
        assert self.data is not None
        with working_team(n_threads, self.p) as team:
            return self.preparation(self.data, self.labels, team)


def check_input(
    data: Any, cov: Any, n_samples: int | None, preparation: Preparation, n_threads: int | None = 1
) -> Input:
    if (data is None) == (cov is None):
        raise ValueError("pass either data (n x p) or cov (p x p), and not both")
    if n_samples is not None:
        n_samples = check_integer("n_samples", n_samples, 2)
    if cov is not None:
        if preparation.transform is not None or preparation.missing != "error":
            raise ValueError("transform and missing apply to data, not to cov")
        matrix, labels = as_covariance(cov, "cov", n_threads)
        return Input(None, matrix, n_samples, labels, preparation)
    matrix, labels = as_data(data, allow_missing=preparation.missing != "error", advice=MISSING_ADVICE)
    if n_samples not in (None, len(matrix)):
        raise ValueError(f"n_samples is {n_samples}, but data has {len(matrix)} rows")
    if len(matrix) > 2 and looks_like_covariance(matrix):
        warn("data is square and symmetric, and is read as samples; pass a covariance matrix as cov=")
    if preparation.missing == "complete":
        matrix = matrix[~np.isnan(matrix).any(axis=1)]
        if len(matrix) < 2:
            raise ValueError(f'data has {len(matrix)} complete rows; try missing="pairwise"')
    return Input(np.array(matrix, order="C"), None, len(matrix), labels, preparation)


@dataclass(frozen=True)
class Grid:
    """The caller's lambdas, or how to space them below the top."""

    lambdas: np.ndarray | None
    n_lambdas: int = 10
    min_ratio: float = 0.1


def check_grid(lambdas: Any, n_lambdas: int = 10, lambda_min_ratio: float = 0.1) -> Grid:
    return Grid(
        None if lambdas is None else check_lambdas("lambdas", lambdas),
        check_integer("n_lambdas", n_lambdas),
        check_number("lambda_min_ratio", lambda_min_ratio, 0, 1, above=True),
    )


@dataclass(frozen=True)
class Problem:
    """Everything that selection needs to score a path, or to fit it again on other rows."""

    input: Input
    sample: SampleCovariance
    method: Method
    n_threads: int | None


def solve_prefix(
    method: Method, sample: SampleCovariance, lambdas: np.ndarray, team: _ext.Team, progress: Progress
) -> tuple[list[Estimate], NoSolutionError | MemoryLimitError | None]:
    """The estimates along decreasing lambdas as far as they go, and what stopped them."""
    estimates = []
    try:
        for estimate in method.solve(sample, lambdas, team, progress):
            estimates.append(estimate)
    except (NoSolutionError, MemoryLimitError) as error:
        return estimates, error.with_traceback(None)  # its frames hold the working memory
    except MemoryError:
        return estimates, MemoryLimitError("memory ran out")
    return estimates, None


def warn_unconverged(estimates: list[Estimate], tol: float) -> None:
    if missed := [estimate for estimate in estimates if not estimate.converged]:
        worst = max(missed, key=lambda estimate: estimate.residual)
        warn(
            f"{len(missed)} of {len(estimates)} fits did not converge: the residual is {worst.residual:.2e} at "
            f"lambda = {worst.lam:.6g}, against tol = {tol:.2e}. Allow more iterations, or loosen the tolerance.",
            ConvergenceWarning,
        )


def fit_path(
    given: Input,
    method: Method,
    grid: Grid,
    n_threads: int | None,
    progress: bool | None,
    sample: SampleCovariance | None = None,
) -> GraphPath:
    """Solves from the largest lambda down, whatever their order."""
    sample = sample or given.sample(n_threads)
    with working_team(n_threads, given.p) as team:
        lambdas = grid.lambdas
        if lambdas is None:
            top = method.top_lambda(sample, team) or TOP_WITHOUT_CORRELATION * (sample.variances.max() or 1)
            lambdas = top * grid.min_ratio ** np.linspace(0, 1, grid.n_lambdas)
        order = np.argsort(-lambdas, kind="stable")
        with Progress(len(lambdas), method.name, progress) as bar:
            solved, error = solve_prefix(method, sample, lambdas[order], team, bar)
    warn_unconverged(solved, method.tol)
    in_given_order = [solved[rank] for rank in np.argsort(order[: len(solved)])]
    path = GraphPath(in_given_order, Problem(given, sample, method, n_threads))
    if error is None:
        return path
    message = f"at lambda = {lambdas[order[len(solved)]]:.6g}, {error}"
    if grid.lambdas is None and solved:
        warn(f"the path ends after {len(solved)} of {len(lambdas)} lambdas: {message}")
        return path
    failure = type(error)(message + (f". The {len(solved)} larger lambdas are in .path" if solved else ""))
    failure.path = path
    raise failure from None
