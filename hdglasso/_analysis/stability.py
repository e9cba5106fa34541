"""How many cases can be dropped before the order of the edges or the nodes changes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._analysis.bootstrap import STATISTICS
from hdglasso._analysis.networks import Networks, edges_of
from hdglasso._analysis.procedure import FEWEST_ROWS, procedure_of, repeat
from hdglasso._base.arguments import Seed, check_number, check_repeats, make_generator
from hdglasso._base.parallel import task_seeds
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.nodes import check_statistics
from hdglasso._paths.path import GraphPath
from hdglasso._selection.subjects import Subjects

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

DROPPED = np.linspace(0.05, 0.75, 10)
CERTAINTY = 0.95
FLAT = 1e-12  # of the mean square: a smaller variance is rounding


@dataclass(frozen=True, eq=False, repr=False)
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

    coefficients: pd.Series
    correlations: pd.DataFrame
    threshold: float
    estimate: Estimate

    def __repr__(self) -> str:
        found = ", ".join(f"{name}={value:.2f}" for name, value in self.coefficients.items())
        return f"CaseDropping({len(self.correlations)} subsamples: {found})"

    def plot(self) -> Figure:
        """Draw each statistic's correlation with the full data against the share dropped."""
        from hdglasso.plots import plot_case_dropping

        return plot_case_dropping(self)


def _correlations(networks: Networks, statistic: str) -> np.ndarray:
    """Of each graph with the first. Pairs that are no edge count as zeros, and what does not vary scores 0."""
    if statistic == "edge":
        values, count = networks.table, max(networks.p * (networks.p - 1) // 2, 1)
        full = values[:, :1].toarray().ravel()
    else:
        values, count = networks.centrality(statistic), networks.p
        full = values[:, 0]
    means, squares = values.sum(axis=0) / count, (values * values).sum(axis=0) / count
    spreads = np.sqrt(np.where(squares - means**2 > FLAT * squares, squares - means**2, np.inf))
    return np.clip((full @ values / count - means[0] * means) / (spreads[0] * spreads), -1, 1)[1:]


def _subsample(subjects: Subjects, task: tuple[int, int]) -> list[np.ndarray]:
    return [np.sort(subjects.subsample(task[1], task[0]))]


def case_dropping(
    path: GraphPath,
    criterion: str | None = "ebic",
    *,
    n_resamples: int = 1000,
    statistics: Iterable[str] = ("edge", "strength", "expected_influence", "closeness", "betweenness"),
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
    statistics : sequence of str
        "edge" for the weights, and centralities of `Estimate.nodes`. Closeness and betweenness are slow on
        thousands of variables.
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

    statistics, rng = check_statistics(statistics, STATISTICS), make_generator(seed)
    threshold = check_number("correlation", correlation, 0, 1)
    n_resamples = check_repeats("n_resamples", n_resamples, len(DROPPED))
    procedure = procedure_of(path, criterion, options, groups, rng, "case dropping")
    subjects, dropped = procedure.subjects, np.resize(DROPPED, n_resamples)
    sizes = np.round((1 - dropped) * subjects.count).astype(int)
    if sizes.min() < FEWEST_ROWS:
        raise ValueError(
            f"case dropping keeps as few as {sizes.min()} of the {subjects.count} {subjects.noun}, "
            f"and needs at least {FEWEST_ROWS}"
        )
    estimate = procedure.chosen_from(path, np.arange(procedure.input.n_samples), rng, n_jobs, progress)
    tasks = list(zip(task_seeds(rng, n_resamples), sizes.tolist()))
    draws = repeat(procedure, path.problem, tasks, partial(_subsample, subjects), "case dropping", n_jobs, progress)
    networks = Networks([edges_of(estimate), *(draw[0] for draw in draws if draw)], path.labels, progress)
    table = pd.DataFrame({"dropped": dropped[[draw is not None for draw in draws]]})
    table = table.assign(**{name: _correlations(networks, name) for name in statistics})
    holds = (table[statistics] > threshold).groupby(table["dropped"]).mean() > CERTAINTY
    return CaseDropping(holds.mul(holds.index, axis=0).max().rename("coefficient"), table, threshold, estimate)
