"""How often each edge occurs, over resamples that each give the same sequence of graphs."""

from collections.abc import Sequence

import numpy as np

from hdglasso._graph.graph import Graph


class EdgeCounter:
    """All the graphs of a resample are counted in one step, since a step for each would cost more than its fit."""

    def __init__(self, n_nodes: int) -> None:
        self._n_nodes = n_nodes
        self._keys = np.empty(0, np.int64)  # rising: a graph's place in the sequence * n_nodes**2 + an edge's code
        self._counts = np.empty(0)

    def add(self, codes: Sequence[np.ndarray]) -> None:
        """Count one resample, given the codes of the edges of each of its graphs."""
        offsets = np.arange(len(codes)) * np.int64(self._n_nodes) ** 2
        keys = np.concatenate(codes) + offsets.repeat([len(each) for each in codes])
        keys.sort()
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
        codes = self._keys[own] - place * size
        return Graph.of_codes(self._n_nodes, codes, self._counts[own], is_directed=is_directed)
