"""The files of SPSS, Stata and SAS, with their missing codes and their labels."""

import io
import math
import re
import struct
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from hdglasso._base.optional import optional_module
from hdglasso._data.tables import name_columns
from hdglasso._io.files import limits
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.table import Codebook, Table, table_of_frame

PROGRAMS = {".sav": "SPSS", ".zsav": "SPSS", ".dta": "Stata", ".xpt": "SAS"}
READERS = {"SPSS": "read_sav", "Stata": "read_dta", "SAS": "read_xport"}
NO_ANSWER = re.compile(
    r"refus|(don.?t|do not|doesn.?t|not) (know|apply)|not (applicable|answered|asked)|no (answer|response)|prefer not|"
    r"^\W*(missing|skipped|declined|unknown|inapplicable|dk|n/?a)\W*$",
    re.IGNORECASE,
)
DATE_FORMAT = re.compile(r"[AEJS]?DATE|D?TIME|YMDHMS|MOYR|QYR|WKYR|YYMMDD|MMDDYY|DDMMYY|[EB]8601|%-?[td]")
# In the header of an SPSS file: a code that shows the byte order, and the weight's place among the 8-byte slots.
LAYOUT_AT = 64
WEIGHT_AT = 76
# SPSS stores text that is longer than one segment in several.
LONGEST_SEGMENT = 255
TEXT_PER_SEGMENT = 252
SLOTS_PER_SEGMENT = 32


def note_declared_codes(names: Sequence[str], notes: list[str]) -> None:
    if names:
        notes.append(f"read its declared codes as missing in {name_columns(range(len(names)), list(names))}")


def _slots(width: int, spss_format: str) -> int:
    """How many 8-byte slots SPSS gives a variable."""
    length = int(spss_format[1:]) if re.fullmatch(r"A\d+", spss_format) else width
    full_segments = 0
    if length > LONGEST_SEGMENT:
        full_segments = math.ceil(length / TEXT_PER_SEGMENT) - 1
    rest = length - full_segments * TEXT_PER_SEGMENT
    return full_segments * SLOTS_PER_SEGMENT + math.ceil(rest / 8)


def _weight_variable(content: bytes, described: Any) -> str | None:
    """The variable that weights the rows of an SPSS file, if any. It is read from the header: pyreadstat omits it."""
    (layout,) = struct.unpack_from("<i", content, LAYOUT_AT)
    byte_order = "<" if layout in (2, 3) else ">"
    (wanted,) = struct.unpack_from(f"{byte_order}i", content, WEIGHT_AT)
    slot = 1
    for name in described.column_names:
        if slot == wanted:
            return name
        slot += _slots(described.variable_storage_width[name], described.original_variable_types[name] or "")
    return None


def _read_frame(read: Any, content: bytes) -> tuple[Any, Any]:
    """The table, and its description with the declared codes. Dates become text, which no range can overflow."""
    if content.startswith(b"HEADER"):  # SAS's transport format, which declares no codes
        _, described = read(io.BytesIO(content), metadataonly=True)
    else:
        _, described = read(io.BytesIO(content), metadataonly=True, user_missing=True)
    limits.check_cells(described.number_rows or 0, described.number_columns)
    bounds = {}
    if described.number_rows is None and content.startswith(b"$FL3"):  # a packed SPSS file that may be of any length
        most_rows = limits.SIZE_LIMIT // (8 * max(described.number_columns, 1))
        bounds["row_limit"] = most_rows + 1
    frame, _ = read(io.BytesIO(content), disable_datetime_conversion=True, **bounds)
    limits.check_cells(*frame.shape)
    for name, shown_as in described.original_variable_types.items():
        if DATE_FORMAT.match(shown_as or ""):
            frame[name] = frame[name].map("date {:.15g}".format, na_action="ignore")
    return frame, described


def read_statistical(content: bytes, suffix: str, options: ReadOptions, notes: list[str]) -> Table:
    """The table in a file of SPSS, Stata or SAS. Answers keep their codes, except those that it declares missing."""
    library = optional_module("pyreadstat")
    program = PROGRAMS[suffix]
    encoding = None if options.encoding == ReadOptions.encoding else options.encoding  # by default, the file's own
    read = partial(getattr(library, READERS[program]), encoding=encoding)
    try:
        frame, described = _read_frame(read, content)
    except (library.ReadstatError, library.PyreadstatError) as error:
        if re.search("encoding|character set", str(error)):
            raise UnicodeError from None
        raise ValueError(f"it is not a whole file of {program} ({error})") from None
    note_declared_codes(list(described.missing_ranges), notes)
    measures = described.variable_measure
    codebook = Codebook(
        ordinal={name for name, measure in measures.items() if measure == "ordinal"},
        nominal={name for name, measure in measures.items() if measure == "nominal"},
        descriptions={name: text for name, text in described.column_names_to_labels.items() if text},
        value_labels=dict(described.variable_value_labels),
        weight=_weight_variable(content, described) if program == "SPSS" else None,
    )
    return table_of_frame(frame, options, codebook)


def labelled_as_no_answer(values: np.ndarray, names: list[str], codebook: Codebook) -> Iterator[tuple[str, Any, str]]:
    """Each variable, code and label for which a file says "refused" or the like, but declares nothing missing."""
    for j, name in enumerate(names):
        for code, label in codebook.value_labels.get(name, {}).items():
            if not isinstance(code, str) and NO_ANSWER.search(label) and (values[:, j] == code).any():
                yield name, np.format_float_positional(float(code), trim="-"), label
