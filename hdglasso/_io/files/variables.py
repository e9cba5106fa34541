"""Turns a table from any format into samples by variables, all of them numbers.

1. Split off the columns that name the rows.
2. Keep the samples and the variables that the options leave, and transpose them if the variables are in rows.
3. Make missing-value codes NaN, and levels numbers.
4. Refuse any text that is left, with the remedy that suits where it lies.
"""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hdglasso._data.cleaning import restore_whole_numbers
from hdglasso._data.level_order import reject_contradicted_orders
from hdglasso._data.tables import name_columns
from hdglasso._io.files.cells import is_grouped, is_number, to_numbers
from hdglasso._io.files.labels import (
    chosen_variables,
    excluded_names,
    kept_samples,
    named_variables,
    numbered,
    split_off_row_names,
)
from hdglasso._io.files.levels import LevelCoder, Levels, spelled_levels
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.table import Codebook, Side, Table, spelled_option

MOST_TEXT_LEVELS = 12  # a column with more different words holds no answers on a scale
MOST_CODES = 3  # so few different words may be codes for a missing value, and --na-values is suggested
MOST_BAD_ROWS = 3  # with text in so few rows, dropping them is suggested
LONGEST_QUOTE = 40  # characters of a cell that a message shows
ENTRIES_AT_A_TIME = 2**17  # more make fewer calls, and larger temporary copies


class Arranged(NamedTuple):
    """A table as samples by variables."""

    values: np.ndarray
    samples: Side
    variables: Side
    sample_names: list[str]  # their numbers from 1, if the file has no names
    rows: np.ndarray  # the positions of these samples in the file
    n_rows: int  # of all the samples there
    levels: Levels


def _keep(table: Table, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """The values and the text in these rows and columns, which must be in rising order.

    The numbers are moved within the table's own memory, since a copy would double the peak.
    """
    step = max(1, ENTRIES_AT_A_TIME // len(columns))
    kept = table.values.reshape(-1)[: len(rows) * len(columns)].reshape(len(rows), -1)
    for start in range(0, len(rows), step):
        kept[start : start + step] = table.values[np.ix_(rows[start : start + step], columns)]
    text = table.text[table.text["column"].isin(columns)]
    text = text[text["row"].isin(rows)]
    return kept, text.assign(row=rows.searchsorted(text["row"]), column=columns.searchsorted(text["column"]))


def _blank_codes(
    values: np.ndarray, text: pd.DataFrame, names: list[str], codes: Sequence[str], notes: list[str]
) -> pd.DataFrame:
    """Make these codes missing, and return the text that is left. Each is VALUE, or NAME=VALUE for one variable."""
    for code in codes:
        name, _, value = code.rpartition("=")
        if name in names:
            within = np.array(names) == name
        else:
            within = np.full(len(names), True)
            value = code
        number, _ = to_numbers(np.array([value.replace(",", ".")], dtype=object))
        found = values == number
        found &= within
        values[found] = np.nan
        words = (text["cell"] == value) & within[text["column"]]
        columns = np.union1d(np.flatnonzero(found.any(axis=0)), text["column"][words])
        where = name_columns(columns, list(names)) if len(columns) else "no cell"
        notes.append(f"read {value} as missing in {where}")
        text = text[~words]
    return text


def _rows_of_text(text: pd.DataFrame, n_variables: int) -> list[int]:
    """The rows, such as one of units, in which most cells are words that their columns have nowhere else."""
    unusual = text.drop_duplicates(["column", "cell"], keep=False)["row"].value_counts()
    return sorted(unusual.index[unusual > n_variables / 2])


def _options_for_text(
    text: pd.DataFrame, shape: tuple[int, ...], samples: Side, variables: Side, missing: str
) -> list[str]:
    """Each option that would get rid of the text."""
    n, p = shape
    cell = text["cell"].iloc[0]
    columns = sorted(set(text["column"]))
    options = []
    grouped = is_grouped(cell)
    if grouped:
        separator = grouped[1].strip() or "space"
        options.append(f"--thousands {shlex.quote(separator)}")
    if p - len(columns) >= 2:  # enough would be left for a graph
        options.append(variables.option_to_drop(columns))
    may_be_codes = text["cell"].nunique() <= MOST_CODES and len(text) < n * len(columns) / 2
    if may_be_codes and not grouped and not is_number(cell):
        codes = list(text["cell"].unique())
        if "--" in codes:  # which argparse would take for the end of the options
            names = variables.names or []
            codes = [f"{names[j]}={code}" for j in columns for code in codes]
        options.append(f"{spelled_option('--na-values', codes)} --missing {missing}")
    if text["row"].nunique() <= min(MOST_BAD_ROWS, n / 2):
        options.append(samples.option_to_drop(text["row"].unique()))
    return options


def _complaint(
    text: pd.DataFrame, shape: tuple[int, ...], samples: Side, variables: Side, options: ReadOptions, codebook: Codebook
) -> str:
    """The message for text among the numbers. It may fill a sample, fill a variable, or lie in a few cells."""
    n, p = shape
    rows = _rows_of_text(text, p)
    if 0 < len(rows) < n / 2:
        cell = text["cell"][text["row"] == rows[0]].iloc[0]
        finding = f"{samples.describe(rows[0])} holds text such as {cell[:LONGEST_QUOTE]!r}"
        return f"{finding}; pass {samples.option_to_drop(rows)}"

    i, j, cell = text.iloc[0]
    finding = f"{variables.describe(j)} holds {cell[:LONGEST_QUOTE]!r} in {samples.describe(i)}, which is not a number"
    if is_number(cell):
        finding += " with the decimal mark of the rest"
    ways_on = _options_for_text(text, shape, samples, variables, options.remedy_for_gaps)
    remedies = ", or pass ".join(["correct it", *ways_on])
    names = variables.names or []
    if options.mixed:
        return f"{finding}; {remedies}. If it is a level, pass {spelled_option('--nominal', [names[j]])}"

    words = text["cell"][text["column"] == j]
    levels = sorted(set(words))
    has_few_levels = 2 <= len(levels) <= min(MOST_TEXT_LEVELS, n / 2)
    if has_few_levels and len(words) > n / 2 and not is_grouped(cell):
        levels = codebook.arranged.get(names[j], levels)
        remedies += f". If its levels have an order, then with the lowest first, pass {spelled_levels(None, levels)}"
        remedies += ". If they have none, pass --method mixed"
    return f"{finding}; {remedies}"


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
    text = _blank_codes(values, text, names, codes, notes)
    coder = LevelCoder(values, text, names, codebook)
    declared = set(named_variables(options.ordinal, names, "--ordinal"))
    coder.code_listed(options)
    listed = set(coder.levels)
    if not options.mixed:
        coder.drop_gap_words()
    coder.reject_lost_orders(declared)
    codebook.nominal -= declared | listed
    if options.binary:
        coder.code_two_levels()
    if options.mixed:
        nominal = set(named_variables(options.nominal, names, "--nominal"))
        if both := sorted(nominal & declared):
            raise ValueError(f"--nominal and --ordinal both name {both[0]!r}")
        coder.code_unordered(nominal)
        coder.drop_gap_words()
    if len(coder.text):
        raise ValueError(_complaint(coder.text, values.shape, samples, variables, options, codebook))
    levels = coder.ordered_variables(declared)
    # An order from the file or from --levels may be only that of the alphabet. --ordinal vouches for it.
    unvouched = (codebook.factors.keys() | listed) - declared - codebook.nominal
    unsure = {j: list(levels[name].values()) for j, name in enumerate(names) if name in unvouched}
    reject_contradicted_orders(values, unsure, list(names))
    return levels


def arrange(table: Table, options: ReadOptions, notes: list[str]) -> Arranged:
    """The samples by variables that the options choose from a table. Its values are overwritten on the way."""
    n, width = table.values.shape
    if not n * width:
        raise ValueError("it holds no data")
    start, row_names = split_off_row_names(table, options, notes)
    prefix = "S" if options.transpose else "V"
    header = table.header[start:] if table.header else numbered(prefix, width - start)
    if options.transpose:
        names = row_names or numbered("V", n)
        sample_names = header
    else:
        names = header
        sample_names = row_names or numbered("", n)

    no_variables = set(options.factors)
    if (weight := table.codebook.weight) is not None:
        no_variables.add(weight)
        if weight not in options.factors:
            notes.append(f"left out {weight!r}, its weight variable")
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
        values = values.T
        text = text.assign(row=text["column"], column=text["row"])
        samples = Side(names=[sample_names[i] for i in rows])
        variables = Side(names=[names[j] for j in kept], lines=table.lines[kept])
    else:
        values, text = _keep(table, rows, kept + start)
        if row_names:
            row_names = [row_names[i] for i in rows]
        samples = Side(names=row_names, lines=table.lines[rows])
        variables = Side(names=[names[j] for j in kept])
    levels = _as_numbers(values, text, samples, variables, table.codebook, options, notes)
    return Arranged(
        values=values,
        samples=samples,
        variables=variables,
        sample_names=[sample_names[i] for i in rows],
        rows=rows,
        n_rows=n_rows,
        levels=levels,
    )
