"""Fits a path's method again, on other rows of its data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from hdglasso._base.errors import ConvergenceWarning, warn
from hdglasso._base.parallel import count_jobs, run_tasks
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._data.frames import as_pandas
from hdglasso._data.input import Input
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import describe_shortfall, solve_prefix, worst_unconverged
from hdglasso._paths.grids import Grid
from hdglasso._paths.method import Method
from hdglasso._paths.path import GraphPath, Problem

T = TypeVar("T")


def groups_of_rows(groups: Any, given: Input) -> np.ndarray:
    """A group for each row of the path. `groups` may also cover the incomplete rows that were dropped."""
    import pandas as pd

    groups = np.asarray(as_pandas(groups))
    if given.kept is not None and len(groups) == len(given.kept):
        groups = groups[given.kept]
    if groups.shape != (given.n_samples,):
        raise ValueError(f"groups has {groups.size} entries, but the path was fitted to {given.n_samples} rows")
    if (unknown := np.flatnonzero(pd.isna(groups))).size:
        raise ValueError(f"groups has missing values (NaN), the first in row {unknown[0]}")
    return groups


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
        given = self.input.take(self.rows_of(task))
        with working_team(self.n_threads, given.p) as team:
            sample = self.method.prepare(given, team, strict=False)
            estimates, error = solve_prefix(self.method, sample, self.lambdas, team, Progress(0, "", False))
        if error is not None and (not estimates or isinstance(error, MemoryError)):  # no evidence against a lambda
            raise type(error)(f"a resample has no fit at lambda = {self.lambdas[len(estimates)]:.6g}: {error}")
        problem = Problem(given, sample, self.method, self.n_threads, self.grid, None if error is None else str(error))
        return (
            self.summarize(self.input, GraphPath(estimates, problem), task),
            len(estimates),
            worst_unconverged(estimates),
        )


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
    sample, lambdas = problem.sample, -np.sort(-lambdas)
    jobs = count_jobs(n_jobs, 40 * sample.p * (sample.p if sample.matrix is not None else 1000))
    threads, shortest, worst = problem.n_threads if jobs == 1 else 1, len(lambdas), None
    refitter = Refitter(problem.input, problem.method, lambdas, threads, problem.grid, rows_of, summarize)
    for summary, solved, missed in run_tasks(refitter, tasks, jobs, title, progress):
        shortest, worst = min(shortest, solved), worst_unconverged(filter(None, (worst, missed)))
        yield summary
    if shortest < len(lambdas):
        warn_of_no_fit(title, lambdas[shortest])
    if worst:
        warn(f"{title}: some fits did not converge: {describe_shortfall(worst)}", ConvergenceWarning)
