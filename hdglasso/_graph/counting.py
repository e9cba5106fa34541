"""How often each edge occurs, over resamples that each give the same sequence of graphs."""

from collections.abc import Sequence

import numpy as np

from hdglasso._graph.graph import Graph

MOST_LISTED_KEYS = 2**17


def keys_of_graphs(graphs: Sequence[Graph]) -> np.ndarray:
    """For each edge, its graph's place in the sequence * n_nodes**2 + its code. They rise."""
    return np.concatenate([graph.codes + place * graph.n_nodes**2 for place, graph in enumerate(graphs)])


def keys_of_pairs(weights: np.ndarray, n_nodes: int) -> np.ndarray:
    """The same, from a row for each graph with the weights above its diagonal."""
    places, pairs = weights.nonzero()
    return places * n_nodes**2 + np.flatnonzero(~np.tri(n_nodes, dtype=bool))[pairs]


class EdgeCounter:
    """All the graphs of a resample are counted in one step, since a step for each would cost more than its fit."""

    def __init__(self, n_nodes: int, n_graphs: int) -> None:
        self._n_nodes = n_nodes
        n_keys = n_graphs * n_nodes**2
        self._has_every_key = n_keys <= MOST_LISTED_KEYS  # otherwise only those that have been seen
        self._keys = np.arange(n_keys if self._has_every_key else 0, dtype=np.int64)
        self._counts = np.zeros(len(self._keys))

    def add(self, keys: np.ndarray) -> None:
        """Count one resample, given the keys of all its edges."""
        if self._has_every_key:
            self._counts[keys] += 1
            return
        # They are merged in, since sorting all the keys again would take several times their memory.
        places = self._keys.searchsorted(keys)
        is_known = places < len(self._keys)
        is_known[is_known] = self._keys[places[is_known]] == keys[is_known]
        self._counts[places[is_known]] += 1
        new_places = places[~is_known]
        self._keys = np.insert(self._keys, new_places, keys[~is_known])
        self._counts = np.insert(self._counts, new_places, 1)

    def counts(self, place: int, *, is_directed: bool) -> Graph:
        """The edges that any resample has at this place in the sequence, with their counts as weights."""
        size = self._n_nodes**2
        own = slice(*self._keys.searchsorted([place * size, (place + 1) * size]))
        (seen,) = self._counts[own].nonzero()
        codes = self._keys[own][seen] - place * size
        return Graph.of_codes(self._n_nodes, codes, self._counts[own][seen], is_directed=is_directed)
