"""Turns the arguments of a study in R into those of Python.

R tags each value with its ``.kind``; see R/values.R.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hdglasso._data.containers import LabelledMatrix

from .columns import Column, listed

KIND = ".kind"
COLOURS = "colours"  # a figure's `groups`, which are of variables and not of rows
# The arguments, by what they hold.
TABLES = ("data", "cov", "rows", "covariates", "attributes")
BY_PAIR = ("weights", "zeros")
LABELS_OF_ROWS = ("groups", "subjects", "covariates", "days", "compare", "paired")
BY_ROW = (*LABELS_OF_ROWS, "times", "sample_weight")
BY_NAME = (
    "kinds",
    "communities",
    "blocks",
    "group_weights",
    "rings",
    "sizes",
    "names",
    "wording",
    "node_groups",
    COLOURS,
)


class NamedList(dict):
    """A list of R with names, as opposed to a named vector."""


def by_name(argument: str, names: list[str], values: list[Any]) -> dict[str, Any]:
    if "" in names or len(set(names)) < len(names):
        raise ValueError(f"{argument} must have a different name for each entry, but has {names!r}")
    return dict(zip(names, values))


class Reader:
    """Reads the arguments of one call of the `function`. It notes the data's `descriptions` and `row_names` on the way.

    For new rows, `with_text_levels` names the variables that were fitted by their labels.
    """

    def __init__(self, function: str, arguments: Mapping[str, Any], with_text_levels: set[str]) -> None:
        self._function = function
        self._arguments = arguments
        self._with_text_levels = with_text_levels
        self.descriptions: dict[str, str] = {}
        self.row_names: list[str] = []

    def _texts_of(self, name: str) -> list[Any]:
        value: Any = self._arguments.get(name)
        is_text = isinstance(value, dict) and value.get("type") == "text"
        return listed(value["levels"]) if is_text else []

    def _kinds(self, variables: list[str]) -> Mapping[str, str]:
        kinds = self._read("kinds", self._arguments.get("kinds"))
        if isinstance(kinds, str):
            return dict.fromkeys(variables, kinds)
        if isinstance(kinds, list):
            return dict(zip(variables, kinds))
        return kinds if isinstance(kinds, dict) else {}

    def _variable(self, name: str, column: Column, kind: str | None) -> Any:
        if name in self._with_text_levels:
            return column.as_levels()
        if self._function in ("ising_path", "mixed_path") and kind in (None, "categorical"):
            return column.as_answers(may_be_nominal=self._function == "mixed_path")
        return column.as_values()

    def _rows(self, argument: str, tagged: Mapping[str, Any], count: int) -> pd.Index:
        names = listed(tagged["rows"])
        if argument == "data" and tagged is self._arguments["data"]:
            self.row_names = names
        return pd.Index(names or range(1, count + 1))

    def _frame(self, argument: str, tagged: Mapping[str, Any]) -> pd.DataFrame:
        names = listed(tagged["names"])
        labels_of_rows = {text for name in LABELS_OF_ROWS for text in self._texts_of(name)}
        kinds = self._kinds([name for name in names if name not in labels_of_rows])
        columns = {}
        for j, (name, column) in enumerate(zip(names, map(Column.of, tagged["columns"]))):
            column.reject_undeclared_gaps(f"column {name!r}")
            if name in labels_of_rows:
                columns[j] = column.as_groups()
            elif argument in ("covariates", "attributes"):
                columns[j] = column.as_levels()
            else:
                columns[j] = self._variable(name, column, kinds.get(name))
            if argument == "data" and column.description:
                self.descriptions[name] = column.description
        frame = pd.DataFrame(columns).set_axis(names, axis=1)
        return frame.set_axis(self._rows(argument, tagged, len(frame)))

    def _matrix(self, argument: str, tagged: Mapping[str, Any]) -> Any:
        values = tagged["values"]
        if isinstance(values, dict):
            slots = (np.atleast_1d(values[name]) for name in "xip")
            values = sparse.csc_array(tuple(slots), tuple(values["shape"]), float)
        n, p = values.shape
        names = listed(tagged["names"])
        if argument in BY_PAIR and names and n == p > 2:
            return LabelledMatrix(values, names) if sparse.issparse(values) else _square_frame(values, tagged)
        if argument not in TABLES:
            return values
        names = names or [f"V{j + 1}" for j in range(p)]
        rows = pd.Index(names) if argument == "cov" and n == p else self._rows(argument, tagged, n)
        return LabelledMatrix(values, names, rows) if sparse.issparse(values) else pd.DataFrame(values, rows, names)

    def _vector(self, argument: str, column: Column) -> Any:
        column.reject_undeclared_gaps(argument)
        values = column.as_groups() if argument in (*LABELS_OF_ROWS, COLOURS) else column.as_values()
        is_by_group = argument == "n_samples" and len(values) > 1
        if column.names and (argument in BY_NAME or is_by_group):
            return by_name(argument, column.names, values.tolist())
        if len(values) == 1:
            (only,) = values.tolist()
            return int(only) if isinstance(only, float) and only.is_integer() else only  # R writes a seed as 1, not 1L
        may_name_columns = argument == "covariates" and column.type == "text"
        if argument in BY_ROW and not may_name_columns and (column.names or column.description):
            return pd.Series(values, column.names or range(1, len(values) + 1), name=column.description)
        return values.tolist() if column.type == "text" else values

    def _list(self, argument: str, tagged: Mapping[str, Any]) -> Any:
        items = [self._read(argument, item) for item in tagged["items"]]
        names = listed(tagged["names"])
        if argument == "statistics":  # where only some need a name
            return list(zip(names or [""] * len(items), items))
        numbers_its_groups = argument in ("data", "cov") and self._arguments.get("groups") is None
        if not names and (numbers_its_groups or argument in ("node_groups", COLOURS)):
            names = [str(k + 1) for k in range(len(items))]
        return NamedList(by_name(argument, names, items)) if names else items

    def _read(self, argument: str, tagged: Any) -> Any:
        match tagged and tagged[KIND]:
            case "vector":
                return self._vector(argument, Column.of(tagged))
            case "frame":
                return self._frame(argument, tagged)
            case "matrix":
                return self._matrix(argument, tagged)
            case "list":
                return self._list(argument, tagged)
        return tagged  # None, or a result or a function, which the caller opens

    def arguments(self) -> dict[str, Any]:
        return {name: self._read(name, value) for name, value in self._arguments.items()}


def _square_frame(values: np.ndarray, tagged: Mapping[str, Any]) -> pd.DataFrame:
    names = listed(tagged["names"])
    return pd.DataFrame(values, listed(tagged["rows"]) or names, names)
