"""Input that consists of rows of data, which can be resampled."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from hdglasso import _ext
from hdglasso._base.resources import serial_blas
from hdglasso._base.schema import saved_as
from hdglasso._data.clusters import serial_dependence
from hdglasso._data.design import repeat_numbers
from hdglasso._data.input import Input
from hdglasso._data.preparation import Preparation
from hdglasso._data.prepared import Prepared
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.series import Series, series_of, shifted_round

# Dependence is measured on the first rows of a large table: as many as have so many entries, but not fewer than this.
MOST_MEASURED_ENTRIES = 2**22
FEWEST_MEASURED_ROWS = 200


@saved_as("rows", kept="flags or null", design="design")
@dataclass(frozen=True, eq=False, kw_only=True)
class Rows(Input):
    kept: np.ndarray | None = None  # which of the caller's rows these are, if some were dropped
    row_names: Any = None  # the caller's index, with any dropped rows
    annotations: Any = None  # a DataFrame of what else is known of the caller's rows, whose columns may be named later
    inherited_series: Series | None = None  # that of the full data, in a resample

    @property
    @abstractmethod
    def rows(self) -> np.ndarray:
        """The dense n x p matrix."""

    @abstractmethod
    def take(self, rows: np.ndarray) -> Rows:
        """The rows at these positions, which may repeat."""

    def keeping(self, is_kept: np.ndarray) -> Rows:
        """Without some rows, which count as dropped on the way in."""
        kept = self.kept
        if not is_kept.all():
            kept = np.ones(self.n_samples, bool) if kept is None else kept.copy()
            kept[kept] = is_kept
        taken = self.take(np.flatnonzero(is_kept))
        remembered = {name: getattr(self, name) for name in ("row_names", "annotations", "lost_columns")}
        return replace(taken, kept=kept, **remembered)

    def check_sizes(self) -> None:
        if self.design.lengths() - {self.n_samples}:
            raise ValueError("the rows and their design differ in length")

    def prepared(self) -> Prepared:
        """All the rows in memory, on their way to S."""
        return Prepared(self.preparation, self.rows, self.design)

    def leading(self, most_entries: int) -> Rows:
        """All the rows, or the first of very many. Those are of whole subjects, if there are any."""
        count = max(most_entries // self.p, FEWEST_MEASURED_ROWS)
        if count >= self.n_samples:
            return self
        if self.design.subjects is None:
            return self.take(np.arange(count))
        return self.take(np.sort(self.design.rows_by_subject[:count]))

    @property
    def n_dropped(self) -> int:
        return 0 if self.kept is None else int((~self.kept).sum())

    @property
    def strata(self) -> np.ndarray | None:
        """Each row's stratum, if every resample must keep the strata's shares."""
        return None

    @property
    def is_fitted(self) -> np.ndarray:
        """For each row, whether a model fits it. One with lags fits only those that have a past."""
        return np.ones(self.n_samples, bool)

    @cached_property
    def series(self) -> Series:
        """The serial correlation of the rows, which is measured when it is first needed."""
        if self.inherited_series is not None:
            return self.inherited_series
        with serial_blas:
            return self.measured_series()

    def measured_series(self) -> Series:
        leading = self.leading(MOST_MEASURED_ENTRIES)
        dependence = serial_dependence(leading.prepared().centered(), leading.design.of_units)
        return series_of(dependence, self.n_samples)

    def with_series(self, series: Series) -> Rows:
        """The same rows, with their serial correlation taken as known."""
        return replace(self, inherited_series=series)

    def name_row(self, position: int) -> str:
        """What a message calls this row: its name, or else its place in the caller's table."""
        origin = position if self.design.origins is None else int(self.design.origins[position])
        return f"row {origin}" if self.row_names is None else f"row {self.row_names.tolist()[origin]!r}"

    def require_rows(self) -> Rows:
        return self

    def row_blocks(self) -> Iterator[np.ndarray]:
        """The rows, some at a time."""
        yield self.rows

    def shuffled(self, rng: np.random.Generator) -> Rows | None:
        """With each column in an order of its own; None if the rows are not in memory."""
        return None

    def shifted(self, rng: np.random.Generator) -> Rows:
        """With each column shifted round a circle, which keeps its serial correlation."""
        strata = np.zeros(self.n_samples) if self.strata is None else self.strata
        design = self.design
        order = np.arange(self.n_samples) if design.subjects is None else design.rows_by_subject
        source = self
        if design.adjusts and not self.preparation.has_codes:  # shifted, the design would no longer explain its part
            plain = Preparation(self.preparation.gives_correlations, self.preparation.missing)
            source = self.with_values(self.prepared().values, plain)
        values = np.empty_like(source.rows)
        values[order] = shifted_round(source.rows[order], strata[order], rng)
        return self.with_values(values, source.preparation).with_series(self.series)

    def noise(self, variances: np.ndarray, n: int, rng: np.random.Generator) -> Input:
        if self.design.is_between:  # shuffled rows would leave the subjects' means nothing to vary by
            return self.with_values(self._subjects_shuffled(rng), self.preparation)
        if self.series.is_series:
            return self.shifted(rng)
        return self.shuffled(rng) or super().noise(variances, n, rng)

    def _subjects_shuffled(self, rng: np.random.Generator) -> np.ndarray:
        """In each column, every subject has the values of another, repeated as need be."""
        subjects = self.design.subjects
        assert subjects is not None
        sizes = self.design.subject_sizes
        order = self.design.rows_by_subject
        starts = self.design.first_places
        places = repeat_numbers(subjects)  # of each row among its subject's
        givers = rng.permuted(np.tile(np.arange(len(sizes))[:, None], self.p), axis=0)[subjects]
        return np.take_along_axis(self.rows, order[starts[givers] + places[:, None] % sizes[givers]], axis=0)

    def as_seen_by(self, train: Rows) -> np.ndarray:
        """These rows, on the scale of a model that was fitted to others, and weighted."""
        rows = train.prepared().apply(self.rows, self.design)
        weights = self.design.of_units.relative_weights
        return rows if weights is None else rows * np.sqrt(weights)[:, None]

    def products_as_seen_by(self, train: Rows) -> np.ndarray | None:
        """The mean products of the rows of `as_seen_by`, where those are quicker to get than the rows."""
        return None

    def with_values(self, values: np.ndarray, preparation: Preparation) -> Rows:
        """The same rows and labels, with other numbers in them."""
        return DenseRows(data=values, preparation=preparation, **self._description())

    def to_save(self, with_rows: bool) -> Rows:
        """What stands for it in a saved file."""
        if with_rows:
            return self.with_values(self.rows, self.preparation)
        description: dict[str, Any] = self._description() | {"design": self.design.without_rows()}
        return WithheldRows(
            n_variables=self.p, inflation=self.series.inflation, preparation=self.preparation, **description
        )

    def _description(self) -> dict[str, Any]:
        return {"labels": self.labels, "n_samples": self.n_samples, "kept": self.kept, "design": self.design}

    def singles_out_a_row(self) -> bool:
        """Whether all rows but one agree in some column. Its covariances are then that row's values, rescaled."""
        low = high = np.full(self.p, np.nan)
        for block in self.row_blocks():
            low = np.fmin(low, np.fmin.reduce(block))
            high = np.fmax(high, np.fmax.reduce(block))
        n_above_low = np.zeros(self.p, int)
        n_below_high = np.zeros(self.p, int)
        for block in self.row_blocks():
            n_above_low += (block > low).sum(axis=0)
            n_below_high += (block < high).sum(axis=0)
        return bool(((n_above_low == 1) | (n_below_high == 1)).any())

    def rows_behind_s(self) -> np.ndarray | None:
        if not self.preparation.gives_correlations or self.design.weights is not None or np.isnan(self.rows).any():
            return None
        prepared = self.prepared()
        return prepared.values if prepared.is_pearson else None


@saved_as("dense rows", data="matrix")
@dataclass(frozen=True, eq=False, kw_only=True)
class DenseRows(Rows):
    """Rows in memory, with NaN for a gap."""

    data: np.ndarray

    @property
    def p(self) -> int:
        return self.data.shape[1]

    @property
    def rows(self) -> np.ndarray:
        return self.data

    def take(self, rows: np.ndarray) -> DenseRows:
        return DenseRows(
            data=self.data[rows],
            n_samples=len(rows),
            labels=self.labels,
            preparation=self.preparation,
            design=self.design.take(rows),
        )

    def shuffled(self, rng: np.random.Generator) -> DenseRows:
        return replace(self, data=rng.permuted(self.data, axis=0))

    def settled(self) -> DenseRows:
        """With what the whole data decide once for every resample, such as which columns are ordinal."""
        preparation = self.preparation
        assert preparation.columns is not None
        settings, columns = preparation.kind.settings_for(self.data, preparation.columns, self.labels)
        return replace(
            self, preparation=replace(preparation, settings=preparation.settings | settings, columns=columns)
        )

    def sample(self, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        return self.prepared().covariance(self.labels, team, strict=strict)


@saved_as("withheld rows", n_variables="integer", inflation="number")
@dataclass(frozen=True, eq=False, kw_only=True)
class WithheldRows(Rows):
    """What is left of the rows of a path that was saved without them."""

    n_variables: int
    inflation: float = 1.0  # that of their `Series`

    @property
    def p(self) -> int:
        return self.n_variables

    def measured_series(self) -> Series:
        return Series(self.inflation)

    def noise(self, variances: np.ndarray, n: int, rng: np.random.Generator) -> Input:
        return self.gaussian_noise(variances, max(round(n / self.inflation), 2), rng)

    def require_rows(self) -> NoReturn:
        raise ValueError("this needs the rows of data, and the path was saved without them; save it with data=True")

    @property
    def rows(self) -> np.ndarray:
        self.require_rows()

    def take(self, rows: np.ndarray) -> Rows:
        self.require_rows()

    def sample(self, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        self.require_rows()

    def row_blocks(self) -> Iterator[np.ndarray]:
        return iter([])

    def to_save(self, with_rows: bool) -> Rows:
        return self
