"""What a cell of text means: a number, a missing value, or text."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "."})
LOGICAL = {"true": "1", "false": "0"}
is_number = re.compile(r"[-+−]?((\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|[iI]nf(inity)?)", re.ASCII).fullmatch
_is_plain = re.compile(r"-?\d{1,30}(?:\.\d*)?(?:[eE][-+]?\d\d?)?", re.ASCII).fullmatch  # surely a finite number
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
    if thousands:
        separator = r"\s" if thousands == " " else re.escape(thousands)
        distinct = np.array([re.sub(separator, "", cell) if is_grouped(cell) else cell for cell in distinct], object)
    # With a decimal comma the two marks change places, so that a cell with a point is no number.
    if decimal == ",":
        exchange = str.maketrans(",.", ".,")
        spelled = np.array([cell.translate(exchange) for cell in distinct], object)
    else:
        spelled = distinct.copy()

    # Most cells are plain numbers. Only the others take the slow steps.
    unusual = np.flatnonzero([match is None for match in map(_is_plain, spelled)])
    respelled = pd.Series(
        [LOGICAL.get(cell.lower()) or cell.replace("−", "-") for cell in spelled[unusual]], dtype=object
    )
    numeric = pd.to_numeric(respelled, errors="coerce").notna().to_numpy()
    spelled[unusual] = respelled.where(numeric).to_numpy()  # to_numeric's own values lose the last bit
    gaps = MISSING.difference(words)
    text = np.zeros(len(distinct), bool)
    text[unusual] = ~numeric & np.array([cell.lower() not in gaps for cell in distinct[unusual]], dtype=bool)
    return spelled.astype(float)[codes], text[codes]
