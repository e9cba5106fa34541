"""Answers the calls of a study from R. A call names a function of hdglasso, or a method of its first argument."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import hdglasso as hg
from hdglasso import plots, r_compat
from hdglasso._base.advice import advice
from hdglasso._base.optional import optional_module
from hdglasso._data.row_labels import reject_other_order
from hdglasso._study.report.figures import drawn

from .advice import RAdvice
from .columns import listed
from .positions import name_variables
from .results import Remembered, for_r, matrix_for_r, opened
from .values import BY_ROW, COLOURS, KIND, Reader, by_name

CallR = Callable[[int, Any], Any]  # evaluates one of the caller's functions, by its number

ANALYSES = ("bootstrap", "case_dropping", "compare_networks", "run_study")
DOTS_PER_INCH = 200


def _graph_at(path: hg.GraphPath, index: Any) -> hg.Estimate:
    if np.ndim(index) or index not in range(1, len(path) + 1):
        raise ValueError(f"index must be a whole number from 1 to {len(path)}, not {index!r}")
    return path[index - 1]


def _precision(x: hg.Estimate, data_units: bool = False) -> Any:
    x.require_precision("precision()")
    return (x.in_data_units() if data_units else x).precision


def _cor_auto(data: Any, **options: Any) -> Any:
    correlations = r_compat.cor_auto(data, **options)
    return matrix_for_r(correlations, correlations.columns)


def _draw(
    draw: Callable[..., Any], x: Any, file: str | None = None, dpi: float = DOTS_PER_INCH, **options: Any
) -> dict[str, Any] | None:
    """Write the figure to the file; or without one, give R its pixels, row by row."""
    if "matplotlib.pyplot" not in sys.modules:  # else the session's own Python has chosen
        optional_module("matplotlib").use("agg")
    if COLOURS in options:
        options["groups"] = options.pop(COLOURS)
    with drawn(lambda: {"figure": draw(x, **options)}) as figures:
        figure = figures["figure"]
        if file is not None:
            figure.savefig(file, dpi=dpi)
            return None
        figure.set_dpi(dpi)
        canvas = optional_module("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
        canvas.draw()
        pixels = np.asarray(canvas.buffer_rgba())
        return {"pixels": pixels.view(np.intc).flatten(), "shape": np.array(pixels.shape[:2])}


def _plot_differences(x: hg.Bootstrap, statistic: str = "strength", communities: Any = None, **options: Any) -> Any:
    return plots.plot_differences(x.differences(statistic, communities=communities), **options)


# Those that are no function of `hdglasso`, and no method.
OWN_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "graph_at": _graph_at,
    "precision": _precision,
    "cor_auto": _cor_auto,
    "plot": partial(_draw, lambda x, **options: x.plot(**options)),
    "plot_centrality": partial(_draw, plots.plot_centrality),
    "plot_differences": partial(_draw, _plot_differences),
}


def _function_called(name: str, first: Any) -> Callable[..., Any]:
    if name in OWN_FUNCTIONS:
        return OWN_FUNCTIONS[name]
    return getattr(hg if name in hg.__all__ else type(first), name)


def _is_tagged(value: Any, kind: str) -> bool:
    return isinstance(value, dict) and value.get(KIND) == kind


def _evaluate(call_r: CallR, number: int, estimate: hg.Estimate) -> Any:
    reply = call_r(number, for_r(estimate, Remembered()))
    if reply["error"] is not None:
        raise ValueError(f"a function among the statistics failed: {reply['error']}")
    values = np.atleast_1d(reply["values"]).tolist()
    if names := listed(reply["names"]):
        return by_name("the value of a statistic", names, values)
    if len(values) in (1, estimate.n_variables):
        return reply["values"]
    return {str(k + 1): value for k, value in enumerate(values)}


def _read_statistics(arguments: dict[str, Any], call_r: CallR) -> None:
    """An R list comes as pairs of a name and an entry, which is a function or else names some of ours."""
    given = arguments.get("statistics")
    if _is_tagged(given, "function"):
        given = [("", given)]
    if not (isinstance(given, list) and all(isinstance(item, tuple) for item in given)):
        return
    statistics: list[Any] = []
    for name, item in given:
        if _is_tagged(item, "function"):
            statistics.append((name or "statistic", partial(_evaluate, call_r, item["number"])))
            arguments["n_jobs"] = 1  # R runs on one thread
        else:
            statistics += listed(item)
    arguments["statistics"] = statistics


def _with_text_levels(graph: hg.Estimate) -> set[str]:
    levels = graph.variables()["levels"].dropna()
    return {str(label) for label, own in levels.items() if any(isinstance(level, str) for level in own)}


def answer_study(name: str, given: dict[str, Any], call_r: CallR) -> Any:
    """The first of the arguments is the data, or an earlier result; it may be None."""
    advice.set(RAdvice())
    if name == "plot" and "groups" in given:
        given[COLOURS] = given.pop("groups")
    first_name, held = next(iter(given.items()))
    result = opened(held, with_origin=name in ANALYSES) if _is_tagged(held, "result") else None
    reader = Reader(name, given, _with_text_levels(result) if name == "predictability" and result else set())
    arguments = reader.arguments()
    first = arguments.pop(first_name)
    remembered = Remembered(reader.descriptions, reader.row_names)
    if result is not None:
        first = result
        remembered = Remembered(held["descriptions"] or {}, listed(held.get("row_names")))
        for argument in set(BY_ROW) & set(arguments):
            reject_other_order(arguments[argument], pd.Index(remembered.row_names), argument)
    name_variables(arguments, first)
    _read_statistics(arguments, call_r)
    if name == "run_study" and remembered.descriptions and arguments.get("attributes") is None:
        arguments["attributes"] = {"description": remembered.descriptions}
    return for_r(_function_called(name, first)(first, **arguments), remembered)
