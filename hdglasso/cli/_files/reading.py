"""One door for every input file. It gives samples by variables, all numbers, or says in one line what is wrong."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hdglasso import LabelledMatrix
from hdglasso.cli._files.doubts import Doubt, find_doubts, nested_ranks
from hdglasso.cli._files.factors import Labels, factor_of, labels_in_series, labels_in_table
from hdglasso.cli._files.labels import chosen_variables, kept_samples, numbered
from hdglasso.cli._files.levels import Levels
from hdglasso.cli._files.loading import load_table, naming_file
from hdglasso.cli._files.metadata import labels_of_samples
from hdglasso.cli._files.omics import of_other_types, read_annotated, sparse_format
from hdglasso.cli._files.options import ReadOptions
from hdglasso.cli._files.qiime import CORNERS, LINEAGE_COLUMNS, taxonomy_table
from hdglasso.cli._files.table import Table
from hdglasso.cli._files.variables import arrange


@dataclass
class Reading:
    """What a file held. The samples have their names, or else their numbers from 1, as text."""

    data: Any  # a DataFrame, or for sparse formats a LabelledMatrix
    notes: list[str]  # of each decision that the file left to us
    n_rows: int  # before any was left out
    levels: Levels = field(default_factory=dict)
    labels: dict[str, Labels] = field(default_factory=dict)  # the columns that label the rows, as they are written
    factors: dict[str, pd.Categorical] = field(default_factory=dict)  # the same, once they have been checked
    attributes: pd.DataFrame = field(default_factory=pd.DataFrame)  # of the variables, by name
    removed: pd.DataFrame | None = None  # by the filters

    @property
    def sample_names(self) -> list[str]:
        return list(self.data.row_names if isinstance(self.data, LabelledMatrix) else self.data.index)

    def keep_rows(self, rows: np.ndarray) -> None:
        self.data = self.data.rows_at(rows) if isinstance(self.data, LabelledMatrix) else self.data.iloc[rows]
        self.factors = {name: column[rows] for name, column in self.factors.items()}

    def for_the_library(self) -> LabelledMatrix:
        """With the levels, and in a form in which no column is taken for row names a second time."""
        data = self.data
        if isinstance(data, LabelledMatrix):
            return data
        levels: Any = {name: own for name, own in self.levels.items() if name in data}
        return LabelledMatrix(data.to_numpy(), data.columns, data.index, levels=levels)


def _settle(doubts: Iterable[Doubt], options: ReadOptions, notes: list[str]) -> None:
    for finding, remedy, may_be_data in doubts:
        if not may_be_data:
            raise ValueError(f"{finding}; pass {remedy}")
        if not options.as_data:
            raise ValueError(f"{finding}; pass {remedy}, or --as-data if it is data")
        notes.append(f"{finding}, but is read as data")


def _as_qiime(table: Table, options: ReadOptions, notes: list[str]) -> tuple[ReadOptions, pd.DataFrame]:
    """Such a table has its taxa in rows, and may have a column of their lineages."""
    header, taxonomy = table.header or [""], pd.DataFrame()
    if header[0].lower() not in CORNERS or options.transpose is False:
        return options, taxonomy
    if options.transpose is None:
        notes.append(f"read its rows as the variables, since it begins with {header[0]!r}")
    if (column := next((j for j, name in enumerate(header) if name.lower() in LINEAGE_COLUMNS), None)) is not None:
        lineages = table.text[table.text["column"] == column]
        taxonomy = taxonomy_table(lineages["cell"], np.array(table.first_column)[lineages["row"].to_numpy(int)])
        options = replace(options, exclude=[*options.exclude, header[column]])
    return replace(options, transpose=True, row_names=True), taxonomy


def _read_sparse(path: Path, ending: str, options: ReadOptions) -> Reading:
    notes: list[str] = []
    matrix, of_samples, of_variables = read_annotated(path, ending, options, notes)
    if options.ordinal or any(
        code.partition("=")[0] not in options.factors for code in (*options.na_values, *options.levels)
    ):
        raise ValueError(f"in {ending} files, --na-values and --levels apply only to groups, and --ordinal not at all")
    names = list(map(str, matrix))
    samples = numbered("", len(matrix)) if matrix.row_names is None else list(map(str, matrix.row_names))
    columns = chosen_variables(names, options, of_other_types(of_variables, options.feature_types, notes), samples)
    rows = kept_samples(samples, options, notes)
    data = LabelledMatrix(matrix.values, list(names), pd.Index(samples))
    data = data if len(columns) == len(names) else data.columns_at(np.array(columns))
    data = data if len(rows) == len(samples) else data.rows_at(rows)
    _settle(nested_ranks(data.values, list(map(str, data)), options), options, notes)
    labels = {name: labels_in_series(of_samples[name]).of_rows(rows) for name in options.factors if name in of_samples}
    return Reading(data, notes, len(samples), labels=labels, attributes=of_variables)


def _read_dense(path: Path, options: ReadOptions) -> Reading:
    notes: list[str] = []
    if options.feature_types:
        raise ValueError("--feature-types goes with an mtx or h5ad file")
    table = load_table(path, options, notes)
    options, attributes = _as_qiime(table, options, notes)
    in_file = {} if options.transpose else {name: labels_in_table(table, name) for name in options.factors}
    arranged = arrange(table, options, notes)
    _settle(find_doubts(arranged.values, arranged.samples, arranged.variables, table.codebook, options), options, notes)
    frame = pd.DataFrame(arranged.values, arranged.sample_names, arranged.variables.names, copy=False)
    labels = {name: own.of_rows(arranged.rows) for name, own in in_file.items() if own is not None}
    if table.codebook.descriptions:
        attributes = pd.DataFrame({"description": table.codebook.descriptions})
    return Reading(frame, notes, arranged.n_rows, arranged.levels, labels, attributes=attributes)


def _add_metadata(reading: Reading, file: Path, options: ReadOptions) -> None:
    """Its columns come before those of the same name in the data's own file."""
    own = ReadOptions(encoding=options.encoding, groups=options.factors, all_labels=True)
    with naming_file(file, options.encoding):
        reading.labels |= labels_of_samples(load_table(file, own, []), reading.sample_names, options.factors)


def read_table(path: Path, options: ReadOptions) -> Reading:
    ending = sparse_format(path)
    if options.layer is not None and ending != ".h5ad":
        raise ValueError("--layer goes with an h5ad file")
    with naming_file(path, options.encoding):
        reading = _read_dense(path, options) if ending is None else _read_sparse(path, ending, options)
    if options.sample_metadata is not None:
        _add_metadata(reading, options.sample_metadata, options)
    for name in options.factors:
        if name not in reading.labels and options.sample_metadata is not None:
            raise ValueError(f"neither {path} nor {options.sample_metadata} has a column called {name!r}")
        if name not in reading.labels:
            raise ValueError(f"{path} has no column called {name!r} about its samples; --sample-metadata can give one")
        reading.factors[name], doubts = factor_of(name, reading.labels[name], options)
        _settle(doubts, options, reading.notes)
    return reading
