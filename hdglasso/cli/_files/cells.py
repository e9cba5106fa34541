"""What a cell of text means: a number, a missing value, or text."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "."})
LOGICAL = {"true": "1", "false": "0"}
is_number = re.compile(r"[-+−]?((\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|[iI]nf(inity)?)", re.ASCII).fullmatch
is_integer = re.compile(r"-?\d+|\de\+0\d", re.ASCII).fullmatch  # R writes row 100000 as 1e+05
is_grouped = re.compile(r"[-+−]?[1-9]\d{0,2}([.,'\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?").fullmatch


def is_text(cell: str) -> bool:
    return not (is_number(cell) or cell.lower() in MISSING or cell.lower() in LOGICAL)


def to_numbers(
    cells: np.ndarray, decimal: str = ".", thousands: str | None = None, words: Collection[str] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """NaN where a cell is missing or is text, and whether it is text. These `words`, in lower case, are never gaps."""
    codes, distinct = pd.factorize(cells)  # so that each is parsed once
    gaps = MISSING.difference(words)
    if thousands:
        distinct = [re.sub(r"\s" if thousands == " " else re.escape(thousands), "", cell) if is_grouped(cell) else cell
                    for cell in distinct]  # fmt: skip
    spelling = str.maketrans("−,.", "-.," if decimal == "," else "-,.")
    plain = pd.Series([LOGICAL.get(cell.lower()) or cell.translate(spelling) for cell in distinct], dtype=object)
    numeric = pd.to_numeric(plain, errors="coerce").notna().to_numpy()
    text = ~numeric & np.array([cell.lower() not in gaps for cell in distinct], dtype=bool)
    return plain.where(numeric).to_numpy(float)[codes], text[codes]  # to_numeric's own values lose the last bit
