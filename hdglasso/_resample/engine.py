"""Fits a path's method again on the rows that a plan draws, through joblib.

Cross-validation, StARS, the bootstrap, case dropping and permutations differ only in their `Plan`, and in the work that
they do with each `Resample`. That work runs where the resample is fitted, so that only its summary travels back.

A plan has repetitions. Each has one draw of rows, or in a permutation one for each group. `Resampler.along` takes only
plans with one, and keeps a `Checkpoint` of each if the method `resumes`.

A task is one repetition, unless the work can also be done on a `Stack`. It is then several, whose results do not depend
on which share a task.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hdglasso._base.errors import ConvergenceWarning, warn
from hdglasso._base.parallel import count_jobs, run_tasks
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._data.input import Input
from hdglasso._data.redrawing import Redrawing, redrawing_of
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
from hdglasso._resample.stacks import Drawn, Stack, samples_of

T = TypeVar("T")
StackWork = Callable[[Stack], dict[int, T]]  # the results by position, but for any that must be fitted by themselves

BYTES_PER_ENTRY = 40  # a fit's peak memory for each entry of the covariance S; it limits the fits that run at once
ENTRIES_PER_VARIABLE = 1000  # what a fit holds where S is not stored as a matrix
# A resample's S is kept for its next lambdas within these limits. A larger one costs far less than its fits.
MOST_KEPT_VARIABLES = 400
MOST_KEPT_VALUES = 2**23  # of S and its rows, over all the resamples
# A task's repetitions, where they are stacked.
MOST_STACKED = 32
FEWEST_STACKED = 10  # unless that would leave a job without any
MOST_STACKED_VALUES = 2**20  # of their rows' numbers, or of their paths' weights
MOST_STACKED_WORK = 2**27  # lambdas times p^3, which take about 0.1 s; Ctrl-C does not stop a task on another thread
TASKS_PER_JOB = 8  # so that no job is idle for long at the end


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


@dataclass(frozen=True)
class _Stacking:
    problem: Problem
    redrawing: Redrawing | None
    work: StackWork[Any]
    kept: dict[range, list[Drawn]] | None  # for the next lambdas, by task; another process fills only its own copy

    def results(self, numbers: range, draws: list[Draw]) -> dict[int, Any]:
        kept = {} if self.kept is None else self.kept
        with working_team(1, self.problem.sample.p) as team:
            if numbers not in kept:
                kept[numbers] = samples_of(self.problem, self.redrawing, draws, team)
            stack = Stack.of(self.problem, draws, kept[numbers], team)
            return self.work(stack) if len(stack) else {}


def _repeat(
    setup: Setup, plan: Plan, work: Callable[[Resample], Any], stacking: _Stacking | None, task: dict[int, Any]
) -> list[_Repetition]:
    """The task has the checkpoints of each of its repetitions, by number."""
    draws = {number: plan.draws(number) for number in task}
    stacked = {}
    if stacking is not None:
        stacked = stacking.results(range(min(task), max(task) + 1), [draw for own in draws.values() for draw in own])
    repetitions = []
    first = 0
    for number, checkpoints in task.items():
        resamples = [Resample(setup, draw, checkpoints and checkpoints[k]) for k, draw in enumerate(draws[number])]
        results = [stacked[k] if k in stacked else work(resample) for k, resample in enumerate(resamples, first)]
        worst = [resample.worst for resample in resamples if resample.worst is not None]
        repetitions.append(_Repetition(results, [resample.checkpoint for resample in resamples], worst))
        first += len(resamples)
    return repetitions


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


def _survey_and_summarize(
    lambdas: np.ndarray, summarize: Callable[[Stack, np.ndarray], dict[int, T]], stack: Stack
) -> dict[int, tuple[T, int]]:
    return {position: (summary, len(lambdas)) for position, summary in summarize(stack, lambdas).items()}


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
        self._kept: dict[range, list[Drawn]] = {}
        self._kept_height = 0
        self._problem = problem if series is None else replace(problem, input=problem.input.with_series(series))

    @cached_property
    def _can_stack(self) -> bool:
        problem = self._problem
        if problem.sample.rarity is not None:
            return False
        with working_team(1, problem.sample.p) as team:
            return problem.method.surveyor(problem.sample.p, team) is not None

    @cached_property
    def _redrawing(self) -> Redrawing | None:
        return redrawing_of(self._setup.whole, self._problem.sample)

    @cached_property
    def _values_of_each(self) -> int:
        """That a stacked resample holds, at most."""
        whole = self._setup.whole
        return whole.p**2 + whole.n_samples * (whole.p if self._redrawing is None else 1)

    def _stack_height(self, n_lambdas: int) -> int:
        by_memory = MOST_STACKED_VALUES // (self._values_of_each + n_lambdas * self._setup.whole.p**2 // 2)
        by_time = MOST_STACKED_WORK // (max(self._setup.grid.size, 1) * self._setup.whole.p**3)
        each = math.ceil(len(self._plan) / abs(self._n_jobs))
        by_jobs = max(each // TASKS_PER_JOB, min(each, FEWEST_STACKED))
        return max(min(MOST_STACKED, by_memory, by_time, by_jobs), 1)

    def _repetitions(
        self, work: Callable[[Resample], Any], on_stack: StackWork[Any] | None, n_lambdas: int | None
    ) -> Iterator[_Repetition]:
        stacking = None
        height = 1
        if on_stack is not None and self._can_stack:
            keeps = n_lambdas is not None and len(self._plan) * self._values_of_each <= MOST_KEPT_VALUES
            stacking = _Stacking(self._problem, self._redrawing, on_stack, self._kept if keeps else None)
            height = self._stack_height(n_lambdas or 1)
            if height != self._kept_height:
                self._kept.clear()
            self._kept_height = height
        numbers = range(len(self._plan))
        tasks = [{k: self._checkpoints.get(k) for k in numbers[first : first + height]} for first in numbers[::height]]
        repeat = partial(_repeat, self._setup, self._plan, work, stacking)
        for repetitions in run_tasks(repeat, tasks, self._n_jobs, self._title, self._progress, size_of=len):
            yield from repetitions

    def run(
        self, work: Callable[[Resample], T], on_stack: StackWork[T] | None = None, n_lambdas: int | None = None
    ) -> Iterator[list[T]]:
        """For each repetition in order, the result of each of its draws. It warns of convergence once, at the end.

        `on_stack` does the same work more quickly. `n_lambdas` is given if it goes along so many, and may go on later.
        """
        worst = None
        for number, repetition in enumerate(self._repetitions(work, on_stack, n_lambdas)):
            self._checkpoints[number] = repetition.checkpoints
            if repetition.worst:
                worst = worst_unconverged([worst, *repetition.worst] if worst else repetition.worst)
            yield repetition.results
        if worst is not None:
            warn(f"{self._title}: some fits did not converge: {describe_shortfall(worst)}", ConvergenceWarning)

    def along(
        self,
        lambdas: np.ndarray,
        summarize: Callable[[GraphPath, Resample], T],
        summarize_stack: Callable[[Stack, np.ndarray], dict[int, T]],
    ) -> Iterator[T]:
        """A summary of each resample's path along decreasing lambdas, which goes on from where the last call left it.

        A path ends early where its resample has no fit, and that gets a warning.
        """
        shortest = len(lambdas)
        work = partial(_fit_and_summarize, lambdas, summarize, MOST_KEPT_VALUES / len(self._plan))
        on_stack = partial(_survey_and_summarize, lambdas, summarize_stack)
        for ((summary, length),) in self.run(work, on_stack, len(lambdas)):
            shortest = min(shortest, length)
            yield summary
        if shortest < len(lambdas):
            warn_of_no_fit(self._title, lambdas[shortest])
