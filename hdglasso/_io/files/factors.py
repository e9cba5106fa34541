"""The columns that label the rows with a group or a subject. Their cells are text, whatever they look like."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hdglasso._data.group_labels import as_number, negative_codes, plain_spelling, spellings_of_one
from hdglasso._io.files.cells import MISSING
from hdglasso._io.files.doubts import Doubt
from hdglasso._io.files.doubts.codes import CODES
from hdglasso._io.files.levels import spelled_levels
from hdglasso._io.files.options import ReadOptions, split_levels
from hdglasso._io.files.statistical import NO_ANSWER
from hdglasso._io.files.table import Table, arranged_levels, as_written, spelled_option

LEAST_CODE = 9  # a smaller number is too often a group's own to be suspected of meaning "no answer"
LEAST_GAP = 3  # a number such as 9 or 99 is a code if it lies further than this above the groups' own


@dataclass(frozen=True)
class Labels:
    """One column that labels the rows, with what its file says of its levels."""

    cells: np.ndarray  # as they are written, with "" for a gap
    value_labels: dict[Any, str] = field(default_factory=dict)
    order: list[str] | None = None  # of the levels, if the file has one

    def of_rows(self, rows: np.ndarray) -> "Labels":
        return Labels(cells=self.cells[rows], value_labels=self.value_labels, order=self.order)

    def name_of(self, level: str) -> str:
        """The file's label for this level, or else the level itself."""
        return self.value_labels.get(as_number(level)) or self.value_labels.get(level) or level


def labels_in_table(table: Table, name: str) -> Labels | None:
    """The table's column of this name, or None if it has no such column."""
    header = table.header or []
    if header.count(name) > 1:
        raise ValueError(f"it has several columns called {name!r}")
    if name not in header:
        return None
    cells = table.written[header.index(name)]
    codebook = table.codebook
    if name in codebook.factors:
        return Labels(cells, order=list(codebook.factors[name].values()))
    return Labels(cells, value_labels=codebook.value_labels.get(name, {}), order=codebook.arranged.get(name))


def labels_in_series(column: pd.Series) -> Labels:
    return Labels(as_written(column), order=arranged_levels(column))


def is_declared_missing(level: str, name: str, labels: Labels, options: ReadOptions) -> bool:
    """Whether the level is empty, or --na-values names it: as it is written, by its label or by its number."""
    codes = {code.removeprefix(f"{name}=") for code in options.na_values}
    if not level or level in codes or labels.name_of(level) in codes:
        return True
    number = as_number(level)
    return number is not None and number in map(as_number, codes)


def _are_numbers(levels: list[str]) -> bool:
    return all(as_number(level) is not None for level in levels)


def codes_among(levels: list[str], labels: Labels, is_subject: bool) -> list[str]:
    """The levels that stand for no answer: by their label in the file, or else by their number."""
    unlabelled = [level for level in levels if labels.name_of(level) == level]
    labelled = [level for level in levels if labels.name_of(level) != level]
    codes = [level for level in labelled if NO_ANSWER.search(labels.name_of(level))]
    codes += map(str, negative_codes(unlabelled))
    if len(levels) <= 2 or is_subject:  # either of two groups is needed, and a subject may have any number
        return codes
    numbers = {level: number for level in levels if (number := as_number(level)) is not None}
    suspects = {level: number for level, number in numbers.items() if number >= LEAST_CODE and number in CODES}
    highest = max((number for level, number in numbers.items() if level not in suspects), default=0)
    codes += [level for level, number in suspects.items() if level in unlabelled and number > highest + LEAST_GAP]
    return codes


def _doubts(name: str, levels: list[str], labels: Labels, options: ReadOptions) -> Iterator[Doubt]:
    """The levels that may mean a missing value, and those that may be two spellings of one."""

    def declared(codes: list[str]) -> str:
        return spelled_option("--na-values", (f"{name}={code}" for code in codes))

    is_subject = name in (options.subject, options.days)
    if words := [level for level in levels if level.lower() in MISSING]:
        yield Doubt(f"{words[0]!r} in column {name!r} could be a label or a missing value", declared(words))
    if codes := codes_among(levels, labels, is_subject):
        yield Doubt(f"{labels.name_of(codes[0])!r} in column {name!r} looks like a missing-value code", declared(codes))
    if spellings := spellings_of_one(levels):
        distinct = {plain_spelling(level): level for level in reversed(levels)}
        remedy = spelled_levels(name, sorted(distinct.values()))
        yield Doubt(f"column {name!r} has {' beside '.join(map(repr, spellings))}", remedy)


def _listed_order(name: str, options: ReadOptions) -> list[str] | None:
    """The levels that --levels lists for this column, if it does."""
    return next((levels for names, levels in map(split_levels, options.levels) if names == name), None)


def _as_listed(name: str, found: list[str], labels: Labels, listed: list[str]) -> dict[str, str]:
    """For each level found, the one that the user listed: to the letter, or else but for its spelling."""
    known = {plain_spelling(level): level for level in listed} | {level: level for level in listed}
    matched = {}
    for level in found:
        shown = labels.name_of(level)
        spellings = level, shown, plain_spelling(level), plain_spelling(shown), level.removesuffix(".0")
        if match := next((known[spelling] for spelling in spellings if spelling in known), None):
            matched[level] = match
        elif level.lower() not in MISSING:
            raise ValueError(f"column {name!r} has {shown!r}, which --levels does not list")
    return matched


def _numbered_groups(found: list[str], labels: Labels) -> dict[str, str]:
    """The name of each numbered group, in numerical order. 1 and 1.0 are one group.

    The file's labels serve as names, unless two groups would then share one.
    """
    found = sorted(found, key=float)
    plain = {level: level.removesuffix(".0") for level in found}
    named = {level: labels.name_of(plain[level]) for level in found}
    are_distinct = len(set(named.values())) == len(set(plain.values()))
    return named if are_distinct else plain


def factor_of(name: str, labels: Labels, options: ReadOptions) -> tuple[pd.Categorical, list[Doubt]]:
    """The column as a categorical, with any doubts about its levels.

    It is ordered if its levels are numbers, or if the file or the user gives their order.
    """
    found = [level for level in sorted(set(labels.cells)) if not is_declared_missing(level, name, labels, options)]
    listed = _listed_order(name, options)
    doubts: list[Doubt] = []
    numbers = [level for level in found if level.lower() not in MISSING]
    # In each case, `names` maps a level as it is written to its category. A level without one becomes a gap.
    if listed is not None:
        names = _as_listed(name, found, labels, listed)
        order = listed
        is_ordered = True
    elif _are_numbers(numbers):  # among which NA can only be a gap
        doubts += _doubts(name, numbers, labels, options)
        names = {level: level for level in numbers} if name == options.subject else _numbered_groups(numbers, labels)
        order = list(names.values())
        is_ordered = True
    else:
        doubts += _doubts(name, found, labels, options)
        names = {level: labels.name_of(level) for level in found}
        order = list(names.values())
        is_ordered = False
    if listed is None and labels.order is not None:
        order = [names[level] for level in labels.order if level in names]
        is_ordered = True
    if not names:
        raise ValueError(f"column {name!r} is empty, so it labels no row")
    cells = pd.Series(labels.cells).map(names)
    return pd.Categorical(cells, categories=list(dict.fromkeys(order)), ordered=is_ordered), doubts
