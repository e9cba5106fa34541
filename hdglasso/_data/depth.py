"""Sequencing depth as a covariate of log-ratios.

A shallow sample has more zeros, which log(count + 1) raises and mclr lowers. So all rare taxa seem to move together.

What matters to log(count + 1) is the depth that is left for a typical taxon, which also falls when one taxon blooms.
The mean log count measures that. But it holds the abundances too, and adjusting for those makes edges. So it stands in
for the log of the total only where it is mostly that.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hdglasso._data.cleaning import is_fraction
from hdglasso._data.rows import Rows
from hdglasso._data.transforms.clr import columns_by_block

DEPTH = "sequencing depth"
LEAST_SHARE = 0.8  # of the variance of the mean log count, that the log of the total must explain
LEAST_SPREAD = 0.01  # of the log depths; a smaller one is that of rarefied counts, or of rounded shares


def _by_row(given: Rows, summarize: Callable[[np.ndarray], np.ndarray], columns: Any = slice(None)) -> np.ndarray:
    return np.concatenate([summarize(rows[:, columns]) for rows in given.row_blocks()])


def _are_shares_with_zeros(given: Rows) -> bool:
    has_fractions = any(is_fraction(rows).any() for rows in given.row_blocks())
    return has_fractions and _by_row(given, lambda rows: (rows == 0).any(axis=1)).mean() > 0.5


def _terms_of_table(given: Rows, columns: Any) -> list[np.ndarray]:
    is_mclr = not given.preparation.kind.is_pearson
    totals = _by_row(given, lambda rows: rows.sum(axis=1), columns)
    if is_mclr and _are_shares_with_zeros(given):  # then the smallest share is about one read
        totals /= _by_row(given, lambda rows: np.where(rows > 0, rows, np.inf).min(axis=1), columns)
    depths = np.log(np.where(totals > 0, totals, 1))
    if depths.std() < LEAST_SPREAD:
        return []
    if is_mclr:
        return [depths]
    typical = _by_row(given, lambda rows: np.log1p(rows).mean(axis=1), columns)
    typical -= typical.mean()
    is_mostly_depth = np.mean(typical * depths) ** 2 > LEAST_SHARE * typical.var() * depths.var()
    return [typical, typical**2] if is_mostly_depth else [depths]


def log_depths(given: Rows) -> np.ndarray | None:
    """The covariates, with some for each block of taxa whose depth varies; None if none does."""
    tables = columns_by_block(given.preparation.settings.get("blocks"))
    terms = [term for columns in tables for term in _terms_of_table(given, columns)]
    return np.column_stack(terms) if terms else None
