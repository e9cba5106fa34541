"""Polychoric, polyserial or Pearson correlations, as each pair's columns need."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.advice import advice
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._base.errors import option
from hdglasso._data.centering import center
from hdglasso._data.columns import Columns, plain_levels
from hdglasso._data.tables import Labels, labels_at
from hdglasso._data.transforms.answers import MOST_LEVELS, find_ordinal
from hdglasso._data.transforms.base import Transform
from hdglasso._data.transforms.levels import Levels

OLSSON_1979 = Citation(
    short="Olsson, 1979",
    full="Olsson (1979). Maximum likelihood estimation of the polychoric correlation coefficient. Psychometrika 44.",
)


@dataclass(frozen=True, eq=False)
class Polychoric(Transform):
    """An ordinal column is a normal variable cut at thresholds. Its entries stand for that variable's means."""

    name = "polychoric"
    keeps_units = False
    is_pearson = False
    is_coarse = True
    fewest_rows = 5
    is_row_by_row = False

    ordinal: np.ndarray  # for each column, whether it is ordinal

    @classmethod
    def settings_for(cls, data: np.ndarray, columns: Columns, labels: Labels | None) -> tuple[dict[str, Any], Columns]:
        declared = columns.levels_by_position()
        ordinal = find_ordinal(data, list(declared), labels)
        if not ordinal.any():
            remedy = advice.get().declare_ordinal(labels_at(range(data.shape[1]), labels))
            raise ValueError(
                f"no column is ordinal, since each has over {MOST_LEVELS} values, so every correlation would be "
                f"Pearson's; leave out {option('transform', 'polychoric')}, or {remedy}"
            )
        described = []
        for j in np.flatnonzero(ordinal).tolist():
            values = np.unique(data[:, j])
            levels = declared.get(j) or plain_levels(values[~np.isnan(values)].tolist())
            described.append((j, "ordinal", levels))
        return {"ordinal": ordinal}, Columns("continuous", tuple(described), columns.reversed)

    @classmethod
    def describe(cls, settings: dict[str, Any], cite: Bibliography) -> str:
        ordinal = settings.get("ordinal")
        if ordinal is None or not ordinal.any():
            return super().describe(settings, cite)
        words = f"polychoric correlations {cite(OLSSON_1979)}"
        if not ordinal.all():
            words += f" among the {ordinal.sum()} ordinal variables, and polyserial or Pearson's for the others"
        return words

    @cached_property
    def levels(self) -> Levels:
        return Levels(self.train, self.weights)

    @cached_property
    def _scores(self) -> np.ndarray:
        """The score of each level: the latent variable's mean there or, in a continuous column, the z-score."""
        levels = self.levels
        scores = levels.scores.copy()
        continuous = ~self.ordinal[levels.column]
        if continuous.any():
            weights = None if self.weights is None else self.weights / self.weights.mean()
            _, means, spreads = center(self.train[:, ~self.ordinal], True, weights)
            # For each of these levels, the position of its column among the continuous ones.
            own = np.cumsum(~self.ordinal)[levels.column[continuous]] - 1
            scores[continuous] = (levels.values[continuous] - means[own]) / np.where(spreads > 0, spreads, 1)[own]
        return scores

    @cached_property
    def attenuation(self) -> np.ndarray:
        return self.levels.spreads_of(self._scores)

    def values(self) -> np.ndarray:
        return self.levels.of_entries(self._scores)

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return self.levels.scores_of(rows, np.flatnonzero(self.ordinal))

    def matrix(self, pearson: np.ndarray, team: _ext.Team) -> np.ndarray:
        levels = self.levels
        matrix = pearson / np.outer(self.attenuation, self.attenuation)
        # The kernel takes thresholds for an ordinal column, and z-scores for a continuous one.
        points = np.where(self.ordinal[levels.column], levels.upper, self._scores)
        kinds = self.ordinal.view(np.uint8)
        _ext.latent_correlations(matrix, levels.codes, levels.starts, points, levels.shares, kinds, self.weights, team)
        return np.clip(matrix, -1, 1)
