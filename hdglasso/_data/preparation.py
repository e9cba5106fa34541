"""What is asked of the rows on their way to S: missing values, a transform and standardisation.

It is one object so that every fold and resample can redo exactly what the full fit did. `prepared.py` does that.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hdglasso._base.arguments import check_choice, check_flag
from hdglasso._base.schema import saved_as
from hdglasso._data.columns import Columns
from hdglasso._data.design import SIMPLE, Design
from hdglasso._data.tables import Labels
from hdglasso._data.transforms import TRANSFORMS
from hdglasso._data.transforms.base import Transform
from hdglasso._data.units import Variables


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

    @property
    def has_codes(self) -> bool:
        """Whether the rows are those of a binary or a mixed model, whose codes for levels must stay as they are."""
        return self.columns is not None and self.columns.usual_kind in ("binary", "mixed")

    def variables(
        self, labels: Labels | None, means: np.ndarray, scales: np.ndarray, design: Design = SIMPLE
    ) -> Variables:
        """Without the scales if the transform leaves no way back to the data, nor the means if rows have their own."""
        if self.kind.keeps_units:
            return Variables(labels, None if design.adjusts else means, scales, self.columns)
        return Variables(labels, columns=self.columns)

    def transform_of(self, train: np.ndarray, weights: np.ndarray | None = None) -> Transform:
        """Weights count as numbers of rows if they are whole, and are otherwise scaled to a mean of 1."""
        if weights is not None and (weights != np.round(weights)).any():
            weights = weights / weights.mean()
        return self.kind(train, weights=weights, **self.settings)
