"""RIC: lambda at the level of the correlations that remain when the rows are rotated against each other."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hdglasso._base.arguments import Seed, check_integer, make_generator
from hdglasso._base.parallel import count_jobs, run_tasks
from hdglasso._data.centering import centered_rows
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import Grid
from hdglasso._paths.path import GraphPath
from hdglasso._selection.result import Selection

ENTRIES_PER_BLOCK = 2**22
NEARLY_FREE = 0.05  # of the median weight


def _largest_rotated_product(
    rows: np.ndarray, seen: np.ndarray | None, weights: np.ndarray | None, latent: Callable[..., np.ndarray], shift: int
) -> float:
    """The smallest lambda at which S, with one side's rows rotated, gives no edge."""
    step, largest = max(1, ENTRIES_PER_BLOCK // len(rows)), 0.0
    for first in range(0, len(rows), step):
        block = slice(first, first + step)
        products = np.roll(rows[block], -shift, axis=1) @ rows.T
        if seen is not None:  # rotation changes a pair's overlap, but its noise is that of the real one
            overlaps = (np.roll(seen[block], -shift, axis=1) @ seen.T) * (seen[block] @ seen.T)
            products *= rows.shape[1] / np.sqrt(np.maximum(overlaps, 1))
        products = latent(products)
        if weights is not None:
            products /= weights[block]
        np.fill_diagonal(products[:, first:], 0)
        largest = max(largest, products.max(), -products.min())
    return float(largest)


def ric_on(path: GraphPath, shifts: np.ndarray, n_jobs: int | None, progress: bool | None) -> Selection:
    problem, data = path.problem, path.problem.input.rows
    preparation, seen = problem.input.preparation, None
    transform = preparation.transform_of(data)
    rows = centered_rows(transform.values(), preparation.gives_correlations)
    if problem.sample.overlap is not None:
        seen = (~np.isnan(data.T)).astype(float)
        if preparation.gives_correlations:  # to the size that complete rows would have
            rows *= np.sqrt(seen.mean(axis=1, keepdims=True))
    rows /= np.reshape(transform.attenuation, (-1, 1))
    weights = problem.method.pair_weights(problem.sample)
    if weights is not None:  # an unpenalised pair is an edge at any lambda, and one nearly so must not set it for all
        usual = weights[np.isfinite(weights) & (weights > 0) & ~np.eye(len(weights), dtype=bool)]
        weights = np.where(weights > NEARLY_FREE * np.median(usual if usual.size else 1), weights, np.inf)
    work = partial(_largest_rotated_product, rows, seen, weights, transform.latent)
    scores = np.array(list(run_tasks(work, shifts.tolist(), count_jobs(n_jobs), "ric", progress)))
    scores *= (len(data) - 1) / len(data)  # huge scales by n - 1 and averages over n
    grid = Grid(scores.min(keepdims=True))
    (best,) = fit_path(problem.input, problem.method, grid, problem.n_threads, progress, problem.sample)
    return Selection(best, None, scores, "ric", path)


def select_by_ric(
    path: GraphPath, seed: Seed, n_jobs: int | None, progress: bool | None, *, n_rotations: int = 20
) -> Selection:
    n = path.problem.input.n_samples
    count = min(check_integer("n_rotations", n_rotations), n - 1)
    return ric_on(path, 1 + make_generator(seed).choice(n - 1, count, replace=False), n_jobs, progress)
