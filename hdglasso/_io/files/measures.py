"""The columns of a study's design that may hold numbers: covariates, weights, days and times."""

import numpy as np

from hdglasso._io.files.cells import is_grouped, is_number, to_numbers
from hdglasso._io.files.doubts import Doubt
from hdglasso._io.files.factors import Labels, codes_among, is_declared_missing
from hdglasso._io.files.layout import decimal_mark, declared_decimal_mark
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.records import Record
from hdglasso._io.files.table import spelled_option


def _looks_numeric(cell: str) -> bool:
    return bool(is_number(cell) or is_grouped(cell))


def holds_levels(name: str, labels: Labels, options: ReadOptions) -> bool:
    """Whether the column names groups of rows: it is mostly words, or the file or the user says so."""
    if name in (*options.groups, options.subject, *options.categorical):
        return True
    if name in (options.weight, options.times):
        return False
    found = {cell for cell in labels.cells if not is_declared_missing(cell, name, labels, options)}
    is_labelled = all(labels.name_of(cell) != cell for cell in found)
    return is_labelled or labels.order is not None or 2 * sum(map(_looks_numeric, found)) <= len(found)


def _decimal_mark_of(name: str, cells: list[str], options: ReadOptions) -> str:
    records = [Record(line, [cell], False, False) for line, cell in enumerate(cells)]
    try:
        return declared_decimal_mark(options) or decimal_mark(lambda: iter(records), 0, set(), None)
    except ValueError:
        doubtful = next(filter(is_grouped, cells))
        mark = "," if "," in doubtful else "."
        raise ValueError(
            f"{doubtful!r} in column {name!r} could be a fraction or have a thousands separator; "
            f"pass --decimal {mark} or --thousands {mark}"
        ) from None


def numbers_of(name: str, labels: Labels, options: ReadOptions) -> tuple[np.ndarray, list[Doubt]]:
    """The column's numbers, with NaN for a gap, and any doubts about them."""

    def declared(codes: list[str]) -> str:
        return spelled_option("--na-values", (f"{name}={code}" for code in codes))

    found = [cell for cell in sorted(set(labels.cells)) if not is_declared_missing(cell, name, labels, options)]
    cells = np.where(np.isin(labels.cells, found), labels.cells, "")
    numbers, is_text = to_numbers(cells, _decimal_mark_of(name, found, options), options.thousands)
    if is_text.any():
        word = cells[is_text.argmax()]
        remedy = declared([word])
        if grouped := is_grouped(word):
            remedy = spelled_option("--thousands", [grouped[1].strip() or "space"])
        elif name in options.covariates:
            remedy += f", or {spelled_option('--categorical', [name])} if its values are levels"
        raise ValueError(f"column {name!r} holds {word!r}, which is not a number; correct it, or pass {remedy}")
    codes = codes_among(found, labels, is_subject=name not in options.covariates)
    if not codes:
        return numbers, []
    finding = f"{labels.name_of(codes[0])!r} in column {name!r} looks like a missing-value code"
    return numbers, [Doubt(finding, declared(codes))]
