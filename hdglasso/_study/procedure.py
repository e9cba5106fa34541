"""A whole estimate, from the rows to the chosen graph, repeated on other rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hdglasso._base.arguments import check_flag
from hdglasso._base.errors import NoSolutionError, option, warn
from hdglasso._base.resources import working_team
from hdglasso._data.centering import constant_columns
from hdglasso._data.row_labels import FEWEST_ROWS
from hdglasso._data.rows import Rows
from hdglasso._data.series import Series
from hdglasso._data.tables import name_columns
from hdglasso._paths.estimate import Estimate, Own
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import Grid
from hdglasso._paths.path import GraphPath
from hdglasso._paths.problem import Problem
from hdglasso._resample.engine import Resample, Resampler, StackWork
from hdglasso._resample.plans import Plan
from hdglasso._resample.stacks import Stack
from hdglasso._resample.subjects import Subjects
from hdglasso._selection.choose import check_path, select_by
from hdglasso._selection.criterion import Effort
from hdglasso._selection.fdr import Fdr
from hdglasso._selection.information import Information
from hdglasso._selection.result import Selection
from hdglasso._selection.rule import DEFAULT, Rule, criterion_called, option_names
from hdglasso._selection.search import StackChoice
from hdglasso._study.statistics import Functions, Measured

SHARE_AT_AN_END = 0.025  # more choices at an end of the path would show in a 95% interval


class _Outcome(NamedTuple):
    measured: Measured | None
    at_end: bool = False
    failure: str | None = None


def _measured(estimate: Estimate, path: GraphPath, functions: Functions) -> Measured:
    path.estimator.hand_over([estimate], path.sample)
    return Measured.of(estimate, functions)


def _estimate_again(rule: Rule | None, functions: Functions, resample: Resample) -> _Outcome:
    try:
        needs_estimates = rule is None or rule.criterion.uses_estimates
        path = resample.fit(resample.setup.grid.lambdas if needs_estimates else np.empty(0))
        if rule is None:
            return _Outcome(_measured(path[0], path, functions))
        effort = Effort(seed=resample.draw.seed + 1, n_jobs=1)  # the seed itself has drawn the rows
        selection = rule.refitted(rule.on_rows(resample.draw.rows).choose(path, effort))
    except NoSolutionError as error:
        return _Outcome(None, failure=str(error))
    resample.note_convergence([*selection.path, selection.best])
    return _Outcome(_measured(selection.best, path, functions), at_end=selection.at_end is not None)


def _estimate_stack(criterion: Information | None, stack: Stack) -> dict[int, _Outcome]:
    if criterion is None:
        assert stack.problem.grid.lambdas is not None
        choice = StackChoice(stack.problem.grid.lambdas.repeat(len(stack)), np.zeros(len(stack), bool))
    else:
        stack, choice = criterion.choose_in_stack(stack)
    at_end = dict(zip(stack.positions, choice.at_end.tolist()))
    is_chosen = ~np.isnan(choice.lambdas)
    graphs = stack.keeping(is_chosen).graphs_at(choice.lambdas[is_chosen])
    return {
        position: _Outcome(Measured({Own.GRAPH: graph}, {Own.GRAPH: explained}, {}), at_end[position])
        for position, (graph, explained) in graphs.items()
    }


def _stack_work(rule: Rule | None) -> StackWork[_Outcome] | None:
    if rule is None:
        return partial(_estimate_stack, None)
    if isinstance(rule.criterion, Information) and not rule.searched and not rule.refit:
        return partial(_estimate_stack, rule.criterion)
    return None


@dataclass(frozen=True)
class Procedure:
    """What an analysis repeats. Without a rule, the grid has one lambda."""

    path: GraphPath
    problem: Problem  # the path's, with the grid that every resample gets
    rule: Rule | None
    subjects: Subjects
    selection: Selection | None  # of the full data, if the caller has made it
    series: Series  # of the full data, which every resample inherits

    @property
    def rows(self) -> Rows:
        assert isinstance(self.problem.input, Rows)
        return self.problem.input

    def on_full_data(self, effort: Effort) -> Estimate:
        """The chosen graph. It holds no rows of data, so that the result of an analysis can be shared."""
        if self.selection is not None:
            return self.selection.best.without_rows()
        return self.path[0] if self.rule is None else select_by(self.rule, self.path, effort).best

    def on_rows(self, rows: np.ndarray, effort: Effort) -> Estimate:
        """The estimate of a part of the data, with all the checks and warnings of a first fit."""
        problem = self.problem
        given = self.rows.take(rows).with_series(self.series)
        is_strict = True
        if given.preparation.has_codes and (flat := np.flatnonzero(constant_columns(given.rows))).size:
            warn(f"data is constant in {name_columns(flat, given.labels)}, which therefore has no edges here")
            is_strict = False  # as for a resample that lacks a rare symptom
        with working_team(problem.n_threads, given.p) as team:
            sample = problem.method.prepare(given, team, strict=is_strict)
        if self.rule is None or self.rule.criterion.uses_estimates:
            path = fit_path(given, problem.method, problem.grid, problem.n_threads, effort.progress, sample)
        else:
            path = GraphPath([], replace(problem, input=given, sample=sample))
        return path[0] if self.rule is None else select_by(self.rule.on_rows(rows), path, effort).best

    def repeat(self, plan: Plan, title: str, effort: Effort, functions: Functions) -> list[list[Measured] | None]:
        """For each repetition, what is kept of each of its draws; None if one of those has no fit."""
        resampler = Resampler(self.problem, plan, title, effort.n_jobs, effort.progress, self.series)
        repetitions: list[Any] = []
        failures = []
        at_end = []
        on_stack = None if functions else _stack_work(self.rule)  # a stack makes no estimates to call them with
        for outcomes in resampler.run(partial(_estimate_again, self.rule, functions), on_stack):
            causes = [outcome.failure for outcome in outcomes if outcome.failure]
            repetitions.append(None if causes else [outcome.measured for outcome in outcomes])
            failures += causes[:1]
            at_end += [outcome.at_end for outcome in outcomes]
        if len(failures) == len(plan):
            raise NoSolutionError(f"{title}: no resample has a fit; for example, {failures[0]}")
        if failures:
            warn(f"{title}: {len(failures)} of {len(plan)} resamples have no fit; for example, {failures[0]}")
        if sum(at_end) > SHARE_AT_AN_END * len(at_end):
            warn(f"{title}: {sum(at_end)} resamples chose an end of the path, so they may vary too little")
        return repetitions


def _rule_for_path(
    path: GraphPath, criterion: str | None, options: dict[str, Any], groups: Any, rng: np.random.Generator
) -> Rule | None:
    options = dict(options)
    refit = check_flag("refit", options.pop("refit", False))
    if criterion is None:
        if len(path) > 1 or options or refit:
            raise ValueError(f"without a {option('criterion')}, the path must have one lambda, and no option applies")
        return None
    if groups is not None and "groups" in option_names(criterion_called(criterion, type(path.estimator))):
        options["groups"] = groups
    return Rule.for_path(path, criterion, options, refit, rng)


def _grid_of_resamples(path: GraphPath, is_fixed: bool) -> Grid:
    """The caller's own lambdas as far as they were solved, or else a default grid for each resample."""
    if is_fixed:
        return Grid(path.lambdas)
    if path.grid.lambdas is None:
        return path.grid
    return Grid(-np.sort(-path.grid.lambdas)[: len(path)])


def path_or_selection(fit: Any) -> GraphPath | Selection:
    """The result of `find_graph` counts as the selection that made it."""
    if not isinstance(fit, Estimate):
        return fit
    origin = getattr(fit, "origin", None)
    if origin is None:
        raise TypeError(
            "this graph has no data to resample; pass its selection, or the result of find_graph, which must be saved "
            "with its data"
        )
    problem, fdr = origin
    assert fit.statistics is not None
    return Selection(
        best=fit,
        index=None,
        scores=fit.statistics.weights,
        criterion=Fdr.name,
        path=GraphPath([fit], problem),
        options={"fdr": fdr},
        findings={"fdr": fdr, "effective_n": getattr(fit, "effective_n", None)},
    )


def procedure_of(
    fit: GraphPath | Selection | Estimate,
    criterion: str | None,
    options: dict[str, Any],
    groups: Any,
    rng: np.random.Generator,
    caller: str,
) -> Procedure:
    """From the arguments of an analysis, which messages call `caller`."""
    fit = path_or_selection(fit)
    selection = fit if isinstance(fit, Selection) else None
    path = fit.path if isinstance(fit, Selection) else fit
    check_path(path)
    if not isinstance(path.input, Rows):
        raise ValueError(f"{caller} needs the samples, but this path was fitted to a covariance matrix")
    given = path.input.require_rows()
    if selection is not None and groups is None:
        groups = (selection.options or {}).get("groups")
    subjects = Subjects(groups, given)
    if subjects.count < FEWEST_ROWS:
        raise ValueError(f"{caller} needs at least {FEWEST_ROWS} {subjects.noun}, but there are {subjects.count}")
    if selection is None:
        rule = _rule_for_path(path, criterion, options, groups, rng)
    elif criterion != DEFAULT or options:
        raise TypeError(f"{caller} repeats a Selection as it was made; for another criterion or options, pass its path")
    else:
        rule = Rule.of_selection(selection)
    problem = replace(path.problem, grid=_grid_of_resamples(path, rule is None))
    return Procedure(path, problem, rule, subjects, selection, given.series)
