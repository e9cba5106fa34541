"""Polychoric, polyserial or Pearson correlations, as each pair's columns need."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._data.centering import center
from hdglasso._data.transforms.base import Transform
from hdglasso._data.transforms.levels import Levels

MOST_LEVELS = 7  # of a column of whole numbers that counts as ordinal unasked


def few_whole_numbers(data: np.ndarray, most_levels: int = MOST_LEVELS) -> np.ndarray:
    levels = Levels(data)
    return (levels.sizes <= most_levels) & (levels.sum_by_column(levels.values % 1) == 0)


@dataclass(frozen=True, eq=False)
class Polychoric(Transform):
    """An ordinal column is a normal variable cut at thresholds. Its entries stand for that variable's means."""

    name, keeps_units, is_pearson, is_coarse, fewest_rows = "polychoric", False, False, True, 5
    is_row_by_row = False

    ordinal: np.ndarray

    @classmethod
    def settings_for(cls, data: np.ndarray, ordered: np.ndarray) -> dict[str, Any]:
        return {"ordinal": ordered | few_whole_numbers(data)}

    @cached_property
    def levels(self) -> Levels:
        return Levels(self.train)

    @cached_property
    def _scores(self) -> np.ndarray:
        """Of each level; for a continuous column, its standardised value."""
        levels, scores = self.levels, self.levels.scores.copy()
        if (continuous := ~self.ordinal[levels.column]).any():
            _, means, spreads = center(self.train[:, ~self.ordinal], True)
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
        levels, matrix = self.levels, pearson / np.outer(self.attenuation, self.attenuation)
        points = np.where(self.ordinal[levels.column], levels.upper, self._scores)
        kinds = self.ordinal.view(np.uint8)
        _ext.latent_correlations(matrix, levels.codes, levels.starts, points, levels.shares, kinds, team)
        return np.clip(matrix, -1, 1)
