"""R's rds and rda files: a matrix, a sparse matrix of the Matrix package, or a data frame with haven's labels.

The rdata package parses the file into a tree of R objects, called `stored` here. `_Converter` tells from an object's
attributes which kind of table it is, and converts it to a DataFrame. Sizes that a file only declares are checked
before they are expanded.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hdglasso._base.optional import optional_module
from hdglasso._data.cleaning import with_quiet_gaps
from hdglasso._io.files import limits
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.statistical import note_declared_codes
from hdglasso._io.files.table import Codebook, Table, table_of_frame

INTEGER64_NA = np.iinfo(np.int64).min
TABLE_ATTRIBUTES = {"dim", "row.names", "Dim"}


class _RefusalError(ValueError):
    """The refusal of a sound file. Its message is shown as it is, unlike an error from within rdata."""


def _guarded(check: Any, *sizes: Any) -> None:
    """Call a check of sizes, and make its error a refusal."""
    try:
        check(*sizes)
    except ValueError as error:
        raise _RefusalError(error) from None


class _Converter:
    """Converts a table part by part, since rdata makes a dict of any list with names, and loses those that repeat."""

    def __init__(self, rdata: Any) -> None:
        classes = rdata.conversion.DEFAULT_CLASS_MAP | {
            "ts": lambda values, _: values,
            "Date": lambda days, _: pd.to_datetime(days, unit="D", errors="coerce"),
            "POSIXct": lambda seconds, _: pd.to_datetime(seconds, unit="s", errors="coerce"),
        }
        self._convert = rdata.conversion.SimpleConverter(classes, default_encoding="utf-8").convert
        self.codebook = Codebook()
        self.with_declared_codes: list[str] = []

    def items(self, link: Any) -> dict[str, Any]:
        """The unconverted items of a pairlist, by name."""
        items = {}
        while link is not None and link.tag is not None:
            name = self._convert(link.tag)
            items[name], link = link.value
        return items

    def _attribute(self, stored: Any, name: str) -> list[Any]:
        found = self.items(stored.attributes).get(name)
        return [] if found is None else np.asarray(self._convert(found)).tolist()

    def _numbers(self, stored: Any, values: Any) -> Any:
        """The values, or if they are of bit64's class, the integers that it keeps in the bits of doubles."""
        if "integer64" not in self._attribute(stored, "class"):
            return values
        integers = np.ascontiguousarray(values, float).view(np.int64)
        return np.ma.masked_equal(integers, INTEGER64_NA)

    def _without_declared_codes(self, name: str, stored: Any, column: pd.Series) -> pd.Series:
        """The column with gaps for the codes, and the range of codes, that haven's attributes declare missing."""
        codes = self._attribute(stored, "na_values")
        span = self._attribute(stored, "na_range")
        if not (codes or span):
            return column
        self.with_declared_codes.append(name)
        is_code = column.isin(codes)
        if span:
            is_code = is_code | column.between(*span).fillna(False)
        return column.mask(is_code)

    def _describe(self, name: str, stored: Any) -> None:
        """Enter a column's value labels and description in the codebook."""
        attributes = self.items(stored.attributes)
        if "labels" in attributes:
            codes = self._attribute(stored, "labels")
            labels = self._attribute(attributes["labels"], "names")
            self.codebook.value_labels[name] = dict(zip(codes, labels))
        if description := self._attribute(stored, "label"):
            self.codebook.descriptions[name] = str(description[0])

    def _columns(self, name: str, stored: Any) -> pd.DataFrame:
        """One column of a data frame, or several if it is itself a matrix."""
        value = self._convert(stored)
        if hasattr(value, "coords"):  # rdata gives what has names as an xarray
            value = value.data
        value = self._numbers(stored, value)
        if np.ma.isMaskedArray(value) and value.dtype == np.int64 and value.ndim == 1:
            value = pd.arrays.IntegerArray(value.data, np.ma.getmaskarray(value))
        elif isinstance(value, np.ndarray) and value.dtype.kind == "f":
            value = with_quiet_gaps(value)
        part = pd.DataFrame(value).infer_objects()
        if part.shape[1] != 1:
            return part.set_axis([f"{name}.{j + 1}" for j in range(part.shape[1])], axis=1)
        self._describe(name, stored)
        column = self._without_declared_codes(name, stored, part.iloc[:, 0])
        return column.reset_index(drop=True).to_frame(name)

    def _data_frame(self, stored: Any, attributes: dict[str, Any]) -> pd.DataFrame:
        names = map(str, self._convert(attributes["names"]))
        frame = pd.concat(map(self._columns, names, stored.value), axis=1)
        row_names = self._convert(attributes["row.names"])
        if np.ma.is_masked(row_names):  # R stores automatic row names as NA and a count
            return frame
        return frame.set_axis(row_names)

    def _matrix(self, stored: Any, attributes: dict[str, Any]) -> pd.DataFrame:
        names = map(self._convert, attributes["dimnames"].value) if "dimnames" in attributes else ()
        n, p = self._convert(attributes["dim"])
        values = stored.value
        if isinstance(values, list):  # text, whose cells are objects of their own
            values = np.array([*map(self._convert, values)])
        return pd.DataFrame(self._numbers(stored, values).reshape((n, p), order="F"), *names)

    def _of_matrix_package(self, attributes: dict[str, Any]) -> pd.DataFrame:
        slots = {name: self._convert(value) for name, value in attributes.items()}
        kind = str(slots["class"][0])
        shape = tuple(slots["Dim"].tolist())
        _guarded(limits.check_cells, *shape)
        if kind == "dgCMatrix":
            matrix = sparse.csc_array((slots["x"], slots["i"], slots["p"]), shape)
            matrix.check_format()
            values = matrix.toarray()
        elif kind == "dgTMatrix":
            values = sparse.coo_array((slots["x"], (slots["i"], slots["j"])), shape).toarray()
        elif kind == "dgeMatrix":
            values = slots["x"].reshape(shape, order="F")
        else:
            raise _RefusalError(f"it holds a {kind}; in R, save as.matrix() of it")
        return pd.DataFrame(values, *slots["Dimnames"])

    def frame(self, stored: Any) -> pd.DataFrame:
        """A data frame, a matrix or an object of the Matrix package, as a DataFrame."""
        attributes = self.items(stored.attributes)
        if "row.names" in attributes:
            return self._data_frame(stored, attributes)
        if "Dim" in attributes:
            return self._of_matrix_package(attributes)
        if "dim" in attributes:
            return self._matrix(stored, attributes)
        kind = next(iter(self._attribute(stored, "class")), "list or a vector")
        raise _RefusalError(f"it holds a {kind}; in R, save a matrix or a data frame")

    def table_among(self, stored: Any, wanted: str | None) -> Any:
        """The `wanted` table among the objects of a workspace, or else its only one."""
        objects = self.items(stored)
        tables = [name for name, each in objects.items() if TABLE_ATTRIBUTES & self.items(each.attributes).keys()]
        if not tables:
            raise _RefusalError("it holds no matrix or data frame")
        if wanted is None and len(tables) == 1:
            return objects[tables[0]]
        if wanted is None or wanted not in tables:
            raise _RefusalError(f"its tables are {', '.join(map(repr, tables))}; choose one with --object")
        return objects[wanted]


def _bounded_sequences(rdata: Any) -> dict[bytes, Any]:
    """rdata's expanders of compact vectors, under the size limit. R stores 1:n as its two ends, whatever n is."""
    expanders = dict(rdata.parser.DEFAULT_ALTREP_MAP)
    lengths = []  # of all that have been expanded, since the limit is on their sum

    def bounded(expand: Any) -> Any:
        def expand_if_small(state: Any) -> Any:
            lengths.append(state.value[0])
            _guarded(limits.check_cells, sum(lengths), 1)
            return expand(state)

        return expand_if_small

    return expanders | {name: bounded(expanders[name]) for name in (b"compact_intseq", b"compact_realseq")}


def read_r_file(content: bytes, suffix: str, options: ReadOptions, notes: list[str]) -> Table:
    rdata = optional_module("rdata")
    converter = _Converter(rdata)
    extension = ".rds" if suffix == ".rds" else ".rda"
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = rdata.parser.parse_data(
                content, extension=extension, altrep_constructor_dict=_bounded_sequences(rdata)
            )
            stored = parsed.object
            if extension == ".rda":
                stored = converter.table_among(stored, options.object)
            frame = converter.frame(stored)
    except (MemoryError, _RefusalError):
        raise
    except Exception as error:
        raise ValueError(f"it is not an {suffix[1:].upper()} file of a matrix or a data frame ({error})") from None
    note_declared_codes(converter.with_declared_codes, notes)
    return table_of_frame(frame, options, converter.codebook)
