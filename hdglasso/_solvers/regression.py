"""Runs the regression kernel over all responses, with the correlations stored or only implied."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, column_of_entries, compress, expand
from hdglasso._base.progress import Progress
from hdglasso._base.resources import require_memory, serial_blas
from hdglasso._data.sample import LISTED_DEGREE, SampleCovariance

RESPONSES_PER_CALL = 512
RESIDUALS_PER_PASS = 1024
MOST_ADMITTED = 25  # for one response in one pass: where a factor drives thousands of genes, a few mend them all
STARTING_DEGREE = 10  # of a list of strong pairs that is too short to cover any regression, and only starts them


def solve_in_chunks(
    solve: Callable[[np.ndarray], list[_ext.Regressions]],
    p: int,
    n_lambdas: int,
    progress: Progress,
    chunk: int = RESPONSES_PER_CALL,
) -> Iterator[_ext.Regressions]:
    """Solve whole paths for some responses at a time, and join them lambda by lambda."""
    parts = []
    for first in range(0, p, chunk):
        progress.step, progress.slows_down = n_lambdas * min(chunk, p - first) / p, False
        parts.append(solve(np.arange(first, min(first + chunk, p), dtype=np.intc)))
        progress.advance(progress.step)
    for steps in zip(*parts):
        data, indices, starts = zip(*(step.coefficients for step in steps))
        indptr = np.cumsum(np.concatenate([[0], *map(np.diff, starts)]))
        outcomes = np.concatenate([step.outcomes for step in steps])
        yield _ext.Regressions((np.concatenate(data), np.concatenate(indices), indptr), outcomes)


def strongest_candidates(correlation: SampleCovariance, count: int) -> np.ndarray:
    """For each variable, the others with the largest |R|, strongest first; ties go to the lower index."""
    require_memory(16.0 * count * correlation.p, "the lists of candidates")
    lists = np.empty((correlation.p, count), np.intc)
    for first in range(0, correlation.p, 256):
        with serial_blas:
            weakness = -np.abs(correlation.some_rows(np.arange(first, min(first + 256, correlation.p))))
        for j, row in enumerate(weakness, first):
            row[j] = np.inf
            near = np.flatnonzero(row <= np.partition(row, count - 1)[count - 1])
            lists[j] = near[np.argsort(row[near], kind="stable")[:count]]
    return lists


@dataclass
class RegressionSolver:
    correlation: SampleCovariance
    square_root: bool
    tol: float
    max_iter: int
    weights: np.ndarray | None
    candidates: np.ndarray | None  # a row for each response
    team: _ext.Team
    may_store: bool = True  # an implied R, where that is quicker

    def _run(
        self, responses: np.ndarray, lambdas: np.ndarray, start: Compressed | None = None
    ) -> list[_ext.Regressions]:
        source, lists = self.correlation.source(self.weights), self.candidates
        candidates = (
            None if lists is None else (np.zeros(lists.size), lists.ravel(), np.arange(len(lists) + 1) * lists.shape[1])
        )
        return _ext.regression_paths(
            source, responses, lambdas, self.square_root, self.tol, self.max_iter, start, candidates, self.team
        )

    def solve(self, lambdas: np.ndarray, progress: Progress) -> Iterator[_ext.Regressions]:
        sample, done, start = self.correlation, 0, None
        if self.weights is not None:
            sample.stored(self.team)
        while sample.matrix is None and self.candidates is None and done < len(lambdas):
            # With this many strong pairs, most columns would need a pass over the data at every lambda.
            is_dense = sample.degree_above(0.6 * lambdas[done]) > max(400, 0.02 * sample.p)
            if is_dense and self.may_store and sample.can_store(1.5):
                sample.stored(self.team)
                break
            progress.slows_down = True
            if not done and sample.level_for_degree(LISTED_DEGREE) > lambdas[0]:
                sample.strong_pairs(sample.level_for_degree(STARTING_DEGREE), self.team)
            sample.screen_for(lambdas[-1], 0.5, self.team)
            yield (step := self._solve_without_matrix(lambdas[done : done + 1], start))
            start, done = step.coefficients, done + 1
            progress.advance()
        if done < len(lambdas):
            yield from solve_in_chunks(
                lambda some: self._run(some, lambdas[done:]), sample.p, len(lambdas) - done, progress
            )

    def _solve_without_matrix(self, lam: np.ndarray, start: Compressed | None) -> _ext.Regressions:
        """Solve against the strong pairs, then check by a pass over the data what they do not cover."""
        p = self.correlation.p
        assert self.correlation.rows is not None
        most = min(self.correlation.rows.shape[1], self.correlation.degree_above(lam[0]))
        require_memory(100.0 * p * most, f"a graph of up to {p * most:,.0f} coefficients")
        (first,) = self._run(np.arange(p, dtype=np.intc), lam, start)
        outcomes = first.outcomes
        unchecked = np.flatnonzero((outcomes["covered"] == 0) & (outcomes["status"] <= _ext.Status.EXHAUSTED))
        if not unchecked.size:
            return first
        coefficients = expand(first.coefficients)
        rough_rows = self.correlation.rows.astype(np.float32)
        for _ in range(self.max_iter):
            violators = self._find_violators(coefficients, unchecked, lam[0] * outcomes["spread"], rough_rows, outcomes)
            unchecked = np.unique(violators[1]).astype(np.intc)
            if not unchecked.size:
                break
            entries = coefficients.tocoo()
            places = np.concatenate([violators, [entries.row, entries.col]], axis=1)
            values = np.concatenate([np.zeros(violators.shape[1]), entries.data])
            widened = sparse.csc_array((values, tuple(places)), (p, p))  # violators enter as stored zeros
            ((again, outcomes[unchecked]),) = self._run(unchecked, lam, compress(widened[:, unchecked]))
            kept = ~np.isin(entries.col, unchecked)
            rows = np.concatenate([entries.row[kept], again[1]])
            columns = np.concatenate([entries.col[kept], unchecked[column_of_entries(again[2])]])
            coefficients = sparse.csc_array((np.concatenate([entries.data[kept], again[0]]), (rows, columns)), (p, p))
            unchecked = unchecked[outcomes["status"][unchecked] <= _ext.Status.EXHAUSTED]
        else:
            outcomes["residual"][unchecked] = np.inf
        return _ext.Regressions(compress(coefficients), outcomes)

    def _find_violators(
        self,
        coefficients: sparse.csc_array,
        responses: np.ndarray,
        levels: np.ndarray,
        rough_rows: np.ndarray,
        outcomes: np.ndarray,
    ) -> np.ndarray:
        """Predictors (first row) and responses (second) that violate; lesser violations go into `outcomes`."""
        rows = self.correlation.rows
        assert rows is not None
        found = [np.empty((2, 0), np.intc)]
        for first in range(0, len(responses), RESIDUALS_PER_PASS):
            some = responses[first : first + RESIDUALS_PER_PASS]
            residuals = rows[some] - coefficients[:, some].T @ rows
            most = (np.diff(coefficients.indptr)[some] + 1 + MOST_ADMITTED).astype(np.intc)  # beside its own
            products = _ext.large_products(residuals, rows, rough_rows, levels[some], most, self.team)
            gradients, predictors, indptr = products
            targets = some[column_of_entries(indptr)]
            if not len(targets):
                continue
            idle = (predictors != targets) & (coefficients[predictors, targets] == 0)
            excess = (np.abs(gradients) - levels[targets]) / outcomes["spread"][targets]
            violating = idle & (excess > self.tol)
            np.maximum.at(outcomes["residual"], targets[idle & ~violating], excess[idle & ~violating])
            found.append(np.array([predictors[violating], targets[violating]]))
        return np.concatenate(found, axis=1)
