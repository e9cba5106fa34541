"""The latent correlations that remain once covariates and subjects are allowed for.

Residuals of ranks or of ordinal answers have no levels, so the design is taken out on the latent scale:

1. Split the covariance of each pair's scores into what the design explains, and the rest.
2. Take the whole, and the explained part, to the latent scale. By Mehler's formula, the scores' correlation is a power
   series in the latent one, with the products of the two variables' Hermite coefficients as its own.
3. The difference is the latent covariance of the residuals.

Where the residual scores are uncorrelated it is zero, whatever the covariates' distribution.
"""

from functools import cached_property

import numpy as np

from hdglasso import _ext
from hdglasso._base.resources import require_memory, serial_blas
from hdglasso._data.adjusting import Adjustment
from hdglasso._data.centering import center
from hdglasso._data.design import Design
from hdglasso._data.transforms.levels import Levels, normal_density
from hdglasso._data.transforms.ties import DEGREE

POWERS = (2, 3)  # of a variable's linear prediction; scores flatten towards their floor and their ceiling
LEAST_VARIANCE = 0.02  # of a latent variable, that the design leaves
LEAST_SQUARES = 1e-10  # of a power, relative; with less, the design already holds it
LARGEST_CORRELATION = 0.999


def without_curvature(values: np.ndarray, residuals: np.ndarray, design: Design) -> np.ndarray:
    """The linear residuals, less what some powers of each column's own prediction explain of them."""
    weights = design.relative_weights
    is_gap = np.isnan(values)
    roots = 1.0 if weights is None else np.sqrt(weights)
    predictions = (center(values - residuals, True, weights)[0] / roots).T * np.sqrt(len(values))
    predictions[is_gap] = np.nan
    left = center(residuals, False, weights)[0]
    taken: list[np.ndarray] = []
    for power in POWERS:
        term = predictions**power
        direction = center(Adjustment(term, design).residuals(term, design), False, weights)[0]
        for earlier in taken:
            direction -= earlier * np.einsum("it,it->i", earlier, direction)[:, None]
        squares = np.einsum("it,it->i", direction, direction)
        direction /= np.sqrt(np.where(squares > LEAST_SQUARES, squares, np.inf))[:, None]
        left -= direction * np.einsum("it,it->i", direction, left)[:, None]
        taken.append(direction)
    return np.where(is_gap, np.nan, (left / roots).T * np.sqrt(len(values)))


class LatentResiduals:
    """Of n x p scores, of whose variances the design leaves the shares `unexplained`."""

    def __init__(self, scores: np.ndarray, weights: np.ndarray | None, unexplained: np.ndarray) -> None:
        self._n = len(scores)
        self._unexplained = unexplained
        self._levels = levels = Levels(scores, weights)
        centred = levels.values - levels.sum_by_column(levels.shares * levels.values)[levels.column]
        self._standard = centred / levels.spreads_of(centred)[levels.column]

    @cached_property
    def _coefficients(self) -> np.ndarray:
        """By degree from 1, and by variable: of the step function that turns the latent variable into its score."""
        levels = self._levels
        is_cut = np.isfinite(levels.upper)
        cuts = np.where(is_cut, levels.upper, 0)
        steps = np.diff(self._standard, append=0) * is_cut
        coefficients = np.empty((DEGREE, len(levels.sizes)))
        earlier = np.zeros_like(cuts)
        terms = steps * normal_density(cuts)
        for degree in range(1, DEGREE + 1):  # the recurrence of the orthonormal polynomials
            coefficients[degree - 1] = levels.sum_by_column(terms) / np.sqrt(degree)
            earlier, terms = terms, (cuts * terms - np.sqrt(degree - 1) * earlier) / np.sqrt(degree)
        return coefficients

    @cached_property
    def _variances(self) -> np.ndarray:
        """Those that the design leaves of the latent variables."""
        each = np.arange(len(self._unexplained), dtype=np.intc)
        factors = np.ascontiguousarray(self._coefficients.T)
        (explained,) = _ext.solve_series(factors, each, each, 1 - self._unexplained[None], _ext.Team())
        return np.maximum(1 - explained, LEAST_VARIANCE)

    @property
    def attenuation(self) -> np.ndarray:
        """For each variable, the factor by which small correlations of its residual scores fall short."""
        left = np.where(self._unexplained > 0, self._unexplained, np.inf)
        factors = self._coefficients[0] * np.sqrt(self._variances / left)
        return np.where(factors > 0, np.minimum(factors, 1), 1)

    def _latent(self, covariances: np.ndarray, team: _ext.Team) -> np.ndarray:
        """From a stack of matrices. Rare variables that never coincide are taken to do so half a time."""
        coefficients = self._coefficients
        p = coefficients.shape[1]
        extremes = np.zeros(p)
        np.maximum.at(extremes, self._levels.column, np.abs(self._standard))
        at_minus_one = (coefficients.T * (-1.0) ** np.arange(1, DEGREE + 1)) @ coefficients
        least = np.minimum(at_minus_one + np.outer(extremes, extremes) / (2 * self._n), at_minus_one / 2)
        is_upper = ~np.tri(p, k=-1, dtype=bool)
        heads, tails = (each.astype(np.intc) for each in np.nonzero(is_upper))
        targets = np.array([np.maximum(matrix, least)[is_upper] for matrix in covariances])
        roots = _ext.solve_series(np.ascontiguousarray(coefficients.T), heads, tails, targets, team)
        latent = np.empty_like(covariances)
        for matrix, values in zip(latent, roots):
            matrix[is_upper] = matrix.T[is_upper] = values
        return latent

    def correlations(self, of_scores: np.ndarray, of_residuals: np.ndarray, team: _ext.Team) -> np.ndarray:
        """From Pearson's correlations of the scores, and of their residuals."""
        require_memory(80.0 * of_scores.size, "the latent correlations of the residuals")
        left = np.sqrt(self._unexplained)
        covariances = np.array([of_scores, of_scores - of_residuals * np.outer(left, left)])
        with serial_blas:
            whole, explained = self._latent(covariances, team)
        spreads = np.where(left > 0, np.sqrt(self._variances), np.inf)
        return np.clip((whole - explained) / np.outer(spreads, spreads), -LARGEST_CORRELATION, LARGEST_CORRELATION)
