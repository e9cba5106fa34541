"""Turns the arguments of a study in R into those of Python.

R tags each value that plain vectors and lists cannot carry with a ``.kind``; see R/values.R.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hdglasso._data.containers import LabelledMatrix
from hdglasso._data.yes_and_no import no_then_yes
from hdglasso._io.files.statistical import NO_ANSWER

KIND = ".kind"
TABLES = ("data", "cov", "rows", "covariates", "attributes")  # the arguments whose columns have names
LABELS_OF_ROWS = ("groups", "subjects", "covariates", "days", "compare", "paired")
BY_NAME = ("kinds", "communities", "blocks", "group_weights", "n_samples", "rings", "sizes", "names", "wording")
COLOURS = "colours"  # a figure's `groups`, which are of variables and not of rows


def _listed(values: Any) -> list[Any] | None:
    """The wire makes a scalar of a vector of length one."""
    return None if values is None else np.atleast_1d(np.array(values, object)).tolist()


@dataclass(frozen=True)
class Column:
    """A vector of R. Text and factors come as their codes from 1, beside their `levels`."""

    type: str  # "numbers", "text", "factor", "ordered" or "time"
    values: np.ndarray
    levels: list[str]
    value_labels: dict[float, str]  # haven's
    names: list[str] | None
    description: str | None

    @staticmethod
    def of(tagged: Mapping[str, Any]) -> "Column":
        value_labels = dict(zip(_listed(tagged["codes"]) or (), _listed(tagged["labels"]) or ()))
        values = np.atleast_1d(tagged["values"])
        levels = _listed(tagged["levels"]) or []
        return Column(tagged["type"], values, levels, value_labels, _listed(tagged["names"]), tagged["description"])

    def _observed_labels(self) -> dict[float, str] | None:
        """The label of each value that occurs, if each has one of its own."""
        if not self.value_labels:
            return None
        observed = np.unique(self.values[~np.isnan(self.values)]).tolist()
        labels = {code: self.value_labels[code] for code in observed if code in self.value_labels}
        return labels if len(set(labels.values())) == len(observed) else None

    def reject_undeclared_gaps(self, name: str) -> None:
        for code, label in self.value_labels.items():
            if NO_ANSWER.search(label) and (self.values == code).any():
                raise ValueError(
                    f"{name} has the value {code:g}, labelled {label!r}, which is not declared missing; make it NA, "
                    "or if it is an answer, drop the labels with haven::zap_labels()"
                )

    def as_values(self) -> Any:
        if self.type == "numbers":
            return self.values
        if self.type == "time":
            return pd.to_datetime(self.values, unit="s").to_numpy()
        codes = np.nan_to_num(self.values).astype(int) - 1
        if self.type == "text":
            return np.array([*self.levels, None], object)[codes]
        return pd.Categorical.from_codes(codes, self.levels, ordered=self.type == "ordered")

    def as_levels(self) -> Any:
        """Codes that all have labels are no quantity where they name a row's group."""
        labels = self._observed_labels()
        if labels is None:
            return self.as_values()
        return pd.Categorical(self.values, list(labels)).rename_categories(list(labels.values()))

    def as_answers(self, may_be_nominal: bool) -> Any:
        """For a model of levels. Two codes keep their order unless their labels tell another, as 1 = Yes does."""
        labels = list((self._observed_labels() or {}).values())
        is_told = len(labels) == 2 and no_then_yes(labels) is not None
        return self.as_levels() if is_told or (len(labels) > 2 and may_be_nominal) else self.as_values()


class Reader:
    """Reads the arguments of one call. It gathers the `descriptions` of the variables on the way."""

    def __init__(self, arguments: Mapping[str, Any], *, has_levels: bool, has_nominal: bool) -> None:
        self._arguments = arguments
        self._has_levels = has_levels
        self._has_nominal = has_nominal
        self.descriptions: dict[str, str] = {}

    def _texts_of(self, name: str) -> list[Any]:
        value: Any = self._arguments.get(name)
        is_text = isinstance(value, dict) and value.get("type") == "text"
        return Column.of(value).levels if is_text else []

    def _numeric_kinds(self) -> Collection[str]:
        """The variables that the caller calls Gaussian or counts."""
        kinds = self._read("kinds", self._arguments.get("kinds"))
        is_by_name = isinstance(kinds, dict)
        return [name for name, kind in kinds.items() if kind != "categorical"] if is_by_name else []

    def _frame(self, argument: str, tagged: Mapping[str, Any]) -> pd.DataFrame:
        labels_of_rows = {text for name in LABELS_OF_ROWS for text in self._texts_of(name)}
        numeric = self._numeric_kinds()
        names = _listed(tagged["names"]) or []
        columns = {}
        for j, (name, column) in enumerate(zip(names, map(Column.of, tagged["columns"]))):
            column.reject_undeclared_gaps(f"column {name!r}")
            if argument in ("covariates", "attributes") or name in labels_of_rows:
                columns[j] = column.as_levels()
            elif self._has_levels:
                columns[j] = column.as_answers(self._has_nominal and name not in numeric)
            else:
                columns[j] = column.as_values()
            if argument == "data" and column.description:
                self.descriptions[name] = column.description
        frame = pd.DataFrame(columns).set_axis(names, axis=1)
        return frame.set_axis(_listed(tagged["rows"]) or range(1, len(frame) + 1))

    def _matrix(self, argument: str, tagged: Mapping[str, Any]) -> Any:
        values = tagged["values"]
        if isinstance(values, dict):
            slots = (np.atleast_1d(values[name]) for name in "xip")
            values = sparse.csc_array(tuple(slots), tuple(values["shape"]), float)
        if argument not in TABLES:
            return values
        names = _listed(tagged["names"]) or [f"V{j + 1}" for j in range(values.shape[1])]
        rows = names if argument == "cov" else _listed(tagged["rows"]) or range(1, values.shape[0] + 1)
        if sparse.issparse(values):
            return LabelledMatrix(values, names, pd.Index(rows))
        return pd.DataFrame(values, rows, names)

    def _vector(self, argument: str, column: Column) -> Any:
        column.reject_undeclared_gaps(argument)
        values = column.as_levels() if argument in (*LABELS_OF_ROWS, COLOURS) else column.as_values()
        if column.names is not None and argument in (*BY_NAME, COLOURS):
            return dict(zip(column.names, values.tolist()))
        if len(values) != 1:
            return values.tolist() if column.type == "text" else values
        (only,) = values.tolist()
        return int(only) if isinstance(only, float) and only.is_integer() else only  # R writes a seed as 1, not 1L

    def _read(self, argument: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._read(argument, item) for item in value]
        if not isinstance(value, dict):
            return value
        match value.get(KIND):
            case "vector":
                return self._vector(argument, Column.of(value))
            case "frame":
                return self._frame(argument, value)
            case "matrix":
                return self._matrix(argument, value)
            case None:
                return {name: self._read(argument, item) for name, item in value.items()}
        return value  # a result or a function, which the caller opens

    def arguments(self) -> dict[str, Any]:
        return {name: self._read(name, value) for name, value in self._arguments.items()}


def by_label(name: str, variables: Any, labels: list[Any]) -> Any:
    """R users may name variables by their positions from 1."""
    positions = np.asarray(variables)
    if positions.dtype.kind not in "if":
        return variables
    if (wrong := positions[~np.isin(positions, range(1, len(labels) + 1))]).size:
        raise ValueError(f"{name} holds {wrong[0]:g}, but the variables run from 1 to {len(labels)}")
    return np.array(labels, object)[np.atleast_1d(positions).astype(int) - 1].tolist()
