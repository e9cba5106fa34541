"""The intake of groups: from a value for each row, or from a table or a covariance for each group."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hdglasso._base.arguments import check_integer
from hdglasso._base.errors import naming_group
from hdglasso._data.grouped import Grouped, GroupedCovariances, GroupedRows
from hdglasso._data.input import CovarianceInput
from hdglasso._data.intake import BOTH_REMEDIES, advice_on_gaps, check_source, rows_of, rows_of_data
from hdglasso._data.opened import Table, take_table
from hdglasso._data.preparation import Preparation
from hdglasso._data.row_labels import FEWEST_ROWS, numbered_groups, require_group_sizes
from hdglasso._data.sequence import has_an_order, in_sequence
from hdglasso._data.stated import NOTHING_STATED, Stated, check_rows_of_subjects, require_alike_within
from hdglasso._data.tables import Labels, as_covariance, check_rows, labelled, name_columns


def _of_one_table(
    data: Any, groups: Any, preparation: Preparation, layer: str | None, stated: Stated, is_sequence: bool
) -> GroupedRows:
    if groups is None:
        raise ValueError("pass groups, with one for each row of data, or else a list or a dict of tables")
    data, groups = stated.split_off_groups(data, groups)
    pooled = rows_of_data(data, layer, preparation, BOTH_REMEDIES, stated)
    if pooled.kept is not None and len(groups) == len(pooled.kept):  # a group may have lost all its rows
        numbers, names = numbered_groups(groups, replace(pooled, kept=None, n_samples=len(groups)), 1)
        require_group_sizes(names, np.bincount(numbers[pooled.kept], minlength=len(names)), FEWEST_ROWS)
    numbers, names = numbered_groups(groups, pooled, FEWEST_ROWS)
    if is_sequence and not has_an_order(groups, names):
        numbers, names = in_sequence(numbers, names)
    require_alike_within(pooled, numbers, names)
    column = getattr(groups, "name", None)
    return GroupedRows.of(pooled, numbers, names, column if isinstance(column, str) else None)


def _dimensions(values: Any) -> int:
    """The number of axes, found without making an array."""
    if isinstance(values, list | tuple) and values:
        return 1 + _dimensions(values[0])
    return len(getattr(values, "shape", ()))


def _by_name(several: Any, groups: Any, name: str) -> dict[Hashable, Any] | None:
    """A list or a dict of tables as a dict, by the name of each group; None for a single table."""
    if isinstance(several, Mapping) and all(_dimensions(each) == 2 for each in several.values()):
        if groups is not None:
            raise ValueError(f"{name} is a dict, whose keys name the groups, so groups does not apply")
        return dict(several)
    if _dimensions(several) != 3:
        return None
    names = list(range(len(several))) if groups is None else list(groups)
    if len(names) != len(several) or len(set(names)) < len(names):
        raise ValueError(f"{name} holds {len(several)} tables, so groups must be as many different names")
    return dict(zip((each.item() if isinstance(each, np.generic) else each for each in names), several))


def _require_columns(owner: Hashable, has: Labels | None, other: Hashable, other_has: Labels | None) -> None:
    if has is None or other_has is None:
        return
    known = set(other_has)
    if absent := [j for j, label in enumerate(has) if label not in known]:
        raise ValueError(f"group {other!r} lacks {name_columns(absent, has)}, which group {owner!r} has")


def _column_orders(matrices: dict[Hashable, tuple[np.ndarray, Labels | None]]) -> tuple[list[Any], Labels | None]:
    """What brings each group's columns into one order, and their labels. The first group with labels sets it."""
    first = next((name for name, (_, labels) in matrices.items() if labels is not None), next(iter(matrices)))
    width = matrices[first][0].shape[1]
    labels = matrices[first][1]
    orders: list[Any] = []
    for name, (matrix, own) in matrices.items():
        _require_columns(first, labels, name, own)
        _require_columns(name, own, first, labels)
        if matrix.shape[1] != width:
            raise ValueError(f"group {name!r} has {matrix.shape[1]} columns, but group {first!r} has {width}")
        if own and labels:
            position = {label: j for j, label in enumerate(own)}
            orders.append([position[label] for label in labels])
        else:
            orders.append(slice(None))
    return orders, labels


def _with_columns_of_all(by_name: dict[Hashable, Any], stated: Stated) -> tuple[dict[Hashable, Any], Stated]:
    """Each table without the columns that `stated` names, and that statement with those of all the tables."""
    import pandas as pd

    tables = {}
    annotations = []
    for name, data in by_name.items():
        with naming_group(name):
            tables[name], own = stated.split_from(data)
        annotations.append(own.annotations)
    if any(each is None for each in annotations):
        return tables, own
    _, of_all = replace(stated, blocks=None).split_from(pd.concat(annotations, ignore_index=True))
    return tables, replace(of_all, blocks=own.blocks)


def _of_tables(
    by_name: dict[Hashable, Any], preparation: Preparation, layer: str | None, stated: Stated
) -> GroupedRows:
    import pandas as pd

    by_name, stated = _with_columns_of_all(by_name, stated)
    names = list(by_name)
    allow_missing = preparation.missing != "error"
    remedy = advice_on_gaps(BOTH_REMEDIES, preparation)
    tables = []
    matrices = {}
    for name, data in by_name.items():
        with naming_group(name):
            tables.append(take_table(data, "data", layer))
            matrix, labels = tables[-1].numbers()
            check_rows(matrix, "data", labels, allow_missing=allow_missing, remedy=remedy, fewest_rows=0)
            matrices[name] = matrix, labels
    orders, labels = _column_orders(matrices)
    sizes = np.array([len(matrix) for matrix, _ in matrices.values()])
    require_group_sizes(names, sizes, FEWEST_ROWS)

    if all(table.is_frame for table in tables):  # so that their ordered categoricals count as ordinal
        whole = pd.concat([table.contents for table in tables], ignore_index=True)
    else:
        whole = labelled(np.vstack([matrix[:, order] for (matrix, _), order in zip(matrices.values(), orders)]), labels)
    pooled = rows_of(Table(whole, "data"), preparation, stated=stated)
    check_rows_of_subjects(pooled)
    numbers = np.repeat(np.arange(len(names)), sizes)
    if pooled.kept is not None:
        numbers = numbers[pooled.kept]
        require_group_sizes(names, np.bincount(numbers, minlength=len(names)), FEWEST_ROWS)
    require_alike_within(pooled, numbers, names)
    return GroupedRows.of(pooled, numbers, names)


def _sizes_by_group(n_samples: Any, names: list[Hashable]) -> list[Any]:
    if isinstance(n_samples, Mapping) or hasattr(n_samples, "iloc"):
        return [n_samples.get(name, 0) for name in names]
    if np.ndim(n_samples) == 0:
        return [n_samples] * len(names)
    if len(n_samples) != len(names):
        raise ValueError(f"n_samples has {len(n_samples)} entries for {len(names)} groups")
    return list(n_samples)


def _of_covariances(by_name: dict[Hashable, Any], n_samples: Any, n_threads: int | None) -> GroupedCovariances:
    names = list(by_name)
    sizes = _sizes_by_group(n_samples, names)
    matrices = {}
    for k, name in enumerate(names):
        with naming_group(name):
            matrices[name] = as_covariance(by_name[name], "cov", n_threads)
            if n_samples is not None:
                sizes[k] = check_integer("n_samples", sizes[k], 2)
    orders, labels = _column_orders(matrices)
    parts = [
        CovarianceInput(cov=np.ascontiguousarray(matrix[order][:, order]), n_samples=size, labels=labels)
        for (matrix, _), order, size in zip(matrices.values(), orders, sizes)
    ]
    total = None if n_samples is None else sum(sizes)
    return GroupedCovariances(names=names, parts=parts, n_samples=total, labels=labels)


def check_grouped_input(
    data: Any,
    groups: Any,
    cov: Any,
    n_samples: Any,
    preparation: Preparation,
    n_threads: int | None,
    layer: str | None,
    *,
    is_sequence: bool,
    stated: Stated = NOTHING_STATED,
) -> Grouped:
    """The input of a function that takes its groups as `joint_glasso_path` does."""
    check_source(data, cov, preparation, layer)
    if cov is not None:
        stated.reject_for_covariance()
        if not (matrices := _by_name(cov, groups, "cov")):
            raise ValueError("cov must be a list or a dict of matrices, one for each group")
        return _of_covariances(matrices, n_samples, n_threads)
    if n_samples is not None:
        raise ValueError("n_samples goes with cov")
    if tables := _by_name(data, groups, "data"):
        return _of_tables(tables, preparation, layer, stated)
    return _of_one_table(data, groups, preparation, layer, stated, is_sequence)
