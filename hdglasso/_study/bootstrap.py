"""How much the chosen graph changes when the rows are resampled."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._base.arguments import Seed, check_number, check_repeats, make_generator
from hdglasso._base.errors import warn
from hdglasso._base.parallel import task_seeds
from hdglasso._base.resources import require_memory
from hdglasso._base.schema import File, saved_as
from hdglasso._data.series import INDEPENDENT
from hdglasso._graph.dimensions import Replication, replication_of
from hdglasso._graph.table import GraphTable
from hdglasso._paths.estimate import Estimate, Own
from hdglasso._paths.path import GraphPath
from hdglasso._resample.plans import Resamples
from hdglasso._selection.criterion import Effort
from hdglasso._selection.result import Selection
from hdglasso._selection.rule import DEFAULT
from hdglasso._study.associations import associations_of
from hdglasso._study.procedure import Procedure, procedure_of
from hdglasso._study.statistics import Measured, split_statistics, table_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FAR_SPARSER = 0.5  # the share of the edges below which the resamples get a warning
FEWEST_EDGES_TO_COMPARE = 10


@saved_as(
    "bootstrap",
    estimate="estimate",
    table="graph table",
    n_failed="integer",
    level="number",
    percentile_level="number",
    associations="matrix or null",
    parts="map of bootstrap",
)
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bootstrap:
    """The graphs that `bootstrap` chose.

    Penalised weights are biased towards zero. So an interval shows sampling variability, and is no test of whether
    an edge exists.

    Attributes
    ----------
    estimate : Estimate
        The graph of the full data. Its edges have their frequency in the resamples as ``stability``.
    n_resamples, n_failed : int
        How many resamples count, and how many more had no fit.
    level : float
        The coverage of the percentile intervals.
    percentile_level : float
        The share of the resamples that an interval spans. It is `level`, or more where subjects or blocks were drawn.
    parts : dict
        For a fit with several graphs, each one's own `Bootstrap`, by name. All else here is then of the estimate's
        own graph, which for a joint fit is the mean.
    """

    estimate: Estimate
    table: GraphTable  # the graph of the full data, and then those of the resamples
    n_failed: int
    level: float
    percentile_level: float
    associations: np.ndarray | None = None  # the sizes of the correlations, which tell the dimensions apart
    parts: dict[Hashable, Bootstrap] = field(default_factory=dict)

    @property
    def n_resamples(self) -> int:
        return self.table.n_graphs - 1

    @property
    def groups(self) -> dict[Hashable, Bootstrap]:
        """The `parts` of a joint fit, by group."""
        return self.parts

    def __repr__(self) -> str:
        edges = f"{self.estimate.n_edges} edges in the full data, {self.table.union.n_edges} in any"
        return f"Bootstrap({self.n_resamples} resamples, {edges})"

    def _limits(self, values: np.ndarray) -> np.ndarray:
        tail = (1 - self.percentile_level) / 2
        return np.quantile(np.sort(values[:, 1:]), [tail, 1 - tail], axis=1)  # sorting is quicker than its own search

    def edges(self) -> pd.DataFrame:
        """Each edge that was ever chosen, most frequent first.

        Returns
        -------
        DataFrame
            ``source``, ``target``, its ``weight`` on the full data, its ``frequency``, and the ``mean``, ``lower`` and
            ``upper`` of its weight over the resamples, counting zero where it is absent.
        """
        import pandas as pd

        weights = self.table.weights
        lower, upper = np.hstack([self._limits(block) for block in self.table.blocks()])
        frame = pd.DataFrame(self.table.ends()).assign(
            weight=weights[:, :1].toarray().ravel(),
            frequency=_frequencies(self.table),
            mean=weights[:, 1:].sum(axis=1) / self.n_resamples,
            lower=lower,
            upper=upper,
            **self.table.marks(),
        )
        frame.attrs["is_directed"] = self.estimate.is_directed  # for the plots
        return frame.iloc[np.lexsort((-frame["mean"].abs(), -frame["frequency"]))].reset_index(drop=True)

    def _statistic(self, name: str, communities: Any) -> tuple[pd.Index, np.ndarray]:
        return self.table.statistic(name, communities, lambda asked: self.estimate.partition(asked).numbers)

    def nodes(self, statistic: str = "strength", *, communities: Any = None) -> pd.DataFrame:
        """A measure of each node, by label.

        Parameters
        ----------
        statistic : str
            "strength", "expected_influence", "degree", "closeness", "betweenness", "bridge_strength",
            "bridge_expected_influence" or "predictability", as in `Estimate.nodes`. Or the name of one of your own.
        communities : str, sequence or mapping, optional
            For a bridge, as in `Estimate.nodes`. They are those of the full data in every resample: by default the ones
            given to `bootstrap`, or else Louvain's.

        Returns
        -------
        DataFrame
            Its value on the full data, under its name, and its ``mean``, ``lower`` and ``upper`` over the resamples.
        """
        import pandas as pd

        names, values = self._statistic(statistic, communities)
        lower, upper = self._limits(values)
        columns = {statistic: values[:, 0], "mean": values[:, 1:].mean(axis=1), "lower": lower, "upper": upper}
        return pd.DataFrame(columns, names)

    def statistic(self, name: str) -> pd.DataFrame:
        """The table of `nodes` for one of your own statistics, with a row for each number that it gives."""
        return self.nodes(name)

    @cached_property
    def _replications(self) -> dict[str, Replication]:
        return {}  # by method, as they are asked for

    def _replication(self, method: str) -> Replication:
        if method not in self._replications:
            self._replications[method] = replication_of(self.table.graphs(), method, self.associations)
        return self._replications[method]

    def communities(self, method: str = "louvain") -> pd.DataFrame:
        """Each variable's community, and how often the resamples put it there, as in exploratory graph analysis.

        Community detection tends to split even a one-dimensional scale. So two communities count as one if their
        variables correlate, in the full data, at least 0.8 times as strongly across them as within them. That applies
        to Gaussian, Ising and mixed graphs of up to 300 variables, unless one has over two unordered levels.

        Parameters
        ----------
        method : {"louvain", "walktrap"}
            Both work on the sizes of the weights. EGAnet takes walktrap, which merges traits in a dense graph.

        Returns
        -------
        DataFrame
            By label: its ``community`` in the full data, numbered from 0 for the largest; its ``stability``, the share
            of the resamples in which it is in the community that matches that one; and ``consistency``, the share in
            which all of its community are. A variable that stands alone is stable where it does so again.

        References
        ----------
        Christensen and Golino (2021). Estimating the stability of psychological dimensions via bootstrap exploratory
        graph analysis. Psych 3.
        """
        import pandas as pd

        communities, is_kept, _ = self._replication(method)
        is_whole = pd.DataFrame(is_kept.T).groupby(communities).all().to_numpy()
        columns = {"stability": is_kept.mean(axis=0), "consistency": is_whole.mean(axis=1)[communities]}
        return pd.DataFrame({"community": communities} | columns, self.table.names)

    def dimensions(self, method: str = "louvain") -> pd.Series:
        """By number of dimensions, the share of the resamples that have so many `communities` of two or more."""
        import pandas as pd

        counts = pd.Series(self._replication(method).n_dimensions, name="dimensions")
        return counts.value_counts(normalize=True).sort_index().rename("frequency")

    def _values(self, statistic: str, communities: Any, *, chosen_only: bool) -> tuple[pd.Index, np.ndarray]:
        """The names of the edges or the nodes, and their values in the full data and then in each resample."""
        import pandas as pd

        table = self.table
        if statistic != "edge":
            return self._statistic(statistic, communities)
        kept = np.flatnonzero(table.weights[:, :1].toarray()) if chosen_only else np.arange(table.union.n_edges)
        require_memory(16.0 * len(kept) * self.n_resamples, "the draws of every edge")
        return pd.MultiIndex.from_frame(pd.DataFrame(table.ends()))[kept], table.weights[kept].toarray()

    def draws(self, statistic: str = "edge", *, communities: Any = None) -> pd.DataFrame:
        """A row for each resample, and a column for each edge that was ever chosen, or for each row of `nodes`."""
        import pandas as pd

        names, values = self._values(statistic, communities, chosen_only=False)
        return pd.DataFrame(values[:, 1:].T, columns=names)

    def differences(self, statistic: str = "strength", *, communities: Any = None) -> pd.DataFrame:
        """Whether two nodes, or two edges of the chosen graph, differ. Nothing corrects for the number of pairs.

        Parameters
        ----------
        statistic : str
            "edge", or one of those in `nodes`.
        communities : str, sequence or mapping, optional
            As in `nodes`.

        Returns
        -------
        DataFrame
            A row for each pair. ``first`` and ``second`` are labels, or pairs of labels for edges; the first is the
            larger in the full data, by ``difference``. It is ``significant`` if the interval from ``lower`` to
            ``upper`` excludes 0.
        """
        import pandas as pd

        names, values = self._values(statistic, communities, chosen_only=True)
        is_defined = ~np.isnan(values[:, 0])
        names = names[is_defined]
        values = values[is_defined]
        require_memory(40.0 * len(names) ** 2, f"comparing every two of {len(names):,}")
        order = np.argsort(-values[:, 0], kind="stable")
        names = names.to_flat_index()[order]
        values = values[order]
        first, second = np.triu_indices(len(order), 1)
        parts = [self._limits(values[j] - values[j + 1 :]) for j in range(len(order) - 1)]
        lower, upper = np.hstack([np.empty((2, 0)), *parts])
        pairs = {"first": names[first], "second": names[second], "difference": values[first, 0] - values[second, 0]}
        frame = pd.DataFrame(pairs | {"lower": lower, "upper": upper, "significant": (lower > 0) | (upper < 0)})
        frame.attrs["statistic"] = "weight" if statistic == "edge" else statistic
        frame.attrs["is_directed"] = self.estimate.is_directed  # for the plots
        return frame

    def save(self, file: File) -> None:
        """Write it for `hdglasso.load`. It holds the graphs, and no rows of data."""
        from hdglasso._io.archive import write_archive

        write_archive(self, file)

    def plot(self, **options: Any) -> Figure:
        """Draw the edges' intervals. The options are those of `hdglasso.plots.plot_edge_intervals`."""
        from hdglasso.plots import plot_edge_intervals

        return plot_edge_intervals(self.edges(), **options)


def _frequencies(table: GraphTable) -> np.ndarray:
    """For each edge, the share of the resamples that have it."""
    return np.diff(table.weights[:, 1:].indptr) / (table.n_graphs - 1)


def _warn_if_far_sparser(n_edges: list[int]) -> None:
    """The first count is that of the full data."""
    typical = np.median(n_edges[1:])
    if n_edges[0] >= FEWEST_EDGES_TO_COMPARE and typical < FAR_SPARSER * n_edges[0]:
        warn(
            f"a typical resample has {typical:.0f} edges, against {n_edges[0]} in the full data. A resample repeats "
            "rows, and so has about half the effective sample size; the frequencies understate how often a new "
            "sample would give an edge"
        )


def _percentile_level(level: float, procedure: Procedure) -> float:
    subjects = procedure.subjects
    if not subjects.are_blocks and subjects.noun != "subjects":
        return level
    series = procedure.series if subjects.are_blocks else INDEPENDENT
    return series.percentile_level(level, procedure.rows.n_samples, subjects.count, len(subjects.strata))


def _gathered(
    estimate: Estimate, tables: dict[Hashable, GraphTable], n_failed: int, level: float, percentile_level: float
) -> Bootstrap:
    shares = {name: table.union.with_weights(_frequencies(table)) for name, table in tables.items()}
    estimate = estimate.with_stability(shares)
    result = partial(Bootstrap, n_failed=n_failed, level=level, percentile_level=percentile_level)
    parts = {name: result(estimate=part, table=tables[name]) for name, part in estimate.parts.items()}
    return result(estimate=estimate, table=tables[Own.GRAPH], parts=parts)


def bootstrap(
    path: GraphPath | Selection | Estimate,
    criterion: str | None = DEFAULT,
    *,
    n_resamples: int = 1000,
    statistics: Any = None,
    communities: Any = None,
    groups: Any = None,
    level: float = 0.95,
    seed: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Bootstrap:
    """Repeat the whole estimate on rows drawn with replacement, and keep every graph.

    Parameters
    ----------
    path : Selection, GraphPath, or the result of find_graph
        Fitted to data. Every resample redoes its preprocessing, its grid unless you gave the lambdas, and the choice.
    criterion : str or None
        For a path, as in `select`, which also gets any further options. None keeps to a path's only lambda.
    n_resamples : int
        How many to draw. One that has no fit at all is left out, with a warning.
    statistics : function, or a list or a mapping of them, optional
        Your own, beside those that are always kept. Each takes an `Estimate`, and gives a number, one for each
        variable, or a Series or dict of numbers. Its name is its key or the function's own; a lambda's is "statistic".
    communities : str, sequence or mapping, optional
        For the bridges, as in `Estimate.nodes`.
    groups : array of shape (n,), optional
        Rows to draw together, also in StARS and cross-validation within a resample; by default those of each of the
        fit's `subjects`. Without either, rows that are clearly a series are drawn in blocks.
    level : float
        The coverage of the percentile intervals.
    seed, n_jobs, progress
        As in `select`.

    Returns
    -------
    Bootstrap
        With ``edges()``, ``nodes()``, ``differences()``, ``draws()``, ``communities()`` and ``plot()``.

    References
    ----------
    Epskamp, Borsboom and Fried (2018). Estimating psychological networks and their accuracy: a tutorial paper.
    Behavior Research Methods 50.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> resampled = hg.bootstrap(hg.select(hg.glasso_path(data)), n_resamples=50, seed=0)
    >>> resampled.nodes().columns.tolist(), len(resampled.differences("strength"))
    (['strength', 'mean', 'lower', 'upper'], 15)
    """
    level = check_number("level", level, 0, 1, above=True)
    rng = make_generator(seed)
    n_resamples = check_repeats("n_resamples", n_resamples)
    _, functions = split_statistics(statistics)
    procedure = procedure_of(path, criterion, options, groups, rng, "the bootstrap")
    effort = Effort(rng, n_jobs, progress)
    estimate = procedure.on_full_data(effort)  # before the seeds are drawn, so that its choice is that of select
    traits = estimate.traits
    if communities is not None:
        traits = traits._replace(communities=estimate.partition(communities).numbers)
    fitted = [Measured.of(estimate, functions)]
    plan = Resamples(task_seeds(rng, n_resamples), procedure.subjects)
    repetitions = procedure.repeat(plan, "bootstrap", effort, functions)
    fitted += [draws[0] for draws in repetitions if draws]
    _warn_if_far_sparser([each.graphs[Own.GRAPH].n_edges for each in fitted])
    tables = {name: table_of(fitted, estimate.labels, traits, progress, name) for name in fitted[0].graphs}
    resampled = _gathered(estimate, tables, repetitions.count(None), level, _percentile_level(level, procedure))
    return replace(resampled, associations=associations_of(procedure.path))


def bootstrap_edges(
    path: GraphPath | Selection | Estimate, criterion: str | None = DEFAULT, **options: Any
) -> pd.DataFrame:
    """The table of edges from `bootstrap`, which gets all the arguments.

    Returns
    -------
    DataFrame
        As from `Bootstrap.edges`. `hdglasso.plots.plot_edge_intervals` draws it.

    References
    ----------
    Epskamp, Borsboom and Fried (2018). Estimating psychological networks and their accuracy: a tutorial paper.
    Behavior Research Methods 50.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> edges = hg.bootstrap_edges(hg.glasso_path(data), n_resamples=50, seed=0)
    >>> edges["frequency"].head(5).tolist()
    [1.0, 1.0, 1.0, 1.0, 1.0]
    """
    return bootstrap(path, criterion, **options).edges()
