"""Steps before a fit to counts: choosing the variables, and log-ratios."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from hdglasso._base.arguments import check_choice, check_flag, check_integer, check_number
from hdglasso._data.blocks import RowBlocks, is_elsewhere
from hdglasso._data.cleaning import is_stored_zero
from hdglasso._data.containers import GENES, LabelledMatrix, is_anndata, is_biom_table
from hdglasso._data.frames import as_pandas, as_table
from hdglasso._data.intake import dense_rows
from hdglasso._data.opened import take_table
from hdglasso._data.preparation import Preparation
from hdglasso._data.row_labels import split_off_column
from hdglasso._data.tables import as_matrix, labelled, name_columns
from hdglasso._data.transforms.mclr import Mclr

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Filtered:
    """The result of `filter_variables`. Printing it says what was removed.

    Attributes
    ----------
    data : DataFrame, AnnData, BIOM table or LabelledMatrix
        The columns that stay, in the kind of table that was passed. A bare matrix becomes a `LabelledMatrix`, with
        their old positions as labels. An AnnData has the ``layer`` as its ``X``. Sparse data stay sparse.
    removed : DataFrame
        By label: the first ``reason`` that applied, the ``prevalence`` and the ``variance``.
    """

    data: Any
    removed: pd.DataFrame

    def __repr__(self) -> str:
        kept = self.data.shape[0 if is_biom_table(self.data) else 1]
        parts = [
            f"{len(some):,} {reason} ({name_columns(range(len(some)), some.index.tolist())})"
            for reason, some in self.removed.groupby("reason", sort=False)
        ]
        return f"kept {kept:,} of {kept + len(self.removed):,} variables" + "".join(
            f"; removed {each}" for each in parts
        )


def _column_summaries(rows: RowBlocks) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Over the observed entries: the share that is not zero, the variance, and whether any two differ."""
    p = rows.shape[1]
    seen, nonzero, sums, squares, origin = np.zeros(p), np.zeros(p), np.zeros(p), np.zeros(p), np.full(p, np.nan)
    for block in rows.blocks():
        origin = np.where(np.isnan(origin), np.fmin.reduce(block), origin)
        seen += (~np.isnan(block)).sum(axis=0)
        nonzero += ((np.abs(block) > 0) & ~is_stored_zero(block)).sum(axis=0)
        with np.errstate(over="ignore", invalid="ignore"):
            np.nan_to_num(np.subtract(block, origin, out=block), copy=False)
            sums += block.sum(axis=0)
            squares += np.einsum("ij,ij->j", block, block)
    seen = np.maximum(seen, 1)
    return nonzero / seen, np.maximum(squares / seen - (sums / seen) ** 2, 0), squares > 0


def _varies_in_every_group(rows: RowBlocks, groups: Any) -> np.ndarray:
    import pandas as pd

    numbers = pd.factorize(pd.Series(as_pandas(groups)))[0]
    if len(numbers) != rows.shape[0]:
        raise ValueError(f"groups has {len(numbers)} entries, but data has {rows.shape[0]} rows")
    by_group = (rows.take(np.flatnonzero(numbers == k)) for k in range(numbers.max() + 1))
    return np.all([_column_summaries(own)[2] for own in by_group], axis=0)


def _columns_of(data: Any, table: LabelledMatrix, kept: np.ndarray, layer: str | None, group_column: list[str]) -> Any:
    """The `kept` columns of `table`, in a container like the `data` that it came from."""
    labels = [table.labels[j] for j in kept]
    if is_anndata(data):
        is_kept = data.var_names.isin(labels)
        if not data.var_names.is_unique:  # an antibody has the name of its gene
            is_kept &= (data.var["feature_types"] == GENES).to_numpy()
        part = data[:, is_kept]
        part = part.to_memory() if part.isbacked else part.copy()
        if layer is not None:
            part.X = part.layers[layer]
        return part
    if is_biom_table(data):
        return data.filter(labels, axis="observation", inplace=False)
    if hasattr(data, "iloc"):
        return data.iloc[:, data.columns.get_indexer([*labels, *group_column])]
    return table.columns_at(kept)


def filter_variables(
    data: Any,
    *,
    min_prevalence: float | None = None,
    min_variance: float | None = None,
    most_variable: int | None = None,
    drop_constant: bool = True,
    groups: Any = None,
    layer: str | None = None,
) -> Filtered:
    """Leave out variables that are rare, or hardly vary. The rules apply in the order below, to the values as they are.

    Parameters
    ----------
    data : table, sparse matrix or AnnData of shape (n, p)
        Missing values are passed over.
    drop_constant : bool
        Remove those with a single value.
    groups : array of shape (n,) or str, optional
        Each row's group, or the name of the column that holds it, which stays in the result. A variable that has a
        single value in any one group then counts as constant.
    min_prevalence : float, optional
        The least share of the samples in which a variable is not zero.
    min_variance : float, optional
        With divisor n.
    most_variable : int, optional
        Keep only so many, those with the largest variance.
    layer : str, optional
        Of an AnnData, in place of its ``X``.

    Returns
    -------
    Filtered
        With the remaining ``data``, and a table of those ``removed``.

    Examples
    --------
    >>> import hdglasso as hg
    >>> print(hg.filter_variables([[3, 0, 1, 5], [0, 0, 1, 2], [4, 9, 1, 0]], min_prevalence=0.5))
    kept 2 of 4 variables; removed 1 too rare (column 1); removed 1 constant (column 2)
    """
    import pandas as pd

    data = as_table(data, "data")
    variables, group_column = data, []
    if isinstance(groups, str):
        group_column = [groups]
        variables, groups = split_off_column(data, groups, "groups")
    table = take_table(variables, "data", layer).contents
    if not isinstance(table, LabelledMatrix):
        values, labels = (table, None) if sparse.issparse(table) or is_elsewhere(table) else as_matrix(table, "data")
        table = LabelledMatrix(values, labels or list(range(values.shape[-1])))
    rows = RowBlocks.of(table.values, private=False)
    prevalence, variance, varies = _column_summaries(rows)
    if groups is not None:
        varies &= _varies_in_every_group(rows, groups)
    reasons = np.where(~varies & check_flag("drop_constant", drop_constant), "constant", "").astype(object)
    if min_prevalence is not None:
        reasons[(reasons == "") & (prevalence < check_number("min_prevalence", min_prevalence, 0, 1))] = "too rare"
    if min_variance is not None:
        reasons[(reasons == "") & (variance < check_number("min_variance", min_variance))] = "of low variance"
    if most_variable is not None:
        left = np.flatnonzero(reasons == "")
        ranked = left[np.argsort(-variance[left], kind="stable")]
        reasons[ranked[check_integer("most_variable", most_variable) :]] = "not among the most variable"
    if not (kept := np.flatnonzero(reasons == "")).size:
        raise ValueError(f"the filters leave no variable; the highest prevalence is {prevalence.max():.3g}")
    columns = {"reason": reasons, "prevalence": prevalence, "variance": variance}
    removed = pd.DataFrame(columns, pd.Index(table.labels, tupleize_cols=False))[reasons != ""]
    return Filtered(_columns_of(data, table, kept, layer, group_column), removed)


def log_ratios(counts: Any, method: str = "clr", *, layer: str | None = None) -> Any:
    """The centred log-ratios of counts. To fit a graph, pass the counts with ``transform="clr"`` or ``"mclr"``.

    Parameters
    ----------
    counts : table, sparse matrix or AnnData of shape (n, p)
        A sample in each row.
    method : {"clr", "mclr"}
        "clr" is log(count + 1) less its mean over the row. "mclr" leaves zeros, takes the log of the others less
        their mean in the row, and raises all of those until the least is 1.
    layer : str, optional
        Of an AnnData, in place of its ``X``.

    Returns
    -------
    array or DataFrame of shape (n, p)
        Dense, and labelled like `counts`.

    References
    ----------
    Aitchison (1982). The statistical analysis of compositional data. Journal of the Royal Statistical Society B 44.

    Yoon, Gaynanova and Müller (2019). Microbial networks in SPRING. Frontiers in Genetics 10.

    Examples
    --------
    >>> import hdglasso as hg
    >>> print(hg.log_ratios([[0, 3], [1, 1]]).round(3))
    [[-0.693  0.693]
     [ 0.     0.   ]]
    """
    preparation = Preparation(transform=check_choice("method", method, ("clr", "mclr")))
    given = dense_rows(take_table(counts, "counts", layer), preparation)
    transform = preparation.transform_of(given.rows)
    values = transform.log_ratios(given.rows) if isinstance(transform, Mclr) else transform.values()
    return labelled(values, given.labels, given.row_names)
