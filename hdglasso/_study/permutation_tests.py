"""The tests that permuted graphs give, and their corrections for many edges or nodes."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._base.arguments import check_choice
from hdglasso._base.schema import File, saved_as
from hdglasso._graph.graph import Graph, union_of
from hdglasso._graph.partition import partition_of
from hdglasso._graph.table import GraphTable
from hdglasso._paths.estimate import Estimate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

CORRECTIONS = ("max", "holm", "fdr")
TIE = 1e-3  # the same rows, fitted by another route, give the same statistic only to some multiple of tol


def common_communities(estimates: dict[Hashable, Estimate], communities: Any) -> np.ndarray:
    """Those that an argument ``communities`` asks for. A method finds them in the mean of the groups' graphs."""
    first = next(iter(estimates.values()))
    codes, weights = union_of([estimate.graph for estimate in estimates.values()])
    mean = Graph.of_codes(first.n_variables, codes, weights.mean(axis=0), is_directed=first.is_directed)
    return partition_of(communities, mean, first.labels, first.attributes).numbers


@saved_as(
    "comparison",
    estimates="map of estimate",
    sizes="map of integer",
    table="graph table",
    n_permutations="integer",
    widening="number",
)
class NetworkComparison:
    """The result of `compare_networks`. With more than two groups, a difference is the largest less the smallest.

    Attributes
    ----------
    structure, p_structure : float
        The largest difference in the weight of any edge, and its p-value.
    strength, p_strength : float
        The difference in global strength, the sum of the sizes of all weights, and its p-value.
    estimates, sizes, strengths : dict
        By group: its graph, its number of rows, and its global strength.
    permutations : DataFrame
        The ``structure`` and ``strength`` of each permutation that had a fit.
    n_permutations : int
        All of them. One without a fit counts as at least as extreme as the data.
    widening : float
        What multiplies every permuted difference. It is 1, or more where blocks of a series were permuted.
    """

    def __init__(
        self,
        *,
        estimates: dict[Hashable, Estimate],
        sizes: dict[Hashable, int],
        table: GraphTable,
        n_permutations: int,
        widening: float,
    ) -> None:
        import pandas as pd

        self.estimates = estimates
        self.sizes = sizes
        self.n_permutations = n_permutations
        self.widening = widening
        self.table = table  # a graph for each group: of the data, and then of each permutation
        totals = abs(table.weights).sum(axis=0)
        self.strengths = dict(zip(estimates, totals.tolist()))
        structures = np.max([self._spread(block).max(axis=0, initial=0) for block in table.blocks()], axis=0)
        statistics = np.vstack([structures, self._spread(totals[None])])
        observed = statistics[:, 0]
        permuted = statistics[:, 1:]
        self.structure, self.strength = observed.tolist()
        self.p_structure, self.p_strength = self._p_values(observed, permuted).tolist()
        self.permutations = pd.DataFrame(permuted.T, columns=["structure", "strength"])

    def __repr__(self) -> str:
        return (
            f"NetworkComparison({len(self.estimates)} groups, {self.n_permutations} permutations: "
            f"structure={self.structure:.4g}, p={self.p_structure:.3g}; strength={self.strength:.4g}, "
            f"p={self.p_strength:.3g})"
        )

    def _spread(self, values: np.ndarray) -> np.ndarray:
        """From a column for each graph: the groups' largest less their smallest, in the data and each permutation."""
        by_group = [values[:, k :: len(self.estimates)] for k in range(len(self.estimates))]
        spreads = np.maximum.reduce(by_group) - np.minimum.reduce(by_group)
        if self.widening == 1:  # degrees stay whole numbers
            return spreads
        return np.hstack([spreads[:, :1], self.widening * spreads[:, 1:]])

    def _p_values(self, observed: np.ndarray, permuted: np.ndarray) -> np.ndarray:
        n_less_extreme = (permuted < observed[:, None] * (1 - TIE)).sum(axis=1)
        total = 1 + self.n_permutations
        return (total - n_less_extreme) / total

    def _tests(self, spreads: np.ndarray, beyond: Any, family: int, correction: str) -> dict[str, np.ndarray]:
        """A test for each row of `spreads`, which fall in the data, among a `family` of so many tests.

        `beyond` is each permutation's largest spread among the tests that are not listed.
        """
        from scipy.stats import false_discovery_control

        observed = spreads[:, 0]
        permuted = spreads[:, 1:]
        p = self._p_values(observed, permuted)
        check_choice("correction", correction, CORRECTIONS)
        order = np.arange(len(p)) if correction == "max" else np.argsort(p, kind="stable")
        if correction == "max":
            # Westfall and Young's step-down: each test against the largest of itself and the lesser.
            largest_from_here = np.maximum.accumulate(permuted[::-1])[::-1]
            adjusted = self._p_values(observed, np.maximum(largest_from_here, beyond))
        elif correction == "fdr":
            adjusted = false_discovery_control(p[order]) * family / max(len(p), 1)
        else:
            adjusted = p[order] * (family - np.arange(len(p)))
        adjusted = np.maximum.accumulate(adjusted).clip(0, 1)
        return {"difference": observed, "p": p, "p_adjusted": adjusted[order.argsort()]}

    def _by_group(self, name: str, values: np.ndarray) -> dict[str, np.ndarray]:
        return {f"{name}_{group}": values[:, k] for k, group in enumerate(self.estimates)}

    def edges(self, correction: str = "max") -> pd.DataFrame:
        """A test of each edge that some group has, largest difference first.

        Parameters
        ----------
        correction : {"max", "holm", "fdr"}
            For testing all pairs. "max" compares with each permutation's largest difference, stepping down. It
            bounds the chance of any false finding as "holm" does, which needs at least 20 permutations for each
            pair to find anything. "fdr" is Benjamini and Hochberg's.

        Returns
        -------
        DataFrame
            ``source``, ``target``, ``weight_<group>`` for each group, ``difference``, ``p`` and ``p_adjusted``.
        """
        import pandas as pd

        table = self.table
        weights = table.weights[:, : len(self.estimates)].toarray()
        listed = []
        beyond = np.zeros(len(self.permutations))
        for block in table.blocks():
            spreads = self._spread(block)
            present = block[:, : len(self.estimates)].any(axis=1)
            listed.append(spreads[present])
            beyond = np.maximum(beyond, spreads[~present, 1:].max(axis=0, initial=0))
        spreads = np.vstack(listed)
        order = np.argsort(-spreads[:, 0], kind="stable")
        frame = pd.DataFrame(table.ends() | self._by_group("weight", weights) | table.marks())
        frame = frame[weights.any(axis=1)].iloc[order]
        tests = self._tests(spreads[order], beyond, table.union.n_possible_edges, correction)
        return frame.assign(**tests).reset_index(drop=True)

    def nodes(self, statistic: str = "strength", correction: str = "max", *, communities: Any = None) -> pd.DataFrame:
        """The same tests for a measure of each node, by label. The arguments are as in `Bootstrap.nodes`."""
        import pandas as pd

        names, values = self.table.statistic(statistic, communities, partial(common_communities, self.estimates))
        spreads = self._spread(values)
        n_defined = np.count_nonzero(~np.isnan(spreads[:, 0]))
        order = np.argsort(-spreads[:, 0], kind="stable")[:n_defined]
        permuted = np.nan_to_num(spreads[order], nan=np.inf)  # one without a value counts as extreme
        tests = self._tests(permuted, 0, len(order), correction)
        return pd.DataFrame(self._by_group(statistic, values[order]) | tests, names[order])

    def statistic(self, name: str, correction: str = "max") -> pd.DataFrame:
        """The table of `nodes` for one of your own statistics, with a row for each number that it gives."""
        return self.nodes(name, correction)

    def save(self, file: File) -> None:
        """Write it for `hdglasso.load`. It holds the graphs, and no rows of data."""
        from hdglasso._io.archive import write_archive

        write_archive(self, file)

    def plot(self, **options: Any) -> Figure:
        """Draw the groups' networks above the two tests. The options are those of `plots.plot_network`."""
        from hdglasso.plots import plot_comparison

        return plot_comparison(self, **options)
