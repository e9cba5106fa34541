"""Input whose rows are never all dense at once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hdglasso import _ext
from hdglasso._base.resources import working_team
from hdglasso._data.adjusting import NEGLIGIBLE, covariate_basis, reject_explained, require_freedom
from hdglasso._data.blocks import RowBlocks
from hdglasso._data.centering import reject_constant_columns
from hdglasso._data.input import Input
from hdglasso._data.moments import Frame, Moments, RowMap, moments, scale_both_sides, square_root
from hdglasso._data.preparation import Preparation
from hdglasso._data.prepared import SMALLEST_SIZE
from hdglasso._data.rows import MOST_MEASURED_ENTRIES, Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.units import require_workable

ROUNDING = 1e-12  # by which a column that is computed anew may differ, relative to its size


def row_map(preparation: Preparation, train: RowBlocks, weights: np.ndarray | None = None) -> RowMap:
    """The function that applies the transform to a block, as learnt from `train`, if there is a transform."""
    if preparation.transform is None:
        return None
    return replace(preparation.transform_of(np.empty((0, 0)), weights), streamed=train.blocks).apply


@dataclass(frozen=True, eq=False, kw_only=True)
class BlockRows(Rows):
    """Rows that are read a block at a time. A step that cannot work so gets `rows`, if those fit in memory."""

    blocks: RowBlocks
    frame: Frame
    extremes: np.ndarray  # the least and the greatest of each column, before any transform
    signature: np.ndarray | None  # of rows that were not copied, to notice a change
    # What making S leaves for the scoring of held-out rows: the "means", "spreads" and "slopes" in the frame, and the
    # "origin" and "combinations" that turn the covariates into those that the slopes are on.
    margins: dict[str, np.ndarray] = field(default_factory=dict, init=False)

    @property
    def p(self) -> int:
        return self.blocks.shape[1]

    @property
    def rows(self) -> np.ndarray:
        self.require_rows()
        return self.blocks.dense("this step works on dense rows, and a dense copy of the data")

    def require_rows(self) -> Rows:
        if self.signature is None:
            return self
        sizes = self.signature[0]
        if not (np.abs(self.blocks.signature() - self.signature) <= ROUNDING * sizes).all():
            raise ValueError(
                "the data have changed since the path was fitted; fit it again, or fit a copy such as np.array(data)"
            )
        return self

    def row_blocks(self) -> Iterator[np.ndarray]:
        return self.blocks.blocks()

    def take(self, rows: np.ndarray) -> BlockRows:
        return replace(
            self,
            blocks=self.blocks.take(rows),
            n_samples=len(rows),
            design=self.design.take(rows),
            kept=None,
            row_names=None,
            signature=None,
        )

    def keeping(self, is_kept: np.ndarray) -> Rows:
        kept = super().keeping(is_kept)
        assert isinstance(kept, BlockRows)
        if self.signature is None or is_kept.all():
            return replace(kept, signature=self.signature)
        return replace(kept, signature=kept.blocks.signature())

    def shuffled(self, rng: np.random.Generator) -> BlockRows | None:
        blocks = self.blocks.shuffled(rng)
        return None if blocks is None else replace(self, blocks=blocks)

    def noise(self, variances: np.ndarray, n: int, rng: np.random.Generator) -> Input:
        if self.n_samples * self.p <= MOST_MEASURED_ENTRIES or not self.series.is_series:
            return super().noise(variances, n, rng)
        # Shifting needs a dense copy, so independent rows of the same worth stand in.
        return self.gaussian_noise(variances, max(round(n / self.series.inflation), 2), rng)

    @cached_property
    def _row_map(self) -> RowMap:
        return row_map(self.preparation, self.blocks, self.design.weights)

    def _moments(self, train: BlockRows, team: _ext.Team) -> Moments:
        """With the transform, and the covariates' combinations, of the training rows."""
        covariates = np.empty((self.n_samples, 0))
        if self.design.covariates is not None:
            covariates = (self.design.covariates - train.margins["origin"]) @ train.margins["combinations"]
        return moments(self.blocks, self.frame, train._row_map, self.design, covariates, team)

    def _adjusted_moments(self, team: _ext.Team, strict: bool) -> tuple[np.ndarray, np.ndarray, int]:
        """The means and covariances of the variables' residuals, and the number of slopes that they cost."""
        design = self.design
        p = self.p
        if design.covariates is not None:
            combinations = covariate_basis(design, self.n_samples).combinations * np.sqrt(self.n_samples)
            self.margins.update(origin=design.covariates.mean(axis=0), combinations=combinations)
        found = self._moments(self, team)
        matrix = found.covariance[:p, :p]
        slopes = self.margins["slopes"] = found.covariance[p:, :p].copy()  # the combinations have unit covariance
        is_explained = found.is_only_between
        if len(slopes):
            rounding = NEGLIGIBLE**2 * matrix.diagonal()
            matrix = matrix - _ext.gram_matrix(np.ascontiguousarray(slopes.T), team)
            is_explained = is_explained | (matrix.diagonal() < rounding)
            matrix[is_explained] = matrix[:, is_explained] = 0
        if strict:
            require_freedom(design, self.n_samples, len(slopes))
            reject_explained(np.flatnonzero(is_explained), design, self.labels)
        return found.means[:p] - found.means[p:] @ slopes, np.ascontiguousarray(matrix), len(slopes)

    def sample(self, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        unit = self.frame.unit
        means, matrix, n_slopes = self._adjusted_moments(team, strict)
        spreads = np.sqrt(matrix.diagonal())
        self.margins.update(means=means, spreads=spreads)
        if self.preparation.gives_correlations:
            if strict:
                reject_constant_columns(self.extremes * (spreads > 0), self.labels)
            factors = 1 / np.where(spreads > 0, spreads, 1)
            scale_both_sides(matrix, factors)
            np.fill_diagonal(matrix, 1)
            scales = spreads * unit
        else:
            with np.errstate(over="ignore"):
                require_workable((spreads * unit) ** 2, "the variance of data", self.labels, spreads == 0)
            scale_both_sides(matrix, unit)
            scales = np.ones(self.p)
        return SampleCovariance(
            variances=matrix.diagonal().copy(),
            variables=self.preparation.variables(self.labels, self.frame.origin + means * unit, scales, self.design),
            matrix=matrix,
            n_samples=max(round(self.design.size(self.n_samples, n_slopes)), SMALLEST_SIZE),
        )

    def as_seen_by(self, train: Rows) -> np.ndarray:
        """At most p rows with the same mean products, which is all that a Gaussian loss depends on."""
        products, factors = self._products_in_frame(train)
        root = square_root(products)
        return root * (factors * np.sqrt(len(root)))

    def products_as_seen_by(self, train: Rows) -> np.ndarray:
        products, factors = self._products_in_frame(train)
        scale_both_sides(products, factors)
        return products

    def _products_in_frame(self, train: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The mean products about the training rows' fit, and the factors that take a variable to the model's scale."""
        assert isinstance(train, BlockRows)
        with working_team(1, self.p) as team:
            means, products, _ = self._moments(train, team)
            if len(slopes := train.margins["slopes"]):
                to_residuals = np.vstack([np.eye(self.p), -slopes])
                means = means @ to_residuals
                products = to_residuals.T @ products @ to_residuals
            if not self.design.is_within:
                offsets = means - train.margins["means"]
                products += np.outer(offsets, offsets)
        factors = self.frame.unit
        if self.preparation.gives_correlations:
            spreads = train.margins["spreads"]
            factors = 1 / np.where(spreads > 0, spreads, np.inf)
        return products, factors
