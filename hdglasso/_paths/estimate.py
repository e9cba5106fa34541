"""One fit: its graph, its certificate, and the matrices that users read.

A subclass holds what a model fitted, and says how to get the graph and any matrices from that. `kinds.py` has the usual
ones. SciPy arrays are made only when a user asks, and each afresh, so that editing one harms no other.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from hdglasso._base.arguments import check_flag
from hdglasso._base.compressed import Compressed, column_of_entries, compress, expand, pattern, scale_entries
from hdglasso._base.linalg import inverse_of_sparse
from hdglasso._base.resources import require_memory
from hdglasso._base.schema import File, declared_fields, saved_as
from hdglasso._data.likelihood import mean_log_likelihood
from hdglasso._data.new_rows import read_like
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import Labels, as_data, as_finite, in_fitted_order, labelled
from hdglasso._data.units import Variables, require_workable, standardized
from hdglasso._graph.attributes import attributes_by_node
from hdglasso._graph.graph import Graph
from hdglasso._graph.nodes import (
    BRIDGES,
    BY_DIRECTION,
    NO_PREDICTABILITY,
    NODE_MEASURES,
    PREDICTABILITY,
    Traits,
    check_statistics,
    edge_values,
    node_measures,
)
from hdglasso._graph.partition import Partition, partition_of

if TYPE_CHECKING:
    import networkx
    import pandas as pd
    from matplotlib.figure import Figure


class Own(Enum):
    GRAPH = "the estimate's own graph"  # its name among `Estimate.graphs`, which no part can have


@saved_as(
    "estimate",
    lam="number",
    residual="number",
    tol="number",
    n_iter="integer",
    route="list of text",
    out_of_iterations="flag",
    variable_info="variables",
    is_in_data_units="flag",
    stability="graph or null",
    statistics="graph or null",
    attributes="map of list of value",
    parts="map of estimate",
    explained="vector or null",
)
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Estimate(ABC):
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
        Sweeps of the graphical lasso or inversions by its factor, summed over components; 0 for the other methods.
    route : tuple of str
        How the graphical lasso solved its components: "lanes", "float32", "float64", "sparse", "factor" or
        "rescue". The fit of a known graph may also have "exact", for variables that have a closed form, and
        "quasi-newton".
    adjacency : sparse array
        1 for each edge. It is symmetric with an empty diagonal, unless the graph `is_directed`.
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
        or 1. A fit to ``cov`` or to residuals has no means, and one with a ``transform`` has neither.
    labels : list
        The DataFrame's column names, or 0 to p - 1.
    parts : dict
        Where a fit has several graphs, such as one for each group: each one's `Estimate`, by name.
    """

    lam: float
    residual: float = 0.0
    tol: float = 0.0
    n_iter: int = 0
    route: tuple[str, ...] = ()
    out_of_iterations: bool = False
    variable_info: Variables
    is_in_data_units: bool = False
    stability: Graph | None = None  # its weights are the shares of resamples that had each edge
    statistics: Graph | None = None  # its weights are the z of each edge's test, if tests chose the edges
    attributes: dict[str, list[Any]] = field(default_factory=dict)  # of each node
    parts: dict[Hashable, Estimate] = field(default_factory=dict)
    explained: np.ndarray | None = None  # each variable's predictability in the rows of the fit,
    evidence: Any = None  # or else what that follows from, once it is asked for

    # What a subclass defines. Its matrices are on the scale of the fit, whatever `is_in_data_units` says.

    @property
    @abstractmethod
    def n_variables(self) -> int:
        """The number of nodes."""

    @abstractmethod
    def make_graph(self) -> Graph: ...

    def raw_precision(self) -> Compressed | None:
        return None

    def raw_observed_precision(self) -> Compressed | None:
        return self.raw_precision()

    def raw_coef(self) -> Compressed | None:
        return None

    def facts(self) -> dict[str, float]:
        return {}  # more columns for a path's summary

    def tables(self) -> dict[str, pd.DataFrame]:
        return {}  # what else it has to tell; its method's `tables` has their titles

    def edge_columns(self, codes: np.ndarray) -> dict[str, np.ndarray]:
        columns = {}
        if self.statistics is not None:
            columns["z"] = self.statistics.weights_at(codes)
        if self.stability is not None:
            columns["stability"] = self.stability.weights_at(codes)
        return columns

    def note_sample(self, sample: SampleCovariance) -> None:  # noqa: B027 (some estimates have no predictability)
        """Whoever hands an estimate to a user calls this first. A model with predictability then `keep_evidence`."""

    def predictability_in_sample(self, evidence: Any) -> np.ndarray:
        raise NotImplementedError

    def predictability_in_rows(self, rows: np.ndarray) -> np.ndarray:
        """Of complete rows, with the fit's codes for levels."""
        raise ValueError(NO_PREDICTABILITY)

    def arrays_by_variable(self) -> list[Any]:
        return [each for each in vars(self).values() if isinstance(each, np.ndarray)]

    # What selection, resampling and loading use.

    def keep_evidence(self, evidence: Any, *, use_at_once: bool = False) -> None:
        """Large evidence is used at once, so that whoever keeps the estimate does not keep that too."""
        if self.explained is not None:
            return
        # The estimate is not yet anyone's, and a copy of each would take as long as a small path's fits.
        if use_at_once:
            object.__setattr__(self, "explained", self.predictability_in_sample(evidence))
        else:
            object.__setattr__(self, "evidence", evidence)

    def require_no_design(self, is_plain: bool) -> None:
        if not is_plain:
            raise ValueError(
                "new rows can be predicted only from a fit to rows, with no transform, covariates or subjects' own "
                "means; without rows, predictability() is that of the fit's own"
            )

    @cached_property
    def own_predictability(self) -> np.ndarray | None:
        if self.explained is None and self.evidence is not None:
            return self.predictability_in_sample(self.evidence)
        return self.explained

    @property
    def traits(self) -> Traits:
        columns = self.variable_info.columns
        return Traits(unsigned=None if columns is None else columns.unsigned())

    def partition(self, communities: Any) -> Partition:
        return partition_of(communities, self.graph, self.labels, self.attributes)

    def to_record(self, with_rows: bool) -> dict[str, Any]:
        return declared_fields(self) | {"explained": self.own_predictability}

    def __getstate__(self) -> dict[str, Any]:
        """Without the evidence, which may be rows of data. Only `find_graph` leaves rows in its result."""
        explained = self.own_predictability
        return vars(self) | {"explained": explained, "evidence": None}

    @cached_property
    def graph(self) -> Graph:
        return self.make_graph()

    def graphs(self) -> dict[Hashable, Graph]:
        named: dict[Hashable, Graph] = {Own.GRAPH: self.graph}
        return named | {name: part.graph for name, part in self.parts.items()}

    @property
    def own_part(self) -> Hashable | None:
        """The name of the part whose graph is also its own, if one is."""
        return next((name for name, part in self.parts.items() if part.graph is self.graph), None)

    def without_rows(self) -> Estimate:
        return self  # only the result of `find_graph` holds any

    def with_stability(self, shares: Mapping[Hashable, Graph]) -> Estimate:
        parts = {name: replace(part, stability=shares.get(name)) for name, part in self.parts.items()}
        return replace(self, stability=shares.get(Own.GRAPH), parts=parts)

    @property
    def n_chosen_edges(self) -> int:
        """The edges of all the graphs that a criterion chooses; for most models, `n_edges`."""
        return self.n_edges

    def describe_edges(self) -> str:
        return f"{self.n_edges:,} of {self.graph.n_possible_edges:,} possible edges"  # for a report

    def describe_repairs(self) -> list[str]:
        return []  # for a report, sentences on what was fitted in place of S

    def warn_of_doubts(self) -> None:  # noqa: B027 (most estimates have none)
        pass  # of what a user should know, once it has been chosen

    def require_precision(self, purpose: str) -> Compressed:
        precision = self.raw_precision()
        if precision is None:
            raise ValueError(f"{purpose} needs a precision matrix, which this method does not estimate")
        return precision

    def check_sizes(self) -> None:
        info = self.variable_info
        by_variable = self.arrays_by_variable()
        by_variable += [self.explained, info.labels, info.means, info.scales, *self.attributes.values()]
        sizes = {len(each) for each in by_variable if each is not None}
        sizes |= {part.n_variables for part in self.parts.values()}
        if sizes - {self.n_variables}:
            raise ValueError("an estimate's arrays differ in length")

    # What users read.

    def _for_users(self, matrix: Compressed | None, column_power: int) -> sparse.csc_array | None:
        """A copy. In the units of the data, rows are divided by their scales, and columns get this power of theirs."""
        if matrix is None:
            return None
        copy = expand(matrix).sorted_indices()
        scales = self.variable_info.scales
        if scales is None or not self.is_in_data_units:
            return copy
        return scale_entries(copy, scales**-1, scales**column_power)

    @cached_property
    def weights(self) -> sparse.csc_array:
        return self.graph.to_scipy()

    @cached_property
    def adjacency(self) -> sparse.csc_array:
        return pattern(self.graph.to_scipy())

    @cached_property
    def precision(self) -> sparse.csc_array | None:
        return self._for_users(self.raw_precision(), -1)

    @cached_property
    def observed_precision(self) -> sparse.csc_array | None:
        return self._for_users(self.raw_observed_precision(), -1)

    @cached_property
    def coef(self) -> sparse.csc_array | None:
        return self._for_users(self.raw_coef(), 1)

    @property
    def converged(self) -> bool:
        return bool(self.residual <= self.tol)

    @property
    def means(self) -> np.ndarray | None:
        means = self.variable_info.means
        return None if means is None else means.copy()

    @property
    def scales(self) -> np.ndarray | None:
        scales = self.variable_info.scales
        if scales is None:
            return None
        return np.ones(self.n_variables) if self.is_in_data_units else scales.copy()

    @property
    def n_edges(self) -> int:
        return self.graph.n_edges

    @property
    def density(self) -> float:
        """The share of all possible edges that it has."""
        return self.graph.density

    @property
    def is_directed(self) -> bool:
        """Whether ``weights[j, k]`` is of an edge from j to k."""
        return self.graph.is_directed

    @property
    def labels(self) -> Labels:
        return list(self.variable_info.labels or range(self.n_variables))

    def __repr__(self) -> str:
        return (
            f"Estimate(lam={self.lam:.6g}, variables={self.n_variables}, edges={self.n_edges}, "
            f"residual={self.residual:.1e}, converged={self.converged})"
        )

    def variables(self) -> pd.DataFrame:
        """How each column was read, by label.

        Its ``kind`` is "continuous", "ordinal", "binary", "count" or "categorical". Its ``levels`` rise, so that the
        second of a binary variable counts as 1; a categorical one's have no order, and go from the commonest. A
        continuous variable has levels only if it was scored by their order. ``reversed`` marks any reverse-keyed items.
        """
        return self.variable_info.described(self.n_variables)

    def edges(self) -> pd.DataFrame:
        """The edges, strongest first, as a DataFrame with columns source, target and weight.

        Where tests chose the edges, ``z`` is each one's statistic. After StARS or the bootstrap,
        ``stability`` is the share of resamples that had the edge. In a mixed graph, ``signed`` is False for an edge
        that has no sign.
        """
        import pandas as pd

        graph = self.graph
        order = np.argsort(-np.abs(graph.weights), kind="stable")
        names = pd.Index(self.labels, tupleize_cols=False)
        ends = {"source": names[graph.sources[order]], "target": names[graph.targets[order]]}
        return pd.DataFrame(ends | {"weight": graph.weights[order]} | self.edge_columns(graph.codes[order]))

    def with_attributes(self, attributes: Any) -> Estimate:
        """The same fit, with facts about each variable for `nodes`, `to_networkx` and the plots' ``groups``.

        Parameters
        ----------
        attributes : DataFrame, named Series, or dict of columns
            Indexed by label, as a taxonomy or an AnnData's ``var`` is. It may hold more variables, or fewer.
        """
        added = attributes_by_node(attributes, self.labels)
        parts = {name: replace(part, attributes=part.attributes | added) for name, part in self.parts.items()}
        return replace(self, attributes=self.attributes | added, parts=parts)

    def nodes(
        self, statistics: Iterable[str] | None = None, *, communities: Any = None, progress: bool | None = None
    ) -> pd.DataFrame:
        """How central each variable is, as qgraph measures it. An edge's length is 1 over the size of its weight.

        Parameters
        ----------
        statistics : sequence of str, optional
            The columns; all by default. Closeness and betweenness take time in proportion to nodes times edges.
        communities : str, sequence or mapping, optional
            Adds the bridges between them. It is "louvain", "walktrap" or the name of an attribute; each variable's
            community, by position or by label; or each community's list of labels.
        progress : bool, optional
            As in `glasso_path`.

        Returns
        -------
        DataFrame
            By label: ``degree``; ``strength`` and ``expected_influence``, the sums of its weights' sizes and of its
            weights; ``closeness``, 1 over the sum of its distances, and so 0 unless the graph is connected;
            ``betweenness``, the unordered pairs whose shortest path it lies on; ``community``, by default Louvain's on
            the weights' sizes, numbered from 0 for the largest; and `predictability`, if the model has one.
            ``bridge_strength`` and ``bridge_expected_influence`` sum only the edges to other communities. A directed
            graph also has ``in_strength``, ``out_strength``, ``in_expected_influence`` and ``out_expected_influence``.
            Any attributes follow. An edge without a sign adds to no expected influence.
        """
        import pandas as pd

        usual = NODE_MEASURES + BY_DIRECTION if self.graph.is_directed else NODE_MEASURES
        if statistics is not None:
            names = check_statistics(statistics, (*usual, *BRIDGES, PREDICTABILITY))
        else:
            names = list(usual if communities is None else usual + BRIDGES)
            if self.own_predictability is not None:
                names.append(PREDICTABILITY)
        found: dict[str, Any] = {}
        traits = self.traits
        if set(names) & {"community", *BRIDGES}:
            partition = self.partition(communities)
            found["community"] = partition.by_node()
            traits = traits._replace(communities=partition.numbers)
        if PREDICTABILITY in names:
            found[PREDICTABILITY] = self.predictability().to_numpy()
        found |= node_measures(self.graph, names, traits, progress)
        columns = {name: found[name] for name in names} | self.attributes
        return pd.DataFrame(columns, pd.Index(self.labels, tupleize_cols=False))

    def predictability(self, rows: Any = None) -> pd.Series:
        """How well each variable is predicted from its neighbours in this graph, by this fit's own coefficients.

        Parameters
        ----------
        rows : array or DataFrame of shape (n, p), optional
            Complete new rows to predict, in place of those that were fitted. A DataFrame's columns are matched by name.
            The fit's own means and scales apply to them.

        Returns
        -------
        Series
            By label. For a number it is R squared. For a categorical variable it is the share of the errors of always
            guessing its commonest level that are avoided, which mgm calls nCC. Under covariates or subjects, both are
            of what those leave; and under a transform, of the transformed variables.
        """
        import pandas as pd

        info = self.variable_info
        if rows is not None:
            values = self.predictability_in_rows(read_like(rows, self.n_variables, info.labels, info.columns))
        elif (values := self.own_predictability) is None:  # type: ignore[assignment]
            raise ValueError(NO_PREDICTABILITY)
        return pd.Series(values, pd.Index(self.labels, tupleize_cols=False), name=PREDICTABILITY, copy=True)

    def neighbors(self, variable: Hashable) -> Labels:
        """The labels of a variable's neighbours, strongest first.

        Parameters
        ----------
        variable : label or int
            A label or, where no label is an integer, a 0-based position.
        """
        labels = self.labels
        j = _position_of(variable, labels)
        graph = self.graph.without_loops()
        is_own = (graph.sources == j) | (graph.targets == j)
        others = (graph.sources + graph.targets - j)[is_own]
        order = np.argsort(-np.abs(graph.weights[is_own]), kind="stable")
        return [labels[k] for k in dict.fromkeys(others[order].tolist())]

    def _required_scales(self, purpose: str) -> np.ndarray:
        if self.variable_info.scales is None:
            raise ValueError(
                f"{purpose} needs a fit without a transform: this one describes the transformed variables, "
                "and no rescaling leads back to the data"
            )
        return self.variable_info.scales

    def _observed_for(self, purpose: str) -> Compressed:
        precision = self.require_precision(purpose)
        return self.raw_observed_precision() or precision

    def _with_labels(self, matrix: np.ndarray) -> Any:
        return labelled(matrix, self.variable_info.labels, self.variable_info.labels)

    def in_data_units(self) -> Estimate:
        """The same fit, with its precision matrices, ``coef`` and ``covariance()`` in the units of the data.

        The graph and its ``weights`` have no units, and ``lam`` and ``residual`` stay those of the fit.
        """
        with np.errstate(over="ignore"):
            require_workable(self._required_scales("in_data_units()") ** 2, "the variance", self.variable_info.labels)
        return replace(self, is_in_data_units=True)

    def score(self, rows: Any, *, means: Any = None) -> float:
        """The mean Gaussian log-likelihood of new rows, in the units of the data.

        Parameters
        ----------
        rows : array or DataFrame of shape (n, p)
            A DataFrame's columns are matched by name. A row with gaps counts by its observed entries.
        means : float, array of shape (p,) or Series, optional
            In place of the fitted ones. A fit to ``cov``, or with covariates or subjects, has none and needs them.

        Returns
        -------
        float
        """
        precision = self._observed_for("score()")
        scales = self._required_scales("score()")
        labels = self.variable_info.labels
        if hasattr(means, "to_frame") and labels is not None:
            means = means.reindex(labels)
        means = self.variable_info.means if means is None else as_finite(means, "means")
        if means is None:
            raise ValueError(
                "a fit to cov, or one that is adjusted for covariates or subjects, does not know the means; pass them "
                "as means, or means=0 for centred rows"
            )
        values, own_labels = as_data(rows, "rows", allow_missing=True, fewest_rows=1)
        values = in_fitted_order(values, own_labels, "rows", self.n_variables, labels)
        if self.variable_info.columns is not None:
            values = self.variable_info.columns.keyed(values)
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                score = mean_log_likelihood(precision, standardized(values, means, scales))
        except np.linalg.LinAlgError:
            raise ValueError("score() needs a positive definite precision matrix, and this one is not") from None
        if not np.isfinite(score):
            raise ValueError("rows lie too far from the means for float64; are they in the units of the data?")
        return float(score - (~np.isnan(values)).mean(axis=0) @ np.log(scales))

    def covariance(self) -> Any:
        """The inverse of `observed_precision`, on its scale: a dense array, or a DataFrame if the input had labels."""
        precision = self._for_users(self._observed_for("covariance()"), -1)
        require_memory(16.0 * self.n_variables**2, "covariance(), a dense matrix,")
        return self._with_labels(inverse_of_sparse(compress(precision)))

    def partial_correlations(self) -> Any:
        """With a unit diagonal: a dense array, or a DataFrame if the input had labels."""
        precision = self.require_precision("partial_correlations()")
        require_memory(16.0 * self.n_variables**2, "partial_correlations(), a dense matrix,")
        matrix = partial_correlations_of(precision).to_scipy().toarray()
        np.fill_diagonal(matrix, 1)
        return self._with_labels(matrix)

    def to_networkx(self) -> networkx.Graph:
        """The graph, with every variable as a node that has its attributes.

        Each edge has its signed ``weight``, that weight's size as ``strength``, and 1 over the size as ``distance``.
        It has the other columns of `edges` too.
        Pass ``weight="distance"`` to networkx for paths, and ``weight="strength"`` for communities and layouts.
        """
        import networkx

        graph = networkx.DiGraph(lam=self.lam) if self.is_directed else networkx.Graph(lam=self.lam)
        for j, label in enumerate(self.labels):
            known = {name: values[j] for name, values in self.attributes.items() if values[j] is not None}
            graph.add_nodes_from([(label, known)])
        edges = self.edges()
        for source, target, weight, *others in zip(*(edges[column].tolist() for column in edges)):
            graph.add_edge(source, target, **edge_values(weight), **dict(zip(edges.columns[3:], others)))
        return graph

    def save(self, file: File, *, data: bool = False) -> None:
        """Write it for `hdglasso.load`.

        Parameters
        ----------
        file : path
            Usually ending in ``.npz``.
        data : bool
            For the result of `find_graph`: whether to include the rows of data, so that it can still be resampled.
        """
        from hdglasso._io.archive import write_archive

        if check_flag("data", data) and getattr(self, "origin", None) is None:
            raise ValueError("this graph has no data to save, as find_graph's has; save its selection with data=True")
        write_archive(self, file, with_rows=data)

    def plot(self, **options: Any) -> Figure:
        """Draw the network. The options are those of `hdglasso.plots.plot_network`."""
        from hdglasso.plots import plot_network

        return plot_network(self, **options)


def _position_of(variable: Hashable, labels: Labels) -> int:
    if variable in labels:
        return labels.index(variable)
    if variable != variable:  # NaN equals no label, not even itself
        for j, label in enumerate(labels):
            if label != label:
                return j
    has_integer_labels = any(isinstance(label, int | np.integer) for label in labels)
    if not has_integer_labels and isinstance(variable, int | np.integer) and 0 <= variable < len(labels):
        return int(variable)
    raise KeyError(f"no variable is called {variable!r}")


def partial_correlations_of(precision: Compressed) -> Graph:
    """The graph of a precision matrix T, with the weights ``-T[j, k] / sqrt(T[j, j] * T[k, k])``."""
    values, rows, indptr = precision
    columns = column_of_entries(indptr)
    scales = 1 / np.sqrt(values[rows == columns])
    lower = np.flatnonzero((rows > columns) & (values != 0))
    sources = columns[lower]
    targets = rows[lower]
    return Graph.of_edges(len(indptr) - 1, sources, targets, values[lower] * (-scales[sources] * scales[targets]))
