"""Turns the results of a study into plain R objects.

Each is a list of tables and numbers. Its attribute ``saved`` has the whole result in the format of `hdglasso.load`, so
that a later call, in any session or release, can go on from it. ``title`` and ``table`` tell R how to print it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import singledispatch
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import hdglasso as hg
from hdglasso._io.archive import from_bytes, to_bytes

from .wire import Attributed


class Remembered(NamedTuple):
    """What goes from a result to the next, since the saved format has no place for it."""

    descriptions: Mapping[str, str] = MappingProxyType({})  # of the variables, by label
    row_names: Sequence[str] = ()  # only a result that holds the rows keeps these

    def names_of_rows(self) -> np.ndarray | None:
        return np.array(self.row_names) if self.row_names else None


def _text(value: Any) -> str | None:
    if isinstance(value, tuple):  # a variable's levels, or the two ends of an edge
        return ", ".join(map(str, value))
    return None if pd.isna(value) else str(value)


def _vector(column: pd.Series | pd.Index) -> np.ndarray:
    column = column.infer_objects()
    if column.dtype.kind not in "biuf":
        return np.array([_text(value) for value in column], object)
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind != "u"
    return column.to_numpy() if is_plain else column.to_numpy(float, na_value=np.nan)


@singledispatch
def for_r(value: Any, remembered: Remembered) -> Any:
    return value


@for_r.register
def _mapping(value: dict, remembered: Remembered) -> Any:
    return {str(name): for_r(item, remembered) for name, item in value.items()}


@for_r.register
def _series(value: pd.Series, remembered: Remembered) -> Any:
    return Attributed(_vector(value), {"names": _vector(value.index.map(str))})


@for_r.register
def _frame(value: pd.DataFrame, remembered: Remembered) -> Any:
    is_labelled = value.index.dtype.kind not in "iu"
    rows = _vector(value.index.to_flat_index()) if is_labelled else np.arange(1, len(value) + 1)
    attributes = {"names": _vector(value.columns.to_flat_index()), "row.names": rows, "class": "data.frame"}
    facts = {name: fact for name, fact in value.attrs.items() if name == "effective_n"}
    return Attributed([_vector(column) for _, column in value.items()], attributes | facts)


def matrix_for_r(values: Any, labels: Any) -> Attributed:
    """A square one, with these names on both sides."""
    names = np.array(list(map(str, labels)))
    return Attributed(np.asarray(values, float), {"dimnames": [names, names]})


def _result(
    kind: str, value: Any, remembered: Remembered, *, title: str, table: str, fields: dict[str, Any], **more: Any
) -> Attributed:
    saved = {"value": to_bytes(value), "descriptions": dict(remembered.descriptions) or None} | more
    attributes = {"class": np.array([f"hdglasso_{kind}", "hdglasso"]), "title": title, "table": table, "saved": saved}
    return Attributed(for_r(fields, remembered), attributes)


def opened(saved: Mapping[str, Any], *, with_origin: bool) -> Any:
    """The result that R holds. Only an analysis needs the rows that `find_graph` fitted."""
    value = from_bytes(saved["value"])
    if with_origin and saved.get("origin") is not None:
        return replace(value, origin=from_bytes(saved["origin"]))
    return value


def _describe(graph: hg.Estimate) -> str:
    penalty = f", at lambda = {graph.lam:.4g}" if graph.lam else ""
    effective_n = getattr(graph, "effective_n", None)
    size = f" (effective n = {effective_n:,.0f})" if effective_n else ""
    return f"{graph.n_variables:,} variables and {graph.describe_edges()}{penalty}{size}"


@for_r.register
def _graph(value: hg.Estimate, remembered: Remembered) -> Any:
    origin = getattr(value, "origin", None)
    value = value.without_rows()  # they are held apart, so that only an analysis has to open them
    if remembered.descriptions and "description" not in value.attributes:
        value = value.with_attributes({"description": dict(remembered.descriptions)})
    fields: dict[str, Any] = {
        "edges": value.edges(),
        "labels": np.array(list(map(str, value.labels))),
        "n_edges": value.n_edges,
        "is_directed": value.is_directed,
        "lambda": float(value.lam),
        "residual": float(value.residual),
        "converged": value.converged,
    }
    fields |= {name: getattr(value, name) for name in ("effective_n", "intercepts") if hasattr(value, name)}
    fields |= value.facts() | value.tables()
    parts = {str(name): part for name, part in value.parts.items()}
    fields |= {"groups": parts} if isinstance(value, hg.JointEstimate) else parts
    rows = {"origin": to_bytes(origin), "row_names": remembered.names_of_rows()} if origin else {}
    title = f"A graph with {_describe(value)}"
    return _result("graph", value, remembered, title=title, table="edges", fields=fields, **rows)


@for_r.register
def _path(value: hg.GraphPath, remembered: Remembered) -> Any:
    fields = {"summary": value.summary(), "lambdas": value.lambdas, "method": value.method}
    fields |= {"n_samples": value.n_samples, "n_dropped": value.n_dropped}
    title = f"A path of {len(value)} {value.method} fits to {len(value.labels):,} variables"
    return _result(
        "path", value, remembered, title=title, table="summary", fields=fields, row_names=remembered.names_of_rows()
    )


@for_r.register
def _selection(value: hg.Selection, remembered: Remembered) -> Any:
    index = None if value.index is None else value.index + 1
    fields = {"best": value.best, "criterion": value.criterion, "lambdas": value.path.lambdas}
    fields |= {"index": index, "scores": value.scores}
    title = f"The graph chosen by {value.criterion}, with {_describe(value.best)}"
    return _result(
        "selection", value, remembered, title=title, table="best", fields=fields, row_names=remembered.names_of_rows()
    )


@for_r.register
def _bootstrap(value: hg.Bootstrap, remembered: Remembered) -> Any:
    fields = {"edges": value.edges(), "estimate": value.estimate, "parts": value.parts}
    fields |= {"n_resamples": value.n_resamples, "n_failed": value.n_failed, "level": value.level}
    title = f"A bootstrap of {value.n_resamples:,} resamples, with {value.level:.0%} intervals"
    return _result("bootstrap", value, remembered, title=title, table="edges", fields=fields)


@for_r.register
def _case_dropping(value: hg.CaseDropping, remembered: Remembered) -> Any:
    fields = {"coefficients": value.coefficients, "correlations": value.correlations, "threshold": value.threshold}
    title = f"Stability coefficients, from {len(value.correlations):,} subsamples"
    return _result("case_dropping", value, remembered, title=title, table="correlations", fields=fields)


@for_r.register
def _comparison(value: hg.NetworkComparison, remembered: Remembered) -> Any:
    names = "structure", "p_structure", "strength", "p_strength", "n_permutations", "estimates", "permutations"
    fields = {name: getattr(value, name) for name in names}
    fields |= {"edges": value.edges(), "sizes": pd.Series(value.sizes), "strengths": pd.Series(value.strengths)}
    title = (
        f"A comparison of the groups {', '.join(map(str, value.sizes))}, in {value.n_permutations:,} permutations\n"
        f"Largest difference of an edge: {value.structure:.3f} (p = {value.p_structure:.3g})\n"
        f"Difference in global strength: {value.strength:.3f} (p = {value.p_strength:.3g})"
    )
    return _result("comparison", value, remembered, title=title, table="edges", fields=fields)


@for_r.register
def _study(value: hg.Study, remembered: Remembered) -> Any:
    fields = {name: getattr(value, name) for name in ("best", "bootstrap", "case_dropping", "comparison", "tables")}
    fields |= {"methods": value.methods(), "seed": float(value.seed), "warnings": np.array(value.warnings, object)}
    title = f"A study of {_describe(value.best)}\nTables: {', '.join(value.tables)}"
    return _result("study", value, remembered, title=title, table="best", fields=fields)


@for_r.register
def _filtered(value: hg.Filtered, remembered: Remembered) -> Any:
    """R drops the columns itself, so that its table keeps its class."""
    return {"removed": for_r(value.removed, remembered), "title": repr(value)}
