"""Rows that sum or average other rows. Pass the transpose to find such columns."""

from functools import cache

import numpy as np
import pandas as pd

from hdglasso._core import is_stored_zero

REACH = 64  # the longest run of rows that a subtotal is looked for over
NEIGHBOURS = 8  # the most summary rows in one block, as in pandas' describe()
CHANCE = 1e-6  # of one row matching one set of others by accident
COMPANIONS = ("median", "std", "var", "sem", "min", "max", "count", "sum", "mean")


def _half_unit(values: np.ndarray) -> np.ndarray:
    """Half a unit of the last decimal of each value, which is what rounding may have cost it."""
    exact = [~(np.abs(np.round(values, digits) - values) > 1e-13 * np.abs(values)) for digits in range(12)]
    return 0.5 * 10.0 ** -(12 - np.sum(exact, axis=0))


def _probes(values: np.ndarray) -> np.ndarray:
    """A few columns that vary the most freely, since they give the most evidence."""
    spaced = np.unique(np.linspace(0, values.shape[1] - 1, 400).astype(int))
    variety = (np.diff(np.sort(values[:: 1 + len(values) // 500, spaced], axis=0), axis=0) > 0).sum(axis=0)
    return spaced[np.argsort(-variety, kind="stable")[: 40 if len(values) < 10_000 else 12]]


def _candidates(values: np.ndarray, probes: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The rows at either end, those nearest to the mean, and those farthest from it."""
    distance = np.zeros(len(values))
    for j, mean in zip(probes, means):
        deviation = np.abs(values[:, j] - mean)
        distance += np.nan_to_num(deviation / (np.nansum(deviation) / len(values)), copy=False, nan=0.1)
    order, rows = np.argsort(distance), np.arange(len(values))
    return np.unique(np.concatenate([part for each in (order, rows) for part in (each[:12], each[-12:])]))


@cache
def _spans() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Offsets from a row, and whether it summarises all that is outside them, or else what is inside."""
    blocks = [(-up, size - up, True) for size in range(1, NEIGHBOURS + 1) for up in range(size)]
    runs = [(gap, gap + size) for gap in range(1, 4) for size in range(3, REACH - 3)]
    spans = np.array(blocks + [span for a, b in runs for span in ((a, b, False), (1 - b, 1 - a, False))])
    return spans[:, 0], spans[:, 1], spans[:, 2] == 1


def _match(near: np.ndarray, i: int, totals: np.ndarray, means: np.ndarray, rounding: np.ndarray
           ) -> tuple[str, range] | None:  # fmt: skip
    """What row i of `near` is of the others, and the block of rows that the others leave out."""
    starts, stops, outside = _spans()
    valid = (i + starts >= 0) & (i + stops <= len(near))
    valid &= ~outside | (2 * (stops - starts) <= len(near) + 1)  # summaries do not outnumber the data
    starts, stops, outside = i + starts[valid], i + stops[valid], outside[valid]
    row, centred = near[i], np.nan_to_num(near - means)
    running = np.pad(np.cumsum([np.isfinite(near), centred, centred**2], axis=1), ((0, 0), (1, 0), (0, 0)))
    inside = running[:, stops] - running[:, starts]
    count, total, squares = np.where(outside[:, None], totals[:, None] - inside, inside)
    spread = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
    mean = means + total / count
    unit = _half_unit(row)
    unit = np.minimum(unit, 10 * np.median(unit[np.isfinite(row)]))  # 49.0 among 51.13 and 49.28 is no coarser
    for name, target, tolerance in (
        (
            "the sum",
            mean * count,
            np.where(rounding < 0.5, unit + 2 * rounding * np.sqrt(count), unit * (row % 1 != 0)),
        ),
        ("the mean", mean, unit + 2 * rounding * (rounding < 0.5) / np.sqrt(count)),
    ):
        tolerance = tolerance + 1e-7 * np.abs(target) + 1e-9 * spread
        close = np.abs(row - target) <= tolerance
        # A heavy-tailed guess at how often an ordinary value would come as close.
        chance = (
            2
            * np.maximum(tolerance, unit)
            / (spread + np.minimum((target - mean) ** 2 / spread, np.abs(target) * count))
        )
        telling = (chance < 0.5) & (count >= 2) & np.isfinite(row) & ~(close & (row == 0) & (unit == 0.5))
        hits, misses = (telling & close).sum(axis=1), (~close & np.isfinite(row) & (count >= 2)).sum(axis=1)
        evidence = np.where(telling & close, np.log(chance), 0).sum(axis=1) + misses * np.log(len(row))
        found = (hits >= 2) & (misses <= (hits >= 3) + hits // 10) & (evidence < np.log(CHANCE) - 5 * ~outside)
        if found.any():
            best = np.flatnonzero(found)[np.argmin(misses[found])]
            return name, range(starts[best], stops[best]) if outside[best] else range(i, i + 1)
    return None


def _companions(values: np.ndarray, found: list[int]) -> list[int]:
    """Rows beside the summaries that hold another statistic, but sway a sum or a mean too little to be missed."""
    beside = {i + step for i in found for step in range(-3, 4) if 0 <= i + step < len(values)} - set(found)
    extra = []
    for i in beside:
        others = pd.DataFrame(np.delete(values, [*found, i], axis=0))
        unit = 2 * _half_unit(values[i]).min()
        if (
            unit < others.std().median() / 3
            and unit < 1
            and any(
                np.allclose(values[i], others.agg(name), rtol=min(0.02, 2 / len(others)), atol=unit)
                for name in COMPANIONS
            )
        ):
            extra.append(i)
    return extra


def summary_rows(values: np.ndarray) -> dict[int, str]:
    """What each summary row is."""
    if len(values) < 3:
        return {}
    probes = _probes(values)
    columns = [values[:, j] for j in probes]
    counts = np.array([np.isfinite(column).sum() for column in columns])
    means = np.array([np.nansum(column) for column in columns]) / counts
    totals = np.array([counts, 0 * counts, [np.nansum((column - mean) ** 2) for column, mean in zip(columns, means)]])
    rounding = np.quantile(_half_unit(values[:: 1 + len(values) // 200, probes]), 0.4, axis=0, method="higher")
    found: dict[int, str] = {}
    for i in _candidates(values, probes, means):
        start = max(0, i - REACH)
        near = values[start : i + REACH, probes]
        near[is_stored_zero(near)] = 0
        if np.isfinite(near[i - start]).sum() >= 2 and (match := _match(near, i - start, totals, means, rounding)):
            found = dict.fromkeys((start + k for k in match[1]), "a summary") | found | {i: match[0]}
    return found and dict.fromkeys(_companions(values[:, probes[:8]], list(found)), "a summary") | found
