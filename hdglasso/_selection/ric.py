"""RIC: lambda at the level of the correlations that remain when the rows are rotated against each other."""

from functools import partial

import numpy as np

from hdglasso._arguments import Seed, check_integer, make_generator
from hdglasso._parallel import count_jobs, run_tasks
from hdglasso._path import GraphPath
from hdglasso._preparation import centered_rows
from hdglasso._problem import Grid, fit_path
from hdglasso._selection.refit import data_of
from hdglasso._selection.result import Selection

ENTRIES_PER_BLOCK = 2**22


def _largest_rotated_product(rows: np.ndarray, shift: int) -> float:
    rotated, step, largest = np.roll(rows, -shift, axis=1), max(1, ENTRIES_PER_BLOCK // len(rows)), 0.0
    for first in range(0, len(rows), step):
        products = rotated[first : first + step] @ rows.T
        np.fill_diagonal(products[:, first:], 0)
        largest = max(largest, products.max(), -products.min())
    return float(largest)


def ric_on(path: GraphPath, shifts: np.ndarray, n_jobs: int | None, progress: bool | None) -> Selection:
    if path.method == "ising":
        raise ValueError('ric does not apply to Ising paths; use "ebic", "cv" or "stars"')
    problem, data = path._problem, data_of(path, "ric")
    preparation = problem.input.preparation
    rows = centered_rows(preparation.transformed(data), preparation.gives_correlations)
    work = partial(_largest_rotated_product, rows)
    scores = np.array(list(run_tasks(work, shifts.tolist(), count_jobs(n_jobs), "ric", progress)))
    scores *= (len(data) - 1) / len(data)  # huge scales by n - 1 and averages over n
    grid = Grid(scores.min(keepdims=True))
    (best,) = fit_path(problem.input, problem.method, grid, problem.n_threads, progress, problem.sample)
    return Selection(best, None, scores, "ric", path)


def select_by_ric(
    path: GraphPath, seed: Seed, n_jobs: int | None, progress: bool | None, *, n_rotations: int = 20
) -> Selection:
    n = len(data_of(path, "ric"))
    count = min(check_integer("n_rotations", n_rotations), n - 1)
    return ric_on(path, 1 + make_generator(seed).choice(n - 1, count, replace=False), n_jobs, progress)
