"""The one form that every format is brought into, and how a message names its rows and columns."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hdglasso._core import numbered_categories
from hdglasso.cli._files.cells import to_numbers


@dataclass(frozen=True)
class Codebook:
    """What a file says of its columns, by name."""

    ordinal: set[str] = field(default_factory=set)
    descriptions: dict[str, str] = field(default_factory=dict)
    value_labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    nominal: set[str] = field(default_factory=set)


@dataclass
class Table:
    """The cells below the header, as they lie in the file."""

    values: np.ndarray  # NaN where a cell is missing or is text
    text: pd.DataFrame  # row, column and cell: apart, so that a few words do not make objects of all the numbers
    lines: np.ndarray
    header: list[str] | None
    first_column: list[str]  # as written, since a name such as 007 is no number
    first_is_quoted: bool = False
    row_names: list[str] | None = None
    codebook: Codebook = field(default_factory=Codebook)


def text_cells(rows: np.ndarray, columns: np.ndarray | int, cells: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"row": rows, "column": columns, "cell": pd.Series(cells, dtype=object)})


def table_of_frame(frame: pd.DataFrame, drop_lines: Sequence[int]) -> Table:
    """For formats that know their own names and types. A RangeIndex stands for no names."""
    header, names = (None if isinstance(side, pd.RangeIndex) else list(map(str, side)) for side in frame.axes[::-1])
    rows = np.setdiff1d(np.arange(len(frame)), np.array(drop_lines) - 1)
    values, text = np.empty((len(rows), frame.shape[1])), [text_cells(rows[:0], 0, rows[:0])]
    codebook = Codebook()
    for j, (name, column) in enumerate(frame.items()):
        if getattr(column.dtype, "ordered", False):
            levels = column.cat.categories
            numbers, textual = to_numbers(levels.astype(str).to_numpy(object))  # R's levels are text, even "1" to "5"
            if not textual.any() and (np.diff(numbers) > 0).all():
                column = column.cat.rename_categories(numbers)
            else:
                codebook.value_labels[str(name)] = dict(enumerate(map(str, levels), 1))
            values[:, j] = numbered_categories(column)[rows]
            codebook.ordinal.add(str(name))
        elif column.dtype.kind in "biuf":
            values[:, j] = column.to_numpy(float, na_value=np.nan)[rows]
        else:
            cells = column.astype("string").to_numpy(object, na_value="")[rows]
            values[:, j], textual = to_numbers(cells)
            text.append(text_cells(np.flatnonzero(textual), j, cells[textual]))
    first = [str(cell).removesuffix(".0") for cell in frame.iloc[rows, :1].to_numpy().ravel()]
    return Table(values, pd.concat(text), rows + 1, header, first, False, names and [names[i] for i in rows], codebook)


@dataclass
class Side:
    """The samples or the variables: the file's lines if their numbers are given, or else its columns."""

    names: list[str] | None
    lines: np.ndarray | None = None

    def describe(self, position: int) -> str:
        name = self.names[position] if self.names else ""
        return f"column {name!r}" if self.lines is None else f"line {self.lines[position]}" + (name and f" ({name!r})")

    def option_to_drop(self, positions: Iterable[int]) -> str:
        if self.lines is not None:
            return "--drop-lines " + " ".join(str(self.lines[i]) for i in positions)
        assert self.names is not None
        return "--exclude " + shlex.join(self.names[j] for j in positions)
