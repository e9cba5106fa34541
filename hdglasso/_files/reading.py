"""One door for every input file. It gives a numeric DataFrame, or says in one line what is wrong."""

import bz2
import gzip
import io
import lzma
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hdglasso._files.cells import COULD_GROUP_THOUSANDS, is_missing, is_number, to_numbers
from hdglasso._files.grid import read_delimited, read_spreadsheet
from hdglasso._files.layout import Layout, count_label_columns, find_layout
from hdglasso._files.options import ReadOptions
from hdglasso._optional import optional_module
from hdglasso._resources import require_memory
from hdglasso._tables import name_columns

SIZE_LIMIT = 512 * 2**20  # bytes, packed or unpacked
LABEL_COLUMNS = 4  # how many of a data frame's columns could name its rows
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
UNSUPPORTED = (".xls", ".ods", ".rda", ".rdata", ".npz", ".parquet", ".feather", ".sav", ".dta", ".json", ".zst")


def _check_size(size: int) -> None:
    if size > SIZE_LIMIT:
        raise ValueError(f"it is over the size limit of {SIZE_LIMIT >> 20} MiB; load such data in Python instead")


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
    with OPENERS.get(suffix, open)(path, "rb") as file:
        content = file.read(SIZE_LIMIT + 1)
    _check_size(len(content))
    return content, Path(path.stem).suffix.lower() if suffix in OPENERS else suffix


def _decimal_mark(rows: list[list[str]], lines: list[int], delimiter: str | None) -> str:
    """A comma, or in a file of semicolons a point, might also separate thousands."""
    for mark in (",", ".") if delimiter == ";" else (",",):
        marked = (
            (cell, line) for row, line in zip(rows, lines) if mark in "".join(row) for cell in row if mark in cell
        )
        doubtful = None
        for cell, line in marked:
            if is_number(cell) and not COULD_GROUP_THOUSANDS.fullmatch(cell):
                return mark
            doubtful = doubtful or (is_number(cell) and (cell, line))
        if doubtful:
            raise ValueError(
                f"{doubtful[0]!r} in line {doubtful[1]} could be a fraction or have a thousands separator; "
                f"pass --decimal '{mark}' if it is a fraction, or else save the file without separators"
            )
    return "."


def kept_variables(names: list[str], exclude: tuple[str, ...], notes: list[str]) -> list[int]:
    """The variables that stay. A name with commas that is no variable's is read as a list."""
    known = set(names)
    unwanted = {part for name in exclude for part in ([name] if name in known else name.split(","))}
    if unknown := sorted(unwanted - known):
        raise ValueError(f"--exclude names {unknown[0]!r}, which is not one of its variables")
    kept = [j for j, name in enumerate(names) if name not in unwanted]
    if nameless := [j + 1 for j in kept if not names[j]]:
        raise ValueError(f"variable number {nameless[0]} has no name")
    if repeated := [name for name, count in Counter(names[j] for j in kept).items() if count > 1]:
        raise ValueError(f"it has duplicate variable names: {', '.join(map(repr, repeated[:10]))}")
    if not kept:
        raise ValueError("no variable is left")
    if unwanted:
        notes.append(f"left out {len(names) - len(kept)} of {len(names)} variables")
    return kept


def _default_names(count: int) -> list[str]:
    return [f"V{j}" for j in range(1, count + 1)]


def _parse(layout: Layout, delimiter: str | None, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    rows, lines = layout.rows, layout.lines
    header = layout.header or _default_names(len(rows[0]))
    names = (layout.row_names or _default_names(len(rows))) if options.transpose else header
    kept = kept_variables(names, options.exclude, notes)
    if options.transpose:
        rows, lines = [rows[j] for j in kept], [lines[j] for j in kept]
    elif len(kept) < len(names):
        rows = [[row[j] for j in kept] for row in rows]
    names, decimal = [names[j] for j in kept], options.decimal or _decimal_mark(rows, lines, delimiter)
    values = np.empty((len(rows), len(rows[0])))
    first_text: dict[int, tuple[int, int]] = {}
    for i, row in enumerate(rows):
        values[i], text = to_numbers(row, decimal)
        for j in text:
            first_text.setdefault(i if options.transpose else j, (i, j))
    values = values.T if options.transpose else values
    for variable, (i, j) in first_text.items():
        cells = rows[i] if options.transpose else [row[j] for row in rows]
        levels = sorted({cell for cell in cells if not is_missing(cell)})
        if not (options.allow_levels and len(levels) <= 2):
            others = f"; so does {name_columns(list(first_text)[1:], list(names))}" if len(first_text) > 1 else ""
            raise ValueError(
                f"column {names[variable]!r} holds {rows[i][j][:40]!r} in line {lines[i]}, which is not a number"
                f"{' with a decimal comma' * (decimal == ',')}{others}. Correct it, or leave it out with --exclude"
            )
        values[:, variable] = [np.nan if is_missing(cell) else levels.index(cell) for cell in cells]
    return pd.DataFrame(
        values, columns=names, index=layout.header if options.transpose else layout.row_names, copy=False
    )


def _read_rds(content: bytes) -> pd.DataFrame:
    for magic, opener in ((b"\x1f\x8b", gzip.open), (b"BZh", bz2.open), (b"\xfd7zXZ", lzma.open)):
        if content.startswith(magic):  # unpacked here, so that the size limit holds
            content = opener(io.BytesIO(content)).read(SIZE_LIMIT + 1)  # type: ignore[operator]
            _check_size(len(content))
    rdata = optional_module("rdata")
    constructors = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "ts": lambda values, _: values,
        "Date": lambda days, _: pd.to_datetime(days, unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(seconds, unit="s"),
    }
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = rdata.parser.parse_data(content, extension=".rds")
            value = rdata.conversion.convert(parsed, constructors, default_encoding="utf-8")
    except Exception as error:
        raise ValueError(f"it is not an RDS file of a matrix or a data frame ({error})") from None
    if isinstance(value, pd.DataFrame):
        return value
    if getattr(value, "ndim", 0) != 2:
        raise ValueError("it must hold a matrix or a data frame")
    if not hasattr(value, "coords"):
        return pd.DataFrame(np.ma.filled(value.astype(float), np.nan) if np.ma.isMaskedArray(value) else value)
    return value.to_pandas()


def _read_npy(content: bytes) -> pd.DataFrame:
    array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if array.dtype.names is None and array.ndim != 2:
        raise ValueError(f"it must hold a 2-D array, not one of shape {array.shape}")
    return pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False))


def _arrange(frame: pd.DataFrame, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    if options.row_names or not isinstance(frame.columns, pd.RangeIndex):
        edge = frame.iloc[:, :LABEL_COLUMNS].map(lambda value: str(value).removesuffix(".0"))
        if count := count_label_columns(list(map(str, edge.columns)), edge.to_numpy().tolist(), False, options, notes):
            frame = frame.iloc[:, count:].set_axis(edge.iloc[:, 0].tolist())
    frame = frame.T.infer_objects() if options.transpose else frame
    unnamed = isinstance(frame.columns, pd.RangeIndex)
    frame.columns = _default_names(frame.shape[1]) if unnamed else [str(name) for name in frame.columns]
    return frame.iloc[:, kept_variables(list(frame.columns), options.exclude, notes)]


def _read(path: Path, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    content, suffix = _read_bytes(path)
    if suffix in UNSUPPORTED:
        raise ValueError(f"{suffix} files are not supported; save it as CSV, xlsx, npy or rds")
    if suffix in (".npy", ".rds"):
        return _arrange(_read_npy(content) if suffix == ".npy" else _read_rds(content), options, notes)
    require_memory(14.0 * len(content), f"reading {path}")
    grid = read_spreadsheet(content, options) if suffix == ".xlsx" else read_delimited(content, options)
    return _parse(find_layout(grid, options, notes), grid.delimiter, options, notes)


def read_table(path: Path, options: ReadOptions) -> tuple[pd.DataFrame, list[str]]:
    """Samples by variables, and a note of each decision that the file left to us."""
    notes: list[str] = []
    try:
        return _read(path, options, notes), notes
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, EOFError, KeyError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"cannot read {path}: {error}") from None
