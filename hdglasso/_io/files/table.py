"""The one form that every format is brought into, and how a message names its rows and columns."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hdglasso._data.cleaning import as_float, with_quiet_gaps
from hdglasso._data.tables import numbered_categories, numbers_of_levels
from hdglasso._io.files.cells import to_numbers
from hdglasso._io.files.options import ReadOptions

NEGATIVE_NUMBER = re.compile(r"-\d*\.?\d+")  # which argparse takes for a value, and not for an option


@dataclass
class Codebook:
    """What a file says of its columns, by name."""

    ordinal: set[str] = field(default_factory=set)  # whose codes rise with their levels
    nominal: set[str] = field(default_factory=set)  # whose codes have no order
    factors: dict[str, dict[float, str]] = field(default_factory=dict)  # the ordered levels that we numbered ourselves
    arranged: dict[str, list[str]] = field(default_factory=dict)  # levels that are neither ordered nor sorted
    order_lost: set[str] = field(default_factory=set)  # ordered, by a format that does not keep how
    descriptions: dict[str, str] = field(default_factory=dict)
    value_labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    weight: str | None = None  # the column that weights the rows


@dataclass
class Table:
    """The cells below the header, as they lie in the file."""

    values: np.ndarray  # NaN where a cell is missing or is text
    text: pd.DataFrame  # row, column and cell: apart, so that a few words do not make objects of all the numbers
    lines: np.ndarray  # the number of each row in the file, from 1
    header: list[str] | None
    first_column: list[str]  # as written, since a name such as 007 is no number
    first_is_quoted: bool = False
    row_names: list[str] | None = None
    codebook: Codebook = field(default_factory=Codebook)
    written: dict[int, np.ndarray] = field(default_factory=dict)  # the columns of labels, with "" for a gap
    skipped_lines: list[int] = field(default_factory=list)  # the rows of empty cells, and those that were dropped

    def words_in(self, j: int) -> pd.Series:
        """The cells of column j that are text."""
        return self.text["cell"][self.text["column"] == j]


def text_cells(rows: np.ndarray, columns: np.ndarray | int, cells: np.ndarray) -> pd.DataFrame:
    """Cells of text and their places, in the form of `Table.text`."""
    return pd.DataFrame({"row": rows, "column": columns, "cell": pd.Series(cells, dtype=object)})


def as_written(column: pd.Series) -> np.ndarray:
    """Each value as text, with every digit of a long integer, and "" for a gap."""

    def spelled(value: Any) -> str:
        if isinstance(value, float | np.floating):
            return np.format_float_positional(value, trim="-")
        return str(value).strip()

    codes, distinct = pd.factorize(column)
    return np.array([*map(spelled, distinct), ""], dtype=object)[codes]  # a gap has the code -1


def arranged_levels(column: pd.Series) -> list[str] | None:
    """The levels of a categorical, if it is ordered or if somebody put them in another order than the alphabet's."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return None
    levels = as_written(column.cat.categories.to_series()).tolist()
    is_sorted = levels in (sorted(levels), sorted(levels, key=str.casefold))
    return levels if column.cat.ordered or not is_sorted else None


def _names_of(axis: pd.Index) -> list[str] | None:
    """The labels as text, or None for a RangeIndex, which stands for no names."""
    return None if isinstance(axis, pd.RangeIndex) else list(map(str, axis))


def _describe_factor(name: str, levels: pd.Index, codebook: Codebook) -> None:
    numbers = numbers_of_levels(levels).tolist()
    codebook.factors[name] = dict(zip(numbers, as_written(levels.to_series())))
    codebook.value_labels[name] = codebook.factors[name]


def table_of_frame(frame: pd.DataFrame, options: ReadOptions, codebook: Codebook | None = None) -> Table:
    """The `Table` of a DataFrame, for formats that know their own names and types. It adds to the `codebook`."""
    codebook = codebook or Codebook()
    rows = np.setdiff1d(np.arange(len(frame)), np.array(options.drop_lines) - 1)
    frame_rows = frame.iloc[rows] if options.drop_lines else frame
    values = np.empty(frame_rows.shape)
    text = [text_cells(rows[:0], 0, rows[:0])]
    written = {}
    for j, (label, column) in enumerate(frame_rows.items()):
        name = str(label)
        if options.is_label(name):
            written[j] = as_written(column)
        if getattr(column.dtype, "ordered", False):
            _describe_factor(name, column.cat.categories, codebook)
            values[:, j] = numbered_categories(column)
        elif column.dtype.kind in "biuf":
            is_nullable = hasattr(column.dtype, "na_value")
            numbers = column.to_numpy(float, na_value=np.nan) if is_nullable else as_float(column.to_numpy())
            values[:, j] = with_quiet_gaps(numbers)
        else:
            if isinstance(column.dtype, pd.CategoricalDtype):
                codebook.nominal.add(name)
                if (levels := arranged_levels(column)) is not None:
                    codebook.arranged[name] = levels
            cells = as_written(column)
            values[:, j], textual = to_numbers(cells, words=options.level_words)
            text.append(text_cells(np.flatnonzero(textual), j, cells[textual]))
    first = as_written(frame_rows.iloc[:, 0]).tolist() if frame.shape[1] else []
    row_names = _names_of(frame.index)
    if row_names:
        row_names = [row_names[i] for i in rows]
    return Table(
        values=values,
        text=pd.concat(text),
        lines=rows + 1,
        header=_names_of(frame.columns),
        first_column=first,
        row_names=row_names,
        codebook=codebook,
        written=written,
    )


def spelled_option(option: str, values: Iterable[Any]) -> str:
    """An option with its values, as a shell takes it. One that begins with a dash needs the form with "="."""
    words = list(map(str, values))
    dashed = [word for word in words if word.startswith("-") and not NEGATIVE_NUMBER.fullmatch(word)]
    plain = [word for word in words if word not in dashed]
    parts = [f"{option} {shlex.join(plain)}"] if plain else []
    return " ".join(parts + [f"{option}={shlex.quote(word)}" for word in dashed])


@dataclass
class Side:
    """The samples or the variables: the file's lines if their numbers are given, or else its columns."""

    names: list[str] | None
    lines: np.ndarray | None = None

    def describe(self, position: int) -> str:
        """How a message names the sample or the variable at this position."""
        name = self.names[position] if self.names else ""
        if self.lines is None:
            return f"column {name!r}"
        if name:
            return f"line {self.lines[position]} ({name!r})"
        return f"line {self.lines[position]}"

    def option_to_drop(self, positions: Iterable[int]) -> str:
        """The option, with its values, that leaves out those at these positions."""
        if self.lines is not None:
            return spelled_option("--drop-lines", self.lines[list(positions)])
        assert self.names is not None
        return spelled_option("--exclude", (self.names[j] for j in positions))
