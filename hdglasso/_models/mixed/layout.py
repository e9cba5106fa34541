"""The terms of a mixed graph's regressions: one for each variable, or for each level of one that has over two."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdglasso import _ext
from hdglasso._data.columns import Columns

FAMILIES = {"continuous": _ext.Family.GAUSSIAN, "count": _ext.Family.POISSON}


@dataclass(frozen=True, eq=False)
class Layout:
    """Each variable's terms are a run. A term of a categorical variable is the indicator of a level."""

    families: np.ndarray  # of the variables' regressions
    widths: np.ndarray  # their numbers of terms

    @staticmethod
    def of(columns: Columns | None) -> "Layout":
        assert columns is not None
        families = []
        widths = []
        for _, kind, levels in columns.with_levels:
            has_classes = kind == "categorical" and len(levels) > 2
            families.append(FAMILIES.get(kind, _ext.Family.MULTINOMIAL if has_classes else _ext.Family.BINOMIAL))
            widths.append(len(levels) if has_classes else 1)
        return Layout(np.array(families), np.array(widths))

    def among(self, variables: np.ndarray) -> "Layout":
        return Layout(self.families[variables], self.widths[variables])

    @property
    def p(self) -> int:
        return len(self.widths)

    @cached_property
    def firsts(self) -> np.ndarray:
        """Each variable's first term."""
        return self.widths.cumsum() - self.widths

    @cached_property
    def owners(self) -> np.ndarray:
        """Each term's variable."""
        return np.arange(self.p).repeat(self.widths)

    @cached_property
    def is_numeric(self) -> np.ndarray:
        """By variable: whether it is Gaussian or a count."""
        return (self.families == _ext.Family.GAUSSIAN) | (self.families == _ext.Family.POISSON)

    def terms_of(self, family: _ext.Family) -> np.ndarray:
        """By term: whether its variable is of this family."""
        return self.families[self.owners] == family

    @cached_property
    def responses(self) -> np.ndarray:
        """A row for each variable, as the kernels take a response."""
        return np.column_stack([self.families, self.firsts, self.widths]).astype(np.intc)

    def expanded(self, rows: np.ndarray) -> np.ndarray:
        """From n x p values and codes of levels, a row for each term."""
        values = rows.T[self.owners]
        classes = np.flatnonzero(self.terms_of(_ext.Family.MULTINOMIAL))
        values[classes] = values[classes] == (classes - self.firsts[self.owners[classes]])[:, None]
        return np.ascontiguousarray(values)

    def sums(self, by_term: np.ndarray) -> np.ndarray:
        """A row for each variable: the sum of those of its terms."""
        return np.add.reduceat(by_term, self.firsts)

    def block_sums(self, square: np.ndarray) -> np.ndarray:
        """For each pair of variables, the sum over the pairs of their terms."""
        return self.sums(self.sums(square).T).T
