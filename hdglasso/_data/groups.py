"""Rows that fall into groups: from a value for each row, or from a table or a covariance for each group."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._base.arguments import check_integer
from hdglasso._base.errors import naming_group
from hdglasso._data.containers import is_anndata, unwrapped
from hdglasso._data.frames import as_pandas, as_table
from hdglasso._data.group_labels import missing_codes, spellings_of_one
from hdglasso._data.identifiers import without_identifiers
from hdglasso._data.input import Input, advice_on_gaps
from hdglasso._data.intake import check_input, check_source
from hdglasso._data.preparation import Preparation
from hdglasso._data.tables import Labels, as_covariance, as_data, labelled, name_columns

FEWEST_ROWS = 5  # of any sample that is fitted; with fewer, a graph says nothing


def groups_of_rows(groups: Any, given: Input, name: str = "groups") -> np.ndarray:
    """A group for each row of the path. `groups` may also cover the incomplete rows that were dropped."""
    import pandas as pd

    groups = as_pandas(groups)
    own, known = groups.index if hasattr(groups, "iloc") else None, given.row_names
    if (
        own is not None
        and known is not None
        and len(own) == len(known)
        and not own.equals(known)
        and own.isin(known).all()
    ):
        raise ValueError(
            f"{name} has the index of the data in another order; pass {name}.loc[data.index] to match the rows by "
            f"label, or {name}.to_numpy() to match them by position"
        )
    groups = np.asarray(
        pd.Series(groups) if isinstance(groups, list) and groups and type(groups[0]) is tuple else groups
    )
    groups = groups[:, 0] if groups.shape[1:] == (1,) else groups
    if groups.ndim == 0:
        raise TypeError(f"{name} must hold a value for each row, such as a column of the table, not {groups.item()!r}")
    if given.kept is not None and len(groups) == len(given.kept):
        groups = groups[given.kept]
    if groups.shape != (given.n_samples,):
        size = " x ".join(map(str, groups.shape))
        raise ValueError(f"{name} has {size} entries, but the path was fitted to {given.n_samples} rows")
    if (unknown := np.flatnonzero(pd.isna(groups))).size:
        raise ValueError(f"{name} has missing values (NaN), the first in row {unknown[0]}; leave those rows out")
    return groups


def _levels(groups: Any) -> Any:
    return getattr(getattr(as_pandas(groups), "dtype", None), "categories", None)


def _require_rows(names: list[Hashable], sizes: np.ndarray, fewest_rows: int) -> None:
    if sizes.min() < fewest_rows:
        rows = f"{sizes.min()} row{'s' * int(sizes.min() != 1)}"
        small = [name for name, size in zip(names, sizes) if size < fewest_rows]
        remedy = f"; {advice.get().drop_groups(small)}" if len(names) - len(small) > 1 else ""
        raise ValueError(
            f"group {names[sizes.argmin()]!r} has {rows}, and a network needs at least {fewest_rows}{remedy}"
        )


def _reject_mistaken_names(names: list[Hashable]) -> None:
    otherwise = "If they are meant so, pass the groups as an ordered Categorical"
    if spellings := spellings_of_one(names):
        raise ValueError(f"groups has {' beside '.join(map(repr, spellings))}; spell them alike. {otherwise}")
    if codes := missing_codes(names):
        raise ValueError(
            f"groups has {codes[0]!r}, which looks like a missing value; leave those rows out. {otherwise}"
        )


def numbered_groups(groups: Any, given: Input, fewest_rows: int) -> tuple[np.ndarray, list[Hashable]]:
    """Each row's group, of those to compare: in the order of a categorical's levels, or else sorted."""
    import pandas as pd

    found = pd.Categorical(groups_of_rows(groups, given), _levels(groups)).remove_unused_categories()
    names, numbers = found.categories.tolist(), np.asarray(found.codes)
    if not getattr(getattr(as_pandas(groups), "dtype", None), "ordered", False):
        _reject_mistaken_names(names)
    if len(names) < 2:
        raise ValueError(f"groups has only the one value {names[0]!r}, so there is nothing to compare")
    _require_rows(names, np.bincount(numbers), fewest_rows)
    return numbers, names


def _is_sorted(names: list[Any]) -> bool:
    return any(order in (sorted(names), sorted(names, key=str.casefold)) for order in (names, names[::-1]))


def _places_in_names(names: list[str]) -> list[Any] | None:
    """What orders names that are single letters, or that differ in one number alone, as "week 9" and "week 10" do."""
    if all(len(name) == 1 for name in names) and len({name.islower() for name in names}) == 1:
        return names if ord(max(names)) - ord(min(names)) == len(names) - 1 else None
    if all(re.fullmatch(r"\d{4}\D+\d\d?(\D\d\d)?", name) for name in names):  # dates and quarters, year first
        return [tuple(map(int, re.findall(r"\d+", name))) for name in names]
    parts = [re.fullmatch(r"(\D*[^\d-]|)(\d+)(\D*)", name) for name in names]
    found = [each for each in parts if each is not None]
    is_alike = len(found) == len(names) and len({(each[1], each[3]) for each in found}) == 1
    return [int(each[2]) for each in found] if is_alike else None


def _in_sequence(numbers: np.ndarray, names: list[Hashable]) -> tuple[np.ndarray, list[Hashable]]:
    """Text has no order of its own. That of the rows counts, if each group's stand together and were not sorted."""
    order = np.argsort(np.unique(numbers, return_index=True)[1])
    by_rows = [names[k] for k in order]
    stand_together = np.count_nonzero(np.diff(numbers)) == len(names) - 1
    if stand_together and (len(names) == 2 or not _is_sorted(by_rows)):
        return np.argsort(order)[numbers], by_rows
    if len(names) == 2:  # either order gives the same fit
        return numbers, names
    if (places := _places_in_names(list(map(str, names)))) is not None:
        order = np.array(sorted(range(len(names)), key=places.__getitem__))
        return np.argsort(order)[numbers], [names[k] for k in order]
    raise ValueError(
        f"a sequence needs an order, and the groups {', '.join(map(repr, names))} have none but the alphabet's; "
        f"{advice.get().order_groups(names)}"
    )


def _has_an_order(groups: Any, names: list[Hashable]) -> bool:
    """Numbers and dates do, and so do the levels of a categorical that is ordered or that somebody arranged."""
    if not all(isinstance(name, str) for name in names):
        return True
    dtype: Any = getattr(as_pandas(groups), "dtype", None)
    return hasattr(dtype, "categories") and (dtype.ordered or names != sorted(map(str, names)))


def split_off_column(data: Any, label: str, name: str) -> tuple[Any, Any]:
    """The table without this column, and the column. That of an AnnData is in its ``obs``."""
    table = data.obs if is_anndata(data) else as_pandas(data)
    if label not in getattr(table, "columns", ()):
        raise ValueError(f"{name} is {label!r}, but data has no such column")
    return data if is_anndata(data) else table.drop(columns=label), table[label]


def _of_one_table(data: Any, groups: Any, is_sequence: bool, *intake: Any) -> Input:
    if groups is None:
        raise ValueError("pass groups, with one for each row of data, or else a list or a dict of tables")
    if isinstance(groups, str):
        data, groups = split_off_column(data, groups, "groups")
    given = check_input(data, None, *intake)
    if given.kept is not None and len(groups) == len(given.kept):  # a group may have lost all its rows
        numbers, names = numbered_groups(groups, replace(given, kept=None, n_samples=len(groups)), 1)
        _require_rows(names, np.bincount(numbers[given.kept], minlength=len(names)), FEWEST_ROWS)
    numbers, names = numbered_groups(groups, given, FEWEST_ROWS)
    if is_sequence and not _has_an_order(groups, names):
        numbers, names = _in_sequence(numbers, names)
    return replace(given, groups=numbers, group_names=names)


def _dimensions(values: Any) -> int:
    """Without turning it into an array."""
    if isinstance(values, list | tuple) and values:
        return 1 + _dimensions(values[0])
    return len(getattr(values, "shape", ()))


def _by_name(several: Any, groups: Any, name: str) -> dict[Hashable, Any] | None:
    """None if it is a single table."""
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


def _column_orders(columns: dict[Hashable, tuple[int, Labels | None]]) -> tuple[list[Any], Labels | None]:
    """What brings each group's columns into one order, and their labels."""
    first = next((name for name, (_, labels) in columns.items() if labels is not None), next(iter(columns)))
    (width, labels), orders = columns[first], list[Any]()
    for name, (count, own) in columns.items():
        for owner, has, other, lacks in ((first, labels, name, own), (name, own, first, labels)):
            known = set(lacks or has or ())
            if absent := [j for j, label in enumerate(has or ()) if label not in known]:
                raise ValueError(f"group {other!r} lacks {name_columns(absent, has)}, which group {owner!r} has")
        if count != width:
            raise ValueError(f"group {name!r} has {count} columns, but group {first!r} has {width}")
        position = {label: j for j, label in enumerate(own or ())}
        orders.append([position[label] for label in labels] if own and labels else slice(None))
    return orders, labels


def _of_tables(
    tables: dict[Hashable, Any], preparation: Preparation, n_threads: int | None, layer: str | None
) -> Input:
    import pandas as pd

    checked, remedy = (
        {},
        advice_on_gaps(["complete"] if preparation.kind.needs_whole_rows else ["pairwise", "complete"]),
    )
    for name, table in tables.items():
        with naming_group(name):
            tables[name] = table = without_identifiers(as_table(unwrapped(table, layer), "data"))
            checked[name] = as_data(table, allow_missing=preparation.missing != "error", remedy=remedy, fewest_rows=0)
    orders, labels = _column_orders({name: (matrix.shape[1], own) for name, (matrix, own) in checked.items()})
    if all(hasattr(table, "iloc") for table in tables.values()):  # their ordered categoricals count as ordinal
        whole = pd.concat(tables.values(), ignore_index=True)
    else:
        whole = labelled(np.vstack([matrix[:, order] for (matrix, _), order in zip(checked.values(), orders)]), labels)
    sizes = np.array([len(matrix) for matrix, _ in checked.values()])
    _require_rows(list(tables), sizes, FEWEST_ROWS)
    given, numbers = check_input(whole, None, None, preparation, n_threads), np.repeat(np.arange(len(sizes)), sizes)
    numbers = numbers if given.kept is None else numbers[given.kept]
    _require_rows(list(tables), np.bincount(numbers, minlength=len(sizes)), FEWEST_ROWS)
    return replace(given, groups=numbers, group_names=list(tables))


def _of_covariances(matrices: dict[Hashable, Any], n_samples: Any, n_threads: int | None) -> Input:
    sizes = [n_samples] * len(matrices) if np.ndim(n_samples) == 0 else list(n_samples)
    if isinstance(n_samples, Mapping) or hasattr(n_samples, "iloc"):
        sizes = [n_samples.get(name, 0) for name in matrices]
    if len(sizes) != len(matrices):
        raise ValueError(f"n_samples has {len(sizes)} entries for {len(matrices)} groups")
    checked = {}
    for k, (name, matrix) in enumerate(matrices.items()):
        with naming_group(name):
            checked[name] = as_covariance(matrix, "cov", n_threads)
            sizes[k] = None if n_samples is None else check_integer("n_samples", sizes[k], 2)
    orders, labels = _column_orders({name: (len(matrix), own) for name, (matrix, own) in checked.items()})
    ordered = [np.ascontiguousarray(matrix[order][:, order]) for (matrix, _), order in zip(checked.values(), orders)]
    parts = tuple(Input(None, matrix, size, labels) for matrix, size in zip(ordered, sizes))
    total = None if n_samples is None else sum(sizes)
    return Input(None, np.mean(ordered, axis=0), total, labels, group_names=list(matrices), parts=parts)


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
) -> Input:
    check_source(data, cov, preparation, layer)
    if cov is not None:
        if not (matrices := _by_name(cov, groups, "cov")):
            raise ValueError("cov must be a list or a dict of matrices, one for each group")
        return _of_covariances(matrices, n_samples, n_threads)
    if n_samples is not None:
        raise ValueError("n_samples goes with cov")
    if tables := _by_name(data, groups, "data"):
        return _of_tables(tables, preparation, n_threads, layer)
    return _of_one_table(data, groups, is_sequence, None, preparation, n_threads, layer)
