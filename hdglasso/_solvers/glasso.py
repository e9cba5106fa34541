"""The graphical lasso along decreasing lambdas.

At each lambda it finds the positive definite precision matrix T that minimises

    -log det T + tr(S T) + lambda * sum of weights_jk |T_jk|.

The kernels work on W = inv(T), which maximises log det W in the box |W_jk - S_jk| <= lambda * weights_jk. The steps:

1. Split the variables into the connected components of the graph |S_jk| > lambda * weights_jk. T is block diagonal
   on them, so each is a problem of its own.
2. Solve the large components without a dense W, for as long as W or T's Cholesky factor stays sparse.
3. Solve the others in dense storage, in single precision first and in double where that falls short.
4. Approach any that still failed by shorter steps in lambda, or else hand it to `rescue`.
5. Add up the parts, and keep the sum as the start for the next lambda.

A long path on few variables goes first to the lanes kernel or, in stretches, to the plain solver. It takes these steps
from where those give up.

As lambda falls, components only merge, so the last solution has no entry between two of them. Every solution comes
with a bound on its optimality residual, whichever way it was found. The choices in `routes` therefore only tune speed.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, compress, embed, expand, to_dense
from hdglasso._base.linalg import eigenvalues_exceed, symmetric_inverse
from hdglasso._base.resources import require_memory
from hdglasso._data.listed_weights import ListedWeights, common_penalty, penalties_at
from hdglasso._solvers import routes
from hdglasso._solvers.large import LargeSolver
from hdglasso._solvers.plain import plain_batch
from hdglasso._solvers.problem import GlassoProblem, Pairs, Part, Resumption, Solution
from hdglasso._solvers.rescue import rescue, shortest_safe_ratio

RESCUE_BYTES_PER_ENTRY = 80.0  # room for ten float64 matrices of the component's size


def solve_glasso(
    problem: GlassoProblem,
    lambdas: np.ndarray,
    team: _ext.Team,
    start: Compressed | None,
    start_w: np.ndarray | None,
    after: Resumption | None = None,
) -> Iterator[Solution]:
    """Yield the solution at each of the decreasing lambdas.

    `start` is any precision matrix near the first solution, and `start_w` is its inverse. Either may be None.

    `after` is this same problem's solution at a lambda no smaller than the first. The path goes on from it, and the
    starts, which belong to the path's beginning, are ignored.
    """
    if after is not None:
        if after.lam < lambdas[0]:
            raise ValueError("internal error: a path can be resumed only towards smaller lambdas")
        start = start_w = None
    screen = problem.screen
    in_lanes = routes.suits_lanes(screen.p, len(lambdas))
    if in_lanes:
        problem = problem.with_dense_weights()
    if in_lanes or isinstance(problem.weights, np.ndarray):
        screen.stored(team)

    solutions = []
    if in_lanes:
        solutions = _solve_in_lanes(problem, lambdas, team, after)
    elif routes.suits_stretches(screen.p, len(lambdas)) and after is None and start is None:
        solutions = _solve_in_stretches(problem, lambdas, team)
    if solutions:
        yield from solutions
        lambdas = lambdas[len(solutions) :]
        start = solutions[-1].precision
        start_w = None
        after = None
    if not len(lambdas):
        return

    solver = GlassoSolver(problem, team, lambdas[-1], start)
    if after is not None:
        solver.resume(after)
    for lam in lambdas.tolist():
        yield solver.solve(lam, start_w)
        start_w = None  # from here on, the kernels keep W


def _solve_in_lanes(
    problem: GlassoProblem, lambdas: np.ndarray, team: _ext.Team, after: Resumption | None
) -> list[Solution]:
    """The solutions up to the first lambda that the lanes kernel cannot certify."""
    screen = problem.screen
    w = None
    if after is not None and routes.worth_inverting_for_lanes(screen.p, len(after.precision[0])):
        w = _inverse_or_none(after.precision)
    if after is not None and w is not None:
        last_lambda = after.lam
        start = (to_dense(after.precision), w)
    else:
        last_lambda = screen.largest_ratio(problem.weights, team)
        start = None
    source = screen.source(problem.weights)
    sweeps = min(problem.max_iter, routes.MOST_SWEEPS_IN_LANES)
    stopping = problem.tol, sweeps, problem.tol >= routes.TIGHTEST_IN_SINGLE
    fits = _ext.solve_in_lanes(source, problem.diagonal_weights, lambdas, last_lambda, *stopping, team, start)
    return [Solution(*fit, ("lanes",)) for fit in fits]


def _solve_in_stretches(problem: GlassoProblem, lambdas: np.ndarray, team: _ext.Team) -> list[Solution]:
    """The solutions up to the first stretch that is not plain. The stretches do not depend on the threads."""
    s = np.ascontiguousarray(problem.screen.stored(team))
    if not eigenvalues_exceed(s, routes.LEAST_EIGENVALUE_IN_STRETCHES):
        return []
    weights = None
    if problem.weights is not None or np.ptp(problem.diagonal_weights) or problem.diagonal_weights[0] not in (0, 1):
        weights = problem.weights_with_diagonal()
    # The threads take them in this order, so the slow ones come first.
    stretches = np.split(lambdas, np.multiply(routes.STRETCH_STARTS, len(lambdas)).astype(int))[::-1]
    count = len(stretches)
    batch = plain_batch([s] * count, [weights] * count, stretches, bool(problem.diagonal_weights.any()), team)
    is_solved = batch.solve(problem.tol, min(problem.max_iter, routes.MOST_PLAIN_SWEEPS))
    solutions = []
    for i in takewhile(is_solved.__getitem__, reversed(range(count))):
        solutions += [Solution(*batch.fit(i, rank)) for rank in range(len(stretches[i]))]
    return solutions


def _inverse_or_none(precision: Compressed) -> np.ndarray | None:
    """W, unless rounding has cost a nearly singular precision matrix its definiteness."""
    try:
        return _ext.invert_definite(to_dense(precision))
    except np.linalg.LinAlgError:
        return None


def _add_parts(whole: Solution, parts: list[Part]) -> Solution:
    """Fill in the components that `whole` has left empty."""
    precision = expand(whole.precision)
    residual = whole.residual
    sweeps = whole.sweeps
    route = whole.route
    for part in parts:
        precision = precision + part.precision
        residual = max(residual, part.residual)
        sweeps += part.sweeps
        route += part.route
    return Solution(compress(precision), residual, sweeps, tuple(dict.fromkeys(route)))


class _SpanningTree(NamedTuple):
    """A maximum spanning tree of |S| / weights, strongest edge first. It has the components at every lambda."""

    heads: np.ndarray
    tails: np.ndarray
    negated_strengths: np.ndarray  # so that they rise, as a binary search needs

    def edges_above(self, lam: float) -> tuple[np.ndarray, np.ndarray]:
        count = self.negated_strengths.searchsorted(-lam)
        return self.heads[:count], self.tails[:count]


class GlassoSolver:
    """Solves decreasing lambdas, down to `smallest_lambda`, each from the solution before it."""

    def __init__(
        self, problem: GlassoProblem, team: _ext.Team, smallest_lambda: float, start: Compressed | None
    ) -> None:
        screen = problem.screen
        self.problem = problem
        self._screen = screen
        self._team = team
        self._largest_in_double = routes.largest_in_double(screen.p, problem.tol)

        self._precision = start  # the last solution, or else the given start
        self._last_lambda = np.inf  # finite once `_precision` is a solution
        self._is_resuming = False  # there is a last solution, but the kernels do not hold its W
        self._deferred_w_norm = 1.0  # of the components that the dense kernel last skipped

        self._large = None if isinstance(problem.weights, np.ndarray) else LargeSolver(problem, team, start is not None)

        level = common_penalty(smallest_lambda, problem.weights)
        if screen.matrix is None and routes.better_stored(screen, level, routes.DENSE_AT_THE_END):
            screen.stored(team)
        if screen.matrix is None and level < np.inf:
            screen.screen_for(level, routes.LISTED_SHARE_OF_LAMBDA, team)
        self._open_components()

    def resume(self, after: Resumption) -> None:
        """Go on from a solution that another solver found. Call it before the first `solve`."""
        self._precision = after.precision
        self._last_lambda = after.lam
        self._is_resuming = True

    def solve(self, lam: float, start_w: np.ndarray | None = None) -> Solution:
        """The solution at the next lambda. `start_w` replaces the W that the last one left."""
        beyond = self._split(lam)
        deferred, parts = self._solve_apart(lam, beyond)
        if self._is_resuming and not deferred:
            start_w = self._resumed_w(lam)
        if start_w is None and self._suits_thresholded_start(lam):
            self._components.start_from_thresholded()
        solution, failed = self._solve_in_dense_storage(lam, deferred, start_w)
        parts += [self._solve_warily(lam, members) for members in failed]
        if parts:
            solution = _add_parts(solution, parts)
        self._precision = solution.precision
        self._last_lambda = lam
        self._is_resuming = False
        return solution

    # Step 1: the components, and where their W starts.

    def _open_components(self) -> None:
        """Set up the dense kernel. A spanning tree serves every lambda, unless S or the weights are no matrix."""
        weights = self.problem.weights
        source = self._screen.source(weights)
        self._tree: _SpanningTree | None = None
        if self._screen.matrix is None or isinstance(weights, ListedWeights):
            top_lambda = self._screen.largest_ratio(weights, self._team)
        else:
            heads, tails, strengths = _ext.spanning_tree(source, self._team)
            order = np.argsort(-strengths, kind="stable")
            self._tree = _SpanningTree(heads[order], tails[order], -strengths[order])
            top_lambda = strengths.max(initial=0, where=np.isfinite(strengths))  # unpenalised pairs are infinite
        self._components = _ext.ComponentSolver(source, self.problem.diagonal_weights, top_lambda, self._team)

    def _split(self, lam: float) -> Pairs | None:
        """Join the variables that this lambda connects, and lay out the components.

        Returns the pairs whose |S| exceeds their penalty, unless the spanning tree has spared listing them.
        """
        level = common_penalty(lam, self.problem.weights)
        if self._tree is None and routes.better_stored(self._screen, level, routes.DENSE_NOW):
            self._screen.stored(self._team)
            self.problem = self.problem.with_dense_weights()
            self._large = None
            self._open_components()
        if self._tree is None:
            heads, tails = self._screen.pairs_beyond(lam, self.problem.listed_weights, self._team)
        else:
            heads, tails = self._tree.edges_above(lam)
        self._components.connect(heads, tails)
        self._components.split(lam, self._precision, self._largest_in_double)
        return (heads, tails) if self._tree is None else None

    def _suits_thresholded_start(self, lam: float) -> bool:
        """Whether there is no W to start from, and S soft-thresholded at lambda is likely to be a definite one."""
        lacks_w = self._precision is None or self._is_resuming
        if not lacks_w or self.problem.weights is not None:
            return False
        return self._components.largest > routes.LARGE_COMPONENT and self._screen.is_nearly_diagonal_at(lam)

    def _resumed_w(self, lam: float) -> np.ndarray | None:
        """The W that an uninterrupted path would start from; None where it costs more than the sweeps it saves."""
        s = self._screen.matrix
        assert self._precision is not None
        if s is None or lam == 0 or not routes.worth_inverting(len(s), len(self._precision[0])):
            return None
        w = _inverse_or_none(self._precision)
        if w is None:
            return None
        # S + ratio * (W - S) lies in the box of this lambda.
        w -= s
        w *= lam / self._last_lambda
        w += s
        return w

    # Step 2: what does not suit dense storage.

    def _solve_apart(self, lam: float, beyond: Pairs | None) -> tuple[list[int], list[Part]]:
        """Solve the components that the dense kernel must skip. Returns their numbers, and their solutions."""
        if lam == 0 and self.problem.weights is None:  # the solution is inv(S), which needs no sweeps
            unpenalized = self._components.components_above(1)
            numbers = [number for number, _ in unpenalized]
            return numbers, [self._solve_warily(lam, members) for _, members in unpenalized]
        if self._components.largest > routes.LARGE_COMPONENT and self._large:
            large = self._components.components_above(routes.LARGE_COMPONENT)
            components = [members for _, members in large]
            part = self._large.solve(lam, components, beyond, self._precision, self._is_resuming)
            if part is not None:
                self._deferred_w_norm = part.w_norm
                return [number for number, _ in large], [part]
        return [], []

    # Step 3: dense storage.

    def _solve_in_dense_storage(
        self, lam: float, deferred: list[int], start_w: np.ndarray | None
    ) -> tuple[Solution, list[np.ndarray]]:
        """Solve all but the deferred components. Also returns the variables of each one that failed."""
        components = self._components
        sweeps = 0
        route = []
        while True:
            for number in deferred:
                components.defer(number, self._deferred_w_norm)
            require_memory(components.new_bytes(), f"a component of {components.largest:,} variables")
            failures = components.solve(self.problem.tol, self.problem.max_iter, self._precision, start_w)
            sweeps += components.sweeps
            if components.used_single:
                route.append("float32")
            if components.used_double:
                route.append("float64")
            if not components.n_retriable:
                break
            start_w = None
            components.split(lam, self._precision, self._largest_in_double, again=True)
        solution = Solution(components.precision(), components.residual, sweeps, tuple(dict.fromkeys(route)))
        return solution, [failure.members for failure in failures]

    # Step 4: what the sweeps failed on.

    def _solve_warily(self, lam: float, members: np.ndarray) -> Part:
        """Solve one component that the sweeps failed on, or that has no penalty, as a problem of its own."""
        size = len(members)
        require_memory(RESCUE_BYTES_PER_ENTRY * size**2, f"a dense component of {size:,} variables")
        own = self.problem.restricted_to(members, self._team)
        last = None
        if self._precision is not None and self._last_lambda < np.inf:
            last = expand(self._precision)[:, members][members]
        part = self._approach(own, lam, last) or self._rescue(own, lam, last)
        return part._replace(precision=embed(part.precision, members, self._screen.p))

    def _approach(self, own: GlassoProblem, lam: float, last: sparse.csc_array | None) -> Part | None:
        """Go from the last lambda to this one in short steps. Returns None if that fails.

        With an indefinite S, a long step costs W its definiteness, and shorter ones keep it.
        """
        if last is None or not 0 < lam < self._last_lambda or own.screen.p < routes.SMALLEST_TO_APPROACH:
            return None
        s = own.screen.stored(self._team)
        rough = replace(own, tol=max(own.tol, routes.TOL_ON_THE_WAY))
        precision = compress(last)
        solver = GlassoSolver(own, self._team, lam, precision)
        reached = self._last_lambda
        sweeps = 0
        for step in range(routes.MOST_SHORT_STEPS):
            dense = to_dense(precision)
            safe_ratio = shortest_safe_ratio(s, dense)
            ratio_left = lam / reached
            if not 0 < safe_ratio <= max(routes.SHORTEST_STEP, ratio_left):
                return None  # S is semidefinite, so the step was not to blame; or the solutions are about to end
            ratio = max(safe_ratio, ratio_left)
            is_last = ratio == ratio_left
            if is_last:
                reached = lam
                solver.problem = own
            else:
                reached = ratio * reached
                solver.problem = rough
            start_w = None
            if step == 0:  # after that, the kernel keeps W
                start_w = s + ratio * (symmetric_inverse(dense) - s)

            solver._split(reached)
            solution, failed = solver._solve_in_dense_storage(reached, [], start_w)
            if failed:
                return None
            solver._precision = precision = solution.precision
            sweeps += solution.sweeps
            if is_last:
                return Part(expand(precision), solution.residual, sweeps, solution.route)
        return None

    def _rescue(self, own: GlassoProblem, lam: float, last: sparse.csc_array | None) -> Part:
        """Solve by the slow and sure method, which raises if there is no minimiser."""
        s = own.screen.stored(self._team)
        penalty = penalties_at(lam, own.weights_with_diagonal())
        ratio = lam / self._last_lambda if lam else 0.0
        precision, residual, sweeps = rescue(s, penalty, last, ratio, own.tol, own.max_iter, self._team)
        return Part(sparse.csc_array(precision), residual, sweeps, ("rescue",))
