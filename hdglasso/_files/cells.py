"""What a cell of text means: a number, a missing value, or text."""

import re

import numpy as np

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "."})
LOGICAL = {"true": 1.0, "false": 0.0}
NUMBER = re.compile(r"[-+−]?((\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|[iI]nf(inity)?)", re.ASCII)
INTEGER = re.compile(r"-?\d{1,18}", re.ASCII)
# 1,234 and 1.234 may each be a fraction or a thousand and more.
COULD_GROUP_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def is_text(cell: str) -> bool:
    return not (is_number(cell) or is_missing(cell) or cell.lower() in LOGICAL)


def as_integers(cells: list[str]) -> np.ndarray | None:
    """None unless every cell is written as a whole number. R writes row 100000 as 1e+05."""
    if all(INTEGER.fullmatch(cell) or re.fullmatch(r"\de\+0\d", cell) for cell in cells):
        return np.array([int(float(cell)) if "e" in cell else int(cell) for cell in cells], dtype=np.int64)
    return None


def counts_up(values: np.ndarray | None) -> bool:
    """0, 1, 2, ... or 1, 2, 3, ..."""
    return values is not None and len(values) > 1 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def to_numbers(cells: list[str], decimal: str) -> tuple[np.ndarray, list[int]]:
    """NaN where a cell is missing or is text, and the positions of the text."""
    joined = "\0".join(cells)
    if joined.isascii() and "_" not in joined and (decimal == "." or "." not in joined):
        try:
            return np.array(joined.replace(decimal, ".").split("\0"), dtype=float).reshape(len(cells)), []
        except ValueError:
            pass
    values, text, other_mark = np.full(len(cells), np.nan), [], "," if decimal == "." else "."
    for j, cell in enumerate(cells):
        if is_number(cell) and other_mark not in cell:
            values[j] = float(cell.replace(",", ".").replace("−", "-"))
        elif cell.lower() in LOGICAL:
            values[j] = LOGICAL[cell.lower()]
        elif not is_missing(cell):
            text.append(j)
    return values, text
