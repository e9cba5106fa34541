"""The usual kinds of estimate, by what a model fits: a graph, a precision matrix, regressions, or several of those."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from hdglasso._base.compressed import (
    Compressed,
    column_of_entries,
    compress,
    expand,
    off_diagonal,
    pair_codes,
    scale_entries,
    to_dense,
)
from hdglasso._base.linalg import inverse_of_sparse
from hdglasso._base.resources import require_memory
from hdglasso._base.schema import saved_as
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.screen import Screen
from hdglasso._data.units import standardized
from hdglasso._graph.graph import Graph
from hdglasso._paths.estimate import Estimate, partial_correlations_of
from hdglasso._paths.predictability import explained_by_coefficients, explained_by_precision, share_explained

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# An estimate holds on to S, until its predictability is asked for, only if S is small or hardly larger than itself.
MOST_KEPT_WITH_S = 128  # variables
LEAST_SHARE_TO_KEEP_S = 0.08  # of its p x p entries that the estimate stores


@saved_as("graph estimate", fitted_graph="graph")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GraphEstimate(Estimate):
    """Holds a graph and nothing else."""

    fitted_graph: Graph

    @property
    def n_variables(self) -> int:
        return self.fitted_graph.n_nodes

    def make_graph(self) -> Graph:
        return self.fitted_graph


class LinearEstimate(Estimate):
    """Its graph is of linear regressions, whose predictability follows from S."""

    @property
    def n_stored(self) -> int:
        """How many matrix entries it stores. Unlike `density`, this never has to build the graph."""
        raise NotImplementedError

    def note_sample(self, sample: SampleCovariance) -> None:
        if sample.matrix is None and sample.rows is None:  # it was saved without them
            return
        is_small = sample.p <= MOST_KEPT_WITH_S or self.n_stored >= LEAST_SHARE_TO_KEEP_S * sample.p**2
        rows = sample.rows if sample.matrix is None else None
        self.keep_evidence(Screen(sample.variances, sample.matrix, rows), use_at_once=rows is not None or not is_small)

    def predictability_in_rows(self, rows: np.ndarray) -> np.ndarray:
        info = self.variable_info
        self.require_no_design(info.means is not None)
        assert info.means is not None and info.scales is not None
        standard = standardized(rows, info.means, info.scales)
        errors = standard - standard @ expand(self.drawn_coefficients())
        return share_explained((errors**2).mean(axis=0), standard.var(axis=0))

    def drawn_coefficients(self) -> Compressed:
        """Those of the graph's edges."""
        coefficients = self.raw_coef()
        assert coefficients is not None
        return coefficients


@saved_as("precision estimate", matrix="sparse matrix")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PrecisionEstimate(LinearEstimate):
    """Holds a precision matrix, whose partial correlations are its graph."""

    matrix: Compressed

    @property
    def n_variables(self) -> int:
        return len(self.matrix[2]) - 1

    @property
    def n_stored(self) -> int:
        return len(self.matrix[0])

    @property
    def n_edges(self) -> int:
        return (self.n_stored - self.n_variables) // 2

    @property
    def density(self) -> float:
        p = self.n_variables
        return self.n_edges / max(p * (p - 1) // 2, 1)  # without making the graph, as a large path would for each

    def make_graph(self) -> Graph:
        return partial_correlations_of(self.matrix)

    def raw_precision(self) -> Compressed:
        return self.matrix

    def raw_coef(self) -> Compressed:
        precision = expand(self.matrix).sorted_indices()
        return compress(scale_entries(off_diagonal(precision), -np.ones(self.n_variables), 1 / precision.diagonal()))

    def predictability_in_sample(self, evidence: Any) -> np.ndarray:
        return explained_by_precision(self.matrix, evidence)

    def check_sizes(self) -> None:
        super().check_sizes()
        _, rows, indptr = self.matrix
        if np.count_nonzero(rows == column_of_entries(indptr)) != self.n_variables:
            raise ValueError("a precision matrix lacks a part of its diagonal")

    def dense_pair(self) -> tuple[np.ndarray, np.ndarray]:
        """The covariance and the precision as dense arrays, on the scale of the fit."""
        require_memory(24.0 * self.n_variables**2, "a dense precision matrix with its inverse")
        return inverse_of_sparse(self.matrix), to_dense(self.matrix)

    def without_entries_below(self, level: float) -> PrecisionEstimate:
        """The same fit, with the precision's off-diagonal entries of a smaller size set to zero."""
        precision = to_dense(self.matrix)
        precision[(np.abs(precision) < level) & ~np.eye(len(precision), dtype=bool)] = 0
        return replace(self, matrix=compress(precision), explained=None)


@saved_as("regression estimate", coefficients="sparse matrix", rule="text")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegressionEstimate(LinearEstimate):
    """Holds each variable's coefficients, in its column. By the `rule`, an edge needs one of its two, or both."""

    coefficients: Compressed
    rule: str

    @property
    def n_variables(self) -> int:
        return len(self.coefficients[2]) - 1

    @property
    def n_stored(self) -> int:
        return len(self.coefficients[0])

    def raw_coef(self) -> Compressed:
        return self.coefficients

    def drawn_coefficients(self) -> Compressed:
        if self.rule == "or":
            return self.coefficients
        values, predictors, indptr = self.coefficients
        codes = pair_codes(predictors, column_of_entries(indptr), self.n_variables)
        return values * np.isin(codes, self.graph.codes), predictors, indptr

    def predictability_in_sample(self, evidence: Any) -> np.ndarray:
        return explained_by_coefficients(self.drawn_coefficients(), evidence)

    def mean_over_ends(self, values: np.ndarray) -> Graph:
        """The graph, given one value for each coefficient: an edge's weight is half the sum of its two."""
        _, predictors, indptr = self.coefficients
        responses = column_of_entries(indptr)
        p = self.n_variables
        pairs = pair_codes(predictors, responses, p)
        codes, edges, n_ends = np.unique(pairs, return_inverse=True, return_counts=True)
        graph = Graph.of_codes(p, codes, np.bincount(edges, values, len(codes)) / 2)
        return graph if self.rule == "or" else graph.keeping(n_ends == 2)

    def make_graph(self) -> Graph:
        return self.mean_over_ends(self.coefficients[0])


@saved_as("composite estimate")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CompositeEstimate(Estimate):
    """Holds several graphs on the same variables as its `parts`. The first is its own, unless a subclass says."""

    part_noun: ClassVar[str] = "graph"

    @property
    def _first(self) -> Estimate:
        return next(iter(self.parts.values()))

    @property
    def n_variables(self) -> int:
        return self._first.n_variables

    def make_graph(self) -> Graph:
        return self._first.graph

    def tables(self) -> dict[str, pd.DataFrame]:
        return {f"{name}_edges": part.edges() for name, part in self.parts.items()}

    def panels(self, only: Sequence[Hashable] | None = None) -> dict[Hashable, Estimate]:
        return {name: self[name] for name in (self.parts if only is None else only)}  # what `plot` draws, by title

    def __getitem__(self, name: Hashable) -> Estimate:
        if name not in self.parts:
            noun = self.part_noun
            raise KeyError(f"no {noun} is called {name!r}; the {noun}s are {', '.join(map(repr, self.parts))}")
        return self.parts[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.parts)

    def require_precision(self, purpose: str) -> Compressed:
        first = next(iter(self.parts))
        raise ValueError(f"{purpose} is for one {self.part_noun} of this fit; take that first, as in fit[{first!r}]")

    def in_data_units(self) -> Estimate:
        """The same fit, with each part's matrices in the units of the data."""
        return replace(self, parts={name: part.in_data_units() for name, part in self.parts.items()})

    def plot(self, **options: Any) -> Figure:
        """Draw the graphs side by side, on one layout. See `hdglasso.plots.plot_groups`."""
        from hdglasso.plots import plot_groups

        return plot_groups(self, **options)
