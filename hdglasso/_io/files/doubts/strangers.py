"""Finds rows of another kind, such as ids, masses or a second header.

A row is strange if it lies far out in most columns, on the scale of the values or of their logs. At the top or the
bottom of the file, it is also strange if it alone rises from column to column, or alone has fractions.
"""

import numpy as np
import pandas as pd

FEWEST_ROWS = 6  # fewer cannot show what a sample looks like
MOST_FAR_ROWS = 6
ROWS_PER_FAR_ROW = 5  # at most one row in so many is far out
EDGE = 3  # rows at the top or the bottom, where files keep what is no sample

# How much is looked at. More would be surer, and slower.
ROWS_AT_EACH_END = 1000
PROBED_COLUMNS = 200

# A row's distance is a quantile of its deviations from the columns' medians, each in its column's own scale.
SCALE_QUANTILE = 0.75  # of a column's deviations
DISTANCE_QUANTILE = 0.4  # below a half, so that the row must be far out in most columns
LEAST_TYPICAL_DISTANCE = 0.4
SKEW_QUANTILES = 0.15, 0.85  # whose deviations are compared, to measure skew
MOST_SKEW = 4

# Far rows must be a margin times as far as the next row. It widens for small tables, heavy tails and skew.
LEAST_MARGIN = 2.5
MARGIN_FOR_FEW_ROWS = 15  # divided by the number of rows
MARGIN_FOR_FEW_CELLS = 40  # divided by the number of cells
TAIL_DIVISOR = 4  # of the squared ratio of the next row's distance to the typical one
MARGIN_IN_THE_MIDDLE = 20  # a further factor, for rows that are not at the top or the bottom
ONE_SIDED = 0.8  # such rows must also have deviations whose mean sign is larger than this in size
LEAST_LIKENESS = 0.5  # a rank correlation with the median row, above which a far row is a sample after all
LIKENESS_BY_CHANCE = 3  # standard errors of that correlation
MOST_ZEROS_FOR_LOGS = 0.1  # as a share of the cells

# For a row that rises throughout. The shares are of the steps from one column to the next.
FEWEST_RISING_COLUMNS = 10
RISES_BY_CHANCE = 1.2  # over the root of the number of columns: how far above a half the other rows' shares may be
MOST_USUAL_RISES = 0.6

# For a row of fractions among counts.
MOSTLY_FRACTIONS = 0.6
MOST_FRACTIONAL_ROWS = 3
ROWS_PER_FRACTIONAL_ROW = 10


def _follow_the_profile(values: np.ndarray, rows: np.ndarray) -> bool:
    """Whether these rows are high and low where the others are, as a deeply sequenced sample is, however far out."""
    frame = pd.DataFrame(values.T)
    beside_median = pd.concat([frame.median(axis=1), frame[rows]], axis=1)
    likeness = beside_median.corr("spearman").iloc[0, 1:]
    return bool((likeness > max(LEAST_LIKENESS, LIKENESS_BY_CHANCE / np.sqrt(len(frame)))).all())


def _skew(scores: pd.DataFrame) -> float:
    """How many times as far the columns reach above their medians as below, typically."""
    lower, upper = SKEW_QUANTILES
    ratios = scores.quantile(upper) / scores.quantile(lower).abs()
    return np.clip(np.nan_to_num(ratios.median()), 1, MOST_SKEW)


def _far_rows(values: np.ndarray) -> np.ndarray:
    """The few rows that lie far out in most columns: farther than the spread among the rest can explain."""
    n = len(values)
    deviations = pd.DataFrame(values) - pd.DataFrame(values).median()
    scale = deviations.abs().quantile(SCALE_QUANTILE)
    scores = (deviations / scale.where(scale > 0)).dropna(axis=1, how="all")
    if scores.shape[1] < 2:
        return np.array([], dtype=int)
    distance = scores.abs().quantile(DISTANCE_QUANTILE, axis=1, interpolation="lower")
    distance = distance.where(scores.count(axis=1) > 1).fillna(0).to_numpy()
    order = np.argsort(-distance)
    ranked = distance[order]
    typical = max(np.median(ranked), LEAST_TYPICAL_DISTANCE)
    skew = _skew(scores)
    margin_for_size = LEAST_MARGIN + (MARGIN_FOR_FEW_ROWS + MARGIN_FOR_FEW_CELLS / scores.shape[1]) / n

    # Try the largest set of farthest rows first, since far rows hide each other.
    for count in range(min(MOST_FAR_ROWS, n // ROWS_PER_FAR_ROW), 0, -1):
        rows = order[:count]
        runner_up = max(ranked[count], 1)
        margin_for_tail = (runner_up / typical) ** 2 / TAIL_DIVISOR
        needed = runner_up * (skew * max(margin_for_size, margin_for_tail))
        at_edge = (np.minimum(rows, n - 1 - rows) <= count).all()
        if not at_edge:
            one_sided = (np.sign(scores.iloc[rows]).mean(axis=1).abs() > ONE_SIDED).all()
            if not one_sided:
                continue
            needed *= MARGIN_IN_THE_MIDDLE
        if ranked[count - 1] > needed and not _follow_the_profile(values, rows):
            return rows
    return order[:0]


def _rise_alone(values: np.ndarray) -> np.ndarray:
    """Which rows rise from each column to the next, as masses do, where all but two rise no more than by chance."""
    rises = (np.diff(values) > 0).mean(axis=1)
    third_highest = np.sort(rises)[-3]
    by_chance = 0.5 + RISES_BY_CHANCE / np.sqrt(values.shape[1])
    return (rises == 1) & (third_highest < by_chance) & (np.median(rises) < MOST_USUAL_RISES)


def _fractional_alone(values: np.ndarray, n: int) -> np.ndarray:
    """Which rows are mostly fractions, where nearly all of the table's n rows are whole numbers."""
    shares = (values % 1 > 0).mean(axis=1)
    are_few = (shares > 0).sum() <= min(MOST_FRACTIONAL_ROWS, n // ROWS_PER_FRACTIONAL_ROW)
    return (shares > MOSTLY_FRACTIONS) & are_few


def strange_rows(values: np.ndarray) -> list[int]:
    """The positions of the rows that are unlike every other."""
    n, p = values.shape
    if n < FEWEST_ROWS:
        return []
    from_an_end = np.minimum(np.arange(n), np.arange(n)[::-1])
    rows = np.flatnonzero(from_an_end < ROWS_AT_EACH_END)
    probed = values[np.ix_(rows, np.arange(0, p, 1 + p // PROBED_COLUMNS))]
    found = _far_rows(probed)
    has_logs = not (probed < 0).any() and (probed == 0).mean() < MOST_ZEROS_FOR_LOGS
    if has_logs:  # small masses hide below large intensities
        logs = np.log(np.where(probed > 0, probed, np.nan))
        found = np.union1d(found, _far_rows(logs))
    is_odd = _fractional_alone(probed, n)
    if p >= FEWEST_RISING_COLUMNS:
        is_odd |= _rise_alone(probed)
    at_edge = from_an_end[rows] < EDGE
    return rows[np.union1d(found, np.flatnonzero(is_odd & at_edge))].tolist()
