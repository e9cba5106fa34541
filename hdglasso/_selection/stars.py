"""StARS: the densest graph whose edges are stable under subsampling.

An edge that a share q of the subsamples has counts 4 q (1 - q), and a lambda's instability is the mean of that over all
pairs. Going down the path, the choice is the last lambda before the instability first reaches the threshold. The dense
end of the path costs the most and matters the least, so the path is scored in stages until the choice is settled.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from hdglasso._base.arguments import Seed, check_number, check_repeats, make_generator
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.options import Option
from hdglasso._base.parallel import task_seeds
from hdglasso._base.resources import working_team
from hdglasso._base.schema import saved_as
from hdglasso._graph.counting import EdgeCounter, keys_of_graphs, keys_of_pairs
from hdglasso._graph.graph import Graph
from hdglasso._paths.estimate import Estimate, Own
from hdglasso._paths.grids import noise_ratio
from hdglasso._paths.path import GraphPath, decreasing_order
from hdglasso._resample.engine import Resample, Resampler, warn_of_no_fit
from hdglasso._resample.plans import Plan, Subsamples
from hdglasso._resample.stacks import Stack
from hdglasso._resample.subjects import Subjects, number_subjects
from hdglasso._selection.criterion import Criterion, Effort
from hdglasso._selection.result import Selection
from hdglasso._selection.search import search

LIU = Citation(
    "Liu et al., 2010",
    "Liu, Roeder and Wasserman (2010). Stability approach to regularization selection (StARS) for high dimensional "
    "graphical models. NIPS 23.",
)
# As in R's huge: a subsample has 10 sqrt(n) rows, or SHARE_OF_FEW_ROWS of them if n is at most MOST_FEW_ROWS.
MOST_FEW_ROWS = 144
SHARE_OF_FEW_ROWS = 0.8
FIRST_RATE = 1.2  # the first stage's guess at instability / density, a ratio that is never above 4
OVERSHOOT = 1.1  # later stages aim this far past the threshold, since a further stage costs more than a lambda


@saved_as("stars selection")
class StarsSelection(Selection):
    """Its details also have the frequencies, which are made of the estimates' own when they are first asked for."""

    @cached_property
    def details(self) -> dict[str, Any]:
        return {"frequencies": [_frequencies(estimate) for estimate in self.path]} | self.findings


def _frequencies(estimate: Estimate) -> sparse.csc_array | None:
    """The share of subsamples with each edge: p x p, with a further block to the right for each part's graph."""
    shares = [each.stability.to_scipy() for each in (estimate, *estimate.parts.values()) if each.stability is not None]
    if not shares:
        return None
    return shares[0] if len(shares) == 1 else sparse.hstack(shares, "csc")


def _default_ratio(n: float) -> float:
    return 10 * math.sqrt(n) / n if n > MOST_FEW_ROWS else SHARE_OF_FEW_ROWS


def subsample_size(n: int, ratio: float | None, name: str = "subsample_ratio", noun: str = "rows") -> int:
    if n < 3:
        raise ValueError(f"StARS needs at least 3 {noun}, but there are {n}")
    if ratio is None:
        ratio = _default_ratio(n)
    size = math.floor(n * check_number(name, ratio, 0, 1, above=True))
    if not 2 <= size < n:
        raise ValueError(f"{name} = {ratio:g} gives subsamples of {size} of the {n} {noun}; StARS needs 2 to {n - 1}")
    return size


class _Choice(NamedTuple):
    position: int
    is_settled: bool  # whether the path goes far enough to be sure of it


@dataclass(frozen=True)
class _Threshold:
    level: float
    clear_of_noise: float  # a lambda above which edges are not mere noise

    def last_stable(self, path: GraphPath, instability: np.ndarray) -> _Choice:
        """The end of the first run of stable graphs.

        Among few variables, the first edges are enough to reach the threshold as they enter. Where that would leave
        the graph empty, the run starts at the first stable graph with edges that is clear of the noise.
        """
        order = decreasing_order(path)
        is_stable = instability[order] < self.level
        start = 0
        end = np.logical_and.accumulate(is_stable).sum()
        if end < len(path) and path[order[max(end - 1, 0)]].n_chosen_edges == 0:
            may_start = is_stable & [path[i].n_chosen_edges > 0 and path[i].lam > self.clear_of_noise for i in order]
            if not may_start.any():
                return _Choice(int(order[max(end - 1, 0)]), path.lambdas.min() <= self.clear_of_noise)
            start = int(may_start.argmax())
            end = start + np.logical_and.accumulate(is_stable[start:]).sum()
        return _Choice(int(order[max(end - 1, 0)]), bool((instability[order][start:] >= self.level).any()))

    def next_stop(self, densities: np.ndarray, instability: np.ndarray) -> int:
        """How many lambdas to have scored after the next stage. Instability grows about as a graph's density does."""
        done = len(instability)
        rate = FIRST_RATE
        if done and instability[-1] * densities[done - 1] > 0:
            rate = instability[-1] / densities[done - 1]
        target = OVERSHOOT * self.level if done else self.level
        enough = np.flatnonzero(rate * densities[done:] >= target)
        if not enough.size:
            return len(densities)
        return max(done + 1 + int(enough[0]), done + done // 4)


def _edge_keys(path: GraphPath, _resample: Resample) -> tuple[np.ndarray, int]:
    """With the number of lambdas that have a fit."""
    return keys_of_graphs([graph for estimate in path for graph in estimate.graphs().values()]), len(path)


def _edge_keys_of_stack(stack: Stack, lambdas: np.ndarray) -> dict[int, tuple[np.ndarray, int]]:
    found = stack.survey(lambdas, with_weights=True)
    solved = np.flatnonzero(np.isfinite(found.fits).all(axis=1)).tolist()
    return {stack.positions[i]: (keys_of_pairs(found.weights[i], stack.problem.sample.p), len(lambdas)) for i in solved}


class _Tally:
    """In how many subsamples each edge occurs, by lambda and by the name of the graph."""

    def __init__(self, path: GraphPath, plan: Plan, effort: Effort) -> None:
        self._path = path
        self._n_subsamples = len(plan)
        self._subsamples = Resampler(path.problem, plan, Stars.name, effort.n_jobs, effort.progress)
        self._counts: dict[float, dict[Hashable, Graph]] = {}

    def _count(self, lambdas: np.ndarray) -> None:
        graphs = self._path[0].graphs()
        counter = EdgeCounter(self._path.input.p, len(lambdas) * len(graphs))
        n_solved = len(lambdas)
        for keys, length in self._subsamples.along(lambdas, _edge_keys, _edge_keys_of_stack):
            counter.add(keys)
            n_solved = min(n_solved, length)
        for i, lam in enumerate(lambdas[:n_solved].tolist()):
            self._counts[lam] = {
                name: counter.counts(i * len(graphs) + k, is_directed=graph.is_directed)
                for k, (name, graph) in enumerate(graphs.items())
            }

    def _instability(self, lam: float) -> float:
        """Of the estimate's graph or, if it has parts, of those pooled. The weights here are counts of subsamples."""
        if lam not in self._counts:
            return np.nan
        named = self._counts[lam]
        unscored = (Own.GRAPH, *self._path.estimator.unpenalized_parts)
        graphs = [graph for name, graph in named.items() if name not in unscored] or [named[Own.GRAPH]]
        n = self._n_subsamples
        disagreements = sum((graph.weights * (n - graph.weights)).sum() for graph in graphs)
        return 4 * disagreements / (n**2 * max(sum(graph.n_possible_edges for graph in graphs), 1))

    def score(self, lambdas: np.ndarray) -> np.ndarray:
        """The instability along decreasing lambdas; NaN where some subsample has no fit."""
        try:
            self._count(lambdas)
        except NoSolutionError:
            is_later_stage = self._counts and lambdas[0] in self._path.lambdas
            if not is_later_stage:
                raise
            warn_of_no_fit(Stars.name, lambdas[0])
        return np.array([self._instability(lam) for lam in lambdas.tolist()])

    def with_stability(self, estimate: Estimate) -> Estimate:
        counts = self._counts.get(estimate.lam, {})
        shares = {name: graph.with_weights(graph.weights / self._n_subsamples) for name, graph in counts.items()}
        return estimate.with_stability(shares)


def _score_until_settled(path: GraphPath, tally: _Tally, threshold: _Threshold) -> np.ndarray:
    """The instability along decreasing lambdas, in stages, until no smaller one can change the choice."""
    estimates = [path[i] for i in decreasing_order(path)]
    densities = np.array([estimate.density for estimate in estimates])
    scores = np.empty(0)
    while len(scores) < len(path):
        scored = GraphPath(estimates[: threshold.next_stop(densities, scores)], path.problem)
        scores = np.append(scores, tally.score(scored.lambdas[len(scores) :]))
        if np.isnan(scores[-1]) or threshold.last_stable(scored, scores).is_settled:
            break
    return scores


def stars_on(
    path: GraphPath,
    plan: Plan,
    level: float,
    effort: Effort,
    clear_of_noise: float = math.inf,
    *,
    stop_early: bool = False,
) -> Selection:
    """StARS on the subsamples of this plan, with the threshold `level`."""
    threshold = _Threshold(level, clear_of_noise)
    tally = _Tally(path, plan, effort)

    def score(part: GraphPath) -> np.ndarray:
        order = decreasing_order(part)
        if stop_early and part is path:
            known = _score_until_settled(path, tally, threshold)
        else:
            known = tally.score(part.lambdas[order])
        scores = np.full(len(part), np.nan)
        scores[order[: len(known)]] = known
        return scores

    def is_open(whole: GraphPath, scores: np.ndarray) -> bool:
        return not threshold.last_stable(whole, scores).is_settled

    found = search(path, score, effort.progress, is_open=is_open)
    index = threshold.last_stable(found.path, found.scores).position
    estimates = [tally.with_stability(estimate) for estimate in found.path]
    found = replace(found, path=GraphPath(estimates, found.path.problem))
    return found.choice(Stars.name, index, {"threshold": level}, StarsSelection)


@dataclass(frozen=True, kw_only=True)
class Stars(Criterion):
    name = "stars"
    score_name = "instability"
    resamples = True
    compares_paths = False
    command_options = (
        Option(
            "subsamples",
            "their number (default: 20)",
            partial(check_repeats, least=2),
            metavar="N",
            passed_as="n_subsamples",
        ),
        Option(
            "instability",
            "the threshold (default: 0.1)",
            partial(check_number, high=1, above=True),
            metavar="X",
            passed_as="threshold",
        ),
    )

    threshold: float = 0.1
    n_subsamples: int = 20
    subsample_ratio: float | None = None
    groups: Any = None

    def settled(self, path: GraphPath, seed: Seed) -> Self:
        return replace(
            self,
            groups=number_subjects(self.groups, path.input.require_rows()),
            n_subsamples=check_repeats("n_subsamples", self.n_subsamples, 2),
            threshold=check_number("threshold", self.threshold, 0, 1, above=True),
        )

    def on_rows(self, rows: np.ndarray) -> Self:
        return self if self.groups is None else replace(self, groups=self.groups[rows])

    def choose(self, path: GraphPath, effort: Effort) -> Selection:
        subjects = Subjects(self.groups, path.input.require_rows())
        ratio = self.subsample_ratio
        inflation = path.input.series.inflation if subjects.are_blocks else 1.0
        if ratio is None:
            n_independent = path.input.n_samples / inflation if subjects.are_blocks else subjects.count
            ratio = _default_ratio(n_independent / len(subjects.strata))
        size = subsample_size(subjects.count, ratio, noun=subjects.noun)
        seeds = task_seeds(make_generator(effort.seed), self.n_subsamples)
        plan = Subsamples(seeds, subjects, sizes=[size] * len(seeds))
        with working_team(path.problem.n_threads, path.sample.p) as team:
            clear_of_noise = path.estimator.top_lambda(path.sample, team) * noise_ratio(path.sample, team)
        clear_of_noise *= math.sqrt(inflation)
        return stars_on(path, plan, self.threshold, effort, clear_of_noise, stop_early=True)

    def describe(self, path: GraphPath, cite: Bibliography) -> str:
        in_blocks = " of blocks of consecutive cases" if self.groups is None and path.input.series.is_series else ""
        return (
            f"StARS, with {self.n_subsamples} subsamples{in_blocks} and an instability of {self.threshold} {cite(LIU)}"
        )
