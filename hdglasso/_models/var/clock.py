"""Puts the subjects, days and times of a table on one clock, so that a lag is a difference of its readings.

A run is one subject's rows on one day. Within it the clock keeps the distances of the times. Between runs it jumps
further than any lag reaches.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from hdglasso._base.errors import option
from hdglasso._data.design import SIMPLE, Design
from hdglasso._data.row_labels import values_of_rows
from hdglasso._data.rows import Rows
from hdglasso._data.stated import subject_codes

HORIZON = 60  # occasions; a shock is followed no further beyond the longest lag
LARGEST_TIME = 2.0**53  # beyond it, float64 cannot tell consecutive numbers apart


def positions_on(clock: np.ndarray, readings: np.ndarray) -> np.ndarray:
    """Where each of the readings stands among the distinct ones of `clock`; -1 if it has no such."""
    order = np.argsort(clock, kind="stable")
    nearest = order[np.minimum(clock.searchsorted(readings, sorter=order), len(clock) - 1)]
    return np.where(clock[nearest] == readings, nearest, -1)


def overlaps(clock: np.ndarray, design: Design, factors: np.ndarray, farthest: int) -> np.ndarray:
    """By distance from 0: over any two rows of a subject, the sum of their weights' product times the subject's factor.

    It ends at the last distance that occurs.
    """
    assert design.subjects is not None
    clock = clock + design.subjects * (clock.max() + farthest + 1)  # a subject who is drawn twice counts as two
    order = np.argsort(clock)
    clock = clock[order]
    weights = np.ones(len(clock)) if design.relative_weights is None else design.relative_weights[order]
    scaled_weights = weights * factors[design.subjects[order]]
    sums = np.zeros(farthest + 1)
    for places in range(min(farthest + 1, len(clock))):  # rows so many places apart lie at least as far apart
        end = len(clock) - places
        distances = clock[places:] - clock[:end]
        is_near = distances <= farthest
        if not is_near.any():
            break
        sums += np.bincount(distances[is_near], (scaled_weights[places:] * weights[:end])[is_near], farthest + 1)
    return np.trim_zeros(sums, "b")


def _day_codes(days: Any, table: Rows) -> np.ndarray:
    """With -1 for a missing one."""
    import pandas as pd

    return pd.factorize(values_of_rows(days, table, "days"), sort=True)[0]


def _whole_times(times: Any, table: Rows) -> np.ndarray:
    """With NaN for a missing one."""
    import pandas as pd

    values = pd.Series(values_of_rows(times, table, "times"))
    rule = "times must number the prompts with whole numbers, such as 1, 2, 3"
    if values.dtype.kind == "M" and (values.dt.normalize() == values)[values.notna()].all():
        values = (values.dt.tz_localize(None) - pd.Timestamp(0)).dt.days
    if values.dtype.kind in "mM":
        raise ValueError(f"{rule}, but holds times of day or durations; divide them by the interval between prompts")
    try:
        numbers = values.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{rule} ({error})") from None
    is_whole = (numbers == np.round(numbers)) & (np.abs(numbers) < LARGEST_TIME)
    if (wrong := np.flatnonzero(~is_whole & ~np.isnan(numbers))).size:
        raise ValueError(f"{rule}, but is {numbers[wrong[0]]:g} in {table.name_row(int(wrong[0]))}")
    return numbers


def _require_known(name: str, is_missing: np.ndarray, table: Rows) -> None:
    if is_missing.any():
        where = table.name_row(int(is_missing.argmax()))
        raise ValueError(f"{name} is missing in {where}, which has answers; fill it in, or leave the row out")


def _readings(order: np.ndarray, steps: np.ndarray, n_rows: int) -> np.ndarray:
    clock = np.zeros(n_rows, np.int64)
    clock[order[1:]] = np.cumsum(steps)
    return clock


def _by_order(subjects: np.ndarray, days: np.ndarray, jump: int) -> np.ndarray:
    """Each subject's rows follow one another. One without a subject makes a gap after the row above it."""
    last_known = np.maximum.accumulate(np.where(subjects >= 0, np.arange(len(subjects)), 0))
    subjects = subjects[last_known]
    order = np.argsort(subjects, kind="stable")
    starts_run = (np.diff(subjects[order]) != 0) | (np.diff(days[order]) != 0)
    return _readings(order, np.where(starts_run, jump, 1), len(order))


def _by_times(
    subjects: np.ndarray, days: np.ndarray, times: np.ndarray, jump: int, kept: np.ndarray, table: Rows
) -> np.ndarray:
    """The rows may stand in any order."""
    order = kept[np.lexsort((times[kept], days[kept], subjects[kept]))]
    starts_run = (np.diff(subjects[order]) != 0) | (np.diff(days[order]) != 0)
    steps = np.where(starts_run, jump, np.minimum(np.diff(times[order]), jump)).astype(np.int64)
    if (repeated := np.flatnonzero(steps == 0)).size:
        first, second = order[repeated[0] : repeated[0] + 2].tolist()
        raise ValueError(
            f"times is {times[first]:g} in both {table.name_row(first)} and {table.name_row(second)}; leave one out "
            f"or, if they are of different persons or days, pass {option('subjects')} or {option('days')}"
        )
    return _readings(order, steps, len(times))


def clock_of(given: Rows, subjects: Any, days: Any, times: Any, longest_lag: int) -> np.ndarray:
    """The reading for each row. The other arguments have a value for each of the caller's, even if it was dropped."""
    n_rows = given.n_samples + given.n_dropped
    table = replace(given, n_samples=n_rows, kept=None, design=SIMPLE)  # only to check and name the caller's rows
    is_kept = np.ones(n_rows, bool) if given.kept is None else given.kept
    jump = longest_lag + HORIZON + 1
    subjects = np.zeros(n_rows, int) if subjects is None else subject_codes(subjects, table)
    days = np.zeros(n_rows, int) if days is None else _day_codes(days, table)
    _require_known("days", is_kept & (days < 0), table)
    if times is None:
        return _by_order(subjects, days, jump)[is_kept]
    times = _whole_times(times, table)
    _require_known("times", is_kept & np.isnan(times), table)
    return _by_times(subjects, days, times, jump, np.flatnonzero(is_kept), table)[is_kept]
