"""What a path was fitted to, and the loop that fits any method along any lambdas."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from hdglasso import _ext
from hdglasso._arguments import check_integer
from hdglasso._errors import ConvergenceWarning, MemoryLimitError, NoSolutionError, warn
from hdglasso._estimate import Estimate
from hdglasso._grids import Grid
from hdglasso._missing import describe_rare_pairs
from hdglasso._path import GraphPath
from hdglasso._preparation import MISSING_ADVICE, Preparation
from hdglasso._progress import Progress
from hdglasso._resources import working_team
from hdglasso._sample import SampleCovariance
from hdglasso._tables import Labels, as_covariance, as_data, looks_like_covariance


class Method(Protocol):
    """A graph estimator with its settings. It travels to workers, so it holds no solver state."""

    @property
    def name(self) -> str: ...

    @property
    def tol(self) -> float: ...

    def top_lambda(self, sample: SampleCovariance, team: _ext.Team) -> float:
        """The smallest lambda that gives the empty graph."""

    def pair_weights(self, sample: SampleCovariance) -> np.ndarray | None:
        """What multiplies each pair's penalty; None for all ones."""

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
    kept: np.ndarray | None = None  # which of the caller's rows `data` holds, if some were dropped

    @property
    def p(self) -> int:
        return (self.cov if self.data is None else self.data).shape[1]  # type: ignore[union-attr]

    def sample(self, n_threads: int | None) -> SampleCovariance:
        if self.cov is not None:
            return SampleCovariance.from_matrix(self.cov, self.n_samples, self.labels)
        assert self.data is not None
        with working_team(n_threads, self.p) as team:
            return self.preparation(self.data, self.labels, team)


def complete_rows(matrix: np.ndarray, advice: str) -> tuple[np.ndarray, np.ndarray | None]:
    """The rows without gaps, and which they are unless they are all."""
    kept = ~np.isnan(matrix).any(axis=1)
    if kept.sum() < 2:
        raise ValueError(f"data has {kept.sum()} complete rows{advice}")
    if kept.mean() < 0.5:
        warn(f"only {kept.sum():,} of the {len(kept):,} rows are complete, and the rest are dropped{advice}")
    return (matrix, None) if kept.all() else (matrix[kept], kept)


def check_input(
    data: Any,
    cov: Any,
    n_samples: int | None,
    preparation: Preparation,
    n_threads: int | None = 1,
    advice: str = MISSING_ADVICE,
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
    matrix, labels = as_data(data, allow_missing=preparation.missing != "error", advice=advice)
    if n_samples not in (None, len(matrix)):
        raise ValueError(f"n_samples is {n_samples}, but data has {len(matrix)} rows")
    if len(matrix) > 2 and looks_like_covariance(matrix):
        warn("data is square and symmetric, and is read as samples; pass a covariance matrix as cov=")
    kept = None
    if preparation.missing == "complete":
        matrix, kept = complete_rows(matrix, '; missing="pairwise" uses every row')
    return Input(np.array(matrix, order="C"), None, len(matrix), labels, preparation, kept)


@dataclass(frozen=True)
class Problem:
    """Everything that selection needs to score a path, or to fit it again on other rows."""

    input: Input
    sample: SampleCovariance
    method: Method
    n_threads: int | None
    grid: Grid
    cut_short: str | None = None  # why the path has no smaller lambdas, if one failed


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


def describe_shortfall(worst: Estimate, tol: float) -> str:
    """More iterations help only a fit that used them all."""
    if worst._out_of_iterations:
        advice = "Allow more iterations"
    elif math.isfinite(worst.residual):
        factor = 10 ** math.ceil(math.log10(worst.residual) - math.log10(tol) + 0.5)
        advice = f"Rounding stops it there: use larger lambdas, or a tolerance {factor:g} times as loose"
    else:
        advice = "The problem is too close to singular: use larger lambdas"
    return f"the residual is {worst.residual:.2e} at lambda = {worst.lam:.6g}, against tol = {tol:.2e}. {advice}."


def worst_unconverged(estimates: Iterable[Estimate]) -> Estimate | None:
    return max((fit for fit in estimates if not fit.converged), key=lambda fit: fit.residual, default=None)


def warn_unconverged(estimates: Sequence[Estimate], tol: float) -> None:
    if worst := worst_unconverged(estimates):
        count = sum(not estimate.converged for estimate in estimates)
        warn(f"{count} of {len(estimates)} fits did not converge: {describe_shortfall(worst, tol)}", ConvergenceWarning)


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
            lambdas = grid.below(method.top_lambda(sample, team), sample, team)
        order = np.argsort(-lambdas, kind="stable")
        with Progress(len(lambdas), method.name, progress) as bar:
            solved, error = solve_prefix(method, sample, lambdas[order], team, bar)
    if sample.rarity is not None and lambdas.any():
        warn(describe_rare_pairs(sample.rarity, sample.labels))
    warn_unconverged(solved, method.tol)
    in_given_order = [solved[rank] for rank in np.argsort(order[: len(solved)])]
    problem = Problem(given, sample, method, n_threads, grid)
    if error is None:
        return GraphPath(in_given_order, problem)
    message = f"at lambda = {lambdas[order[len(solved)]]:.6g}, {error}"
    path = GraphPath(in_given_order, replace(problem, cut_short=message))
    if grid.lambdas is None and any(estimate.n_edges for estimate in solved):
        warn(f"the path ends after {len(solved)} of {len(lambdas)} lambdas: {message}")
        return path
    failure = type(error)(message + (f". The {len(solved)} larger lambdas are in .path" if solved else ""))
    failure.path = path
    raise failure from None
