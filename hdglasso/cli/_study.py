"""What follows the choice of a graph: its nodes, their stability, and the comparison of groups."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

import hdglasso as hg
from hdglasso import plots
from hdglasso.cli._advice import advising_on_groups
from hdglasso.cli._outcome import Remarks, flag
from hdglasso.plots._graphs import attribute_of

MOST_IN_MATRIX = 2000  # variables; the edge list says the same in far less room
MOST_PATH_STEPS = 5e7  # nodes times edges, over all graphs: some seconds of shortest paths
MOST_DRAWN_WHOLE = 100  # variables; of more, the isolated ones are left out, and the matrix is drawn too
MOST_COMPARED = 300  # nodes or edges; the picture of all their pairs is unreadable beyond
LOCAL, BY_PATHS = ("strength", "expected_influence"), ("closeness", "betweenness")
ANALYSES = ("bootstrap", "case_dropping", "compare")


@dataclass
class Study:
    """`path` is the one fitted first. `best` is None where no graph was chosen."""

    path: hg.GraphPath
    selection: hg.Selection | None
    best: hg.Estimate | None
    node_groups: dict[str, list[str]]
    attributes: pd.DataFrame  # of the variables
    removed: pd.DataFrame | None
    comparison: hg.NetworkComparison | None = None
    bootstrap: hg.Bootstrap | None = None
    case_dropping: hg.CaseDropping | None = None

    def centralities(self, n_graphs: int = 1) -> tuple[str, ...]:
        assert self.best is not None
        steps = n_graphs * min(self.best.n_variables, 2 * self.best.n_edges) * self.best.n_edges
        return LOCAL + BY_PATHS * (steps <= MOST_PATH_STEPS)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By the name of their files."""
        tables = {} if self.removed is None else {"removed": self.removed.rename_axis("variable").reset_index()}
        if (best := self.best) is None:
            return tables
        tables["nodes"] = best.nodes(["degree", *self.centralities(), "community"]).rename_axis("node").reset_index()
        tables |= best._tables()
        if self.bootstrap is not None and self.bootstrap.groups:
            by_group = {name: each.edges() for name, each in self.bootstrap.groups.items()}
            tables["bootstrap_groups"] = pd.concat(by_group, names=["group"]).reset_index("group")
        if self.bootstrap is not None:
            by_statistic = {name: self.bootstrap.nodes(name).rename(columns={name: "value"}) for name in LOCAL}
            tables["bootstrap_edges"] = self.bootstrap.edges()
            tables["bootstrap_nodes"] = pd.concat(by_statistic, names=["statistic", "node"]).reset_index()
            if best.n_variables <= MOST_COMPARED:
                tables["strength_differences"] = self.bootstrap.differences("strength")
        if self.case_dropping is not None:
            tables["case_dropping"] = self.case_dropping.correlations
        if self.comparison is not None:
            tables["comparison_edges"] = self.comparison.edges()
            tables["comparison_nodes"] = self.comparison.nodes().rename_axis("node").reset_index()
        return tables

    def weight_matrix(self) -> pd.DataFrame | None:
        if self.best is None or self.best.n_variables > MOST_IN_MATRIX:
            return None
        return pd.DataFrame(self.best.weights.toarray(), self.best.labels, self.best.labels)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """By the name of their files."""
        style: dict[str, Any] = {"groups": self.node_groups} if self.node_groups else {}
        makers: dict[str, Callable[[], Any]] = {
            "path": (self.path if self.selection is None else self.selection.path).plot
        }
        best, selection, resampled, comparison = self.best, self.selection, self.bootstrap, self.comparison
        if best is not None:
            if not style and "phylum" in self.attributes:
                style["groups"] = attribute_of(best, "phylum")
            if best.n_variables <= MOST_DRAWN_WHOLE:
                style["positions"] = plots.network_layout(best)
            elif best.n_edges:
                style["min_component"] = 2
                makers["matrix"] = lambda: plots.plot_matrix(best)
            makers["network"] = lambda: best.plot(**style)
            makers["centrality"] = lambda: plots.plot_centrality(best, self.centralities())
        if selection is not None:
            makers["selection"] = lambda: selection.plot(**style)
        if resampled is not None:
            makers["edge_intervals"] = lambda: plots.plot_edge_intervals(self.tables["bootstrap_edges"])
            if "strength_differences" in self.tables:
                makers["strength_differences"] = lambda: plots.plot_differences(self.tables["strength_differences"])
            if 1 < resampled.estimate.n_edges <= MOST_COMPARED:
                makers["edge_differences"] = lambda: plots.plot_differences(resampled.differences("edge"))
        if self.case_dropping is not None:
            makers["case_dropping"] = self.case_dropping.plot
        if comparison is not None:
            makers["comparison"] = lambda: comparison.plot(**style)
        return {name: make() for name, make in makers.items()}


def wants_a_graph(arguments: Namespace) -> bool:
    return any(getattr(arguments, name) for name in (*ANALYSES, "report", "node_groups", "node_attributes"))


def check_study_options(arguments: Namespace) -> None:
    for name in (*ANALYSES, "subject"):
        if getattr(arguments, name) and arguments.covariance:
            raise ValueError(f"{flag(name)} needs the samples, not --covariance")
    if arguments.permutations and not arguments.compare:
        raise ValueError("--permutations goes with --compare")
    resamples = any(getattr(arguments, name) for name in ANALYSES) or arguments.select in ("cv", "stars")
    if arguments.subject and not resamples:
        raise ValueError("--subject goes with --bootstrap, --case-dropping, --compare, or --select cv or stars")
    if arguments.subject and arguments.subject == arguments.compare:
        raise ValueError("--subject and --compare must name different columns")
    if arguments.groups and arguments.groups in (arguments.subject, arguments.compare):
        raise ValueError("--groups must name another column than --subject and --compare")


def analyse(study: Study, arguments: Namespace, factors: dict[str, Any], choosing: Any, remarks: Remarks) -> None:
    """The comparison comes first, since its groups can be refused."""
    if study.best is None:
        return
    options = choosing | {"seed": arguments.seed, "n_jobs": arguments.threads, "progress": arguments.progress}
    options |= {"refit": arguments.refit}
    subjects = factors.get(arguments.subject)
    if arguments.compare:
        arguments.permutations = arguments.permutations or 1000
        how = {"n_permutations": arguments.permutations, "paired": False if subjects is None else subjects}
        with advising_on_groups(arguments.compare):
            study.comparison = hg.compare_networks(
                study.path, factors[arguments.compare], arguments.select, **how, **options
            )
    if arguments.case_dropping:
        how = {
            "n_resamples": arguments.case_dropping,
            "statistics": ["edge", *study.centralities(arguments.case_dropping // 10)],
        }
        study.case_dropping = hg.case_dropping(study.path, arguments.select, groups=subjects, **how, **options)
    if arguments.bootstrap:
        study.bootstrap = hg.bootstrap(
            study.path, arguments.select, n_resamples=arguments.bootstrap, groups=subjects, **options
        )
        study.best = study.bootstrap.estimate  # the same graph, with the stability of its edges
    group_of = {name: group for group, members in study.node_groups.items() for name in members}
    for known in (study.attributes, pd.DataFrame({"group": group_of})):
        study.best = study.best.with_attributes(known) if known.size else study.best
    if study.centralities() == LOCAL:
        remarks.note("closeness and betweenness are left out, since so large a graph takes long; nodes() gives them")
    if study.best.n_variables > MOST_IN_MATRIX:
        remarks.note(f"weights.csv is written for up to {MOST_IN_MATRIX:,} variables; selected_edges.csv has the same")
