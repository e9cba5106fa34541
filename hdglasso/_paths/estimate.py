"""One fitted graph."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from hdglasso._base.archive import File, stored, write_archive
from hdglasso._base.compressed import (
    Compressed,
    compress,
    entries_of,
    expand,
    off_diagonal,
    pattern,
    scale_entries,
    to_dense,
)
from hdglasso._base.linalg import inverse_of_sparse
from hdglasso._base.resources import require_memory
from hdglasso._data.likelihood import mean_log_likelihood
from hdglasso._data.tables import Labels, as_data, as_finite, in_fitted_order, labelled
from hdglasso._data.units import Variables, require_workable, standardized
from hdglasso._paths.nodes import NODE_MEASURES, attributes_by_node, check_statistics, edge_values, node_measures

if TYPE_CHECKING:
    import networkx
    import pandas as pd
    from matplotlib.figure import Figure


@stored("estimate")
@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A graph fitted at one lambda. Matrices are p x p SciPy sparse arrays, or None where they do not apply.

    The matrices describe ``(data - means) / scales``. By default that is the correlation scale, and
    `in_data_units` leads back.

    Attributes
    ----------
    lam : float
        The penalty.
    residual : float
        The largest violation of the optimality conditions by the matrices given here, or a bound on it.
    tol, converged : float, bool
        The tolerance asked for, and whether `residual` is within it.
    n_iter : int
        Sweeps of the graphical lasso, summed over components; 0 for the other methods.
    route : tuple of str
        How the graphical lasso solved its components: "lanes", "float32", "float64", "sparse" or "rescue".
    adjacency : sparse array
        1 for each edge, symmetric, with an empty diagonal.
    weights : sparse array
        Each edge's strength: a partial correlation, a mean of two coefficients, or a correlation.
    precision : sparse array or None
        The inverse covariance of the scaled variables, for the graphical lasso and TIGER.
    observed_precision : sparse array or None
        The inverse of ``covariance()``, as a portfolio or a prediction needs. It is `precision`, unless the model has
        hidden factors.
    coef : sparse array or None
        Regression coefficients of the scaled variables; entry [k, j] is that of k in predicting j.
    means, scales : ndarray or None
        What was subtracted from each column, and what it was divided by: its standard deviation (divisor n),
        or 1. A fit to ``cov`` has no means, and one with a ``transform`` has neither.
    labels : list
        The DataFrame's column names, or 0 to p - 1.
    """

    lam: float
    residual: float
    tol: float
    n_iter: int
    _variables: Variables
    _matrix: Compressed  # what each kind of estimate derives everything else from
    route: tuple[str, ...] = field(default=(), kw_only=True)
    _out_of_iterations: bool = field(default=False, kw_only=True)
    _in_data_units: bool = field(default=False, kw_only=True)
    _stability: sparse.csc_array | None = field(default=None, kw_only=True)
    _attributes: dict[str, list[Any]] = field(default_factory=dict, kw_only=True)  # of each node

    def check_sizes(self) -> None:
        """For an estimate from a file, which may be damaged."""
        variables = self._variables
        by_variable: list[Any] = [each for each in vars(self).values() if isinstance(each, np.ndarray)]
        by_variable += [variables.labels, variables.means, variables.scales, *self._attributes.values()]
        if any(each is not None and len(each) != self.n_variables for each in by_variable):
            raise ValueError("its arrays differ in length")

    def _own(self) -> sparse.csc_array:
        """A sorted copy: each public matrix is made afresh from it, so that editing one harms no other."""
        return expand(self._matrix).sorted_indices()

    def _make_weights(self) -> sparse.csc_array:
        return self._own()

    def _make_adjacency(self) -> sparse.csc_array:
        return pattern(self._make_weights())

    def _make_precision(self) -> sparse.csc_array | None:
        return None

    def _make_coef(self) -> sparse.csc_array | None:
        return None

    @property
    def _observed(self) -> Compressed:
        """The precision of the observed variables alone, where `_matrix` is a precision."""
        return self._matrix

    def _layers(self) -> list[Estimate]:
        """Itself, and then the graphs that it sums up, if any. Resampling follows each of them."""
        return [self]

    def _with_stability(self, shares: sparse.csc_array | None) -> Estimate:
        """`shares` has the layers side by side."""
        return replace(self, _stability=shares)

    def _edge_columns(self, heads: np.ndarray, tails: np.ndarray) -> dict[str, Any]:
        return {} if self._stability is None else {"stability": entries_of(self._stability, heads, tails)}

    def _facts(self) -> dict[str, float]:
        """More columns for a path's summary."""
        return {}

    def _tables(self) -> dict[str, pd.DataFrame]:
        """What else it has to tell, by the name of a file."""
        return {}

    def _in_units(self, matrix: sparse.csc_array | None, column_power: int) -> sparse.csc_array | None:
        scales = self._variables.scales
        if matrix is None or scales is None or not self._in_data_units:
            return matrix
        return scale_entries(matrix, scales**-1, scales**column_power)

    @cached_property
    def weights(self) -> sparse.csc_array:
        return self._make_weights()

    @cached_property
    def adjacency(self) -> sparse.csc_array:
        return self._make_adjacency()

    @cached_property
    def precision(self) -> sparse.csc_array | None:
        return self._in_units(self._make_precision(), -1)

    @cached_property
    def observed_precision(self) -> sparse.csc_array | None:
        return self.precision

    @cached_property
    def coef(self) -> sparse.csc_array | None:
        return self._in_units(self._make_coef(), 1)

    @property
    def converged(self) -> bool:
        return bool(self.residual <= self.tol)

    @property
    def means(self) -> np.ndarray | None:
        return None if self._variables.means is None else self._variables.means.copy()

    @property
    def scales(self) -> np.ndarray | None:
        if self._variables.scales is None:
            return None
        return np.ones(self.n_variables) if self._in_data_units else self._variables.scales.copy()

    @property
    def _labels(self) -> Labels | None:
        return self._variables.labels

    @property
    def n_variables(self) -> int:
        return len(self._matrix[2]) - 1

    @property
    def n_edges(self) -> int:
        return self.adjacency.nnz // 2

    @property
    def labels(self) -> Labels:
        return list(range(self.n_variables) if self._labels is None else self._labels)

    def __repr__(self) -> str:
        return (
            f"Estimate(lam={self.lam:.6g}, variables={self.n_variables}, edges={self.n_edges}, "
            f"residual={self.residual:.1e}, converged={self.converged})"
        )

    def variables(self) -> pd.DataFrame:
        """How each column was read, by label.

        Its ``kind`` is "continuous", "ordinal", "binary" or "count". Its ``levels`` rise, so that the second of a
        binary variable counts as 1. A continuous variable has levels only if it was scored by their order.
        """
        return self._variables.described(self.n_variables)

    def edges(self) -> pd.DataFrame:
        """The edges, strongest first, as a DataFrame with columns source, target and weight.

        After StARS or the bootstrap, ``stability`` is the share of resamples that had the edge.
        """
        import pandas as pd

        upper = sparse.triu(self.weights, 1, format="coo")
        order = np.lexsort((upper.col, upper.row, -np.abs(upper.data)))
        names = pd.Index(self.labels, tupleize_cols=False)
        heads, tails = upper.row[order], upper.col[order]
        columns = {"source": names[heads], "target": names[tails], "weight": upper.data[order]}
        return pd.DataFrame(columns | self._edge_columns(heads, tails))

    def with_attributes(self, attributes: Any) -> Estimate:
        """The same fit, with facts about each variable for `nodes`, `to_networkx` and the plots' ``groups``.

        Parameters
        ----------
        attributes : DataFrame, named Series, or dict of columns
            Indexed by label, as a taxonomy or an AnnData's ``var`` is. It may hold more variables, or fewer.
        """
        return replace(self, _attributes=self._attributes | attributes_by_node(attributes, self.labels))

    def nodes(self, statistics: Iterable[str] = NODE_MEASURES, *, progress: bool | None = None) -> pd.DataFrame:
        """How central each variable is, as qgraph measures it. An edge's length is 1 over the size of its weight.

        Parameters
        ----------
        statistics : sequence of str
            The columns; all by default. Closeness and betweenness take time in proportion to nodes times edges.
        progress : bool, optional
            As in `glasso_path`.

        Returns
        -------
        DataFrame
            By label: ``degree``; ``strength`` and ``expected_influence``, the sums of its weights' sizes and of its
            weights; ``closeness``, 1 over the sum of its distances, and so 0 unless the graph is connected;
            ``betweenness``, the unordered pairs whose shortest path it lies on; and ``community``, by Louvain's
            method on the weights' sizes, numbered from 0 for the largest. Any attributes follow.
        """
        import pandas as pd

        measures = node_measures(self._make_weights(), check_statistics(statistics, NODE_MEASURES), progress)
        return pd.DataFrame(measures | self._attributes, pd.Index(self.labels, tupleize_cols=False))

    def neighbors(self, variable: Hashable) -> Labels:
        """The labels of a variable's neighbours, strongest first.

        Parameters
        ----------
        variable : label or int
            A label or, where no label is an integer, a 0-based position.
        """
        labels = self.labels
        by_position = not any(isinstance(label, int | np.integer) for label in labels)
        if variable in labels:
            j = labels.index(variable)
        elif variable != variable and (unequal := [k for k, label in enumerate(labels) if label != label]):
            j = unequal[0]  # NaN equals no label, not even itself
        elif by_position and isinstance(variable, int | np.integer) and 0 <= variable < len(labels):
            j = int(variable)
        else:
            raise KeyError(f"no variable is called {variable!r}")
        entries = slice(*self.weights.indptr[j : j + 2])
        order = np.argsort(-np.abs(self.weights.data[entries]), kind="stable")
        return [labels[k] for k in self.weights.indices[entries][order]]

    def _required_precision(self, purpose: str) -> sparse.csc_array:
        if (precision := self._make_precision()) is None:
            raise ValueError(f"{purpose} needs a precision matrix, which this method does not estimate")
        return precision

    def _required_scales(self, purpose: str) -> np.ndarray:
        if self._variables.scales is None:
            raise ValueError(
                f"{purpose} needs a fit without a transform: this one describes the transformed variables, "
                "and no rescaling leads back to the data"
            )
        return self._variables.scales

    def in_data_units(self) -> Estimate:
        """The same fit, with its precision matrices, ``coef`` and ``covariance()`` in the units of the data.

        The graph and its ``weights`` have no units, and ``lam`` and ``residual`` stay those of the fit.
        """
        with np.errstate(over="ignore"):
            require_workable(self._required_scales("in_data_units()") ** 2, "the variance", self._labels)
        return replace(self, _in_data_units=True)

    def score(self, rows: Any, *, means: Any = None) -> float:
        """The mean Gaussian log-likelihood of new rows, in the units of the data.

        Parameters
        ----------
        rows : array or DataFrame of shape (n, p)
            A DataFrame's columns are matched by name. A row with gaps counts by its observed entries.
        means : float, array of shape (p,) or Series, optional
            In place of the fitted ones. A fit to ``cov`` has none, and needs them.

        Returns
        -------
        float
        """
        self._required_precision("score()")
        scales = self._required_scales("score()")
        if hasattr(means, "to_frame") and self._labels is not None:
            means = means.reindex(self._labels)
        means = self._variables.means if means is None else as_finite(means, "means")
        if means is None:
            raise ValueError("a fit to cov does not know the means; pass them as means, or means=0 for centred rows")
        given = as_data(rows, "rows", allow_missing=True, fewest_rows=1)
        values = in_fitted_order(*given, "rows", self.n_variables, self._labels)
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                score = mean_log_likelihood(self._observed, standardized(values, means, scales))
        except np.linalg.LinAlgError:
            raise ValueError("score() needs a positive definite precision matrix, and this one is not") from None
        if not np.isfinite(score):
            raise ValueError("rows lie too far from the means for float64; are they in the units of the data?")
        return float(score - (~np.isnan(values)).mean(axis=0) @ np.log(scales))

    def covariance(self) -> Any:
        """The inverse of `observed_precision`, on its scale: a dense array, or a DataFrame if the input had labels."""
        self._required_precision("covariance()")
        precision = self._in_units(expand(self._observed), -1)
        require_memory(16.0 * self.n_variables**2, "covariance(), a dense matrix,")
        return labelled(inverse_of_sparse(compress(precision)), self._labels, self._labels)

    def partial_correlations(self) -> Any:
        """With a unit diagonal: a dense array, or a DataFrame if the input had labels."""
        precision = self._required_precision("partial_correlations()")
        require_memory(16.0 * self.n_variables**2, "partial_correlations(), a dense matrix,")
        matrix = partial_correlations_of(precision).toarray()
        np.fill_diagonal(matrix, 1)
        return labelled(matrix, self._labels, self._labels)

    def to_networkx(self) -> networkx.Graph:
        """The graph, with every variable as a node that has its attributes.

        Each edge has its signed ``weight``, that weight's size as ``strength``, and 1 over the size as ``distance``.
        It has the other columns of `edges` too.
        Pass ``weight="distance"`` to networkx for paths, and ``weight="strength"`` for communities and layouts.
        """
        import networkx

        graph = networkx.Graph(lam=self.lam)
        for j, label in enumerate(self.labels):
            graph.add_nodes_from(
                [(label, {name: own[j] for name, own in self._attributes.items() if own[j] is not None})]
            )
        edges = self.edges()
        for source, target, weight, *others in zip(*(edges[column].tolist() for column in edges)):
            graph.add_edge(source, target, **edge_values(weight), **dict(zip(edges.columns[3:], others)))
        return graph

    def save(self, file: File) -> None:
        """Write it for `hdglasso.load`. It holds no rows of data."""
        write_archive(self, file, False)

    def plot(self, **options: Any) -> Figure:
        """Draw the network. The options are those of `hdglasso.plots.plot_network`."""
        from hdglasso.plots import plot_network

        return plot_network(self, **options)


def partial_correlations_of(precision: sparse.csc_array) -> sparse.csc_array:
    scale = 1 / np.sqrt(precision.diagonal())
    return scale_entries(off_diagonal(precision), -scale, scale)


@stored("precision estimate")
class PrecisionEstimate(Estimate):
    """Holds a precision matrix."""

    def _make_precision(self) -> sparse.csc_array:
        return self._own()

    def _make_weights(self) -> sparse.csc_array:
        return partial_correlations_of(self._own())

    def dense_pair(self) -> tuple[np.ndarray, np.ndarray]:
        """The covariance and the precision. On few variables, a sparse array would cost more than the fit."""
        require_memory(24.0 * self.n_variables**2, "a dense precision matrix with its inverse")
        return inverse_of_sparse(self._matrix), to_dense(self._matrix)

    def without_entries_below(self, level: float) -> PrecisionEstimate:
        precision = to_dense(self._matrix)
        precision[(np.abs(precision) < level) & ~np.eye(len(precision), dtype=bool)] = 0
        return replace(self, _matrix=compress(precision))

    def _make_coef(self) -> sparse.csc_array:
        precision = self._own()
        return scale_entries(off_diagonal(precision), -np.ones(self.n_variables), 1 / precision.diagonal())

    @property
    def n_edges(self) -> int:
        return (len(self._matrix[0]) - self.n_variables) // 2


@stored("regression estimate")
@dataclass(frozen=True, eq=False, repr=False)
class RegressionEstimate(Estimate):
    """Holds each variable's coefficients, and the rule that turns them into edges."""

    rule: str

    def _make_coef(self) -> sparse.csc_array:
        return self._own()

    def _make_adjacency(self) -> sparse.csc_array:
        chosen = pattern(self._own())
        return pattern(sparse.csc_array(chosen + chosen.T if self.rule == "or" else chosen.multiply(chosen.T)))

    def _on_edges(self, matrix: sparse.csc_array) -> sparse.csc_array:
        """An edge whose two coefficients cancel stays, with a weight of zero."""
        edges = self._make_adjacency().tocoo()
        return sparse.csc_array((entries_of(matrix, *edges.coords), edges.coords), edges.shape)

    def _make_weights(self) -> sparse.csc_array:
        coef = self._own()
        return self._on_edges(sparse.csc_array(coef + coef.T) / 2)
