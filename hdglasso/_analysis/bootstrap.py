"""How much the chosen graph changes when the rows are resampled."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from hdglasso._base.arguments import Seed, check_integer, check_number, make_generator
from hdglasso._base.errors import warn
from hdglasso._base.parallel import task_seeds
from hdglasso._data.input import Input
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.path import GraphPath
from hdglasso._selection.choose import check_path, choose, refitted, select
from hdglasso._selection.cross_validation import N_FOLDS, make_folds
from hdglasso._selection.refit import refit_each

if TYPE_CHECKING:
    import pandas as pd

EDGES_PER_BLOCK = 4096


def _draw_rows(n: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(n, size=n)


def _edge_codes(estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
    """Each edge as the number row * p + column, and its weight."""
    entries = estimate.weights.tocoo()
    upper = entries.row < entries.col
    return entries.row[upper].astype(np.int64) * estimate.n_variables + entries.col[upper], entries.data[upper]


def _reselect(
    criterion: str, options: dict[str, Any], whole: Input, path: GraphPath, seed: int
) -> tuple[tuple[np.ndarray, np.ndarray], bool]:
    """The chosen edges, and whether they lie at an end of the path."""
    if criterion == "cv":  # each copy of a row goes where the row went, so that none is on both sides
        rows = _draw_rows(whole.n_samples, seed)
        folds = ([np.flatnonzero(np.isin(rows, part)) for part in fold] for fold in options["cv"])
        options = options | {"cv": [(train, test) for train, test in folds if len(train) > 1 and len(test)]}
    settings = {name: value for name, value in options.items() if name != "refit"}
    selection = choose(path, criterion, seed + 1, 1, False, settings)
    return _edge_codes((refitted(selection) if options.get("refit") else selection).best), selection._at_end is not None


def bootstrap_edges(
    path: GraphPath,
    criterion: str = "ebic",
    *,
    n_resamples: int = 1000,
    level: float = 0.95,
    seed: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Refit the path and choose again on rows drawn with replacement.

    Parameters
    ----------
    path : GraphPath
        Fitted to data. Every resample redoes its preprocessing, and continues its lambdas as `select` does.
    criterion : str
        As in `select`, which also gets any further options.
    n_resamples : int
        How many resamples to draw.
    level : float
        The coverage of the percentile intervals. Penalised weights are biased towards zero, so the
        intervals show sampling variability and are no test of whether an edge exists.
    seed, n_jobs, progress
        As in `select`.

    Returns
    -------
    DataFrame
        A row for each edge that was ever chosen, most frequent first: ``source``, ``target``, its
        ``weight`` on the full data, its ``frequency``, and the ``mean``, ``lower`` and ``upper`` of its
        weight over the resamples, counting zero where it is absent.

    See Also
    --------
    hdglasso.plots.plot_edge_intervals : Draws the result.

    References
    ----------
    Epskamp, Borsboom and Fried (2018). Estimating psychological networks and their accuracy: a tutorial paper.
    Behavior Research Methods 50.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> edges = hg.bootstrap_edges(hg.glasso_path(data), n_resamples=50, seed=0)
    >>> edges["frequency"].head(5).tolist()
    [1.0, 1.0, 1.0, 1.0, 1.0]
    """
    import pandas as pd

    check_path(path)
    if path.problem.input.data is None:
        raise ValueError("bootstrap_edges needs the samples, but this path was fitted to a covariance matrix")
    n, p = path.problem.input.data.shape
    tail = (1 - check_number("level", level, 0, 1, above=True)) / 2
    rng = make_generator(seed)
    tasks = task_seeds(rng, check_integer("n_resamples", n_resamples))
    if criterion == "cv":
        options["cv"] = make_folds(options.get("cv", N_FOLDS), path, options.pop("groups", None), rng)
    chosen = select(path, criterion, seed=rng, n_jobs=n_jobs, progress=progress, **options)
    searched, reselect = path if options.get("own_grids") else chosen.path, partial(_reselect, criterion, options)
    draws, at_end = zip(
        *refit_each(
            searched.problem, searched.lambdas, tasks, partial(_draw_rows, n), reselect, "bootstrap", n_jobs, progress
        )
    )
    fits = [_edge_codes(chosen.best), *draws]
    if chosen._at_end is None and np.mean(at_end) > tail:
        warn(f"{criterion} chose an end of the path in {sum(at_end)} resamples, so the intervals may be too narrow")

    codes, edge = np.unique(np.concatenate([codes for codes, _ in fits]), return_inverse=True)
    fit = np.repeat(np.arange(len(fits)), [len(codes) for codes, _ in fits])
    table = sparse.csr_array((np.concatenate([weights for _, weights in fits]), (edge, fit)), (len(codes), len(fits)))
    resampled = table[:, 1:]
    limits = np.empty((2, len(codes)))
    for first in range(0, len(codes), EDGES_PER_BLOCK):
        block = slice(first, first + EDGES_PER_BLOCK)
        limits[:, block] = np.quantile(resampled[block].toarray(), [tail, 1 - tail], axis=1)
    names = pd.Index(path.labels, tupleize_cols=False)
    frame = pd.DataFrame(
        {
            "source": names[codes // p],
            "target": names[codes % p],
            "weight": table[:, :1].toarray().ravel(),
            "frequency": np.diff(resampled.indptr) / len(tasks),
            "mean": resampled.sum(axis=1) / len(tasks),
            "lower": limits[0],
            "upper": limits[1],
        }
    )
    return frame.iloc[np.lexsort((-frame["mean"].abs(), -frame["frequency"]))].reset_index(drop=True)
