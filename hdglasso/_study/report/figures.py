"""The figures of a study."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hdglasso import plots
from hdglasso._base.optional import optional_module
from hdglasso._graph.attributes import attribute_like
from hdglasso._graph.nodes import PREDICTABILITY
from hdglasso._study.study import MOST_COMPARED, Study, affordable_centralities
from hdglasso.plots._graphs import attribute_of

MOST_DRAWN_WHOLE = 100  # variables; of more, the isolated ones are left out, and the matrix is drawn too
MOST_RINGED = 60
EDITABLE_TEXT = {"pdf.fonttype": 42, "svg.fonttype": "none"}  # journals refuse type 3 fonts


@contextmanager
def drawn(draw: Callable[[], dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Figures that are to be written to files, and that are closed afterwards."""
    with optional_module("matplotlib").rc_context(EDITABLE_TEXT):
        figures = draw()
        try:
            yield figures
        finally:
            for figure in figures.values():
                optional_module("matplotlib.pyplot").close(figure)


def _network_style(study: Study) -> dict[str, Any]:
    """The options that make all the study's drawings of a network alike."""
    best = study.best
    style: dict[str, Any] = {}
    if study.node_groups:
        style["groups"] = study.node_groups
    elif attribute_like(best, "phylum"):
        style["groups"] = attribute_of(best, "phylum")
    if best.n_variables <= MOST_DRAWN_WHOLE:
        style["positions"] = plots.network_layout(*([best] if best.own_part is None else best.parts.values()))
    elif best.n_edges:
        style["min_component"] = 2
    return style


def draw_figures(study: Study) -> dict[str, Any]:
    """Every figure, by the name of its file."""
    best = study.best
    style = _network_style(study)
    figures = {}
    has_only_tests = study.is_by_tests and not study.path.lambdas.any()  # as find_graph, which fits no path
    if not has_only_tests:
        figures["path"] = study.path.plot()
    if best.n_variables > MOST_DRAWN_WHOLE and best.n_edges:
        figures["matrix"] = plots.plot_matrix(best)
    has_rings = PREDICTABILITY in study.measures and best.n_variables <= MOST_RINGED
    figures["network"] = best.plot(**style, rings=has_rings)
    style["wording"] = False  # once is enough
    figures["centrality"] = plots.plot_centrality(best, affordable_centralities(best))
    if study.measures:
        figures["measures"] = plots.plot_centrality(best, study.measures, communities=study.bridged)
    if study.selection is not None:
        figures["selection"] = study.selection.plot(**style)
    if study.bootstrap is not None:
        figures["edge_intervals"] = plots.plot_edge_intervals(study.tables["bootstrap_edges"])
        if "strength_differences" in study.tables:
            figures["strength_differences"] = plots.plot_differences(study.tables["strength_differences"])
        if 1 < best.n_edges <= MOST_COMPARED:
            figures["edge_differences"] = plots.plot_differences(study.bootstrap.differences("edge"))
    if study.case_dropping is not None:
        figures["case_dropping"] = study.case_dropping.plot()
    if study.comparison is not None:
        figures["comparison"] = study.comparison.plot(**style)
    return figures
