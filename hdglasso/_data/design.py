"""How the rows came about: their covariates, subjects and weights. Whatever takes some rows takes their design too."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from hdglasso._base.schema import saved_as

VARIATIONS = ("within", "between", "pooled")


def repeat_numbers(rows: np.ndarray) -> np.ndarray:
    """For each entry, how often the same one has come before."""
    order = np.argsort(rows, kind="stable")
    ordered = rows[order]
    numbers = np.empty(len(rows), np.int64)
    numbers[order] = np.arange(len(rows)) - ordered.searchsorted(ordered)
    return numbers


@saved_as(
    "design",
    origins="integers or null",
    covariates="matrix or null",
    subjects="integers or null",
    weights="vector or null",
    variation="text",
    covariate_names="list of text",
    subject_name="text or null",
    weight_name="text or null",
)
@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """The default is that of a simple random sample. The names remain where a saved file withholds the rows."""

    origins: np.ndarray | None = None  # each row's position in the caller's table; a resample repeats some
    covariates: np.ndarray | None = None  # n x k numbers, with a column for each further level of a factor
    subjects: np.ndarray | None = None  # numbered from 0, with none left out
    weights: np.ndarray | None = None  # positive
    variation: str = "within"  # which matters only with subjects
    covariate_names: tuple[str, ...] = ()
    subject_name: str | None = None
    weight_name: str | None = None

    def lengths(self) -> set[int]:
        """Those of its arrays, each of which should be the number of rows."""
        return {len(each) for each in (self.origins, self.covariates, self.subjects, self.weights) if each is not None}

    def check_sizes(self) -> None:
        if self.variation not in VARIATIONS or (self.subjects is not None and not self.subject_sizes.all()):
            raise ValueError("a design has subjects or a variation that cannot be")

    def without_rows(self) -> Design:
        return replace(self, origins=None, covariates=None, subjects=None, weights=None)

    def take(self, rows: np.ndarray) -> Design:
        """The design of these rows. A subject who is drawn twice counts as two."""
        subjects = None
        if self.subjects is not None:
            _, subjects = np.unique(self.subjects[rows] + self.n_subjects * repeat_numbers(rows), return_inverse=True)
        return replace(
            self,
            origins=rows if self.origins is None else self.origins[rows],
            covariates=None if self.covariates is None else self.covariates[rows],
            subjects=subjects,
            weights=None if self.weights is None else self.weights[rows],
        )

    # What it asks for.

    @property
    def is_within(self) -> bool:
        """Whether each subject's mean is taken out. If all have one row, as in one group of pairs, it is not."""
        return self.subjects is not None and self.variation == "within" and self.n_subjects < len(self.subjects)

    @property
    def is_between(self) -> bool:
        return self.subjects is not None and self.variation == "between"

    @property
    def adjusts(self) -> bool:
        """Whether S is made of residuals."""
        return self.covariates is not None or self.is_within

    @property
    def is_plain(self) -> bool:
        """Whether S is that of the rows as they are."""
        return not self.adjusts and not self.is_between and self.weights is None

    # What the rows are worth.

    @cached_property
    def subject_sizes(self) -> np.ndarray:
        return np.empty(0, int) if self.subjects is None else np.bincount(self.subjects)

    @property
    def n_subjects(self) -> int:
        return len(self.subject_sizes)

    @cached_property
    def relative_weights(self) -> np.ndarray | None:
        """With a mean of 1."""
        if self.weights is None:
            return None
        scaled = self.weights / self.weights.max()
        return scaled / scaled.mean()

    @property
    def weighting(self) -> float:
        """How many weighted rows are worth one plain row, by Kish's formula."""
        return 1.0 if self.relative_weights is None else float(np.mean(self.relative_weights**2))

    @cached_property
    def repetition(self) -> float:
        """The same for rows that are repeated. It is about 2 in a bootstrap's resample."""
        if self.origins is None:
            return 1.0
        copies = np.bincount(self.origins)
        return float(copies @ copies / len(self.origins))

    @cached_property
    def row_variances(self) -> np.ndarray | None:
        """What weighting and centring multiply the variance of each row by; None for all ones."""
        if not self.is_within:
            return self.relative_weights
        variances = 1 - 1 / self.subject_sizes[self.subjects]
        return variances if self.relative_weights is None else variances * self.relative_weights

    @property
    def unevenness(self) -> float:
        """The shared heavy tail that those would give Gaussian rows."""
        variances = self.row_variances
        return 1.0 if variances is None else float(np.mean(variances**2) / np.mean(variances) ** 2)

    def evened(self, residuals: np.ndarray) -> np.ndarray:
        """p x n residuals without those factors, and without the rows that centring has emptied."""
        variances = self.row_variances
        return residuals if variances is None else residuals[:, variances > 0] / np.sqrt(variances[variances > 0])

    # Means by subject.

    @cached_property
    def rows_by_subject(self) -> np.ndarray:
        """The rows of one subject after another, each one's in their own order."""
        assert self.subjects is not None
        return np.argsort(self.subjects, kind="stable")

    @property
    def first_places(self) -> np.ndarray:
        """Where each subject begins in `rows_by_subject`."""
        return self.subject_sizes.cumsum() - self.subject_sizes

    def rows_in_stacks(self, subjects: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For one number of rows after another, those of the subjects who have it, and a line of rows for each."""
        sizes = self.subject_sizes[subjects]
        for size in np.unique(sizes).tolist():
            alike = subjects[sizes == size]
            yield alike, self.rows_by_subject[self.first_places[alike, None] + np.arange(size)]

    @cached_property
    def membership(self) -> sparse.csc_array:
        """Subjects by rows, with each row's relative weight."""
        assert self.subjects is not None
        n = len(self.subjects)
        weights = np.ones(n) if self.relative_weights is None else self.relative_weights
        return sparse.csc_array((weights, self.subjects, np.arange(n + 1)), (self.n_subjects, n))

    @cached_property
    def subject_weights(self) -> np.ndarray:
        """The sum of each subject's relative weights."""
        assert self.subjects is not None
        return np.bincount(self.subjects, self.relative_weights)

    def subject_means(self, values: np.ndarray) -> np.ndarray:
        """Of each column's observed values. A subject who has none gets NaN."""
        seen = ~np.isnan(values)
        if seen.all():
            return self.membership @ values / self.subject_weights[:, None]
        with np.errstate(invalid="ignore"):
            return (self.membership @ np.where(seen, values, 0)) / (self.membership @ seen.astype(float))

    def within_subjects(self, values: np.ndarray) -> np.ndarray:
        """The values less their subjects' means, if the design asks for that."""
        return values - self.subject_means(values)[self.subjects] if self.is_within else values

    @property
    def of_units(self) -> Design:
        """The design of what is correlated: the rows or, for the variation between subjects, their means."""
        return self._of_subjects if self.is_between else self

    @cached_property
    def _of_subjects(self) -> Design:
        return Design(
            covariates=None if self.covariates is None else self.subject_means(self.covariates),
            weights=None if self.weights is None else self.subject_weights / self.subject_sizes,
        )

    def as_units(self, values: np.ndarray) -> np.ndarray:
        return self.subject_means(values) if self.is_between else values

    def size(self, n_rows: int, n_slopes: int) -> float:
        """The number of plain rows that so many are worth, once so many covariates and any means have been fitted."""
        if self.is_between:
            return self.of_units.size(self.n_subjects, n_slopes)
        n_more_means = self.n_subjects - 1 if self.is_within else 0
        return (n_rows - n_slopes - n_more_means) / self.weighting


SIMPLE = Design()
