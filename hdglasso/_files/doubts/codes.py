"""Numbers such as -99 and 999 that stand for a missing value."""

from collections import defaultdict

import numpy as np

CHANCE = 1e-3  # of a table of measurements holding such a value
NINES = [10.0**digits - last for digits in range(1, 10) for last in (1, 0.1, 0.01)]
# Surveys tell "refused" from "don't know" with 98 and 97, or 88 and 77.
OTHERS = [code for digits in range(1, 6) for code in (10**digits - 2, 10**digits - 3, *(10**digits // 9 * np.r_[7, 8]))]
CODES = np.array([*NINES, *OTHERS, *(-code for code in NINES + OTHERS), -1, -2, -3]).round(2)


def _log_chance(rest: np.ndarray, codes: np.ndarray) -> float:
    """That the sorted `rest` would have a tail which leaves the gap empty, and then hits the codes alone."""
    whole = not (rest % 1).any()
    gap, middle = codes[0] - rest[-1], np.median(rest)
    if gap <= 1 or (np.abs(codes) < 9).all() and not whole:
        return 0.0
    stretched = np.log(
        np.append(rest[-max(3, len(rest) // 4) :], codes[0]) - middle + np.abs(rest - middle).mean() * 4 + 1
    )
    tail, beyond = stretched[:-1], stretched[-1] - stretched[-2]
    scale = np.mean(tail - tail[0]) + beyond / gap * whole / 2 + 1e-12
    empty = -min(len(tail), 20) * np.log1p(beyond * (1 - whole / gap) / scale / min(len(tail), 20))
    return float(empty + len(codes) * np.log(min(1, len(set(codes)) / gap / (1 if whole else 10))))


def missing_codes(values: np.ndarray) -> dict[float, list[int]]:
    """The columns in which each code stands apart, below or above all else."""
    chances: dict[float, dict[int, float]] = defaultdict(dict)
    for sign, ends in ((-1, np.fmin.reduce(values)), (1, np.fmax.reduce(values))):
        for code in np.intersect1d(ends, CODES[CODES * sign > 0]):
            # Among counts, 99 is as common as 98 and 100.
            beside = [code + step for step in (-1, 1) if code + step not in CODES or len(ends) > 200]
            if np.count_nonzero(values == code) <= sum(np.count_nonzero(values == value) for value in beside) / 2 * (
                1 if len(ends) <= 200 else 4
            ) and abs(code) < 99 + 1e9 * (len(ends) > 200):
                continue
            for j in np.flatnonzero(ends == code)[:500]:
                column = np.sort(sign * values[:, j][np.isfinite(values[:, j])])
                levels = np.unique(column)[-4:]
                for level in levels[:0:-1]:
                    rest, codes = column[column < level], column[column >= level]
                    if sign * level not in CODES or len(rest) < 5 or rest[0] == rest[-1]:
                        break
                    chance = _log_chance(rest, codes)
                    if sign < 0 and rest[-1] <= 0 and level >= 7:  # the only negative value
                        chance -= np.log1p(len(rest)) * 2
                    for each in set(sign * codes) if chance < -3 else ():
                        chances[each][j] = min(chance, chances[each].get(j, 0))
    limit, p = np.log(CHANCE), values.shape[1]
    return {
        code: list(found)
        for code, found in chances.items()
        if sum(min(0, chance + np.log(p / len(found))) for chance in found.values()) < limit
    }
