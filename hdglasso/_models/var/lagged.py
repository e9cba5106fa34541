"""Rows that keep their past. Whatever draws some of them draws their earlier rows too, so no resample breaks a lag."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdglasso import _ext
from hdglasso._base.resources import require_memory
from hdglasso._base.schema import saved_as
from hdglasso._data.adjusting import Adjustment, covariate_basis
from hdglasso._data.centering import center
from hdglasso._data.clusters import serial_dependence
from hdglasso._data.preparation import Preparation
from hdglasso._data.rows import DenseRows, Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.series import INDEPENDENT, Series, series_of
from hdglasso._data.units import standardized
from hdglasso._models.var.clock import positions_on
from hdglasso._models.var.pairs import Pairs


@saved_as("lagged rows", table="dense rows", clock="integers", lags="list of integer", positions="integers")
@dataclass(frozen=True, eq=False, kw_only=True)
class LaggedRows(Rows):
    """The rows of `table` at these `positions`. Those that have a row at every lag before them make the pairs."""

    table: DenseRows
    clock: np.ndarray  # for each row of the table
    lags: tuple[int, ...]
    positions: np.ndarray

    @staticmethod
    def of(table: DenseRows, clock: np.ndarray, lags: tuple[int, ...]) -> LaggedRows:
        shared = ("labels", "n_samples", "preparation", "design", "lost_columns", "kept", "row_names", "annotations")
        description = {name: getattr(table, name) for name in shared}
        return LaggedRows(table=table, clock=clock, lags=lags, positions=np.arange(table.n_samples), **description)

    def check_sizes(self) -> None:
        super().check_sizes()
        n = self.table.n_samples
        is_inside = len(self.positions) == self.n_samples and ((self.positions >= 0) & (self.positions < n)).all()
        if len(self.clock) != n or not is_inside or min(self.lags, default=0) < 1:
            raise ValueError("lagged rows do not fit their table")

    @property
    def p(self) -> int:
        return self.table.p

    @cached_property
    def rows(self) -> np.ndarray:
        return self.table.data[self.positions]

    def take(self, rows: np.ndarray) -> LaggedRows:
        return LaggedRows(
            table=self.table,
            clock=self.clock,
            lags=self.lags,
            positions=self.positions[rows],
            n_samples=len(rows),
            labels=self.labels,
            preparation=self.preparation,
            design=self.design.take(rows),
        )

    def with_values(self, values: np.ndarray, preparation: Preparation) -> LaggedRows:
        data = self.table.data.copy()
        data[self.positions] = values
        return replace(self, table=replace(self.table, data=data, preparation=preparation), preparation=preparation)

    def sample(self, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        """S of the rows themselves, without their lags."""
        return self.prepared().covariance(self.labels, team, strict=strict)

    def noise(self, variances: np.ndarray, n: int, rng: np.random.Generator) -> LaggedRows:
        """Each column is shuffled within each subject, which leaves neither graph an edge, nor a loop."""
        subjects = np.zeros(self.n_samples) if self.design.subjects is None else self.design.subjects
        givers = np.argsort(subjects[:, None] + rng.random(self.rows.shape) / 2, axis=0)
        values = np.empty_like(self.rows)
        values[np.argsort(subjects, kind="stable")] = np.take_along_axis(self.rows, givers, axis=0)
        return self.with_values(values, self.preparation)

    def measured_series(self) -> Series:
        """That which the lags leave. If they explain all of it, the pairs count as independent."""
        pairs = self.pairs
        if pairs.least_squares is None:
            return INDEPENDENT
        residuals = center(pairs.residuals(pairs.least_squares), True, pairs.design.relative_weights)[0]
        return series_of(serial_dependence(residuals, pairs.design), len(pairs))

    # The pairs.

    @cached_property
    def _adjustment(self) -> Adjustment:
        return Adjustment(self.rows, self.design)

    def _table_on_the_scale_of(self, train: LaggedRows) -> np.ndarray:
        adjustment = train._adjustment
        weights = train.design.relative_weights
        means = center(adjustment.without_covariates(train.rows, train.design), True, weights)[1]
        spreads = center(train.prepared().values, True, weights)[2]
        adjusted = adjustment.without_covariates(self.table.data, self.table.design)
        return standardized(adjusted, means, np.where(spreads > 0, spreads, np.inf))

    @cached_property
    def _sources(self) -> np.ndarray:
        """Where each row stands in the table, and then its earlier row at each lag; -1 if it has none."""
        return positions_on(self.clock, self.clock[self.positions, None] - np.array([0, *self.lags]))

    @property
    def is_fitted(self) -> np.ndarray:
        return self._sources.min(axis=1) >= 0

    def bias_by_covariates(self) -> float:
        """The autocorrelation that adjusting the whole table takes from white noise, at the shortest lag."""
        if self.table.design.covariates is None:
            return 0.0
        basis = covariate_basis(self.table.design, self.table.n_samples).weighted
        current, earlier = self._sources[self.is_fitted, :2].T
        return float(np.einsum("tk,tk->", basis[current], basis[earlier]) / len(current))

    def pairs_as_seen_by(self, train: LaggedRows) -> Pairs:
        """With the covariates' slopes, the scales and the intercepts of those rows. Subjects have their own means."""
        clock = self.clock[self.positions]
        sources = self._sources
        paired = np.flatnonzero(self.is_fitted)
        if self.design.repetition == 1:  # side by side, a resample's copies would look like serial correlation
            paired = paired[np.argsort(clock[paired])]
        width = sources.shape[1] * self.p
        require_memory(32.0 * len(paired) * width, "the lagged variables")
        values = self._table_on_the_scale_of(train)[sources[paired]].reshape(len(paired), width)
        design = replace(self.design.take(paired), covariates=None)

        centre = np.zeros(width)
        size = 0.0
        if len(paired):
            size = design.size(len(paired), train._adjustment.n_slopes)
            if design.subjects is not None:
                values -= design.subject_means(values)[design.subjects]
                if not design.is_within:  # each has one pair, of which nothing is left
                    size = 0.0
            elif train is self:
                centre = np.average(values, axis=0, weights=design.relative_weights)
            else:
                centre = train.pairs.centre
        return Pairs(values - centre, self.p, centre, design, clock[paired], size)

    @cached_property
    def pairs(self) -> Pairs:
        return self.pairs_as_seen_by(self)
