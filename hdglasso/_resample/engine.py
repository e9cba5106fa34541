"""Fits a path's method again on the rows that a plan draws, through joblib.

Cross-validation, StARS, the bootstrap, case dropping and permutations differ only in their `Plan`, and in the work that
they do with each `Resample`. That work runs where the resample is fitted, so that only its summary travels back.

A plan has repetitions, each of which is one task. A repetition has one draw of rows, or in a permutation one for each
group. `Resampler.along` takes only plans with one, and keeps a `Checkpoint` of each if the method `resumes`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hdglasso._base.errors import ConvergenceWarning, warn
from hdglasso._base.parallel import count_jobs, run_tasks
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._data.input import Input
from hdglasso._data.rows import DenseRows, Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.series import Series
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import describe_shortfall, solve_prefix, worst_unconverged
from hdglasso._paths.grids import Grid
from hdglasso._paths.method import Method, Run
from hdglasso._paths.path import GraphPath
from hdglasso._paths.problem import Problem
from hdglasso._resample.plans import Draw, Plan

T = TypeVar("T")

BYTES_PER_ENTRY = 40  # a fit's peak memory for each entry of the covariance S; it limits the fits that run at once
ENTRIES_PER_VARIABLE = 1000  # what a fit holds where S is not stored as a matrix
# A resample's S is kept for its next lambdas within these limits. A larger one costs far less than its fits.
MOST_KEPT_VARIABLES = 400
MOST_KEPT_VALUES = 2**23  # of S and its rows, over all the resamples


def fit_quietly(
    given: Input,
    method: Method,
    grid: Grid,
    lambdas: np.ndarray | None,
    n_threads: int | None,
    *,
    sample: SampleCovariance | None = None,
    after: Estimate | None = None,
) -> GraphPath:
    """A path without warnings, as far as it has solutions: along these decreasing lambdas, or else its own grid."""
    with working_team(n_threads, given.p) as team:
        sample = sample or method.prepare(given, team, strict=False)
        if lambdas is None:
            lambdas = grid.lambdas_for(method, sample, team)
        if not len(lambdas):
            return GraphPath([], Problem(input=given, sample=sample, method=method, grid=grid, n_threads=n_threads))
        estimates, error = solve_prefix(method, sample, lambdas, Run(team, Progress(0, "", False), after))
    if error is not None and (not estimates or isinstance(error, MemoryError)):  # a lack of memory must not end a path
        raise type(error)(f"a resample has no fit at lambda = {lambdas[len(estimates)]:.6g}: {error}")
    cut_short = None if error is None else str(error)
    problem = Problem(input=given, sample=sample, method=method, grid=grid, n_threads=n_threads, cut_short=cut_short)
    return GraphPath(estimates, problem)


@dataclass(frozen=True)
class Setup:
    """What every resample has in common."""

    whole: Rows
    method: Method
    grid: Grid
    n_threads: int | None
    series: Series | None = None  # of the full data, for work that chooses a graph in each resample


@dataclass(frozen=True)
class Checkpoint:
    """Where a resample's path stopped."""

    last: Estimate
    sample: SampleCovariance | None = None

    def __reduce__(self) -> Any:
        return Checkpoint, (self.last,)  # another process makes S again sooner than it could be sent


class Resample:
    """One draw of rows, as its worker sees it."""

    def __init__(self, setup: Setup, draw: Draw, checkpoint: Checkpoint | None) -> None:
        self.setup = setup
        self.draw = draw
        self.checkpoint = checkpoint
        self.worst: Estimate | None = None  # the worst of its fits that did not converge

    def held_out(self) -> Rows:
        assert self.draw.held_out is not None
        return self.setup.whole.take(self.draw.held_out)

    def fit(self, lambdas: np.ndarray | None) -> GraphPath:
        """Its path, which goes on from the checkpoint if these lambdas lie below that."""
        setup = self.setup
        after = sample = None
        if self.checkpoint is not None and lambdas is not None and lambdas[0] < self.checkpoint.last.lam:
            after = self.checkpoint.last
            sample = self.checkpoint.sample
        given = setup.whole.take(self.draw.rows + self.draw.offset)
        if setup.series is not None:
            given = given.with_series(setup.series)
        path = fit_quietly(given, setup.method, setup.grid, lambdas, setup.n_threads, sample=sample, after=after)
        self.note_convergence(path)
        return path

    def note_convergence(self, estimates: Iterable[Estimate]) -> None:
        self.worst = worst_unconverged([*estimates, self.worst] if self.worst else estimates)


class _Repetition(NamedTuple):
    """What comes back from a worker, with a result and a checkpoint for each draw."""

    results: list[Any]
    checkpoints: list[Checkpoint | None]
    worst: list[Estimate]


def _repeat(setup: Setup, plan: Plan, work: Callable[[Resample], Any], task: tuple[int, Any]) -> _Repetition:
    number, checkpoints = task
    draws = plan.draws(number)
    resamples = [Resample(setup, draw, checkpoints[k] if checkpoints else None) for k, draw in enumerate(draws)]
    results = [work(resample) for resample in resamples]
    worst = [resample.worst for resample in resamples if resample.worst is not None]
    return _Repetition(results, [resample.checkpoint for resample in resamples], worst)


def _checkpoint_of(path: GraphPath, most_values: float) -> Checkpoint:
    given = path.input
    is_small = given.p <= MOST_KEPT_VARIABLES and given.p * (given.p + given.n_samples) <= most_values
    keeps_sample = is_small and isinstance(given, DenseRows)  # other rows learn more than S while they make it
    last = replace(path[-1])  # a copy, without the graph and the matrices that it has cached
    return Checkpoint(last, path.sample if keeps_sample else None)


def _fit_and_summarize(
    lambdas: np.ndarray, summarize: Callable[[GraphPath, Resample], T], most_kept_values: float, resample: Resample
) -> tuple[T, int]:
    path = resample.fit(lambdas)
    if path.estimator.resumes:
        resample.checkpoint = _checkpoint_of(path, most_kept_values)
    return summarize(path, resample), len(path)


def warn_of_no_fit(title: str, lam: float) -> None:
    warn(f"{title}: some resamples have no fit at lambda = {lam:.6g} and below")


class Resampler:
    """Does some work on every draw of a plan. `title` names the progress bar and the warnings."""

    def __init__(
        self,
        problem: Problem,
        plan: Plan,
        title: str,
        n_jobs: int | None,
        progress: bool | None,
        series: Series | None = None,
    ) -> None:
        p = problem.sample.p
        entries = p * (ENTRIES_PER_VARIABLE if problem.sample.screen.matrix is None else p)
        self._n_jobs = count_jobs(n_jobs, BYTES_PER_ENTRY * entries)
        assert isinstance(problem.input, Rows)
        n_threads = problem.n_threads if self._n_jobs == 1 else 1
        self._setup = Setup(problem.input, problem.method, problem.grid, n_threads, series)
        self._plan = plan
        self._title = title
        self._progress = progress
        self._checkpoints: dict[int, list[Checkpoint | None]] = {}

    def run(self, work: Callable[[Resample], T]) -> Iterator[list[T]]:
        """For each repetition in order, the result of each of its draws. It warns of convergence once, at the end."""
        tasks = [(number, self._checkpoints.get(number)) for number in range(len(self._plan))]
        repeat = partial(_repeat, self._setup, self._plan, work)
        worst = None
        for number, repetition in enumerate(run_tasks(repeat, tasks, self._n_jobs, self._title, self._progress)):
            self._checkpoints[number] = repetition.checkpoints
            worst = worst_unconverged([worst, *repetition.worst] if worst else repetition.worst)
            yield repetition.results
        if worst is not None:
            warn(f"{self._title}: some fits did not converge: {describe_shortfall(worst)}", ConvergenceWarning)

    def along(self, lambdas: np.ndarray, summarize: Callable[[GraphPath, Resample], T]) -> Iterator[T]:
        """A summary of each resample's path along decreasing lambdas, which goes on from where the last call left it.

        A path ends early where its resample has no fit, and that gets a warning.
        """
        shortest = len(lambdas)
        work = partial(_fit_and_summarize, lambdas, summarize, MOST_KEPT_VALUES / len(self._plan))
        for ((summary, length),) in self.run(work):
            shortest = min(shortest, length)
            yield summary
        if shortest < len(lambdas):
            warn_of_no_fit(self._title, lambdas[shortest])
