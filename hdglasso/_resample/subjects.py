"""Which rows belong together, so that they are drawn together."""

from typing import Any

import numpy as np

from hdglasso._data.design import Design
from hdglasso._data.row_labels import labels_of_rows
from hdglasso._data.rows import Rows

FEWEST_SUBJECTS = 5  # that are drawn whole; among fewer, the variation within each is all that can be resampled
FEWEST_PER_STRATUM = 2  # subjects in a subsample; one would have no variance


def number_subjects(groups: Any, given: Rows) -> np.ndarray | None:
    """Each row's subject, numbered in order of appearance; None without `groups`."""
    if groups is None:
        return None
    import pandas as pd

    return pd.factorize(labels_of_rows(groups, given))[0]


def draws_whole_subjects(design: Design) -> bool:
    return design.subjects is not None and (design.n_subjects >= FEWEST_SUBJECTS or not design.is_within)


class Subjects:
    """The units that are drawn. Each of the input's strata keeps its share.

    Without `groups`, they are the subjects of the design. Without those, each row is one or, in a series, each block
    of consecutive rows. So it is within each of a few subjects, who are then strata.
    """

    def __init__(self, groups: Any, given: Rows) -> None:
        self.of_row = number_subjects(groups, given)
        strata = np.zeros(given.n_samples) if given.strata is None else given.strata
        self.noun = "rows" if self.of_row is None else "groups"
        design = given.design
        if self.of_row is None and draws_whole_subjects(design):
            self.of_row = design.subjects
            self.noun = "subjects"
        elif self.of_row is None and design.subjects is not None:
            strata = strata * design.n_subjects + design.subjects
        self.are_blocks = self.of_row is None and given.series.is_series
        if self.are_blocks:
            self.of_row = given.series.blocks(strata)
            self.noun = "blocks of rows"
        if self.of_row is not None:
            self._sizes = np.bincount(self.of_row)
            self._rows_by_subject = np.argsort(self.of_row, kind="stable")
            _, first_rows = np.unique(self.of_row, return_index=True)
            strata = strata[first_rows]
        self.count = len(strata)
        self.strata = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]

    def rows_of(self, chosen: np.ndarray) -> np.ndarray:
        """The rows of these subjects, one subject after another."""
        if self.of_row is None:
            return chosen
        sizes = self._sizes[chosen]
        # How far each subject's run of rows moves, from its place in the result to that among all the rows.
        shifts = self._sizes.cumsum()[chosen] - sizes.cumsum()
        return self._rows_by_subject[np.arange(sizes.sum()) + np.repeat(shifts, sizes)]

    def subsample(self, size: int, seed: int) -> np.ndarray:
        """The rows of so many subjects, drawn without replacement."""
        rng = np.random.default_rng(seed)
        chosen = []
        for stratum in self.strata:
            share = max(round(size * len(stratum) / self.count), FEWEST_PER_STRATUM)
            chosen.append(rng.choice(stratum, min(share, len(stratum)), replace=False))
        return self.rows_of(np.concatenate(chosen))

    def resample(self, seed: int) -> np.ndarray:
        """The rows of as many subjects as there are, drawn with replacement."""
        rng = np.random.default_rng(seed)
        chosen = [stratum[rng.integers(len(stratum), size=len(stratum))] for stratum in self.strata]
        return self.rows_of(np.concatenate(chosen))
