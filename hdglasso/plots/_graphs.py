"""What a drawing is given: graphs, and a value for each node."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso._base.compressed import compress, off_diagonal
from hdglasso._data.frames import as_pandas
from hdglasso._data.tables import Labels, as_sparse, name_columns
from hdglasso._graph.communities import communities
from hdglasso._graph.graph import Graph
from hdglasso._paths.estimate import Estimate

MOST_GROUPS = 18


def graph_weights(graph: Any) -> tuple[sparse.csc_array, Labels]:
    """The weights and the labels. A matrix counts as undirected, and may have each edge in one triangle only."""
    if isinstance(graph, Estimate):
        return graph.weights, graph.labels
    matrix, labels = as_sparse(graph, "graph")
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"graph must be a square matrix, but its shape is {matrix.shape}")
    matrix = off_diagonal(matrix)
    one_sided = matrix.T - matrix.T.multiply(matrix != 0)
    return sparse.csc_array(matrix + one_sided), labels or list(range(matrix.shape[0]))


def as_graph(graph: Any) -> Graph:
    return graph.graph if isinstance(graph, Estimate) else Graph.of_symmetric(compress(graph_weights(graph)[0]))


def undirected_sizes(matrices: Sequence[sparse.sparray]) -> sparse.csc_array:
    """The sum of the sizes of their weights, without loops, and with the stronger of an edge's two directions."""
    total = sum(map(abs, matrices[1:]), abs(matrices[0])).astype(float)
    return off_diagonal(total.maximum(total.T))


def communities_in(weights: sparse.sparray) -> np.ndarray:
    return communities(Graph.of_symmetric(compress(undirected_sizes([weights]))))


def on_same_variables(graphs: Sequence[tuple[sparse.csc_array, Labels]]) -> list[sparse.csc_array]:
    if not graphs:
        raise ValueError("there is no graph to draw")
    if any(labels != graphs[0][1] for _, labels in graphs):
        raise ValueError("the graphs must have the same variables, in the same order")
    return [weights for weights, _ in graphs]


def titled(graphs: Any) -> dict[Any, Any]:
    """One graph, a sequence of them or a mapping, as a mapping from titles."""
    if isinstance(graphs, Mapping):
        return dict(graphs)
    return {"": graphs} if isinstance(graphs, Estimate) else dict(enumerate(graphs, 1))


def of_each_node(values: Any, names: Labels, what: str) -> list[Any]:
    """One value for each node, from values by position or by label."""
    values = as_pandas(values) if hasattr(values, "dtype") else values
    if isinstance(values, Mapping) or (hasattr(values, "iloc") and set(names) <= set(values.index)):
        if absent := [j for j, name in enumerate(names) if name not in values]:
            raise ValueError(f"{what} has no entry for {name_columns(absent, names)}")
        return [values[name] for name in names]
    if len(values) != len(names):
        raise ValueError(f"{what} has {len(values)} entries for {len(names)} variables")
    return list(values)


def attribute_of(graph: Any, name: str) -> dict[str, Labels]:
    """The members of each value of a node attribute. Only the largest groups can be told apart by their looks."""
    known: Any = {}
    if isinstance(graph, Estimate):
        known = graph.nodes(["community"] if name == "community" else [])
    if name not in known:
        raise ValueError(f"groups names the attribute {name!r}, which the graph lacks; see Estimate.with_attributes")
    column = known[name].dropna()
    return {str(value): column.index[column == value].tolist() for value in column.value_counts().index[:MOST_GROUPS]}


def group_of_each(groups: Any, names: Labels) -> tuple[np.ndarray, list[str]]:
    """Each node's number among the groups' names; -1 for one that a mapping to members leaves out."""
    lists = isinstance(groups, Mapping) and all(
        np.iterable(each) and not isinstance(each, str) for each in groups.values()
    )
    if not lists or groups.keys() >= set(names):
        kinds, numbers = np.unique([str(group) for group in of_each_node(groups, names, "groups")], return_inverse=True)
        return numbers, kinds.tolist()
    numbers = np.full(len(names), -1)
    position = {name: j for j, name in enumerate(names)}
    for number, members in enumerate(groups.values()):
        for member in members:
            if member not in position:
                raise ValueError(f"groups names {member!r}, which is not one of the variables")
            if numbers[position[member]] not in (-1, number):
                raise ValueError(f"groups has {member!r} in two groups")
            numbers[position[member]] = number
    return numbers, list(map(str, groups))
