"""From rows of data to S: missing values, rank transforms and standardisation.

It is one object so that every fold and resample can redo exactly what the full fit did.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import check_choice, check_flag
from hdglasso._base.schema import saved_as
from hdglasso._data.centering import center, constant_columns, reject_constant_columns
from hdglasso._data.columns import Columns
from hdglasso._data.missing import pairwise_covariance
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.screen import Screen
from hdglasso._data.tables import Labels
from hdglasso._data.transforms import TRANSFORMS
from hdglasso._data.transforms.base import Transform
from hdglasso._data.units import Variables, require_workable, standardized


@saved_as(
    "preparation",
    standardize="flag",
    missing="text",
    transform="text or null",
    settings="map of value",
    columns="columns or null",
)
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
        rows = transform.apply(rows)
        _, means, spreads = center(transform.apply(train), True)
        if not self.gives_correlations:
            return rows - means
        return standardized(rows, means, np.where(spreads > 0, spreads, np.inf))

    def covariance(
        self, data: np.ndarray, labels: Labels | None, team: _ext.Team, *, strict: bool = True, unneeded: Any = False
    ) -> SampleCovariance:
        """Make S. Unless `strict`, as in a resample, a column that does not vary is uncorrelated with all others.

        `unneeded` marks the pairs whose covariance plays no part, and so need never be observed together.
        """
        n, p = data.shape
        standardize = self.gives_correlations
        if strict and standardize:
            reject_constant_columns(data, labels)
        transform = self.transform_of(data)
        values = transform.values()
        rows, means, spreads = center(values, standardize)
        variables = self.variables(labels, means, spreads if standardize else np.ones(p))
        if not standardize:
            with np.errstate(over="ignore"):
                require_workable(spreads**2, "the variance of data", labels, constant_columns(values))

        overlap = None
        if self.missing == "pairwise" and np.isnan(values).any():
            needed = strict & ~np.asarray(unneeded)
            pearson, overlap = pairwise_covariance(rows, ~np.isnan(values.T), standardize, labels, needed)
        else:
            variances = np.ones(p) if standardize else np.einsum("ij,ij->i", rows, rows)
            if transform.is_pearson:
                return SampleCovariance.of_rows(rows, variances, variables, team)
            pearson = Screen(variances, None, rows).block(slice(None), team)

        matrix = transform.matrix(pearson, team)
        _ext.average_triangles(matrix)
        if standardize:
            np.fill_diagonal(matrix, 1)
        return SampleCovariance(
            variances=matrix.diagonal().copy(),
            variables=variables,
            matrix=matrix,
            n_samples=n if overlap is None else overlap.mean_count,
            overlap=overlap,
            information=float(np.mean(transform.attenuation**-2) ** -2),
        )
