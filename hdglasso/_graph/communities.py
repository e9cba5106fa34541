"""Which nodes belong together."""

import numpy as np

from hdglasso._graph.graph import Graph


def communities(graph: Graph) -> np.ndarray:
    """Each node's community, by Louvain's method on the sizes of the weights. The largest is number 0."""
    import networkx

    sizes = abs(graph.without_loops().to_scipy())
    if graph.is_directed:  # directions play no part
        sizes = sizes + sizes.T
    sizes.eliminate_zeros()
    found = networkx.community.louvain_communities(networkx.from_scipy_sparse_array(sizes), seed=0)
    numbers = np.zeros(graph.n_nodes, int)
    for number, members in enumerate(sorted(found, key=lambda members: (-len(members), min(members)))):
        numbers[list(members)] = number
    return numbers
