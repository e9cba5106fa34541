"""Permutation tests of whether groups have the same network."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from hdglasso._base.arguments import Seed, check_repeats, make_generator
from hdglasso._base.errors import naming_group, naming_group_in_warnings
from hdglasso._base.parallel import task_seeds
from hdglasso._data.grouped import GroupedRows
from hdglasso._data.row_labels import FEWEST_ROWS, annotation, numbered_groups
from hdglasso._data.stated import require_alike_within
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.path import GraphPath
from hdglasso._resample.plans import Plan, VersionsByGroup
from hdglasso._selection.criterion import Effort
from hdglasso._selection.result import Selection
from hdglasso._selection.rule import DEFAULT
from hdglasso._study.exchanging import exchange_of, require_even_centring
from hdglasso._study.levelling import on_one_level
from hdglasso._study.permutation_tests import NetworkComparison, common_communities
from hdglasso._study.procedure import Procedure, procedure_of
from hdglasso._study.propensity import keeping_levels
from hdglasso._study.statistics import Measured, split_statistics, table_of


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
    statistics: Any = None,
    communities: Any = None,
    seed: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> NetworkComparison:
    """Test whether two or more groups have the same network, by permuting their rows or their subjects.

    Each group is standardised before the rows are pooled, so that means play no part. Under
    ``transform="polychoric"`` that is done to the latent variables. For an Ising or a mixed model, the permutations
    keep each group's level of answers. If the fit has `subjects`, those who are in one group change it as a whole, and
    the others exchange their own rows. A series is permuted in blocks.

    Parameters
    ----------
    path : Selection, GraphPath, or the result of find_graph
        Fitted to the rows of all the groups together. Each group, and each permutation of it, gets the whole
        estimate again, as in `bootstrap`.
    groups : array of shape (n,) or str
        Each row's group, or the name of a covariate or of a column in an AnnData's ``obs``.
    criterion : str or None
        As in `bootstrap`. Further options go to `select`.
    n_permutations : int
        The smallest p-value is 1 / (1 + n_permutations).
    paired : bool or array of shape (n,)
        Each row's person, or True if every group lists the same people in the same order. Rows then exchange
        their groups only within a person. A fit with `subjects` needs neither.
    statistics, communities : optional
        As in `bootstrap`. Communities that are to be found are those of the mean of the groups' graphs.
    seed, n_jobs, progress
        As in `select`.

    Returns
    -------
    NetworkComparison

    References
    ----------
    van Borkulo et al. (2023). Comparing network structures on three aspects: a permutation test. Psychological
    Methods 28.

    Berrett, Wang, Barber and Samworth (2020). The conditional permutation test for independence while controlling for
    confounders. Journal of the Royal Statistical Society B 82.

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
    seeds = task_seeds(rng, check_repeats("n_permutations", n_permutations))
    _, functions = split_statistics(statistics)
    procedure = procedure_of(path, criterion, options, None, rng, "comparing networks")
    groups = annotation(groups, procedure.rows)
    numbers, names = numbered_groups(groups, procedure.rows, FEWEST_ROWS)
    require_alike_within(procedure.rows, numbers, names)
    is_penalized = procedure.rule is None or procedure.rule.criterion.uses_estimates
    if is_penalized and procedure.problem.method.is_biased_by_centring:
        require_even_centring(procedure.rows, numbers)
    if procedure.series.is_series:
        # Over all the rows, a gap between the groups' means adds to every autocorrelation.
        within_groups = GroupedRows.of(procedure.rows, numbers, names).series
        if within_groups.is_series:
            procedure = replace(procedure, series=within_groups)
    exchange = exchange_of(procedure.rows, groups, numbers, paired, procedure.series, seeds)
    effort = Effort(rng, n_jobs, progress)
    estimates = {
        name: _estimate_of_group(procedure, name, np.flatnonzero(numbers == k), effort) for k, name in enumerate(names)
    }
    first = next(iter(estimates.values()))
    traits = first.traits
    if communities is not None:
        traits = traits._replace(communities=common_communities(estimates, communities))
    fitted = [Measured.of(estimate, functions) for estimate in estimates.values()]
    plan: Plan = exchange.plan
    if procedure.rows.preparation.has_codes:
        plan = keeping_levels(exchange.plan, procedure.rows, rng)
    levelled = on_one_level(procedure.rows, numbers, rng)
    if levelled.n_samples > len(numbers):
        plan = VersionsByGroup(plan, len(numbers))
    pooled = replace(procedure, problem=replace(procedure.problem, input=levelled))
    for draws in pooled.repeat(plan, "permutations", effort, functions):
        fitted += draws or ()
    return NetworkComparison(
        estimates=estimates,
        sizes=dict(zip(names, np.bincount(numbers).tolist())),
        table=table_of(fitted, procedure.path.labels, traits, progress),
        n_permutations=len(plan),
        widening=exchange.widening,
    )
