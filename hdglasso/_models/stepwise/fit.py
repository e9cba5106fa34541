"""The maximum-likelihood fit of a graph that the tests have found."""

from dataclasses import dataclass

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import MAX_ITER, TOL
from hdglasso._base.errors import NoSolutionError, warn
from hdglasso._base.linalg import with_eigenvalues_above
from hdglasso._base.schema import saved_as
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.screen import Screen
from hdglasso._graph.graph import Graph
from hdglasso._paths.kinds import PrecisionEstimate
from hdglasso._paths.problem import Problem
from hdglasso._solvers.known_graph import solve_known_graph


@saved_as("tested estimate", effective_n="number or null", is_stabilized="flag")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TestedEstimate(PrecisionEstimate):
    effective_n: float | None = None
    is_stabilized: bool = False  # whether S had to be moved for the likelihood to have a maximum
    origin: tuple[Problem, float] | None = None  # with the rate, so that an analysis can repeat `find_graph`

    def warn_of_doubts(self) -> None:
        if self.is_stabilized:
            warn(
                "S is singular or indefinite on the chosen graph, as when a column repeats or sums up others, so the "
                "weights are those of a definite matrix near it"
            )


def _stabilized(sample: SampleCovariance) -> Screen:
    """S with the same variances, and with no eigenvalue of its correlations below their standard error."""
    least = min(sample.n_samples**-0.5, 0.5)
    if sample.matrix is None:  # it is semidefinite, so shrinking its covariances will do
        assert sample.rows is not None
        return Screen(sample.variances, None, sample.rows * np.sqrt(1 - least))
    correlations = sample.correlation().matrix
    assert correlations is not None
    spreads = np.sqrt(sample.variances)
    matrix = with_eigenvalues_above(correlations, least) * np.outer(spreads, spreads)
    np.fill_diagonal(matrix, sample.variances)
    return Screen(sample.variances, matrix, None)


def fit_found(
    sample: SampleCovariance,
    statistics: Graph,
    team: _ext.Team,
    *,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    effective_n: float | None = None,
) -> TestedEstimate:
    """The fit to S or, where the likelihood has no maximum on this graph, to a definite matrix near S."""
    is_stabilized = False
    try:
        solution = solve_known_graph(sample.screen, statistics, tol, max_iter, team)
    except NoSolutionError:
        is_stabilized = True
        solution = solve_known_graph(_stabilized(sample), statistics, tol, max_iter, team)
    return TestedEstimate(
        matrix=solution.precision,
        statistics=statistics,
        effective_n=effective_n,
        is_stabilized=is_stabilized,
        lam=0.0,
        residual=solution.residual,
        tol=tol,
        n_iter=solution.sweeps,
        route=solution.route,
        out_of_iterations=solution.sweeps >= max_iter,
        variable_info=sample.variables,
    )
