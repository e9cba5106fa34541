"""The sample covariance S: a stored matrix or, for very many variables, only the data that imply it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.schema import saved_as
from hdglasso._data.centering import centered_rows
from hdglasso._data.columns import Columns
from hdglasso._data.missing import Overlap
from hdglasso._data.screen import Screen, read_only
from hdglasso._data.tables import Labels, name_columns
from hdglasso._data.units import Variables, require_workable, require_workable_squares

LARGEST_RARITY = 1e6
MOST_STORED_VARIABLES = 4096  # beyond this, wide data leave S implied until a fit needs it


@saved_as(
    "sample covariance",
    variances="vector",
    variables="variables",
    matrix="matrix or null",
    n_samples="number or null",
    overlap="overlap or null",
    information="number",
)
@dataclass(frozen=True, eq=False, kw_only=True)
class SampleCovariance:
    """S, with what is known of its origin. It never changes: whatever a solver works out of it goes into `screen`."""

    variances: np.ndarray
    variables: Variables
    matrix: np.ndarray | None = None
    rows: np.ndarray | None = None  # p x n, such that S = rows @ rows.T
    n_samples: Any = None
    overlap: Overlap | None = None  # under pairwise deletion
    information: float = 1.0  # the variance of Pearson's correlations over that of these

    def __post_init__(self) -> None:
        for name in ("variances", "matrix", "rows"):
            array = getattr(self, name)
            if array is not None and array.flags.writeable:
                object.__setattr__(self, name, read_only(array))

    def check_sizes(self) -> None:
        if self.matrix is not None and self.matrix.shape != (self.p, self.p):
            raise ValueError("S and its variances differ in size")

    @staticmethod
    def of_matrix(
        matrix: np.ndarray, n_samples: Any = None, labels: Labels | None = None, columns: Columns | None = None
    ) -> "SampleCovariance":
        """A covariance matrix of which nothing else is known."""
        variables = Variables(labels, None, np.ones(len(matrix)), columns or Columns())
        return SampleCovariance(
            variances=matrix.diagonal().copy(), variables=variables, matrix=matrix, n_samples=n_samples
        )

    @staticmethod
    def of_rows(rows: np.ndarray, variances: np.ndarray, variables: Variables, team: _ext.Team) -> "SampleCovariance":
        """The products of p x n centred rows. They are stored, unless they are many and outnumber the rows' entries."""
        p, n = rows.shape
        matrix = None
        if p <= max(MOST_STORED_VARIABLES, n):
            matrix = Screen(variances, None, rows).stored(team)
        return SampleCovariance(variances=variances, variables=variables, matrix=matrix, rows=rows, n_samples=n)

    @staticmethod
    def of_raw_rows(
        data: np.ndarray, labels: Labels | None, is_centered: bool, stand_ins: Any, team: _ext.Team
    ) -> "SampleCovariance":
        """Covariances with divisor n. `stand_ins` are the variances to use for columns that have none."""
        require_workable_squares(data, "X", labels)
        n, p = data.shape
        if is_centered:
            rows = np.array(data.T / np.sqrt(n), order="C")
            means = np.zeros(p)
        else:
            rows = centered_rows(data, False)
            means = data.mean(axis=0)
        variances = np.einsum("ij,ij->i", rows, rows)
        variances = np.where(variances > 0, variances, stand_ins)
        variables = Variables(labels, means, np.ones(p), Columns())
        matrix = Screen(variances, None, rows).stored(team)
        return SampleCovariance(variances=variances, variables=variables, matrix=matrix, rows=rows)

    @property
    def p(self) -> int:
        return len(self.variances)

    @property
    def labels(self) -> Labels | None:
        return self.variables.labels

    @property
    def rarity(self) -> np.ndarray | None:
        """What multiplies the penalties of pairs that share few rows; None if no pair does."""
        return None if self.overlap is None else self.overlap.rarity

    @property
    def finite_rarity(self) -> np.ndarray | None:
        """The same, for a solver that has no forced zeros. No useful lambda lets through a pair of the largest."""
        return None if self.rarity is None else np.minimum(self.rarity, LARGEST_RARITY)

    @cached_property
    def screen(self) -> Screen:
        """The solvers' access to S. All fits to this S share it."""
        return Screen(self.variances, self.matrix, self.rows)

    def dense(self, team: _ext.Team) -> np.ndarray:
        """S as a read-only matrix."""
        return self.screen.stored(team)

    def correlation(self, *, strict: bool = True) -> "SampleCovariance":
        """S rescaled to a unit diagonal. Unless `strict`, a variable with no variance is uncorrelated."""
        if (self.variances == 1).all():
            return self
        is_flat = self.variances == 0
        if strict and is_flat.any():
            columns = name_columns(np.flatnonzero(is_flat), self.labels)
            raise ValueError(f"{columns} has zero variance, so it has no correlations")
        require_workable(self.variances, "the variance", self.labels, is_flat)
        scales = np.sqrt(np.where(is_flat, 1, self.variances))
        matrix = rows = None
        if self.matrix is None:
            assert self.rows is not None
            rows = self.rows / scales[:, None]
        else:
            matrix = self.matrix / np.outer(scales, scales)
            np.fill_diagonal(matrix, 1)
        return SampleCovariance(
            variances=np.ones(self.p),
            variables=replace(self.variables, scales=scales),
            matrix=matrix,
            rows=rows,
            n_samples=self.n_samples,
            overlap=self.overlap,
        )
