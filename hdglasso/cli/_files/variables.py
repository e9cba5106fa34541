"""Turns a table from any format into samples by variables, all of them numbers."""

import shlex
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hdglasso._core import name_columns
from hdglasso.cli._files.cells import is_grouped, is_number, to_numbers
from hdglasso.cli._files.labels import excluded_names, kept_variables, named_variables, split_off_row_names
from hdglasso.cli._files.options import ReadOptions
from hdglasso.cli._files.table import Side, Table


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{j}" for j in range(1, count + 1)]


def _keep(table: Table, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Moves the numbers within their own memory, since a copy would double the peak."""
    step = max(1, 2**17 // len(columns))
    kept = table.values.reshape(-1)[: len(rows) * len(columns)].reshape(len(rows), -1)
    for start in range(0, len(rows), step):
        kept[start : start + step] = table.values[np.ix_(rows[start : start + step], columns)]
    text = table.text[table.text["column"].isin(columns)]
    text = text[text["row"].isin(rows)]
    return kept, text.assign(row=rows.searchsorted(text["row"]), column=columns.searchsorted(text["column"]))


def _blank_codes(values: np.ndarray, text: pd.DataFrame, names: list[str], codes: Sequence[str], notes: list[str]
                 ) -> pd.DataFrame:  # fmt: skip
    """Each code is VALUE, or NAME=VALUE for one variable. Returns the text that is left."""
    for code in codes:
        name, _, value = code.rpartition("=")
        within, value = (np.array(names) == name, value) if name in names else (np.full(len(names), True), code)
        found = values == to_numbers(np.array([value.replace(",", ".")], dtype=object))[0]
        found &= within
        values[found] = np.nan
        words = (text["cell"] == value) & within[text["column"]]
        columns = np.union1d(np.flatnonzero(found.any(axis=0)), text["column"][words])
        notes.append(f"read {value} as missing in {name_columns(columns, list(names)) if len(columns) else 'no cell'}")
        text = text[~words]
    return text


def _code_levels(values: np.ndarray, text: pd.DataFrame) -> pd.DataFrame:
    """A variable with two levels of text becomes 0 and 1. Returns the text that is left."""
    coded = []
    for j, cells in text.groupby("column"):
        if cells["cell"].nunique() <= 2 and np.isnan(values[:, j]).all():
            values[cells["row"], j] = pd.factorize(cells["cell"], sort=True)[0]
            coded.append(j)
    return text[~text["column"].isin(coded)]


def _complaint(text: pd.DataFrame, shape: tuple[int, ...], samples: Side, variables: Side) -> str:
    """Text may fill a sample, fill a variable, or lie in a few cells; each has its own remedy."""
    unusual = text.drop_duplicates(["column", "cell"], keep=False)["row"].value_counts()
    if 0 < len(rows := sorted(unusual.index[unusual > shape[1] / 2])) < shape[0] / 2:
        cell = text["cell"][text["row"] == rows[0]].iloc[0]
        return f"{samples.describe(rows[0])} holds text such as {cell[:40]!r}; pass {samples.option_to_drop(rows)}"
    (i, j, cell), columns = text.iloc[0], sorted(set(text["column"]))
    options = [variables.option_to_drop(columns[:50])] if len(columns) < shape[1] - 1 else []
    if grouped := is_grouped(cell):
        options.insert(0, f"--thousands {shlex.quote(grouped[1].strip() or 'space')}")
    elif text["cell"].nunique() <= 3 and len(text) < shape[0] * len(columns) / 2 and not is_number(cell):
        options.append(f"--na-values {shlex.join(text['cell'].unique())}")
    if text["row"].nunique() <= min(3, shape[0] / 2):
        options.append(samples.option_to_drop(text["row"].unique()))
    return (
        f"{variables.describe(j)} holds {cell[:40]!r} in {samples.describe(i)}, which is not a number"
        f"{' with the decimal mark of the rest' * bool(is_number(cell))}; {', or pass '.join(['correct it', *options])}"
    )


def arrange(table: Table, options: ReadOptions, notes: list[str]) -> tuple[np.ndarray, Side, Side]:
    """The numbers, the samples and the variables. The table is used up."""
    n, width = table.values.shape
    if not n * width:
        raise ValueError("it holds no data")
    start, row_names = split_off_row_names(table, options, notes)
    header = table.header[start:] if table.header else _numbered("S" if options.transpose else "V", width - start)
    names = (row_names or _numbered("V", n)) if options.transpose else header
    unwanted = excluded_names(options.exclude, {*names, *header})
    chosen = named_variables(options.variables, names, "--variables") if options.variables else names
    kept = kept_variables(names, unwanted | set(options.factors) | (set(names) - set(chosen)))
    if unwanted:
        notes.append(f"left out {', '.join(map(repr, sorted(unwanted)))}")
    rows, columns = np.arange(n), np.array(kept)
    if options.transpose:  # a variable's name wins over a sample's
        unwanted -= set(names)
        rows, columns = columns, np.flatnonzero([name not in unwanted for name in header])
        row_names = [names[j] for j in kept]
    if not len(columns):
        raise ValueError("no sample is left")
    values, text = _keep(table, rows, columns + start)
    samples, variables = Side(row_names, table.lines[rows]), Side([header[j] for j in columns])
    if options.transpose:
        samples, variables = variables, samples
        values, text = values.T, text.assign(row=text["column"], column=text["row"])
    text = _blank_codes(values, text, [names[j] for j in kept], options.na_values, notes)
    if len(text := _code_levels(values, text) if options.allow_levels else text):
        raise ValueError(_complaint(text, values.shape, samples, variables))
    return values, samples, variables
