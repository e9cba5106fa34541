"""Permutation tests of whether groups have the same network."""

from __future__ import annotations

import warnings
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._analysis.networks import Edges, Networks, edges_of
from hdglasso._analysis.procedure import Procedure, procedure_of, repeat
from hdglasso._base.arguments import Seed, check_choice, check_repeats, make_generator
from hdglasso._base.errors import naming_group, option, warn
from hdglasso._base.parallel import task_seeds
from hdglasso._data.frames import as_pandas
from hdglasso._data.groups import FEWEST_ROWS, groups_of_rows, numbered_groups
from hdglasso._data.input import Input
from hdglasso._data.preparation import Preparation
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.nodes import CENTRALITIES
from hdglasso._paths.path import GraphPath

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

CORRECTIONS = ("max", "holm", "fdr")
LARGE_GAP = 0.05  # the share of the variance between groups, as half a standard deviation gives
TIE = 1e-9  # the same rows in another order give the same statistic only to rounding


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
    """

    def __init__(
        self, estimates: dict[Hashable, Estimate], sizes: list[int], networks: Networks, n_permutations: int
    ) -> None:
        import pandas as pd

        self.estimates, self.sizes, self.n_permutations = estimates, dict(zip(estimates, sizes)), n_permutations
        self._networks = networks  # a column for each group, of the data and then of each permutation
        totals = abs(networks.table).sum(axis=0)
        largest = np.max([self._spread(block).max(axis=0, initial=0) for block in networks.blocks()], axis=0)
        both = np.vstack([largest, self._spread(totals[None])])
        self.strengths = dict(zip(estimates, totals.tolist()))
        self.structure, self.strength = both[:, 0].tolist()
        self.p_structure, self.p_strength = self._p_values(both[:, 0], both[:, 1:]).tolist()
        self.permutations = pd.DataFrame(both[:, 1:].T, columns=["structure", "strength"])

    def __repr__(self) -> str:
        return (
            f"NetworkComparison({len(self.estimates)} groups, {self.n_permutations} permutations: "
            f"structure={self.structure:.4g}, p={self.p_structure:.3g}; strength={self.strength:.4g}, "
            f"p={self.p_strength:.3g})"
        )

    def _spread(self, values: np.ndarray) -> np.ndarray:
        by_group = [values[:, k :: len(self.estimates)] for k in range(len(self.estimates))]
        return np.maximum.reduce(by_group) - np.minimum.reduce(by_group)

    def _p_values(self, observed: np.ndarray, permuted: np.ndarray) -> np.ndarray:
        less_extreme, total = (permuted < observed[:, None] * (1 - TIE)).sum(axis=1), 1 + self.n_permutations
        return (total - less_extreme) / total

    def _tests(self, spreads: np.ndarray, beyond: Any, family: int, correction: str) -> dict[str, np.ndarray]:
        """`spreads` are sorted. `beyond` is each permutation's largest among the tests that are not listed."""
        from scipy.stats import false_discovery_control

        observed, permuted = spreads[:, 0], spreads[:, 1:]
        p, order = self._p_values(observed, permuted), np.arange(len(observed))
        if check_choice("correction", correction, CORRECTIONS) == "max":  # Westfall and Young's step-down
            adjusted = self._p_values(observed, np.maximum(np.maximum.accumulate(permuted[::-1])[::-1], beyond))
        else:
            order = np.argsort(p, kind="stable")
            if correction == "fdr":
                adjusted = false_discovery_control(p[order]) * family / max(len(p), 1)
            else:
                adjusted = p[order] * (family - np.arange(len(p)))
        return {
            "difference": observed,
            "p": p,
            "p_adjusted": np.maximum.accumulate(adjusted).clip(0, 1)[order.argsort()],
        }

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

        networks, listed, beyond = self._networks, [], np.zeros(len(self.permutations))
        weights = networks.table[:, : len(self.estimates)].toarray()
        for block in networks.blocks():
            spreads, present = self._spread(block), block[:, : len(self.estimates)].any(axis=1)
            listed.append(spreads[present])
            beyond = np.maximum(beyond, spreads[~present, 1:].max(axis=0, initial=0))
        spreads = np.vstack(listed)
        order = np.argsort(-spreads[:, 0], kind="stable")
        frame = pd.DataFrame(networks.ends() | self._by_group("weight", weights))[weights.any(axis=1)].iloc[order]
        tests = self._tests(spreads[order], beyond, networks.p * (networks.p - 1) // 2, correction)
        return frame.assign(**tests).reset_index(drop=True)

    def nodes(self, statistic: str = "strength", correction: str = "max") -> pd.DataFrame:
        """The same tests for a centrality of `Estimate.nodes`, by label."""
        import pandas as pd

        values = self._networks.centrality(check_choice("statistic", statistic, CENTRALITIES))
        order = np.argsort(-(spreads := self._spread(values))[:, 0], kind="stable")
        tests = self._tests(spreads[order], 0, len(order), correction)
        return pd.DataFrame(self._by_group(statistic, values[order]) | tests, self._networks.names[order])

    def plot(self, **options: Any) -> Figure:
        """Draw the groups' networks above the two tests. The options are those of `plots.plot_network`."""
        from hdglasso.plots import plot_comparison

        return plot_comparison(self, **options)


def _persons(paired: Any, groups: Any, given: Input) -> np.ndarray:
    """Rows exchange their groups only within a person. Unpaired rows are all one."""
    import pandas as pd

    if not isinstance(paired, bool | np.bool_ | None):
        ids = groups_of_rows(paired, given, "paired")
        persons = pd.factorize(ids)[0]
        visits = pd.DataFrame({"person": persons, "group": groups_of_rows(groups, given)})
        if (repeated := np.flatnonzero(visits.duplicated())).size:
            person, group = ids.tolist()[repeated[0]], visits["group"].tolist()[repeated[0]]
            raise ValueError(f"{option('paired')} has the person {person!r} more than once in group {group!r}")
        if persons.max() + 1 == len(persons):
            raise ValueError(f"{option('paired')} has nobody in more than one group, so rows cannot be paired")
        return persons
    if not paired:
        return np.zeros(given.n_samples, int)
    labels = pd.Series(np.ravel(groups))  # before incomplete rows were dropped, if they cover those
    if (sizes := labels.value_counts(sort=False)).nunique() > 1:
        raise ValueError(
            f"paired groups must be of one size, unlike {sizes.to_dict()}; or pass each row's id as paired"
        )
    if given.kept is not None and len(labels) != len(given.kept):
        raise ValueError("incomplete rows were dropped, so groups must cover those too; or pass ids as paired")
    return groups_of_rows(labels.groupby(labels, dropna=False).cumcount().to_numpy(), given)


def _permuted(numbers: np.ndarray, persons: np.ndarray, task: tuple[int]) -> list[np.ndarray]:
    shuffled, order = np.empty_like(numbers), np.random.default_rng(task[0]).permutation(len(numbers))
    shuffled[order[np.argsort(persons[order], kind="stable")]] = numbers[np.argsort(persons, kind="stable")]
    return [np.flatnonzero(shuffled == k) for k in range(numbers.max() + 1)]


def _on_one_level(given: Input, numbers: np.ndarray, binary: bool) -> Input:
    """Each group on its own scale. Pooled as they are, a gap in their means would act as a factor in every permutation.

    Answers in levels cannot be moved, so there a large gap gets a warning.
    """
    rows, preparation = given.rows.copy(), given.preparation
    fixed = preparation.settings.get("ordinal", np.full(given.p, binary or preparation.kind.is_coarse))
    for members in (numbers == k for k in range(numbers.max() + 1)):
        own = given.rows[members]
        rows[members] = np.where(fixed, own, preparation.as_training_saw(own, own))
    if fixed.any():
        answers = given.rows[:, fixed]
        spreads = [np.nanvar(answers[numbers == k], axis=0, ddof=1) for k in range(numbers.max() + 1)]
        within = np.average(spreads, axis=0, weights=np.bincount(numbers)) / np.nanvar(answers, axis=0, ddof=1)
        if (between := 1 - within.mean()) > LARGE_GAP + numbers.max() / len(numbers) * 2:
            warn(
                f"the groups differ in the level of their answers, which explains {between:.0%} of the variance. "
                "That alone can make the tests reject, above all that of global strength"
            )
    if preparation.kind.is_row_by_row:  # it has been applied, and the rows are counts no more
        preparation = Preparation(preparation.gives_correlations, preparation.missing, columns=preparation.columns)
    return replace(given, data=rows, preparation=preparation)


def _estimate_of(procedure: Procedure, name: Hashable, rows: np.ndarray, *settings: Any) -> Estimate:
    """Whatever is said of it names the group."""
    with naming_group(name), warnings.catch_warnings(record=True, action="always", category=UserWarning) as said:
        estimate = procedure.chosen_from(procedure.path_on(rows, settings[-1]), rows, *settings)
    for each in said:
        warn(f"in group {name!r}, {each.message}", each.category)
    return estimate


def compare_networks(
    path: GraphPath,
    groups: Any,
    criterion: str | None = "ebic",
    *,
    n_permutations: int = 1000,
    paired: Any = False,
    seed: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> NetworkComparison:
    """Test whether two or more groups have the same network, by permuting their rows.

    Each group is standardised before the rows are pooled, so that means play no part. Ordinal answers under
    ``transform="polychoric"`` and binary ones cannot be: there, groups on very different levels get a warning.

    Parameters
    ----------
    path : GraphPath
        Fitted to the rows of all the groups together. Each group, and each permutation of it, gets the whole
        estimate again, as in `bootstrap`.
    groups : array of shape (n,)
        Each row's group.
    criterion : str or None
        As in `bootstrap`. Further options go to `select`.
    n_permutations : int
        The smallest p-value is 1 / (1 + n_permutations).
    paired : bool or array of shape (n,)
        Each row's person, or True if every group lists the same people in the same order. Rows then exchange
        their groups only within a person.
    seed, n_jobs, progress
        As in `select`.

    Returns
    -------
    NetworkComparison

    References
    ----------
    van Borkulo et al. (2023). Comparing network structures on three aspects: a permutation test. Psychological
    Methods 28.

    Westfall and Young (1993). Resampling-Based Multiple Testing. Wiley.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(600, 6, "band", seed=0).data
    >>> data[300:, 0] *= -1
    >>> test = hg.compare_networks(hg.glasso_path(data), ["a"] * 300 + ["b"] * 300, n_permutations=99, seed=0)
    >>> round(test.p_structure, 3), test.edges().loc[0, ["source", "target"]].astype(int).tolist()
    (0.01, [0, 1])
    """
    rng, groups = make_generator(seed), as_pandas(groups)
    tasks = list(zip(task_seeds(rng, check_repeats("n_permutations", n_permutations))))
    procedure = procedure_of(path, criterion, options, None, rng, "comparing networks")
    numbers, names = numbered_groups(groups, procedure.input, FEWEST_ROWS)
    samples_of = partial(_permuted, numbers, _persons(paired, groups, procedure.input))
    estimates = {
        name: _estimate_of(procedure, name, np.flatnonzero(numbers == k), rng, n_jobs, progress)
        for k, name in enumerate(names)
    }
    pooled = replace(procedure, input=_on_one_level(procedure.input.in_memory(), numbers, procedure.method.binary))
    draws = repeat(pooled, path.problem, tasks, samples_of, "permutations", n_jobs, progress)
    graphs: list[Edges] = [*map(edges_of, estimates.values()), *(graph for draw in draws for graph in draw or ())]
    networks = Networks(graphs, path.labels, progress)
    return NetworkComparison(estimates, np.bincount(numbers).tolist(), networks, len(tasks))
