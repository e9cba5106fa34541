"""The latent model whose edges pass their tests at a false discovery rate. All is on the scale of correlations.

At one rank, these steps are repeated until a graph comes up again:

1. Search for the graph of S - F F', the covariance that the factors leave, as if they were known.
2. Fit T on that graph together with the factors.
3. Drop the edges that fail once the factors count as estimated (wald.py), and fit again.
4. Move the loadings of any variable that would then need fewer edges (sparsest.py).

A surplus factor would take the place of true edges, so the given rank is only the most. The search starts there, and
gives up the weakest factor time after time. The rank with the lowest score is chosen: BIC, plus twice the graph's
negative log prior, with small loadings at a discount (loadings.py). Where factors are many for the variables, the
rounds also start from fits of the convex model.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from hdglasso import _ext
from hdglasso._base.compressed import compress, to_dense
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.false_discovery import critical_z
from hdglasso._base.linalg import ZERO_EIGENVALUE, eigenvalues_exceed, with_eigenvalues_above
from hdglasso._data.input import CovarianceInput, Input
from hdglasso._data.sample import SampleCovariance
from hdglasso._graph.graph import Graph
from hdglasso._models.latent.loadings import price_of_factors
from hdglasso._models.latent.rank import solve_latent
from hdglasso._models.latent.solver import ROUGH_TOL, LatentSolution, LatentSolver
from hdglasso._models.latent.sparsest import sparser_split
from hdglasso._models.latent.wald import PRIOR_DEGREE, passing_edges
from hdglasso._models.stepwise import search_graph
from hdglasso._models.stepwise.evidence import Evidence
from hdglasso._solvers.kronecker import MOST_UNKNOWNS

RANK_PENALTY = 1e-3  # without any, the likelihood has no maximum where a factor can equal a variable
FORBIDDING_PENALTY = 4.0  # two correlations never differ by as much, so a pair with it gets no edge
ROUGH_STEPS = 60  # of each fit within the search
NOISE_Z = 2.0  # a partial correlation within so many standard errors could well be zero
MOST_ROUNDS = 8  # at one rank
VARIABLES_PER_FACTOR = 3  # with fewer, not even a model without edges is identified
LEAST_GAIN = 0.5  # in deviance, over a factor's price: what it must bring to the model without edges to be tried
HOPELESS_LOSS = 2  # in prices of a factor: a rank so far above the best score is hopeless
CROWDED_VARIABLES_PER_FACTOR = 10  # with no more, the rounds often stall at a wrong graph, and need other starts
MOST_CROWDED_VARIABLES = 80  # beyond it, those starts cost more than they bring
CONVEX_LAMBDAS = (2.0, 1.0, 0.5, 0.2)  # of those starts, in standard errors of a correlation
CONVEX_TOL = 3e-3
CONVEX_STEPS = 25  # too few for the solver's dearer steps, which a start does not need


class TestedFit(NamedTuple):
    solution: LatentSolution
    statistics: Graph  # its weights are the edges' z
    effective_n: float


class _Fit(NamedTuple):
    graph: Graph
    solution: LatentSolution
    common: np.ndarray  # F F'
    objective: float

    @property
    def rank(self) -> int:
        return self.solution.loadings.shape[1]

    @property
    def t(self) -> np.ndarray:
        return to_dense(self.solution.precision)


def _log_prior(graph: Graph) -> float:
    """Of the graph, given its size, if each end of an edge prefers the nodes that have edges already."""
    n_ends = 2 * graph.n_edges
    degrees = graph.sum_at_nodes(np.ones(graph.n_edges))
    total = PRIOR_DEGREE * graph.n_nodes
    of_ends = (gammaln(degrees + PRIOR_DEGREE) - gammaln(PRIOR_DEGREE)).sum() - gammaln(total + n_ends) + gammaln(total)
    orders = gammaln(graph.n_edges + 1) + graph.n_edges * math.log(2)
    return min(float(of_ends + orders), 0.0)


def _fit(
    s: np.ndarray,
    graph: Graph,
    rank: int,
    common: np.ndarray,
    team: _ext.Team,
    tol: float = ROUGH_TOL,
    max_iter: int = ROUGH_STEPS,
) -> _Fit:
    """The fit with free edges on the graph and at most `rank` factors, from the F F' in `common`."""
    weights = np.full_like(s, FORBIDDING_PENALTY)
    weights[graph.sources, graph.targets] = 0
    weights[graph.targets, graph.sources] = 0
    solver = LatentSolver(s, weights, max_iter, team, most_factors=rank)
    solver.start_at(1.0, common, RANK_PENALTY)
    solution = solver.solve(RANK_PENALTY, tol)
    point = solver.point
    return _Fit(graph, solution, point.offset + point.gap, point.value)


def _common_part(s: np.ndarray, t: np.ndarray, rank: int, team: _ext.Team) -> np.ndarray:
    """F F' for the best `rank` factors of S, given T."""
    solver = LatentSolver(s, None, 0, team, most_factors=rank)
    solver.resume(0.0, LatentSolution(compress(t), t[:, :0], RANK_PENALTY))
    return solver.point.offset + solver.point.gap


class _Search:
    def __init__(self, evidence: Evidence, fdr: float, team: _ext.Team) -> None:
        self.s = evidence.screen.stored(team)
        self._evidence = evidence
        self._p = evidence.p
        self._fdr = fdr
        self._team = team
        self.sizes = evidence.sizes(None)

    def _price(self, n_parameters: int) -> float:
        return n_parameters * math.log(max(self.sizes.typical, math.e))

    def _score(self, fit: _Fit) -> float:
        n = self.sizes.typical
        of_edges = self._price(fit.graph.n_edges) - 2 * _log_prior(fit.graph)
        of_factors = price_of_factors(self.s, fit.common, fit.solution.loadings, n, self._price(1))
        return n * fit.objective + of_edges + of_factors

    def _measure_sizes(self, fit: _Fit) -> None:
        """Measures the effective sample sizes on what is left of each variable, given the others."""
        loadings = fit.solution.loadings
        precision = fit.t - loadings @ loadings.T
        self.sizes = self._evidence.sizes(sparse.csr_array(precision / precision.diagonal()[:, None]))

    def _without_edges(self, most_factors: int) -> _Fit:
        """The factor analysis with as many factors as are worth trying."""
        empty = Graph.of_codes(self._p, np.empty(0, np.int64), np.empty(0))
        fit = _fit(self.s, empty, 0, np.zeros_like(self.s), self._team)
        for rank in range(1, min(most_factors, self._p // VARIABLES_PER_FACTOR) + 1):
            larger = _fit(self.s, empty, rank, fit.common, self._team)
            self._measure_sizes(larger)
            gain = self.sizes.typical * (fit.objective - larger.objective)
            if gain < LEAST_GAIN * self._price(self._p - rank + 1):
                break
            fit = larger
        return fit

    def _graph_given(self, common: np.ndarray, rank: int) -> Graph:
        """The edges that pass if the factors are known. Each factor costs a row."""
        n = max(round(self.sizes.typical) - rank, 2)
        given = CovarianceInput(cov=self.s - common, n_samples=n, labels=None)
        return search_graph(given, given.sample(self._team), self._fdr, self._team).statistics

    def _pruned(self, fit: _Fit, rank: int) -> _Fit:
        """The fit without the edges that fail Wald's tests. With too many for that, the factors count as known."""
        graph = fit.graph
        if graph.n_edges == 0 or self._p + graph.n_edges > MOST_UNKNOWNS:
            return fit
        least_z = critical_z(self._fdr, graph.n_edges, graph.n_possible_edges)
        sizes = self.sizes.of_pairs(graph.sources, graph.targets, least_z)
        passing = passing_edges(fit.t, fit.solution.loadings, graph, sizes, self._fdr)
        if passing.n_edges == graph.n_edges:
            return fit._replace(graph=passing)
        return _fit(self.s, passing, rank, fit.common, self._team)

    def _at_rank(self, rank: int, t: np.ndarray) -> _Fit:
        """The fit with the lowest score that the rounds reach from the strongest factors given T."""
        common = _common_part(self.s, t, rank, self._team)
        fits = []
        seen = set()
        for _ in range(MOST_ROUNDS):
            graph = self._graph_given(common, rank)
            if graph.codes.tobytes() in seen:
                break
            seen.add(graph.codes.tobytes())
            fit = self._pruned(_fit(self.s, graph, rank, common, self._team), rank)
            fits.append(fit)
            t = sparser_split(fit.t, fit.solution.loadings, NOISE_Z / math.sqrt(self.sizes.typical))
            common = _common_part(self.s, t, rank, self._team)
        return min(fits, key=self._score)

    def _is_hopeless(self, fit: _Fit, fits: dict[int, _Fit]) -> bool:
        return self._score(fit) > min(map(self._score, fits.values())) + HOPELESS_LOSS * self._price(self._p)

    def _descending(self, start: _Fit) -> dict[int, _Fit]:
        """A fit at each rank from that of `start` down, each from the last, until two in a row are hopeless."""
        fits: dict[int, _Fit] = {}
        fit = start
        for rank in range(start.rank, -1, -1):
            last = fit
            try:
                fit = self._at_rank(rank, last.t)
            except NoSolutionError:  # S is singular on this graph, and fewer factors would need more edges
                break
            if not fits:
                self._measure_sizes(fit)
            fits[rank] = fit
            if self._is_hopeless(last, fits) and self._is_hopeless(fit, fits):
                break
        return fits

    def _from_convex_fits(self, rank: int) -> list[_Fit]:
        """The fits that the rounds reach from the latent-variable graphical lasso's solutions."""
        lambdas = np.array(CONVEX_LAMBDAS) / math.sqrt(self.sizes.typical)
        solutions = solve_latent(
            self.s, None, lambdas, rank_penalty=None, rank=rank, tol=CONVEX_TOL, max_iter=CONVEX_STEPS, team=self._team
        )
        fits = []
        with suppress(NoSolutionError):
            for solution in solutions:
                fits.append(self._at_rank(rank, to_dense(solution.precision)))
        return fits

    def best(self, most_factors: int) -> _Fit:
        """The fit with the lowest score."""
        without_edges = self._without_edges(most_factors)
        fits = self._descending(without_edges)
        for rank, fit in fits.items():
            is_crowded = self._p <= min(CROWDED_VARIABLES_PER_FACTOR * rank, MOST_CROWDED_VARIABLES, self.sizes.typical)
            if is_crowded and not self._is_hopeless(fit, fits):
                fits[rank] = min([fit, *self._from_convex_fits(rank)], key=self._score)
        return min(fits.values(), key=self._score, default=without_edges)


def fit_by_tests(
    given: Input, sample: SampleCovariance, most_factors: int, fdr: float, team: _ext.Team, tol: float, max_iter: int
) -> TestedFit:
    """The fit of the edges that pass, to the correlations. If those allow none, it is to definite ones nearby."""
    search = _Search(Evidence(given, sample, team), fdr, team)
    chosen = search.best(most_factors)
    rank = chosen.rank

    def final_fit(s: np.ndarray) -> TestedFit:
        fit = _fit(s, chosen.graph, rank, _common_part(s, chosen.t, rank, team), team, tol, max_iter)
        return TestedFit(fit.solution, chosen.graph, search.sizes.typical)

    correlations = sample.correlation().dense(team)
    if eigenvalues_exceed(correlations, -ZERO_EIGENVALUE):
        with suppress(NoSolutionError):
            return final_fit(correlations)
    return final_fit(with_eigenvalues_above(correlations, sample.n_samples**-0.5))
