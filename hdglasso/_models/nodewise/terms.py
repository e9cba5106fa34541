"""What a study's design adds to every regression: weights, covariates, and an intercept for each subject.

A stratum is a run of rows with one intercept: a subject's, for the variation within subjects, and otherwise all rows.

For a categorical response, an intercept that is fitted to m rows makes the slopes too large, and the deviance too, by
about m / (m - 1). So tests multiply the subject's log-likelihood by c = 1 - 1 / m, and divide their predictors by c.
That is the likelihood given the subject's total, which has no such bias: exactly for two rows, and for more to second
order at slopes of zero.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._base.advice import advice
from hdglasso._base.errors import option
from hdglasso._base.resources import serial_blas
from hdglasso._data.adjusting import Adjustment, covariate_basis, is_explained, reject_explained, require_freedom
from hdglasso._data.centering import constant_columns, reject_constant_columns
from hdglasso._data.design import Design
from hdglasso._data.input import Input
from hdglasso._data.rows import Rows
from hdglasso._data.tables import labels_at, name_columns

LEAST_WEIGHT = 1e-30  # of their mean, so that single precision holds a standardised variable
ROUNDING = 1e-14  # added to a residual, for the change of scale
PRIOR_PRECISION = 1 / 2.5**2  # of a log odds ratio, where the likelihood may have no maximum
FEWEST_VALUES_FOR_THREADS = 20_000  # rows times variables


class Patterns(NamedTuple):
    """The distinct rows of some data, in the order in which they first appear. So each stratum is still a run."""

    examples: np.ndarray  # each one's first row
    of_row: np.ndarray  # each row's pattern
    starts: np.ndarray  # of the strata, among the patterns
    cells: np.ndarray  # for each, the first that has its stratum and its covariates

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each pattern, the sum of its rows' values."""
        return np.bincount(self.of_row, values)


def _first_alike(keys: np.ndarray) -> np.ndarray:
    """For each column of `keys`, the first that equals it."""
    order = np.lexsort(keys)  # which is stable
    in_order = keys[:, order]
    is_new = np.append(True, (in_order[:, 1:] != in_order[:, :-1]).any(axis=0))
    firsts = np.empty(len(order), np.intc)
    firsts[order] = order[is_new][is_new.cumsum() - 1]
    return firsts


class Terms:
    """Of the n rows of a design. They are `arranged` by stratum, and every array here follows that order."""

    def __init__(self, design: Design, n: int, *, is_within: bool = False) -> None:
        """`is_within` makes the subjects strata even if each has one row, as in a small fold."""
        self.n = n
        self._order: np.ndarray | slice = slice(None)
        self.sizes = np.array([n])  # of the strata
        if is_within or design.is_within:
            assert design.subjects is not None
            self._order = np.argsort(design.subjects, kind="stable")
            design = design.take(self._order)
            self.sizes = design.subject_sizes
        self.design = design
        self.starts = np.append(0, self.sizes.cumsum()).astype(np.intc)
        relative = design.relative_weights
        self.weights = np.ones(n) if relative is None else np.maximum(relative, LEAST_WEIGHT)

    def arranged(self, rows: np.ndarray) -> np.ndarray:
        return rows[self._order]

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("i,ij->j", self.weights, values) / self.n

    def centered(self, values: np.ndarray) -> np.ndarray:
        """Less their strata's means."""
        return self.design.within_subjects(values - self.means(values))

    def varies(self, outcomes: np.ndarray) -> np.ndarray:
        """For each column of zeros and ones, whether some stratum has both."""
        if self.design.subjects is None:
            return ~constant_columns(outcomes)
        ones = np.add.reduceat(outcomes, self.starts[:-1])
        return np.count_nonzero((ones > 0) & (ones < self.sizes[:, None]), axis=0) > 0

    def with_best_intercepts(self, eta: np.ndarray, outcomes: np.ndarray, team: _ext.Team) -> np.ndarray:
        """The n x p log odds, shifted in each stratum to fit the outcomes best."""
        shifted = np.array(eta.T, order="C")
        _ext.add_best_intercepts(shifted, signs_of(outcomes), self.weights, self.starts, team)
        return shifted.T

    # The covariates.

    @cached_property
    def covariates(self) -> np.ndarray:
        """n x k, centred."""
        return np.empty((self.n, 0)) if self.design.covariates is None else self.centered(self.design.covariates)

    @cached_property
    def combinations(self) -> np.ndarray:
        """k x r. They make uncorrelated columns of variance r, whose gradients bound any standardised covariate's."""
        basis = covariate_basis(self.design, self.n)
        return basis.combinations * np.sqrt(self.n * basis.rank)

    @property
    def rank(self) -> int:
        return self.combinations.shape[1]

    @cached_property
    def basis(self) -> np.ndarray:
        """Those columns, r x n. The kernels fit them in place of the covariates."""
        with serial_blas:
            return np.ascontiguousarray((self.covariates @ self.combinations).T)

    def on_covariates(self, slopes: np.ndarray) -> np.ndarray | None:
        """From p x r slopes on the basis, the p x k on the covariates; None without covariates."""
        return None if self.design.covariates is None else slopes @ self.combinations.T

    def on_basis(self, slopes: np.ndarray) -> np.ndarray:
        """The inverse of `on_covariates`."""
        return slopes @ ((self.basis * self.weights) @ self.covariates).T / (self.n * self.rank)

    # The rows that no regression can tell apart.

    @cached_property
    def _cells(self) -> np.ndarray:
        """For each row, the first that has its stratum and its covariates."""
        strata = np.repeat(self.starts[:-1], self.sizes)
        if self.design.covariates is None:
            return strata
        return _first_alike(np.vstack([strata, self.design.covariates.T]))

    def patterns(self, outcomes: np.ndarray) -> Patterns:
        """Of the rows that agree in their cells and their zeros and ones. A bootstrap repeats a third of its rows."""
        packed = np.packbits(outcomes > 0, axis=1)
        padded = np.zeros((self.n, packed.shape[1] + packed.shape[1] % 2), np.uint8)
        padded[:, : packed.shape[1]] = packed
        keys = [*padded.view(np.uint16).T]  # NumPy sorts 16 bits by counting
        if self._cells.any():
            keys.append(self._cells)
        firsts = _first_alike(np.array(keys))
        is_example = firsts == np.arange(self.n)
        earlier_patterns = np.append(0, is_example.cumsum()).astype(np.intc)
        return Patterns(
            examples=np.flatnonzero(is_example),
            of_row=earlier_patterns[firsts],
            starts=earlier_patterns[self.starts],
            cells=earlier_patterns[self._cells[is_example]],
        )

    # What the rows are worth.

    @cached_property
    def _kept_shares(self) -> np.ndarray:
        """Each stratum's c. A subject with one row never varies, so theirs plays no part."""
        if not self.design.is_within:
            return np.ones(1)
        strata = np.repeat(np.arange(len(self.sizes)), self.sizes)
        kish_sizes = np.bincount(strata, self.weights) ** 2 / np.bincount(strata, self.weights**2)
        return 1 - 1 / np.maximum(kish_sizes, 2)

    @cached_property
    def _worth_of_row(self) -> float:
        """Given the unequal weights, by Kish's formula, and the covariates' degrees of freedom."""
        freedom = self.n - len(self.sizes) + 1
        return max(freedom - self.rank, 1) / freedom / self.design.weighting

    @cached_property
    def stretch(self) -> np.ndarray:
        """Each row's 1 / c."""
        return np.repeat(1 / self._kept_shares, self.sizes)

    @cached_property
    def test_weights(self) -> np.ndarray:
        """With these and the `stretch`, a likelihood ratio has its usual distribution."""
        return self.weights * self._worth_of_row / self.stretch

    @cached_property
    def worth(self) -> float:
        """What multiplies a log-likelihood with the plain `weights`, to nearly the same effect."""
        if not self.design.is_within:
            return self._worth_of_row
        return self._worth_of_row * float(np.average(self._kept_shares, weights=self.sizes - 1))


def signs_of(outcomes: np.ndarray) -> np.ndarray:
    """From n x p zeros and ones, the p x n signs that the kernels take."""
    return np.array(2 * outcomes.T - 1, np.int8, order="C")


def is_worth_threads(given: Input) -> bool:
    """Every step passes over the rows, so with many of them threads pay even for a few variables."""
    return (given.n_samples or 0) * given.p >= FEWEST_VALUES_FOR_THREADS


def check_variation(variation: str) -> None:
    if variation == "between":
        raise ValueError(
            f"{option('variation', 'between')} needs a Gaussian model, since the subjects' means are not levels; "
            f"fit one to zeros and ones, or pass {option('variation', 'pooled')}"
        )


def check_design(given: Rows, values: np.ndarray, firsts: np.ndarray) -> None:
    """Refuse a variable, or a design, that leaves nothing to fit. Each one's columns of `values` begin at its first."""
    design = given.design
    reject_constant_columns(given.rows, given.labels)
    if design.is_plain:
        return
    adjustment = Adjustment(values, design)
    require_freedom(design, given.n_samples, adjustment.n_slopes)
    is_flat = is_explained(values, adjustment.residuals(values, design)) | constant_columns(values)
    explained = np.flatnonzero(np.logical_and.reduceat(is_flat, firsts))
    if design.is_within and explained.size:
        how = "" if design.covariates is None else " once the covariates are allowed for"
        remedy = advice.get().drop_columns(labels_at(explained, given.labels))
        raise ValueError(
            f"data does not vary within subjects in {name_columns(explained, given.labels)}{how}; "
            f"{remedy}, or pass {option('variation', 'pooled')}"
        )
    reject_explained(explained, design, given.labels)
