"""Tests of every partial correlation, with the false discovery rate controlled and no lambda to choose."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr, ndtri

from hdglasso._base.arguments import check_choice, check_number
from hdglasso._base.errors import naming_group
from hdglasso._base.parallel import count_jobs, run_tasks
from hdglasso._base.resources import require_memory
from hdglasso._data.intake import rows_of_data
from hdglasso._data.preparation import Preparation
from hdglasso._data.row_labels import numbered_groups
from hdglasso._data.stated import Stated, require_alike_within
from hdglasso._data.tails import as_gaussian
from hdglasso._study.partial import Partials, partial_correlations

if TYPE_CHECKING:
    import pandas as pd

FEWEST_ROWS = 10
ENTRIES_PER_BLOCK = 2**21
FIRST_GUESS = 200  # discoveries for each variable; the search goes further if half of them are found
LARGEST = 1 - 1e-15  # rounding can take a correlation to 1
Found = tuple[np.ndarray, np.ndarray, np.ndarray]  # heads, tails, and each group's partial correlations


def _fisher(correlations: np.ndarray) -> np.ndarray:
    return np.arctanh(np.clip(correlations, -LARGEST, LARGEST))


def _scores(groups: Sequence[Partials], values: Any) -> np.ndarray:
    """Each estimate, or each difference, over the standard error that independent Gaussian rows would give it."""
    fisher = list(map(_fisher, values))
    error = np.linalg.norm([group.error for group in groups])
    return (fisher[0] if len(groups) == 1 else fisher[1] - fisher[0]) / error


def _widening(groups: Sequence[Partials], heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """What serial correlation and a shared heavy tail multiply that standard error by, for each pair."""
    variances = sum(group.error**2 * group.dependence.inflation(heads, tails) for group in groups)
    return np.sqrt(variances / sum(group.error**2 for group in groups))


def _beyond(groups: Sequence[Partials], z: float, rows: slice) -> Found:
    """The pairs of these variables with later ones whose score is at least z in size."""
    blocks = [group.block(rows) for group in groups]
    if len(groups) == 1:  # one tanh, in place of an arctanh for every pair
        passing = np.abs(blocks[0]) >= np.tanh(z * groups[0].error)
    else:
        passing = np.abs(_scores(groups, blocks)) >= z
    down, across = np.divmod(np.flatnonzero(passing), passing.shape[1])
    is_upper = down < across
    down = down[is_upper]
    across = across[is_upper]
    heads = down + rows.start
    tails = across + rows.start
    values = np.array([block[down, across] for block in blocks])
    widening = _widening(groups, heads, tails)
    still_passes = (widening == 1) | (np.abs(_scores(groups, values)) >= z * widening)
    return heads[still_passes], tails[still_passes], values[:, still_passes]


def _discover(groups: Sequence[Partials], p: int, fdr: float, n_jobs: int | None, progress: Any) -> tuple[Found, Any]:
    """Benjamini and Hochberg's discoveries, and their p and q. Only pairs that could be among them are kept."""
    count = p * (p - 1) // 2
    step = max(1, ENTRIES_PER_BLOCK // p)
    most = FIRST_GUESS * p
    blocks = [slice(first, min(first + step, p)) for first in range(0, p, step)]
    while True:
        level = fdr * min(1, most / max(count, 1))
        require_memory(120.0 * min(most, count), "the list of discoveries")
        work = partial(_beyond, groups, -ndtri(level / 2))
        parts = zip(*run_tasks(work, blocks, count_jobs(n_jobs), "edge tests", progress))
        heads, tails, values = (np.concatenate(some, axis=-1) for some in parts)
        skews = np.max([group.heaviness[heads] * group.heaviness[tails] for group in groups], axis=0)
        sizes = np.abs(_scores(groups, values)) / _widening(groups, heads, tails)
        p_values = 2 * ndtr(-as_gaussian(sizes, skews))
        if most >= count or np.count_nonzero(p_values <= level) < most / 2:
            break
        most *= 4
    order = np.argsort(p_values, kind="stable")[: np.count_nonzero(p_values <= level)]
    q = np.minimum.accumulate((p_values[order] * count / (1 + np.arange(len(order))))[::-1])[::-1]
    order = order[q <= fdr]
    return (heads[order], tails[order], values[:, order].clip(-1, 1)), {"p": p_values[order], "q": q[q <= fdr]}


def _intervals(groups: Sequence[Partials], found: Found, level: float) -> dict[str, np.ndarray]:
    """For a difference, the two groups' reaches are added in squares, as Zou does."""
    heads, tails, values = found
    errors = np.array([group.error * np.sqrt(group.dependence.inflation(heads, tails)) for group in groups])
    reach = ndtri((1 + level) / 2) * errors
    low, high = (np.tanh(_fisher(values) + each) for each in (-reach, reach))
    down = values - low
    up = high - values
    if len(groups) == 1:
        return {"weight": values[0], "lower": values[0] - down[0], "upper": values[0] + up[0]}
    gap = values[1] - values[0]
    return {"weight": gap, "lower": gap - np.hypot(down[1], up[0]), "upper": gap + np.hypot(up[1], down[0])}


def edge_tests(
    data: Any,
    *,
    fdr: float = 0.05,
    groups: Any = None,
    level: float = 0.95,
    transform: str | None = None,
    missing: str = "error",
    layer: str | None = None,
    covariates: Any = None,
    subjects: Any = None,
    variation: str = "within",
    sample_weight: Any = None,
    blocks: Any = None,
    adjust_depth: bool = True,
    reverse: Any = None,
    n_threads: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Find the edges of a Gaussian graph, or those that differ between two groups, at a false discovery rate.

    With over twice as many samples as variables, the tests are the classical ones. Otherwise each variable is
    regressed on the others by a square-root lasso, and the partial correlations are corrected for its bias. That
    takes the graph to be sparse.

    Parameters
    ----------
    data : table, sparse matrix or AnnData of shape (n, p)
        Samples in their own order. Serial correlation and a heavy tail that whole rows share are measured, and widen
        the tests and intervals.
    fdr : float
        The expected share of false ones among the discoveries. 1 lists every pair.
    groups : array of shape (n,) or str, optional
        Each row's group, of two. The tests are then of the second's partial correlation less the first's, in the
        order of a categorical's levels or else sorted.
    level : float
        The coverage of each interval. It does not allow for the edge having been picked.
    transform : {None, "shrinkage", "truncation", "clr", "mclr"}
        Test the normal scores, for data that are skewed or have outliers; or the log abundances behind counts.
    missing : {"error", "complete"}
        Refuse missing values, or use the complete rows.
    covariates, subjects, variation, sample_weight, blocks, adjust_depth
        The design of the study, as in `glasso_path`. Each of two groups is adjusted on its own.
    layer, n_threads, progress
        As in `glasso_path`.
    n_jobs : int, optional
        As in `select`.

    Returns
    -------
    DataFrame
        The discoveries, surest first: ``source``, ``target``, the partial correlation or difference as ``weight``,
        its interval from ``lower`` to ``upper``, ``p``, and ``q``, the least rate at which it is found. With
        groups, also each one's ``weight_<group>``. ``attrs["effective_n"]`` is the number of independent Gaussian rows
        that the data are worth to a typical pair; with groups, that is their total.

    References
    ----------
    Liu (2013). Gaussian graphical model estimation with false discovery rate control. Annals of Statistics 41.

    Janková and van de Geer (2017). Honest confidence regions and optimality in high-dimensional precision matrix
    estimation. TEST 26.

    Examples
    --------
    >>> import hdglasso as hg
    >>> found = hg.edge_tests(hg.simulate(500, 6, "band", seed=0).data, fdr=0.001)
    >>> (found["target"] - found["source"]).tolist()
    [1, 1, 1, 1, 1]
    """
    import pandas as pd

    fdr = check_number("fdr", fdr, 0, 1, above=True)
    level = check_number("level", level, 0, 1 - 1e-12, above=True)
    check_choice("transform", transform, (None, "shrinkage", "truncation", "clr", "mclr"))
    preparation = Preparation(True, check_choice("missing", missing, ("error", "complete")), transform)
    stated = Stated(covariates, subjects, variation, sample_weight, blocks, adjust_depth, reverse=reverse)
    data, groups = stated.split_off_groups(data, groups)
    given = rows_of_data(data, layer, preparation, ["complete"], stated)
    if given.n_samples < FEWEST_ROWS:
        raise ValueError(f"edge tests need at least {FEWEST_ROWS} rows, but data has {given.n_samples}")
    fits = []
    names: list[Any] = []
    if groups is None:
        fits.append(partial_correlations(given, n_threads, progress))
    else:
        numbers, names = numbered_groups(groups, given, FEWEST_ROWS)
        if len(names) > 2:
            raise ValueError(f"edge tests compare two groups, but groups has {len(names)}; compare_networks takes more")
        require_alike_within(given, numbers, names)
        for k, name in enumerate(names):
            with naming_group(name):
                fits.append(partial_correlations(given.take(np.flatnonzero(numbers == k)), n_threads, progress))
    found, tests = _discover(fits, given.p, fdr, n_threads if n_jobs is None else n_jobs, progress)
    labels = pd.Index(given.labels or range(given.p), tupleize_cols=False)
    columns = {"source": labels[found[0]], "target": labels[found[1]]} | _intervals(fits, found, level) | tests
    table = pd.DataFrame(columns | {f"weight_{name}": values for name, values in zip(names, found[2])})
    table.attrs["effective_n"] = sum(fit.n / fit.dependence.typical for fit in fits)
    return table
