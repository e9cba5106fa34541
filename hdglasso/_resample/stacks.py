"""Many small resamples at once. One call of a kernel solves their paths, without the GIL and without estimates.

Only plain resamples are in a stack, and any may drop out on the way. The engine then fits it by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._data.redrawing import Redrawing
from hdglasso._data.rows import Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._graph.graph import Graph
from hdglasso._paths.path import GraphPath
from hdglasso._paths.predictability import explained_in_stack
from hdglasso._paths.problem import Problem
from hdglasso._resample.plans import Draw
from hdglasso._solvers import routes


class Drawn(NamedTuple):
    sample: SampleCovariance
    rows: Rows | None  # that made it, unless it was redrawn


def samples_of(problem: Problem, redrawing: Redrawing | None, draws: Sequence[Draw], team: _ext.Team) -> list[Drawn]:
    positions = [draw.rows + draw.offset if draw.offset else draw.rows for draw in draws]
    redrawn = [None] * len(draws) if redrawing is None else redrawing.samples(positions, team)

    def prepared(own: np.ndarray) -> Drawn:
        rows = problem.input.require_rows().take(own)
        return Drawn(problem.method.prepare(rows, team, strict=False), rows)

    return [prepared(own) if sample is None else Drawn(sample, None) for sample, own in zip(redrawn, positions)]


@dataclass(frozen=True, eq=False)
class Stack:
    """The lists are by resample. `positions` are their places among the draws that it was made of."""

    problem: Problem  # of the whole data, with the grid that every resample gets
    surveyor: _ext.Surveyor
    positions: list[int]
    draws: list[Draw]
    drawn: list[Drawn]
    known: dict[tuple[int, float], tuple[np.ndarray, np.ndarray]]  # weights and scales, by position and lambda

    @staticmethod
    def of(problem: Problem, draws: list[Draw], drawn: list[Drawn], team: _ext.Team) -> "Stack":
        surveyor = problem.method.surveyor(problem.sample.p, team)
        assert surveyor is not None
        stack = Stack(problem, surveyor, list(range(len(draws))), draws, drawn, {})
        return stack.keeping([sample.rarity is None for sample in stack.samples])

    def __len__(self) -> int:
        return len(self.positions)

    def keeping(self, is_kept: Any) -> "Stack":
        if all(is_kept):
            return self
        positions = list(compress(self.positions, is_kept))
        draws = list(compress(self.draws, is_kept))
        return Stack(self.problem, self.surveyor, positions, draws, list(compress(self.drawn, is_kept)), self.known)

    @cached_property
    def samples(self) -> list[SampleCovariance]:
        return [each.sample for each in self.drawn]

    @cached_property
    def matrices(self) -> np.ndarray:
        p = self.problem.sample.p
        return np.array([sample.matrix for sample in self.samples]).reshape(-1, p, p)

    def empty_path(self, i: int) -> GraphPath:
        """That of a resample, for what a criterion reads off a path's method and S."""
        return GraphPath([], replace(self.problem, sample=self.samples[i]))

    def top_lambdas(self) -> np.ndarray:
        """NaN unless the problem is plain."""
        return self.surveyor.top_lambdas(self.matrices)

    def survey(
        self,
        lambdas: np.ndarray,
        scored: np.ndarray | None = None,
        *,
        with_weights: bool = False,
        prices: np.ndarray | None = None,
    ) -> _ext.Survey:
        """Along decreasing lambdas, which are the same for all or have a row for each. See `Surveyor.survey`.

        `prices` tell which lambda is likely to be chosen, so that `graphs_at` need not solve it again.
        """
        lambdas = np.ascontiguousarray(np.broadcast_to(lambdas, (len(self), lambdas.shape[-1])), float)
        in_lanes = routes.suits_lanes(self.problem.sample.p, lambdas.shape[1])
        scored = self.matrices if scored is None else scored
        found = self.surveyor.survey(
            self.matrices, scored, lambdas, in_lanes, with_weights or prices is not None, prices
        )
        if prices is not None:
            favourites = np.arange(len(self)), found.favourites
            fits = zip(zip(self.positions, lambdas[favourites].tolist()), zip(found.weights[:, 0], found.scales))
            self.known.update(compress(fits, np.isfinite(found.fits[favourites]).tolist()))
        return found

    def graphs_at(self, lambdas: np.ndarray) -> dict[int, tuple[Graph, np.ndarray]]:
        """By position, the graph and the predictability of each that has a fit at its own lambda."""
        keys = list(zip(self.positions, lambdas.tolist()))
        is_new = np.array([key not in self.known for key in keys], bool)
        if is_new.any():
            self.keeping(is_new).survey(lambdas[is_new, None], prices=np.zeros(is_new.sum()))
        is_solved = [key in self.known for key in keys]
        if not any(is_solved):
            return {}
        weights, scales = map(np.array, zip(*(self.known[key] for key in compress(keys, is_solved))))
        p = self.problem.sample.p
        sources, targets = (ends.astype(np.intc) for ends in np.triu_indices(p, 1))
        squares = np.zeros((len(weights), p, p))
        squares[:, sources, targets] = squares[:, targets, sources] = weights
        explained = explained_in_stack(squares, scales, self.matrices[is_solved])
        found = {}
        for position, own, shares in zip(compress(self.positions, is_solved), weights, explained):
            (edges,) = own.nonzero()
            found[position] = Graph(p, sources[edges], targets[edges], own[edges]), shares
        return found
