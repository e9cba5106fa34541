"""From rows in memory to S: the transform, then the design, then correlations over the rows that each pair shares."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._data.adjusting import Adjustment, is_explained, reject_explained, require_freedom
from hdglasso._data.centering import center, constant_columns, reject_constant_columns
from hdglasso._data.design import SIMPLE, Design
from hdglasso._data.latent_residuals import POWERS, LatentResiduals, without_curvature
from hdglasso._data.missing import Overlap, pairwise_covariance
from hdglasso._data.preparation import Preparation
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.screen import Screen
from hdglasso._data.tables import Labels
from hdglasso._data.transforms.base import Transform
from hdglasso._data.transforms.ranks import RankTransform
from hdglasso._data.units import require_workable, standardized
from hdglasso._data.unobserved import with_unobserved_pairs_filled

HARMLESS_ERRORS = 0.5  # a share of the variance that could move correlations by fewer standard errors is let be
SMALLEST_SIZE = 2  # of a sample, however little of it the design leaves


def information_of(attenuation: np.ndarray) -> float:
    """The variance of Pearson's correlations over that of latent ones, whose scores are so attenuated."""
    return float(np.mean(attenuation**-2) ** -2)


@dataclass(frozen=True, eq=False)
class Prepared:
    """All that a preparation learns from these rows. A unit is a row or, between subjects, a subject."""

    preparation: Preparation
    data: np.ndarray
    design: Design = SIMPLE

    @cached_property
    def transform(self) -> Transform:
        return self.preparation.transform_of(self.data, self.design.weights)

    @cached_property
    def _transformed(self) -> np.ndarray:
        return self.transform.values()

    @cached_property
    def _scores(self) -> np.ndarray:
        return self.design.as_units(self._transformed)

    @cached_property
    def _adjustment(self) -> Adjustment:
        return Adjustment(self._scores, self.design.of_units)

    @cached_property
    def _linear_residuals(self) -> np.ndarray:
        return self._adjustment.residuals(self._scores, self.design.of_units)

    @cached_property
    def _is_explained(self) -> np.ndarray:
        return is_explained(self._transformed, self._linear_residuals)

    @property
    def is_pearson(self) -> bool:
        """Whether S holds the plain correlations of the `values`, as it does of subjects' mean scores."""
        return self.transform.is_pearson or self.design.is_between

    def _straightened(self, residuals: np.ndarray) -> np.ndarray:
        """Scores bend a covariate's linear effect. Normal scores keep their plain residuals, unless that matters."""
        design = self.design.of_units
        if design.covariates is None:
            return residuals
        straight = without_curvature(self._scores, residuals, design)
        if not self.is_pearson:
            return straight
        before, after = (center(each, True, self.weights)[2] for each in (residuals, straight))
        bent_share = 1 - np.mean((after / np.where(before > 0, before, np.inf))[before > 0] ** 2)
        return straight if bent_share > len(POWERS) / self.size + HARMLESS_ERRORS / np.sqrt(self.size) else residuals

    @cached_property
    def values(self) -> np.ndarray:
        """Units by variables, transformed and adjusted, with NaN for a gap."""
        if not (self.design.adjusts or self.design.is_between):
            return self._scores
        residuals = self._linear_residuals
        if isinstance(self.transform, RankTransform) or not self.is_pearson:
            residuals = self._straightened(residuals)
        is_flat = self._is_explained | constant_columns(self._transformed)
        return np.where(is_flat, 0 * residuals, residuals)

    @property
    def weights(self) -> np.ndarray | None:
        """Of the units, with a mean of 1."""
        return self.design.of_units.relative_weights

    def centered(self, standardize: bool = True) -> np.ndarray:
        """Variables by units, with 0 for a gap. Their products are the weighted correlations or covariances."""
        return center(self.values, standardize, self.weights)[0]

    @property
    def size(self) -> float:
        """The number of plain, complete rows that these would be worth if they had no gaps."""
        return max(self.design.size(len(self.data), self._adjustment.n_slopes), SMALLEST_SIZE)

    @property
    def shares_of_spread(self) -> np.ndarray:
        """The standard deviation of each variable's `values`, over that before the design was allowed for."""
        whole = center(self._transformed, True, self.design.relative_weights)[2]
        return center(self.values, True, self.weights)[2] / np.where(whole > 0, whole, np.inf)

    @cached_property
    def _latent_residuals(self) -> LatentResiduals:
        seen = ~np.isnan(self._scores)
        n_fitted: Any = self._adjustment.n_slopes
        if self.design.is_within:
            n_fitted = n_fitted + np.count_nonzero(self.design.membership @ seen, axis=0) - 1
        n_seen = np.maximum(seen.sum(axis=0), 1)
        by_chance = np.maximum(n_seen - n_fitted, 1) / n_seen  # the share that a design without effects would leave
        unexplained = self.shares_of_spread**2 / by_chance
        return LatentResiduals(self._scores, self.weights, unexplained)

    @property
    def attenuation(self) -> np.ndarray | None:
        """For each variable, the factor by which small correlations of its `values` fall short of S, if they do."""
        if self.is_pearson:
            return None
        if self.design.adjusts:
            return self._latent_residuals.attenuation
        return np.ones(self.data.shape[1]) * self.transform.attenuation

    def apply(self, rows: np.ndarray, design: Design = SIMPLE, *, keep_subject_means: bool = False) -> np.ndarray:
        """Other rows, with their design, on the scale of the model that these give. A constant column becomes zero.

        They come as units, unless they `keep_subject_means`. Their weights are not applied.
        """
        train = self.design.as_units(self.transform.apply(self.data))
        adjustment = Adjustment(train, self.design.of_units)
        _, means, spreads = center(adjustment.residuals(train, self.design.of_units), True, self.weights)
        rows = self.transform.apply(rows)
        if keep_subject_means:
            rows = adjustment.without_covariates(rows, design)
            means = center(design.as_units(rows), True, design.of_units.relative_weights)[1]
        else:
            rows = adjustment.residuals(design.as_units(rows), design.of_units)
        if not self.preparation.gives_correlations:
            return rows - means
        if not self.design.is_plain:
            spreads = spreads * ~self._is_explained
        return standardized(rows, means, np.where(spreads > 0, spreads, np.inf))

    def _check(self, labels: Labels | None) -> None:
        if self.preparation.gives_correlations:
            reject_constant_columns(self.data, labels)
        require_freedom(self.design, len(self.data), self._adjustment.n_slopes)
        if self.design.adjusts or self.design.is_between:
            reject_explained(np.flatnonzero(self._is_explained), self.design, labels)

    def _pearson(self, rows: np.ndarray, design: Design, team: _ext.Team) -> tuple[np.ndarray, Overlap | None]:
        """From centred rows that have the gaps of the `values`."""
        standardize = self.preparation.gives_correlations
        if self._has_gaps:
            return pairwise_covariance(rows, ~np.isnan(self.values.T), standardize, design)
        return Screen(self._variances(rows), None, rows).block(slice(None), team), None

    def _variances(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows)) if self.preparation.gives_correlations else np.einsum("ij,ij->i", rows, rows)

    @cached_property
    def _has_gaps(self) -> bool:
        return self.preparation.missing == "pairwise" and bool(np.isnan(self.values).any())

    def _latent(self, pearson: np.ndarray, team: _ext.Team) -> np.ndarray:
        if self.is_pearson:
            return pearson
        if not self.design.adjusts:
            return self.transform.matrix(pearson, team)
        of_scores, _ = self._pearson(center(self._scores, True, self.weights)[0], Design(weights=self.weights), team)
        return self._latent_residuals.correlations(of_scores, pearson, team)

    def covariance(self, labels: Labels | None, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        """Make S. Unless `strict`, as in a resample, a column that does not vary is uncorrelated with all others."""
        preparation = self.preparation
        standardize = preparation.gives_correlations
        if strict:
            self._check(labels)
        rows, means, spreads = center(self.values, standardize, self.weights)
        variables = preparation.variables(labels, means, spreads if standardize else np.ones(len(rows)), self.design)
        if not standardize:
            with np.errstate(over="ignore"):
                require_workable(spreads**2, "the variance of data", labels, constant_columns(self.values))
        if self.is_pearson and not self._has_gaps:
            sample = SampleCovariance.of_rows(rows, self._variances(rows), variables, team)
            return sample if self.design.is_plain else replace(sample, n_samples=round(self.size))

        pearson, overlap = self._pearson(rows, self.design.of_units, team)
        matrix = self._latent(pearson, team)
        _ext.average_triangles(matrix)
        if standardize:
            np.fill_diagonal(matrix, 1)
        if not self.is_pearson:
            matrix = self.transform.finished(matrix)
        size = self.size
        if overlap is not None:
            size *= overlap.mean_count / len(self.values)
            matrix = with_unobserved_pairs_filled(matrix, overlap.is_unobserved)
        attenuation = self.attenuation
        return SampleCovariance(
            variances=matrix.diagonal().copy(),
            variables=variables,
            matrix=matrix,
            n_samples=max(round(size), SMALLEST_SIZE),
            overlap=overlap,
            information=1.0 if attenuation is None else information_of(attenuation),
        )
