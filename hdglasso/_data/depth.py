"""Sequencing depth as a covariate of log-ratios.

A shallow sample has more zeros, which log(count + 1) raises and mclr lowers. So all rare taxa seem to move together.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hdglasso._data.cleaning import is_fraction
from hdglasso._data.rows import Rows
from hdglasso._data.transforms.clr import columns_by_block

DEPTH = "sequencing depth"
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
    if depths.std() <= LEAST_SPREAD:
        return []
    return [depths] if is_mclr else [depths, (depths - depths.mean()) ** 2]


def with_depth_adjusted(given: Rows) -> Rows:
    """The rows, with covariates for each block of taxa whose depth varies. clr also evens out what blooms do."""
    preparation = given.preparation
    tables = columns_by_block(preparation.settings.get("blocks"))
    terms = [term for columns in tables for term in _terms_of_table(given, columns)]
    design = given.design
    if terms:
        covariates = np.column_stack(terms if design.covariates is None else [design.covariates, *terms])
        design = replace(design, covariates=covariates, covariate_names=(*design.covariate_names, DEPTH))
    if preparation.kind.is_pearson:
        preparation = replace(preparation, settings=preparation.settings | {"evens_depth": True})
    return replace(given, design=design, preparation=preparation)
