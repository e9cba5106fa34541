"""Continues a default grid until a criterion's choice lies inside it, and says so where the choice is at an end."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdglasso._base.errors import MemoryLimitError, NoSolutionError, option
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._paths.fitting import solve_prefix
from hdglasso._paths.grids import MIN_RATIO, N_LAMBDAS
from hdglasso._paths.path import GraphPath, decreasing_order
from hdglasso._selection.result import Selection

MARGIN = 0.8  # scores are jagged, so a choice is inside once the path has gone on to this share of its lambda
STRETCH = 0.6  # each continuation goes down to about this share of the last lambda
FINEST_STEP = 0.1 ** (1 / 100)
DEPTH = 1e-6  # a penalty this far below the top no longer shapes the graph


@dataclass(frozen=True)
class Search:
    """A path and its scores, by lambda first. `obstacle` is why it ends before the choice is settled."""

    path: GraphPath
    scores: np.ndarray
    obstacle: str | None = None

    def end_reached(self, index: Any, has_edges: Any) -> str | None:
        """What to tell of a choice at an end of the path. There may be an index for each variable."""
        path, order = self.path, decreasing_order(self.path)
        if path.problem.grid.lambdas is None:
            scored = np.flatnonzero(~np.isnan(self.scores).reshape(len(path), -1).any(axis=1))
            at_the_end = self.obstacle is not None and np.any(index == scored[-1])
            return f"the smallest lambda that could be searched: {self.obstacle}" if at_the_end else None
        if len(path) == 1:
            return None
        if np.any(index == order[-1]) and path[order[-1]].lam > 0:
            return "the smallest lambda, so the path may be too short. Add smaller ones"
        if np.any((index == order[0]) & has_edges):
            return "the largest lambda, so a sparser graph may be better. Add larger ones"
        return None

    def choice(self, criterion: str, index: int, details: dict[str, Any]) -> Selection:
        best = self.path[index]
        at_end = self.end_reached(index, best.n_edges > 0)
        return Selection(best, index, self.scores, criterion, self.path, details, at_end)


def may_fall_further(path: GraphPath, scores: np.ndarray) -> np.ndarray:
    """For scores along decreasing lambdas, in one column or several: whether the least may lie beyond the path."""
    lambdas = path.lambdas
    near_the_end = lambdas[np.nanargmin(scores, axis=0)] * MARGIN < lambdas[-1]
    earlier = np.flatnonzero(lambdas * MARGIN >= lambdas[-1])
    # With no more samples than variables, a likelihood rises for ever, so its trend says nothing.
    if not earlier.size or min(path.n_samples or 0, path.problem.input.fewest_rows or math.inf) <= path[0].n_variables:
        return near_the_end
    fall_in_a_decade = (scores[earlier[-1]] - scores[-1]) / math.log10(lambdas[earlier[-1]] / lambdas[-1])
    return near_the_end | (scores[-1] - fall_in_a_decade < np.nanmin(scores, axis=0))


def _can_grow(path: GraphPath) -> bool:
    problem, p = path.problem, path.problem.sample.p
    weights = problem.method.pair_weights(problem.sample)
    allowed = p * (p - 1) // 2 if weights is None else np.triu(np.isfinite(weights) | np.isfinite(weights).T, 1).sum()
    return any(layer.n_edges < allowed for layer in path[-1]._layers())


def _obstacle(path: GraphPath, below_noise: bool) -> str | None:
    problem, p = path.problem, path.problem.sample.p
    if problem.cut_short is not None:
        return problem.cut_short
    # In unequal units, the small variables' edges come at smaller lambdas.
    variances = problem.sample.variances
    if path[-1].lam <= DEPTH * path[0].lam * variances.min(where=variances > 0, initial=np.inf) / (
        variances.max() or 1
    ):
        return "the score still falls where the penalty is next to nothing, as when some columns determine another"
    if not below_noise and problem.grid.ends_at_noise(problem.sample):
        return f"with so many variables the grid ends at the level of noise; {option('lambda_min_ratio')} goes below it"
    rank = (problem.input.fewest_rows or p + 1) - 1
    if rank < p and min(layer.n_edges for layer in path[-1]._layers()) + p >= rank * p - rank * (rank - 1) // 2:
        return f"that graph already has more parameters than {rank + 1} samples can determine"
    return None


def _continuation(path: GraphPath, progress: bool | None) -> GraphPath:
    """The next few lambdas, at the grid's own spacing, as far as they have solutions."""
    problem, lambdas = path.problem, path.lambdas
    step = lambdas[-1] / lambdas[-2] if len(path) > 1 else 1
    step = min(step, FINEST_STEP) if step < 1 else MIN_RATIO ** (1 / (N_LAMBDAS - 1))
    following = lambdas[-1] * step ** np.arange(1, max(1, round(math.log(STRETCH) / math.log(step))) + 1)
    title = f"{path.method}, smaller lambdas"
    with working_team(problem.n_threads, problem.sample.p) as team, Progress(len(following), title, progress) as bar:
        estimates, error = solve_prefix(problem.method, problem.sample, following, team, bar)
    cut_short = None if error is None else f"at lambda = {following[len(estimates)]:.6g}, {error}"
    return GraphPath(estimates, replace(problem, cut_short=cut_short))


def search(
    path: GraphPath,
    score: Callable[[GraphPath], np.ndarray],
    is_open: Callable[[GraphPath, np.ndarray], bool],
    progress: bool | None,
    *,
    below_noise: bool = False,
) -> Search:
    """Score the path, and more of it for as long as the choice `is_open`. The caller's own lambdas are kept to.

    Only a criterion that soon turns back may go `below_noise` on very many variables.
    """
    scores = score(path)
    while path.problem.grid.lambdas is None and is_open(path, scores) and _can_grow(path):
        if np.isnan(scores[-1]).any():
            return Search(path, scores, "some resamples have no fit below it")
        if obstacle := _obstacle(path, below_noise):
            return Search(path, scores, obstacle)
        more = _continuation(path, progress)
        try:
            scores = np.concatenate([scores, score(more)]) if more else scores
        except (NoSolutionError, MemoryLimitError) as error:
            return Search(path, scores, str(error))
        path = GraphPath([*path, *more], more.problem)
    return Search(path, scores)
