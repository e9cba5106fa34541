"""Continues a default grid until a criterion's choice lies inside it, and says so where the choice is at an end."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hdglasso._base.errors import MemoryLimitError, NoSolutionError, option
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._data.listed_weights import count_allowed
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import solve_prefix
from hdglasso._paths.grids import MIN_RATIO, N_LAMBDAS
from hdglasso._paths.method import Run
from hdglasso._paths.path import GraphPath
from hdglasso._resample.stacks import Stack
from hdglasso._selection.result import Selection, lowest_score

MARGIN = 0.8  # scores are jagged, so a choice is inside once the path has gone on to this share of its lambda
STRETCH = 0.6  # each continuation goes down to about this share of the last lambda
FINEST_STEP = 0.1 ** (1 / 100)  # from one lambda of a continuation to the next
DEFAULT_STEP = MIN_RATIO ** (1 / (N_LAMBDAS - 1))
DEPTH = 1e-6  # a penalty this far below the top no longer shapes the graph


def _at_ends(lambdas: np.ndarray, index: Any, has_edges: Any) -> tuple[Any, Any]:
    """For choices among the caller's lambdas: whether a smaller one might have been better, and whether a larger."""
    order = np.argsort(-lambdas, kind="stable")
    is_a_choice = len(lambdas) > 1
    return is_a_choice & (index == order[-1]) & (lambdas.min() > 0), is_a_choice & (index == order[0]) & has_edges


@dataclass(frozen=True)
class Search:
    """A path and its scores, by lambda first. `obstacle` is why it ends before the choice is settled."""

    path: GraphPath
    scores: np.ndarray
    obstacle: str | None = None

    def end_reached(self, index: Any, has_edges: Any) -> str | None:
        """What to tell of a choice at an end of the path. There may be an index for each variable."""
        path = self.path
        if path.grid.lambdas is None:
            if self.obstacle is None:
                return None
            scored = np.flatnonzero(~np.isnan(self.scores).reshape(len(path), -1).any(axis=1))
            if np.any(index == scored[-1]):
                return f"the smallest lambda that could be searched: {self.obstacle}"
            return None
        at_smallest, at_largest = _at_ends(path.lambdas, index, has_edges)
        if np.any(at_smallest):
            return "the smallest lambda, so the path may be too short. Add smaller ones"
        if np.any(at_largest):
            return "the largest lambda, so a sparser graph may be better. Add larger ones"
        return None

    def choice(
        self, criterion: str, index: int, findings: dict[str, Any], kind: type[Selection] = Selection
    ) -> Selection:
        """The selection of the estimate at this position."""
        best = self.path[index]
        return kind(
            best=best,
            index=index,
            scores=self.scores,
            criterion=criterion,
            path=self.path,
            findings=findings,
            at_end=self.end_reached(index, best.n_edges > 0),
        )

    def lowest(self, criterion: str, findings: dict[str, Any]) -> Selection:
        """The selection of the estimate with the lowest score."""
        return self.choice(criterion, int(lowest_score(self.path, self.scores)), findings)


def may_fall_further(path: GraphPath, scores: np.ndarray) -> np.ndarray:
    """For scores along decreasing lambdas, in one column or several: whether the least may lie beyond the path."""
    # With no more samples than variables, a likelihood rises for ever, so its trend says nothing.
    n = min(path.n_samples or 0, path.input.fewest_rows or math.inf)
    return _may_fall_further(path.lambdas, scores, heeds_trend=n > path.input.p)


def _may_fall_further(lambdas: np.ndarray, scores: np.ndarray, *, heeds_trend: bool) -> np.ndarray:
    near_the_end = lambdas[np.nanargmin(scores, axis=0)] * MARGIN < lambdas[-1]
    earlier = np.flatnonzero(lambdas * MARGIN >= lambdas[-1])
    if not earlier.size or not heeds_trend:
        return near_the_end
    fall_in_a_decade = (scores[earlier[-1]] - scores[-1]) / math.log10(lambdas[earlier[-1]] / lambdas[-1])
    return near_the_end | (scores[-1] - fall_in_a_decade < np.nanmin(scores, axis=0))


def _with_parts(estimate: Estimate) -> list[Estimate]:
    return [estimate, *estimate.parts.values()]


def _can_grow(path: GraphPath) -> bool:
    """Whether any graph of the last estimate lacks an edge that it may have."""
    weights = path.estimator.pair_weights(path.sample)
    if weights is None:
        return any(each.density < 1 and each.n_variables > 1 for each in _with_parts(path[-1]))
    return any(each.n_edges < count_allowed(weights) for each in _with_parts(path[-1]))


def _obstacle(path: GraphPath, below_noise: bool) -> str | None:
    """Why the path should get no smaller lambdas, if there is a reason."""
    if path.problem.cut_short is not None:
        return path.problem.cut_short
    # In unequal units, the small variables' edges come at smaller lambdas.
    variances = path.sample.variances
    least_variance = variances.min(where=variances > 0, initial=np.inf)
    if path[-1].lam <= DEPTH * path[0].lam * least_variance / (variances.max() or 1):
        return "the score still falls where the penalty is next to nothing, as when some columns determine another"
    if not below_noise and path.grid.ends_at_noise(path.sample):
        return f"with so many variables the grid ends at the level of noise; {option('lambda_min_ratio')} goes below it"
    p = path.sample.p
    rank = (path.input.fewest_rows or p + 1) - 1
    freedom_of_s = rank * p - rank * (rank - 1) // 2
    if rank < p and min(each.n_edges for each in _with_parts(path[-1])) + p >= freedom_of_s:
        return f"that graph already has more parameters than {rank + 1} samples can determine"
    return None


def _next_lambdas(lambdas: np.ndarray) -> np.ndarray:
    """A few more, at the grid's own spacing."""
    step = DEFAULT_STEP
    if len(lambdas) > 1 and lambdas[-1] < lambdas[-2]:
        step = min(lambdas[-1] / lambdas[-2], FINEST_STEP)
    count = max(1, round(math.log(STRETCH) / math.log(step)))
    return lambdas[-1] * step ** np.arange(1, count + 1)


def _continuation(path: GraphPath, progress: bool | None) -> GraphPath:
    """The estimates at the next few lambdas, as far as those have solutions."""
    problem = path.problem
    lambdas = _next_lambdas(path.lambdas)
    title = f"{path.method}, smaller lambdas"
    threads = working_team(problem.n_threads, problem.sample.p, small=problem.method.is_small_work(problem.input))
    with threads as team, Progress(len(lambdas), title, progress) as bar:
        estimates, error = solve_prefix(problem.method, problem.sample, lambdas, Run(team, bar, after=path[-1]))
    cut_short = None if error is None else f"at lambda = {lambdas[len(estimates)]:.6g}, {error}"
    return GraphPath(estimates, replace(problem, cut_short=cut_short))


def search(
    path: GraphPath,
    score: Callable[[GraphPath], np.ndarray],
    progress: bool | None,
    *,
    is_open: Callable[[GraphPath, np.ndarray], Any] = may_fall_further,
    below_noise: bool = False,
) -> Search:
    """Score the path, and more of it for as long as the choice `is_open`. The caller's own lambdas are kept to.

    `score` gets the path and then each continuation, and gives a score for each of their estimates. Only a criterion
    that soon turns back may go `below_noise` on very many variables.
    """
    scores = score(path)
    while path.grid.lambdas is None and is_open(path, scores) and _can_grow(path):
        if np.isnan(scores[-1]).any():
            return Search(path, scores, "some resamples have no fit below it")
        if obstacle := _obstacle(path, below_noise):
            return Search(path, scores, obstacle)
        more = _continuation(path, progress)
        try:
            if more:
                scores = np.concatenate([scores, score(more)])
        except (NoSolutionError, MemoryLimitError) as error:
            return Search(path, scores, str(error))
        path = GraphPath([*path, *more], more.problem)
    return Search(path, scores)


class StackChoice(NamedTuple):
    """By resample. The lambda is NaN for one that must be searched by itself."""

    lambdas: np.ndarray
    at_end: np.ndarray


def lowest_in_stack(
    stack: Stack, score: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
) -> StackChoice:
    """What `search` and `Search.lowest` would choose for each, unless it meets an obstacle. They have n > p.

    `score` gets a mask of the resamples and a row of lambdas for each. It gives their scores and numbers of edges.
    """
    grid = stack.problem.grid
    p = stack.problem.sample.p
    weights = stack.problem.method.pair_weights(stack.problem.sample)
    most_edges = count_allowed(np.ones((p, p)) if weights is None else weights)
    # Each one's lambdas are its unit times the same steps.
    units = stack.top_lambdas() if grid.lambdas is None else np.ones(len(stack))
    steps = more = grid.steps() if grid.lambdas is None else grid.lambdas
    choice = StackChoice(np.full(len(stack), np.nan), np.zeros(len(stack), bool))
    is_open = units > 0
    scores = np.empty((0, len(stack)))
    while is_open.any():
        new_scores = np.zeros((len(more), len(stack)))
        n_edges = np.zeros(new_scores.shape, int)
        new_scores.T[is_open], n_edges.T[is_open] = score(is_open, np.outer(units[is_open], more))
        is_open &= np.isfinite(new_scores).all(axis=0)
        scores = np.vstack([scores, np.where(is_open, new_scores, 0)])
        index = scores.argmin(axis=0)
        if grid.lambdas is not None:
            choice.at_end[:] = np.logical_or(*_at_ends(steps, index, n_edges[0] > 0))
            goes_on = np.zeros(len(stack), bool)
        else:
            goes_on = is_open & _may_fall_further(steps, scores, heeds_trend=True) & (n_edges[-1] < most_edges)
        np.copyto(choice.lambdas, units * steps[index], where=is_open & ~goes_on)
        is_open = goes_on & (steps[-1] > DEPTH)
        if is_open.any():
            more = _next_lambdas(steps)
            steps = np.append(steps, more)
    return choice
