"""A latent model along decreasing lambdas, with a given rank penalty mu or a given number of factors.

For a number of factors, each lambda gets nearly the least mu that allows no more. A fit at one mu suggests another:
just above the largest eigenvalue of S - inv(T) that is not to be a factor. The search looks for the mu that suggests
itself.

1. Guess mu from the last two lambdas.
2. Take secant steps on log(mu), with fits to a rough tolerance, until mu is near.
3. Go on with fits to the full tolerance.

Each search keeps a bracket, with too many factors at its lower end and not at its upper one, and bisects it whenever a
secant step would leave it.
"""

import math
from collections.abc import Iterator

import numpy as np

from hdglasso import _ext
from hdglasso._base.errors import NoSolutionError, option
from hdglasso._data.screen import Screen
from hdglasso._models.latent.solver import ROUGH_TOL, LatentSolution, LatentSolver

LEEWAY = 0.02  # how far the penalty may lie above the first eigenvalue that it excludes
ROUGH_LEEWAY = 2 * LEEWAY
NARROWEST_BRACKET = 1 + LEEWAY / 100  # its ends' ratio
MOST_TRIALS = 30
LEAST_PENALTY = 1e-2  # over the least variance; with less, data of an exact rank would give a T lost in rounding
LONGEST_RISE = 2  # in the fine search, where one factor too many can call for far too high a penalty
RISE_WITHOUT_SOLUTION = 3
STEEPEST_SLOPE = -3  # of log(suggested / mu) against log(mu)
FLATTEST_SLOPE = -0.2
LONGEST_EXTRAPOLATION = 2  # of the guess, in lengths of the last step in log(lambda)
EDGELESS_LAMBDA = 4  # over the largest variance; well above any covariance that the factors can leave


class RankSearch:
    """Fits a latent model of at most `rank` factors, along decreasing lambdas."""

    def __init__(self, solver: LatentSolver, variances: np.ndarray, rank: int) -> None:
        self._solver = solver
        self._variances = variances
        self._rank = rank
        self._ceiling = 2.0 * variances.sum()  # above every eigenvalue of S - inv(T)
        self._slope = -1.0  # of the last secant
        self._found: list[tuple[float, float]] = []  # each lambda so far, with its penalty

    def _suggested(self) -> tuple[float, float]:
        """The middle of the penalties that would do for the present T, and half their range."""
        excluded, included = self._solver.eigenvalues_around(self._rank)
        reach = min(included - excluded, LEEWAY * abs(excluded)) / 2
        return max(excluded + reach, LEAST_PENALTY * self._variances.min()), reach

    def _trial(self, mu: float, tol: float) -> LatentSolution | None:
        """The fit at this penalty, or None if S is indefinite and the penalty too small for a solution."""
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
        """The fit at a penalty that suggests itself, starting from `mu`."""
        low = 0.0
        high = self._ceiling
        at_high = None  # a converged fit at that penalty, and the solver's point there
        last_mu = None
        last_miss = 0.0
        for _ in range(MOST_TRIALS):
            fit = self._trial(mu, tol)
            if fit is None:
                suggested = RISE_WITHOUT_SOLUTION * mu
            else:
                suggested, reach = self._suggested()
                if is_rough:
                    reach = ROUGH_LEEWAY * mu
                if not is_rough and fit.loadings.shape[1] > self._rank:  # where rounding parts the two eigenproblems
                    suggested = max(suggested, mu * NARROWEST_BRACKET)
                elif abs(suggested - mu) <= reach:
                    return fit

            if suggested > mu:  # too many factors, so the answer lies above
                low = mu
            else:
                high = mu
                at_high = None
                if fit is not None and fit.residual <= tol:
                    at_high = fit, self._solver.point
            if high < low * NARROWEST_BRACKET:  # two factors enter together
                break

            miss = math.log(suggested / mu)
            if last_mu is not None:
                slope = (miss - last_miss) / math.log(mu / last_mu)
                self._slope = float(np.clip(slope, STEEPEST_SLOPE, FLATTEST_SLOPE))
            last_mu = mu
            last_miss = miss
            mu *= math.exp(-miss / self._slope)
            if not is_rough:
                mu = min(mu, LONGEST_RISE * last_mu)
            if not low < mu < high:
                mu = math.sqrt(low * high)
        if at_high is None:
            return self._solver.solve(high, tol)
        # Where the objective is nearly flat, solving again from another start could end with one more factor.
        fit, self._solver.point = at_high
        return fit

    def _guess(self, lam: float) -> float:
        """A first penalty: on the line through the last two in log(mu) against log(lambda), if there are two."""
        if len(self._found) < 2:
            return self._suggested()[0]
        earlier_lam, earlier_mu = self._found[-2]
        last_lam, last_mu = self._found[-1]
        if earlier_lam == last_lam:
            return self._suggested()[0]
        lengths = math.log(lam / last_lam) / math.log(last_lam / earlier_lam)
        return last_mu * (last_mu / earlier_mu) ** min(lengths, LONGEST_EXTRAPOLATION)

    def remember(self, lam: float, mu: float) -> None:
        """Notes the penalty that was found at this lambda, for the guesses at later ones."""
        self._found.append((lam, mu))

    def solve(self, lam: float, tol: float) -> LatentSolution:
        """The fit at `lam`, to which the solver must have been moved."""
        if self._rank == 0 or lam == 0:
            return self._solver.solve(self._ceiling, tol)
        mu = self._search(self._guess(lam), max(tol, ROUGH_TOL), is_rough=True).rank_penalty
        mu *= (self._suggested()[0] / mu) ** min(-1 / self._slope, 1)  # one more secant step, which never overshoots
        fit = self._search(mu, tol, is_rough=False)
        self.remember(lam, fit.rank_penalty)
        return fit


def _solutions(
    solver: LatentSolver,
    variances: np.ndarray,
    lambdas: list[float],
    *,
    rank_penalty: float | None,
    rank: int | None,
    tol: float,
    after: tuple[float, LatentSolution] | None = None,
) -> Iterator[LatentSolution]:
    """Takes a new solver through the lambdas, and yields its fit at each."""
    if rank is not None and rank >= len(variances):
        raise ValueError(f"{option('rank')} must be below the number of variables, {len(variances)}, not {rank}")
    search = RankSearch(solver, variances, rank or 0)
    if after is not None:
        last_lam, last_solution = after
        solver.resume(last_lam, last_solution)
        search.remember(last_lam, last_solution.rank_penalty)
    for lam in lambdas:
        solver.move_to(lam)
        if rank_penalty is None:
            yield search.solve(lam, tol)
        else:
            yield solver.solve(rank_penalty, tol)


def solve_latent(
    s: np.ndarray,
    rarity: np.ndarray | None,
    lambdas: np.ndarray,
    *,
    rank_penalty: float | None,
    rank: int | None,
    tol: float,
    max_iter: int,
    team: _ext.Team,
    after: tuple[float, LatentSolution] | None = None,
) -> Iterator[LatentSolution]:
    """Yields the fit at each of the decreasing lambdas. Raises NoSolutionError at the first that has none.

    One of `rank_penalty` and `rank` is None. `rarity` multiplies each pair's lambda. `after` resumes a path: it is a
    larger lambda, and this problem's solution there.
    """
    solver = LatentSolver(s, rarity, max_iter, team)
    variances = s.diagonal().copy()
    return _solutions(solver, variances, lambdas.tolist(), rank_penalty=rank_penalty, rank=rank, tol=tol, after=after)


def allowed_rank(s: np.ndarray, rank_penalty: float, max_iter: int, team: _ext.Team) -> int:
    """The number of factors at this penalty, where there are no edges."""
    solver = LatentSolver(s, None, max_iter, team)
    solver.move_to(EDGELESS_LAMBDA * s.diagonal().max())
    return solver.solve(rank_penalty, ROUGH_TOL).loadings.shape[1]


def largest_remaining_covariance(
    s: np.ndarray,
    rarity: np.ndarray | None,
    *,
    rank_penalty: float | None,
    rank: int | None,
    tol: float,
    max_iter: int,
    team: _ext.Team,
) -> float:
    """The largest covariance, over its pair's rarity, that the factors alone leave: where the first edge enters."""
    solver = LatentSolver(s, rarity, max_iter, team)
    variances = s.diagonal().copy()
    lam = EDGELESS_LAMBDA * variances.max()
    next(_solutions(solver, variances, [lam], rank_penalty=rank_penalty, rank=rank, tol=tol))
    remaining = solver.slack
    return Screen(remaining.diagonal().copy(), remaining, None).largest_ratio(rarity, team)
