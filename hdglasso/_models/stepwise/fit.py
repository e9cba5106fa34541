"""The maximum-likelihood fit of a graph that the tests have found."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import MAX_ITER, TOL
from hdglasso._base.errors import NoSolutionError, warn
from hdglasso._base.linalg import with_eigenvalues_above
from hdglasso._base.schema import saved_as
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.screen import Screen
from hdglasso._models.stepwise.search import Found
from hdglasso._paths.kinds import PrecisionEstimate
from hdglasso._paths.problem import Problem
from hdglasso._solvers.known_graph import solve_known_graph

# An effective sample size below both of these gets a warning.
FEW_EFFECTIVE = 50
LEAST_EFFECTIVE_SHARE = 0.1


@saved_as(
    "tested estimate",
    effective_n="number or null",
    is_stabilized="flag",
    outlier="text or null",
    restored_means="flag",
    origin="list of problem or number or null",
)
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TestedEstimate(PrecisionEstimate):
    effective_n: float | None = None
    is_stabilized: bool = False  # whether S had to be moved for the likelihood to have a maximum
    outlier: str | None = None  # a row that was cut down, since it would have decided the weights by itself
    restored_means: bool = False  # whether the tests imputed the means that log-ratios lose
    has_little_information: bool = False  # for a warning; it is not saved
    origin: tuple[Problem, float] | None = None  # with the rate, so that an analysis can repeat `find_graph`

    def without_rows(self) -> "TestedEstimate":
        return replace(self, origin=None)

    def to_record(self, with_rows: bool) -> dict[str, Any]:
        return super().to_record(with_rows) | {"origin": self.origin if with_rows else None}

    def describe_repairs(self) -> list[str]:
        sentences = []
        if self.restored_means:
            sentences.append(
                "The tests imputed each sample's mean log abundance, which log-ratios lose, from the graph."
            )
        if self.outlier is not None:
            sentences.append(f"As {self.outlier} was a gross outlier, the longest rows were scaled down for the fit.")
        if self.is_stabilized:
            sentences.append("The graph had no maximum-likelihood fit, so a definite matrix nearby was fitted.")
        return sentences

    def warn_of_doubts(self) -> None:
        if self.has_little_information:
            warn(
                f"the effective sample size is only about {self.effective_n:.0f}, so only strong edges can be found. "
                "The usual causes are variables that are mostly zero, serial correlation, and very strong correlations "
                "among coarse or incomplete variables"
            )
        if self.outlier is not None:
            warn(f"{self.outlier} is a gross outlier, so the longest rows were scaled down before the graph was fitted")
        if self.is_stabilized:
            warn(
                "S is singular or indefinite on the chosen graph, as when a column is constant or repeats others, so "
                "the weights are those of a definite matrix near it"
            )


def _in_units(correlations: Screen, variances: np.ndarray) -> Screen:
    spreads = np.sqrt(variances)
    if correlations.matrix is None:
        assert correlations.rows is not None
        return Screen(variances, None, correlations.rows * spreads[:, None])
    matrix = correlations.matrix * np.outer(spreads, spreads)
    np.fill_diagonal(matrix, variances)
    return Screen(variances, matrix, None)


def _stabilized(correlations: Screen, n: float) -> Screen:
    """With no eigenvalue below the standard error of a correlation."""
    least = min(n**-0.5, 0.5)
    if correlations.matrix is None:  # they are semidefinite, so shrinking them will do
        assert correlations.rows is not None
        return Screen(correlations.variances, None, correlations.rows * np.sqrt(1 - least))
    return Screen(correlations.variances, with_eigenvalues_above(correlations.matrix, least), None)


def _positive(variances: np.ndarray) -> np.ndarray:
    """A constant variable has no edges and no finite precision, so it takes the least variance of the others."""
    varies = variances > 0
    return np.where(varies, variances, variances[varies].min() if varies.any() else 1)


def fit_found(
    sample: SampleCovariance, found: Found, team: _ext.Team, *, tol: float = TOL, max_iter: int = MAX_ITER
) -> TestedEstimate:
    """The fit to S or, where the likelihood has no maximum on this graph, to a definite matrix near S."""
    screen = sample.screen if found.outlier is None else _in_units(found.outlier.without, sample.variances)
    is_stabilized = False
    try:
        solution = solve_known_graph(screen, found.statistics, tol, max_iter, team)
    except NoSolutionError:
        is_stabilized = True
        correlations = sample.correlation(strict=False).screen if found.outlier is None else found.outlier.without
        screen = _in_units(_stabilized(correlations, sample.n_samples), _positive(sample.variances))
        solution = solve_known_graph(screen, found.statistics, tol, max_iter, team)
    return TestedEstimate(
        matrix=solution.precision,
        statistics=found.statistics,
        effective_n=found.effective_n,
        outlier=None if found.outlier is None else found.outlier.name,
        is_stabilized=is_stabilized,
        restored_means=found.is_composition,
        has_little_information=found.effective_n < min(FEW_EFFECTIVE, LEAST_EFFECTIVE_SHARE * sample.n_samples),
        lam=0.0,
        residual=solution.residual,
        tol=tol,
        n_iter=solution.sweeps,
        route=solution.route,
        out_of_iterations=solution.sweeps >= max_iter,
        variable_info=sample.variables,
    )
