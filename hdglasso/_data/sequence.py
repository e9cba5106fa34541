"""The order of groups that follow each other, such as visits."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._data.frames import as_pandas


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


def in_sequence(numbers: np.ndarray, names: list[Hashable]) -> tuple[np.ndarray, list[Hashable]]:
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


def has_an_order(groups: Any, names: list[Hashable]) -> bool:
    """Numbers and dates do, and so do the levels of a categorical that is ordered or that somebody arranged."""
    if not all(isinstance(name, str) for name in names):
        return True
    dtype: Any = getattr(as_pandas(groups), "dtype", None)
    return hasattr(dtype, "categories") and (dtype.ordered or names != sorted(map(str, names)))
