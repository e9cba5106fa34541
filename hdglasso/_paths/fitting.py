"""The loop that fits any method along any lambdas."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hdglasso._base.errors import ConvergenceWarning, MemoryLimitError, NoSolutionError, warn
from hdglasso._base.parallel import count_jobs
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._data.input import Input
from hdglasso._data.missing import describe_rare_pairs, warn_of_unobserved_pairs
from hdglasso._data.sample import SampleCovariance
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.grids import Grid
from hdglasso._paths.method import Method, Run
from hdglasso._paths.path import GraphPath
from hdglasso._paths.problem import Problem

Failure = NoSolutionError | MemoryLimitError


def solve_prefix(
    method: Method, sample: SampleCovariance, lambdas: np.ndarray, run: Run
) -> tuple[list[Estimate], Failure | None]:
    """The estimates along decreasing lambdas as far as they go, and what stopped them."""
    run.team.watcher = run.progress.within_step
    estimates = []
    try:
        for estimate in method.solve(sample, lambdas, run):
            estimates.append(estimate)
    except (NoSolutionError, MemoryLimitError) as error:
        return estimates, error.with_traceback(None)  # its frames hold the working memory
    except MemoryError:
        return estimates, MemoryLimitError("memory ran out")
    return estimates, None


def describe_shortfall(worst: Estimate) -> str:
    """How far a fit missed its tolerance, and what would help."""
    if worst.out_of_iterations:
        advice = "Allow more iterations"
    elif math.isfinite(worst.residual):
        factor = 10 ** math.ceil(math.log10(worst.residual) - math.log10(worst.tol) + 0.5)
        advice = f"Rounding stops it there: use larger lambdas, or a tolerance {factor:g} times as loose"
    else:
        advice = "The problem is too close to singular: use larger lambdas"
    return f"the residual is {worst.residual:.2e} at lambda = {worst.lam:.6g}, against tol = {worst.tol:.2e}. {advice}."


def worst_unconverged(estimates: Iterable[Estimate]) -> Estimate | None:
    return max((fit for fit in estimates if not fit.converged), key=lambda fit: fit.residual, default=None)


def warn_unconverged(estimates: Sequence[Estimate]) -> None:
    if worst := worst_unconverged(estimates):
        count = sum(not estimate.converged for estimate in estimates)
        warn(f"{count} of {len(estimates)} fits did not converge: {describe_shortfall(worst)}", ConvergenceWarning)


def fit_path(
    given: Input,
    method: Method,
    grid: Grid,
    n_threads: int | None,
    progress: bool | None,
    sample: SampleCovariance | None = None,
    start: Sequence[Estimate] = (),
    n_jobs: int | None = None,
) -> GraphPath:
    """Solve from the largest lambda down, whatever their order, and from the nearest `start` if that helps."""
    with working_team(n_threads, given.p, small=method.is_small_work(given, grid.size)) as team:
        if n_jobs is not None and (count := count_jobs(n_jobs)) != 1:
            team.n_jobs = count
        sample = sample or method.prepare(given, team)
        lambdas = grid.lambdas_for(method, sample, team)
        order = np.argsort(-lambdas, kind="stable")
        started = method
        if start:
            nearest = min(start, key=lambda estimate: abs(estimate.lam - lambdas.max()))
            started = method.starting_from(nearest, sample)
        with Progress(len(lambdas), method.name, progress) as bar:
            solved, error = solve_prefix(started, sample, lambdas[order], Run(team, bar))
        method.hand_over(solved, sample)
    warn_of_unobserved_pairs(sample.overlap, sample.labels, getattr(method, "weights", None))
    if sample.rarity is not None and lambdas.any() and (rare := describe_rare_pairs(sample.rarity, sample.labels)):
        warn(rare)
    warn_unconverged(solved)
    in_given_order = [solved[rank] for rank in np.argsort(order[: len(solved)])]
    problem = Problem(input=given, sample=sample, method=method, grid=grid, n_threads=n_threads)
    if error is None:
        return GraphPath(in_given_order, problem)

    # A default grid may end early. A lambda that the caller asked for must be solved.
    message = f"at lambda = {lambdas[order[len(solved)]]:.6g}, {error}"
    path = GraphPath(in_given_order, replace(problem, cut_short=message))
    is_of_use = any(estimate.n_edges or method.may_end_without_edges for estimate in solved)
    if grid.lambdas is None and is_of_use:
        warn(f"the path ends after {len(solved)} of {len(lambdas)} lambdas: {message}")
        return path
    failure = type(error)(message + (f". The {len(solved)} larger lambdas were solved" if solved else ""))
    failure.path = path
    if solved:
        failure.add_note("The estimates that were solved are in this error's .path")
    raise failure from None
