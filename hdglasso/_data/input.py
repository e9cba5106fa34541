"""What a path is fitted to. Each source of data has a type, and holds checked, private copies of the caller's.

`CovarianceInput` is here. Rows are in `rows.py`, blocks of rows in `streamed.py`, and groups in `grouped.py`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.resources import serial_blas, working_team
from hdglasso._base.schema import saved_as
from hdglasso._data.centering import correlations_of
from hdglasso._data.design import SIMPLE, Design
from hdglasso._data.missing import require_every_pair
from hdglasso._data.preparation import Preparation
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.series import INDEPENDENT, Series
from hdglasso._data.tables import Labels, as_covariance

if TYPE_CHECKING:
    from hdglasso._data.rows import Rows

PLAIN = Preparation()


@saved_as("input", labels="list of value or null", n_samples="number or null", preparation="preparation")
@dataclass(frozen=True, eq=False, kw_only=True)
class Input(ABC):
    labels: Labels | None
    n_samples: Any  # None if a covariance came without it
    preparation: Preparation = PLAIN
    design: Design = SIMPLE
    lost_columns: bool = False  # whether ids were left out, so that the variables' positions are not the caller's

    @property
    @abstractmethod
    def p(self) -> int:
        """The number of variables."""

    @abstractmethod
    def sample(self, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        """Make S. Only `strict` refuses a constant column."""

    @property
    def fewest_rows(self) -> int | None:
        """The number of rows behind the graph that has the fewest."""
        return self.n_samples

    @property
    def n_dropped(self) -> int:
        """How many of the caller's rows were left out."""
        return 0

    @property
    def series(self) -> Series:
        """The serial correlation of the rows. Where they are not at hand, they count as independent."""
        return INDEPENDENT

    def require_rows(self) -> Rows:
        """Itself, for a step that needs the rows of data; or an error that says why they are not at hand."""
        raise ValueError("this needs the samples, and not only their covariance matrix")

    def matrix(self, *, rescaled: bool = False) -> np.ndarray:
        """A copy of S or, if `rescaled`, of its correlations."""
        with working_team(None, self.p) as team:
            sample = self.sample(team)
            require_every_pair(sample.overlap, self.labels)
            if rescaled:
                sample = sample.correlation()
            return sample.dense(team).copy()

    def rows_behind_s(self) -> np.ndarray | None:
        """Complete rows whose plain correlations are S, if there are any."""
        return None

    def noise(self, variances: np.ndarray, n: int, rng: np.random.Generator) -> Input:
        """Data of the same shape, with these variances and this sample size, that have no graph."""
        return self.gaussian_noise(variances, n, rng)

    def gaussian_noise(self, variances: np.ndarray, n: int, rng: np.random.Generator) -> CovarianceInput:
        """The covariance of n rows of independent normal variables."""
        p = self.p
        if n <= p:
            correlations = correlations_of(rng.standard_normal((n, p)))
        else:  # Bartlett's factor of a Wishart matrix, whose size does not grow with n
            factor = np.tril(rng.standard_normal((p, p)), -1) + np.diag(np.sqrt(rng.chisquare(n - 1 - np.arange(p))))
            factor /= np.linalg.norm(factor, axis=1, keepdims=True)
            with serial_blas:
                correlations = factor @ factor.T
        spreads = np.sqrt(variances)
        return CovarianceInput(cov=correlations * np.outer(spreads, spreads), n_samples=n, labels=self.labels)


@saved_as("covariance", cov="matrix")
@dataclass(frozen=True, eq=False, kw_only=True)
class CovarianceInput(Input):
    """S itself."""

    cov: np.ndarray

    @staticmethod
    def of(cov: Any, name: str, n_samples: Any = None, n_threads: int | None = None) -> CovarianceInput:
        """Check and copy a caller's matrix, which messages call `name`."""
        matrix, labels = as_covariance(cov, name, n_threads)
        return CovarianceInput(cov=matrix, n_samples=n_samples, labels=labels)

    @property
    def p(self) -> int:
        return self.cov.shape[1]

    def sample(self, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        return self.as_sample()

    def as_sample(self) -> SampleCovariance:
        return SampleCovariance.of_matrix(self.cov, self.n_samples, self.labels, self.preparation.columns)
