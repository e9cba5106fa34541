"""Fits a path's method again, on other rows of its data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from hdglasso._errors import ConvergenceWarning, warn
from hdglasso._estimate import Estimate
from hdglasso._frames import as_pandas
from hdglasso._grids import Grid
from hdglasso._parallel import count_jobs, run_tasks
from hdglasso._path import GraphPath
from hdglasso._problem import Input, Method, Problem, describe_shortfall, solve_prefix, worst_unconverged
from hdglasso._progress import Progress
from hdglasso._resources import working_team
from hdglasso._selection.result import decreasing_order

T = TypeVar("T")


def data_of(path: GraphPath, purpose: str) -> np.ndarray:
    data = path._problem.input.data
    if data is None:
        raise ValueError(f"{purpose} needs the samples, but this path was fitted to a covariance matrix")
    return data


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

    @property
    def data(self) -> np.ndarray:
        assert self.input.data is not None
        return self.input.data

    def fit(self, rows: np.ndarray) -> GraphPath:
        """The path on these rows, as far as it has solutions."""
        given = replace(self.input, data=self.data[rows], n_samples=len(rows), kept=None)
        assert given.data is not None
        with working_team(self.n_threads, given.p) as team:
            sample = given.preparation(given.data, given.labels, team, strict=False)
            estimates, error = solve_prefix(self.method, sample, self.lambdas, team, Progress(0, "", False))
        if error is not None and (not estimates or isinstance(error, MemoryError)):  # no evidence against a lambda
            raise type(error)(f"a resample has no fit at lambda = {self.lambdas[len(estimates)]:.6g}: {error}")
        return GraphPath(
            estimates,
            Problem(given, sample, self.method, self.n_threads, self.grid, None if error is None else str(error)),
        )


def _fit_and_summarize(
    refitter: Refitter, rows_of: Callable[[Any], np.ndarray], summarize: Callable[..., T], task: Any
) -> tuple[T, int, Estimate | None]:
    path = refitter.fit(rows_of(task))
    return summarize(refitter, path, task), len(path), worst_unconverged(path)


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
    threads = problem.n_threads if jobs == 1 else 1
    refitter = Refitter(problem.input, problem.method, -np.sort(-path.lambdas), threads, problem.grid)
    shortest, worst = len(path), None
    for summary, solved, missed in run_tasks(
        partial(_fit_and_summarize, refitter, rows_of, summarize), tasks, jobs, title, progress
    ):
        shortest, worst = min(shortest, solved), worst_unconverged(filter(None, (worst, missed)))
        yield summary
    if shortest < len(path):
        warn(f"{title}: some resamples have no fit at lambda = {refitter.lambdas[shortest]:.6g} and below")
    if worst:
        warn(
            f"{title}: some fits did not converge: {describe_shortfall(worst, problem.method.tol)}", ConvergenceWarning
        )


def in_path_order(path: GraphPath, by_decreasing_lambda: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return by_decreasing_lambda[..., np.argsort(decreasing_order(path))]
