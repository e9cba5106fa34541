"""From rows of data to S: missing values, rank transforms and standardisation.

It is one object so that every fold and resample can redo exactly what the full fit did.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.archive import stored
from hdglasso._base.arguments import check_choice, check_flag
from hdglasso._data.centering import center, constant_columns, reject_constant_columns
from hdglasso._data.columns import Columns
from hdglasso._data.missing import pairwise_covariance
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import Labels
from hdglasso._data.transforms import TRANSFORMS
from hdglasso._data.transforms.base import Transform
from hdglasso._data.units import Variables, require_workable, standardized


@stored("preparation")
@dataclass(frozen=True)
class Preparation:
    standardize: bool = True
    missing: str = "error"
    transform: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # of the transform
    columns: Columns | None = None  # how the columns were read, once they have been

    def __post_init__(self) -> None:
        check_flag("standardize", self.standardize)
        check_choice("missing", self.missing, ("error", "pairwise", "complete"))
        check_choice("transform", self.transform, TRANSFORMS)

    @property
    def gives_correlations(self) -> bool:
        return bool(self.standardize) or not self.kind.keeps_units

    @property
    def kind(self) -> type[Transform]:
        return TRANSFORMS[self.transform]

    def variables(self, labels: Labels | None, means: np.ndarray, scales: np.ndarray) -> Variables:
        """Without the means and scales if the transform leaves no way back to the data."""
        if self.kind.keeps_units:
            return Variables(labels, means, scales, self.columns)
        return Variables(labels, columns=self.columns)

    def transform_of(self, train: np.ndarray) -> Transform:
        return self.kind(train, **self.settings)

    def as_training_saw(self, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Rows on the scale of the model that `train` gives. A column that is constant there becomes zero."""
        transform = self.transform_of(train)
        rows, (_, means, spreads) = transform.apply(rows), center(transform.apply(train), True)
        if not self.gives_correlations:
            return rows - means
        return standardized(rows, means, np.where(spreads > 0, spreads, np.inf))

    def __call__(
        self, data: np.ndarray, labels: Labels | None, team: _ext.Team, *, strict: bool = True, unneeded: Any = False
    ) -> SampleCovariance:
        """Unless `strict`, as in a resample, a column that does not vary is uncorrelated with all others.

        `unneeded` marks the pairs whose covariance plays no part, and so need never be observed together.
        """
        unit, overlap = self.gives_correlations, None
        if strict and unit:
            reject_constant_columns(data, labels)
        transform = self.transform_of(data)
        data = transform.values()
        rows, means, spreads = center(data, unit)
        scales = spreads if unit else np.ones(len(rows))
        variables = self.variables(labels, means, scales)
        if not unit:
            with np.errstate(over="ignore"):
                require_workable(spreads**2, "the variance of data", labels, constant_columns(data))
        if self.missing == "pairwise" and not (observed := ~np.isnan(data.T)).all():
            matrix, overlap = pairwise_covariance(rows, observed, unit, labels, strict & ~np.asarray(unneeded))
        else:
            variances = np.ones(len(rows)) if unit else np.einsum("ij,ij->i", rows, rows)
            sample = SampleCovariance(variances, rows=rows, n_samples=len(data), variables=variables)
            if transform.is_pearson:
                sample.store_if_small(team)
                return sample
            matrix = sample.stored(team)
        matrix = transform.matrix(matrix, team)
        _ext.average_triangles(matrix)
        if unit:
            np.fill_diagonal(matrix, 1)
        n_samples = len(data) if overlap is None else overlap.mean_count
        return SampleCovariance(
            matrix.diagonal().copy(),
            matrix=matrix,
            n_samples=n_samples,
            variables=variables,
            overlap=overlap,
            information=float(np.mean(transform.attenuation**-2) ** -2),
        )
