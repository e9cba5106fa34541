"""A whole study: the chosen graph and its analyses, as tables, figures and a report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._base.schema import File, saved_as
from hdglasso._graph.nodes import BRIDGES, PREDICTABILITY
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.path import GraphPath
from hdglasso._selection import CRITERIA
from hdglasso._selection.result import Selection
from hdglasso._study.bootstrap import Bootstrap
from hdglasso._study.permutation_tests import NetworkComparison
from hdglasso._study.stability import CaseDropping

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MOST_PATH_STEPS = 5e7  # nodes times edges, over all graphs: some seconds of shortest paths
MOST_COMPARED = 300  # nodes or edges; the picture of all their pairs is unreadable beyond
MOST_REPLICATED = 150  # nodes; the communities of a thousand larger graphs take many seconds
LOCAL = ("strength", "expected_influence")
BY_PATHS = ("closeness", "betweenness")


def affordable_centralities(estimate: Estimate, n_graphs: int = 1) -> tuple[str, ...]:
    """All of them, unless the shortest paths of so many such graphs would take long."""
    steps = n_graphs * min(estimate.n_variables, 2 * estimate.n_edges) * estimate.n_edges
    return LOCAL + BY_PATHS if steps <= MOST_PATH_STEPS else LOCAL


def further_measures(estimate: Estimate, communities: Any) -> tuple[str, ...]:
    """The bridges, if it has several communities of two or more; and predictability, if it has that."""
    numbers = estimate.partition(communities).numbers
    n_communities = np.count_nonzero(np.bincount(numbers[numbers >= 0]) > 1)
    bridges = BRIDGES if n_communities > 1 else ()
    return bridges if estimate.own_predictability is None else (*bridges, PREDICTABILITY)


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What happened to the data before the fit, for a caller who has read them from a file."""

    name: str | None = None
    sha256: str | None = None
    n_rows: int | None = None  # in the file
    removed: pd.DataFrame | None = None  # the variables, as `Filtered.removed` has them
    min_prevalence: float | None = None
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


@saved_as(
    "study",
    best="estimate",
    path="path",
    selection="selection or null",
    bootstrap="bootstrap or null",
    case_dropping="case dropping or null",
    comparison="comparison or null",
    seed="integer",
    community_method="text",
    communities="list of integer",
    measures="list of text",
    compared_by="text or null",
    chose_graph="flag",
    by_subject="flag",
    is_paired="flag",
    node_groups="map of list of value",
    warnings="list of text",
)
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study:
    """The result of `run_study`.

    Attributes
    ----------
    best : Estimate
        The chosen graph, with the nodes' attributes and, after a bootstrap, the edges' stability.
    path : GraphPath
        The path that was searched.
    selection, bootstrap, case_dropping, comparison
        The result of each step, or None if it was not taken.
    tables : dict of DataFrame
        By name: the nodes, whatever else the model has to tell, and the results of the analyses.
    seed : int
        The one given, or the one that was drawn. It repeats the study.
    warnings : list of str
        Those that the study gave. The report shows them.
    """

    best: Estimate
    path: GraphPath
    selection: Selection | None
    bootstrap: Bootstrap | None = None
    case_dropping: CaseDropping | None = None
    comparison: NetworkComparison | None = None
    seed: int
    community_method: str = "louvain"
    communities: list[int]  # each node's, by that method
    measures: tuple[str, ...] = ()  # the `further_measures` that it reports
    compared_by: str | None = None  # the name of the column of groups
    chose_graph: bool = True  # whether the seed served the selection too
    by_subject: bool = False  # whether whole subjects were drawn
    is_paired: bool = False  # whether the comparison exchanged groups only within subjects
    node_groups: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    provenance: Provenance = field(default_factory=Provenance)

    def __repr__(self) -> str:
        steps = (self.selection, self.bootstrap, self.case_dropping, self.comparison)
        return "\n  ".join([f"Study of {self.best!r}", *(repr(step) for step in steps if step is not None)])

    @property
    def is_by_tests(self) -> bool:
        return self.selection is not None and not CRITERIA[self.selection.criterion].uses_estimates

    @property
    def bridged(self) -> Any:
        """The communities between which the bridges lead: the caller's groups of nodes, or else those found."""
        return self.node_groups or self.communities

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        usual = ["degree", *affordable_centralities(self.best)]
        nodes = self.best.nodes([*usual, *self.measures], communities=self.bridged)
        nodes.insert(len(usual), "community", self.communities)
        tables = {"nodes": nodes.rename_axis("node").reset_index()} | self.best.tables()
        if self.bootstrap is not None:
            tables |= _bootstrap_tables(self.bootstrap, self.path.estimator.part_noun or "graph", self.measures)
        if self.bootstrap is not None and self.best.n_variables <= MOST_REPLICATED:
            tables["communities"] = self.bootstrap.communities(self.community_method).rename_axis("node").reset_index()
            tables["dimensions"] = self.bootstrap.dimensions(self.community_method).reset_index()
        if self.case_dropping is not None:
            tables["case_dropping"] = self.case_dropping.correlations
        if self.comparison is not None:
            tables["comparison_edges"] = self.comparison.edges()
            tables["comparison_nodes"] = self.comparison.nodes().rename_axis("node").reset_index()
            if self.measures:
                tables["comparison_measures"] = _comparison_of_measures(self.comparison, self.measures)
        return tables

    def figures(self) -> dict[str, Figure]:
        """Draw every figure of the study, and return them by name."""
        from hdglasso._study.report.figures import draw_figures

        return draw_figures(self)

    def methods(self) -> str:
        """A paragraph for a paper's methods section, from the settings that were used, followed by its references."""
        from hdglasso._study.report.methods import describe_methods

        paragraph, references = describe_methods(self)
        return "\n\n".join([paragraph, *references])

    def report(self, file: File) -> None:
        """Write one HTML page with the methods, the figures and the tables. It needs no other file."""
        from hdglasso._base.writing import replacing_file
        from hdglasso._study.report.figures import drawn
        from hdglasso._study.report.page import write_report

        with drawn(self.figures) as figures, replacing_file(Path(file)) as fresh:
            write_report(fresh, self, figures)


def _comparison_of_measures(comparison: NetworkComparison, measures: Sequence[str]) -> pd.DataFrame:
    import pandas as pd

    def tests(name: str) -> pd.DataFrame:
        return comparison.nodes(name).rename(columns=lambda column: column.replace(f"{name}_", "value_", 1))

    return pd.concat({name: tests(name) for name in measures}, names=["statistic", "node"]).reset_index()


def _bootstrap_tables(resampled: Bootstrap, part_noun: str, measures: Sequence[str]) -> dict[str, pd.DataFrame]:
    import pandas as pd

    tables = {}
    if resampled.parts:
        by_part = {name: part.edges() for name, part in resampled.parts.items()}
        tables[f"bootstrap_{part_noun}s"] = pd.concat(by_part, names=[part_noun]).reset_index(part_noun)
    by_statistic = {name: resampled.nodes(name).rename(columns={name: "value"}) for name in (*LOCAL, *measures)}
    tables["bootstrap_edges"] = resampled.edges()
    tables["bootstrap_nodes"] = pd.concat(by_statistic, names=["statistic", "node"]).reset_index()
    if resampled.estimate.n_variables <= MOST_COMPARED:
        tables["strength_differences"] = resampled.differences("strength")
    return tables
