"""Answers the calls of a study from R. A call names a function of hdglasso, or a method of its first argument."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import hdglasso as hg
from hdglasso import plots, r_compat
from hdglasso._base.advice import advice
from hdglasso._base.optional import optional_module
from hdglasso._study.report.figures import drawn

from .advice import RAdvice
from .results import for_r, matrix_for_r, opened
from .values import COLOURS, KIND, Reader, by_label

CallR = Callable[[int, Any], Any]  # evaluates one of the caller's functions, by its number

ANALYSES = ("bootstrap", "case_dropping", "compare_networks", "run_study")
NAME_VARIABLES = ("reverse", "zeros", "select", "labels")
LIST_MEMBERS = ("node_groups", "communities", COLOURS)
DOTS_PER_INCH = 200


def _graph_at(path: hg.GraphPath, index: Any) -> hg.Estimate:
    if index not in range(1, len(path) + 1):
        raise ValueError(f"index must be a whole number from 1 to {len(path)}, not {index!r}")
    return path[index - 1]


def _precision(x: hg.Estimate, data_units: bool = False) -> Any:
    x.require_precision("precision()")
    return (x.in_data_units() if data_units else x).precision


def _cor_auto(data: Any, **options: Any) -> Any:
    correlations = r_compat.cor_auto(data, **options)
    return matrix_for_r(correlations, correlations.columns)


def _draw(draw: Callable[..., Any], x: Any, file: str | None = None, **options: Any) -> dict[str, Any] | None:
    """Write the figure to the file; or without one, give R its pixels, row by row."""
    if "matplotlib.pyplot" not in sys.modules:  # else the session's own Python has chosen
        optional_module("matplotlib").use("agg")
    if COLOURS in options:
        options["groups"] = options.pop(COLOURS)
    with drawn(lambda: {"figure": draw(x, **options)}) as figures:
        figure = figures["figure"]
        if file is not None:
            figure.savefig(file, dpi=DOTS_PER_INCH)
            return None
        figure.set_dpi(DOTS_PER_INCH)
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
    if name in OWN_FUNCTIONS or name in hg.__all__:
        return OWN_FUNCTIONS.get(name) or getattr(hg, name)
    if not hasattr(type(first), name):
        raise TypeError(f"this function does not apply to {'a result of that kind' if first else 'that argument'}")
    return getattr(type(first), name)


def _labels_in(first: Any, arguments: dict[str, Any]) -> list[Any]:
    """The variables' labels, to which positions refer. Of a table, those are all of its columns."""
    if first is None:
        first = arguments.get("cov")
    if isinstance(first, dict | list):  # the tables of groups
        first = next(iter(first.values() if isinstance(first, dict) else first), None)
    for holder in ("best", "table"):
        first = getattr(first, holder, first) if not hasattr(first, "columns") else first
    return list(first.columns if hasattr(first, "columns") else getattr(first, "labels", []))


def _name_variables(arguments: dict[str, Any], labels: list[Any]) -> None:
    for name in set(NAME_VARIABLES) & set(arguments):
        value = by_label(name, arguments[name], labels)
        if name == "zeros" and value is not None and np.asarray(value).dtype.kind != "b":
            value = list(map(tuple, np.reshape(value, (-1, 2)).tolist()))
        is_single = name != "reverse" and isinstance(value, str)
        arguments[name] = [value] if is_single else value
    for name in set(LIST_MEMBERS) & set(arguments):
        groups = arguments[name]
        if isinstance(groups, dict) and (name == "node_groups" or not groups.keys() & set(labels)):
            members = (np.atleast_1d(by_label(name, each, labels)).tolist() for each in groups.values())
            arguments[name] = dict(zip(groups, members))


def _is_tagged(value: Any, kind: str) -> bool:
    return isinstance(value, dict) and value.get(KIND) == kind


def _with_functions_of_r(statistics: Any, call_r: CallR) -> Any:
    """R's own functions among the statistics, or None if there are none."""

    def read(name: Any, item: Any) -> Any:
        if not _is_tagged(item, "function"):
            return item
        return name or "statistic", lambda estimate: evaluate(item["number"], estimate)

    def evaluate(number: int, estimate: hg.Estimate) -> Any:
        reply = call_r(number, for_r(estimate, {}))
        if reply["error"] is not None:
            raise ValueError(f"a function among the statistics failed: {reply['error']}")
        values = reply["values"]
        return values if reply["names"] is None else dict(zip(np.atleast_1d(reply["names"]), np.atleast_1d(values)))

    if _is_tagged(statistics, "function") or not isinstance(statistics, dict | list):
        statistics = [statistics]
    items = statistics.items() if isinstance(statistics, dict) else ((None, item) for item in statistics)
    found = [read(name, item) for name, item in items]
    return found if any(isinstance(item, tuple) for item in found) else None


def answer_study(name: str, given: dict[str, Any], call_r: CallR) -> Any:
    """The first of the arguments is the data, or an earlier result; it may be None."""
    advice.set(RAdvice())
    if name == "plot" and "groups" in given:
        given[COLOURS] = given.pop("groups")
    reader = Reader(
        given, has_levels=name in ("ising_path", "mixed_path", "predictability"), has_nominal=name == "mixed_path"
    )
    arguments = reader.arguments()
    descriptions = reader.descriptions
    first = arguments.pop(next(iter(arguments)))
    if _is_tagged(first, "result"):
        descriptions = first["descriptions"] or {}
        first = opened(first, with_origin=name in ANALYSES)
    _name_variables(arguments, _labels_in(first, arguments))
    if functions := _with_functions_of_r(arguments.get("statistics"), call_r):
        arguments |= {"statistics": functions, "n_jobs": 1}  # R runs on one thread
    if name == "run_study" and descriptions and arguments.get("attributes") is None:
        arguments["attributes"] = {"description": descriptions}
    return for_r(_function_called(name, first)(first, **arguments), descriptions)
