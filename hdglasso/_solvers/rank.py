"""The rank penalty that gives a latent model so many factors: nearly the least that allows no more."""

import math

import numpy as np

from hdglasso._base.errors import NoSolutionError
from hdglasso._solvers.latent import ROUGH_TOL, LatentSolution, LatentSolver

LEEWAY = 0.02  # how far the penalty may lie above the first eigenvalue that it excludes
MOST_TRIALS = 30
LEAST_PENALTY = 1e-2  # over the least variance; with less, data of an exact rank would give a T lost in rounding
LONGEST_RISE = 2  # in the fine search, where one factor too many can call for far too high a penalty


class RankSearch:
    """Along decreasing lambdas. Secant steps on the logarithms find each penalty, roughly at first."""

    def __init__(self, solver: LatentSolver, variances: np.ndarray, rank: int) -> None:
        self._solver, self._variances, self._rank = solver, variances, rank
        self._ceiling = 2.0 * variances.sum()  # above every eigenvalue of S - inv(T)
        self._slope, self._found = -1.0, list[tuple[float, float]]()

    def _wanted(self) -> tuple[float, float]:
        """The middle of the penalties that would do for the present T, and half their range."""
        excluded, included = self._solver.eigenvalues_around(self._rank)
        reach = min(included - excluded, LEEWAY * abs(excluded)) / 2
        return max(excluded + reach, LEAST_PENALTY * self._variances.min()), reach

    def _trial(self, mu: float, tol: float) -> LatentSolution | None:
        """With an indefinite S, a small penalty may have no solution."""
        before = self._solver.point
        try:
            fit = self._solver.solve(mu, tol)
            if fit.residual <= tol or not self._solver.is_nearly_unbounded():
                return fit
        except NoSolutionError:
            if mu >= self._ceiling:
                raise
        self._solver.point = before
        return None

    def _search(self, mu: float, tol: float, is_rough: bool) -> LatentSolution:
        low, high, last = 0.0, self._ceiling, None
        for _ in range(MOST_TRIALS):
            wanted, reach = (3 * mu, 0.0) if (fit := self._trial(mu, tol)) is None else self._wanted()
            if fit is not None and abs(wanted - mu) <= (2 * LEEWAY * mu if is_rough else reach):
                return fit
            low, high, miss = mu if wanted > mu else low, high if wanted > mu else mu, math.log(wanted / mu)
            if high < low * (1 + LEEWAY / 100):  # two factors enter together
                break
            if last is not None:
                self._slope = float(np.clip((miss - last[1]) / math.log(mu / last[0]), -3, -0.2))
            last, mu = (mu, miss), mu * math.exp(-miss / self._slope)
            mu = mu if is_rough else min(mu, LONGEST_RISE * last[0])
            mu = mu if low < mu < high else math.sqrt(low * high)
        return self._solver.solve(high, tol)

    def _guess(self, lam: float) -> float:
        if len(self._found) < 2 or self._found[-2][0] == self._found[-1][0]:
            return self._wanted()[0]
        (far, earlier), (near, last) = self._found[-2:]
        return last * (last / earlier) ** min(math.log(lam / near) / math.log(near / far), 2)

    def solve(self, lam: float, tol: float) -> LatentSolution:
        if self._rank == 0 or lam == 0:
            return self._solver.solve(self._ceiling, tol)
        mu = self._search(self._guess(lam), max(tol, ROUGH_TOL), True).rank_penalty
        fit = self._search(mu * (self._wanted()[0] / mu) ** min(-1 / self._slope, 1), tol, False)
        self._found.append((lam, fit.rank_penalty))
        return fit
