"""A whole estimate, from the rows to the chosen graph, repeated on other rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hdglasso._analysis.networks import Edges, edges_of
from hdglasso._base.arguments import check_flag
from hdglasso._base.errors import ConvergenceWarning, NoSolutionError, option, warn
from hdglasso._base.parallel import run_tasks
from hdglasso._data.groups import FEWEST_ROWS
from hdglasso._data.input import Input
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import describe_shortfall, fit_path, worst_unconverged
from hdglasso._paths.grids import Grid
from hdglasso._paths.method import Method
from hdglasso._paths.path import GraphPath, Problem
from hdglasso._selection.choose import check_path, check_selection, choose, options_of, refitted, select
from hdglasso._selection.cross_validation import N_FOLDS, make_folds
from hdglasso._selection.refit import fit_resample, jobs_and_threads
from hdglasso._selection.subjects import Subjects

SHARE_AT_AN_END = 0.025  # more choices at an end of the path would show in a 95% interval


class Outcome(NamedTuple):
    edges: Edges = (np.empty(0, np.int64), np.empty(0))
    at_end: bool = False
    unconverged: Estimate | None = None
    failure: str | None = None


@dataclass(frozen=True)
class Procedure:
    """All that a worker needs. Without a criterion, the grid has one lambda."""

    input: Input
    method: Method
    grid: Grid
    n_threads: int | None
    criterion: str | None
    options: dict[str, Any]
    refit: bool
    subjects: Subjects

    def _options_on(self, rows: np.ndarray) -> dict[str, Any]:
        if self.criterion == "cv":  # each copy of a row goes where the row went, so that none is on both sides
            folds = ([np.flatnonzero(np.isin(rows, part)) for part in fold] for fold in self.options["cv"])
            return self.options | {"cv": [(train, test) for train, test in folds if len(train) > 1 and len(test)]}
        if self.criterion == "stars" and self.subjects.of_row is not None:
            return self.options | {"groups": self.subjects.of_row[rows]}
        return self.options

    def chosen_from(self, path: GraphPath, rows: np.ndarray, seed: Any, n_jobs: int | None, progress: Any) -> Estimate:
        """With the warnings of `select`."""
        if self.criterion is None:
            return path[0]
        common = {"seed": seed, "n_jobs": n_jobs, "progress": progress, "refit": self.refit}
        return select(path, self.criterion, **common, **self._options_on(rows)).best

    def path_on(self, rows: np.ndarray, progress: bool | None) -> GraphPath:
        """With the checks of a first fit."""
        return fit_path(self.input.take(rows), self.method, self.grid, self.n_threads, progress)

    def __call__(self, rows: np.ndarray, seed: int) -> Outcome:
        try:
            path = fit_resample(self.input.take(rows), self.method, self.grid, self.grid.lambdas, self.n_threads)
            if self.criterion is None:
                return Outcome(edges_of(path[0]), False, worst_unconverged(path))
            selection = choose(path, self.criterion, seed + 1, 1, False, self._options_on(rows))
            best = (refitted(selection) if self.refit else selection).best
        except NoSolutionError as error:
            return Outcome(failure=str(error))
        return Outcome(edges_of(best), selection._at_end is not None, worst_unconverged([*selection.path, best]))


def procedure_of(
    path: GraphPath, criterion: str | None, options: dict[str, Any], groups: Any, rng: np.random.Generator, caller: str
) -> Procedure:
    check_path(path)
    problem, options = path.problem, dict(options)
    if problem.input.cov is not None:
        raise ValueError(f"{caller} needs the samples, but this path was fitted to a covariance matrix")
    subjects, refit = Subjects(groups, problem.input), check_flag("refit", options.pop("refit", False))
    if subjects.count < FEWEST_ROWS:
        raise ValueError(f"{caller} needs at least {FEWEST_ROWS} {subjects.noun}, but there are {subjects.count}")
    if criterion is None and (len(path) > 1 or options or refit):
        raise ValueError(f"without a {option('criterion')}, the path must have one lambda, and no option applies")
    if criterion is not None:
        check_selection(path, criterion, refit)
        options_of(criterion, *options.keys() - problem.method.second_penalties)
    if criterion == "cv":
        options["cv"] = make_folds(options.get("cv", N_FOLDS), path, groups, rng)
    grid = problem.grid
    if grid.lambdas is not None or criterion is None:
        grid = Grid(-np.sort(-path.lambdas))
    return Procedure(problem.input, problem.method, grid, problem.n_threads, criterion, options, refit, subjects)


def _outcomes(procedure: Procedure, samples_of: Callable[[Any], Sequence[np.ndarray]], task: Any) -> list[Outcome]:
    return [procedure(rows, task[0]) for rows in samples_of(task)]


def repeat(
    procedure: Procedure,
    problem: Problem,
    tasks: Sequence[tuple[Any, ...]],
    samples_of: Callable[[Any], Sequence[np.ndarray]],
    title: str,
    n_jobs: int | None,
    progress: bool | None,
) -> list[list[Edges] | None]:
    """For each task, which begins with its seed, the graph of each of its samples; None if one has no fit."""
    jobs, threads = jobs_and_threads(problem, n_jobs)
    work = partial(_outcomes, replace(procedure, n_threads=threads), samples_of)
    results = list(run_tasks(work, tasks, jobs, title, progress))
    outcomes = [outcome for some in results for outcome in some]
    graphs = [None if any(each.failure for each in some) else [each.edges for each in some] for some in results]
    if cause := next((outcome.failure for outcome in outcomes if outcome.failure), None):
        if not any(graphs):
            raise NoSolutionError(f"{title}: no resample has a fit; for example, {cause}")
        warn(f"{title}: {graphs.count(None)} of {len(graphs)} resamples have no fit; for example, {cause}")
    if worst := worst_unconverged(outcome.unconverged for outcome in outcomes if outcome.unconverged):
        warn(f"{title}: some fits did not converge: {describe_shortfall(worst)}", ConvergenceWarning)
    if (at_end := sum(outcome.at_end for outcome in outcomes)) > SHARE_AT_AN_END * len(outcomes):
        warn(f"{title}: {at_end} resamples chose an end of the path, so they may vary too little")
    return graphs
