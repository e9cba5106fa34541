"""What repeated rows of the same subjects do to the variance of a correlation.

- Each subject's rows may be a series, wherever they stand in the table.
- Where their means stay in the rows, a pair's variance grows by (m - 1) times the product of its two intraclass
  correlations, for subjects of m rows.
- Subjects may differ in their correlations. That shows in how far those stray from the pooled ones.

Every array is p x n, as in `dependence.py`.
"""

import math
from dataclasses import replace

import numpy as np

from hdglasso._data.dependence import Dependence, measure_dependence, serial_autocorrelations, unit_rows
from hdglasso._data.design import Design
from hdglasso._data.series import lists_patterns

FEWEST_SUBJECTS = 3  # whose differences are measured
MOST_SUBJECTS = 200  # and so many stand for any more
MOST_VARIABLES = 100
LEAST_EXCESS = 1.1  # a smaller factor changes no test by much
STANDARD_ERRORS = 4.0


def _evenly(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def subjects_apart(rows: np.ndarray, design: Design) -> tuple[np.ndarray, np.ndarray]:
    """The rows less their subjects' means, and each variable's intraclass correlation."""
    assert design.subjects is not None
    n = rows.shape[1]
    inside = rows - replace(design, weights=None).subject_means(rows.T)[design.subjects].T
    left = np.einsum("it,it->i", inside, inside) * (n - 1) / (n - design.n_subjects)
    return inside, np.clip(np.einsum("it,it->i", rows, rows) - left, 0, 1)


def _excess_between_subjects(rows: np.ndarray, design: Design, dependence: Dependence) -> float:
    """The variance of a correlation by its spread over the subjects, over that which `dependence` gives it."""
    assert design.subjects is not None
    n = rows.shape[1]
    chosen = np.argsort(np.abs(rows).sum(axis=1), kind="stable")[_evenly(len(rows), MOST_VARIABLES)]
    rows = rows[chosen]
    freedom = design.subject_sizes - design.is_within
    shares = design.subject_weights * freedom / design.subject_sizes
    shares /= shares.sum()
    subjects = np.flatnonzero(shares)
    subjects = subjects[_evenly(len(subjects), MOST_SUBJECTS)]
    if len(subjects) < FEWEST_SUBJECTS or len(rows) < 2:
        return 1.0
    pooled = rows @ rows.T
    squares = np.zeros_like(pooled)
    for alike, own_rows in design.rows_in_stacks(subjects):
        own = rows.T[own_rows]  # subjects x rows x variables
        strays = own.transpose(0, 2, 1) @ own - shares[alike, None, None] * pooled
        squares += np.einsum("sjk,sjk->jk", strays, strays)
    heads, tails = np.triu_indices(len(rows), 1)
    variances = (1 + pooled[heads, tails] ** 2) * dependence.inflation(chosen[heads], chosen[tails]) / design.size(n, 0)
    own_shares = shares[subjects]
    parts = own_shares * (1 - own_shares)  # of the pooled variance, that each subject's strays show
    excess = float(squares[heads, tails].sum() / (variances.sum() * parts.sum()))
    n_terms = len(heads) * parts.sum() ** 2 / np.sum(parts**2)
    return excess if excess > max(LEAST_EXCESS, 1 + STANDARD_ERRORS * math.sqrt(2 / n_terms)) else 1.0


def serial_dependence(rows: np.ndarray, design: Design) -> Dependence:
    """That of the order of the rows and of their subjects, with no tail."""
    if design.subjects is None or design.n_subjects == rows.shape[1]:
        autocorrelations = serial_autocorrelations(rows)
        is_series = autocorrelations is not None and not lists_patterns(rows)
        return Dependence(autocorrelations=autocorrelations if is_series else None)
    rows = unit_rows(rows)
    by_subject = design.rows_by_subject
    n = rows.shape[1]
    if design.is_within:
        autocorrelations = serial_autocorrelations(rows[:, by_subject])
        return Dependence(autocorrelations=autocorrelations, uncentred_share=1 - design.n_subjects / n)
    inside, intraclass = subjects_apart(rows, design)
    autocorrelations = serial_autocorrelations(inside[:, by_subject])
    if autocorrelations is not None:
        autocorrelations *= (1 - intraclass)[:, None]
    n_companions = design.subject_sizes @ design.subject_sizes / n - 1  # of a typical row
    return Dependence(autocorrelations=autocorrelations, clustering=intraclass * math.sqrt(n_companions))


def dependence_under(design: Design, residuals: np.ndarray, variables: np.ndarray, clumping: float = 1.0) -> Dependence:
    """That of the residuals of these variables, beyond what the design's `size` allows for.

    `clumping` is as in `measure_dependence`.
    """
    has_subjects = design.subjects is not None and design.n_subjects < residuals.shape[1]
    dependence = measure_dependence(residuals, clumping * design.unevenness, in_order=not has_subjects)
    if not has_subjects:
        return Dependence(dependence.tail) if dependence.is_series and lists_patterns(variables) else dependence
    dependence = replace(serial_dependence(residuals, design), tail=dependence.tail)
    excess = _excess_between_subjects(
        unit_rows(residuals), design, replace(dependence, tail=dependence.tail * clumping)
    )
    return replace(dependence, tail=dependence.tail * excess)
