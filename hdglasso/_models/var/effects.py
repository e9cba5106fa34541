"""The lagged effects that pass their tests at a false discovery rate.

Each current variable is regressed on its chosen predecessors by least squares, and each candidate is tested given the
others of those. With E effects among m candidates, one passes if its p-value is below fdr * E / m. Each step drops
every variable's weakest failing effect or, if none fails, adds every variable's strongest passing candidate.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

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
        return float(-ndtri(self._fdr * min(max(n_effects, 1) / self.z.size, 1) / 2))

    def _inflation(self, parts: np.ndarray, errors: np.ndarray, squared_correlations: np.ndarray) -> np.ndarray:
        """Of the variance of each sum of products: by heavy tails, changing volatility, or subjects who differ."""
        pairs = self._pairs
        gaussian = np.mean(parts**2, axis=0) * np.mean(errors**2, axis=0) * (1 + 2 * squared_correlations)
        by_pair = np.mean((parts * errors) ** 2, axis=0) / (gaussian * pairs.design.unevenness)
        return np.maximum(by_pair, _between_subjects(pairs, parts, errors))

    def _test(self, k: int) -> None:
        """Renew the z of all the candidates for variable k."""
        yy, biased_yx, xx = self._pairs.moments
        chosen = np.flatnonzero(self.is_chosen[k])
        inverse = np.linalg.inv(xx[np.ix_(chosen, chosen)])
        slopes = inverse @ self._yx[k, chosen]
        unexplained = yy[k, k] - slopes @ (2 * biased_yx[k, chosen] - self._yx[k, chosen])

        # A candidate's part is what the other chosen ones leave of it: itself, less `given` times the chosen.
        given = inverse @ xx[chosen]
        part_variances = xx.diagonal() - np.einsum("ij,ij->j", xx[chosen], given)
        covariances = self._yx[k] - slopes @ xx[chosen]
        part_variances[chosen] = 1 / inverse.diagonal()
        covariances[chosen] = slopes * part_variances[chosen]
        given[:, chosen] = np.eye(len(chosen)) - inverse * part_variances[chosen]
        own_slopes = np.zeros(len(xx))
        own_slopes[chosen] = slopes
        variances = max(unexplained, 0) + own_slopes * covariances  # of the errors without the candidate

        # Wallace's normal equivalent of Student's t.
        freedom = self._n - 3 - len(chosen) + self.is_chosen[k]
        can_test = (freedom >= 1) & (np.minimum(part_variances, variances) > LEAST_VARIANCE_LEFT)
        squares = np.zeros(len(xx))
        squares[can_test] = covariances[can_test] ** 2 / (part_variances * variances)[can_test]
        squares = np.minimum(squares, LARGEST_SQUARE)
        z = np.sign(covariances) * np.sqrt(-np.log1p(-squares) * np.maximum(freedom + 0.5, 0))

        # The rows can only make z smaller, so they are read only for a candidate that might pass.
        hopeful = np.flatnonzero(np.abs(z) > self._least_passing_z)
        current = self._pairs.weighted[:, k]
        earlier = self._pairs.weighted[:, self._pairs.p :]
        parts = earlier[:, hopeful] - earlier[:, chosen] @ given[:, hopeful]
        errors = (current - earlier[:, chosen] @ slopes)[:, None] + parts * own_slopes[hopeful]
        z[hopeful] /= np.sqrt(self._inflation(parts, errors, squares[hopeful]))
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
