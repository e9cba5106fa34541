"""The terms of mixed rows on the scale of the kernels (cython_ext/regression/mixed/), and the way back from it.

As a predictor, a term is centred within the strata and has a variance of 1. As a response, a Gaussian variable has the
variance 1 once the covariates are allowed for, a count is divided by its standard deviation, and a level stays 0 or 1.
So a gradient at the empty graph is about a correlation in every regression, and one lambda suits them all.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._base.resources import require_memory, serial_blas
from hdglasso._data.centering import center
from hdglasso._models.mixed.layout import Layout
from hdglasso._models.nodewise.terms import Terms

LEAST_SHARE = 1e-6  # of a term's spread; if the design leaves less, that is rounding
COPIES_OF_THE_TERMS = 8


class Coefficients(NamedTuple):
    """As a `MixedEstimate` has them, but dense."""

    slopes: np.ndarray  # by predictor's term and response's term
    intercepts: np.ndarray
    covariate_coef: np.ndarray | None


class DesignMatrix:
    """From a row of `values` for each term of the layout, whose samples `terms` has arranged."""

    def __init__(self, values: np.ndarray, layout: Layout, terms: Terms) -> None:
        size = len(values)
        require_memory(8.0 * COPIES_OF_THE_TERMS * size * (size + terms.n), f"the regressions of {size:,} terms")
        self.values = values
        self.layout = layout
        self.terms = terms

        standard, self.means, self._deviations = center(values.T, True, terms.weights)
        standard *= np.sqrt(terms.n / terms.weights)
        within = terms.design.within_subjects(standard.T).T
        within_shares = np.sqrt(np.einsum("ji,ji,i->j", within, within, terms.weights) / terms.n)
        self._spreads = np.where(within_shares > LEAST_SHARE, self._deviations * within_shares, np.inf)
        self.x = np.vstack([within * (self._deviations / self._spreads)[:, None], terms.basis])
        self.x = np.ascontiguousarray(self.x)
        with serial_blas:
            rooted = self.x if terms.design.weights is None else self.x * np.sqrt(terms.weights)
            self.gram = rooted @ rooted.T

        by_covariates = (self.gram[size:, :size] ** 2).sum(axis=0) / (terms.n**2 * max(terms.rank, 1))
        self._shares = np.sqrt(np.maximum(1 - by_covariates, LEAST_SHARE**2))  # of the spreads, that those leave
        self.varies = np.isfinite(self._spreads) & (self._shares > LEAST_SHARE)

    @cached_property
    def varying(self) -> np.ndarray:
        """The variables that have a regression. In a resample, some may not."""
        return np.flatnonzero(self.layout.sums(self.varies))

    @cached_property
    def response_units(self) -> np.ndarray:
        """What each count is divided by, and 1 for the other terms."""
        is_scaled = self.layout.terms_of(_ext.Family.POISSON) & (self._deviations > 0)
        return np.where(is_scaled, self._deviations, 1)

    @cached_property
    def y(self) -> np.ndarray:
        y = self.values / self.response_units[:, None]
        gaussian = np.flatnonzero(self.layout.terms_of(_ext.Family.GAUSSIAN))
        y[gaussian] = self.x[gaussian] / self._shares[gaussian, None]
        return y

    @cached_property
    def _rough_x(self) -> np.ndarray:
        return self.x.astype(np.float32)

    def for_kernel(self, *, as_tested: bool = False) -> _ext.MixedColumns:
        """`as_tested` gives categorical responses the weights and the stretch of their tests."""
        terms = self.terms
        class_weights = terms.test_weights if as_tested else terms.weights
        stretch = terms.stretch if as_tested and terms.design.is_within else None
        arrays = self.x, self._rough_x, self.y, self.gram
        return _ext.MixedColumns(*arrays, terms.weights, class_weights, stretch, terms.starts)

    def new_state(self) -> _ext.MixedState:
        """For the fits of `_ext.mixed_fits`. A variable that has none keeps its own values as its means."""
        size, n = self.y.shape
        return _ext.MixedState(np.zeros((size, len(self.x))), np.zeros((size, n)), self.y.copy(), np.zeros(size))

    def with_covariates(self, by_term: np.ndarray, value: float) -> np.ndarray:
        """Rows with an entry for each term, continued with this one for each column of the covariates."""
        return np.hstack([by_term, np.full((len(by_term), self.terms.rank), value, by_term.dtype)])

    @cached_property
    def penalty_factors(self) -> np.ndarray:
        """By variable and term; -1 for no predictor. A Gaussian one's lasso is that on the adjusted correlations."""
        layout = self.layout
        factors = np.where((layout.families == _ext.Family.GAUSSIAN)[:, None], self._shares, 1.0)
        return np.where(self.varies & (layout.owners != np.arange(layout.p)[:, None]), factors, -1.0)

    @cached_property
    def _is_numeric(self) -> np.ndarray:
        return self.layout.is_numeric[self.layout.owners]

    @property
    def offsets(self) -> np.ndarray:
        """An estimate's predictors are (values - offsets) / units."""
        return np.where(self._is_numeric, self.means, 0)

    @cached_property
    def units(self) -> np.ndarray:
        return np.where(self._is_numeric & self.varies, self._spreads * self._shares, 1)

    @property
    def frequencies(self) -> np.ndarray:
        """The means of an estimate's predictors: each level's share of the rows, and 0 for the other terms."""
        return self.means - self.offsets

    @cached_property
    def unit_slopes(self) -> np.ndarray:
        """What turns a kernel's slope on each term into an estimate's."""
        return self.units / self._spreads

    def from_kernel(self, slopes: np.ndarray, intercepts: np.ndarray) -> Coefficients:
        """The kernel's slopes have a row for each response's term."""
        size = len(self.values)
        own = np.ascontiguousarray((slopes[:, :size] * self.unit_slopes).T)
        intercepts = intercepts - np.einsum("i,ij->j", self.frequencies, own) + np.log(self.response_units)
        has_intercept = np.isin(self.layout.owners, self.varying) & (not self.terms.design.is_within)
        return Coefficients(
            own, np.where(has_intercept, intercepts, np.nan), self.terms.on_covariates(slopes[:, size:])
        )
