"""What a drawing is given: graphs, and a value for each node."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso._base.compressed import compress, off_diagonal
from hdglasso._data.tables import Labels, as_sparse
from hdglasso._graph.attributes import attribute_like
from hdglasso._graph.communities import METHODS, communities
from hdglasso._graph.graph import Graph
from hdglasso._graph.partition import of_each_node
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


def unsigned_nodes(graph: Any, p: int) -> np.ndarray:
    """Which have edges without a sign."""
    unsigned = graph.traits.unsigned if isinstance(graph, Estimate) else None
    return np.zeros(p, bool) if unsigned is None else unsigned


def _required_attribute(graph: Any, name: str, what: str) -> str:
    if (found := attribute_like(graph, name)) is not None:
        return found
    attributes = getattr(graph, "attributes", ())
    remedy = f"it has {', '.join(map(repr, attributes))}" if attributes else "with_attributes adds one"
    raise ValueError(f"{what} names the attribute {name!r}, which the graph lacks; {remedy}")


def texts_of(graph: Any, texts: Any, labels: Labels, what: str) -> dict[int, str]:
    """By position, for the nodes that have one: from an attribute's name, or by position or by label."""
    import pandas as pd

    if isinstance(texts, str):
        attribute = _required_attribute(graph, texts, what)
        texts = graph.attributes[attribute]
    elif isinstance(texts, Mapping) or (hasattr(texts, "iloc") and texts.index.isin(labels).any()):
        texts = [texts.get(label) for label in labels]
    found = enumerate(of_each_node(texts, labels, what))
    return {j: " ".join(str(text).split()) for j, text in found if not pd.isna(text) and str(text).strip()}


def attribute_of(graph: Any, name: str) -> dict[str, Labels]:
    """The members of each community of two or more, or of each of the commonest values of a node attribute."""
    attributes = graph.attributes if isinstance(graph, Estimate) else {}
    is_found = isinstance(graph, Estimate) and name in ("community", *METHODS) and name not in attributes
    if is_found:
        column = graph.nodes(["community"], communities=None if name == "community" else name)["community"]
        sizes = column.value_counts()
        values = np.sort(sizes.index[sizes > 1])
    else:
        attribute = _required_attribute(graph, name, "groups")
        column = graph.nodes([])[attribute].dropna()
        values = column.value_counts().index[:MOST_GROUPS]
    members = column.groupby(column).groups
    return {f"community {value}" if is_found else str(value): members[value].tolist() for value in values}
