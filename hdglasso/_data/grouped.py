"""Input that falls into groups, each of which gets a graph of its own."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from hdglasso import _ext
from hdglasso._base.schema import saved_as
from hdglasso._data.input import CovarianceInput, Input
from hdglasso._data.preparation import Preparation
from hdglasso._data.rows import Rows, WithheldRows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.series import INDEPENDENT, Series, pooled_series


@saved_as("grouped covariances", names="list of value", parts="list of covariance")
@dataclass(frozen=True, eq=False, kw_only=True)
class GroupedCovariances(Input):
    """A covariance matrix for each group. `n_samples` is their total."""

    names: list[Hashable]
    parts: list[CovarianceInput]

    @property
    def p(self) -> int:
        return self.parts[0].p

    @property
    def sizes(self) -> list[int]:
        return [part.n_samples for part in self.parts]

    @property
    def fewest_rows(self) -> int | None:
        return None if self.n_samples is None else min(self.sizes)

    def by_group(self) -> list[CovarianceInput]:
        return self.parts

    def sample(self, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        """The mean of the groups' matrices."""
        mean = np.mean([part.cov for part in self.parts], axis=0)
        return SampleCovariance.of_matrix(mean, self.n_samples, self.labels)

    def noise(self, variances: np.ndarray, n: int, rng: np.random.Generator) -> Input:
        parts = [part.gaussian_noise(part.cov.diagonal(), part.n_samples, rng) for part in self.parts]
        return replace(self, parts=parts)


@saved_as("grouped rows", pooled="rows", numbers="integers", names="list of value", column="text or null")
@dataclass(frozen=True, eq=False, kw_only=True)
class GroupedRows(Rows):
    """Row i of `pooled` belongs to the group ``names[numbers[i]]``."""

    pooled: Rows
    numbers: np.ndarray
    names: list[Hashable]
    column: str | None = None  # the name of the column that held the groups

    @staticmethod
    def of(pooled: Rows, numbers: np.ndarray, names: list[Hashable], column: str | None = None) -> GroupedRows:
        return GroupedRows(
            pooled=pooled,
            numbers=numbers,
            names=names,
            column=column,
            labels=pooled.labels,
            n_samples=pooled.n_samples,
            preparation=pooled.preparation,
            design=pooled.design,
            kept=pooled.kept,
            row_names=pooled.row_names,
            annotations=pooled.annotations,
        )

    @property
    def p(self) -> int:
        return self.pooled.p

    @property
    def rows(self) -> np.ndarray:
        return self.pooled.rows

    @property
    def sizes(self) -> list[int]:
        return np.bincount(self.numbers, minlength=len(self.names)).tolist()

    @property
    def fewest_rows(self) -> int:
        return min(self.sizes)

    @property
    def strata(self) -> np.ndarray:
        return self.numbers

    def by_group(self) -> list[Rows]:
        return [self.pooled.take(np.flatnonzero(self.numbers == k)) for k in range(len(self.names))]

    def measured_series(self) -> Series:
        if isinstance(self.pooled, WithheldRows):
            return INDEPENDENT
        return pooled_series([group.series for group in self.by_group()], self.sizes)

    def require_rows(self) -> Rows:
        self.pooled.require_rows()
        return self

    def row_blocks(self) -> Iterator[np.ndarray]:
        return self.pooled.row_blocks()

    def take(self, rows: np.ndarray) -> GroupedRows:
        return GroupedRows.of(self.pooled.take(rows), self.numbers[rows], self.names, self.column)

    def with_values(self, values: np.ndarray, preparation: Preparation) -> GroupedRows:
        return GroupedRows.of(self.pooled.with_values(values, preparation), self.numbers, self.names, self.column)

    def sample(self, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        return self.pooled.sample(team, strict=strict)

    def singles_out_a_row(self) -> bool:
        return any(group.singles_out_a_row() for group in self.by_group())

    def noise(self, variances: np.ndarray, n: int, rng: np.random.Generator) -> Input:
        if self.series.is_series:
            return self.shifted(rng)
        shuffled = self.pooled.shuffled(rng)
        if shuffled is not None:
            return replace(self, pooled=shuffled)
        parts = [self.gaussian_noise(variances, size, rng) for size in self.sizes]
        return GroupedCovariances(names=self.names, parts=parts, n_samples=n, labels=self.labels)


Grouped = GroupedRows | GroupedCovariances
