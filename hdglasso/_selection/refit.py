"""Fits a path's method again, on other rows of its data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from hdglasso._errors import ConvergenceWarning, warn
from hdglasso._estimate import Estimate
from hdglasso._parallel import count_jobs, run_tasks
from hdglasso._path import GraphPath
from hdglasso._problem import Input, Method, Problem, solve_prefix
from hdglasso._progress import Progress
from hdglasso._resources import working_team
from hdglasso._selection.result import decreasing_order

T = TypeVar("T")


def data_of(path: GraphPath, purpose: str) -> np.ndarray:
    data = path._problem.input.data
    if data is None:
        raise ValueError(f"{purpose} needs the samples, but this path was fitted to a covariance matrix")
    return data


@dataclass(frozen=True)
class Refitter:
    """All that a worker needs. Its lambdas decrease."""

    input: Input
    method: Method
    lambdas: np.ndarray
    n_threads: int | None

    @property
    def data(self) -> np.ndarray:
        assert self.input.data is not None
        return self.input.data

    def fit(self, rows: np.ndarray) -> GraphPath:
        """The path on these rows, as far as it has solutions."""
        given = replace(self.input, data=self.data[rows], n_samples=len(rows))
        assert given.data is not None
        with working_team(self.n_threads, given.p) as team:
            sample = given.preparation(given.data, given.labels, team, strict=False)
            estimates, error = solve_prefix(self.method, sample, self.lambdas, team, Progress(0, "", False))
        if error is not None and not estimates:
            raise type(error)(f"a resample has no fit even at lambda = {self.lambdas[0]:.6g}: {error}")
        return GraphPath(estimates, Problem(given, sample, self.method, self.n_threads))


def _fit_and_summarize(
    refitter: Refitter, rows_of: Callable[[Any], np.ndarray], summarize: Callable[..., T], task: Any
) -> tuple[T, int, float]:
    path = refitter.fit(rows_of(task))
    missed: list[Estimate] = [estimate for estimate in path if not estimate.converged]
    return (summarize(refitter, path, task), len(path), max((estimate.residual for estimate in missed), default=0.0))


def refit_each(
    path: GraphPath,
    tasks: Sequence[Any],
    rows_of: Callable[[Any], np.ndarray],
    summarize: Callable[[Refitter, GraphPath, Any], T],
    title: str,
    n_jobs: int | None,
    progress: bool | None,
) -> Iterator[T]:
    """A summary of the path on each task's rows, made where it is fitted. Warns once, at the end."""
    problem, sample = path._problem, path._problem.sample
    jobs = count_jobs(n_jobs, 40 * sample.p * (sample.p if sample.matrix is not None else 1000))
    refitter = Refitter(problem.input, problem.method, -np.sort(-path.lambdas), problem.n_threads if jobs == 1 else 1)
    shortest, worst = len(path), 0.0
    for summary, solved, residual in run_tasks(
        partial(_fit_and_summarize, refitter, rows_of, summarize), tasks, jobs, title, progress
    ):
        shortest, worst = min(shortest, solved), max(worst, residual)
        yield summary
    if shortest < len(path):
        warn(f"{title}: some resamples have no fit at lambda = {refitter.lambdas[shortest]:.6g} and below")
    if worst:
        warn(
            f"{title}: some fits did not converge; the residual is {worst:.2e}, against tol = {problem.method.tol:.2e}",
            ConvergenceWarning,
        )


def in_path_order(path: GraphPath, by_decreasing_lambda: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return by_decreasing_lambda[..., np.argsort(decreasing_order(path))]
