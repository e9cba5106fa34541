"""Many small graphical lassos at once, as in sliding windows, model searches and EM steps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import MAX_ITER, TOL, check_flag, check_integer, check_lambdas, check_stopping
from hdglasso._base.errors import MemoryLimitError, NoSolutionError
from hdglasso._base.progress import Progress
from hdglasso._base.resources import require_memory, working_team
from hdglasso._data.input import CovarianceInput
from hdglasso._data.penalties import check_weights
from hdglasso._models.glasso import GlassoMethod
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import Grid
from hdglasso._paths.kinds import PrecisionEstimate
from hdglasso._paths.path import GraphPath
from hdglasso._paths.problem import Problem
from hdglasso._solvers import routes
from hdglasso._solvers.plain import plain_batch, plain_square

LEAST_WORK_FOR_THREADS = 20_000  # entries of S, times their lambdas; with fewer, a thread would start too late


@dataclass
class _Problems:
    """Private copies of the caller's. A matrix is checked in Python only if the kernel has declined it."""

    covs: list[Any]
    weights: list[Any]
    lambdas: list[np.ndarray]
    n_samples: int | None
    method: GlassoMethod
    n_threads: int | None
    checked: dict[int, CovarianceInput]

    def check(self, i: int) -> None:
        """Raise what `glasso_path` would, or else replace the matrices by checked ones."""
        given = self.checked[i] = CovarianceInput.of(self.covs[i], f"covs[{i}]", self.n_samples, self.n_threads)
        self.covs[i] = given.cov
        if self.weights[i] is not None:
            self.weights[i] = check_weights(self.weights[i], f"the weights of covs[{i}]", given)

    def input(self, i: int) -> CovarianceInput:
        if i in self.checked:
            return self.checked[i]
        return CovarianceInput(cov=_symmetric(self.covs[i]), n_samples=self.n_samples, labels=None)

    def method_of(self, i: int) -> GlassoMethod:
        weights = self.weights[i]
        return self.method if weights is None else replace(self.method, weights=_symmetric(weights))


def _symmetric(matrix: np.ndarray) -> np.ndarray:
    return np.where(matrix == matrix.T, matrix, matrix / 2 + matrix.T / 2)


class GraphBatch(Sequence[GraphPath]):
    """The result of `glasso_batch`. Item i is the `GraphPath` of problem i, made when it is first asked for."""

    def __init__(self, problems: _Problems, solved: _ext.PlainBatch, paths: dict[int, GraphPath]) -> None:
        self._problems = problems
        self._solved = solved
        self._paths = paths

    def __len__(self) -> int:
        return len(self._problems.covs)

    def __repr__(self) -> str:
        return f"GraphBatch({len(self):,} paths)"

    def __reduce__(self) -> Any:
        return list, (list(self),)  # the kernel's memory cannot travel

    @overload
    def __getitem__(self, index: int) -> GraphPath: ...

    @overload
    def __getitem__(self, index: slice) -> list[GraphPath]: ...

    def __getitem__(self, index: int | slice) -> GraphPath | list[GraphPath]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        i = range(len(self))[index]
        if i not in self._paths:
            self._paths[i] = self._path(i)
        return self._paths[i]

    def _path(self, i: int) -> GraphPath:
        problems = self._problems
        given = problems.input(i)
        method = problems.method_of(i)
        sample = given.as_sample()
        lambdas = problems.lambdas[i]
        estimates: list[Any] = [None] * len(lambdas)
        for rank, position in enumerate(np.argsort(-lambdas, kind="stable").tolist()):
            matrix, residual, sweeps, route = self._solved.fit(i, rank)
            estimates[position] = PrecisionEstimate(
                matrix=matrix,
                lam=float(lambdas[position]),
                residual=residual,
                tol=method.tol,
                n_iter=sweeps,
                route=route,
                variable_info=sample.variables,
            )
        method.hand_over(estimates, sample)
        problem = Problem(input=given, sample=sample, method=method, grid=Grid(lambdas), n_threads=problems.n_threads)
        return GraphPath(estimates, problem)


def _is_one_matrix(values: Any) -> bool:
    if hasattr(values, "shape"):
        return len(values.shape) == 2
    return len(values) > 0 and values[0] is not None and np.ndim(values[0]) == 1


def _copies(matrices: Any, name: str) -> list[Any]:
    """Arrays of float64 are copied, each only once. Any other kind of table is copied later, when it is checked."""
    if isinstance(matrices, np.ndarray) and matrices.dtype == np.float64 and not np.ma.isMaskedArray(matrices):
        require_memory(matrices.nbytes, f"a copy of {name}")
        return list(np.array(matrices, order="C"))
    matrices = list(matrices)
    arrays = {id(each): each for each in matrices if type(each) is np.ndarray and each.dtype == np.float64}
    # Into one block, whose large pages are far quicker to get than many small ones.
    ends = np.cumsum([0, *(each.size for each in arrays.values())]).tolist()
    require_memory(8.0 * ends[-1], f"a copy of {name}")
    block = np.concatenate([np.empty(0), *(each.ravel() for each in arrays.values())])
    copies = {key: block[first:end].reshape(arrays[key].shape) for key, first, end in zip(arrays, ends, ends[1:])}
    return [copies.get(id(each), each) for each in matrices]


def _weights_of_each(weights: Any, count: int) -> list[Any]:
    if weights is None:
        return [None] * count
    if not hasattr(weights, "__len__") or getattr(weights, "ndim", 1) == 0:
        raise ValueError(f"weights must be a matrix, or one for each problem, not {weights!r}")
    if _is_one_matrix(weights):
        return _copies([weights], "weights") * count
    if len(weights) != count:
        raise ValueError(f"weights has {len(weights):,} matrices, but covs has {count:,}")
    return _copies(weights, "weights")


def _lambdas_of_each(lambdas: Any, count: int) -> list[np.ndarray]:
    is_nested = isinstance(lambdas, list | tuple) and any(np.ndim(each) for each in lambdas[:1])
    if not is_nested and not (isinstance(lambdas, np.ndarray) and lambdas.ndim == 2):
        return [check_lambdas("lambdas", lambdas)] * count
    if len(lambdas) != count:
        raise ValueError(f"lambdas has {len(lambdas):,} rows, but covs has {count:,} matrices")
    return [check_lambdas(f"lambdas[{i}]", each) for i, each in enumerate(lambdas)]


def _for_kernel(problems: _Problems, team: _ext.Team) -> _ext.PlainBatch:
    """Of those that are small arrays."""
    covs = [plain_square(each, routes.LARGEST_PLAIN_IN_BATCH) for each in problems.covs]
    weights = [plain_square(each, routes.LARGEST_PLAIN_IN_BATCH) for each in problems.weights]
    for i, (cov, own, given) in enumerate(zip(covs, weights, problems.weights)):
        if given is not None and (own is None or cov is None or len(own) != len(cov)):
            covs[i] = None
    decreasing = {id(each): each for each in problems.lambdas}
    decreasing = {key: -np.sort(-each) for key, each in decreasing.items()}
    lambdas = [decreasing[id(each)] for each in problems.lambdas]
    return plain_batch(covs, weights, lambdas, problems.method.penalize_diagonal, team)


@contextmanager
def _naming_problem(i: int) -> Iterator[None]:
    try:
        yield
    except (NoSolutionError, MemoryLimitError) as error:
        error.args = (f"in covs[{i}], {error}",)
        raise


def glasso_batch(
    covs: Any,
    lambdas: Any,
    *,
    weights: Any = None,
    n_samples: int | None = None,
    penalize_diagonal: bool = True,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> GraphBatch:
    """Fit the graphical lasso to many covariance matrices, far more quickly than in a loop if they are small.

    Each problem has the solutions and the certificate that ``glasso_path(cov=...)`` gives it.

    Parameters
    ----------
    covs : array of shape (m, p, p), or sequence of matrices
        They may differ in size.
    lambdas : float, sequence of float, or m such sequences
        The penalties of every problem, or of each.
    weights : matrix, or m matrices, optional
        Multipliers of the penalty, for every problem or for each. Infinity forces a zero.
    n_samples : int, optional
        The sample size behind each matrix, which `select` needs.
    penalize_diagonal, tol, max_iter, n_threads, progress
        As in `glasso_path`.

    Returns
    -------
    GraphBatch
        A sequence, whose item i is the `GraphPath` of ``covs[i]``.

    Raises
    ------
    NoSolutionError, MemoryLimitError
        As in `glasso_path`, with the number of the problem.

    References
    ----------
    Friedman, Hastie and Tibshirani (2008). Sparse inverse covariance estimation with the graphical lasso.
    Biostatistics 9.

    Examples
    --------
    >>> import numpy as np
    >>> import hdglasso as hg
    >>> data = hg.simulate(700, 6, "band", seed=0).data
    >>> windows = [np.corrcoef(data[first : first + 500].T) for first in (0, 100, 200)]
    >>> [path[0].n_edges for path in hg.glasso_batch(windows, 0.3)]
    [5, 5, 5]
    """
    if not hasattr(covs, "__len__"):
        covs = list(covs)
    if not len(covs) or _is_one_matrix(covs):
        raise ValueError("covs must hold at least one matrix; for a single one, use glasso_path(cov=...)")
    tol, max_iter = check_stopping(tol, max_iter)
    method = GlassoMethod(
        penalize_diagonal=check_flag("penalize_diagonal", penalize_diagonal), tol=tol, max_iter=max_iter
    )
    problems = _Problems(
        covs=_copies(covs, "covs"),
        weights=_weights_of_each(weights, len(covs)),
        lambdas=_lambdas_of_each(lambdas, len(covs)),
        n_samples=None if n_samples is None else check_integer("n_samples", n_samples, 2),
        method=method,
        n_threads=n_threads,
        checked={},
    )
    work = sum(getattr(cov, "size", 0) * len(own) for cov, own in zip(problems.covs, problems.lambdas))
    with working_team(n_threads, 0, small=work < LEAST_WORK_FOR_THREADS) as team:
        batch = _for_kernel(problems, team)
        if (declined := np.flatnonzero(~batch.are_plain())).size:
            for i in declined.tolist():
                problems.check(i)
            batch = _for_kernel(problems, team)
        with Progress(1, "glasso", progress) as bar:
            team.watcher = bar.within_step
            is_solved = batch.solve(tol, min(max_iter, routes.MOST_PLAIN_SWEEPS))
    paths = {}
    for i in np.flatnonzero(~is_solved).tolist():
        with _naming_problem(i):
            paths[i] = fit_path(
                problems.input(i), problems.method_of(i), Grid(problems.lambdas[i]), n_threads, progress
            )
    return GraphBatch(problems, batch, paths)
