"""One door for every input file. It gives a numeric DataFrame, or says in one line what is wrong."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from hdglasso._base.errors import MemoryLimitError
from hdglasso._core import name_columns
from hdglasso.cli._files.doubts import find_doubts
from hdglasso.cli._files.factors import as_factor, factor_of
from hdglasso.cli._files.frames import read_npy, read_parquet, read_r_file
from hdglasso.cli._files.labels import excluded_names, kept_variables, named_variables
from hdglasso.cli._files.layout import parse_records
from hdglasso.cli._files.omics import read_annotated, sparse_format, taxonomy_table
from hdglasso.cli._files.options import ReadOptions
from hdglasso.cli._files.records import delimited_records, spreadsheet_records
from hdglasso.cli._files.statistical import read_statistical
from hdglasso.cli._files.table import Table, table_of_frame
from hdglasso.cli._files.variables import arrange

SIZE_LIMIT = 512 * 2**20  # bytes, packed or unpacked
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
PACKED_RDS = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}
R_FILES, STATISTICAL_FILES = (".rds", ".rda", ".rdata"), (".sav", ".zsav", ".dta")
UNSUPPORTED = (".xls", ".ods", ".npz", ".feather", ".por", ".sas7bdat", ".json", ".zst")


QIIME_CORNERS = ("#otu id", "#otuid", "otu id", "#feature id", "feature id", "feature-id", "featureid")
LINEAGE_COLUMNS = ("taxonomy", "consensus lineage", "consensuslineage")


@dataclass
class Reading:
    """What a file held. `data` are samples by variables: a DataFrame, or for sparse formats a LabelledMatrix."""

    data: Any
    notes: list[str]  # of each decision that the file left to us
    factors: dict[str, Any] = field(default_factory=dict)  # the columns that group the rows
    attributes: pd.DataFrame = field(default_factory=pd.DataFrame)  # of the variables, by name
    removed: pd.DataFrame | None = None  # by the filters


def _check_size(size: int) -> None:
    if size > SIZE_LIMIT:
        raise ValueError(f"it is over the size limit of {SIZE_LIMIT >> 20} MiB; load such data in Python instead")


def _drain(stream: IO[bytes]) -> bytes:
    with stream, io.BytesIO() as content:
        while content.write(stream.read(2**20)):
            _check_size(content.tell())
        return content.getvalue()


def _read_bytes(path: Path) -> tuple[bytes, str]:
    """The unpacked content, and the suffix that tells its format."""
    _check_size(path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in (".zip", ".xlsx"):
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
            _check_size(sum(member.file_size for member in members))
            if suffix == ".zip":
                if len(members) != 1:
                    raise ValueError(f"the archive holds {len(members)} files, not one")
                return archive.read(members[0]), Path(members[0].filename).suffix.lower()
    content = _drain(OPENERS.get(suffix, open)(path, "rb"))
    if suffix in R_FILES and content[:2] in PACKED_RDS:  # unpacked here, so that the size limit holds
        content = _drain(OPENERS[PACKED_RDS[content[:2]]](io.BytesIO(content)))
    return content, Path(path.stem).suffix.lower() if suffix in OPENERS else suffix


def _load(path: Path, options: ReadOptions, notes: list[str]) -> Table:
    content, suffix = _read_bytes(path)
    if suffix in UNSUPPORTED:
        raise ValueError(f"{suffix} files are not supported; save it as CSV, xlsx, sav, dta, npy or rds")
    if options.object is not None and suffix not in R_FILES[1:]:
        raise ValueError("--object goes with an rda file")
    if suffix == ".parquet":
        return table_of_frame(read_parquet(content), options.drop_lines)
    if suffix in STATISTICAL_FILES:
        return read_statistical(content, suffix, options.drop_lines, notes)
    if suffix == ".npy" or suffix in R_FILES:
        frame = read_npy(content) if suffix == ".npy" else read_r_file(content, suffix, options.object)
        return table_of_frame(frame, options.drop_lines)
    if suffix == ".xlsx":
        return parse_records(spreadsheet_records(content, options), None, options, notes)
    return parse_records(*delimited_records(content, options), options, notes)


def _as_qiime(table: Table, options: ReadOptions, notes: list[str]) -> tuple[ReadOptions, pd.DataFrame]:
    """Such a table has its taxa in rows, and may have a column of their lineages."""
    header, taxonomy = table.header or [""], pd.DataFrame()
    if header[0].lower() not in QIIME_CORNERS or options.transpose is False:
        return options, taxonomy
    if options.transpose is None:
        notes.append(f"read its rows as the variables, since it begins with {header[0]!r}")
    if (column := next((j for j, name in enumerate(header) if name.lower() in LINEAGE_COLUMNS), None)) is not None:
        lineages = table.text[table.text["column"] == column]
        taxonomy = taxonomy_table(lineages["cell"], np.array(table.first_column)[lineages["row"].to_numpy(int)])
        options = replace(options, exclude=[*options.exclude, header[column]])
    return replace(options, transpose=True, row_names=True), taxonomy


def _read_sparse(path: Path, ending: str, options: ReadOptions) -> Reading:
    matrix, of_samples, of_variables = read_annotated(path, ending, options, notes := list[str]())
    if absent := [name for name in options.factors if name not in of_samples]:
        raise ValueError(f"it has no column called {absent[0]!r} about its samples")
    names = list(map(str, matrix))
    others = set(names) - set(named_variables(options.variables, names, "--variables") if options.variables else names)
    kept = kept_variables(names, excluded_names(options.exclude, set(names)) | others)
    factors = {name: as_factor(of_samples[name]) for name in options.factors}
    return Reading(
        matrix if len(kept) == len(names) else matrix.columns_at(np.array(kept)), notes, factors, of_variables
    )


def _read_dense(path: Path, options: ReadOptions) -> Reading:
    table = _load(path, options, notes := list[str]())
    options, attributes = _as_qiime(table, options, notes)
    if options.factors and options.transpose:
        raise ValueError("--compare and --subject name a column, but its samples are the columns")
    factors, codebook = {name: factor_of(table, name, options.na_values) for name in options.factors}, table.codebook
    values, samples, variables = arrange(table, options, notes)
    for finding, remedy in find_doubts(values, samples, variables, codebook, options):
        if not options.as_data:
            raise ValueError(f"{finding}; pass {remedy}, or --as-data if it is data")
        notes.append(f"{finding}, but is read as data")
    frame = pd.DataFrame(values, index=samples.names, columns=variables.names, copy=False)
    # SPSS also calls nominal whatever nobody has described, so this cannot stop the reading.
    if nominal := [j for j, name in enumerate(frame) if name in codebook.nominal and frame[name].nunique() > 2]:
        notes.append(f"read {name_columns(nominal, list(frame))} as ordered, though the file says nominal")
    ordinal = {
        name: pd.Categorical(frame[name], ordered=True)
        for name in codebook.ordinal
        if options.ordinal and name in frame
    }
    for name, column in ordinal.items():
        frame[name] = column
    if codebook.descriptions:
        attributes = pd.DataFrame({"description": codebook.descriptions})
    return Reading(frame, notes, factors, attributes)


def read_table(path: Path, options: ReadOptions) -> Reading:
    ending = sparse_format(path)
    if options.layer is not None and ending != ".h5ad":
        raise ValueError("--layer goes with an h5ad file")
    try:
        return _read_dense(path, options) if ending is None else _read_sparse(path, ending, options)
    except MemoryError as error:
        raise MemoryLimitError(f"cannot read {path}: {str(error) or 'memory ran out'}") from None
    except UnicodeError:
        raise ValueError(
            f"cannot read {path}: it is not {options.encoding.removesuffix('-sig')} text; "
            "save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except OSError as error:
        raise ValueError(f"cannot read {path}: {os.strerror(error.errno) if error.errno else error}") from None
    except (ValueError, EOFError, LookupError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"cannot read {path}: {error}") from None
