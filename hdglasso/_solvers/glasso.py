"""Sends each connected component, at each lambda, to the storage and the solver that suit it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, compress, embed, expand, scale_entries, to_dense
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.linalg import symmetric_inverse
from hdglasso._base.resources import require_memory
from hdglasso._data.penalties import penalties_at
from hdglasso._data.sample import LOOKAHEAD, SampleCovariance
from hdglasso._data.tables import name_columns
from hdglasso._solvers import routes
from hdglasso._solvers.rescue import rescue, shortest_safe_ratio


class Solution(NamedTuple):
    precision: Any  # compressed, or sparse while it is one part of the whole
    residual: float
    sweeps: int
    route: tuple[str, ...]


@dataclass(frozen=True)
class GlassoProblem:
    sample: SampleCovariance
    weights: np.ndarray | None
    diagonal_weights: np.ndarray
    tol: float
    max_iter: int


def solve_glasso(
    problem: GlassoProblem, lambdas: np.ndarray, team: _ext.Team, start: Compressed | None, start_w: np.ndarray | None
) -> Iterator[Solution]:
    """Along decreasing lambdas. The starts are a precision matrix near the first solution, and its inverse."""
    sample, done, in_lanes = problem.sample, 0, routes.suits_lanes(problem.sample.p, len(lambdas))
    if in_lanes or problem.weights is not None:
        sample.stored(team)
    if in_lanes:
        top, source = sample.largest_ratio(problem.weights, team), sample.source(problem.weights)
        sweeps = min(problem.max_iter, routes.MOST_SWEEPS_IN_LANES)
        for fit in _ext.solve_in_lanes(source, problem.diagonal_weights, lambdas, top, problem.tol, sweeps, team):
            yield Solution(*fit, ("lanes",))
            start, start_w, done = fit.precision, None, done + 1
    if done < len(lambdas):
        solver = GlassoSolver(problem, team, lambdas[-1], start)
        for number, lam in enumerate(lambdas[done:].tolist()):
            yield solver.solve(lam, None if number else start_w)


class GlassoSolver:
    """Solves decreasing lambdas, each from the solution before it."""

    def __init__(self, problem: GlassoProblem, team: _ext.Team, last_lambda: float, start: Any) -> None:
        self.problem, self._sample, self._team = problem, problem.sample, team
        self._precision, self._last_lambda = start, np.inf
        self._largest_in_double = routes.largest_in_double(problem.sample.p, problem.tol)
        # A given start may join components, which sparse storage cannot undo.
        self._sparse_works = problem.weights is None and start is None
        self._sparse: _ext.SparseSolver | None = None
        if self._sample.matrix is None and not routes.better_stored(self._sample, last_lambda, routes.DENSE_AT_THE_END):
            self._sample.screen_for(last_lambda, routes.LISTED_SHARE_OF_LAMBDA, team)
        else:
            self._sample.stored(team)
        self._open_components()

    def _open_components(self) -> None:
        source = self._sample.source(self.problem.weights)
        if self._sample.matrix is None:
            self._tree, top = None, self._sample.largest_off_diagonal(self._team)
        else:
            heads, tails, strengths = _ext.spanning_tree(source, self._team)
            order = np.argsort(-strengths, kind="stable")
            self._tree = heads[order], tails[order], -strengths[order]
            top = strengths.max(initial=0, where=np.isfinite(strengths))
        self._components = _ext.ComponentSolver(source, self.problem.diagonal_weights, top, self._team)

    def _split(self, lam: float) -> None:
        if self._tree is None and routes.better_stored(self._sample, lam, routes.DENSE_NOW):
            self._sample.stored(self._team)
            self._sparse, self._sparse_works = None, False
            self._open_components()
        if self._tree is None:
            self._components.connect(*self._sample.pairs_above(lam, self._team)[:2])
        else:
            heads, tails, weakness = self._tree
            count = weakness.searchsorted(-lam)
            self._components.connect(heads[:count], tails[:count])
        self._components.split(lam, self._precision, self._largest_in_double)

    def solve(self, lam: float, start_w: np.ndarray | None = None) -> Solution:
        if lam == 0 and (flat := np.flatnonzero(self._sample.variances == 0)).size:
            raise NoSolutionError(f"{name_columns(flat, self._sample.labels)} has zero variance and no penalty")
        self._split(lam)
        cold = self._precision is None and self.problem.weights is None
        if cold and self._components.largest > routes.LARGE_COMPONENT and self._sample.is_nearly_diagonal_at(lam):
            self._components.start_from_thresholded()
        deferred, parts = self._solve_apart(lam)
        whole, failed = self._solve_in_dense_storage(lam, deferred, start_w)
        parts += [self._solve_warily(lam, members) for members in failed]
        if parts:
            matrices, residuals, counts, taken = zip(whole._replace(precision=expand(whole.precision)), *parts)
            route = tuple(dict.fromkeys(sum(taken, ())))
            whole = Solution(compress(sum(matrices[1:], matrices[0])), max(residuals), sum(counts), route)
        self._precision, self._last_lambda = whole.precision, lam
        return whole

    def _solve_apart(self, lam: float) -> tuple[list[int], list[Solution]]:
        """The components that do not suit the batch in dense storage: their numbers and solutions."""
        if lam == 0 and self.problem.weights is None:
            unpenalized = self._components.components_above(1)
            return [n for n, _ in unpenalized], [self._solve_warily(lam, members) for _, members in unpenalized]
        if self._components.largest <= routes.LARGE_COMPONENT:
            return [], []
        numbers, large = zip(*self._components.components_above(routes.LARGE_COMPONENT))
        stored = self._sparse.stored if self._sparse else 0
        budget = self._sparse_works and routes.sparse_budget(self._sample, lam, list(map(len, large)), stored)
        if budget and (solution := self._solve_in_sparse_storage(lam, np.sort(np.concatenate(large)), budget)):
            return list(numbers), [solution]
        self._sparse, self._sparse_works = None, False
        return [], []

    def _solve_in_dense_storage(
        self, lam: float, deferred: list[int], start_w: np.ndarray | None
    ) -> tuple[Solution, list[np.ndarray]]:
        """Each component in single precision for as long as that reaches tol. Also returns those that failed."""
        components, sweeps, route = self._components, 0, []
        while True:
            for number in deferred:
                components.defer(number, self._sparse.w_norm if self._sparse else 1)
            require_memory(components.new_bytes(), f"a component of {components.largest:,} variables")
            failures = components.solve(self.problem.tol, self.problem.max_iter, self._precision, start_w)
            sweeps += components.sweeps
            route += ["float32"] * components.used_single + ["float64"] * components.used_double
            if all(failure.precise or failure.status == _ext.Status.EXHAUSTED for failure in failures):
                solution = Solution(components.precision(), components.residual, sweeps, tuple(dict.fromkeys(route)))
                return solution, [failure.members for failure in failures]
            start_w = None
            components.split(lam, self._precision, self._largest_in_double, True)

    def _solve_in_sparse_storage(self, lam: float, members: np.ndarray, budget: int) -> Solution | None:
        """None if W fills in, or the sweeps fail."""
        sample = self._sample
        wanted = LOOKAHEAD * lam if sample.matrix is None else sample.level_for_degree(8)
        sample.strong_pairs(routes.STRONG_MARGIN * lam, self._team, wanted)
        if self._sparse is None:
            self._sparse = _ext.SparseSolver(sample.p, self._team)
        scale = 1 / np.sqrt(sample.variances + lam * self.problem.diagonal_weights)
        status = self._sparse.solve(
            sample.source(), lam, members, scale, self._precision, self.problem.tol, self.problem.max_iter, budget
        )
        if status != _ext.Status.SOLVED:
            return None
        member_scale = np.zeros(sample.p)
        member_scale[members] = scale[members]
        precision = scale_entries(expand(self._sparse.scaled_precision()), member_scale, member_scale)
        precision.eliminate_zeros()
        precision.sort_indices()
        return Solution(precision, self._sparse.residual, self._sparse.sweeps, ("sparse",))

    def _solve_warily(self, lam: float, members: np.ndarray) -> Solution:
        """One component that the sweeps failed on, or that has no penalty, as a problem of its own."""
        require_memory(80.0 * len(members) ** 2, f"a dense component of {len(members):,} variables")
        whole = self.problem
        own = replace(
            whole,
            sample=SampleCovariance.from_matrix(self._sample.block(members, self._team)),
            weights=None if whole.weights is None else whole.weights[np.ix_(members, members)],
            diagonal_weights=whole.diagonal_weights[members],
        )
        last = expand(self._precision)[:, members][members] if self._last_lambda < np.inf else None
        solution = self._approach(own, lam, last) or self._rescue(own, lam, last)
        return solution._replace(precision=embed(solution.precision, members, self._sample.p))

    def _approach(self, exact: GlassoProblem, lam: float, last: sparse.csc_array | None) -> Solution | None:
        """With an indefinite S, a long step from the last lambda costs W its definiteness; shorter ones keep it."""
        if last is None or not 0 < lam < self._last_lambda or exact.sample.p < routes.SMALLEST_TO_APPROACH:
            return None
        s = exact.sample.stored(self._team)
        solver, reached, sweeps = GlassoSolver(exact, self._team, lam, compress(last)), self._last_lambda, 0
        for step in range(routes.MOST_SHORT_STEPS):
            dense = to_dense(solver._precision)
            safe = shortest_safe_ratio(s, dense)
            if not 0 < safe <= max(routes.SHORTEST_STEP, lam / reached):
                return None
            ratio = max(safe, lam / reached)
            is_last = ratio == lam / reached
            reached = lam if is_last else ratio * reached
            solver.problem = exact if is_last else replace(exact, tol=max(exact.tol, routes.TOL_ON_THE_WAY))
            solver._split(reached)
            start_w = None if step else s + ratio * (symmetric_inverse(dense) - s)
            solution, failed = solver._solve_in_dense_storage(reached, [], start_w)
            if failed:
                return None
            solver._precision, sweeps = solution.precision, sweeps + solution.sweeps
            if is_last:
                return solution._replace(precision=expand(solution.precision), sweeps=sweeps)
        return None

    def _rescue(self, own: GlassoProblem, lam: float, last: sparse.csc_array | None) -> Solution:
        s = own.sample.stored(self._team)
        weights = np.ones_like(s) if own.weights is None else own.weights.copy()
        np.fill_diagonal(weights, own.diagonal_weights)
        ratio = lam / self._last_lambda if lam else 0.0
        precision, residual, sweeps = rescue(
            s, penalties_at(lam, weights), last, ratio, own.tol, own.max_iter, self._team
        )
        return Solution(sparse.csc_array(precision), residual, sweeps, ("rescue",))
