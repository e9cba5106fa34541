"""The lagged effects that pass their tests at a false discovery rate.

Each current variable is regressed on its chosen predecessors by least squares, and each candidate is tested given the
others of those. With E effects among m candidates, one passes if its p-value is below fdr * E / m. Each step drops
every variable's weakest failing effect or, if none fails, adds every variable's strongest passing candidate.
"""

from typing import NamedTuple

import numpy as np

from hdglasso._base.false_discovery import critical_z
from hdglasso._models.var.centring import Centring
from hdglasso._models.var.pairs import Pairs

MOST_ADDITIONS = 3  # of one effect; one that keeps coming back is in a cycle with others
MOST_ROUNDS = 6  # of the search, each with the bias that the last one's effects imply
LEAST_VARIANCE_LEFT = 1e-8  # of a variable given others; less means that they determine it
LARGEST_SQUARE = 1 - 1e-12  # of a correlation, so that z stays finite
FEWEST_SUBJECTS = 5  # whose differences are measured
STANDARD_ERRORS = 2.0  # by which those must exceed chance


class Effects(NamedTuple):
    """Both have a row for each current variable, and zeros outside the chosen effects."""

    slopes: np.ndarray
    z: np.ndarray


def _least_squares(xx: np.ndarray, yx: np.ndarray, is_chosen: np.ndarray) -> np.ndarray:
    slopes = np.zeros_like(yx)
    for k, own in enumerate(is_chosen):
        chosen = np.flatnonzero(own)
        slopes[k, chosen] = np.linalg.solve(xx[np.ix_(chosen, chosen)], yx[k, chosen])
    return slopes


def _between_subjects(pairs: Pairs, parts: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The variance of each slope by its spread over the subjects, over that of independent pairs; 1 unless clear."""
    if pairs.design.n_subjects < FEWEST_SUBJECTS:
        return np.ones(parts.shape[1])
    sums = pairs.membership @ (parts * errors)
    squares = pairs.membership @ parts**2
    shares = squares / squares.sum(axis=0)
    slopes = sums.sum(axis=0) / squares.sum(axis=0)
    concentration = (shares**2).sum(axis=0)  # 1 over the number of subjects that count
    spread = ((sums - squares * slopes) ** 2).sum(axis=0)
    left = ((errors - parts * slopes) ** 2).sum(axis=0) / pairs.size
    expected = squares.sum(axis=0) * left * (1 - concentration)
    excess = spread / np.maximum(expected, np.finfo(float).tiny + LEAST_VARIANCE_LEFT * spread)
    return np.where(excess > 1 + STANDARD_ERRORS * np.sqrt(2 * concentration), excess, 1)


class _Regression:
    """Of variable k on its chosen predecessors, with what it takes to test every candidate.

    A candidate's part is what the other chosen ones leave of it. Its errors are what they leave of variable k.
    """

    def __init__(self, pairs: Pairs, yx: np.ndarray, k: int, chosen: np.ndarray) -> None:
        yy, biased_yx, xx = pairs.moments
        inverse = np.linalg.inv(xx[np.ix_(chosen, chosen)])
        self._pairs = pairs
        self._k = k
        self._chosen = chosen
        self._slopes = np.zeros(len(xx))
        self._slopes[chosen] = slopes = inverse @ yx[k, chosen]

        # For candidates that are not chosen. A part is the candidate, less its column of `_given` times the chosen.
        self._given = inverse @ xx[chosen]
        part_variances = xx.diagonal() - np.einsum("ij,ij->j", xx[chosen], self._given)
        self._covariances = yx[k] - slopes @ xx[chosen]
        # For those that are.
        part_variances[chosen] = 1 / inverse.diagonal()
        self._given[:, chosen] = np.eye(len(chosen)) - inverse * part_variances[chosen]
        self._covariances[chosen] = slopes * part_variances[chosen]

        unexplained = yy[k, k] - slopes @ (2 * biased_yx[k, chosen] - yx[k, chosen])
        error_variances = max(unexplained, 0) + self._slopes * self._covariances
        can_test = np.minimum(part_variances, error_variances) > LEAST_VARIANCE_LEFT
        squares = self._covariances**2 / np.where(can_test, part_variances * error_variances, np.inf)
        self._squared_correlations = np.minimum(squares, LARGEST_SQUARE)

    def z(self, n: float) -> np.ndarray:
        """For n independent Gaussian pairs. It is Wallace's normal equivalent of Student's t."""
        freedom = np.full(len(self._slopes), n - 3 - len(self._chosen))
        freedom[self._chosen] += 1
        sizes = np.where(freedom >= 1, freedom + 0.5, 0)
        return np.sign(self._covariances) * np.sqrt(-np.log1p(-self._squared_correlations) * sizes)

    def inflation(self, candidates: np.ndarray) -> np.ndarray:
        """Of the variance of their z, at least 1: by heavy tails, changing volatility, or subjects who differ."""
        pairs = self._pairs
        earlier = pairs.weighted[:, pairs.p :]
        predecessors = earlier[:, self._chosen]
        parts = earlier[:, candidates] - predecessors @ self._given[:, candidates]
        residuals = pairs.weighted[:, self._k] - predecessors @ self._slopes[self._chosen]
        errors = residuals[:, None] + parts * self._slopes[candidates]
        if_independent = np.mean(parts**2, axis=0) * np.mean(errors**2, axis=0) * pairs.design.unevenness
        if_gaussian = if_independent * (1 + 2 * self._squared_correlations[candidates])
        by_pair = np.mean((parts * errors) ** 2, axis=0) / if_gaussian
        return np.maximum(by_pair, _between_subjects(pairs, parts, errors))


class _Search:
    """`yx` is free of any bias, and `n` is the number of independent pairs that the data are worth."""

    def __init__(self, pairs: Pairs, yx: np.ndarray, n: float, fdr: float, start: np.ndarray) -> None:
        self._pairs = pairs
        self._yx = yx
        self._n = n
        self._fdr = fdr
        self.is_chosen = start.copy()
        self.z = np.zeros(yx.shape)
        self._additions = np.zeros(yx.shape, int)
        self._least_passing_z = self._critical_z(yx.size)
        for k in range(len(yx)):
            self._test(k)

    def _critical_z(self, n_effects: int) -> float:
        return critical_z(self._fdr, max(n_effects, 1), self.z.size)

    def _test(self, k: int) -> None:
        """Renew the z of all the candidates for variable k."""
        regression = _Regression(self._pairs, self._yx, k, np.flatnonzero(self.is_chosen[k]))
        z = regression.z(self._n)
        # The rows can only make z smaller, so they are read only for a candidate that might pass.
        hopeful = np.flatnonzero(np.abs(z) > self._least_passing_z)
        z[hopeful] /= np.sqrt(regression.inflation(hopeful))
        self.z[k] = z

    def _change(self, scores: np.ndarray) -> bool:
        """For each variable, add or drop the effect with the highest positive score. False if there is none."""
        changed = np.flatnonzero(scores.max(axis=1) > 0)
        for k in changed.tolist():
            j = scores[k].argmax()
            self.is_chosen[k, j] ^= True
            self._additions[k, j] += self.is_chosen[k, j]
            self._test(k)
        return len(changed) > 0

    def take_step(self) -> bool:
        n_effects = int(self.is_chosen.sum())
        sizes = np.abs(self.z)
        if self._change(np.where(self.is_chosen, self._critical_z(n_effects) - sizes, 0)):
            return True
        may_add = ~self.is_chosen & (self._additions < MOST_ADDITIONS)
        return self._change(np.where(may_add, sizes - self._critical_z(n_effects + 1), 0))


def _searched(pairs: Pairs, yx: np.ndarray, n: float, fdr: float, start: np.ndarray) -> _Search:
    search = _Search(pairs, yx, n, fdr, start)
    while search.take_step():  # it ends, since each effect can be added only a few times
        pass
    return search


def find_effects(pairs: Pairs, lags: tuple[int, ...], n: float, fdr: float) -> Effects:
    """For pairs that are worth n independent ones. Call it with BLAS on one thread."""
    _, yx, xx = pairs.moments
    is_chosen: np.ndarray = np.eye(len(yx), len(xx), dtype=bool)  # most series have loops
    if pairs.design.subjects is None:
        search = _searched(pairs, yx, n, fdr, is_chosen)
        return Effects(_least_squares(xx, yx, search.is_chosen), search.z * search.is_chosen)

    centring = Centring(pairs, lags)

    def unbiased(is_chosen: np.ndarray) -> np.ndarray:
        return centring.unbiased(lambda covariances: _least_squares(xx, covariances, is_chosen))

    yx = unbiased(is_chosen)
    for _ in range(MOST_ROUNDS):
        search = _searched(pairs, yx, n, fdr, is_chosen)
        if np.array_equal(search.is_chosen, is_chosen):
            break
        is_chosen = search.is_chosen
        yx = unbiased(is_chosen)
    return Effects(_least_squares(xx, yx, is_chosen), search.z * is_chosen)
