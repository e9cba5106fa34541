"""A graphical lasso problem, and its solutions."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.compressed import Compressed
from hdglasso._data.listed_weights import ListedWeights, Weights
from hdglasso._data.screen import Screen

Pairs = tuple[np.ndarray, np.ndarray]  # of variables: their heads and their tails


@dataclass(frozen=True)
class GlassoProblem:
    """All that stays the same along a path."""

    screen: Screen
    weights: Weights | None  # of the pairs, infinite at forced zeros; None for all ones
    diagonal_weights: np.ndarray
    tol: float
    max_iter: int

    @property
    def listed_weights(self) -> ListedWeights | None:
        """The weights, for code that is never reached with a matrix of them."""
        assert not isinstance(self.weights, np.ndarray)
        return self.weights

    def with_dense_weights(self) -> "GlassoProblem":
        return self if self.weights is None else replace(self, weights=np.asarray(self.weights))

    def weights_with_diagonal(self) -> np.ndarray:
        """A new matrix of all the weights."""
        p = self.screen.p
        weights = np.ones((p, p)) if self.weights is None else np.array(self.weights)
        np.fill_diagonal(weights, self.diagonal_weights)
        return weights

    def restricted_to(self, members: np.ndarray, team: _ext.Team) -> "GlassoProblem":
        """The problem of these variables alone, with its S stored."""
        screen = Screen(self.screen.variances[members], self.screen.block(members, team), None)
        weights = self.weights
        if weights is not None:
            weights = weights[members[:, None], members]
        return replace(self, screen=screen, weights=weights, diagonal_weights=self.diagonal_weights[members])


class Solution(NamedTuple):
    """The precision matrix at one lambda, and how it was reached."""

    precision: Compressed
    residual: float  # a bound on the violation of the optimality conditions
    sweeps: int  # summed over the components
    route: tuple[str, ...]  # the names in `routes` of the solvers that took part


class Resumption(NamedTuple):
    """Where a path was interrupted: its last lambda, and the solution there."""

    lam: float
    precision: Compressed


class Part(NamedTuple):
    """The solution of some components. Unlike a `Solution`, it holds a SciPy array, so that parts can be added."""

    precision: sparse.csc_array
    residual: float
    sweeps: int
    route: tuple[str, ...]
    w_norm: float = 1.0  # about the largest absolute row sum of W, scaled to a unit diagonal, if the route knows it
