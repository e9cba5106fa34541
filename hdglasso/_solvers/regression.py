"""The lasso or square-root lasso of every variable on the others, along decreasing lambdas.

For response j and the correlations R, the coefficients b have b[j] = 0 and minimise

    variance(b) / 2 + lambda * sum(weight * |b|),    where variance(b) = 1 - 2 R[j] @ b + b @ R @ b.

The square-root lasso has sqrt(variance(b)) as its first term. The kernels are in cython_ext/regression/.

If R is stored, or each response has a list of candidates, the kernel solves whole paths for a chunk of responses at a
time. Otherwise R is only implied by the data, and the lambdas are taken one by one:

1. List the strongly correlated pairs, as a rule once for the whole path.
2. Solve every regression against that list. It is `covered` if no weaker pair could violate its conditions.
3. Check the others by a pass over the data, add the predictors that violate, and solve again until there are none.

Once the strong pairs are so many that storing R is quicker, it is stored for the rest of the path.

On either route, a regression's residual bounds the violation of all its conditions, wherever it started.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, column_of_entries, compress, expand
from hdglasso._base.parallel import run_tasks
from hdglasso._base.progress import Progress
from hdglasso._base.resources import require_memory, serial_blas
from hdglasso._data.listed_weights import ListedWeights, Weights, common_penalty
from hdglasso._data.screen import LISTED_DEGREE, Screen

T = TypeVar("T")

# Larger pieces of work save calls. Smaller ones save memory, and move the progress bar more often.
RESPONSES_PER_CALL = 512
RESPONSES_PER_THREAD = 32  # in a call, if an exact fit ends the path: regressions near one are slow, so look often
RESIDUALS_PER_PASS = 1024
ROWS_PER_RANKING = 256
MOST_JOB_TASKS = 64  # of responses; each lays out scratch for all the variables

# Allowances for `require_memory`.
BYTES_PER_CANDIDATE = 16.0  # the lists, and their form for the kernel
BYTES_PER_COEFFICIENT = 100.0  # with the copies that are made while violators are added

# Where R is only implied. A longer list of pairs takes more memory, and leaves fewer regressions to check.
LISTED_SHARE = 0.5  # of the smallest lambda; weaker pairs are not listed
STARTING_DEGREE = 10  # of a list of strong pairs that is too short to cover any regression, and only starts them
MOST_ADMITTED = 25  # for one response in one pass: where a factor drives thousands of genes, a few mend them all

# When to store an implied R, which trades p^2 of memory against a pass over the data at every lambda.
STRONG_SHARE = 0.6  # of lambda; a pair above it counts as strong
DENSE_DEGREE = 400  # R is stored if a variable has more strong pairs than this on average,
DENSE_SHARE = 0.02  # and more than this share of p,
STORED_COPIES = 1.5  # and there is room for so many p x p matrices


def consecutive_columns(matrix: Compressed, columns: np.ndarray) -> Compressed:
    """These columns of the matrix, which must be consecutive and rising. The entries are shared, not copied."""
    data, indices, indptr = matrix
    starts = indptr[columns[0] : columns[-1] + 2]
    entries = slice(starts[0], starts[-1])
    return data[entries], indices[entries], starts - starts[0]


def _side_by_side(chunks: tuple[_ext.Regressions, ...]) -> _ext.Regressions:
    """The regressions of all responses at one lambda, from those of consecutive chunks of them."""
    if len(chunks) == 1:
        return chunks[0]
    data, indices, starts = zip(*(chunk.coefficients for chunk in chunks))
    indptr = np.cumsum(np.concatenate([[0], *map(np.diff, starts)]))
    outcomes = np.concatenate([chunk.outcomes for chunk in chunks])
    return _ext.Regressions((np.concatenate(data), np.concatenate(indices), indptr), outcomes)


def _count_before_exact_fit(path: list[_ext.Regressions]) -> int:
    """How many lambdas come before the first at which a response is fitted exactly."""
    is_exact = [(step.outcomes["status"] == _ext.Status.VANISHED).any() for step in path]
    return is_exact.index(True) if any(is_exact) else len(path)


def strongest_candidates(correlation: Screen, count: int) -> np.ndarray:
    """For each variable, the others with the largest |R|, strongest first; ties go to the lower index."""
    p = correlation.p
    require_memory(BYTES_PER_CANDIDATE * count * p, "the lists of candidates")
    lists = np.empty((p, count), np.intc)
    for first in range(0, p, ROWS_PER_RANKING):
        variables = np.arange(first, min(first + ROWS_PER_RANKING, p))
        with serial_blas:
            weakness = -np.abs(correlation.some_rows(variables))
        for j, row in enumerate(weakness, first):
            row[j] = np.inf
            cutoff = np.partition(row, count - 1)[count - 1]
            near = np.flatnonzero(row <= cutoff)  # with all that tie at the cutoff
            lists[j] = near[np.argsort(row[near], kind="stable")[:count]]
    return lists


def _has_coefficients(outcomes: np.ndarray) -> np.ndarray:
    """Which regressions ended with coefficients worth checking, whether or not they converged."""
    return outcomes["status"] <= _ext.Status.EXHAUSTED


def _with_stored_zeros(entries: sparse.coo_array, places: np.ndarray) -> sparse.csc_array:
    """The same matrix with a zero stored at each place. `places` has the rows first, and then the columns."""
    rows, columns = np.concatenate([places, [entries.row, entries.col]], axis=1)
    values = np.concatenate([np.zeros(places.shape[1]), entries.data])
    return sparse.csc_array((values, (rows, columns)), entries.shape)


def _with_columns(entries: sparse.coo_array, replaced: np.ndarray, replacement: Compressed) -> sparse.csc_array:
    """The same matrix, but that the columns `replaced` are those of `replacement`."""
    new_values, new_rows, indptr = replacement
    kept = ~np.isin(entries.col, replaced)
    rows = np.concatenate([entries.row[kept], new_rows])
    columns = np.concatenate([entries.col[kept], replaced[column_of_entries(indptr)]])
    values = np.concatenate([entries.data[kept], new_values])
    return sparse.csc_array((values, (rows, columns)), entries.shape)


@dataclass
class RegressionSolver:
    """The regressions of every variable on the others, for one correlation matrix."""

    correlation: Screen
    square_root: bool
    tol: float
    max_iter: int
    weights: Weights | None  # of the penalty, a column for each response
    candidates: np.ndarray | None  # the only predictors allowed, a row for each response
    team: _ext.Team
    may_store: bool = True  # an implied R, where that is quicker
    ends_at_exact_fit: bool = False  # where the caller has no use for that lambda or for any below it
    weights_by_row: np.ndarray | None = None  # as the kernel takes them with a stored R

    def solve(
        self, lambdas: np.ndarray, progress: Progress, after: Compressed | None = None
    ) -> Iterator[_ext.Regressions]:
        """Yields all regressions at each of the decreasing lambdas.

        `after` resumes a path: it is this problem's coefficients at a larger lambda, with a column for each response.
        With `ends_at_exact_fit`, the first lambda with an exact fit may be the last, and may lack later responses.
        """
        if isinstance(self.weights, np.ndarray):  # the kernel takes a matrix of weights only with a stored R
            self.correlation.stored(self.team)
        done = 0
        start = after
        while done < len(lambdas) and self._stays_implied(lambdas[done]):
            progress.slows_down = True
            if done == 0:
                self._list_strong_pairs(lambdas)
            step = self._solve_without_matrix(lambdas[done : done + 1], start)
            yield step
            start = step.coefficients
            done += 1
            progress.advance()
        if done < len(lambdas):  # if R has only now been stored, the rest is solved as if it always had been
            yield from self._solve_whole_paths(lambdas[done:], progress, after)

    def _level(self, lam: float) -> float:
        """The penalty of the pairs that have no weight of their own."""
        return common_penalty(lam, self.weights)

    def _map(self, work: Callable[["RegressionSolver", Any], T], tasks: Sequence[Any]) -> Iterator[T]:
        """Calls a method on each task: here, or in the team's jobs if it has any."""
        if not self.team.n_jobs:
            return (work(self, task) for task in tasks)
        fields = {name: value for name, value in vars(self).items() if name != "team"}
        return run_tasks(partial(_on_one_thread, fields, work), tasks, self.team.n_jobs, "regressions", False)

    def _run(
        self, responses: np.ndarray, lambdas: np.ndarray, start: Compressed | None = None
    ) -> list[_ext.Regressions]:
        """The paths of these responses. `start` has a column for each."""
        count = min(MOST_JOB_TASKS, len(responses)) if self.team.n_jobs else 1
        tasks = [
            (responses[some], lambdas, None if start is None else consecutive_columns(start, some))
            for some in np.array_split(np.arange(len(responses)), count)
        ]
        return [_side_by_side(chunks) for chunks in zip(*self._map(RegressionSolver._call_kernel, tasks))]

    def _call_kernel(self, task: tuple[np.ndarray, np.ndarray, Compressed | None]) -> list[_ext.Regressions]:
        responses, lambdas, start = task
        source = self.correlation.source(self.weights if self.correlation.matrix is None else self.weights_by_row)
        candidates = None
        if self.candidates is not None:
            p, count = self.candidates.shape
            candidates = np.zeros(p * count), self.candidates.ravel(), np.arange(p + 1) * count
        return _ext.regression_paths(
            source, responses, lambdas, self.square_root, self.tol, self.max_iter, start, candidates, self.team
        )

    def _chunk_starts(self) -> Sequence[int]:
        """Where to cut the responses into chunks, which are solved one after another."""
        p = self.correlation.p
        if not self.team.n_jobs:
            size = RESPONSES_PER_THREAD * self.team.threads if self.ends_at_exact_fit else RESPONSES_PER_CALL
            return range(size, p, size)
        if not self.ends_at_exact_fit:
            return []
        # A small first chunk finds an exact fit early. Each sends the problem to the jobs again, so they double.
        starts = []
        start = MOST_JOB_TASKS
        while start < p:
            starts.append(start)
            start *= 2
        return starts

    def _solve_whole_paths(
        self, lambdas: np.ndarray, progress: Progress, start: Compressed | None
    ) -> Iterator[_ext.Regressions]:
        """The route for a stored R, or for lists of candidates: whole paths, for a chunk of responses at a time."""
        p = self.correlation.p
        if self.weights is not None and self.correlation.matrix is not None:
            self.weights_by_row = np.ascontiguousarray(np.asarray(self.weights).T)

        paths = []
        n_wanted = len(lambdas)
        for responses in np.split(np.arange(p, dtype=np.intc), self._chunk_starts()):
            progress.step = len(lambdas) * len(responses) / p
            progress.slows_down = False
            own_start = None if start is None else consecutive_columns(start, responses)
            paths.append(self._run(responses, lambdas[:n_wanted], own_start))
            progress.advance(progress.step)
            if self.ends_at_exact_fit:
                n_wanted = _count_before_exact_fit(paths[-1])
            if n_wanted == 0:
                break
        for step in range(min(n_wanted + 1, len(lambdas))):
            yield _side_by_side(tuple(path[step] for path in paths if step < len(path)))

    def _stays_implied(self, lam: float) -> bool:
        """Whether to solve this lambda from the strong pairs. Stores R instead if that is quicker from here on."""
        screen = self.correlation
        if screen.matrix is not None or self.candidates is not None:
            return False
        is_dense = screen.degree_above(STRONG_SHARE * self._level(lam)) > max(DENSE_DEGREE, DENSE_SHARE * screen.p)
        if is_dense and self.may_store and screen.can_store(STORED_COPIES):
            screen.stored(self.team)
            return False
        return True

    def _list_strong_pairs(self, lambdas: np.ndarray) -> None:
        """Makes the list of pairs for a path: a short one if the usual length could not cover even its first lambda."""
        screen = self.correlation
        if self._level(lambdas[-1]) == np.inf:  # only listed pairs can be edges
            return
        if screen.level_for_degree(LISTED_DEGREE) > self._level(lambdas[0]):
            screen.strong_pairs(screen.level_for_degree(STARTING_DEGREE), self.team)
        screen.screen_for(self._level(lambdas[-1]), LISTED_SHARE, self.team)

    def _solve_without_matrix(self, lam: np.ndarray, start: Compressed | None) -> _ext.Regressions:
        """Solves the one lambda in `lam` against the strong pairs, and checks on the data what they do not cover."""
        p = self.correlation.p
        rows = self.correlation.rows
        assert rows is not None
        most = p * min(rows.shape[1], self.correlation.degree_above(self._level(lam[0])))
        require_memory(BYTES_PER_COEFFICIENT * most, f"a graph of up to {most:,.0f} coefficients")

        (first,) = self._run(np.arange(p, dtype=np.intc), lam, start)
        outcomes = first.outcomes
        unchecked = np.flatnonzero((outcomes["covered"] == 0) & _has_coefficients(outcomes))
        if not unchecked.size:
            return first

        coefficients = expand(first.coefficients)
        rough_rows = rows.astype(np.float32)
        for _ in range(self.max_iter):
            levels = self._level(lam[0]) * outcomes["spread"]
            violators = self._find_violators(coefficients, unchecked, levels, rough_rows, outcomes)
            unchecked = np.unique(violators[1]).astype(np.intc)
            if not unchecked.size:
                break
            entries = coefficients.tocoo()
            widened = _with_stored_zeros(entries, violators)  # a stored zero starts in the kernel's active set
            (again,) = self._run(unchecked, lam, compress(widened[:, unchecked]))
            outcomes[unchecked] = again.outcomes
            coefficients = _with_columns(entries, unchecked, again.coefficients)
            unchecked = unchecked[_has_coefficients(again.outcomes)]
        else:  # out of rounds, so nothing is known of those solved last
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
        """The zero coefficients of these responses whose gradients exceed their `levels` by more than tol.

        Returns their predictors in one row and their responses in a second. A lesser excess raises the residual in
        `outcomes`.
        """
        found = [np.empty((2, 0), np.intc)]
        # The response, its present predictors and its listed ones may have large products too, so leave room for them.
        n_known = 1 + np.diff(coefficients.indptr)
        if isinstance(self.weights, ListedWeights):
            n_known = n_known + np.diff(self.weights.listed[2])
        passes = np.split(responses, range(RESIDUALS_PER_PASS, len(responses), RESIDUALS_PER_PASS))
        tasks = [(some, coefficients[:, some], levels[some], n_known[some], rough_rows) for some in passes]
        for some, products in zip(passes, self._map(RegressionSolver._large_gradients, tasks), strict=True):
            gradients, predictors, indptr = products
            targets = some[column_of_entries(indptr)]
            if not len(targets):
                continue
            idle = (predictors != targets) & (coefficients[predictors, targets] == 0)
            if isinstance(self.weights, ListedWeights):  # the kernel has checked those
                idle &= ~self.weights.is_listed(predictors, targets)
            excess = (np.abs(gradients) - levels[targets]) / outcomes["spread"][targets]
            violating = idle & (excess > self.tol)
            tolerated = idle & ~violating
            np.maximum.at(outcomes["residual"], targets[tolerated], excess[tolerated])
            found.append(np.array([predictors[violating], targets[violating]]))
        return np.concatenate(found, axis=1)

    def _large_gradients(self, task: tuple[Any, ...]) -> Compressed:
        """The largest products of some responses' residuals with all the variables."""
        responses, coefficients, levels, n_known, rough_rows = task
        rows = self.correlation.rows
        assert rows is not None
        residuals = rows[responses] - coefficients.T @ rows
        most = (n_known + MOST_ADMITTED).astype(np.intc)
        return _ext.large_products(residuals, rows, rough_rows, levels, most, self.team)


def _on_one_thread(fields: dict[str, Any], work: Callable[[RegressionSolver, Any], T], task: Any) -> T:
    return work(RegressionSolver(**fields, team=_ext.Team()), task)
