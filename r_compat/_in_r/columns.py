"""A vector of R, with its levels and haven's labels, as values for Python."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hdglasso._data.yes_and_no import no_then_yes
from hdglasso._io.files.statistical import NO_ANSWER


def listed(values: Any) -> list[Any]:
    """The wire makes a scalar of a vector of length one, and None of NULL."""
    return [] if values is None else np.atleast_1d(np.array(values, object)).tolist()


@dataclass(frozen=True)
class Column:
    """Text and factors come as their codes from 1, beside their `levels`."""

    type: str  # "numbers", "text", "factor", "ordered" or "time"
    values: np.ndarray
    levels: list[str]
    value_labels: dict[float, str]  # haven's
    names: list[str]  # of its entries, if they have any
    description: str | None

    @staticmethod
    def of(tagged: Mapping[str, Any]) -> "Column":
        return Column(
            type=tagged["type"],
            values=np.atleast_1d(tagged["values"]),
            levels=listed(tagged["levels"]),
            value_labels=dict(zip(listed(tagged["codes"]), listed(tagged["labels"]))),
            names=listed(tagged["names"]),
            description=tagged["description"],
        )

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
                value = repr(self.levels[int(code) - 1]) if self.levels else f"{code:g}"
                raise ValueError(
                    f"{name} has the value {value}, labelled {label!r}, which is not declared missing; make it NA, "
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
        """By their labels, if all the codes have one."""
        labels = self._observed_labels()
        if labels is None:
            return self.as_values()
        return pd.Categorical(self.values, list(labels)).rename_categories(list(labels.values()))

    def as_groups(self) -> Any:
        """With the names that R would print: 1 and TRUE, not 1.0 and True."""
        values = self.as_levels()
        if values.dtype.kind == "b" and len(values) > 1:
            return np.where(values, "TRUE", "FALSE")
        is_whole = values.dtype.kind == "f" and (np.abs(values) < 2**53).all() and not (values % 1).any()
        return values.astype(int) if is_whole else values

    def as_answers(self, may_be_nominal: bool) -> Any:
        """For a model of levels. Two codes keep their order unless their labels tell another, as 1 = Yes does."""
        labels = list((self._observed_labels() or {}).values())
        is_told = len(labels) == 2 and no_then_yes(labels) is not None
        return self.as_levels() if is_told or (len(labels) > 2 and may_be_nominal) else self.as_values()
