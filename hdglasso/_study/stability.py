"""How many cases can be dropped before the order of the edges or the nodes changes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._base.arguments import Seed, check_number, check_repeats, make_generator
from hdglasso._base.parallel import task_seeds
from hdglasso._base.schema import File, saved_as
from hdglasso._data.row_labels import FEWEST_ROWS
from hdglasso._graph.nodes import BRIDGES, NO_PREDICTABILITY, PREDICTABILITY
from hdglasso._graph.table import GraphTable
from hdglasso._paths.estimate import Estimate, Own
from hdglasso._paths.path import GraphPath
from hdglasso._resample.plans import Subsamples
from hdglasso._selection.criterion import Effort
from hdglasso._selection.result import Selection
from hdglasso._selection.rule import DEFAULT
from hdglasso._study.procedure import procedure_of
from hdglasso._study.statistics import Measured, split_statistics, table_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

DROPPED = np.linspace(0.05, 0.75, 10)  # the shares of cases, as bootnet has them
CERTAINTY = 0.95  # the share of subsamples that must exceed the threshold
USUAL_STATISTICS = ("edge", "strength", "expected_influence", "closeness", "betweenness")
FEWEST_CORRELATED = 3
FLAT = 1e-12  # of the mean square: a smaller variance is rounding


@saved_as("case dropping", correlations="map of vector", threshold="number", estimate="estimate")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CaseDropping:
    """The result of `case_dropping`.

    Attributes
    ----------
    coefficients : Series
        By statistic, the largest share of cases that can be dropped while more than 95% of the subsamples correlate
        with the full data above `threshold`; 0 if there is none. Above 0.5 is usually called stable.
    correlations : DataFrame
        A row for each subsample that had a fit: the share ``dropped``, and the correlation of each statistic.
    threshold : float
        The correlation to exceed.
    estimate : Estimate
        The graph of the full data.
    """

    correlations: pd.DataFrame
    threshold: float
    estimate: Estimate

    def to_record(self, with_rows: bool) -> dict[str, Any]:
        columns = {name: column.to_numpy() for name, column in self.correlations.items()}
        return {"correlations": columns, "threshold": self.threshold, "estimate": self.estimate}

    @staticmethod
    def from_record(correlations: dict[str, np.ndarray], **others: Any) -> CaseDropping:
        import pandas as pd

        return CaseDropping(correlations=pd.DataFrame(correlations), **others)

    @cached_property
    def coefficients(self) -> pd.Series:
        exceeds = self.correlations.drop(columns="dropped") > self.threshold
        holds = exceeds.groupby(self.correlations["dropped"]).mean() > CERTAINTY
        return holds.mul(holds.index, axis=0).max().rename("coefficient")

    def __repr__(self) -> str:
        found = ", ".join(f"{name}={value:.2f}" for name, value in self.coefficients.items())
        return f"CaseDropping({len(self.correlations)} subsamples: {found})"

    def save(self, file: File) -> None:
        """Write it for `hdglasso.load`. It holds the graphs, and no rows of data."""
        from hdglasso._io.archive import write_archive

        write_archive(self, file)

    def plot(self, **options: Any) -> Figure:
        """Draw each statistic's correlation with the full data. See `hdglasso.plots.plot_case_dropping`."""
        from hdglasso.plots import plot_case_dropping

        return plot_case_dropping(self, **options)


def _correlations(table: GraphTable, statistic: str, communities: Any) -> np.ndarray:
    """The correlation of each graph's statistic with the first graph's.

    Pairs that are no edge count as zeros, and a statistic that does not vary scores 0.
    """
    if statistic == "edge":
        values = table.weights
        count = max(table.union.n_possible_edges, 1)
        full = values[:, :1].toarray().ravel()
    else:
        values = table.statistic(statistic, communities, np.asarray)[1]  # the communities are numbered already
        values = values[~np.isnan(values[:, 0])]
        count = max(len(values), 1)
        full = values[:, 0]
    means = values.sum(axis=0) / count
    squares = (values * values).sum(axis=0) / count
    variances = squares - means**2
    spreads = np.sqrt(np.where(variances > FLAT * squares, variances, np.inf))
    covariances = full @ values / count - means[0] * means
    return np.clip(covariances / (spreads[0] * spreads), -1, 1)[1:]


def _check_measurable(whole: Measured, names: list[str]) -> None:
    if PREDICTABILITY in names and whole.predictability[Own.GRAPH] is None:
        raise ValueError(NO_PREDICTABILITY)
    for name, values in whole.own.items():
        if len(values) < FEWEST_CORRELATED:
            raise ValueError(
                f"case dropping correlates a statistic's values, so {name!r} must give at least {FEWEST_CORRELATED}"
            )


def case_dropping(
    path: GraphPath | Selection | Estimate,
    criterion: str | None = DEFAULT,
    *,
    n_resamples: int = 1000,
    statistics: Any = None,
    communities: Any = None,
    correlation: float = 0.7,
    groups: Any = None,
    seed: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> CaseDropping:
    """Repeat the whole estimate on ever fewer cases, for the correlation-stability coefficient.

    Parameters
    ----------
    path, criterion, groups, seed, n_jobs, progress
        As in `bootstrap`.
    n_resamples : int
        In all. They are spread evenly over ten shares to drop, from 0.05 to 0.75.
    statistics : sequence or mapping, optional
        "edge" for the weights, measures of `Estimate.nodes`, and functions as in `bootstrap` that give several numbers.
        By default the edges, strength, expected influence, closeness and betweenness; and with `communities` the
        bridges. Closeness and betweenness are slow on thousands of variables.
    communities : str, sequence or mapping, optional
        For the bridges, as in `Estimate.nodes`. Those of the full data hold in every subsample.
    correlation : float
        The correlation with the full data that a subsample must exceed.

    Returns
    -------
    CaseDropping
        With ``coefficients`` and ``plot()``.

    References
    ----------
    Epskamp, Borsboom and Fried (2018). Estimating psychological networks and their accuracy: a tutorial paper.
    Behavior Research Methods 50.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(2000, 6, "band", seed=0).data
    >>> float(hg.case_dropping(hg.glasso_path(data), n_resamples=50, seed=0).coefficients["edge"])
    0.75
    """
    import pandas as pd

    if statistics is None:
        statistics = USUAL_STATISTICS if communities is None else USUAL_STATISTICS + BRIDGES
    names, functions = split_statistics(statistics)
    rng = make_generator(seed)
    threshold = check_number("correlation", correlation, 0, 1)
    n_resamples = check_repeats("n_resamples", n_resamples, len(DROPPED))
    procedure = procedure_of(path, criterion, options, groups, rng, "case dropping")
    subjects = procedure.subjects
    dropped = np.resize(DROPPED, n_resamples)
    sizes = np.round((1 - dropped) * subjects.count).astype(int)
    if sizes.min() < FEWEST_ROWS:
        raise ValueError(
            f"case dropping keeps as few as {sizes.min()} of the {subjects.count} {subjects.noun}, "
            f"and needs at least {FEWEST_ROWS}"
        )
    effort = Effort(rng, n_jobs, progress)
    estimate = procedure.on_full_data(effort)
    needs_partition = communities is not None or set(names) & set(BRIDGES)
    partition = estimate.partition(communities).numbers if needs_partition else None
    fitted = [Measured.of(estimate, functions)]
    _check_measurable(fitted[0], names)
    plan = Subsamples(task_seeds(rng, n_resamples), subjects, sizes.tolist(), keeps_order=True)
    repetitions = procedure.repeat(plan, "case dropping", effort, functions)
    fitted += [draws[0] for draws in repetitions if draws]
    table = table_of(fitted, estimate.labels, estimate.traits, progress)
    columns = {"dropped": dropped[[draws is not None for draws in repetitions]]}
    columns |= {name: _correlations(table, name, partition) for name in names}
    return CaseDropping(correlations=pd.DataFrame(columns), threshold=threshold, estimate=estimate)
