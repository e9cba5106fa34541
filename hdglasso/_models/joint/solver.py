"""The joint graphical lasso along decreasing lambdas. Over the precisions T of K groups, it minimises

    sum(weight * (-log det T + tr(S T))) + lambda * (sparsity * lasso(T) + similarity * coupling(T)).

The kernels work on the dual: a definite W for each group, which is feasible when weight * (W - S) is a subgradient of
the penalty at zero. For each lambda:

1. Split the variables into components, and bundle the small ones into blocks.
2. Start each block from the last lambda's W, shrunk towards S by the ratio of the lambdas. That keeps it feasible, and
   definite if S is semidefinite. An indefinite S is approached in shorter steps.
3. Sweep over the columns (cython_ext/joint/) until the residual, from the true inverses, reaches `tol`. The sweeps
   are over-relaxed (pace.py), and those that crawl even so are extrapolated instead (extrapolation.py).
4. Columns are solved only roughly, which can take a nearly singular W so far from feasible that the sweeps break down.
   The block then starts again from the top lambda, with short steps and finer columns.

A resumed path has only the last lambda's precisions, which start the columns. Their inverses, made feasible, stand in
for its W where that pays. Elsewhere W comes down from the top lambda, as in a new path.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from hdglasso import _ext
from hdglasso._base.compressed import Compressed
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.linalg import ZERO_EIGENVALUE, cholesky_or_none, eigenvalues_exceed
from hdglasso._base.resources import factorize_each, interruptible, require_memory
from hdglasso._models.joint.extrapolation import STATES, Extrapolator
from hdglasso._models.joint.pace import Pace
from hdglasso._models.joint.stacked import Stacked

COUPLINGS = {"group": _ext.Coupling.GROUP, "fused": _ext.Coupling.FUSED, "sequence": _ext.Coupling.SEQUENCE}
SMALLEST_BUNDLE = 48  # smaller components are solved together, since each call has its cost
BYTES_PER_ENTRY = 25.0  # of a block's K matrices, at the peak
BYTES_PER_DENSE_ENTRY = 80.0  # the same without a penalty, where the sparse matrices are full
SINGULAR = 1e-12  # correlations with a smaller eigenvalue have no inverse

# Changes and tolerances are on the scale of correlations.
INNER_SHARE = 0.015  # of the last sweep's change: how well each column is solved; rougher ones slow the sweeps
FINE_INNER_SHARE = 1e-5  # the same after a breakdown, and for extrapolation, which magnifies the columns' errors
RELAXED_SHARE = 0.5  # of the room: sweeps that change more are not over-relaxed, which takes W out of its set
FINEST_CHANGE = 1e-14
STALLED_CHANGE = 1e-12  # below it, a residual that no longer halves is due to rounding
LEAST_GOAL = 0.01  # over the present change: the change at which the residual is next computed

PATIENCE = 50  # sweeps at one lambda before extrapolation begins
SWEEPS_PER_STATE = 3  # on record for extrapolation
LARGEST_RECORD = 2**28  # bytes; a larger block is swept without extrapolation

MOST_SHORT_STEPS = 40
TOL_ON_THE_WAY = 1e-4  # at the lambdas of short steps
KEPT_DEFINITENESS = 0.3  # by a step towards an indefinite S
BROKEN_RESIDUAL = 1e-2  # sweeps that stop by themselves above it, and above tol, have broken down
CAREFUL_RATIO = 0.2  # of successive lambdas after a breakdown

# Recovering W costs an inversion, and saves about one sweep. Timed on chains and factor models of 10 to 700 variables,
# it paid only where the precisions had about this many entries in a column, and this share of p.
LEAST_DEGREE_TO_RECOVER = 8
LEAST_DENSITY_TO_RECOVER = 0.02


@dataclass(frozen=True)
class JointProblem:
    """Every group's S, the form of the penalty, and when to stop."""

    s: np.ndarray  # by group
    names: Sequence[Hashable]
    weights: np.ndarray
    pair_weights: np.ndarray | None
    coupling: str
    sparsity: float  # the two penalties at lambda = 1
    similarity: float
    is_semidefinite: bool  # False if that is not known
    tol: float
    max_iter: int

    def source(self) -> _ext.JointSource:
        """The problem as the kernels take it."""
        coupling = COUPLINGS[self.coupling]
        return _ext.JointSource(self.s, self.weights, self.pair_weights, coupling, self.sparsity, self.similarity)

    def restricted_to(self, members: np.ndarray) -> "JointProblem":
        """The problem on these variables alone, which are in rising order."""
        if len(members) == self.s.shape[1]:
            return self
        block = np.ix_(members, members)
        pair_weights = None if self.pair_weights is None else self.pair_weights[block]
        return replace(self, s=np.array([s[block] for s in self.s]), pair_weights=pair_weights)


class JointSolution(NamedTuple):
    """The fit at one lambda."""

    precisions: list[Compressed]  # p x p with sorted indices, one for each group
    residual: float
    sweeps: int  # the most that a component took


class _StackedFit(NamedTuple):
    """The fit of one block at one lambda, with its precisions as one matrix."""

    precisions: Stacked
    residual: float
    sweeps: int


def _diagonal_w(s: np.ndarray) -> np.ndarray:
    """The W of empty graphs, which is feasible from the top lambda up."""
    w = np.zeros(s.shape)
    np.einsum("kii->ki", w)[:] = np.einsum("kii->ki", s)
    return w


def _least_eigenvalue(s: np.ndarray, w: np.ndarray) -> float:
    """The least eigenvalue of inv(W) S."""
    return eigh(s, w, eigvals_only=True, subset_by_index=(0, 0), check_finite=False)[0]


class _Block:
    """Some whole components, with a W that is definite and all but feasible at the lambda last solved."""

    def __init__(self, problem: JointProblem, w: np.ndarray, start: Stacked, pace: Pace, team: _ext.Team) -> None:
        self.problem = problem
        self.w = w  # the sweeper changes it in place
        self.pace = pace
        self._team = team
        self._source = problem.source()
        self._scales = np.array([s.diagonal() ** -0.5 for s in problem.s])
        self._sweeper = _ext.JointSweeper(self._source, w, start.matrix, self._scales, team)
        self._sweeps = 0
        self._is_careful = False  # True after a breakdown

    def certify(self, lam: float) -> tuple[_StackedFit, float]:
        """The present precisions with their residual, infinite unless they are definite; and their penalty."""
        inverses = np.zeros(self.w.shape)
        precisions = Stacked(self._sweeper.precisions(inverses), len(inverses))
        try:
            factorize_each(_ext.invert_definite, inverses, self._team.threads)
        except np.linalg.LinAlgError:
            return _StackedFit(precisions, np.inf, self._sweeps), 0
        worst, penalty = self._source.violation(lam, precisions.matrix, inverses, self._scales, self._team)
        k, i, j, values = precisions.entries()
        scaled = values / self._scales[k, i] / self._scales[k, j]
        rounding = 4 * np.finfo(float).eps * np.bincount(j, np.abs(scaled)).max()
        return _StackedFit(precisions, worst + rounding, self._sweeps), penalty

    def _room(self, lam: float) -> float:
        """About how far the penalty lets W move from a singular S. The columns' errors must stay below that.

        Fusion charges nothing for what the groups share, so beyond the lasso's own size a coupling adds no room.
        """
        problem = self.problem
        penalty = lam * (problem.sparsity + min(problem.similarity, 1))
        return penalty * self._scales.min() ** 2 / problem.weights.max()

    def _converge(self, lam: float, tol: float) -> tuple[_StackedFit, float]:
        """Sweeps until the residual reaches `tol`, or can get no lower. Returns what `certify` does."""
        room = self._room(lam)
        inner_share = FINE_INNER_SHARE if self._is_careful else INNER_SHARE
        extrapolator = Extrapolator(self._source, self.problem.weights, self._scales, lam, self.w, self._team)
        can_extrapolate = STATES * self.w.nbytes <= LARGEST_RECORD
        can_relax = self.problem.is_semidefinite and not self._is_careful
        changes: list[float] = []
        change = 1.0
        goal = tol * self.pace.gain  # the change at which the residual is worth computing
        last_residual = np.inf
        while True:
            omega = self.pace.omega if can_relax and change < RELAXED_SHARE * room else 1
            change = self._sweeper.sweep(lam, max(inner_share * min(change, room), FINEST_CHANGE), omega)
            changes.append(change)
            self._sweeps += 1
            is_over = self._sweeps >= self.problem.max_iter or not FINEST_CHANGE < change < np.inf
            if change <= goal or is_over:
                solution, penalty = self.certify(lam)
                is_stalled = change < STALLED_CHANGE and solution.residual > last_residual / 2
                if solution.residual <= tol or is_over or is_stalled:
                    if not is_over:
                        self.pace.adapt_gain(change, solution.residual)
                    return solution, penalty
                goal = change * max(0.5 * tol / solution.residual, LEAST_GOAL)
                last_residual = solution.residual
            if omega > 1:
                self.pace.adapt_omega(changes)
            if can_extrapolate and len(changes) >= PATIENCE and len(changes) % SWEEPS_PER_STATE == 0:
                inner_share = FINE_INNER_SHARE
                can_relax = False
                extrapolator.record()

    def _safe_ratio(self) -> float:
        """The least ratio r of the next lambda to the last, which leaves S + r (W - S) clearly definite."""
        ratio = CAREFUL_RATIO if self._is_careful else 0.0
        if self.problem.is_semidefinite:
            return ratio
        least = min(interruptible(_least_eigenvalue, s, w) for s, w in zip(self.problem.s, self.w))
        if least > -ZERO_EIGENVALUE:
            return ratio
        return max(ratio, -least / (1 - KEPT_DEFINITENESS - least))

    def _shrink_w(self, ratio: float, together: np.ndarray) -> None:
        """Sets W to S + ratio (W - S), and to zero between components."""
        for s, w in zip(self.problem.s, self.w):
            w -= s
            w *= ratio
            w += s
            np.copyto(w, 0, where=~together)

    def _step_down(self, lam: float, reached: float, together: np.ndarray) -> _StackedFit | None:
        """Lowers lambda from `reached` to `lam` in safe steps. None if the objective is unbounded, or all but so."""
        problem = self.problem
        for _ in range(MOST_SHORT_STEPS):
            step = max(lam, reached * self._safe_ratio())
            if step < reached:
                self._shrink_w(step / reached, together)
            else:
                self._shrink_w(1, together)
            reached = step
            solution, penalty = self._converge(step, problem.tol if step == lam else TOL_ON_THE_WAY)
            has_sweeps_left = self._sweeps < problem.max_iter
            if solution.residual == np.inf and has_sweeps_left and self._is_careful and not problem.is_semidefinite:
                return None
            if step == lam:
                return solution
            if solution.residual == np.inf or not has_sweeps_left:
                return self.certify(lam)[0]
            k, i, j, values = solution.precisions.entries()
            linear = (problem.weights[k] * problem.s[k, i, j]) @ values + penalty * lam / step
            if penalty and linear < 0:  # then the objective falls for ever along the multiples of these precisions
                return None
        if problem.is_semidefinite:
            return self.certify(lam)[0]
        return None

    def _has_broken_down(self, solution: _StackedFit) -> bool:
        """Whether the sweeps stopped far from the solution, although more were allowed."""
        is_near = solution.residual <= max(BROKEN_RESIDUAL, self.problem.tol)
        return not is_near and self._sweeps < self.problem.max_iter

    def _start_again(self) -> None:
        """Goes back to the top lambda, to come down with more care."""
        start = Stacked.of_empty_graphs(self.problem.s).matrix
        self.w[:] = _diagonal_w(self.problem.s)
        self._sweeper = _ext.JointSweeper(self._source, self.w, start, self._scales, self._team)
        self._is_careful = True

    def solve(self, lam: float, reached: float, together: np.ndarray) -> _StackedFit:
        """The fit at `lam`, from the W at `reached`. `together` marks the pairs that lie within a component."""
        problem = self.problem
        solution = self._step_down(lam, reached, together)
        if solution is not None and self._has_broken_down(solution):
            self._start_again()
            solution = self._step_down(lam, self._source.top_lambda(self._team), together)
        if solution is not None:
            return solution
        least = [np.linalg.eigvalsh(s * np.outer(scale, scale))[0] for s, scale in zip(problem.s, self._scales)]
        raise NoSolutionError(
            f"S is indefinite, most of all in group {problem.names[int(np.argmin(least))]!r}, and so small a penalty "
            "leaves the objective unbounded, or all but so; use a larger lambda"
        )


def _unpenalized(problem: JointProblem, team: _ext.Team) -> _StackedFit:
    """The fit at lambda = 0, which is the inverse of each S."""
    require_memory(BYTES_PER_DENSE_ENTRY * problem.s.size, f"{len(problem.s)} dense precision matrices")
    for name, s in zip(problem.names, problem.s):
        if not eigenvalues_exceed(s, SINGULAR):
            raise NoSolutionError(f"in group {name!r}, S is singular or indefinite, so it needs a penalty")
    inverses = problem.s.copy()
    factorize_each(_ext.invert_definite, inverses, team.threads)
    k, i, j = np.nonzero(inverses)
    precisions = Stacked.of_entries(k, i, j, inverses[k, i, j], inverses.shape)
    return _Block(problem, problem.s.copy(), precisions, Pace(), team).certify(0)[0]


def _bundles(component: np.ndarray) -> Iterator[np.ndarray]:
    """The variables of each block: a large component alone, or several small ones. The smallest come first."""
    sizes = np.bincount(component)
    order = np.lexsort((component, sizes[component]))
    ends = np.cumsum(np.sort(sizes[sizes > 0]))
    next_sizes = np.append(np.diff(ends), SMALLEST_BUNDLE)
    first = 0
    for end, next_size in zip(ends, next_sizes):
        if end - first >= SMALLEST_BUNDLE or next_size >= SMALLEST_BUNDLE:
            yield np.sort(order[first:end])
            first = end


def _earlier_w(s: np.ndarray, members: np.ndarray, blocks: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The W of these members at the last lambda, from that lambda's blocks and their W. Without any, it is diagonal."""
    w = _diagonal_w(s)
    for others, earlier in blocks:
        _, here, there = np.intersect1d(members, others, assume_unique=True, return_indices=True)
        if len(here) == len(members) == len(others):
            return earlier
        if len(here) > 0:
            for k in range(len(w)):
                w[k][np.ix_(here, here)] = earlier[k][np.ix_(there, there)]
    return w


def _recovery_pays(problem: JointProblem, precisions: Stacked) -> bool:
    """Whether it is quicker to recover W from these precisions than to bring it down from the top lambda."""
    if not problem.is_semidefinite:  # the way down takes many short steps
        return True
    least = max(LEAST_DEGREE_TO_RECOVER, LEAST_DENSITY_TO_RECOVER * precisions.n_variables)
    return precisions.entries_per_column >= least


def _recovered_blocks(
    problem: JointProblem, lam: float, component: np.ndarray, precisions: Stacked, team: _ext.Team
) -> list[tuple[np.ndarray, np.ndarray]] | None:
    """The members and the W of each block at `lam`, from the precisions there.

    None if some W cannot be made both feasible and definite, as after a fit that stopped far from its solution.
    """
    blocks = []
    for members in _bundles(component):
        _require_room(problem, members)
        own = problem.restricted_to(members)
        k, i, j, values = precisions.among(members).entries()
        w = np.zeros(own.s.shape)
        w[k, i, j] = values
        try:
            factorize_each(_ext.invert_definite, w, team.threads)
        except np.linalg.LinAlgError:
            return None
        own.source().make_feasible(lam, w, team)
        if any(cholesky_or_none(matrix) is None for matrix in w):
            return None
        blocks.append((members, w))
    return blocks


def _is_usable(matrices: list[Compressed]) -> bool:
    """Whether the precisions can start the columns. Sweeps that broke down may have left them infinite."""
    return all(np.isfinite(values).all() for values, _, _ in matrices)


def _require_room(problem: JointProblem, members: np.ndarray) -> None:
    """Raises MemoryLimitError unless a block of these variables fits in memory."""
    size = len(members)
    require_memory(BYTES_PER_ENTRY * len(problem.s) * size**2, f"a component of {size:,} variables")


def solve_joint(
    problem: JointProblem, lambdas: np.ndarray, team: _ext.Team, after: tuple[float, list[Compressed]] | None = None
) -> Iterator[JointSolution]:
    """Yields the fit at each of the decreasing lambdas. Raises NoSolutionError at the first that has none.

    `after` resumes a path: it is a larger lambda, and this problem's precisions there.
    """
    if not problem.is_semidefinite:
        problem = replace(problem, is_semidefinite=all(eigenvalues_exceed(s, -ZERO_EIGENVALUE) for s in problem.s))
    source = problem.source()
    top = source.top_lambda(team)

    # What the last lambda leaves for the next.
    reached = top
    pace = Pace()
    blocks: list[tuple[np.ndarray, np.ndarray]] = []
    if after is None or not _is_usable(after[1]):
        precisions = Stacked.of_empty_graphs(problem.s)
    else:
        last_lam, matrices = after
        precisions = Stacked.of_groups(matrices, problem.s.shape)
        if last_lam < top and _recovery_pays(problem, precisions):
            recovered = _recovered_blocks(problem, last_lam, source.components(last_lam, team), precisions, team)
            if recovered is not None:
                reached = last_lam
                blocks = recovered

    for lam in lambdas.tolist():
        if lam == 0:
            fit = _unpenalized(problem, team)
            yield JointSolution(precisions=fit.precisions.by_group(), residual=fit.residual, sweeps=fit.sweeps)
            continue
        component = source.components(lam, team)
        solved_blocks = []
        entries = []
        solutions = []
        for members in _bundles(component):
            _require_room(problem, members)
            own = problem.restricted_to(members)
            start = precisions.among(members)
            block = _Block(own, _earlier_w(own.s, members, blocks), start, replace(pace), team)
            solution = block.solve(lam, reached, together=component[members, None] == component[members])
            k, i, j, values = solution.precisions.entries()
            entries.append((k, members[i], members[j], values))
            solutions.append(solution)
            solved_blocks.append((members, block.w))

        pace = block.pace  # the largest block's
        k, i, j, values = map(np.concatenate, zip(*entries))
        precisions = Stacked.of_entries(k, i, j, values, problem.s.shape)
        if lam < top:  # a W from above the top need not be feasible at the top
            blocks = solved_blocks
            reached = lam
        yield JointSolution(
            precisions=precisions.by_group(),
            residual=max(each.residual for each in solutions),
            sweeps=max(each.sweeps for each in solutions),
        )
