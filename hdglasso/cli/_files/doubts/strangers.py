"""Rows of another kind, such as ids, masses or a second header."""

import numpy as np
import pandas as pd

EDGE = 6  # rows at the top or the bottom, where files keep what is no sample
ROWS_AT_EACH_END = 1000


def _follow_the_profile(values: np.ndarray, rows: np.ndarray) -> bool:
    """A deeply sequenced sample is far out everywhere, but is high and low where the others are."""
    frame = pd.DataFrame(values.T)
    profile = pd.concat([frame.median(axis=1), frame[rows]], axis=1).corr("spearman").iloc[0, 1:]
    return bool((profile > max(0.5, 3 / np.sqrt(len(frame)))).all())


def _far_rows(values: np.ndarray) -> np.ndarray:
    """The few rows that lie far out in most columns: farther than the spread among the rest can explain."""
    deviations = pd.DataFrame(values) - pd.DataFrame(values).median()
    scale = deviations.abs().quantile(0.75)
    scores = (deviations / scale.where(scale > 0)).dropna(axis=1, how="all")
    if scores.shape[1] < 2:
        return np.array([], dtype=int)
    distance = scores.abs().quantile(0.4, axis=1, interpolation="lower").where(scores.count(axis=1) > 1).fillna(0)
    order = np.argsort(-distance.to_numpy())
    ranked = distance.to_numpy()[order]
    typical = max(np.median(ranked), 0.4)
    skew = np.clip(np.nan_to_num((scores.quantile(0.85) / scores.quantile(0.15).abs()).median()), 1, 4)
    for count in range(min(EDGE, len(values) // 5), 0, -1):
        rows, runner_up = order[:count], max(ranked[count], 1)
        at_edge = (np.minimum(rows, len(values) - 1 - rows) < count + 1).all()
        one_sided = (np.sign(scores.iloc[rows]).mean(axis=1).abs() > 0.8).all()
        margin = skew * max(2.5 + (15 + 40 / scores.shape[1]) / len(values), (runner_up / typical) ** 2 / 4)
        if ranked[count - 1] > runner_up * margin * (1 if at_edge else 20 if one_sided else np.inf) and not (
            _follow_the_profile(values, rows)
        ):
            return rows
    return order[:0]


def strange_rows(values: np.ndarray) -> list[int]:
    n, p = values.shape
    if n < 6:
        return []
    rows = np.flatnonzero(np.minimum(np.arange(n), np.arange(n)[::-1]) < ROWS_AT_EACH_END)
    sample = values[np.ix_(rows, np.arange(0, p, 1 + p // 200))]
    found = _far_rows(sample)
    if not (sample < 0).any() and (sample == 0).mean() < 0.1:  # small masses hide below large intensities
        found = np.union1d(found, _far_rows(np.log(np.where(sample > 0, sample, np.nan))))
    rises = (np.diff(sample) > 0).mean(axis=1) if p >= 10 else np.zeros(len(rows))
    in_order = (rises == 1) & (np.sort(rises)[-3] < 0.5 + 1.2 / np.sqrt(sample.shape[1])) & (np.median(rises) < 0.6)
    fractional = (sample % 1 > 0).mean(axis=1)
    among_integers = (fractional > 0.6) & ((fractional > 0).sum() <= min(3, n // 10))
    at_edge = np.minimum(rows, n - 1 - rows) < 3
    return rows[np.union1d(found, np.flatnonzero((in_order | among_integers) & at_edge))].tolist()
