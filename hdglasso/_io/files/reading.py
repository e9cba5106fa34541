"""One door for every input file. It gives samples by variables, all numbers, or says in one line what is wrong.

1. A dense file becomes a `Table` of its cells (`loading`), and then samples by variables (`variables`). A sparse
   file goes through `omics` instead, and stays sparse.
2. Values that may not be data, such as codes for "no answer", stop the reading unless the user has settled them.
3. The columns that label the rows, from the file itself or from the sample metadata, become `factors`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hdglasso._data.containers import LabelledMatrix
from hdglasso._io.files.doubts import Doubt, find_doubts, nested_ranks
from hdglasso._io.files.factors import Labels, factor_of, labels_in_series, labels_in_table
from hdglasso._io.files.labels import chosen_variables, kept_samples, numbered
from hdglasso._io.files.levels import Levels
from hdglasso._io.files.loading import load_table, naming_file
from hdglasso._io.files.measures import holds_levels, numbers_of
from hdglasso._io.files.metadata import labels_of_samples
from hdglasso._io.files.omics import of_other_types, read_annotated, sparse_format
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.qiime import CORNERS, LINEAGE_COLUMNS, taxonomy_table
from hdglasso._io.files.table import Table
from hdglasso._io.files.variables import arrange


@dataclass
class Reading:
    """What a file held. The samples have their names, or else their numbers from 1, as text."""

    data: Any  # a DataFrame, or for sparse formats a LabelledMatrix
    notes: list[str]  # of each decision that the file left to us
    n_rows: int  # before any was left out
    levels: Levels = field(default_factory=dict)
    nominal: list[str] = field(default_factory=list)  # the variables whose levels have no order, for a mixed model
    labels: dict[str, Labels] = field(default_factory=dict)  # the columns that label the rows, as they are written
    factors: dict[str, Any] = field(default_factory=dict)  # the same once checked, as categoricals or as numbers
    weight: str | None = None  # the one among them that weights the rows
    attributes: pd.DataFrame = field(default_factory=pd.DataFrame)  # of the variables, by name
    removed: pd.DataFrame | None = None  # by the filters
    places: np.ndarray | None = None  # of the rows in the file, where those that were left out count too
    times: np.ndarray | None = None  # the same among each subject's rows, for a model with lags

    def __post_init__(self) -> None:
        self.variable_names: list[str] = list(self.data)  # before any filter

    @property
    def sample_names(self) -> list[str]:
        if isinstance(self.data, LabelledMatrix):
            return list(self.data.row_names)
        return list(self.data.index)

    def keep_rows(self, rows: np.ndarray) -> None:
        if isinstance(self.data, LabelledMatrix):
            self.data = self.data.rows_at(rows)
        else:
            self.data = self.data.iloc[rows]
        self.factors = {name: column[rows] for name, column in self.factors.items()}
        self.places, self.times = (None if each is None else each[rows] for each in (self.places, self.times))

    def for_the_library(self) -> LabelledMatrix:
        """The data with their levels, in a form in which no column is taken for row names a second time."""
        data = self.data
        if isinstance(data, LabelledMatrix):
            return data
        levels: Any = {name: own for name, own in self.levels.items() if name in data}
        return LabelledMatrix(values=data.to_numpy(), labels=data.columns, row_names=data.index, levels=levels)


def _settle(doubts: Iterable[Doubt], options: ReadOptions, notes: list[str]) -> None:
    """Raise the first doubt as a ValueError. With --as-data, those that may be data become notes instead."""
    for finding, remedy, may_be_data in doubts:
        if not may_be_data:
            raise ValueError(f"{finding}; pass {remedy}")
        if not options.as_data:
            raise ValueError(f"{finding}; pass {remedy}, or --as-data if it is data")
        notes.append(f"{finding}, but is read as data")


def _as_qiime(table: Table, options: ReadOptions, notes: list[str]) -> tuple[ReadOptions, pd.DataFrame]:
    """The options under which to read the table if it is QIIME's, and its taxonomy. Any other keeps its options.

    QIIME's tables have their taxa in rows, and may have a column of their lineages.
    """
    header = table.header or [""]
    taxonomy = pd.DataFrame()
    if header[0].lower() not in CORNERS or options.transpose is False:
        return options, taxonomy
    if options.transpose is None:
        notes.append(f"read its rows as the variables, since it begins with {header[0]!r}")
    column = next((j for j, name in enumerate(header) if name.lower() in LINEAGE_COLUMNS), None)
    if column is not None:
        lineages = table.text[table.text["column"] == column]
        taxa = np.array(table.first_column)[lineages["row"].to_numpy(int)]
        taxonomy = taxonomy_table(lineages["cell"], taxa)
        options = replace(options, exclude=[*options.exclude, header[column]])
    return replace(options, transpose=True, row_names=True), taxonomy


def _read_sparse(path: Path, ending: str, options: ReadOptions) -> Reading:
    notes: list[str] = []
    matrix, of_samples, of_variables = read_annotated(path, ending, options, notes)
    targets = [given.partition("=")[0] for given in (*options.na_values, *options.levels)]
    if options.ordinal or any(name not in options.factors for name in targets):
        raise ValueError(f"in {ending} files, --na-values and --levels apply only to groups, and --ordinal not at all")
    names = list(map(str, matrix))
    samples = numbered("", len(matrix)) if matrix.row_names is None else list(map(str, matrix.row_names))
    left_out = of_other_types(of_variables, options.feature_types, notes)
    columns = chosen_variables(names, options, left_out, samples)
    rows = kept_samples(samples, options, notes)
    data = LabelledMatrix(values=matrix.values, labels=list(names), row_names=pd.Index(samples))
    if len(columns) < len(names):
        data = data.columns_at(np.array(columns))
    if len(rows) < len(samples):
        data = data.rows_at(rows)
    _settle(nested_ranks(data.values, list(map(str, data)), options), options, notes)
    labels = {name: labels_in_series(of_samples[name]).of_rows(rows) for name in options.factors if name in of_samples}
    return Reading(
        data=data,
        notes=notes,
        n_rows=len(samples),
        labels=labels,
        weight=options.weight,
        attributes=of_variables,
        places=rows,
    )


def _read_dense(path: Path, options: ReadOptions) -> Reading:
    notes: list[str] = []
    if options.feature_types:
        raise ValueError("--feature-types goes with an mtx or h5ad file")
    table = load_table(path, options, notes)
    options, attributes = _as_qiime(table, options, notes)
    in_file = {}
    if not options.transpose:
        in_file = {name: labels_in_table(table, name) for name in options.factors}
    own_weight = table.codebook.weight
    if options.uses_own_weight and options.weight is None and own_weight not in (None, *options.exclude):
        assert own_weight is not None and table.header is not None
        options = replace(options, weight=own_weight)
        in_file[own_weight] = labels_in_series(pd.Series(table.values[:, table.header.index(own_weight)]))
        notes.append(f"weighted the rows by {own_weight!r}, its weight variable; --exclude it to count them alike")
    arranged = arrange(table, options, notes)
    doubts = find_doubts(arranged.values, arranged.samples, arranged.variables, table.codebook, options)
    _settle(doubts, options, notes)
    frame = pd.DataFrame(arranged.values, index=arranged.sample_names, columns=arranged.variables.names, copy=False)
    labels = {name: own.of_rows(arranged.rows) for name, own in in_file.items() if own is not None}
    if table.codebook.descriptions:
        attributes = pd.DataFrame({"description": table.codebook.descriptions})
    n_skipped_above = 0 if options.transpose else np.searchsorted(table.skipped_lines, table.lines[arranged.rows])
    return Reading(
        data=frame,
        notes=notes,
        n_rows=arranged.n_rows,
        levels=arranged.levels,
        nominal=[name for name in frame if name in table.codebook.nominal] if options.mixed else [],
        labels=labels,
        weight=options.weight,
        attributes=attributes,
        places=arranged.rows + n_skipped_above,
    )


def _add_metadata(reading: Reading, file: Path, options: ReadOptions) -> None:
    """Add the labels in a file of sample metadata. They replace any of the same name from the data's own file."""
    own = ReadOptions(encoding=options.encoding, groups=options.factors, all_labels=True)
    with naming_file(file, options.encoding):
        table = load_table(file, own, [])
        reading.labels |= labels_of_samples(table, reading.sample_names, options.factors)


def read_table(path: Path, options: ReadOptions) -> Reading:
    """Read a file of any supported format. What is wrong with it, or in doubt, raises a ValueError with a remedy."""
    ending = sparse_format(path)
    if options.layer is not None and ending != ".h5ad":
        raise ValueError("--layer goes with an h5ad file")
    with naming_file(path, options.encoding):
        reading = _read_dense(path, options) if ending is None else _read_sparse(path, ending, options)
    if options.sample_metadata is not None:
        _add_metadata(reading, options.sample_metadata, options)
    options = replace(options, weight=reading.weight)
    for name in options.factors:
        if name not in reading.labels and options.sample_metadata is not None:
            raise ValueError(f"neither {path} nor {options.sample_metadata} has a column called {name!r}")
        if name not in reading.labels:
            raise ValueError(f"{path} has no column called {name!r} about its samples; --sample-metadata can give one")
        labels = reading.labels[name]
        read = factor_of if holds_levels(name, labels, options) else numbers_of
        reading.factors[name], doubts = read(name, labels, options)
        _settle(doubts, options, reading.notes)
    return reading
