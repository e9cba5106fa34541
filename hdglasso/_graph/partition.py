"""Groups of nodes, as a caller gives them or as a method finds them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hdglasso._data.frames import as_pandas
from hdglasso._data.tables import Labels, name_columns
from hdglasso._graph.communities import METHODS, communities
from hdglasso._graph.graph import Graph


class Partition(NamedTuple):
    numbers: np.ndarray  # each node's place among the names, or -1 if it is in no group
    names: list[Any]

    def by_node(self) -> list[Any]:
        names = [*self.names, None]
        return [names[number] for number in self.numbers.tolist()]


def _is_by_label(values: Any, labels: Labels) -> bool:
    """Whether to match by label: always for a mapping, and for a Series unless its index is just 0, 1, ..."""
    if not hasattr(values, "iloc"):
        return isinstance(values, Mapping)
    return set(labels) <= set(values.index) or list(values.index) != list(range(len(values)))


def of_each_node(values: Any, labels: Labels, what: str) -> list[Any]:
    """One value for each node, from values by position or by label."""
    if not np.iterable(values):
        raise TypeError(f"{what} must have an entry for each variable, but is {values!r}")
    values = as_pandas(values) if hasattr(values, "dtype") else values
    if _is_by_label(values, labels):
        if absent := [j for j, label in enumerate(labels) if label not in values]:
            raise ValueError(f"{what} has no entry for {name_columns(absent, labels)}")
        return [values[label] for label in labels]
    if len(values) != len(labels):
        raise ValueError(f"{what} has {len(values)} entries for {len(labels)} variables")
    return list(values)


def _of_members(groups: Mapping[Any, Any], labels: Labels, what: str) -> Partition:
    numbers = np.full(len(labels), -1)
    position = {label: j for j, label in enumerate(labels)}
    for number, members in enumerate(groups.values()):
        for member in members:
            if member not in position:
                raise ValueError(f"{what} names {member!r}, which is not one of the variables")
            if numbers[position[member]] not in (-1, number):
                raise ValueError(f"{what} has {member!r} in two groups")
            numbers[position[member]] = number
    return Partition(numbers, list(groups))


def given_partition(groups: Any, labels: Labels, what: str) -> Partition:
    """From each node's group, by position or by label; or from each group's members. Messages call them `what`."""
    import pandas as pd

    lists_members = isinstance(groups, Mapping) and all(
        np.iterable(each) and not isinstance(each, str) for each in groups.values()
    )
    if lists_members and not groups.keys() >= set(labels):
        return _of_members(groups, labels, what)
    values = [tuple(each) if isinstance(each, list) else each for each in of_each_node(groups, labels, what)]
    numbers, names = pd.factorize(pd.Series(values, dtype=object))
    order = np.argsort([str(name) for name in names], kind="stable").astype(int)
    return Partition(np.append(order.argsort(), -1)[numbers], [names[k] for k in order.tolist()])


def partition_of(asked: Any, graph: Graph, labels: Labels, attributes: Mapping[str, Any]) -> Partition:
    """What an argument ``communities`` asks for: a method's, an attribute's, or the caller's own. None is Louvain's."""
    if asked is None or (isinstance(asked, str) and asked in METHODS):
        numbers = communities(graph, asked or METHODS[0])
        return Partition(numbers, list(range(numbers.max() + 1)))
    if isinstance(asked, str):
        if asked not in attributes:
            known = ", ".join(map(repr, [*METHODS, *attributes]))
            raise ValueError(f"communities is {asked!r}, which is neither a method nor an attribute: {known}")
        asked = attributes[asked]
    return given_partition(asked, labels, "communities")
