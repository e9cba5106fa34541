"""The graphical lasso of large components, by steps on T itself. Unlike sweeps, these need no whole W = inv(T).

Hubs make W fill in, but leave the Cholesky factor of T sparse. That factor proves T definite, and gives W at the
pairs that may be edges, which is all that the gradient needs. The steps:

1. Take as candidates the last solution's edges, and the pairs whose |S| exceeds their penalty.
2. Minimise over those, by the steps of `descent`. Single precision serves while the residual is large.
3. Check the conditions of all other pairs, by solves with the factor. Any that fail become candidates; go to 2.

Variables are scaled so that W has a unit diagonal, and a matrix is a vector on a `Pattern`. The residual comes from
T's true inverse, so the numbers below only tune speed.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.compressed import embed, expand
from hdglasso._base.resources import require_memory
from hdglasso._base.sparse_factor import SparseFactor
from hdglasso._data.listed_weights import ListedWeights, penalties_at
from hdglasso._data.screen import Screen
from hdglasso._solvers.descent import REMEMBERED_STEPS, Descent
from hdglasso._solvers.elimination import Pattern
from hdglasso._solvers.rescue import wanted_residual

ROUGH_RESIDUAL = 1e-3  # at which double precision takes over, and the other pairs may be checked early
LEAST_SECONDS_IN_SINGLE = 3e-3  # of an inversion; a quicker one has too few dense blocks to gain
MOST_INVERSIONS_IN_SINGLE = 200  # after so many, rounding may be what holds the steps up
AIM = 0.9  # the share of the wanted residual that the steps go down to, which leaves room for rounding
ROUNDINGS = 4  # W is trusted to so many epsilons, times the norms of T and W
BYTES_PER_CANDIDATE = 8 * (2 * REMEMBERED_STEPS + 24)
BYTES_PER_CHECKED_VARIABLE = 280  # on each thread


@dataclass(frozen=True)
class Candidates:
    """Some of the variables at one lambda, and the pairs among them that may be edges."""

    screen: Screen
    weights: ListedWeights | None
    lam: float
    members: np.ndarray  # their rising numbers in `screen`
    scale: np.ndarray  # 1 / sqrt(W_jj), by member
    pattern: Pattern

    def in_scale(self, team: _ext.Team) -> tuple[np.ndarray, np.ndarray]:
        """S, whose diagonal includes its penalty, and the penalties."""
        size = len(self.members)
        heads = self.members[self.pattern.heads]
        tails = self.members[self.pattern.tails]
        units = self.scale[self.pattern.heads] * self.scale[self.pattern.tails]
        penalties = self.lam if self.weights is None else penalties_at(self.lam, self.weights[heads, tails])
        s = self.screen.entries(heads, tails, team)
        return np.concatenate([np.ones(size), s * units]), np.concatenate([np.zeros(size), penalties * units])


class Fit(NamedTuple):
    precision: sparse.csc_array  # p x p, in the input's units, and zero but for the members
    residual: float
    inversions: int
    has_widened: bool  # whether pairs beyond the first candidates were needed
    w_norm: float  # its largest absolute row sum on the pattern


def _check_other_pairs(
    candidates: Candidates, factor: SparseFactor, descent: Descent, team: _ext.Team
) -> tuple[float, np.ndarray, np.ndarray]:
    """Step 3. Returns a bound on the residual, and the pairs whose violations exceed those of all the candidates."""
    size = len(candidates.members)
    require_memory(BYTES_PER_CHECKED_VARIABLE * size * team.threads, f"checking the pairs of {size:,} variables")
    order = factor.plan.position.argsort()
    row_sums = candidates.pattern.row_sums(np.abs(descent.precision))
    rounding = ROUNDINGS * np.finfo(float).eps * row_sums.max() * descent.w_norm
    variances = descent.w[:size]
    worst, ones, others = _ext.pairs_outside(
        factor.plan,
        factor.values,
        candidates.screen.source(candidates.weights),
        candidates.lam,
        candidates.members[order],
        candidates.scale[order],
        row_sums[order],
        variances.max(),
        descent.residual + rounding,
        team,
    )
    residual = float(np.maximum(worst, descent.residual))  # which, unlike max, keeps a NaN
    return (residual + rounding) / variances.min(), order[ones], order[others]


def _descend(descent: Descent, tol: float, most_inversions: int, *, roughly: bool) -> bool:
    """Step 2. False if the steps fail, or are too many."""
    while descent.residual > max(AIM * wanted_residual(tol, descent.precision), ROUGH_RESIDUAL if roughly else 0):
        if descent.inversions >= most_inversions or not descent.step():
            return False
    return True


def _begin(
    candidates: Candidates, factor: SparseFactor, start: np.ndarray, most_in_single: int, team: _ext.Team
) -> Descent | None:
    """A descent in double precision, from where single precision leads. None unless the start is definite."""
    require_memory(BYTES_PER_CANDIDATE * len(start), f"a graph of up to {len(candidates.pattern.heads):,} edges")
    descent = Descent(candidates.pattern, *candidates.in_scale(team), factor)
    if most_in_single and factor.seconds > LEAST_SECONDS_IN_SINGLE and descent.start_at(start, np.float32):
        _descend(descent, ROUGH_RESIDUAL, most_in_single, roughly=True)
        if descent.start_at(descent.precision, np.float64):
            return descent
    return descent if descent.start_at(start, np.float64) else None


def _in_units(candidates: Candidates, precision: np.ndarray) -> sparse.csc_array:
    heads, tails = candidates.pattern.entries()
    matrix = expand(candidates.pattern.compressed(precision * (candidates.scale[heads] * candidates.scale[tails])))
    matrix.eliminate_zeros()
    return embed(matrix, candidates.members, candidates.screen.p)


def solve_by_factor(
    candidates: Candidates,
    factor: SparseFactor,
    start: sparse.sparray,
    tol: float,
    most_inversions: int,
    expects_widening: bool,
    team: _ext.Team,
) -> Fit | None:
    """None if the steps fail, or are too many.

    `factor` is of the candidates. `start` is a definite matrix of the members, in scale, whose edges are candidates.
    With `expects_widening`, the other pairs are also checked early, before many steps are taken without them.
    """
    entries = start.tocoo()
    precision = candidates.pattern.matrix_of(entries.row, entries.col, entries.data)
    descent = _begin(candidates, factor, precision, min(most_inversions, MOST_INVERSIONS_IN_SINGLE), team)
    earlier_inversions = 0  # on narrower patterns
    is_early = expects_widening
    while descent and _descend(descent, tol, most_inversions - earlier_inversions, roughly=is_early):
        residual, ones, others = _check_other_pairs(candidates, factor, descent, team)
        if residual <= wanted_residual(tol, descent.precision):
            inversions = earlier_inversions + descent.inversions
            precision = _in_units(candidates, descent.precision)
            return Fit(precision, residual, inversions, earlier_inversions > 0, descent.w_norm)
        wider = candidates.pattern.with_edges(ones, others)
        if len(wider.heads) > len(candidates.pattern.heads):
            precision = wider.matrix_of(*candidates.pattern.entries(), descent.precision)
            earlier_inversions += descent.inversions
            candidates = replace(candidates, pattern=wider)
            factor = factor.widened(wider.heads, wider.tails)
            descent = _begin(candidates, factor, precision, 0, team) if factor.seconds < np.inf else None
        elif not is_early:
            break  # rounding keeps the bound above tol
        is_early = False
    return None
