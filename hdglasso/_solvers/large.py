"""The large components of a graphical lasso, for as long as they need no dense W.

Sweeps in sparse storage serve while W itself is nearly sparse, and steps on T's Cholesky factor while that is. Each
lambda takes whichever is expected to be quickest. As lambda falls both only fill in, so one that has failed is not
tried again. A factor that was too dear is, once its rivals have become much dearer.
"""

import math
from contextlib import suppress

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, expand, scale_entries
from hdglasso._base.errors import MemoryLimitError
from hdglasso._base.sparse_factor import SparseFactor, affordable_factor
from hdglasso._data.listed_weights import common_penalty, is_allowed
from hdglasso._data.screen import LOOKAHEAD
from hdglasso._solvers import routes
from hdglasso._solvers.elimination import Pattern
from hdglasso._solvers.factored import Candidates, solve_by_factor
from hdglasso._solvers.problem import GlassoProblem, Pairs, Part


def _list_strong_pairs(problem: GlassoProblem, lam: float, team: _ext.Team) -> None:
    """Both routes need those somewhat below the penalty."""
    screen = problem.screen
    level = common_penalty(lam, problem.weights)
    if level == math.inf:
        return
    if screen.matrix is None:
        wanted_floor = LOOKAHEAD * level
    else:
        wanted_floor = screen.level_for_degree(routes.LISTED_DEGREE_IF_STORED)
    screen.strong_pairs(routes.STRONG_MARGIN * level, team, wanted_floor)


def _scale_at(problem: GlassoProblem, lam: float) -> np.ndarray:
    """1 / sqrt(W_jj), which the optimality conditions fix."""
    return 1 / np.sqrt(problem.screen.variances + lam * problem.diagonal_weights)


class _FactorRoute:
    """Steps on the Cholesky factor, with what the last lambda has taught about their cost."""

    def __init__(self, problem: GlassoProblem, team: _ext.Team) -> None:
        self._problem = problem
        self._team = team
        self._too_dear = 0.0  # seconds that one inversion is known to exceed
        self._fewest_members: float = routes.SMALLEST_FOR_FACTOR  # infinite once the steps have failed
        self._inversions: float = routes.FIRST_INVERSIONS  # that the next lambda is expected to take
        self._n_cycles = 0  # about how many edges beyond a tree's the last factor had
        self._has_widened = True

    def candidates(
        self, lam: float, members: np.ndarray, beyond: Pairs | None, last: Compressed | None
    ) -> Candidates | None:
        """None where this route is out of the question."""
        if len(members) < self._fewest_members:
            return None
        screen = self._problem.screen
        weights = self._problem.listed_weights
        ones, others = beyond or screen.pairs_beyond(lam, weights, self._team)
        if last is not None:
            edges = sparse.triu(expand(last), 1, format="coo")
            if weights is not None and not is_allowed(weights, edges.row, edges.col).all():  # it is a given start
                return None
            ones = np.concatenate([ones, edges.row])
            others = np.concatenate([others, edges.col])
        number = np.full(screen.p, -1, np.intc)
        number[members] = np.arange(len(members))
        ones = number[ones]
        others = number[others]
        within = (ones >= 0) & (others >= 0)
        pattern = Pattern.of_edges(len(members), ones[within], others[within])
        return Candidates(screen, weights, lam, members, _scale_at(self._problem, lam)[members], pattern)

    def lose_to_dense_storage(self, n_members: int) -> None:
        """More edges make the factor dearer still, so only more variables can turn the tables."""
        self._fewest_members = max(self._fewest_members, routes.RETRIAL_SIZE_GROWTH * n_members)

    def _factor_that_beats(self, pattern: Pattern, rival_seconds: float) -> SparseFactor | None:
        seconds_left = rival_seconds - routes.seconds_beside_factor(pattern, self._inversions)
        most_seconds = seconds_left / self._inversions
        if not most_seconds > routes.RETRIAL_GROWTH * self._too_dear:
            return None
        factor = affordable_factor(pattern.size, pattern.heads, pattern.tails, most_seconds, self._n_cycles, self._team)
        if factor is None or self._inversions * factor.seconds + factor.seconds_of_columns > seconds_left:
            self._too_dear = most_seconds
            return None
        return factor

    def solve(self, candidates: Candidates, last: Compressed | None, rival_seconds: float) -> Part | None:
        """None unless this is expected to take less than the rival's seconds, and succeeds."""
        problem = self._problem
        pattern = candidates.pattern
        factor = self._factor_that_beats(pattern, rival_seconds)
        if factor is None:
            return None
        _list_strong_pairs(problem, candidates.lam, self._team)
        start = sparse.eye_array(pattern.size)
        if last is not None:
            members = candidates.members
            start = scale_entries(expand(last)[:, members][members], 1 / candidates.scale, 1 / candidates.scale)
        most = min(problem.max_iter, routes.MOST_INVERSIONS)
        fit = None
        with suppress(MemoryLimitError):  # another route may need less, and else says what it needs
            fit = solve_by_factor(candidates, factor, start, problem.tol, most, self._has_widened, self._team)
        if fit is None:
            self._fewest_members = math.inf
            return None
        self._has_widened = fit.has_widened
        self._inversions = routes.INVERSIONS_GROWTH * fit.inversions
        self._n_cycles = len(pattern.heads) - pattern.size
        return Part(fit.precision, fit.residual, fit.inversions, ("factor",), fit.w_norm)


class _SparseRoute:
    """Sweeps in sparse storage, with the W that the last ones left."""

    def __init__(self, problem: GlassoProblem, team: _ext.Team) -> None:
        self._problem = problem
        self._team = team
        self._kernel: _ext.SparseSolver | None = None
        self._has_missed_a_lambda = False

    def miss_a_lambda(self) -> None:
        """Another solver has solved it, so any W is out of date."""
        self._kernel = None
        self._has_missed_a_lambda = True

    def budget(self, lam: float, sizes: list[int]) -> int | None:
        level = common_penalty(lam, self._problem.weights)
        return routes.sparse_budget(self._problem.screen, level, sizes, self._kernel.stored if self._kernel else 0)

    def solve(self, lam: float, members: np.ndarray, last: Compressed | None, budget: int) -> Part | None:
        """None if W fills in, or the sweeps fail."""
        problem = self._problem
        screen = problem.screen
        _list_strong_pairs(problem, lam, self._team)
        kernel = self._kernel = self._kernel or _ext.SparseSolver(screen.p, self._team)
        # The last coefficients without their W look converged too early, and take more sweeps than zeros do.
        start = None if self._has_missed_a_lambda else last
        self._has_missed_a_lambda = False
        scale = _scale_at(problem, lam)
        source = screen.source(problem.weights)
        if (
            kernel.solve(source, lam, members, scale, start, problem.tol, problem.max_iter, budget)
            != _ext.Status.SOLVED
        ):
            return None

        # Back to the input's units. A scale of zero removes the variables that belong to other parts.
        member_scale = np.zeros(screen.p)
        member_scale[members] = scale[members]
        precision = scale_entries(expand(kernel.scaled_precision()), member_scale, member_scale)
        precision.eliminate_zeros()
        precision.sort_indices()
        return Part(precision, kernel.residual, kernel.sweeps, ("sparse",), kernel.w_norm)


def _dense_seconds(candidates: Candidates, components: list[np.ndarray]) -> float:
    degrees = np.zeros(candidates.screen.p)
    degrees[candidates.members] = candidates.pattern.degrees()
    return sum(routes.dense_seconds(len(members), degrees[members].sum()) for members in components)


class LargeSolver:
    """Solves the large components of decreasing lambdas together. The weights must be no matrix."""

    def __init__(self, problem: GlassoProblem, team: _ext.Team, has_start: bool) -> None:
        self._factor = _FactorRoute(problem, team)
        # A given start may join components, which sparse storage cannot undo.
        self._sparse = None if has_start else _SparseRoute(problem, team)

    def solve(
        self, lam: float, components: list[np.ndarray], beyond: Pairs | None, last: Compressed | None, resumes: bool
    ) -> Part | None:
        """None if dense storage must take this lambda.

        `beyond` has the pairs whose |S| exceeds their penalty, if those are at hand. `last` is the last solution, or
        else a start.
        """
        members = np.sort(np.concatenate(components))
        candidates = self._factor.candidates(lam, members, beyond, last)
        dense_seconds = _dense_seconds(candidates, components) if candidates else math.inf
        if self._sparse and (budget := self._sparse.budget(lam, [len(each) for each in components])):
            sparse_seconds = routes.sparse_seconds(candidates.pattern) if candidates else math.inf
            if part := self._by_factor(candidates, last, min(sparse_seconds, dense_seconds)):
                self._sparse.miss_a_lambda()
                return part
            if resumes:
                self._sparse.miss_a_lambda()
            if part := self._sparse.solve(lam, members, last, budget):
                return part
        self._sparse = None
        part = self._by_factor(candidates, last, dense_seconds)
        if candidates and not part:
            self._factor.lose_to_dense_storage(len(members))
        return part

    def _by_factor(self, candidates: Candidates | None, last: Compressed | None, rival_seconds: float) -> Part | None:
        return self._factor.solve(candidates, last, rival_seconds) if candidates else None
