"""What a cell of text means: a number, a missing value, or text."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "."})
LOGICAL = {"true": "1", "false": "0"}
is_number = re.compile(r"[-+−]?((\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|[iI]nf(inity)?)", re.ASCII).fullmatch
is_integer = re.compile(r"-?\d+|\de\+0\d", re.ASCII).fullmatch  # R writes row 100000 as 1e+05
# A number with thousands separators, such as 1,234,567.8. The first group of the match is the separator.
is_grouped = re.compile(r"[-+−]?[1-9]\d{0,2}([.,'\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?").fullmatch


def is_text(cell: str) -> bool:
    return not (is_number(cell) or cell.lower() in MISSING or cell.lower() in LOGICAL)


def to_numbers(
    cells: np.ndarray, decimal: str = ".", thousands: str | None = None, words: Collection[str] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """The number in each cell, NaN where it is missing or is text; and for each cell, whether it is text.

    The `words`, in lower case, count as text even if they usually mean a missing value, as "none" does.
    """
    codes, distinct = pd.factorize(cells)  # so that each is parsed once
    gaps = MISSING.difference(words)
    if thousands:
        separator = r"\s" if thousands == " " else re.escape(thousands)
        distinct = [re.sub(separator, "", cell) if is_grouped(cell) else cell for cell in distinct]
    # With a decimal comma the two marks change places, so that a cell with a point is no number.
    spelling = str.maketrans("−,.", "-.," if decimal == "," else "-,.")
    plain = pd.Series([LOGICAL.get(cell.lower()) or cell.translate(spelling) for cell in distinct], dtype=object)
    numeric = pd.to_numeric(plain, errors="coerce").notna().to_numpy()
    text = ~numeric & np.array([cell.lower() not in gaps for cell in distinct], dtype=bool)
    return plain.where(numeric).to_numpy(float)[codes], text[codes]  # to_numeric's own values lose the last bit
