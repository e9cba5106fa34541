"""Finds rows that sum or average other rows, up to rounding. Pass the transpose to find such columns.

1. Choose a few columns, the *probes*, and a few candidate rows.
2. For each candidate, take many *spans* of rows around it. It may summarise the rows inside a span, as a subtotal
   does, or all those outside it, as a line of pandas' describe() does. Running sums give every span's sum and mean.
3. A span matches if the candidate equals its sum or its mean in more probes than chance would explain.
4. Add the neighbours of a match that hold some other statistic.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from hdglasso._data.cleaning import is_stored_zero

SOME_SUMMARY = "a summary"  # what a row is called that is neither the sum nor the mean
REACH = 64  # the longest run of rows that a subtotal is looked for over
SHORTEST_RUN = 3
FARTHEST_FROM_RUN = 3  # rows between a subtotal and its run, itself included
NEIGHBOURS = 8  # the most summary rows in one block, as in pandas' describe()
COMPANIONS = ("median", "std", "var", "sem", "min", "max", "count", "sum", "mean")
COMPANION_REACH = 3  # rows from a summary
COMPANION_TOLERANCE = 0.02  # relative, at most; it allows for a variance with either divisor
UNITS_PER_SPREAD = 3  # a companion that is rounded more coarsely would match by chance

CHANCE = 1e-6  # of one row matching one set of others by accident
EVIDENCE_FOR_RUNS = 5  # on top of that, as a log, since many more runs are tried than blocks
MOST_TELLING_CHANCE = 0.5  # a probe that would match more often than this is no evidence
HITS_PER_MISS = 10  # one miss is forgiven from three hits on, and another for every so many

MOST_DECIMALS = 12
DECIMAL_ERROR = 1e-13  # relative: how far from its decimals a stored value may be
COARSEST_UNIT = 10  # times the row's median unit: 49.0 among 51.13 and 49.28 is no coarser than they are
ROUNDING_QUANTILE = 0.4  # of the units of a column's values, which is taken as the column's own
ERROR_OF_TARGET = 1e-7  # relative; it allows for single precision
ERROR_OF_SPREAD = 1e-9  # for a target near zero

# How much is looked at. More would be surer, and slower.
COLUMNS_TRIED_AS_PROBES = 400
ROWS_PROBED_FOR_VARIETY = 500
ROWS_PROBED_FOR_ROUNDING = 200
PROBES = 40
LONG_TABLE = 10_000  # rows
PROBES_IN_LONG_TABLE = 12
PROBES_FOR_COMPANIONS = 8
CANDIDATES_OF_EACH_KIND = 12
DISTANCE_OF_GAP = 0.1  # in mean deviations; it is small, so that a row of means with gaps stays a candidate


def _half_unit(values: np.ndarray) -> np.ndarray:
    """Half a unit of the last decimal of each value, which is what rounding may have cost it."""
    tolerance = DECIMAL_ERROR * np.abs(values)
    exact = [~(np.abs(np.round(values, digits) - values) > tolerance) for digits in range(MOST_DECIMALS)]
    decimals = MOST_DECIMALS - np.sum(exact, axis=0)
    return 0.5 * 10.0**-decimals


def _probes(values: np.ndarray) -> np.ndarray:
    """A few columns that vary the most freely, since they give the most evidence."""
    spaced = np.unique(np.linspace(0, values.shape[1] - 1, COLUMNS_TRIED_AS_PROBES).astype(int))
    ordered = np.sort(values[:: 1 + len(values) // ROWS_PROBED_FOR_VARIETY, spaced], axis=0)
    variety = (np.diff(ordered, axis=0) > 0).sum(axis=0)
    count = PROBES if len(values) < LONG_TABLE else PROBES_IN_LONG_TABLE
    return spaced[np.argsort(-variety, kind="stable")[:count]]


def _candidates(values: np.ndarray, probes: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The rows at either end, those nearest to the mean, and those farthest from it."""
    distance = np.zeros(len(values))
    for j, mean in zip(probes, means):
        deviation = np.abs(values[:, j] - mean)
        mean_deviation = np.nansum(deviation) / len(values)
        distance += np.nan_to_num(deviation / mean_deviation, copy=False, nan=DISTANCE_OF_GAP)
    by_distance = np.argsort(distance)
    rows = np.arange(len(values))
    few = CANDIDATES_OF_EACH_KIND
    return np.unique(np.concatenate([by_distance[:few], by_distance[-few:], rows[:few], rows[-few:]]))


@cache
def _spans() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each span's start and stop as offsets from a row, and whether that row would summarise what is outside it."""
    spans = []
    for size in range(1, NEIGHBOURS + 1):  # blocks of summaries, with the row anywhere in them
        for above in range(size):
            spans.append((-above, size - above, True))
    for start in range(1, FARTHEST_FROM_RUN + 1):  # runs below the row, and their mirror images above it
        for size in range(SHORTEST_RUN, REACH - FARTHEST_FROM_RUN):
            stop = start + size
            spans.append((start, stop, False))
            spans.append((1 - stop, 1 - start, False))
    starts, stops, outside = np.array(spans).T
    return starts, stops, outside == 1


class _Summarised(NamedTuple):
    """The rows that each span would have a candidate summarise. Each array is spans by probes."""

    n_rows: np.ndarray
    mean: np.ndarray
    spread: np.ndarray


class _Match(NamedTuple):
    kind: str  # "the sum" or "the mean"
    block: range  # the summary rows that it stands among, itself included


def _matching_span(
    row: np.ndarray,
    unit: np.ndarray,
    target: np.ndarray,
    tolerance: np.ndarray,
    others: _Summarised,
    outside: np.ndarray,
) -> int | None:
    """The span whose `target` the row equals beyond chance, with the fewest misses; None if there is no such span."""
    count, mean, spread = others
    tolerance = tolerance + ERROR_OF_TARGET * np.abs(target) + ERROR_OF_SPREAD * spread
    close = np.abs(row - target) <= tolerance
    # A heavy-tailed guess at how often an ordinary value would come as close.
    width = spread + np.minimum((target - mean) ** 2 / spread, np.abs(target) * count)
    chance = 2 * np.maximum(tolerance, unit) / width

    comparable = np.isfinite(row) & (count >= 2)
    is_zero_count = (row == 0) & (unit == 0.5)  # which matches too easily
    is_hit = comparable & close & (chance < MOST_TELLING_CHANCE) & ~is_zero_count
    hits = is_hit.sum(axis=1)
    misses = (comparable & ~close).sum(axis=1)
    forgiven = (hits >= 3) + hits // HITS_PER_MISS
    log_chance = np.where(is_hit, np.log(chance), 0).sum(axis=1) + misses * np.log(len(row))
    needed = np.log(CHANCE) - np.where(outside, 0, EVIDENCE_FOR_RUNS)
    found = np.flatnonzero((hits >= 2) & (misses <= forgiven) & (log_chance < needed))
    if not found.size:
        return None
    return int(found[np.argmin(misses[found])])


def _match(near: np.ndarray, i: int, totals: np.ndarray, means: np.ndarray, rounding: np.ndarray) -> _Match | None:
    """What row i of `near` is of other rows, if it is their sum or their mean.

    The other arguments describe each probe over the whole table. `totals` has its count, and its sum and its sum of
    squares about `means`. `rounding` is the half unit of its usual value, which is 0.5 for whole numbers.
    """
    starts, stops, outside = _spans()
    valid = (i + starts >= 0) & (i + stops <= len(near))
    valid &= ~outside | (2 * (stops - starts) <= len(near) + 1)  # summaries do not outnumber the data
    starts = i + starts[valid]
    stops = i + stops[valid]
    outside = outside[valid]

    centred = np.nan_to_num(near - means)
    running = np.cumsum([np.isfinite(near), centred, centred**2], axis=1)
    running = np.pad(running, ((0, 0), (1, 0), (0, 0)))  # the sums of no rows come first
    inside = running[:, stops] - running[:, starts]
    count, total, squares = np.where(outside[:, None], totals[:, None] - inside, inside)
    spread = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
    others = _Summarised(n_rows=count, mean=means + total / count, spread=spread)

    # The row may be off by its own rounding, and by that of what it summarises. Whole numbers were never rounded.
    row = near[i]
    unit = _half_unit(row)
    unit = np.minimum(unit, COARSEST_UNIT * np.median(unit[np.isfinite(row)]))
    is_rounded = rounding < 0.5
    error_of_sum = np.where(is_rounded, unit + 2 * rounding * np.sqrt(count), unit * (row % 1 != 0))
    error_of_mean = unit + 2 * rounding * is_rounded / np.sqrt(count)
    trials = [("the sum", others.mean * count, error_of_sum), ("the mean", others.mean, error_of_mean)]
    for kind, target, tolerance in trials:
        best = _matching_span(row, unit, target, tolerance, others, outside)
        if best is not None:
            block = range(starts[best], stops[best]) if outside[best] else range(i, i + 1)
            return _Match(kind=kind, block=block)
    return None


def _companions(values: np.ndarray, found: list[int]) -> list[int]:
    """Rows beside the summaries that hold another statistic, but sway a sum or a mean too little to be missed."""
    steps = range(-COMPANION_REACH, COMPANION_REACH + 1)
    beside = {i + step for i in found for step in steps if 0 <= i + step < len(values)} - set(found)
    extra = []
    for i in beside:
        others = pd.DataFrame(np.delete(values, [*found, i], axis=0))
        unit = 2 * _half_unit(values[i]).min()
        is_precise = unit < 1 and unit < others.std().median() / UNITS_PER_SPREAD
        if not is_precise:
            continue
        tolerance = min(COMPANION_TOLERANCE, 2 / len(others))
        if any(np.allclose(values[i], others.agg(name), rtol=tolerance, atol=unit) for name in COMPANIONS):
            extra.append(i)
    return extra


def summary_rows(values: np.ndarray) -> dict[int, str]:
    """What each summary row is, by its position: "the sum", "the mean" or `SOME_SUMMARY`."""
    if len(values) < 3:
        return {}
    probes = _probes(values)
    columns = [values[:, j] for j in probes]
    counts = np.array([np.isfinite(column).sum() for column in columns])
    means = np.array([np.nansum(column) for column in columns]) / counts
    squares = [np.nansum((column - mean) ** 2) for column, mean in zip(columns, means)]
    totals = np.array([counts, np.zeros_like(counts), squares])
    units = _half_unit(values[:: 1 + len(values) // ROWS_PROBED_FOR_ROUNDING, probes])
    rounding = np.quantile(units, ROUNDING_QUANTILE, axis=0, method="higher")
    found: dict[int, str] = {}
    for i in _candidates(values, probes, means):
        start = max(0, i - REACH)
        near = values[start : i + REACH, probes]
        near[is_stored_zero(near)] = 0
        if np.isfinite(near[i - start]).sum() < 2:
            continue
        match = _match(near, i - start, totals, means, rounding)
        if match is not None:
            block = dict.fromkeys((start + k for k in match.block), SOME_SUMMARY)
            found = block | found | {i: match.kind}  # a row whose kind is known keeps it
    if not found:
        return {}
    companions = _companions(values[:, probes[:PROBES_FOR_COMPANIONS]], list(found))
    return dict.fromkeys(companions, SOME_SUMMARY) | found
