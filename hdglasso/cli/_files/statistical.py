"""The files of SPSS and Stata, with their missing codes and their labels."""

import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hdglasso._base.optional import optional_module
from hdglasso._core import name_columns
from hdglasso.cli._files.table import Codebook, Table, table_of_frame

NO_ANSWER = re.compile(
    r"refus|(don.?t|do not|doesn.?t|not) (know|apply)|not (applicable|answered|asked)|no (answer|response)|prefer not|"
    r"^\W*(missing|skipped|declined|unknown|inapplicable|dk|n/?a)\W*$",
    re.IGNORECASE,
)


def read_statistical(content: bytes, suffix: str, drop_lines: Sequence[int], notes: list[str]) -> Table:
    """Answers keep their numeric codes. Codes that the file declares missing are so."""
    library, program = optional_module("pyreadstat"), "Stata" if suffix == ".dta" else "SPSS"
    read = library.read_dta if program == "Stata" else library.read_sav
    try:
        frame, described = read(io.BytesIO(content))
        declared = read(io.BytesIO(content), metadataonly=True, user_missing=True)[1].missing_ranges
    except (library.ReadstatError, library.PyreadstatError) as error:
        raise ValueError(f"it is not a whole file of {program} ({error})") from None
    if declared:
        notes.append(f"read its declared codes as missing in {name_columns(range(len(declared)), list(declared))}")
    table, measures = table_of_frame(frame, drop_lines), described.variable_measure
    table.codebook = Codebook(
        {name for name, measure in measures.items() if measure == "ordinal"},
        {name: text for name, text in described.column_names_to_labels.items() if text},
        described.variable_value_labels,
        {name for name, measure in measures.items() if measure == "nominal"},
    )
    return table


def labelled_as_no_answer(values: np.ndarray, names: list[str], codebook: Codebook) -> Iterator[tuple[str, Any, str]]:
    """Each variable, code and label for which a file says "refused" or the like, but declares nothing missing."""
    for j, name in enumerate(names):
        for code, label in codebook.value_labels.get(name, {}).items():
            if not isinstance(code, str) and NO_ANSWER.search(label) and (values[:, j] == code).any():
                yield name, np.format_float_positional(code, trim="-"), label
