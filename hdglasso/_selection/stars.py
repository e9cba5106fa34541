"""StARS: the densest graph whose edges are stable under subsampling."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso._arguments import Seed, check_integer, check_number, make_generator
from hdglasso._errors import warn
from hdglasso._parallel import task_seeds
from hdglasso._path import GraphPath
from hdglasso._selection.refit import Refitter, data_of, in_path_order, refit_each
from hdglasso._selection.result import Selection, decreasing_order


def subsample_size(n: int, ratio: float | None, name: str = "subsample_ratio") -> int:
    if n < 3:
        raise ValueError(f"StARS needs at least 3 rows, but there are {n}")
    if ratio is None:
        ratio = 10 * math.sqrt(n) / n if n > 144 else 0.8
    size = math.floor(n * check_number(name, ratio, 0, 1, above=True))
    if not 2 <= size < n:
        raise ValueError(f"{name} = {ratio:g} gives subsamples of {size} of the {n} rows; StARS needs 2 to {n - 1}")
    return size


def _draw_rows(n: int, size: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).choice(n, size, replace=False)


def _graphs(_refitter: Refitter, path: GraphPath, _task: Any) -> list[sparse.csc_array]:
    return [estimate.adjacency for estimate in path]


def stars_on(
    path: GraphPath,
    tasks: Sequence[Any],
    rows_of: Callable[[Any], np.ndarray],
    threshold: float,
    n_jobs: int | None,
    progress: bool | None,
) -> Selection:
    p, order = path._problem.sample.p, decreasing_order(path)
    counts = [sparse.csc_array((p, p), dtype=np.int32)] * len(path)
    for graphs in refit_each(path, tasks, rows_of, _graphs, "stars", n_jobs, progress):
        counts = [count + graph for count, graph in zip(counts, graphs)]
    frequencies = [count / len(tasks) for count in counts]
    instability = np.full(len(path), np.nan)
    instability[: len(counts)] = [4 * (f.data * (1 - f.data)).sum() / max(p * (p - 1), 1) for f in frequencies]
    unstable = np.flatnonzero(instability >= threshold)
    chosen = max(unstable[0] - 1, 0) if unstable.size else len(counts) - 1
    if not unstable.size:
        warn(
            f"StARS stopped at the smallest lambda: the instability stays below {threshold:g} (at most "
            f"{np.nanmax(instability):.3g}), so the path is too short. Extend it to smaller lambdas."
        )
    elif chosen == 0:
        warn(
            f"StARS stopped at the largest lambda: the instability reaches {threshold:g} at once. "
            "Use larger lambdas, or a finer grid."
        )
    ranks = in_path_order(path, np.arange(len(path)))
    details = {"frequencies": [frequencies[r] if r < len(counts) else None for r in ranks], "threshold": threshold}
    index = int(order[chosen])
    return Selection(path[index], index, in_path_order(path, instability), "stars", path, details)


def select_by_stars(
    path: GraphPath,
    seed: Seed,
    n_jobs: int | None,
    progress: bool | None,
    *,
    threshold: float = 0.1,
    n_subsamples: int = 20,
    subsample_ratio: float | None = None,
) -> Selection:
    n = len(data_of(path, "stars"))
    rows_of = partial(_draw_rows, n, subsample_size(n, subsample_ratio))
    tasks = task_seeds(make_generator(seed), check_integer("n_subsamples", n_subsamples, 2))
    return stars_on(path, tasks, rows_of, check_number("threshold", threshold, 0, 1, above=True), n_jobs, progress)
