"""Exact totals of any part of a table: scale scores among the columns, and subtotals of long runs of rows."""

import numpy as np

MOST_COLUMNS, SPARE_ROWS = 1000, 10
UNEXPLAINED = 0.01  # of a column's spread: what rounding may leave of a mean
CANDIDATE_ROWS, PROBES, SHORTEST_RUN = 50, 20, 8


def total_columns(values: np.ndarray) -> dict[int, str]:
    """Columns that equal a sum or a mean of others, some perhaps reverse-keyed. Shares of a whole are no such thing."""
    if values.shape[1] > MOST_COLUMNS:
        return {}
    top = values[: 20 * MOST_COLUMNS]
    rows = values[np.flatnonzero(np.isfinite(top.sum(axis=1)))[: values.shape[1] + 20 * SPARE_ROWS]]
    if len(rows) < values.shape[1] + SPARE_ROWS:
        return {}
    rows -= rows.mean(axis=0)
    spreads, found = np.sqrt(np.einsum("ij,ij->j", rows, rows)), {}
    rows /= np.where(spreads > 0, spreads, np.inf)
    gram = np.nan_to_num(rows.T @ rows, copy=False)
    np.fill_diagonal(gram, 1 + 1e-9)
    triangle = np.linalg.cholesky(gram).T  # a pivot is what the earlier columns leave unexplained
    dependent = np.abs(triangle.diagonal()) < UNEXPLAINED
    for j in np.flatnonzero(dependent)[:100]:
        others = np.flatnonzero(~dependent[:j])
        shares = np.append(-np.linalg.lstsq(triangle[:, others], triangle[:, j])[0], 1)
        used = np.abs(shares) > 2 * UNEXPLAINED * np.abs(shares).max()
        columns = np.append(others, j)[used]
        terms = shares[used] / spreads[columns]
        if len(terms) < 3 or abs(np.sign(terms).sum()) == len(terms):
            continue
        # The total has the odd size out, as a mean does, or the odd sign, or else the widest spread.
        total = np.lexsort(
            (
                -spreads[columns],
                np.sign(terms) * np.sign(terms).sum() > 0,
                -np.round(np.abs(terms / np.median(np.abs(terms)))),
            )
        )[0]
        parts = np.abs(np.delete(terms, total) / terms[total])
        for name, size in (("the sum", 1), ("the mean", 1 / len(parts))):
            if np.allclose(parts, size, rtol=0.03):
                found[int(columns[total])] = name
    return found


def subtotal_rows(values: np.ndarray) -> dict[int, str]:
    """Rows that sum a run of any length just above or below them."""
    probes = np.nan_to_num(values[:, :: 1 + values.shape[1] // (PROBES if len(values) < 10_000 else 4)])
    running, found = np.cumsum(np.pad(probes, ((1, 0), (0, 0))), axis=0), {}
    for i in np.argsort(-np.abs(probes / (np.abs(probes).mean(axis=0) + 1e-300)).sum(axis=1))[:CANDIDATE_ROWS].tolist():
        if len(np.unique(probes[i][probes[i] != 0])) < 3:
            continue
        above = running[: max(0, i + 1 - SHORTEST_RUN)], running[i] - probes[i]
        below = running[i + 1 + SHORTEST_RUN :], running[i + 1] + probes[i]
        for ends, target in (above, below):
            near = ends[np.abs(ends[:, 0] - target[0]) <= 1e-9 * (np.abs(running[-1, 0]) + np.abs(probes[i, 0]))]
            if (np.abs(near - target) <= 1e-9 * (np.abs(running[-1]) + np.abs(probes[i]))).all(axis=1).any():
                found[i] = "the sum"
    return found
