"""What a cell of text means: a number, a missing value, or text."""

import re

import numpy as np
import pandas as pd

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "."})
LOGICAL = {"true": "1", "false": "0"}
is_number = re.compile(r"[-+−]?((\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|[iI]nf(inity)?)", re.ASCII).fullmatch
is_integer = re.compile(r"-?\d+|\de\+0\d", re.ASCII).fullmatch  # R writes row 100000 as 1e+05
is_grouped = re.compile(r"[-+−]?[1-9]\d{0,2}([.,'\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?").fullmatch


def is_text(cell: str) -> bool:
    return not (is_number(cell) or cell.lower() in MISSING or cell.lower() in LOGICAL)


def to_numbers(cells: np.ndarray, decimal: str = ".", thousands: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """NaN where a cell is missing or is text, and whether it is text. Each distinct cell is parsed once."""
    codes, distinct = pd.factorize(cells)
    if thousands:
        distinct = [re.sub(r"\s" if thousands == " " else re.escape(thousands), "", cell) if is_grouped(cell) else cell
                    for cell in distinct]  # fmt: skip
    spelling = str.maketrans("−,.", "-.," if decimal == "," else "-,.")
    plain = pd.Series([LOGICAL.get(cell.lower()) or cell.translate(spelling) for cell in distinct], dtype=object)
    numeric = pd.to_numeric(plain, errors="coerce").notna().to_numpy()
    text = ~numeric & [cell.lower() not in MISSING for cell in distinct]
    return plain.where(numeric).to_numpy(float)[codes], text[codes]  # to_numeric's own values lose the last bit


def counts_up(values: np.ndarray) -> bool:
    """0, 1, 2, ... or 1, 2, 3, ..."""
    return len(values) > 1 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def distinct_integers(values: np.ndarray) -> bool:
    return len(values) > 2 and bool((np.round(values) == values).all() and np.diff(np.sort(values)).all())
