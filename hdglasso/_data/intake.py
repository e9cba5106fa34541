"""From what the caller passed to the type of `Input` that suits it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hdglasso._base.arguments import check_integer
from hdglasso._base.errors import option, warn
from hdglasso._data.blocks import RowBlocks, is_elsewhere
from hdglasso._data.centering import reject_empty_columns
from hdglasso._data.cleaning import restore_whole_numbers
from hdglasso._data.columns import Columns, plain_levels
from hdglasso._data.design import SIMPLE
from hdglasso._data.input import PLAIN, CovarianceInput, Input
from hdglasso._data.keying import keyed_covariance
from hdglasso._data.level_order import reject_contradicted_orders
from hdglasso._data.moments import Frame, survey
from hdglasso._data.opened import Table, take_table
from hdglasso._data.preparation import Preparation
from hdglasso._data.rows import DenseRows, Rows
from hdglasso._data.stated import NOTHING_STATED, Stated, check_rows_of_subjects, with_blocks, with_design
from hdglasso._data.streamed import BlockRows, row_map
from hdglasso._data.tables import check_finite, check_rows, looks_like_covariance

# The values of ``missing`` that an error may offer, since the caller's function takes them.
Remedies = Sequence[str]
BOTH_REMEDIES = ("pairwise", "complete")


def advice_on_gaps(remedies: Remedies, preparation: Preparation) -> str:
    """A clause for an error about missing values."""
    usable = [remedy for remedy in remedies if remedy != "pairwise" or not preparation.kind.is_log_ratio]
    if not usable:
        return ""
    return f"; pass {' or '.join(option('missing', remedy) for remedy in usable)} to use the rest"


def _check_complete_rows(complete: np.ndarray, name: str, preparation: Preparation, remedies: Remedies) -> None:
    count = np.count_nonzero(complete)
    remedy = advice_on_gaps([remedy for remedy in remedies if remedy == "pairwise"], preparation)
    if count < preparation.kind.fewest_rows:
        raise ValueError(f"{name} has {count} complete rows{remedy}")
    if count < len(complete) / 2:
        warn(f"only {count:,} of the {len(complete):,} rows are complete, and the others are dropped{remedy}")


def _names_of_kept(row_names: Any, kept: np.ndarray | None) -> Any:
    """What a message calls the rows that are left: their names, or else their places among the caller's."""
    if kept is None:
        return row_names
    return np.flatnonzero(kept) if row_names is None else row_names[kept]


def dense_rows(table: Table, preparation: Preparation = PLAIN, remedies: Remedies = ()) -> DenseRows:
    """A checked copy of the table in memory."""
    transform = preparation.kind
    matrix, labels = table.numbers()
    matrix = check_rows(
        matrix,
        table.name,
        labels,
        allow_missing=preparation.missing != "error",
        remedy=advice_on_gaps(remedies, preparation),
        fewest_rows=transform.fewest_rows,
    )
    kept = None
    if preparation.missing == "complete" and np.isnan(matrix).any():
        kept = ~np.isnan(matrix).any(axis=1)
        reject_empty_columns(matrix, labels, table.name)
        _check_complete_rows(kept, table.name, preparation, remedies)
        matrix = matrix[kept]
    matrix = np.array(matrix, order="C")
    restore_whole_numbers(matrix)
    transform.check([matrix], labels, _names_of_kept(table.row_names, kept))

    levels = {}
    for j, label in enumerate(labels or ()):
        if label in table.levels:
            levels[j] = plain_levels(list(table.levels[label].values()))
    if table.is_frame:  # whoever builds a LabelledMatrix has settled its levels
        reject_contradicted_orders(matrix, levels, labels)
    kind = transform.column_kind
    columns = Columns(kind, tuple((j, kind, own) for j, own in levels.items()))
    return DenseRows(
        data=matrix,
        labels=labels,
        n_samples=len(matrix),
        preparation=replace(preparation, columns=columns),
        design=SIMPLE if kept is None else SIMPLE.take(np.flatnonzero(kept)),
        kept=kept,
        row_names=table.row_names,
        lost_columns=table.lost_columns,
    )


def _block_rows(table: Table, preparation: Preparation, remedies: Remedies) -> BlockRows | None:
    """The table as blocks of rows; None if it is small, or if its preparation needs all the rows at once."""
    stored = table.for_blocks() if preparation.kind.is_row_by_row else None
    if stored is None:
        return None
    values, labels = stored
    blocks = RowBlocks.of(values)
    found = survey(blocks)
    # One row with each column's worst fault stands for them all.
    faults = np.where(found.infinite, np.inf, np.where(found.gaps, np.nan, 0))[None]
    remedy = advice_on_gaps(remedies, preparation)
    check_finite(faults, table.name, labels, allow_missing=preparation.missing != "error", remedy=remedy)
    kept = None
    if found.gaps.any():
        if preparation.missing == "pairwise":
            return None
        kept = found.complete
        _check_complete_rows(kept, table.name, preparation, remedies)
        blocks = blocks.take(np.flatnonzero(kept))
    extremes = np.array([found.low, found.high])
    mapping = row_map(preparation, blocks)
    if mapping is not None:
        preparation.kind.check(blocks.blocks(), labels, _names_of_kept(table.row_names, kept))
        found = survey(blocks, mapping)
    return BlockRows(
        blocks=blocks,
        frame=Frame.from_survey(found, mapping is None),
        extremes=extremes,
        signature=blocks.signature() if is_elsewhere(blocks.source) else None,
        labels=labels,
        n_samples=blocks.shape[0],
        preparation=replace(preparation, columns=Columns(preparation.kind.column_kind)),
        design=SIMPLE if kept is None else SIMPLE.take(np.flatnonzero(kept)),
        kept=kept,
        row_names=table.row_names,
        lost_columns=table.lost_columns,
    )


def rows_of(
    table: Table, preparation: Preparation = PLAIN, remedies: Remedies = BOTH_REMEDIES, stated: Stated = NOTHING_STATED
) -> Rows:
    """The table as rows to fit, in the storage that suits it. `stated` has been split from the data."""
    if stated.blocks is not None:
        preparation = with_blocks(preparation, stated.blocks, table.labels, np.shape(table.contents)[-1])
    needs_all_rows = stated.variation == "between" or stated.reverse is not None
    in_blocks = None if needs_all_rows else _block_rows(table, preparation, remedies)
    if in_blocks is not None:
        return with_design(in_blocks, stated)
    given = with_design(dense_rows(table, preparation, remedies), stated)
    assert isinstance(given, DenseRows)
    if given.n_samples > 2 and looks_like_covariance(given.rows):
        warn("data is square and symmetric, and is read as samples; pass a covariance matrix as cov=")
    return given.settled()


def rows_of_data(data: Any, layer: str | None, preparation: Preparation, remedies: Remedies, stated: Stated) -> Rows:
    """The same, from the caller's own arguments."""
    data, stated = stated.split_from(data)
    given = rows_of(take_table(data, "data", layer), preparation, remedies, stated)
    check_rows_of_subjects(given)
    return given


def check_source(data: Any, cov: Any, preparation: Preparation, layer: str | None) -> None:
    if (data is None) == (cov is None):
        raise ValueError("pass either data (n x p) or cov (p x p), and not both")
    if cov is not None and (preparation.transform is not None or preparation.missing != "error" or layer is not None):
        raise ValueError("transform, missing and layer apply to data, not to cov")


def check_input(
    data: Any,
    cov: Any,
    n_samples: int | None,
    preparation: Preparation = PLAIN,
    n_threads: int | None = 1,
    layer: str | None = None,
    remedies: Remedies = BOTH_REMEDIES,
    stated: Stated = NOTHING_STATED,
) -> Input:
    """The input of a function that takes either `data` or `cov`, as `glasso_path` does."""
    check_source(data, cov, preparation, layer)
    if n_samples is not None:
        n_samples = check_integer("n_samples", n_samples, 2)
    if cov is not None:
        replace(stated, reverse=None).reject_for_covariance()
        covariance = CovarianceInput.of(cov, "cov", n_samples, n_threads)
        return covariance if stated.reverse is None else keyed_covariance(covariance, stated.reverse)
    given = rows_of_data(data, layer, preparation, remedies, stated)
    n_rows = given.n_samples + given.n_dropped
    if n_samples not in (None, n_rows):
        raise ValueError(f"n_samples is {n_samples}, but data has {n_rows} rows")
    return given
