"""Numbers such as -99 and 999 that stand for a missing value."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

CHANCE = 1e-3  # of a table of measurements holding such a value
FILL_DISTANCE = 50  # times the range of the rest
NINES = [10.0**digits - last for digits in range(1, 10) for last in (1, 0.1, 0.01)]
# Surveys tell "refused" from "don't know" with 98 and 97, or 88 and 77.
OTHERS = [code for ones in (1, 11, 111, 1111, 11111) for code in (9 * ones - 1, 9 * ones - 2, 8 * ones, 7 * ones)]
CODES = np.round([*NINES, *OTHERS, *(-code for code in NINES + OTHERS), -1, -2, -3], 2)


def _log_chance(rest: np.ndarray, codes: np.ndarray) -> float:
    """That the tail of the sorted `rest` would leave the gap empty, and then hit the codes alone."""
    step, gap = max(np.diff(np.unique(rest)).min(), 0.01), codes[0] - rest[-1]
    if gap <= max(step, 1):
        return 0.0
    tail = np.append(rest[-max(3, len(rest) // 4) :], [rest[-1] + step, codes[0]]) - np.median(rest)
    *top, next_step, code = np.log(tail + 4 * np.abs(rest - np.median(rest)).mean() + step)  # to allow for skew
    scale, evidence = np.mean(top) - top[0] + (next_step - top[-1]) / 2, min(len(top), 20)
    empty = -evidence * np.log1p((code - next_step) / scale / evidence)
    return float(empty + len(codes) * np.log(min(1, len(set(codes)) * step / gap)))


def _codes_at_the_end(column: np.ndarray, sign: int, pooled: np.ndarray) -> Iterator[tuple[float, float]]:
    """Each code among the highest or the lowest values, and the log of its chance. `pooled` is sorted."""
    column = np.sort(sign * column[np.isfinite(column)])
    for level in np.unique(column)[:-4:-1]:
        rest, codes = column[column < level], column[column >= level]
        if (
            sign * level not in CODES
            or len(rest) < 5
            or rest[0] == rest[-1]
            or ((0 < sign * level < 9 or (abs(level) < 10 and len(codes) == 1)) and (rest % 1).any())
        ):
            return
        chance = _log_chance(rest, codes)
        below = pooled[: pooled.searchsorted(level)]
        ceiling = below.max(initial=rest[-1])
        answers = len(below) - below.searchsorted(ceiling)
        on_a_scale = answers > max(3, len(pooled) / 200) and level - ceiling > 1  # whose end no column goes beyond
        if chance < 0 and on_a_scale:
            chance -= (answers - 1) * min(0.25, (level - ceiling) / 16)
        elif len(codes) == 1 and level not in NINES[::3]:  # with so many codes, a lone outlier hits one too often
            continue
        if chance < 0 and sign < 0 and rest[-1] <= 0:  # nothing else is negative
            chance -= 2 * np.log(len(rest))
        yield from ((code, chance) for code in set(sign * codes) if chance < -3)


def _is_one_outlier_of_many(values: np.ndarray, code: float, columns: list[int]) -> bool:
    """Among many outliers, one or two will hit a code by chance."""
    if (values[:, columns] == code).sum(axis=0).max() > 1 or abs(code) < 9:
        return False
    some = values[:, max(0, columns[0] - 50) : columns[0] + 50]
    distances = np.abs(some - np.nanmedian(some, axis=0))
    distances /= np.nanmedian(distances, axis=0)
    far = np.isfinite(distances) & (distances > np.nanmax(distances[some == code]) / 2)
    return bool((far & ~np.isin(some, CODES)).sum() > 3 * len(columns))


def _fill_values(values: np.ndarray) -> dict[float, list[int]]:
    """Any value that recurs, and lies further from the rest of its column than a measurement would do twice."""
    found: dict[float, list[int]] = defaultdict(list)
    for sign, ends in ((-1, np.fmin.reduce(values)), (1, np.fmax.reduce(values))):
        for j in np.flatnonzero(np.abs(ends) > FILL_DISTANCE).tolist()[:10_000]:
            column = values[:, j]
            rest = column[sign * column < sign * ends[j]]
            if len(set(rest[:1000].tolist())) > 3 and np.abs(rest - ends[j]).min() > FILL_DISTANCE * np.ptp(rest):
                found[float(ends[j])].append(j)
    return {code: columns for code, columns in found.items() if np.count_nonzero(values[:, columns] == code) > 2}


def missing_codes(values: np.ndarray) -> dict[float, list[int]]:
    """The columns in which each code stands apart, below or above all else."""
    chances: dict[float, dict[int, float]] = defaultdict(dict)
    for sign, ends in ((-1, np.fmin.reduce(values)), (1, np.fmax.reduce(values))):
        pooled = np.sort(sign * values[:: 1 + values.size // 500_000], axis=None)
        for end in np.intersect1d(ends, CODES[CODES * sign > 0]):
            beyond = np.count_nonzero(values == end + sign)
            if beyond > 2 and np.count_nonzero(values == end) < 3 * beyond:  # among counts, 100 is as common as 99
                continue
            for j in np.flatnonzero(ends == end).tolist():
                for code, chance in _codes_at_the_end(values[:, j], sign, pooled):
                    chances[code][j] = min(chance, chances[code].get(j, 0))
    return _fill_values(values) | {
        code: list(found)
        for code, found in chances.items()
        if sum(min(0, chance + np.log(values.shape[1] / len(found))) for chance in found.values()) < np.log(CHANCE)
        and not _is_one_outlier_of_many(values, code, list(found))
    }
