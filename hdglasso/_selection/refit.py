"""Fits a path's method again, on other rows of its data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from hdglasso._base.errors import ConvergenceWarning, warn
from hdglasso._base.parallel import count_jobs, run_tasks
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._data.input import Input
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import describe_shortfall, solve_prefix, worst_unconverged
from hdglasso._paths.grids import Grid
from hdglasso._paths.method import Method
from hdglasso._paths.path import GraphPath, Problem

T = TypeVar("T")


def fit_resample(
    given: Input, method: Method, grid: Grid, lambdas: np.ndarray | None, n_threads: int | None, sample: Any = None
) -> GraphPath:
    """Quietly, as far as it has solutions: along these decreasing lambdas, or else along its own grid."""
    with working_team(n_threads, given.p) as team:
        sample = sample or method.prepare(given, team, strict=False)
        lambdas = grid.lambdas_for(method, sample, team) if lambdas is None else lambdas
        estimates, error = solve_prefix(method, sample, lambdas, team, Progress(0, "", False))
    if error is not None and (not estimates or isinstance(error, MemoryError)):  # no evidence against a lambda
        raise type(error)(f"a resample has no fit at lambda = {lambdas[len(estimates)]:.6g}: {error}")
    return GraphPath(estimates, Problem(given, sample, method, n_threads, grid, None if error is None else str(error)))


def jobs_and_threads(problem: Problem, n_jobs: int | None) -> tuple[int, int | None]:
    """How many resamples to fit at a time, and the threads of each."""
    sample = problem.sample
    jobs = count_jobs(n_jobs, 40 * sample.p * (sample.p if sample.matrix is not None else 1000))
    return jobs, problem.n_threads if jobs == 1 else 1


@dataclass(frozen=True)
class Refitter:
    """All that a worker needs. Its lambdas decrease."""

    input: Input
    method: Method
    lambdas: np.ndarray
    n_threads: int | None
    grid: Grid
    rows_of: Callable[[Any], np.ndarray]
    summarize: Callable[[Input, GraphPath, Any], Any]

    def __call__(self, task: Any) -> tuple[Any, int, Estimate | None]:
        """The summary of the path on the task's rows, how far that path has solutions, and its worst shortfall."""
        path = fit_resample(self.input.take(self.rows_of(task)), self.method, self.grid, self.lambdas, self.n_threads)
        return self.summarize(self.input, path, task), len(path), worst_unconverged(path)


def warn_of_no_fit(title: str, lam: float) -> None:
    warn(f"{title}: some resamples have no fit at lambda = {lam:.6g} and below")


def refit_each(
    problem: Problem,
    lambdas: np.ndarray,
    tasks: Sequence[Any],
    rows_of: Callable[[Any], np.ndarray],
    summarize: Callable[[Input, GraphPath, Any], T],
    title: str,
    n_jobs: int | None,
    progress: bool | None,
) -> Iterator[T]:
    """A summary of the path on each task's rows, made where it is fitted. Warns once, at the end."""
    (jobs, threads), lambdas = jobs_and_threads(problem, n_jobs), -np.sort(-lambdas)
    shortest, worst = len(lambdas), None
    refitter = Refitter(problem.input, problem.method, lambdas, threads, problem.grid, rows_of, summarize)
    for summary, solved, missed in run_tasks(refitter, tasks, jobs, title, progress):
        shortest, worst = min(shortest, solved), worst_unconverged(filter(None, (worst, missed)))
        yield summary
    if shortest < len(lambdas):
        warn_of_no_fit(title, lambdas[shortest])
    if worst:
        warn(f"{title}: some fits did not converge: {describe_shortfall(worst)}", ConvergenceWarning)
