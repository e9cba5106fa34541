"""Regressions of mixed variables on their neighbours, without a lasso. The kernel is regression/mixed/tests.pxi.

Where a level never meets another, or a count is always zero at it, the likelihood has no maximum. A wide normal prior
on the coefficients then keeps them finite. The tests always use it; the final fit uses it only where it must.
"""

import math
from typing import NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._models.mixed.design_matrix import Coefficients, DesignMatrix
from hdglasso._models.nodewise.terms import PRIOR_PRECISION

FLAT_PRECISION = 1e-9  # which only keeps Newton's equations solvable
TEST_ACCURACY = 1e-3  # of a score, in about its standard errors
NULL_RESIDUAL = 1e-10
FINAL_RESIDUAL = 1e-7  # or tol, if that is less; so small that a slope without a maximum has gone far
RUNAWAY = 2  # a slope that grows by more once its prior is taken away has no maximum, or as good as none


class FinalFit(NamedTuple):
    coefficients: Coefficients
    mean_losses: np.ndarray
    residual: float  # the largest gradient of a mean loss, with standardised predictors
    separated: np.ndarray  # the variables that needed the prior


class NeighborFits:
    """Each variable's latest regression, from which its next one goes on. `responses` replace those of the layout."""

    def __init__(self, matrix: DesignMatrix, team: _ext.Team, responses: np.ndarray | None = None) -> None:
        layout = matrix.layout
        self._matrix = matrix
        self._team = team
        self._responses = layout.responses if responses is None else responses
        self._variable_start = np.append(layout.firsts, len(layout.owners)).astype(np.intc)
        self._is_fresh = True
        self.state = matrix.new_state()

        self.is_usable = matrix.varies.copy()  # as a predictor
        self.is_usable[layout.firsts[layout.families == _ext.Family.MULTINOMIAL]] = False  # the reference levels

        # The prior is on the estimate's scale, and the loss of a count is its log-likelihood over its mean.
        strengths = np.where(layout.is_numeric, 0.0, 1.0)
        is_count = (layout.families == _ext.Family.POISSON) & matrix.varies[layout.firsts]
        counts = layout.firsts[is_count]
        strengths[is_count] = matrix.response_units[counts] / matrix.means[counts]
        priors = np.maximum(PRIOR_PRECISION * np.outer(strengths, matrix.unit_slopes**2), FLAT_PRECISION)
        self._priors = matrix.with_covariates(priors, FLAT_PRECISION)
        self._flat = np.full_like(self._priors, FLAT_PRECISION)

    def _fit(
        self,
        nodes: np.ndarray,
        is_edge: np.ndarray,
        precisions: np.ndarray,
        goal: float,
        *,
        may_enter: np.ndarray | None = None,
        as_tested: bool = True,
    ) -> _ext.MixedFits:
        """The first call must fit every variable that will ever be."""
        matrix = self._matrix
        owners = matrix.layout.owners
        is_neighbor = is_edge[nodes][:, owners]
        is_candidate = None
        if may_enter is not None:
            is_candidate = matrix.with_covariates(may_enter & ~is_neighbor & (owners != nodes[:, None]), False)
        fits = _ext.mixed_fits(
            columns=matrix.for_kernel(as_tested=as_tested),
            responses=self._responses[nodes],
            is_predictor=_as_bytes(matrix.with_covariates(is_neighbor & self.is_usable, True)),
            is_candidate=None if is_candidate is None else _as_bytes(is_candidate),
            precisions=precisions[nodes],
            variable_start=self._variable_start,
            state=self.state,
            is_fresh=self._is_fresh,
            goal=goal,
            team=self._team,
        )
        self._is_fresh = False
        return fits

    def tests(self, nodes: np.ndarray, is_edge: np.ndarray, may_enter: np.ndarray) -> _ext.MixedFits:
        """A variable that is no neighbour is tested by those of its terms that `may_enter`."""
        goal = TEST_ACCURACY * math.sqrt(self._matrix.terms.n)
        return self._fit(nodes, is_edge, self._priors, goal, may_enter=may_enter)

    def of_empty_graph(self) -> np.ndarray:
        """Each term's fitted means, under the plain weights."""
        matrix = self._matrix
        if len(matrix.varying):
            no_edges = np.zeros((matrix.layout.p, matrix.layout.p), bool)
            self._fit(matrix.varying, no_edges, self._flat, NULL_RESIDUAL * matrix.terms.n, as_tested=False)
        return self.state.means

    def final(self, is_edge: np.ndarray, tol: float) -> FinalFit:
        """The maximum-likelihood fits, or those with the prior where the data leave a coefficient undetermined."""
        matrix = self._matrix
        layout = matrix.layout
        state = self.state
        nodes = matrix.varying
        losses = np.zeros(layout.p)
        violations = np.zeros(layout.p)
        is_separated = np.zeros(layout.p, bool)
        if len(nodes):
            goal = min(tol, FINAL_RESIDUAL) * matrix.terms.n
            with_prior = self._fit(nodes, is_edge, self._priors, goal)
            slopes_with_prior = state.slopes.copy()
            intercepts_with_prior = state.intercepts.copy()
            free = self._fit(nodes, is_edge, self._flat, goal)

            growth = np.abs(state.slopes - slopes_with_prior)[:, : len(layout.owners)] * matrix.unit_slopes
            is_separated = layout.sums(growth.max(axis=1) > RUNAWAY) > 0
            is_separated[nodes] |= free.violations > np.maximum(goal, with_prior.violations)
            is_separated &= layout.families != _ext.Family.GAUSSIAN
            of_separated = is_separated[layout.owners]
            state.slopes[of_separated] = slopes_with_prior[of_separated]
            state.intercepts[of_separated] = intercepts_with_prior[of_separated]
            losses[nodes] = np.where(is_separated[nodes], with_prior.losses, free.losses)
            violations[nodes] = np.where(is_separated[nodes], with_prior.violations, free.violations)
        return FinalFit(
            coefficients=matrix.from_kernel(state.slopes, state.intercepts),
            mean_losses=losses / matrix.terms.n,
            residual=float(violations.max()) / matrix.terms.n,
            separated=np.flatnonzero(is_separated),
        )


def _as_bytes(mask: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(mask).view(np.uint8)
