"""Reads each column of a mixed table as Gaussian, categorical or a count.

Levels without an order are numbered from the commonest, and ties by where they first stand. So the numbers that are
fitted do not depend on what the levels are called, or on how a categorical lists them.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._base.arguments import check_choice
from hdglasso._base.errors import warn
from hdglasso._data.columns import Columns, Level, plain_levels
from hdglasso._data.containers import LabelledMatrix
from hdglasso._data.group_labels import as_number, spellings_of_one
from hdglasso._data.intake import dense_rows
from hdglasso._data.opened import Table
from hdglasso._data.preparation import Preparation
from hdglasso._data.rows import DenseRows
from hdglasso._data.tables import Labels, holds_numbers, labels_at, name_columns
from hdglasso._data.yes_and_no import no_then_yes

KINDS = ("gaussian", "categorical", "count")
MOST_LEVELS = 50  # each is a regression of its own
FEW_LEVELS = 8  # with more, a column is free text if its levels have under so many rows on average:
FEWEST_ROWS_PER_LEVEL = 3
MOST_NUMBERS_AMONG_WORDS = 0.5  # as a share of the rows; with more, the words are likely mistakes
SIGNED_CODES = ({0, 1}, {-1, 1})  # other pairs of numbers that are declared categorical are only names


def _declared_kinds(kinds: Any, labels: Labels | None, p: int) -> list[str | None]:
    """For each column, the kind that the caller gives it, if any."""
    if kinds is None:
        return [None] * p
    if isinstance(kinds, str):
        kinds = [kinds] * p
    if isinstance(kinds, Mapping) or hasattr(kinds, "iloc"):
        names = labels_at(range(p), labels)
        kinds = dict(kinds)
        if unknown := [name for name in kinds if name not in names]:
            raise ValueError(f"kinds names {unknown[0]!r}, which is not one of the variables")
        kinds = [kinds.get(name) for name in names]
    if len(kinds) != p:
        raise ValueError(f"kinds has {len(kinds)} entries for {p} variables; a mapping may name only some")
    return [
        None if kind is None else check_choice(f"the kind of {name_columns([j], labels)}", kind, KINDS)
        for j, kind in enumerate(kinds)
    ]


def _reject_numbers_as_text(codes: np.ndarray, levels: list[Any], position: int, labels: Labels | None) -> None:
    """One word such as "n/a" turns a column of numbers into text, and each of its values would become a level."""
    is_number = np.array([as_number(level) is not None for level in levels], bool)
    if len(levels) <= 2:  # two levels are binary, whatever they are called
        return
    observed = codes[codes >= 0]
    if is_number[observed].mean() <= MOST_NUMBERS_AMONG_WORDS:
        return
    words = [level for level, numeric in zip(levels, is_number) if not numeric]
    finding = f"holds {words[0]!r} among its numbers" if words else "holds numbers as text"
    raise ValueError(
        f"{name_columns([position], labels)} {finding}; make it numeric, with NaN for what is missing, or if its "
        f"values are levels without an order, {advice.get().declare_categorical(labels_at([position], labels))}"
    )


def _with_numbered_words(frame: Any, declared: list[str | None], labels: Labels | None) -> tuple[Any, dict[int, Any]]:
    """The frame with numbers for its text and its unordered categories; and by position, those numbers' names."""
    import pandas as pd

    frame = frame.copy(deep=False)
    names = {}
    for j, dtype in enumerate(frame.dtypes.tolist()):
        if dtype.kind not in "OU" or getattr(dtype, "ordered", False):
            continue
        column = frame.iloc[:, j]
        is_categorical = declared[j] == "categorical" or (hasattr(dtype, "categories") and declared[j] is None)
        if not is_categorical and holds_numbers(column.astype(object)):
            frame.isetitem(j, column.astype(object))
            continue
        if declared[j] not in (None, "categorical"):
            raise ValueError(f"kinds calls {name_columns([j], labels)} {declared[j]!r}, but it holds text")
        codes, levels = pd.factorize(column)
        if not is_categorical:
            _reject_numbers_as_text(codes, levels.tolist(), j, labels)
        is_blank = np.array([isinstance(level, str) and not level.strip() for level in levels] + [True])
        frame.isetitem(j, np.where(is_blank[codes], np.nan, codes))
        names[j] = {code: level for code, level in enumerate(levels.tolist()) if not is_blank[code]}
    return frame, names


class _Read(NamedTuple):
    values: np.ndarray
    kind: str  # as `Estimate.variables` has it
    levels: tuple[Level, ...] = ()


class _Column:
    """One column's numbers, with the `names` of those if they stand for levels."""

    def __init__(self, values: np.ndarray, names: Mapping[Any, Any], position: int, labels: Labels | None) -> None:
        self.values = values
        self._names = names
        self._where = name_columns([position], labels)
        self._label = labels_at([position], labels)
        self._ends = values.min(), values.max()

    def _levels(self, numbers: Any) -> tuple[Level, ...]:
        return plain_levels([self._names.get(number, number) for number in np.asarray(numbers).tolist()])

    def _refusal(self, finding: str) -> ValueError:
        return ValueError(f"{self._where} {finding}; {advice.get().drop_columns(self._label)}")

    @property
    def has_two_values(self) -> bool:
        return bool(np.isin(self.values, self._ends).all())

    def require_variation(self) -> None:
        if self._ends[0] == self._ends[1]:
            raise self._refusal(f"has a single level, {self._levels(self._ends)[0]!r}, so it depends on nothing")

    def as_gaussian(self) -> _Read:
        return _Read(self.values, "continuous", self._levels(list(self._names)))

    def as_count(self) -> _Read:
        for wrong, what in ((self.values < 0, "is negative"), (self.values % 1 > 0, "is no whole number")):
            if wrong.any():
                raise ValueError(f"{self._where} is a count, but has {self.values[wrong][0]:g}, which {what}")
        return _Read(self.values, "count")

    def as_binary(self, no: float, yes: float) -> _Read:
        return _Read((self.values == yes).astype(float), "binary", self._levels([no, yes]))

    def in_order(self) -> _Read:
        return self.as_binary(*self._ends)

    def _check_spellings(self, levels: tuple[Level, ...], is_declared: bool) -> None:
        """Refuse levels such as "Male" and "male". A declared column may have them, since "Aa" and "aa" do differ."""
        if not (spellings := spellings_of_one(levels)):
            return
        finding = f"{self._where} has {' beside '.join(map(repr, spellings))}"
        if not is_declared:
            raise ValueError(
                f"{finding}; spell them alike, or if they differ, {advice.get().declare_categorical(self._label)}"
            )
        warn(f"{finding}, which count as different levels")

    def as_categorical(self, is_declared: bool) -> _Read:
        """Two levels have a sign only if their names tell which is more."""
        numbers, first_rows, codes, counts = np.unique(self.values, True, True, True)
        levels = self._levels(numbers)
        count = len(levels)
        if count > MOST_LEVELS or count > max(FEW_LEVELS, len(codes) / FEWEST_ROWS_PER_LEVEL):
            raise self._refusal(
                f"has {count:,} different values in {len(codes):,} rows, such as {levels[0]!r}, as free text or "
                f"ids would. A categorical variable needs at most {MOST_LEVELS} levels that recur"
            )
        self._check_spellings(levels, is_declared)
        if count == 2 and (told := _told_order(levels)):
            return self.as_binary(*(numbers[levels.index(level)] for level in told))
        order = np.lexsort((first_rows, -counts))
        return _Read(order.argsort()[codes].astype(float), "categorical", self._levels(numbers[order]))


def _told_order(levels: tuple[Any, ...]) -> list[Any] | None:
    if any(isinstance(level, str) for level in levels):
        return no_then_yes(levels)
    return sorted(levels) if set(levels) in SIGNED_CODES else None


def _read(column: _Column, kind: str | None, is_nominal: bool) -> _Read:
    column.require_variation()
    if kind == "categorical" or is_nominal:
        return column.as_categorical(is_declared=kind is not None)
    if kind == "count":
        return column.as_count()
    if kind is None and column.has_two_values:
        return column.in_order()
    return column.as_gaussian()


def as_mixed(table: Table, kinds: Any, missing: str) -> DenseRows:
    """Gaussian values and counts as they are, and levels as their numbers from 0."""
    import pandas as pd

    labels = table.labels
    contents = table.contents
    if not (table.is_frame or isinstance(contents, LabelledMatrix)) and np.asarray(contents).dtype.kind in "OUS":
        contents = pd.DataFrame(contents).infer_objects() if np.ndim(contents) == 2 else contents
    words: dict[int, Any] = {}
    if hasattr(contents, "iloc") and contents.ndim == 2:
        contents, words = _with_numbered_words(contents, _declared_kinds(kinds, labels, contents.shape[1]), labels)
    given = dense_rows(replace(table, contents=contents), Preparation(missing=missing), ["complete"])

    read = []
    declared = _declared_kinds(kinds, labels, given.p)
    for j, (label, values) in enumerate(zip(labels_at(range(given.p), labels), given.rows.T.copy())):
        column = _Column(values, words.get(j) or table.levels.get(label, {}), j, labels)
        read.append(_read(column, declared[j], j in words))
    columns = Columns("mixed", tuple((j, each.kind, each.levels) for j, each in enumerate(read)))
    data = np.column_stack([each.values for each in read])
    return replace(given, data=data, labels=labels, preparation=replace(given.preparation, columns=columns))
