"""Which rows belong together, so that they are drawn together."""

from typing import Any

import numpy as np

from hdglasso._data.groups import groups_of_rows
from hdglasso._data.input import Input


class Subjects:
    """Without groups, each row is a subject. Each of the input's strata keeps its share."""

    def __init__(self, groups: Any, given: Input) -> None:
        given.require_rows()
        self.count, self.noun, self.of_row = given.n_samples, "rows", None
        if groups is not None:
            import pandas as pd

            self.of_row = pd.factorize(groups_of_rows(groups, given))[0]
            self._sizes, self._order = np.bincount(self.of_row), np.argsort(self.of_row, kind="stable")
            self.count, self.noun = len(self._sizes), "groups"
        firsts = slice(None) if self.of_row is None else np.unique(self.of_row, return_index=True)[1]
        strata = np.zeros(self.count) if given.strata is None else given.strata[firsts]
        self.strata = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]

    def rows_of(self, chosen: np.ndarray) -> np.ndarray:
        if self.of_row is None:
            return chosen
        sizes = self._sizes[chosen]
        return self._order[np.arange(sizes.sum()) + np.repeat(self._sizes.cumsum()[chosen] - sizes.cumsum(), sizes)]

    def subsample(self, size: int, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        sizes = (min(max(round(size * len(each) / self.count), 2), len(each)) for each in self.strata)
        return self.rows_of(np.concatenate([rng.choice(*each, replace=False) for each in zip(self.strata, sizes)]))

    def resample(self, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        return self.rows_of(np.concatenate([each[rng.integers(len(each), size=len(each))] for each in self.strata]))
