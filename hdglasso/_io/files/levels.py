"""Variables whose values are levels: their order, as the user or the file gives it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hdglasso._data.group_labels import as_number, evenly_spaced, plain_spelling, spellings_of_one
from hdglasso._data.tables import name_columns, numbers_of_levels
from hdglasso._data.yes_and_no import needs_an_order, no_then_yes
from hdglasso._io.files.cells import MISSING
from hdglasso._io.files.labels import named_variables
from hdglasso._io.files.options import ReadOptions, split_levels
from hdglasso._io.files.table import Codebook, spelled_option

Levels = dict[str, dict[float, object]]  # for each ordered variable, the name of each of its values


def spelled_levels(names: str | None, levels: Iterable[object]) -> str:
    """The option that gives these levels in this order."""

    def quoted(level: str) -> str:
        if set(level).isdisjoint(',="'):
            return level
        escaped = level.replace('"', '""')
        return f'"{escaped}"'

    listed = ",".join(quoted(str(level)) for level in levels)
    return spelled_option("--levels", [f"{names}={listed}" if names else listed])


class _Value(NamedTuple):
    """One distinct value of a variable."""

    rows: np.ndarray  # in which it stands
    names: list[object]  # what the user may call it, the plainest first
    is_gap: bool = False  # whether it is a word such as "none", which is missing unless it is listed as a level


def _distinct_values(column: np.ndarray, words: pd.DataFrame, value_labels: dict[float, str]) -> list[_Value]:
    """The distinct values of a variable: first the numbers in `column`, and then its `words`."""
    found = []
    for number in np.unique(column[~np.isnan(column)]).tolist():
        names = [number]
        if label := value_labels.get(number):
            names = [label, evenly_spaced(label), plain_spelling(label), number]
        found.append(_Value(rows=np.flatnonzero(column == number), names=names))
    for word, cells in words.groupby("cell"):
        names = [word, evenly_spaced(str(word)), plain_spelling(str(word))]
        found.append(_Value(rows=cells["row"].to_numpy(int), names=names, is_gap=str(word).lower() in MISSING))
    return found


def _positions(found: list[_Value], listed: Sequence[str]) -> list[int | None]:
    """The position of each value among the listed levels, or None for one that is not listed."""
    known: dict[object, int] = {as_number(level): k for k, level in enumerate(listed)}
    known |= {plain_spelling(level): k for k, level in enumerate(listed)}
    known |= {level: k for k, level in enumerate(listed)}  # last, so that the exact spelling wins

    def position_of(value: _Value) -> int | None:
        return next((known[name] for name in value.names if name in known), None)

    return list(map(position_of, found))


class LevelCoder:
    """Turns the levels of variables into numbers, in `values`, and takes them off the list of `text`."""

    def __init__(self, values: np.ndarray, text: pd.DataFrame, names: list[str], codebook: Codebook) -> None:
        self.values = values
        self.text = text
        self.names = names
        self.codebook = codebook
        self.levels: Levels = {}

    def _found_in(self, j: int) -> list[_Value]:
        value_labels = self.codebook.value_labels.get(self.names[j], {})
        return _distinct_values(self.values[:, j], self.text[self.text["column"] == j], value_labels)

    def _code(self, j: int, listed: Sequence[str], numbers: np.ndarray, *, must_fit: bool) -> bool:
        """Give variable j the `numbers` of the listed levels, if those cover it. Returns whether they did.

        With `must_fit`, a value that is not listed is an error.
        """
        if not must_fit and len(pd.unique(self.values[:, j])) > len(listed) + 1:  # one more, for NaN
            return False
        found = self._found_in(j)
        positions = _positions(found, listed)
        unplaced = [value for value, position in zip(found, positions) if position is None]
        unlisted = [value.names[0] for value in unplaced if not value.is_gap]
        if unlisted and must_fit:
            raise ValueError(f"column {self.names[j]!r} has {unlisted[0]!r}, which --levels does not list")
        if unlisted or len(unplaced) == len(found):
            return False
        for value, position in zip(found, positions):
            self.values[value.rows, j] = np.nan if position is None else numbers[position]
        self.text = self.text[self.text["column"] != j]
        self.levels[self.names[j]] = dict(zip(numbers.tolist(), listed))
        self.codebook.value_labels.pop(self.names[j], None)  # they were of the old codes
        return True

    def code_listed(self, options: ReadOptions) -> None:
        """Apply each --levels. Those that name their variables come first; the others take any that they cover."""
        for names, listed in sorted(map(split_levels, options.levels), key=lambda given: given[0] is None):
            has_repeats = len(set(listed)) < len(listed)
            if len(listed) < 2 or has_repeats or "" in listed:
                raise ValueError(
                    f"--levels needs two or more different levels apart by commas, not {','.join(listed)!r}"
                )
            if names in options.factors:
                continue
            candidates = named_variables([names], self.names, "--levels") if names else self.names
            wanted = set(candidates) - set(self.levels)
            numbers = numbers_of_levels(pd.Index(listed))
            coded = [
                self._code(j, listed, numbers, must_fit=bool(names))
                for j, name in enumerate(self.names)
                if name in wanted
            ]
            if not any(coded):
                raise ValueError(f"no variable has only the levels {', '.join(map(repr, listed))} that --levels lists")

    def drop_gap_words(self) -> None:
        """Words such as "none" were kept in case they were levels. Those that are left are missing values."""
        self.text = self.text[~self.text["cell"].str.lower().isin(MISSING)]

    def _two_words(self, j: int) -> list[str] | None:
        """The words of a variable, sorted, if it has at most two and nobody has arranged them."""
        name = self.names[j]
        in_file = list(self.codebook.factors.get(name, {}).values())
        if name in self.levels or in_file != sorted(in_file):
            return None
        if len(pd.unique(self.values[:, j])) > 3:  # two codes and NaN
            return None
        words = [value.names[0] for value in self._found_in(j)]
        if not words or not all(isinstance(word, str) for word in words):
            return None
        distinct = sorted({plain_spelling(str(word)): str(word) for word in words}.values())
        return distinct if len(distinct) <= 2 else None

    def code_two_levels(self) -> None:
        """For a binary model: two words, or the labels of two codes, in the order that their meaning gives."""
        with_text = set(self.text["column"])
        untold = {}  # the pairs of words whose meaning gives no order, by column
        for j, name in enumerate(self.names):
            if j not in with_text and name not in self.codebook.value_labels:
                continue
            words = self._two_words(j)
            if not words:
                continue
            numbers = np.arange(len(words), dtype=float)
            by_meaning = no_then_yes(words) if len(words) == 2 else None
            if by_meaning:
                self._code(j, by_meaning, numbers, must_fit=True)
            elif j in with_text:  # codes whose labels do not tell keep their order
                self._code(j, words, numbers, must_fit=True)
                if len(words) == 2:
                    untold[j] = words
        if needs_an_order(list(untold.values()), len(self.names)):
            first, second = next(iter(untold.values()))
            remedy = " ".join(spelled_levels(None, pair) for pair in dict.fromkeys(map(tuple, untold.values())))
            raise ValueError(
                f"the words in {name_columns(untold, list(self.names))}, such as {first!r} and {second!r}, do not tell "
                f"which counts as 1; with that one last, pass {remedy}"
            )

    def _distinct_words(self, j: int, *, is_declared: bool) -> list[str]:
        """A variable's levels. Those that differ only in case may be one, or genotypes such as "Aa" and "aa"."""
        words = list(dict.fromkeys(evenly_spaced(str(value.names[0])) for value in self._found_in(j)))
        if not is_declared and (spellings := spellings_of_one(words)):
            raise ValueError(
                f"column {self.names[j]!r} has {' beside '.join(map(repr, spellings))}; spell them alike, or if they "
                f"differ, pass {spelled_option('--nominal', [self.names[j]])}"
            )
        return words

    def code_unordered(self, declared: set[str]) -> None:
        """For a mixed model: the variables of words, and those that the user or the file calls nominal.

        A word among numbers is left, since that is as a rule a mistake or a code for a missing value.
        """
        with_text = set(self.text["column"])
        for j, name in enumerate(self.names):
            is_nominal = name in declared or name in self.codebook.nominal
            if j in with_text and (is_nominal or np.isnan(self.values[:, j]).all()):
                words = self._distinct_words(j, is_declared=name in declared)
                self._code(j, words, np.arange(len(words), dtype=float), must_fit=True)
            elif not is_nominal:
                continue
            elif name not in self.levels and name not in self.codebook.factors:
                labels = self.codebook.value_labels.get(name, {})
                self.levels[name] = {number: labels.get(number, number) for number in self._observed(j)}
            self.codebook.nominal.add(name)

    def _observed(self, j: int) -> list[float]:
        column = self.values[:, j]
        return np.unique(column[~np.isnan(column)]).tolist()

    def reject_lost_orders(self, declared: set[str]) -> None:
        """Raise a ValueError if the file says that a variable is ordered, but neither it nor the user says how."""
        unsettled = self.codebook.order_lost - declared - set(self.levels)
        lost = [j for j, name in enumerate(self.names) if name in unsettled]
        if not lost:
            return
        words = sorted(set(self.text["cell"][self.text["column"] == lost[0]]))
        if words:
            remedy = f"with the lowest first, pass {spelled_levels(None, words)}"
        else:
            remedy = "list it with --levels, or if it is that of the numbers, pass "
            remedy += spelled_option("--ordinal", (self.names[j] for j in lost if self._observed(j)))
        raise ValueError(
            f"it says that {name_columns(lost, list(self.names))} has an order, but does not keep which; {remedy}"
        )

    def ordered_variables(self, declared: set[str]) -> Levels:
        """The levels of the variables coded here, of the file's own ordered ones, and of those `declared` ordinal."""
        levels: Levels = {}
        for j, name in enumerate(self.names):
            if name in self.levels:
                levels[name] = self.levels[name]
            elif name in self.codebook.factors:
                levels[name] = dict(self.codebook.factors[name])
            elif name in declared or name in self.codebook.ordinal:
                labels = self.codebook.value_labels.get(name, {})
                levels[name] = {number: labels.get(number, number) for number in self._observed(j)}
        return levels
