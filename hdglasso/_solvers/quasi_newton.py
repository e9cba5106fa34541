"""Quasi-Newton steps for the fit of a large known graph. Unlike sweeps, they need no dense W.

They minimise -log det T + tr(S T) over T's diagonal and edges, by L-BFGS from the identity. The gradient is S - W on
the graph, with each edge counted twice, so a step costs one selected inversion.

Where many variables share a few factors, W has huge eigenvalues, and so T lies near the edge of the definite cone.
Plain steps run into that edge and then crawl along it. So the objective gains a barrier, (weight - 1) log det V'WV,
where V spans S's leading eigenvectors. It is convex, and keeps those eigenvalues of W about `weight` times smaller.
Its gradient is -(weight - 1) U U', where U U' = W V inv(V'WV) V'W is W's leading part. The weight falls to 1.

The Hessian is about the Kronecker square of W on the graph. Its first inverse has two parts:

1. a sum of the inverses of its blocks, one for each variable with its neighbours, with S in the place of W;
2. by Woodbury's formula, the stiff directions that U spans, which no block can see.

Every iterate is definite, up to the rounding of the precision in which it was inverted.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hdglasso._base.resources import require_memory
from hdglasso._solvers.elimination import Pattern
from hdglasso._solvers.lbfgs import curved, lbfgs_direction

LARGEST_NEIGHBORHOOD = 60  # a hub gets no block of its own, and those of its neighbours cover its edges
LARGEST_BLOCK = 150  # unknowns; the inverse of a larger one costs too much to make and to apply
ENTRIES_AT_ONCE = 2**20  # in a temporary array
# S on a large neighbourhood may be singular or indefinite although W is not, so its eigenvalues get a floor.
FLOOR_PER_VARIABLE = 0.002
NEIGHBORS_SHARE = 0.75  # of the inverse on the neighbours alone, which is taken off since their own blocks hold it
OVERLAP = 3.5  # about how many blocks then hold each unknown

LEADING_VECTORS = 16
POWER_STEPS = 4
ROWS_IN_CACHE = 256  # of the stiff directions, which are made so many at a time
ROUNDING_MARGIN = 1e-5  # on the diagonal in Woodbury's formula, so that its difference stays definite
HARMLESS_EIGENVALUE = 10  # of W; the first weight brings the largest down to about this
LARGEST_WEIGHT = 100
WEIGHT_RATIO = 0.75  # from one step to the next, unless the step had to be short
SHORT_STEP = 0.2
STEPS_BETWEEN_SPANS = 6  # each new span of the stiff directions costs about as much as an inversion
SETTLED_RESIDUAL = 0.03  # below it, the stiff directions hardly change

REMEMBERED_STEPS = 5  # older ones mislead, since the Hessian changes quickly
REMEMBERED_WHEN_SETTLED = 25
LARGEST_FALL = 0.4  # the share of T's curvature along U that one step may remove
STEEPEST_RISE = 0.8  # a step must end on a slope below this share of the descent that it began with
LINEAR_CURVATURE = 0.2  # a step's squared length in the Hessian's norm, below which the gradient is nearly linear
LONGEST_EXTRAPOLATION = 2.0  # of such a step; a length below 1 in that norm keeps T definite
SHORTER_STEP = 0.5
MOST_TRIALS = 12
LEAST_RESIDUAL_IN_SINGLE = 1e-4
IDLE_STEPS_IN_SINGLE = 8  # in a row without a new least residual, before rounding is taken to be the cause
IDLE_STEPS_IN_DOUBLE = 40

Entries = Callable[[np.ndarray, np.ndarray], np.ndarray]
Product = Callable[[np.ndarray], np.ndarray]
Inversion = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray] | None]


def _leading_space(size: int, times: Product) -> np.ndarray:
    """Orthonormal columns that roughly span the leading eigenvectors of the matrix by which `times` multiplies."""
    basis = np.random.default_rng(0).standard_normal((size, LEADING_VECTORS))
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(times(basis))[0]
    return basis


def _hessians(squares: np.ndarray, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """The Kronecker square of each of `squares`, on the entries in its row of `heads` and `tails`."""
    each = np.arange(len(squares))[:, None, None]

    def block(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return squares[each, rows[:, :, None], columns[:, None, :]]

    across = block(heads, tails)
    counts = np.where(heads == tails, 1.0, 2.0)
    products = block(heads, heads) * block(tails, tails) + across * across.transpose(0, 2, 1)
    return products * counts[:, :, None] * (counts[:, None, :] / 2)


def _inverse_blocks(
    pattern: Pattern, families: np.ndarray, correlations: Entries
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The unknowns among each of these families of one size, and their inverse Hessians, a few alike at a time."""
    length = families.shape[1]
    heads, tails = np.triu_indices(length)  # the first `length` pairs hold the family's own variable
    squares = np.empty((len(families), length, length))
    pairs = correlations(families[:, heads].ravel(), families[:, tails].ravel()).reshape(len(families), -1)
    squares[:, heads, tails] = pairs
    squares[:, tails, heads] = pairs
    shortfall = np.maximum(FLOOR_PER_VARIABLE * length - np.linalg.eigvalsh(squares)[:, 0], 0)
    squares += shortfall[:, None, None] * np.eye(length)

    places = pattern.places_of(families[:, heads], families[:, tails])
    n_unknowns = (places >= 0).sum(axis=1)
    for count in np.unique(n_unknowns[n_unknowns <= LARGEST_BLOCK]):
        alike = n_unknowns == count
        present = np.nonzero(places[alike] >= 0)[1].reshape(-1, count)
        hessians = _hessians(squares[alike], heads[present], tails[present])
        inverses = np.linalg.inv(hessians)
        inverses[:, length:, length:] -= NEIGHBORS_SHARE * np.linalg.inv(hessians[:, length:, length:])
        yield np.take_along_axis(places[alike], present, axis=1), inverses


def _local_inverse(pattern: Pattern, correlations: Entries) -> sparse.csr_array:
    """Part 1."""
    rows = []
    columns = []
    values = []
    is_covered = np.zeros(pattern.size + len(pattern.heads), bool)
    for alike in pattern.neighborhoods().by_size(LARGEST_NEIGHBORHOOD + 1):
        step = max(1, ENTRIES_AT_ONCE // (2 * alike.shape[1]) ** 2)
        for first in range(0, len(alike), step):
            for places, inverses in _inverse_blocks(pattern, alike[first : first + step], correlations):
                is_covered[places] = True
                rows.append(places.repeat(places.shape[1]))
                columns.append(np.tile(places, places.shape[1]).ravel())
                values.append(inverses.ravel() / OVERLAP)
    uncovered = np.flatnonzero(~is_covered)
    rows.append(uncovered)
    columns.append(uncovered)
    values.append(np.full(len(uncovered), 1 / OVERLAP))
    return sparse.csr_array((np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))))


def _pair_products(at_heads: np.ndarray, at_tails: np.ndarray) -> np.ndarray:
    """A column for each pair a <= b of U's columns: the entries of a b' + b a', from U's rows at their two ends."""
    first, second = np.triu_indices(LEADING_VECTORS)
    heads = at_heads.T
    tails = at_tails.T
    return (heads[first] * tails[second] + heads[second] * tails[first]).T


class _Preconditioner:
    """The first inverse of the Hessian, in single precision. Call `take_span` and then `take_scale` before `times`."""

    def __init__(self, pattern: Pattern, correlations: Entries, counts: np.ndarray) -> None:
        self._local = _local_inverse(pattern, correlations).astype(np.float32)
        self._heads, self._tails = pattern.entries()
        self._counts = counts.astype(np.float32)
        require_memory(8.0 * len(counts) * LEADING_VECTORS**2, "the preconditioner of a known graph")

    def take_span(self, u: np.ndarray) -> None:
        """The costly half of part 2: the stiff directions in the span of this U."""
        self._coordinates = np.linalg.pinv(u)
        u = u.astype(np.float32)
        stiff = np.empty((len(self._counts), LEADING_VECTORS * (LEADING_VECTORS + 1) // 2), np.float32)
        for top in range(0, len(stiff), ROWS_IN_CACHE):
            rows = slice(top, top + ROWS_IN_CACHE)
            stiff[rows] = _pair_products(u[self._heads[rows]] * self._counts[rows, None], u[self._tails[rows]])
        self._spread = self._local @ stiff
        gram = (stiff.T @ self._spread).astype(float)
        self._gram = (gram + gram.T) / 2 + np.diag(ROUNDING_MARGIN * gram.diagonal())

    def take_scale(self, u: np.ndarray, weight: float) -> None:
        """The cheap half: how stiff those directions are for a later U, whose span is about the same."""
        first, second = np.triu_indices(LEADING_VECTORS)
        mixing = self._coordinates @ u
        repeats = np.where(first == second, 2, 1)  # a a' + a a' holds its one term twice
        pair_mixing = _pair_products(mixing[first], mixing[second]) / repeats[:, None]
        inner = np.diag(2 * repeats / weight) + pair_mixing.T @ self._gram @ pair_mixing
        self._coupling = pair_mixing @ np.linalg.solve(inner, pair_mixing.T)

    def times(self, gradient: np.ndarray) -> np.ndarray:
        gradient = gradient.astype(np.float32)
        stiff_part = (self._coupling @ (gradient @ self._spread)).astype(np.float32)
        return (self._local @ gradient - self._spread @ stiff_part).astype(float)


class _Point(NamedTuple):
    """A T, and what its inverse gives."""

    precision: np.ndarray
    plain_gradient: np.ndarray
    barrier_gradient: np.ndarray
    u: np.ndarray

    def gradient(self, weight: float) -> np.ndarray:
        return self.plain_gradient + (weight - 1) * self.barrier_gradient

    def on_line_from(self, origin: "_Point", ratio: float) -> "_Point":
        """The point at this multiple of the step from `origin`, if the gradients are linear so far."""
        return _Point(
            precision=origin.precision + ratio * (self.precision - origin.precision),
            plain_gradient=origin.plain_gradient + ratio * (self.plain_gradient - origin.plain_gradient),
            barrier_gradient=origin.barrier_gradient + ratio * (self.barrier_gradient - origin.barrier_gradient),
            u=self.u,
        )


class QuasiNewton:
    """The steps for a graph on which the correlations are `s`.

    `correlations` gives S at any pairs, and `s_times` multiplies by it. ``invert(T, V)`` gives W on the graph and W V,
    computed in the precision of V, or None unless T is definite.
    """

    def __init__(
        self, pattern: Pattern, s: np.ndarray, correlations: Entries, s_times: Product, invert: Inversion
    ) -> None:
        self._s = s
        self._leading = _leading_space(pattern.size, s_times)
        self._invert = invert
        self._heads, self._tails = pattern.entries()
        self._counts = np.where(self._heads == self._tails, 1.0, 2.0)
        self._preconditioner = _Preconditioner(pattern, correlations, self._counts)
        self._recent: list[_Point] = []
        top_eigenvalue = np.linalg.eigvalsh(self._leading.T @ s_times(self._leading))[-1]
        self._weight = float(np.clip(top_eigenvalue / HARMLESS_EIGENVALUE, 1, LARGEST_WEIGHT))
        self._dtype: type = np.float32

    def _point_at(self, precision: np.ndarray) -> _Point | None:
        inverse = self._invert(precision, self._leading.astype(self._dtype))
        if inverse is None:
            return None
        w, image = inverse
        values, vectors = np.linalg.eigh(self._leading.T @ image)
        if not values[0] > 0:
            return None
        u = image @ (vectors / np.sqrt(values))
        return _Point(
            precision=precision,
            plain_gradient=self._counts * (self._s - w),
            barrier_gradient=-self._counts * np.einsum("ij,ij->i", u.take(self._heads, 0), u.take(self._tails, 0)),
            u=u,
        )

    def _direction(self) -> np.ndarray:
        """From the recent gradients, at the present weight."""
        gradients = [point.gradient(self._weight) for point in self._recent]
        steps = [later.precision - earlier.precision for earlier, later in pairwise(self._recent)]
        changes = [later - earlier for earlier, later in pairwise(gradients)]
        return lbfgs_direction(gradients[-1], curved(zip(steps, changes)), self._preconditioner.times)

    def _step(self, point: _Point) -> tuple[_Point, float] | None:
        """The next point and the length of the step to it, or None if no step helps."""
        direction = self._direction()
        descent = -(point.gradient(self._weight) @ direction)
        if not descent > 0:
            return None
        # T + D is definite only if I + U'DU is, which is far cheaper to learn than by a failed inversion.
        upper = sparse.coo_array((direction * self._counts / 2, (self._heads, self._tails)))
        half = point.u.T @ (upper @ point.u)
        fall = -np.linalg.eigvalsh(half + half.T)[0]
        length = LARGEST_FALL / max(fall, LARGEST_FALL)
        if len(self._recent) == 1:  # T is the identity, far from where the preconditioner holds; keep it dominant
            sizes = np.abs(direction) * self._counts / 2
            length = min(length, 1 / (np.bincount(self._heads, sizes) + np.bincount(self._tails, sizes)).max())
        for _ in range(MOST_TRIALS):
            trial = self._point_at(point.precision + length * direction)
            if trial:
                slope = trial.gradient(self._weight) @ direction
                curvature = length * (slope + descent)
                if 0 < curvature < LINEAR_CURVATURE:  # the minimum along the line needs no inversion of its own
                    ratio = min(descent / (slope + descent), LONGEST_EXTRAPOLATION)
                    return trial.on_line_from(point, ratio), length
                if slope < STEEPEST_RISE * descent:
                    return trial, length
            length *= SHORTER_STEP
        return None

    def iterates(self) -> Iterator[tuple[np.ndarray, float]]:
        """Yield T and its residual, which may be rounded to single precision. Ends once steps no longer help."""
        point = self._point_at(np.where(self._heads == self._tails, 1.0, 0.0))
        least_residual = np.inf
        idle = 0
        count = 0
        while point:
            residual = float(np.abs(point.plain_gradient / self._counts).max())
            yield point.precision, residual
            if self._weight > 1:
                idle = 0
            elif residual < least_residual:
                least_residual = residual
                idle = 0
            else:
                idle += 1

            self._recent.append(point)
            if self._weight == 1:  # the objective no longer depends on V, so V can follow W's own leading space
                self._leading = point.u / np.linalg.norm(point.u, axis=0)
            is_settled = count > 0 and self._weight == 1 and residual < SETTLED_RESIDUAL
            if not is_settled:
                if count % STEPS_BETWEEN_SPANS == 0:
                    self._preconditioner.take_span(point.u)
                self._preconditioner.take_scale(point.u, self._weight)
                del self._recent[: -REMEMBERED_STEPS - 1]
            del self._recent[: -REMEMBERED_WHEN_SETTLED - 1]
            count += 1

            step = self._step(point)
            if step:
                point, length = step
                if length > SHORT_STEP:
                    self._weight = max(1, WEIGHT_RATIO * self._weight)

            if self._dtype is np.float64:
                if not step or idle >= IDLE_STEPS_IN_DOUBLE:
                    return
            elif not step or idle >= IDLE_STEPS_IN_SINGLE or residual < LEAST_RESIDUAL_IN_SINGLE:
                self._dtype = np.float64
                point = self._point_at(point.precision)
