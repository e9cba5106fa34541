"""Exact totals of any part of a table: scale scores among the columns, and subtotals of long runs of rows."""

import numpy as np

UNEXPLAINED = 0.01  # of a column's spread: what rounding may leave of a mean
WEIGHT_TOLERANCE = 0.03  # relative: how far from 1, or from 1 / k, the weights of a total's k parts may be
RIDGE = 1e-9  # on the diagonal of the correlations, so that they can be factorised even if they are singular
FEWEST_SPARE_ROWS = 10  # beyond the number of columns; with fewer, a column depends on the others by chance
SHORTEST_RUN = 8  # shorter runs are left to `summary_rows`
FEWEST_DISTINCT = 3  # non-zero values in a subtotal; fewer match by chance
SUM_ERROR = 1e-9  # relative: what rounding may leave of a running sum

# How much is looked at. More would be surer, and slower.
MOST_COLUMNS = 1000
SEARCHED_ROWS = 20_000  # for complete ones
MOST_SPARE_ROWS = 200
MOST_DEPENDENT_COLUMNS = 100
CANDIDATE_ROWS = 50
PROBES = 20
LONG_TABLE = 10_000  # rows
PROBES_IN_LONG_TABLE = 4


def _total_among(terms: np.ndarray, spreads: np.ndarray) -> int:
    """Which column of a linear relation, with these coefficients, is the total of the others.

    It has the odd size out, as a mean does, or else the odd sign, or else the widest spread.
    """
    sizes = np.round(np.abs(terms / np.median(np.abs(terms))))
    has_usual_sign = np.sign(terms) * np.sign(terms).sum() > 0
    return np.lexsort((-spreads, has_usual_sign, -sizes))[0]


def total_columns(values: np.ndarray) -> dict[int, str]:
    """Columns that equal a sum or a mean of others, some perhaps reverse-keyed. Shares of a whole are no such thing.

    The Cholesky factor of the correlations shows which columns depend on earlier ones. Each such relation is then
    solved for, and reported if its weights are those of a sum or a mean.
    """
    p = values.shape[1]
    if p > MOST_COLUMNS:
        return {}
    complete = np.flatnonzero(np.isfinite(values[:SEARCHED_ROWS].sum(axis=1)))
    rows = values[complete[: p + MOST_SPARE_ROWS]]
    if len(rows) < p + FEWEST_SPARE_ROWS:
        return {}
    rows -= rows.mean(axis=0)
    spreads = np.sqrt(np.einsum("ij,ij->j", rows, rows))
    rows /= np.where(spreads > 0, spreads, np.inf)
    gram = np.nan_to_num(rows.T @ rows, copy=False)
    np.fill_diagonal(gram, 1 + RIDGE)
    triangle = np.linalg.cholesky(gram).T  # a pivot is what the earlier columns leave unexplained
    dependent = np.abs(triangle.diagonal()) < UNEXPLAINED
    found = {}
    for j in np.flatnonzero(dependent)[:MOST_DEPENDENT_COLUMNS]:
        others = np.flatnonzero(~dependent[:j])
        coefficients = np.linalg.lstsq(triangle[:, others], triangle[:, j])[0]
        relation = np.append(-coefficients, 1)  # with these weights, the standardised columns sum to zero
        used = np.abs(relation) > 2 * UNEXPLAINED * np.abs(relation).max()
        columns = np.append(others, j)[used]
        terms = relation[used] / spreads[columns]
        are_shares_of_a_whole = abs(np.sign(terms).sum()) == len(terms)
        if len(terms) < 3 or are_shares_of_a_whole:
            continue
        total = _total_among(terms, spreads[columns])
        weights = np.abs(np.delete(terms, total) / terms[total])
        for kind, expected in (("the sum", 1), ("the mean", 1 / len(weights))):
            if np.allclose(weights, expected, rtol=WEIGHT_TOLERANCE):
                found[int(columns[total])] = kind
    return found


def _any_row_equals(rows: np.ndarray, target: np.ndarray, tolerance: np.ndarray) -> bool:
    near = rows[np.abs(rows[:, 0] - target[0]) <= tolerance[0]]  # the first column rules out most of them cheaply
    return bool((np.abs(near - target) <= tolerance).all(axis=1).any())


def subtotal_rows(values: np.ndarray) -> dict[int, str]:
    """Rows that sum a run of any length just above or below them. Only the largest rows are tried."""
    n_probes = PROBES if len(values) < LONG_TABLE else PROBES_IN_LONG_TABLE
    probes = np.nan_to_num(values[:, :: 1 + values.shape[1] // n_probes])
    running = np.cumsum(np.pad(probes, ((1, 0), (0, 0))), axis=0)  # row i has the sum of the rows before i
    sizes = np.abs(probes / (np.abs(probes).mean(axis=0) + 1e-300)).sum(axis=1)
    found = {}
    for i in np.argsort(-sizes)[:CANDIDATE_ROWS].tolist():
        row = probes[i]
        if len(np.unique(row[row != 0])) < FEWEST_DISTINCT:
            continue
        # A run sums to this row if the running sums at its two ends differ by the row.
        tolerance = SUM_ERROR * (np.abs(running[-1]) + np.abs(row))
        starts_above = running[: max(0, i + 1 - SHORTEST_RUN)]
        stops_below = running[i + 1 + SHORTEST_RUN :]
        sums_above = _any_row_equals(starts_above, running[i] - row, tolerance)
        sums_below = _any_row_equals(stops_below, running[i + 1] + row, tolerance)
        if sums_above or sums_below:
            found[i] = "the sum"
    return found
