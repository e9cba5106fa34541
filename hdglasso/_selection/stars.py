"""StARS: the densest graph whose edges are stable under subsampling."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso._base.arguments import Seed, check_number, check_repeats, make_generator
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.parallel import task_seeds
from hdglasso._base.resources import working_team
from hdglasso._data.input import Input
from hdglasso._paths.grids import noise_ratio
from hdglasso._paths.path import GraphPath, decreasing_order
from hdglasso._selection.refit import refit_each, warn_of_no_fit
from hdglasso._selection.result import Selection
from hdglasso._selection.search import search
from hdglasso._selection.subjects import Subjects

FIRST_RATE = 1.2  # a guess at the instability over the density, which is never above 4
OVERSHOOT = 1.1  # one more stage costs more than one more lambda


def _default_ratio(n: float) -> float:
    return 10 * math.sqrt(n) / n if n > 144 else 0.8


def subsample_size(n: int, ratio: float | None, name: str = "subsample_ratio", noun: str = "rows") -> int:
    if n < 3:
        raise ValueError(f"StARS needs at least 3 {noun}, but there are {n}")
    if ratio is None:
        ratio = _default_ratio(n)
    size = math.floor(n * check_number(name, ratio, 0, 1, above=True))
    if not 2 <= size < n:
        raise ValueError(f"{name} = {ratio:g} gives subsamples of {size} of the {n} {noun}; StARS needs 2 to {n - 1}")
    return size


def _graphs(_whole: Input, path: GraphPath, _task: Any) -> list[sparse.csc_array]:
    return [sparse.hstack([layer.adjacency for layer in estimate._layers()], "csc") for estimate in path]


def _instability(shares: sparse.csc_array) -> float:
    """Of the graph or, if it sums up several, of those."""
    p = shares.shape[0]
    shares = shares[:, p:] if shares.shape[1] > p else shares
    return 4 * (shares.data * (1 - shares.data)).sum() / max(shares.shape[1] * (p - 1), 1)


def _last_stable(path: GraphPath, instability: np.ndarray, threshold: float, clear_of_noise: float) -> tuple[int, bool]:
    """Its index, and whether the path goes far enough to be sure of it.

    Among few variables, the first edges are enough to reach the threshold as they enter. Where that would leave the
    graph empty, the count starts at the first stable graph with edges, if its lambda is above `clear_of_noise`.
    """
    order = decreasing_order(path)
    stable, start = instability[order] < threshold, 0
    end = np.logical_and.accumulate(stable).sum()
    if end < len(path) and path[order[max(end - 1, 0)]].n_edges == 0:
        edged = np.array([path[i].n_edges > 0 and path[i].lam > clear_of_noise for i in order])
        if not (stable & edged).any():
            return int(order[max(end - 1, 0)]), path.lambdas.min() <= clear_of_noise
        start = int((stable & edged).argmax())
        end = start + np.logical_and.accumulate(stable[start:]).sum()
    return int(order[max(end - 1, 0)]), bool((instability[order][start:] >= threshold).any())


def _next_stop(densities: np.ndarray, instability: np.ndarray, threshold: float) -> int:
    """How many lambdas to have scored next. Instability grows roughly in proportion to a graph's density."""
    done = len(instability)
    rate = instability[-1] / densities[done - 1] if done and instability[-1] * densities[done - 1] > 0 else FIRST_RATE
    enough = np.flatnonzero(rate * densities[done:] >= (OVERSHOOT if done else 1) * threshold)
    return max(done + 1 + int(enough[0]), done + done // 4) if enough.size else len(densities)


def _score_until_settled(
    path: GraphPath, score: Callable[[np.ndarray], np.ndarray], threshold: float, clear_of_noise: float
) -> np.ndarray:
    """Along decreasing lambdas, in stages, until no smaller one can change the choice."""
    estimates, p = [path[i] for i in decreasing_order(path)], path.problem.sample.p
    densities = np.array([2 * estimate.n_edges / max(p * (p - 1), 1) for estimate in estimates])
    scores = np.empty(0)
    while len(scores) < len(path):
        scored = GraphPath(estimates[: _next_stop(densities, scores, threshold)], path.problem)
        scores = np.append(scores, score(scored.lambdas[len(scores) :]))
        if np.isnan(scores[-1]) or _last_stable(scored, scores, threshold, clear_of_noise)[1]:
            break
    return scores


def stars_on(
    path: GraphPath,
    tasks: Sequence[Any],
    rows_of: Callable[[Any], np.ndarray],
    threshold: float,
    n_jobs: int | None,
    progress: bool | None,
    clear_of_noise: float = math.inf,
    *,
    stop_early: bool = False,
) -> Selection:
    p = path.problem.sample.p
    shares: dict[float, sparse.csc_array] = {}

    def at(lambdas: np.ndarray) -> np.ndarray:
        counts = [sparse.csc_array((p, p * len(path[0]._layers())), dtype=np.int32)] * len(lambdas)
        try:
            for graphs in refit_each(path.problem, lambdas, tasks, rows_of, _graphs, "stars", n_jobs, progress):
                counts = [count + graph for count, graph in zip(counts, graphs)]
        except NoSolutionError:
            if not shares or lambdas[0] not in path.lambdas:
                raise
            warn_of_no_fit("stars", lambdas[0])
            counts = []
        shares.update((lam, count / len(tasks)) for lam, count in zip(lambdas, counts))
        return np.array([_instability(shares[lam]) if lam in shares else np.nan for lam in lambdas])

    def instability(part: GraphPath) -> np.ndarray:
        order, scores = decreasing_order(part), np.full(len(part), np.nan)
        staged = stop_early and part is path
        known = _score_until_settled(path, at, threshold, clear_of_noise) if staged else at(part.lambdas[order])
        scores[order[: len(known)]] = known
        return scores

    found = search(
        path, instability, lambda whole, scores: not _last_stable(whole, scores, threshold, clear_of_noise)[1], progress
    )
    index = _last_stable(found.path, found.scores, threshold, clear_of_noise)[0]
    frequencies = [shares.get(lam) for lam in found.path.lambdas]
    estimates = [estimate._with_stability(each) for estimate, each in zip(found.path, frequencies)]
    found = replace(found, path=GraphPath(estimates, found.path.problem))
    return found.choice("stars", index, {"frequencies": frequencies, "threshold": threshold})


def select_by_stars(
    path: GraphPath,
    seed: Seed,
    n_jobs: int | None,
    progress: bool | None,
    *,
    threshold: float = 0.1,
    n_subsamples: int = 20,
    subsample_ratio: float | None = None,
    groups: Any = None,
) -> Selection:
    subjects = Subjects(groups, path.problem.input)
    if subsample_ratio is None:
        subsample_ratio = _default_ratio(subjects.count / len(subjects.strata))
    rows_of = partial(subjects.subsample, subsample_size(subjects.count, subsample_ratio, noun=subjects.noun))
    tasks = task_seeds(make_generator(seed), check_repeats("n_subsamples", n_subsamples, 2))
    threshold, problem = check_number("threshold", threshold, 0, 1, above=True), path.problem
    with working_team(problem.n_threads, problem.sample.p) as team:
        noise = problem.method.top_lambda(problem.sample, team) * noise_ratio(problem.sample, team)
    return stars_on(path, tasks, rows_of, threshold, n_jobs, progress, noise, stop_early=True)
