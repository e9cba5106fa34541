"""How much the chosen graph changes when the rows are resampled."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from hdglasso._analysis.networks import Networks, edges_of
from hdglasso._analysis.procedure import procedure_of, repeat
from hdglasso._base.arguments import Seed, check_choice, check_number, check_repeats, make_generator
from hdglasso._base.parallel import task_seeds
from hdglasso._base.resources import require_memory
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.nodes import CENTRALITIES
from hdglasso._paths.path import GraphPath
from hdglasso._selection.subjects import Subjects

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

STATISTICS = ("edge", *CENTRALITIES)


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
    groups : dict
        For a joint fit, each group's own `Bootstrap`. All else here is then of the mean graph.
    """

    def __init__(self, estimate: Estimate, layers: Sequence[Networks], n_failed: int, level: float) -> None:
        self.n_failed, self.level, networks = n_failed, level, layers[0]
        self._networks, self.n_resamples = networks, networks.table.shape[1] - 1  # the full data come first
        self._frequencies = np.diff(networks.table[:, 1:].indptr) / self.n_resamples
        upper = sparse.csc_array((self._frequencies, (networks.heads, networks.tails)), (networks.p, networks.p))
        parts = [Bootstrap(part, [own], n_failed, level) for part, own in zip(estimate._layers()[1:], layers[1:])]
        shares = sparse.hstack([upper + upper.T, *(part.estimate._stability for part in parts)], "csc")
        self.estimate: Estimate = estimate._with_stability(shares)
        self.groups = dict(zip(getattr(estimate, "groups", ()), parts))

    def __repr__(self) -> str:
        edges = f"{self.estimate.n_edges} edges in the full data, {len(self._networks.heads)} in any"
        return f"Bootstrap({self.n_resamples} resamples, {edges})"

    def _limits(self, values: np.ndarray) -> np.ndarray:
        tail = (1 - self.level) / 2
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

        table = self._networks.table
        lower, upper = np.hstack([self._limits(block) for block in self._networks.blocks()])
        frame = pd.DataFrame(self._networks.ends()).assign(
            weight=table[:, :1].toarray().ravel(),
            frequency=self._frequencies,
            mean=table[:, 1:].sum(axis=1) / self.n_resamples,
            lower=lower,
            upper=upper,
        )
        return frame.iloc[np.lexsort((-frame["mean"].abs(), -frame["frequency"]))].reset_index(drop=True)

    def nodes(self, statistic: str = "strength") -> pd.DataFrame:
        """A centrality of each node, by label.

        Parameters
        ----------
        statistic : {"strength", "expected_influence", "degree", "closeness", "betweenness"}
            As in `Estimate.nodes`.

        Returns
        -------
        DataFrame
            Its value on the full data, under its name, and its ``mean``, ``lower`` and ``upper`` over the resamples.
        """
        import pandas as pd

        values = self._networks.centrality(check_choice("statistic", statistic, CENTRALITIES))
        lower, upper = self._limits(values)
        columns = {statistic: values[:, 0], "mean": values[:, 1:].mean(axis=1), "lower": lower, "upper": upper}
        return pd.DataFrame(columns, self._networks.names)

    def _values(self, statistic: str, *, chosen_only: bool) -> tuple[pd.Index, np.ndarray]:
        import pandas as pd

        networks = self._networks
        if check_choice("statistic", statistic, STATISTICS) != "edge":
            return networks.names, networks.centrality(statistic)
        kept = np.flatnonzero(networks.table[:, :1].toarray()) if chosen_only else np.arange(len(networks.heads))
        require_memory(16.0 * len(kept) * self.n_resamples, "the draws of every edge")
        return pd.MultiIndex.from_frame(pd.DataFrame(networks.ends()))[kept], networks.table[kept].toarray()

    def draws(self, statistic: str = "edge") -> pd.DataFrame:
        """A row for each resample, and a column for each edge that was ever chosen or, for a centrality, each node."""
        import pandas as pd

        names, values = self._values(statistic, chosen_only=False)
        return pd.DataFrame(values[:, 1:].T, columns=names)

    def differences(self, statistic: str = "strength") -> pd.DataFrame:
        """Whether two nodes, or two edges of the chosen graph, differ. Nothing corrects for the number of pairs.

        Parameters
        ----------
        statistic : str
            "edge", or a centrality as in `nodes`.

        Returns
        -------
        DataFrame
            A row for each pair. ``first`` and ``second`` are labels, or pairs of labels for edges; the first is the
            larger in the full data, by ``difference``. It is ``significant`` if the interval from ``lower`` to
            ``upper`` excludes 0.
        """
        import pandas as pd

        names, values = self._values(statistic, chosen_only=True)
        require_memory(40.0 * len(names) ** 2, f"comparing every two of {len(names):,}")
        order = np.argsort(-values[:, 0], kind="stable")
        names, values, (first, second) = names.to_flat_index()[order], values[order], np.triu_indices(len(order), 1)
        parts = [self._limits(values[j] - values[j + 1 :]) for j in range(len(order) - 1)]
        lower, upper = np.hstack([np.empty((2, 0)), *parts])
        pairs = {"first": names[first], "second": names[second], "difference": values[first, 0] - values[second, 0]}
        return pd.DataFrame(pairs | {"lower": lower, "upper": upper, "significant": (lower > 0) | (upper < 0)})

    def plot(self, **options: Any) -> Figure:
        """Draw the edges' intervals. The options are those of `hdglasso.plots.plot_edge_intervals`."""
        from hdglasso.plots import plot_edge_intervals

        return plot_edge_intervals(self.edges(), **options)


def _resample(subjects: Subjects, task: tuple[int]) -> list[np.ndarray]:
    return [subjects.resample(*task)]


def bootstrap(
    path: GraphPath,
    criterion: str | None = "ebic",
    *,
    n_resamples: int = 1000,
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
    path : GraphPath
        Fitted to data. Every resample redoes its preprocessing and, unless you gave the lambdas, its grid.
    criterion : str or None
        As in `select`, which also gets any further options. None keeps to a path's only lambda.
    n_resamples : int
        How many to draw. One that has no fit at all is left out, with a warning.
    groups : array of shape (n,), optional
        Each row's subject. Whole subjects are drawn, also by StARS and cross-validation within a resample.
    level : float
        The coverage of the percentile intervals.
    seed, n_jobs, progress
        As in `select`.

    Returns
    -------
    Bootstrap
        With ``edges()``, ``nodes()``, ``differences()``, ``draws()`` and ``plot()``.

    References
    ----------
    Epskamp, Borsboom and Fried (2018). Estimating psychological networks and their accuracy: a tutorial paper.
    Behavior Research Methods 50.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> resampled = hg.bootstrap(hg.glasso_path(data), n_resamples=50, seed=0)
    >>> resampled.nodes().columns.tolist(), len(resampled.differences("strength"))
    (['strength', 'mean', 'lower', 'upper'], 15)
    """
    level, rng = check_number("level", level, 0, 1, above=True), make_generator(seed)
    n_resamples = check_repeats("n_resamples", n_resamples)
    procedure = procedure_of(path, criterion, options, groups, rng, "the bootstrap")
    estimate = procedure.chosen_from(path, np.arange(procedure.input.n_samples), rng, n_jobs, progress)
    tasks = list(zip(task_seeds(rng, n_resamples)))  # only now, so that the choice above is that of select
    draws = repeat(
        procedure, path.problem, tasks, partial(_resample, procedure.subjects), "bootstrap", n_jobs, progress
    )
    graphs = [edges_of(estimate), *(draw[0] for draw in draws if draw)]
    layers = [Networks(graphs, path.labels, progress, layer) for layer in range(len(estimate._layers()))]
    return Bootstrap(estimate, layers, draws.count(None), level)


def bootstrap_edges(path: GraphPath, criterion: str | None = "ebic", **options: Any) -> pd.DataFrame:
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
