"""Logistic regressions of binary variables on a few others, with a test of every possible predictor.

The kernel is cython_ext/regression/logistic/tests.pxi.

Under separation, as when two rare symptoms never meet, the likelihood has no maximum. A wide normal prior on the
coefficients then keeps them finite. The tests always use it; the final fit uses it only where it must.
"""

from typing import NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._base.compressed import Compressed
from hdglasso._graph.graph import Graph
from hdglasso._models.nodewise.terms import PRIOR_PRECISION, Terms

LARGEST_VARIANCE = 1e4  # of a coefficient that the data determine; under separation it is far larger
TEST_DECREMENT = 1e-7  # Newton's decrement, in units of deviance, at which a test's fit stops
FINAL_DECREMENT = 1e-14


class Unpenalized(NamedTuple):
    """Every variable's regression on its neighbours."""

    coefficients: Compressed  # a column for each response
    covariate_coef: np.ndarray | None
    intercepts: np.ndarray
    log_likelihoods: np.ndarray
    residual: float  # the largest gradient of a mean loss, with standardised predictors
    separated: np.ndarray  # the responses that needed the prior


class Regressions:
    """Among the columns of n x p zeros and ones, whose rows `terms` has arranged. Errors go by their `patterns`."""

    def __init__(self, outcomes: np.ndarray, terms: Terms, team: _ext.Team) -> None:
        self._outcomes = outcomes
        self._terms = terms
        self._team = team
        self.patterns = terms.patterns(outcomes)
        examples = self.patterns.examples
        self._distinct = np.ascontiguousarray(outcomes[examples])
        self._basis = np.ascontiguousarray(terms.basis[:, examples])
        self._weights = self.patterns.totals(terms.test_weights)
        self._stretch = terms.stretch[examples]

    def _fit(
        self, responses: np.ndarray, is_edge: np.ndarray, precision: float, *, with_tests: bool
    ) -> _ext.LogisticFits:
        return _ext.logistic_fits(
            outcomes=self._distinct,
            covariates=self._basis,
            weights=self._weights,
            stretch=self._stretch,
            cells=self.patterns.cells,
            starts=self.patterns.starts,
            responses=responses.astype(np.intc),
            is_predictor=is_edge[responses].view(np.uint8),
            precision=precision,
            goal=TEST_DECREMENT if with_tests else FINAL_DECREMENT,
            with_tests=with_tests,
            team=self._team,
        )

    def tests(self, responses: np.ndarray, is_edge: np.ndarray) -> _ext.LogisticFits:
        """Their z are the likelihood ratio's signed root for a neighbour, and Rao's for any other variable."""
        return self._fit(responses, is_edge, PRIOR_PRECISION, with_tests=True)

    def _residual(self, errors: np.ndarray, prior_pulls: np.ndarray, is_edge: np.ndarray) -> float:
        """From a row for each response of its errors, and of the prior's gradients."""
        terms = self._terms
        weighted = errors * (self._weights * self._stretch)
        deviations = terms.centered(self._outcomes)
        spreads = np.sqrt(terms.means(deviations**2))
        gradients = weighted @ deviations[self.patterns.examples] - prior_pulls
        responses, predictors = np.nonzero(is_edge)
        of_predictors = gradients[responses, predictors] / spreads[predictors]
        of_covariates = weighted @ self._basis.T
        of_intercepts = np.abs(np.add.reduceat(weighted, self.patterns.starts[:-1], axis=1)).sum(axis=1)
        largest = max(np.abs(each).max(initial=0) for each in (of_predictors, of_covariates, of_intercepts))
        return float(largest) / terms.n

    def on_neighbors(self, graph: Graph) -> Unpenalized:
        """The maximum-likelihood fits, or those with the prior where the data leave a coefficient undetermined."""
        terms = self._terms
        p = self._outcomes.shape[1]
        is_edge = np.zeros((p, p), bool)
        is_edge[graph.sources, graph.targets] = True
        is_edge |= is_edge.T
        fits = self._fit(np.arange(p), is_edge, 0, with_tests=False)
        is_separated = fits.largest_variances > LARGEST_VARIANCE
        separated = np.flatnonzero(is_separated)
        if separated.size:
            with_prior = self._fit(separated, is_edge, PRIOR_PRECISION, with_tests=False)
            for name in ("slopes", "intercepts", "losses", "errors"):
                getattr(fits, name)[separated] = getattr(with_prior, name)

        slopes = fits.slopes[:, :p]
        predictors = np.nonzero(is_edge)[1].astype(np.intc)
        indptr = np.append(0, is_edge.sum(axis=1).cumsum()).astype(np.int64)
        has_intercept = terms.varies(self._outcomes) & (not terms.design.is_within)
        return Unpenalized(
            coefficients=(slopes[is_edge], predictors, indptr),
            covariate_coef=terms.on_covariates(fits.slopes[:, p:]),
            intercepts=np.where(has_intercept, fits.intercepts, np.nan),
            log_likelihoods=-fits.losses,
            residual=self._residual(fits.errors, PRIOR_PRECISION * is_separated[:, None] * slopes, is_edge),
            separated=separated,
        )
