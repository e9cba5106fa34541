"""The joint graphical lasso along decreasing lambdas: its components, their starts, and the certificate.

The precisions of K groups travel as one sparse matrix, whose row i * K + k is row i of group k.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import eigh

from hdglasso import _ext
from hdglasso._base.compressed import compress, expand
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.linalg import cholesky_or_none
from hdglasso._base.resources import factorize_each, interruptible, require_memory

COUPLINGS = {"group": _ext.Coupling.GROUP, "fused": _ext.Coupling.FUSED, "sequence": _ext.Coupling.SEQUENCE}
SMALLEST_BUNDLE = 48  # smaller components are solved together, since each call has its cost
INNER_SHARE = 0.1  # of the last sweep's change: how well each column is solved
FINEST_CHANGE = 1e-14
MOST_SHORT_STEPS, TOL_ON_THE_WAY = 40, 1e-4
ROUNDING = 1e-9  # a smaller negative eigenvalue is a zero
KEPT_DEFINITENESS = 0.3  # by a step towards an indefinite S


@dataclass(frozen=True)
class JointProblem:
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
        penalty = COUPLINGS[self.coupling], self.sparsity, self.similarity
        return _ext.JointSource(self.s, self.weights, self.pair_weights, *penalty)

    def restricted_to(self, members: np.ndarray) -> "JointProblem":
        if len(members) == self.s.shape[1]:
            return self
        block = np.ix_(members, members)
        pair_weights = None if self.pair_weights is None else self.pair_weights[block]
        return replace(self, s=np.array([s[block] for s in self.s]), pair_weights=pair_weights)


class JointSolution(NamedTuple):
    precisions: sparse.csc_array
    residual: float
    sweeps: int  # the most that a component took


def _stacked(
    k: np.ndarray, i: np.ndarray, j: np.ndarray, values: np.ndarray, shape: tuple[int, ...]
) -> sparse.csc_array:
    return sparse.csc_array((values, (i * shape[0] + k, j)), (shape[0] * shape[1], shape[1]))


def _entries(precisions: sparse.csc_array) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    entries = precisions.tocoo()
    i, k = np.divmod(entries.row, entries.shape[0] // entries.shape[1])
    return k, i, entries.col, entries.data


class _Block:
    """Some whole components, with a W that is definite and all but feasible at `reached`."""

    def __init__(self, problem: JointProblem, w: np.ndarray, start: sparse.csc_array, team: _ext.Team) -> None:
        self.problem, self.w, self._team, self._source = problem, w, team, problem.source()
        self._scales = np.array([s.diagonal() ** -0.5 for s in problem.s])
        self._sweeper, self._sweeps = _ext.JointSweeper(self._source, w, compress(start), self._scales, team), 0

    def _symmetric(self) -> sparse.csc_array:
        """The mean of two columns keeps the zeros and the ties on which they agree."""
        shape = self.w.shape
        by_column = expand(self._sweeper.precisions(), shape[0] * shape[1])
        k, i, j, values = _entries(by_column)
        return (by_column + _stacked(k, j, i, values, shape)) / 2

    def _certify(self, lam: float) -> tuple[JointSolution, float]:
        """From the true inverses. Also returns the penalty."""
        k, i, j, values = _entries(precisions := self._symmetric())
        inverses, scaled = np.zeros(self.w.shape), values / self._scales[k, i] / self._scales[k, j]
        inverses[k, i, j] = values
        try:
            factorize_each(_ext.invert_definite, inverses, self._team.threads)
        except np.linalg.LinAlgError:
            return JointSolution(precisions, np.inf, self._sweeps), 0
        worst, penalty = self._source.violation(lam, compress(precisions), inverses, self._scales, self._team)
        rounding = 4 * np.finfo(float).eps * np.bincount(j, np.abs(scaled)).max()
        return JointSolution(precisions, worst + rounding, self._sweeps), penalty

    def _converge(self, lam: float, tol: float) -> tuple[JointSolution, float]:
        problem = self.problem
        level = lam * (problem.sparsity + problem.similarity) * self._scales.min() ** 2 / problem.weights.max()
        change, goal, failed = min(level, 1.0), tol / 2, np.inf
        while True:
            change = self._sweeper.sweep(lam, max(INNER_SHARE * min(change, level), FINEST_CHANGE))
            self._sweeps += 1
            is_over = self._sweeps >= problem.max_iter or not FINEST_CHANGE < change < np.inf
            if change <= goal or is_over:
                solution, penalty = self._certify(lam)
                if solution.residual <= tol or is_over or (change < 1e-12 and solution.residual > failed / 2):
                    return solution, penalty
                goal, failed = change * max(0.5 * tol / solution.residual, 0.01), solution.residual

    def _safe_ratio(self) -> float:
        """The least r that leaves S + r (W - S) clearly definite; 0 if S is semidefinite."""
        if self.problem.is_semidefinite:
            return 0
        least = min(interruptible(_least_eigenvalue, s, w) for s, w in zip(self.problem.s, self.w))
        return 0 if least > -ROUNDING else -least / (1 - KEPT_DEFINITENESS - least)

    def solve(self, lam: float, reached: float, together: np.ndarray) -> JointSolution:
        """W is zero between components, which is where `together` is false."""
        problem = self.problem
        for _ in range(MOST_SHORT_STEPS):
            step = max(lam, reached * self._safe_ratio())
            for s, w in zip(problem.s, self.w):
                w -= s
                w *= min(step / reached, 1) if reached else 1
                w += s
                w *= together
            reached = step
            solution, penalty = self._converge(step, problem.tol if step == lam else TOL_ON_THE_WAY)
            if solution.residual == np.inf and self._sweeps < problem.max_iter and not problem.is_semidefinite:
                break
            if step == lam or self._sweeps >= problem.max_iter:
                return solution if step == lam else self._certify(lam)[0]
            k, i, j, values = _entries(solution.precisions)
            # If so, the objective falls for ever along the multiples of these precisions.
            if penalty and (problem.weights[k] * problem.s[k, i, j]) @ values + penalty * lam / step < 0:
                break
        worst = np.argmin([np.linalg.eigvalsh(s * np.outer(d, d))[0] for s, d in zip(problem.s, self._scales)])
        raise NoSolutionError(
            f"S is indefinite, most of all in group {problem.names[int(worst)]!r}, and so small a penalty leaves the "
            "objective unbounded, or all but so; use a larger lambda"
        )


def _least_eigenvalue(s: np.ndarray, w: np.ndarray) -> float:
    return eigh(s, w, eigvals_only=True, subset_by_index=(0, 0), check_finite=False)[0]


def _unpenalized(problem: JointProblem, team: _ext.Team) -> JointSolution:
    inverses = problem.s.copy()
    for name, inverse in zip(problem.names, inverses):
        spreads = np.sqrt(inverse.diagonal())
        if interruptible(np.linalg.eigvalsh, inverse / np.outer(spreads, spreads))[0] < 1e-12:
            raise NoSolutionError(f"in group {name!r}, S is singular or indefinite, so it needs a penalty")
    factorize_each(_ext.invert_definite, inverses, team.threads)
    k, i, j = np.nonzero(inverses)
    return _Block(problem, problem.s.copy(), _stacked(k, i, j, inverses[k, i, j], inverses.shape), team)._certify(0)[0]


def _bundles(component: np.ndarray) -> Iterator[np.ndarray]:
    sizes = np.bincount(component)
    order, first = np.lexsort((component, sizes[component])), 0
    ends = np.cumsum(np.sort(sizes[sizes > 0]))
    for end, following in zip(ends, np.append(np.diff(ends), SMALLEST_BUNDLE)):
        if end - first >= SMALLEST_BUNDLE or following >= SMALLEST_BUNDLE:
            yield np.sort(order[first:end])
            first = end


def _earlier_w(s: np.ndarray, members: np.ndarray, blocks: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Of these members. Before the first lambda it is diagonal."""
    w = np.zeros(s.shape)
    np.einsum("kii->ki", w)[:] = np.einsum("kii->ki", s)
    for others, earlier in blocks:
        _, here, there = np.intersect1d(members, others, assume_unique=True, return_indices=True)
        if len(here) == len(members) == len(others):
            return earlier
        for k in range(len(w) if len(here) else 0):
            w[k][np.ix_(here, here)] = earlier[k][np.ix_(there, there)]
    return w


def solve_joint(problem: JointProblem, lambdas: np.ndarray, team: _ext.Team) -> Iterator[JointSolution]:
    (n_groups, p, _), source = problem.s.shape, problem.source()
    k, i = np.divmod(np.arange(n_groups * p), p)
    precisions, top = _stacked(k, i, i, 1 / problem.s[k, i, i], problem.s.shape), source.top_lambda(team)
    reached = top
    blocks: list[tuple[np.ndarray, np.ndarray]] = []
    if not problem.is_semidefinite:
        lifted = (s + np.diag(ROUNDING * s.diagonal()) for s in problem.s)
        problem = replace(problem, is_semidefinite=all(cholesky_or_none(s) is not None for s in lifted))
    for lam in lambdas.tolist():
        if lam == 0:
            require_memory(80.0 * n_groups * p**2, f"{n_groups} dense precision matrices")
            yield _unpenalized(problem, team)
            continue
        component, solved, parts, solutions = source.components(lam, team), [], [], []
        for members in _bundles(component):
            require_memory(25.0 * n_groups * len(members) ** 2, f"a component of {len(members):,} variables")
            own, rows = problem.restricted_to(members), (members[:, None] * n_groups + np.arange(n_groups)).ravel()
            block = _Block(own, _earlier_w(own.s, members, blocks), precisions[:, members][rows], team)
            solutions.append(block.solve(lam, reached, component[members, None] == component[members]))
            k, i, j, values = _entries(solutions[-1].precisions)
            parts.append((k, members[i], members[j], values))
            solved.append((members, block.w))
        k, i, j, values = map(np.concatenate, zip(*parts))
        precisions = _stacked(k, i, j, values, problem.s.shape)
        blocks, reached = (solved, lam) if lam < top else ([], top)
        yield JointSolution(
            precisions, max(each.residual for each in solutions), max(each.sweeps for each in solutions)
        )
