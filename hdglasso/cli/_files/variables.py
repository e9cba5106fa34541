"""Turns a table from any format into samples by variables, all of them numbers."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hdglasso._core import name_columns, reject_contradicted_orders, restore_whole_numbers
from hdglasso.cli._files.cells import is_grouped, is_number, to_numbers
from hdglasso.cli._files.labels import (
    chosen_variables,
    excluded_names,
    kept_samples,
    named_variables,
    numbered,
    split_off_row_names,
)
from hdglasso.cli._files.levels import LevelCoder, Levels, spelled_levels
from hdglasso.cli._files.options import ReadOptions
from hdglasso.cli._files.table import Codebook, Side, Table, spelled_option

MOST_TEXT_LEVELS = 12  # a column with more different words holds no answers on a scale


class Arranged(NamedTuple):
    values: np.ndarray
    samples: Side
    variables: Side
    sample_names: list[str]  # their numbers from 1, if the file has no names
    rows: np.ndarray  # the positions of these samples in the file
    n_rows: int  # of all the samples there
    levels: Levels


def _keep(table: Table, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Moves the numbers within their own memory, since a copy would double the peak."""
    step = max(1, 2**17 // len(columns))
    kept = table.values.reshape(-1)[: len(rows) * len(columns)].reshape(len(rows), -1)
    for start in range(0, len(rows), step):
        kept[start : start + step] = table.values[np.ix_(rows[start : start + step], columns)]
    text = table.text[table.text["column"].isin(columns)]
    text = text[text["row"].isin(rows)]
    return kept, text.assign(row=rows.searchsorted(text["row"]), column=columns.searchsorted(text["column"]))


def _blank_codes(
    values: np.ndarray, text: pd.DataFrame, names: list[str], codes: Sequence[str], notes: list[str]
) -> pd.DataFrame:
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


def _complaint(
    text: pd.DataFrame, shape: tuple[int, ...], samples: Side, variables: Side, missing: str, codebook: Codebook
) -> str:
    """Text may fill a sample, fill a variable, or lie in a few cells; each has its own remedy."""
    unusual = text.drop_duplicates(["column", "cell"], keep=False)["row"].value_counts()
    if 0 < len(rows := sorted(unusual.index[unusual > shape[1] / 2])) < shape[0] / 2:
        cell = text["cell"][text["row"] == rows[0]].iloc[0]
        return f"{samples.describe(rows[0])} holds text such as {cell[:40]!r}; pass {samples.option_to_drop(rows)}"
    (i, j, cell), columns = text.iloc[0], sorted(set(text["column"]))
    options = [variables.option_to_drop(columns)] if len(columns) < shape[1] - 1 else []
    if grouped := is_grouped(cell):
        options.insert(0, f"--thousands {shlex.quote(grouped[1].strip() or 'space')}")
    elif text["cell"].nunique() <= 3 and len(text) < shape[0] * len(columns) / 2 and not is_number(cell):
        codes = list(text["cell"].unique())
        if "--" in codes:  # which argparse would take for the end of the options
            codes = [f"{(variables.names or [])[k]}={code}" for k in columns for code in codes]
        options.append(f"{spelled_option('--na-values', codes)} --missing {missing}")
    if text["row"].nunique() <= min(3, shape[0] / 2):
        options.append(samples.option_to_drop(text["row"].unique()))
    remedies = ", or pass ".join(["correct it", *options])
    own = sorted(set(text["cell"][text["column"] == j]))
    if (
        2 <= len(own) <= min(MOST_TEXT_LEVELS, shape[0] / 2)
        and not grouped
        and (text["column"] == j).sum() > shape[0] / 2
    ):
        own = codebook.arranged.get((variables.names or [])[j], own)
        remedies += f". If its levels have an order, then with the lowest first, pass {spelled_levels(None, own)}"
    return (
        f"{variables.describe(j)} holds {cell[:40]!r} in {samples.describe(i)}, which is not a number"
        f"{' with the decimal mark of the rest' * bool(is_number(cell))}; {remedies}"
    )


def _as_numbers(
    values: np.ndarray,
    text: pd.DataFrame,
    samples: Side,
    variables: Side,
    codebook: Codebook,
    options: ReadOptions,
    notes: list[str],
) -> Levels:
    """Make missing codes NaN and levels numbers, in place. Any text that is left is an error."""
    names = variables.names or []
    restore_whole_numbers(values)
    codes = [code for code in options.na_values if code.partition("=")[0] not in options.factors]
    coder = LevelCoder(values, _blank_codes(values, text, names, codes, notes), names, codebook)
    declared = set(named_variables(options.ordinal, names, "--ordinal"))
    coder.code_listed(options)
    listed = set(coder.levels)
    coder.reject_lost_orders(declared)
    if options.binary:
        coder.code_two_levels()
    if len(coder.text):
        raise ValueError(_complaint(coder.text, values.shape, samples, variables, options.remedy_for_gaps, codebook))
    codebook.nominal -= declared | listed
    levels = coder.ordered_variables(declared)
    unsure = {
        j: list(levels[name].values())
        for j, name in enumerate(names)
        if name in (codebook.factors.keys() | listed) - declared
    }
    reject_contradicted_orders(values, unsure, list(names))
    return levels


def arrange(table: Table, options: ReadOptions, notes: list[str]) -> Arranged:
    """The table is used up."""
    n, width = table.values.shape
    if not n * width:
        raise ValueError("it holds no data")
    start, row_names = split_off_row_names(table, options, notes)
    header = table.header[start:] if table.header else numbered("S" if options.transpose else "V", width - start)
    if options.transpose:
        names, sample_names = row_names or numbered("V", n), header
    else:
        names, sample_names = header, row_names or numbered("", n)

    no_variables = set(options.factors)
    if (weight := table.codebook.weight) is not None:
        no_variables.add(weight)
        notes.append(f"left out {weight!r}, its weight variable; every row counts alike")
    kept = np.array(chosen_variables(names, options, no_variables, sample_names, header))
    rows = kept_samples(sample_names, options, notes)
    if unwanted := excluded_names(options.exclude, {*names, *header}):
        notes.append(f"left out {', '.join(map(repr, sorted(unwanted)))}")
    n_rows = len(sample_names)

    if options.transpose:
        no_samples = unwanted - set(names)  # a variable's name wins over that of a column
        rows = rows[[sample_names[i] not in no_samples for i in rows]]
        n_rows -= sum(name in no_samples for name in sample_names)
        if not len(rows):
            raise ValueError("no sample is left")
        values, text = _keep(table, kept, rows + start)
        values, text = values.T, text.assign(row=text["column"], column=text["row"])
        samples = Side([sample_names[i] for i in rows])
        variables = Side([names[j] for j in kept], table.lines[kept])
    else:
        values, text = _keep(table, rows, kept + start)
        samples = Side(row_names and [row_names[i] for i in rows], table.lines[rows])
        variables = Side([names[j] for j in kept])
    levels = _as_numbers(values, text, samples, variables, table.codebook, options, notes)
    return Arranged(values, samples, variables, [sample_names[i] for i in rows], rows, n_rows, levels)
