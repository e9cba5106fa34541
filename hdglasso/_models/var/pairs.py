"""What the model regresses: each current row beside its earlier ones, adjusted, standardised and centred."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hdglasso._base.resources import interruptible, require_memory
from hdglasso._data.adjusting import NEGLIGIBLE
from hdglasso._data.design import Design

FEWEST_PAIRS = 5  # beyond the means that they must pay for
PAIRS_PER_SLOPE = 2  # the fewest for least squares on all the earlier variables


class Moments(NamedTuple):
    """Covariances of the p current variables y and of the earlier ones x, which are p for each lag in turn."""

    yy: np.ndarray
    yx: np.ndarray
    xx: np.ndarray

    @staticmethod
    def of(matrix: np.ndarray, p: int) -> "Moments":
        """From the covariances of all the columns."""
        return Moments(matrix[:p, :p].copy(), matrix[:p, p:].copy(), matrix[p:, p:].copy())

    def of_residuals(self, slopes: np.ndarray) -> np.ndarray:
        """The covariance of y - slopes @ x."""
        explained = slopes @ self.yx.T
        return self.yy - explained - explained.T + slopes @ self.xx @ slopes.T


@dataclass(frozen=True, eq=False)
class Pairs:
    """In the order of the clock, unless some repeat. Each column is centred: within subjects, if there are any."""

    values: np.ndarray  # a row for each pair: the current variables, and then the earlier ones
    p: int
    centre: np.ndarray  # what was subtracted, beyond any subjects' means
    design: Design  # of the current rows, whose covariates have been taken out
    clock: np.ndarray
    size: float  # the number of plain pairs that they are worth

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def weighted(self) -> np.ndarray:
        """The values times the roots of their weights."""
        weights = self.design.relative_weights
        return self.values if weights is None else self.values * np.sqrt(weights)[:, None]

    @cached_property
    def membership(self) -> sparse.csc_array:
        """Subjects by pairs, to sum values that bear their weights already."""
        return self.design.membership.sign()

    @cached_property
    def products(self) -> np.ndarray:
        """The covariances of all the columns."""
        require_memory(32.0 * self.values.shape[1] ** 2, "the covariances of the lagged variables")
        return interruptible(np.matmul, self.weighted.T, self.weighted) / max(len(self), 1)

    @property
    def is_flat(self) -> np.ndarray:
        """For each column, whether all that centring has left of it is rounding."""
        return self.products.diagonal() < NEGLIGIBLE**2

    @cached_property
    def moments(self) -> Moments:
        """A column that a resample leaves constant gets a variance, and so has no edges."""
        varies = ~self.is_flat
        return Moments.of(self.products * np.outer(varies, varies) + np.diag(self.is_flat), self.p)

    @cached_property
    def least_squares(self) -> np.ndarray | None:
        """The slopes on all the earlier variables; None if the pairs are too few for their residuals to say much."""
        _, yx, xx = self.moments
        if self.size < PAIRS_PER_SLOPE * len(xx):
            return None
        return interruptible(np.linalg.lstsq, xx, yx.T, None)[0].T

    def residuals(self, slopes: np.ndarray) -> np.ndarray:
        """Pairs by variables, without the weights."""
        predictions = interruptible(np.matmul, slopes, self.values[:, self.p :].T)
        return self.values[:, : self.p] - predictions.T
