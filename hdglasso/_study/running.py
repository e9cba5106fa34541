"""Runs a study in its two steps: the choice of a graph, and then the analyses of that choice."""

import copy
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hdglasso._base.arguments import Seed, check_choice, check_integer, make_generator
from hdglasso._base.errors import noting_warnings, option
from hdglasso._data.row_labels import numbered_groups
from hdglasso._graph.attributes import attribute_like
from hdglasso._graph.communities import METHODS
from hdglasso._graph.dimensions import dimensions_of_each
from hdglasso._graph.partition import given_partition
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.path import GraphPath
from hdglasso._selection.choose import check_path, select
from hdglasso._selection.result import Selection
from hdglasso._selection.rule import DEFAULT, criterion_called, option_names
from hdglasso._study.associations import associations_of
from hdglasso._study.bootstrap import bootstrap
from hdglasso._study.comparison import compare_networks
from hdglasso._study.exchanging import is_in_several_groups
from hdglasso._study.procedure import path_or_selection
from hdglasso._study.stability import DROPPED, case_dropping
from hdglasso._study.study import Study, affordable_centralities, further_measures

SEED_BITS = 31  # so that R can hold it too
N_REPETITIONS = 1000


def fresh_seed() -> int:
    return secrets.randbits(SEED_BITS)


@dataclass(frozen=True, kw_only=True)
class StudyPlan:
    """What to do with a path. A count of 0 leaves that analysis out."""

    criterion: str | None  # None keeps to the path's only lambda
    options: Mapping[str, Any] = field(default_factory=dict)  # of `select`
    n_bootstrap: int = 0
    n_case_dropping: int = 0
    n_permutations: int = N_REPETITIONS
    community_method: str = "louvain"
    seed: int
    n_jobs: int | None = None
    progress: bool | None = None


@dataclass(frozen=True)
class Choice:
    """A study after its first step."""

    plan: StudyPlan
    given: GraphPath | Selection  # what the study began with
    selection: Selection | None
    subjects: Any
    rng: np.random.Generator  # as the selection left it
    warnings: list[str]

    @property
    def path(self) -> GraphPath:
        """The path that was searched."""
        if self.selection is not None:
            return self.selection.path
        assert isinstance(self.given, GraphPath)
        return self.given

    @property
    def best(self) -> Estimate:
        return self.path[0] if self.selection is None else self.selection.best


def choose_graph(given: GraphPath | Selection, plan: StudyPlan, subjects: Any = None) -> Choice:
    rng = make_generator(plan.seed)
    if isinstance(given, Selection):
        if plan.criterion != DEFAULT or plan.options:
            raise TypeError("a Selection has its criterion and options; for others, pass its path")
        return Choice(plan, given, given, subjects, rng, [])
    check_path(given)
    if plan.criterion is None:
        if len(given) > 1 or plan.options:
            raise ValueError(f"without a {option('criterion')}, the path must have one lambda, and no option applies")
        return Choice(plan, given, None, subjects, rng, [])
    options = dict(plan.options)
    if subjects is not None and "groups" in option_names(criterion_called(plan.criterion, type(given.estimator))):
        options["groups"] = subjects
    warnings: list[str] = []
    with noting_warnings(warnings):
        selection = select(given, plan.criterion, seed=rng, n_jobs=plan.n_jobs, progress=plan.progress, **options)
    return Choice(plan, given, selection, subjects, rng, warnings)


def _analyses(choice: Choice, compare: Any, communities: Any, measures: Sequence[str]) -> dict[str, Any]:
    """The results by their names in `Study`. The comparison comes first, since its groups can be refused."""
    plan = choice.plan
    effort: dict[str, Any] = {"n_jobs": plan.n_jobs, "progress": plan.progress, "communities": communities}
    found: dict[str, Any] = {}
    if compare is not None:
        found["comparison"] = compare_networks(
            choice.given,
            compare,
            plan.criterion,
            n_permutations=plan.n_permutations,
            paired=False if choice.subjects is None else choice.subjects,
            seed=plan.seed,
            **effort,
            **plan.options,
        )
    # Each goes on with the random numbers where the selection stopped, and so gives what it would alone with that seed.
    repeated = (choice.path, None) if choice.selection is None else (choice.selection, DEFAULT)
    if plan.n_case_dropping:
        found["case_dropping"] = case_dropping(
            *repeated,
            n_resamples=plan.n_case_dropping,
            statistics=["edge", *affordable_centralities(choice.best, plan.n_case_dropping // len(DROPPED)), *measures],
            groups=choice.subjects,
            seed=copy.deepcopy(choice.rng),
            **effort,
        )
    if plan.n_bootstrap:
        found["bootstrap"] = bootstrap(
            *repeated, n_resamples=plan.n_bootstrap, groups=choice.subjects, seed=copy.deepcopy(choice.rng), **effort
        )
    return found


def _lies_within_subjects(compare: Any, path: GraphPath) -> bool:
    """Whether some subject of the fit has rows in several of these groups."""
    subjects = path.input.design.subjects
    if compare is None or subjects is None:
        return False
    numbers, _ = numbered_groups(compare, path.input.require_rows(), 1)
    return bool(is_in_several_groups(subjects, numbers).any())


def _members_of(node_groups: Any, best: Estimate) -> Mapping[str, Sequence[Any]] | None:
    """From each group's members, each variable's group, or the name of an attribute."""
    if node_groups is None:
        return None
    if isinstance(node_groups, str):
        partition = best.partition(attribute_like(best, node_groups) or node_groups)
    else:
        partition = given_partition(node_groups, best.labels, "node_groups")
    numbers = partition.numbers.tolist()
    return {
        str(name): [label for label, own in zip(best.labels, numbers) if own == number]
        for number, name in enumerate(partition.names)
    }


def analyse(choice: Choice, compare: Any = None, node_groups: Any = None, attributes: Any = None) -> Study:
    import pandas as pd

    # The attributes are tried first, so that no analysis is lost to a mistake in them.
    best = choice.best if attributes is None else choice.best.with_attributes(attributes)
    node_groups = _members_of(node_groups, best)
    if node_groups:
        group_of = {label: group for group, members in node_groups.items() for label in members}
        best = best.with_attributes(pd.DataFrame({"group": group_of}))
    (dimensions,) = dimensions_of_each([best.graph], choice.plan.community_method, associations_of(choice.path))
    communities = dimensions.tolist()
    measures = further_measures(best, node_groups or communities)
    warnings = list(choice.warnings)
    with noting_warnings(warnings):
        found = _analyses(choice, compare, node_groups or communities, measures)
    if "bootstrap" in found:
        resampled = found["bootstrap"].estimate  # the same graph, with the stability of its edges
        parts = {name: replace(part, stability=resampled.parts[name].stability) for name, part in best.parts.items()}
        best = replace(best, stability=resampled.stability, parts=parts)
    compared_by = compare if isinstance(compare, str) else getattr(compare, "name", None)
    chosen_by_subject = choice.selection is not None and (choice.selection.options or {}).get("groups") is not None
    return Study(
        best=best,
        path=choice.path,
        selection=choice.selection,
        seed=choice.plan.seed,
        community_method=choice.plan.community_method,
        communities=communities,
        measures=measures,
        chose_graph=choice.selection is not choice.given,
        compared_by=None if compared_by is None else str(compared_by),
        by_subject=choice.subjects is not None or chosen_by_subject,
        is_paired=choice.subjects is not None or _lies_within_subjects(compare, choice.path),
        node_groups=node_groups or {},
        warnings=warnings,
        **found,
    )


def _whole_seed(seed: Seed) -> int:
    """One that a report can state."""
    if seed is None:
        return fresh_seed()
    if isinstance(seed, int | np.integer):
        return int(seed)
    return int(make_generator(seed).integers(2**SEED_BITS))


def run_study(
    path: GraphPath | Selection | Estimate,
    criterion: str | None = DEFAULT,
    *,
    bootstrap: int = 0,
    case_dropping: int = 0,
    compare: Any = None,
    n_permutations: int = N_REPETITIONS,
    subjects: Any = None,
    node_groups: Any = None,
    communities: str = "louvain",
    attributes: Any = None,
    seed: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Study:
    """Choose a graph, analyse it, and gather all that a paper needs: tables, figures and a methods paragraph.

    Parameters
    ----------
    path : GraphPath, Selection, or the result of find_graph
        A path to choose from, or a choice that has been made.
    criterion : str or None
        For a path, as in `select`, which also gets any further options. None keeps to a path's only lambda.
    bootstrap, case_dropping : int
        The number of resamples for `hdglasso.bootstrap` and for `hdglasso.case_dropping`; 1000 is usual.
    compare : array or Series of shape (n,), optional
        Each row's group, for `compare_networks`. The report uses the name of a Series.
    n_permutations : int
        For that comparison.
    subjects : array of shape (n,), optional
        For a fit without `subjects` of its own, as of two visits. Whole subjects are drawn, and a comparison is paired.
    node_groups : mapping, sequence or str, optional
        The scales or groups, to colour the nodes by: each one's labels, each variable's group, or the name of an
        attribute. The bridges lead between these.
    communities : {"louvain", "walktrap"}
        How the nodes' communities are found, as in `Bootstrap.communities`. Without `node_groups`, the bridges lead
        between those.
    attributes : DataFrame, optional
        Facts about the variables, as in `Estimate.with_attributes`.
    seed, n_jobs, progress
        As in `select`.

    Returns
    -------
    Study
        With ``best``, ``tables``, ``figures()``, ``methods()`` and ``report(file)``.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> study = hg.run_study(hg.glasso_path(data), bootstrap=50, seed=0)
    >>> list(study.tables)
    ['nodes', 'bootstrap_edges', 'bootstrap_nodes', 'strength_differences', 'communities', 'dimensions']
    >>> study.report("report.html")
    """
    if "groups" in options and (compare is not None or subjects is not None):
        raise TypeError("groups is ambiguous here: pass each row's subject as subjects, and its group as compare")
    plan = StudyPlan(
        criterion=criterion,
        options=options,
        n_bootstrap=check_integer("bootstrap", bootstrap, 0),
        n_case_dropping=check_integer("case_dropping", case_dropping, 0),
        n_permutations=n_permutations,
        community_method=check_choice("communities", communities, METHODS),
        seed=_whole_seed(seed),
        n_jobs=n_jobs,
        progress=progress,
    )
    return analyse(choose_graph(path_or_selection(path), plan, subjects), compare, node_groups, attributes)
