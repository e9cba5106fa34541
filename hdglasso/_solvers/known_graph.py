"""The maximum-likelihood precision matrix of a known graph.

It is the positive definite T, zero off the graph, whose inverse W equals S on the diagonal and on the edges. The steps:

1. Split the graph into its components, and bundle the small ones.
2. Peel off each variable whose neighbours form a clique. Its regression on them is its exact share of T, and the rest
   is a problem of the same kind. Nothing remains of a tree, or of any chordal graph with small cliques.
3. If what remains is large and T's Cholesky factor is cheap, take quasi-Newton steps on T. Otherwise, or if they fail,
   sweep over a dense W, with over-relaxation, in single precision first if it is large.
4. Certify: factorise T, which proves it definite, and compute its inverse on the graph. If that misses `tol`, go on.
5. Where sweeps fail or cost too much, use the graphical lasso with no penalty and every other pair forced to zero.

All of it works on correlations, and a matrix on a graph is a vector: its diagonal, and then its edges. The residual
always comes from step 4, so the numbers below only tune speed. A clique on which S is not definite shows that there
is no maximum; any other proof of that is left to step 5.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hdglasso import _ext
from hdglasso._base.compressed import entries_of, expand
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.resources import interruptible, require_memory, serial_blas
from hdglasso._base.sparse_factor import SparseFactor
from hdglasso._data.screen import Screen
from hdglasso._graph.graph import Graph
from hdglasso._solvers.elimination import Families, Pattern, greedy_cliques, peel
from hdglasso._solvers.glasso import solve_glasso
from hdglasso._solvers.problem import GlassoProblem, Solution
from hdglasso._solvers.quasi_newton import QuasiNewton
from hdglasso._solvers.rescue import ACCURACY_OF_T, ROW_PADDING, SINGULAR, no_solution, wanted_residual

LARGEST_UNSPLIT = 64  # variables; sweeping them all takes less time than looking for structure
BUNDLE = 256  # small components are solved together, about so many variables at a time
LARGEST_REST_OF_FEW = 0.75  # a share; among at most BUNDLE variables, peeling off fewer costs more than it saves
ENTRIES_AT_ONCE = 2**20  # in a temporary array
SMALLEST_IN_SINGLE = 600  # variables; a smaller W fits in the cache in either precision
LEAST_PIVOT_IN_SINGLE = 1e-5  # a smaller unexplained variance is mostly rounding
LEAST_GAP_IN_SINGLE = 1e-6  # between T's triangles; single precision seldom gets further
LARGEST_REGRESSION_COST = 30  # over that of moving W's rows; above it, the lasso's coordinate descent is quicker
CHEAP_SWEEP = 1e6  # multiply-adds in the regressions, below which their share does not matter
LARGEST_HANDED_OVER = 1000  # variables; with more, step 5 is too slow to be tried on a fit that is merely inexact
SWEEPS_BEFORE_HANDING_OVER = 500
SHRINKAGE = 0.9  # of the edges of a T that was stopped early, until it is definite

# The gap between the two triangles of T, as the regressions give them, is one to five times the residual.
GAP_OVER_TOL = 2.0  # at the first certificate
GAP_MARGIN = 0.6  # on the gap at which a failed certificate predicts that the next will pass
IDLE_SWEEPS_IN_SINGLE = 6  # in a row without a new least gap, before the sweeps count as stalled
IDLE_SWEEPS_IN_DOUBLE = 30
SWEEPS_PER_OMEGA = 3  # the first shows the jolt of the change, and the others the rate
LARGEST_OMEGA = 1.9
SETTLED_EXPONENT = 0.75  # omega stays once the rate is below (omega - 1) to this power, as Hageman and Young advise

# A fit takes a few times as many quasi-Newton steps as sweeps, so a selected inversion must cost less than a sweep.
SMALLEST_FOR_QUASI_NEWTON = 2000  # variables; with fewer, a sweep costs no more than the rest of a step
MOST_SECONDS_PER_ENTRY = 8e-9  # of W, that an inversion may take
MOST_QUASI_NEWTON_STEPS = 300


@dataclass(frozen=True)
class _Problem:
    """Some of the variables, with their graph and their correlations on it."""

    screen: Screen
    members: np.ndarray  # their numbers in `screen`
    pattern: Pattern
    s: np.ndarray

    def among(self, chosen: np.ndarray) -> tuple["_Problem", np.ndarray]:
        """The problem of these rising variables, and the places that its matrices have in this one's."""
        pattern, places = self.pattern.among(chosen)
        return _Problem(self.screen, self.members[chosen], pattern, self.s[places]), places

    def correlations(self, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
        """Those of any pairs."""
        heads = self.members[heads]
        tails = self.members[tails]
        spreads = np.sqrt(self.screen.variances)
        return self.screen.entries(heads, tails) / (spreads[heads] * spreads[tails])

    def correlations_times(self, vectors: np.ndarray) -> np.ndarray:
        """The product of the matrix of all the correlations with these columns."""
        screen = self.screen
        scale = 1 / np.sqrt(screen.variances[self.members, None])
        padded = np.zeros((screen.p, vectors.shape[1]))
        padded[self.members] = scale * vectors
        if screen.matrix is not None:
            product = interruptible(np.matmul, screen.matrix, padded)
        else:
            assert screen.rows is not None
            product = screen.rows @ (screen.rows.T @ padded)
        return scale * product[self.members]

    def write_correlations(self, out: np.ndarray, order: np.ndarray) -> None:
        """Fill a square with all the correlations of the variables in this order, in the square's own precision."""
        screen = self.screen
        members = self.members[order]
        scale = 1 / np.sqrt(screen.variances[members])
        step = max(1, ENTRIES_AT_ONCE // len(members))
        blocks = [slice(first, first + step) for first in range(0, len(members), step)]
        if screen.matrix is not None:
            for block in blocks:
                out[block] = screen.matrix[members[block, None], members] * (scale[block, None] * scale)
        else:
            assert screen.rows is not None
            rows = (screen.rows[members] * scale[:, None]).astype(out.dtype, copy=False)
            with serial_blas:
                for block in blocks:
                    np.matmul(rows[block], rows.T, out=out[block])
        np.fill_diagonal(out, 1)


class _Fit(NamedTuple):
    """A `Solution` whose precision matrix is still a vector, on the scale of correlations."""

    precision: np.ndarray
    residual: float
    sweeps: int
    route: tuple[str, ...]


def solve_known_graph(screen: Screen, graph: Graph, tol: float, max_iter: int, team: _ext.Team) -> Solution:
    """The fit of an undirected graph, whose weights are ignored. Every edge is stored, even if T is zero there.

    The residual is the largest |W - S| on the diagonal and the edges, over sqrt(S_jj S_kk). Raises NoSolutionError if
    the likelihood has no maximum.
    """
    p = screen.p
    if not screen.variances.min() > 0:
        raise NoSolutionError("no minimiser exists: a variable has zero variance and no penalty")
    pattern = Pattern(p, np.ascontiguousarray(graph.sources, np.intc), np.ascontiguousarray(graph.targets, np.intc))
    heads, tails = pattern.entries()
    scale = 1 / np.sqrt(screen.variances)
    scales = scale[heads] * scale[tails]
    s = np.ones(len(scales))
    if graph.n_edges:
        s[p:] = screen.entries(pattern.heads, pattern.tails, team) * scales[p:]
        strongest = np.abs(s[p:]).max()
        if 1 - strongest < SINGULAR:
            raise no_solution(np.array([1 - strongest, 1 + strongest]))
    problem = _Problem(screen, np.arange(p), pattern, s)
    with serial_blas:
        if p <= BUNDLE:
            fit = _solve_bundle(problem, tol, max_iter, team)
        else:
            fit = _solve_by_components(problem, tol, max_iter, team)
    return Solution(pattern.compressed(fit.precision * scales), fit.residual, fit.sweeps, fit.route)


# Step 1: the components.


def _bundles(pattern: Pattern) -> Iterator[np.ndarray]:
    """Rising sets of variables with no edge between them. A large component is one by itself."""
    links = sparse.coo_array((np.ones(len(pattern.heads)), (pattern.heads, pattern.tails)), (pattern.size,) * 2)
    _, component = connected_components(links, directed=False)
    sizes = np.bincount(component)
    order = np.lexsort((component, -sizes[component]))
    first = 0
    for end in np.cumsum(np.sort(sizes)[::-1]).tolist():
        if end - first >= BUNDLE or end == pattern.size:
            yield np.sort(order[first:end])
            first = end


def _solve_by_components(problem: _Problem, tol: float, max_iter: int, team: _ext.Team) -> _Fit:
    precision = np.empty(len(problem.s))
    residual = 0.0
    sweeps = 0
    route: tuple[str, ...] = ()
    for members in _bundles(problem.pattern):
        bundle, places = problem.among(members)
        fit = _solve_bundle(bundle, tol, max_iter, team)
        precision[places] = fit.precision
        residual = max(residual, fit.residual)
        sweeps += fit.sweeps
        route += fit.route
    return _Fit(precision, residual, sweeps, tuple(dict.fromkeys(route)))


def _solve_bundle(problem: _Problem, tol: float, max_iter: int, team: _ext.Team) -> _Fit:
    """Steps 2 to 5."""
    certifier = _Certifier(problem, team)
    rest = problem
    route: tuple[str, ...] = ()
    if problem.pattern.size > LARGEST_UNSPLIT or not len(problem.pattern.heads):
        families, remaining = peel(problem.pattern, team)
        if problem.pattern.size > BUNDLE or len(remaining) <= LARGEST_REST_OF_FEW * problem.pattern.size:
            rest, certifier.places_of_rest = problem.among(remaining)
            certifier.peeled = _exact_share(problem, families)
        if rest.pattern.size < problem.pattern.size:
            route = ("exact",)
    if not rest.pattern.size:
        fit = certifier.made_definite(_Fit(np.empty(0), np.inf, 0, ()))
    else:
        found = None
        if _suits_quasi_newton(rest.pattern, certifier.factor):
            found = _solve_by_quasi_newton(rest, certifier, tol, max_iter)
        if not found and _suits_sweeps(rest.pattern):
            found = _solve_by_sweeps(rest, certifier, tol, max_iter, team)
        fit = found or certifier.made_definite(_solve_as_glasso(rest, tol, max_iter, team))
    return fit._replace(route=route + fit.route)


# Step 2: the variables whose neighbours form a clique.


def _require_definite(blocks: np.ndarray) -> None:
    """Raise unless S is definite on each of these cliques."""
    eigenvalues = interruptible(np.linalg.eigvalsh, blocks).reshape(-1, blocks.shape[-1])
    worst = eigenvalues[eigenvalues[:, 0].argmin()]
    if worst[0] < SINGULAR:
        raise no_solution(worst)


def _exact_share(problem: _Problem, families: Families) -> np.ndarray:
    """The sum of k k' / k_1 over the families, where k is the first column of the inverse of S on a family."""
    share = np.zeros(len(problem.s))
    for alike in families.by_size(problem.pattern.size):
        size = alike.shape[1]
        step = ENTRIES_AT_ONCE // size**2
        for first in range(0, len(alike), step):
            places = problem.pattern.places_in_cliques(alike[first : first + step])
            blocks = problem.s[places]
            _require_definite(blocks)
            k = np.linalg.inv(blocks)[:, :, 0]
            terms = k[:, :, None] * (k / k[:, :1])[:, None, :]
            share += np.bincount(places.ravel(), terms.ravel(), len(share))
    share[problem.pattern.size :] /= 2  # both triangles were added
    return share


# Step 3: quasi-Newton steps, or sweeps.


def _suits_quasi_newton(pattern: Pattern, factor: SparseFactor) -> bool:
    return pattern.size >= SMALLEST_FOR_QUASI_NEWTON and factor.seconds <= MOST_SECONDS_PER_ENTRY * pattern.size**2


def _solve_by_quasi_newton(rest: _Problem, certifier: "_Certifier", tol: float, max_iter: int) -> _Fit | None:
    """The fit of the whole bundle, or None if the sweeps should take over. Each step counts as a sweep."""
    route = ("quasi-newton",)
    try:
        method = QuasiNewton(
            rest.pattern, rest.s, rest.correlations, rest.correlations_times, certifier.inverse_on_rest
        )
        for count, (of_rest, rough_residual) in enumerate(islice(method.iterates(), MOST_QUASI_NEWTON_STEPS)):
            if count >= max_iter:
                return certifier.made_definite(_Fit(of_rest, np.inf, count, route))
            if rough_residual <= tol:
                precision, residual = certifier.certify(of_rest)
                if residual <= wanted_residual(tol, precision):
                    return _Fit(precision, residual, count, route)
    except np.linalg.LinAlgError:  # from a preconditioner, as T grows without bound
        return None
    return None


def _suits_sweeps(pattern: Pattern) -> bool:
    """Whether the regressions, each a Cholesky factorisation, leave a sweep cheap."""
    if pattern.size <= LARGEST_UNSPLIT:
        return True
    degrees = pattern.degrees().astype(float)
    regressions = (degrees**3).sum() / 6
    moves = degrees.sum() * pattern.size
    return bool(regressions < max(CHEAP_SWEEP, LARGEST_REGRESSION_COST * moves))


class _Sweeps:
    """A dense W, which starts as S, and the over-relaxation that suits it."""

    def __init__(self, problem: _Problem, team: _ext.Team) -> None:
        pattern = problem.pattern
        size = pattern.size
        self._problem = problem
        self.kernel = _ext.CompletionSweeper(size, pattern.heads, pattern.tails, problem.s[size:], team)
        self.count = 0
        self.is_single = size >= SMALLEST_IN_SINGLE
        self.route: tuple[str, ...] = ()

        # In single precision, W takes the first half of this memory, and the other half is not touched.
        width = size + (-size) % (2 * ROW_PADDING)
        require_memory(8.0 * size * width, f"the fitted covariances of {size:,} connected variables")
        self._double = np.empty((size, width))
        self._single = self._double.reshape(-1).view(np.float32)[: size * width].reshape(size, width)
        self.start_from_s()

    @property
    def w(self) -> np.ndarray:
        return self._single if self.is_single else self._double

    def start_from_s(self) -> None:
        self._problem.write_correlations(self.w[:, : len(self.w)], self.kernel.order)
        self.route += ("float32" if self.is_single else "float64",)
        self._omega = 1.0
        self._distances: list[float] = []  # between T's triangles, after each sweep at this omega
        self._least_distance = np.inf
        self._idle = 0

    def widen(self) -> None:
        """Go on in double precision. The last rows move first, so that none is overwritten before it is read."""
        size = len(self._double)
        for j in reversed(range(size)):
            self._double[j, :size] = self._single[j, :size].copy()
        self.is_single = False
        self.route += ("float64",)
        self._least_distance = np.inf
        self._idle = 0

    @property
    def has_stalled(self) -> bool:
        return self._idle >= (IDLE_SWEEPS_IN_SINGLE if self.is_single else IDLE_SWEEPS_IN_DOUBLE)

    def sweep(self) -> tuple[float, int]:
        """Sweep once. Returns the largest gap between T's triangles, and how many regressions were singular."""
        least_pivot = LEAST_PIVOT_IN_SINGLE if self.is_single else SINGULAR
        gap, distance, skipped = self.kernel.sweep(self.w, self._omega, least_pivot)
        self.count += 1
        if skipped or self.count == 1:  # the distance says little of the rate
            return gap, skipped
        if distance < self._least_distance:
            self._least_distance = distance
            self._idle = 0
        else:
            self._idle += 1
        self._distances.append(distance)
        self._raise_omega()
        return gap, skipped

    def _raise_omega(self) -> None:
        """Take the best omega by Young's theory, given the rate at the present one."""
        if len(self._distances) < SWEEPS_PER_OMEGA or not self._distances[-SWEEPS_PER_OMEGA] > 0:
            return
        omega = self._omega
        rate = (self._distances[-1] / self._distances[-SWEEPS_PER_OMEGA]) ** (1 / (SWEEPS_PER_OMEGA - 1))
        if not (omega - 1) ** SETTLED_EXPONENT < rate < 1:
            return
        plain_rate = (rate + omega - 1) ** 2 / (rate * omega**2)
        best = min(LARGEST_OMEGA, 2 / (1 + math.sqrt(max(0, 1 - plain_rate))))
        if best > omega:
            self._omega = best
            self._distances = []
            self._least_distance = np.inf


def _require_definite_cliques(problem: _Problem, suspects: list[int]) -> None:
    """Raise if S is not definite on a clique found among these variables."""
    among, _ = problem.among(np.array(suspects))
    for clique in greedy_cliques(among.pattern):
        _require_definite(among.s[among.pattern.places_in_cliques(np.array([clique]))[0]])


def _solve_by_sweeps(
    rest: _Problem, certifier: "_Certifier", tol: float, max_iter: int, team: _ext.Team
) -> _Fit | None:
    """The fit of the whole bundle, or None if step 5 should take over."""
    sweeps = _Sweeps(rest, team)
    can_hand_over = rest.pattern.size <= LARGEST_HANDED_OVER
    most_sweeps = min(max_iter, SWEEPS_BEFORE_HANDING_OVER) if can_hand_over else max_iter
    wanted_gap = GAP_OVER_TOL * tol
    last_skipped = math.inf
    skipped = 0
    while sweeps.count < most_sweeps:
        gap, skipped = sweeps.sweep()
        if skipped >= last_skipped:  # the other variables' steps no longer help
            _require_definite_cliques(rest, sweeps.kernel.skipped())
            if not sweeps.is_single:
                return None
            sweeps.is_single = False
            sweeps.start_from_s()
            last_skipped = math.inf
            continue
        last_skipped = skipped or math.inf
        if skipped:
            continue

        if gap <= wanted_gap:
            precision, residual = certifier.certify(sweeps.kernel.precision())
            goal = wanted_residual(tol, precision)
            if residual <= goal:
                return _Fit(precision, residual, sweeps.count, sweeps.route)
            if not sweeps.is_single and (gap == 0 or (residual == np.inf and gap < SINGULAR)):
                break
            wanted_gap = GAP_MARGIN * gap * goal / min(residual, 1)
        if sweeps.is_single:
            if sweeps.has_stalled or gap < LEAST_GAP_IN_SINGLE:
                sweeps.widen()
        elif sweeps.has_stalled:
            break

    last = _Fit(sweeps.kernel.precision(), np.inf, sweeps.count, sweeps.route)
    if sweeps.count >= max_iter and not can_hand_over:
        return certifier.made_definite(last)
    if can_hand_over or skipped:
        return None
    precision, residual = certifier.certify(last.precision)
    if residual > ACCURACY_OF_T / precision.max():  # so far off that there may be no maximum
        return None
    return last._replace(precision=precision, residual=residual)


# Step 4: the certificate.


class _Certifier:
    """Adds the peeled variables' share to a precision matrix of the rest, and measures the sum's residual."""

    def __init__(self, problem: _Problem, team: _ext.Team) -> None:
        self.peeled = np.zeros(len(problem.s))
        self.places_of_rest = np.arange(len(problem.s))
        self._problem = problem
        self.factor = SparseFactor(problem.pattern.size, problem.pattern.heads, problem.pattern.tails, team)

    def certify(self, of_rest: np.ndarray) -> tuple[np.ndarray, float]:
        """The bundle's T, and its residual, which is infinite unless T is definite."""
        precision = self._with_peeled(of_rest)
        return precision, self._residual(precision)

    def inverse_on_rest(self, of_rest: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The inverse of a precision matrix of the rest, on its graph and times `vectors`; None unless definite."""
        variables = self.places_of_rest[: len(vectors)]
        padded = np.zeros((self._problem.pattern.size, vectors.shape[1]), vectors.dtype)
        padded[variables] = vectors
        w = self.factor.invert(self._with_peeled(of_rest), vectors.dtype.type)
        if w is None:
            return None
        return w[self.places_of_rest], self.factor.inverse_times(padded)[variables]

    def made_definite(self, of_rest: _Fit) -> _Fit:
        """The bundle's fit, with its edges shrunk if it was stopped too early to be definite."""
        precision, residual = self.certify(of_rest.precision)
        size = self._problem.pattern.size
        shrinkage = SHRINKAGE
        while residual == np.inf:
            np.nan_to_num(precision, copy=False, posinf=0, neginf=0)
            precision[:size] = np.maximum(precision[:size], 1)
            precision[size:] *= shrinkage
            shrinkage **= 2
            residual = self._residual(precision)
        return of_rest._replace(precision=precision, residual=residual)

    def _with_peeled(self, of_rest: np.ndarray) -> np.ndarray:
        precision = self.peeled.copy()
        precision[self.places_of_rest] += of_rest
        return precision

    def _residual(self, precision: np.ndarray) -> float:
        w = self.factor.invert(precision)
        if w is None:
            return np.inf
        residual = float(np.abs(w - self._problem.s).max())
        return residual if math.isfinite(residual) else np.inf


# Step 5: the general solver.


def _solve_as_glasso(problem: _Problem, tol: float, max_iter: int, team: _ext.Team) -> _Fit:
    pattern = problem.pattern
    size = pattern.size
    require_memory(16.0 * size**2, f"the correlations and penalty weights of {size:,} connected variables")
    s = np.empty((size, size))
    problem.write_correlations(s, np.arange(size))
    for j in range(size):  # BLAS may round the two triangles differently
        s[j, :j] = s[:j, j]
    weights = np.full((size, size), np.inf)
    weights[pattern.heads, pattern.tails] = 1
    weights[pattern.tails, pattern.heads] = 1
    np.fill_diagonal(weights, 0)
    unpenalized = GlassoProblem(Screen(np.ones(size), s, None), weights, np.zeros(size), tol, max_iter)
    solution = next(solve_glasso(unpenalized, np.zeros(1), team, None, None))
    precision = entries_of(expand(solution.precision), *pattern.entries())
    return _Fit(precision, solution.residual, solution.sweeps, solution.route)
