"""Input whose rows are never all dense at once."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.resources import working_team
from hdglasso._data.blocks import RowBlocks, is_elsewhere
from hdglasso._data.centering import reject_constant_columns
from hdglasso._data.columns import Columns
from hdglasso._data.input import Input, advice_on_gaps, check_complete_rows, names_of_kept
from hdglasso._data.moments import Frame, RowMap, moments, square_root, survey
from hdglasso._data.preparation import Preparation
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import Labels, check_finite
from hdglasso._data.units import require_workable

ROUNDING = 1e-12  # by which a column that is computed anew may differ, relative to its size


def _row_map(preparation: Preparation) -> RowMap:
    return None if preparation.transform is None else preparation.transform_of(np.empty((0, 0))).apply


@dataclass(frozen=True, kw_only=True)
class StreamedInput(Input):
    """`data` is None. What has no way to work in blocks gets `rows`, if those fit in memory."""

    blocks: RowBlocks
    frame: Frame
    extremes: np.ndarray  # the least and the greatest of each column, before any transform
    signature: np.ndarray | None  # of rows that were not copied, to notice a change
    _fitted: list[np.ndarray] = field(default_factory=list)  # means and spreads in the frame, once S has been made

    @property
    def p(self) -> int:
        return self.blocks.shape[1]

    @property
    def rows(self) -> np.ndarray:
        self.require_rows()
        return self.blocks.dense("this step works on dense rows, and a dense copy of the data")

    def require_rows(self) -> None:
        if self.signature is None:
            return
        sizes = self.signature[0]
        if not (np.abs(self.blocks.signature() - self.signature) <= ROUNDING * sizes).all():
            raise ValueError(
                "the data have changed since the path was fitted; fit it again, or fit a copy such as np.array(data)"
            )

    def row_blocks(self) -> Iterator[np.ndarray]:
        return self.blocks.blocks()

    def take(self, rows: np.ndarray) -> "StreamedInput":
        own: dict[str, Any] = {"blocks": self.blocks.take(rows), "signature": None, "_fitted": []}
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, n_samples=len(rows), kept=None, groups=groups, row_names=None, **own)

    def shuffled(self, rng: np.random.Generator) -> Input | None:
        blocks = self.blocks.shuffled(rng)
        return None if blocks is None else replace(self, blocks=blocks, _fitted=[])

    def in_memory(self) -> Input:
        return replace(Input(**{each.name: getattr(self, each.name) for each in fields(Input)}), data=self.rows)

    def sample(self, team: _ext.Team, *, strict: bool = True, weights: np.ndarray | None = None) -> SampleCovariance:
        preparation, unit = self.preparation, self.frame.unit
        means, matrix = moments(self.blocks, self.frame, _row_map(preparation), team)
        spreads = np.sqrt(matrix.diagonal())
        self._fitted[:] = means, spreads
        if preparation.gives_correlations:
            if strict:
                reject_constant_columns(self.extremes * (spreads > 0), self.labels)
            factors, scales = 1 / np.where(spreads > 0, spreads, 1), spreads * unit
        else:
            with np.errstate(over="ignore"):
                require_workable((spreads * unit) ** 2, "the variance of data", self.labels, spreads == 0)
            factors, scales = unit, np.ones(self.p)
        matrix *= np.outer(factors, factors)
        if preparation.gives_correlations:
            np.fill_diagonal(matrix, 1)
        variables = preparation.variables(self.labels, self.frame.origin + means * unit, scales)
        return SampleCovariance(matrix.diagonal().copy(), matrix=matrix, n_samples=self.n_samples, variables=variables)

    def as_seen_by(self, train: Any) -> np.ndarray:
        """At most p rows with the same mean products, which is all that a Gaussian loss depends on."""
        with working_team(1, self.p) as team:
            means, products = moments(self.blocks, self.frame, _row_map(self.preparation), team)
            center, spreads = train._fitted
            products += np.outer(means - center, means - center)
            root = square_root(products)
        factors = 1 / np.where(spreads > 0, spreads, np.inf) if self.preparation.gives_correlations else self.frame.unit
        return root * (factors * np.sqrt(len(root)))


def streamed(
    values: Any, labels: Labels | None, row_names: Any, preparation: Preparation, remedies: Any
) -> Input | None:
    """None where pairwise deletion is called for, which needs all the rows at once."""
    blocks = RowBlocks.of(values)
    found, kept = survey(blocks), None
    faults = np.where(found.infinite, np.inf, np.where(found.gaps, np.nan, 0))[None]
    check_finite(faults, "data", labels, allow_missing=preparation.missing != "error", remedy=advice_on_gaps(remedies))
    if found.gaps.any():
        if preparation.missing == "pairwise":
            return None
        check_complete_rows(kept := found.complete, "data", preparation, remedies)
        blocks = blocks.take(np.flatnonzero(kept))
    extremes, (n, _) = np.array([found.low, found.high]), blocks.shape
    if (mapping := _row_map(preparation)) is not None:
        preparation.kind.check(blocks.blocks(), labels, names_of_kept(row_names, kept))
        found = survey(blocks, mapping)
    frame = Frame.from_survey(found, mapping is None)
    preparation = replace(preparation, columns=Columns(preparation.kind.column_kind))
    signature = blocks.signature() if is_elsewhere(blocks.source) else None
    given = None, None, n, labels, preparation, kept
    return StreamedInput(
        *given, row_names=row_names, blocks=blocks, frame=frame, extremes=extremes, signature=signature
    )
