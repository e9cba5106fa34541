"""Finds numbers such as -99 and 999 that stand for a missing value.

1. At each end of each column, look for a customary code among the last few distinct values.
2. Estimate the chance that the column's own tail would leave the gap before the code empty, and then hit the code.
3. Add up the logs of those chances over the columns that share the code, and report it if the sum is small.

A fill value such as 1e20 is no customary code. It is found by its distance alone. The low end of a column is treated
as the high end of its negative: `sign` is -1 there.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

CHANCE = 1e-3  # of a table of measurements holding such a value
LOG_CHANCE_IN_A_COLUMN = -3  # a column in which the code is likelier than this is no evidence
NINES = [10.0**digits - last for digits in range(1, 10) for last in (1, 0.1, 0.01)]
WHOLE_NINES = NINES[::3]  # 9, 99, 999 and so on
# Surveys tell "refused" from "don't know" with 98 and 97, or 88 and 77.
OTHERS = [code for ones in (1, 11, 111, 1111, 11111) for code in (9 * ones - 1, 9 * ones - 2, 8 * ones, 7 * ones)]
CODES = np.round([*NINES, *OTHERS, *(-code for code in NINES + OTHERS), -1, -2, -3], 2)
MOST_CODES_AT_AN_END = 3
FEWEST_OTHER_VALUES = 5  # fewer tell nothing of a column's tail
COMMONER_THAN_NEXT = 3  # a code is so many times as common as the next integer; among counts, 100 is as common as 99

# The model of a column's tail. Its decay is estimated from the top values, on a log scale to allow for skew.
FINEST_STEP = 0.01  # between the values of a column
TAIL_SHARE = 0.25  # of the values
SHORTEST_TAIL = 3
LOG_OFFSET = 4  # mean deviations that are added before the log; more assume less skew
MOST_TAIL_EVIDENCE = 20  # the decay is trusted as if it came from no more values than this

# The end of a scale is a value that many cells of the table reach, and none passes but the code.
FEWEST_AT_SCALE_END = 4
CELLS_PER_SCALE_END = 200  # more than one cell in so many must be there
MOST_EVIDENCE_PER_ANSWER = 0.25  # what each such cell takes from the log of the chance, at most
GAP_PER_EVIDENCE = 16  # below that, it takes the gap to the code over this

OUTLIERS_PER_CODE = 3  # with more other outliers than this for each code, the codes are put down to chance
FILL_DISTANCE = 50  # times the range of the rest
FEWEST_FILLS = 3
FEWEST_LEVELS_BESIDE_FILL = 4

# How much is looked at. More would be surer, and slower.
POOLED_CELLS = 500_000
NEARBY_COLUMNS = 50  # on each side, for other outliers
COLUMNS_PROBED_FOR_FILLS = 10_000
ROWS_PROBED_FOR_LEVELS = 1000


def _log_chance(rest: np.ndarray, codes: np.ndarray) -> float:
    """The log of the chance that the tail of the sorted `rest` would leave the gap empty, and hit the codes alone."""
    step = max(np.diff(np.unique(rest)).min(), FINEST_STEP)
    gap = codes[0] - rest[-1]
    if gap <= max(step, 1):
        return 0.0
    median = np.median(rest)
    tail_length = max(SHORTEST_TAIL, int(TAIL_SHARE * len(rest)))
    tail = np.append(rest[-tail_length:], [rest[-1] + step, codes[0]]) - median
    *top, next_step, code = np.log(tail + LOG_OFFSET * np.abs(rest - median).mean() + step)
    # An exponential tail whose scale is itself uncertain, so that it decays as a power.
    scale = np.mean(top) - top[0] + (next_step - top[-1]) / 2
    evidence = min(len(top), MOST_TAIL_EVIDENCE)
    log_of_empty_gap = -evidence * np.log1p((code - next_step) / scale / evidence)
    chance_of_a_hit = min(1, len(set(codes)) * step / gap)
    return float(log_of_empty_gap + len(codes) * np.log(chance_of_a_hit))


def _could_be_code(value: float, n_codes: int, rest: np.ndarray) -> bool:
    """Whether the value is a customary code, and the sorted `rest` of its column allow it to be judged."""
    if value not in CODES or len(rest) < FEWEST_OTHER_VALUES or rest[0] == rest[-1]:
        return False
    # Among fractions, a code of one digit counts only if it is repeated, and is 9 or negative.
    needs_a_scale = 0 < value < 9 or (abs(value) < 10 and n_codes == 1)
    return not (needs_a_scale and (rest % 1).any())


def _codes_at_the_end(column: np.ndarray, sign: int, pooled: np.ndarray) -> Iterator[tuple[float, float]]:
    """Each code among a column's highest or lowest values, and the log of its chance.

    `pooled` holds cells of the whole table, times `sign` and sorted.
    """
    column = np.sort(sign * column[np.isfinite(column)])
    for level in np.unique(column)[::-1][:MOST_CODES_AT_AN_END]:
        rest = column[column < level]
        codes = column[column >= level]
        if not _could_be_code(sign * level, len(codes), rest):
            return
        chance = _log_chance(rest, codes)
        below = pooled[: pooled.searchsorted(level)]
        ceiling = below.max(initial=rest[-1])
        n_at_ceiling = len(below) - below.searchsorted(ceiling)
        is_reached_often = n_at_ceiling >= FEWEST_AT_SCALE_END and n_at_ceiling > len(pooled) / CELLS_PER_SCALE_END
        is_beyond_a_scale = is_reached_often and level - ceiling > 1
        if chance < 0 and is_beyond_a_scale:
            chance -= (n_at_ceiling - 1) * min(MOST_EVIDENCE_PER_ANSWER, (level - ceiling) / GAP_PER_EVIDENCE)
        elif len(codes) == 1 and level not in WHOLE_NINES:  # with so many codes, a lone outlier hits one too often
            continue
        if chance < 0 and sign < 0 and rest[-1] <= 0:  # nothing else is negative
            chance -= 2 * np.log(len(rest))
        if chance < LOG_CHANCE_IN_A_COLUMN:
            for code in set(sign * codes):
                yield code, chance


def _is_one_outlier_of_many(values: np.ndarray, code: float, columns: list[int]) -> bool:
    """Whether the code stands once in each column, in a table with so many outliers that some hit a code by chance."""
    recurs = (values[:, columns] == code).sum(axis=0).max() > 1
    if recurs or abs(code) < 9:
        return False
    nearby = values[:, max(0, columns[0] - NEARBY_COLUMNS) : columns[0] + NEARBY_COLUMNS]
    distances = np.abs(nearby - np.nanmedian(nearby, axis=0))
    distances /= np.nanmedian(distances, axis=0)
    is_far = np.isfinite(distances) & (distances > np.nanmax(distances[nearby == code]) / 2)
    n_other_outliers = (is_far & ~np.isin(nearby, CODES)).sum()
    return bool(n_other_outliers > OUTLIERS_PER_CODE * len(columns))


def _fill_values(values: np.ndarray) -> dict[float, list[int]]:
    """Any value that recurs, and lies further from the rest of its column than a measurement would do twice."""
    found: dict[float, list[int]] = defaultdict(list)
    for sign, ends in ((-1, np.fmin.reduce(values)), (1, np.fmax.reduce(values))):
        for j in np.flatnonzero(np.abs(ends) > FILL_DISTANCE).tolist()[:COLUMNS_PROBED_FOR_FILLS]:
            column = values[:, j]
            rest = column[sign * column < sign * ends[j]]
            varies = len(set(rest[:ROWS_PROBED_FOR_LEVELS].tolist())) >= FEWEST_LEVELS_BESIDE_FILL
            if varies and np.abs(rest - ends[j]).min() > FILL_DISTANCE * np.ptp(rest):
                found[float(ends[j])].append(j)
    return {
        code: columns for code, columns in found.items() if np.count_nonzero(values[:, columns] == code) >= FEWEST_FILLS
    }


def _is_common_as_next(values: np.ndarray, code: float, sign: int) -> bool:
    n_beyond = np.count_nonzero(values == code + sign)
    return bool(n_beyond > 2 and np.count_nonzero(values == code) < COMMONER_THAN_NEXT * n_beyond)


def missing_codes(values: np.ndarray) -> dict[float, list[int]]:
    """Each likely code, with the columns in which it stands apart, below or above all else."""
    chances: dict[float, dict[int, float]] = defaultdict(dict)  # as logs, by code and column
    for sign, ends in ((-1, np.fmin.reduce(values)), (1, np.fmax.reduce(values))):
        pooled = np.sort(sign * values[:: 1 + values.size // POOLED_CELLS], axis=None)
        for end in np.intersect1d(ends, CODES[CODES * sign > 0]):
            if _is_common_as_next(values, end, sign):
                continue
            for j in np.flatnonzero(ends == end).tolist():
                for code, chance in _codes_at_the_end(values[:, j], sign, pooled):
                    chances[code][j] = min(chance, chances[code].get(j, 0))
    found = _fill_values(values)
    for code, by_column in chances.items():
        for_searching = np.log(values.shape[1] / len(by_column))  # these columns were picked from all of them
        chance = sum(min(0, own + for_searching) for own in by_column.values())
        if chance < np.log(CHANCE) and not _is_one_outlier_of_many(values, code, list(by_column)):
            found[code] = list(by_column)
    return found
