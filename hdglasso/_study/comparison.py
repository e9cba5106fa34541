"""Permutation tests of whether groups have the same network."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from hdglasso._base.arguments import Seed, check_repeats, make_generator
from hdglasso._base.errors import naming_group, naming_group_in_warnings, option, warn
from hdglasso._base.parallel import task_seeds
from hdglasso._data.frames import as_pandas
from hdglasso._data.grouped import GroupedRows
from hdglasso._data.preparation import Preparation
from hdglasso._data.row_labels import FEWEST_ROWS, labels_of_rows, numbered_groups
from hdglasso._data.rows import Rows
from hdglasso._graph.table import GraphTable
from hdglasso._paths.estimate import Estimate, Own
from hdglasso._paths.path import GraphPath
from hdglasso._resample.plans import Permutations, Plan, RunPermutations
from hdglasso._selection.criterion import Effort
from hdglasso._selection.result import Selection
from hdglasso._selection.rule import DEFAULT
from hdglasso._study.permutation_tests import NetworkComparison
from hdglasso._study.procedure import Procedure, procedure_of

LARGE_GAP = 0.05  # the share of the variance between groups, as half a standard deviation gives


def _persons(paired: Any, groups: Any, given: Rows) -> np.ndarray:
    """Each row's person, within whom rows exchange their groups. Unpaired rows count as those of one person."""
    import pandas as pd

    if not isinstance(paired, bool | np.bool_ | None):
        ids = labels_of_rows(paired, given, "paired")
        persons = pd.factorize(ids)[0]
        visits = pd.DataFrame({"person": persons, "group": labels_of_rows(groups, given)})
        if (repeated := np.flatnonzero(visits.duplicated())).size:
            person = ids.tolist()[repeated[0]]
            group = visits["group"].tolist()[repeated[0]]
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
    return labels_of_rows(labels.groupby(labels, dropna=False).cumcount().to_numpy(), given)


def _warn_of_unequal_levels(answers: np.ndarray, numbers: np.ndarray) -> None:
    n_groups = numbers.max() + 1
    spreads = [np.nanvar(answers[numbers == k], axis=0, ddof=1) for k in range(n_groups)]
    within = np.average(spreads, axis=0, weights=np.bincount(numbers)) / np.nanvar(answers, axis=0, ddof=1)
    between = 1 - within.mean()
    by_chance = 2 * (n_groups - 1) / len(numbers)
    if between > LARGE_GAP + by_chance:
        warn(
            f"the groups differ in the level of their answers, which explains {between:.0%} of the variance. "
            "That alone can make the tests reject, above all that of global strength"
        )


def _on_one_level(given: Rows, numbers: np.ndarray, binary: bool) -> Rows:
    """Each group on its own scale. Pooled as they are, a gap in their means would act as a factor in every permutation.

    Answers in levels cannot be moved, so there a large gap gets a warning.
    """
    preparation = given.preparation
    rows = given.rows.copy()
    is_in_levels = preparation.settings.get("ordinal", np.full(given.p, binary or preparation.kind.is_coarse))
    if is_in_levels.any():
        _warn_of_unequal_levels(rows[:, is_in_levels], numbers)
    for k in range(numbers.max() + 1):
        own = rows[numbers == k]
        rows[numbers == k] = np.where(is_in_levels, own, preparation.as_training_saw(own, own))
    if preparation.kind.is_row_by_row:  # it has been applied, and the rows are counts no more
        preparation = Preparation(preparation.gives_correlations, preparation.missing, columns=preparation.columns)
    return given.with_values(rows, preparation)


def _estimate_of_group(procedure: Procedure, name: Hashable, rows: np.ndarray, effort: Effort) -> Estimate:
    """Its errors and warnings name the group."""
    with naming_group(name), naming_group_in_warnings(name):
        return procedure.on_rows(rows, effort)


def compare_networks(
    path: GraphPath | Selection | Estimate,
    groups: Any,
    criterion: str | None = DEFAULT,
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
    Where unpaired rows are clearly a series, blocks of consecutive rows are permuted.

    Parameters
    ----------
    path : Selection, GraphPath, or the result of find_graph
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
    rng = make_generator(seed)
    groups = as_pandas(groups)
    seeds = task_seeds(rng, check_repeats("n_permutations", n_permutations))
    procedure = procedure_of(path, criterion, options, None, rng, "comparing networks")
    numbers, names = numbered_groups(groups, procedure.rows, FEWEST_ROWS)
    persons = _persons(paired, groups, procedure.rows)
    plan: Plan = Permutations(seeds, numbers, blocks=persons)
    widening = 1.0
    if procedure.series.is_series:
        # Over all the rows, a gap between the groups' means adds to every autocorrelation.
        within_groups = GroupedRows.of(procedure.rows, numbers, names).series
        if within_groups.is_series:
            procedure = replace(procedure, series=within_groups)
        is_paired = persons.any()
        if not is_paired:
            runs = procedure.series.blocks(numbers)
            plan = RunPermutations(seeds, numbers, runs)
            # Neighbouring blocks are alike too, so permuted groups differ less than the real ones do by chance.
            widening = procedure.series.widening(np.bincount(runs).mean())
    effort = Effort(rng, n_jobs, progress)
    estimates = {
        name: _estimate_of_group(procedure, name, np.flatnonzero(numbers == k), effort) for k, name in enumerate(names)
    }
    levelled = _on_one_level(procedure.rows, numbers, procedure.problem.method.binary)
    pooled = replace(procedure, problem=replace(procedure.problem, input=levelled))
    graphs = [estimate.graph for estimate in estimates.values()]
    for draws in pooled.repeat(plan, "permutations", effort):
        graphs += [named[Own.GRAPH] for named in draws or ()]
    return NetworkComparison(
        estimates=estimates,
        sizes=dict(zip(names, np.bincount(numbers).tolist())),
        table=GraphTable.of_graphs(graphs, procedure.path.labels, progress),
        n_permutations=len(plan),
        widening=widening,
    )
