"""Variables whose values are levels: their order, as the user or the file gives it."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from hdglasso._core import as_number, name_columns, needs_an_order, no_then_yes, numbers_of_levels, plain_spelling
from hdglasso.cli._files.cells import MISSING
from hdglasso.cli._files.labels import named_variables
from hdglasso.cli._files.options import ReadOptions, split_levels
from hdglasso.cli._files.table import Codebook, spelled_option

Levels = dict[str, dict[float, object]]  # for each ordered variable, the name of each of its values


def spelled_levels(names: str | None, levels: Iterable[object]) -> str:
    """The option that gives these levels in this order."""

    def quoted(level: str) -> str:
        return '"{}"'.format(level.replace('"', '""')) if set(level) & set(',="') else level

    listed = ",".join(quoted(str(level)) for level in levels)
    return spelled_option("--levels", [f"{names}={listed}" if names else listed])


def _cells_of(
    column: np.ndarray, words: pd.DataFrame, value_labels: dict[float, str]
) -> list[tuple[np.ndarray, list[object]]]:
    """For each distinct value of a variable: its rows, and what the user may call it."""
    found: list[tuple[np.ndarray, list[object]]] = []
    for number in np.unique(column[~np.isnan(column)]).tolist():
        label = value_labels.get(number)
        found.append((np.flatnonzero(column == number), [label, plain_spelling(label), number] if label else [number]))
    for word, cells in words.groupby("cell"):
        found.append((cells["row"].to_numpy(int), [word, plain_spelling(str(word))]))
    return found


def _positions(found: list[tuple[np.ndarray, list[object]]], listed: Sequence[str]) -> list[int | None]:
    """Of each distinct value among the listed levels."""
    known: dict[object, int] = {as_number(level): k for k, level in enumerate(listed)}
    known |= {plain_spelling(level): k for k, level in enumerate(listed)}
    known |= {level: k for k, level in enumerate(listed)}
    return [next((known[name] for name in names if name in known), None) for _, names in found]


def _is_gap(names: list[object]) -> bool:
    return isinstance(names[0], str) and len(names) == 2 and names[0].lower() in MISSING


class LevelCoder:
    """Turns the levels of variables into numbers, in `values`, and takes them off the list of `text`."""

    def __init__(self, values: np.ndarray, text: pd.DataFrame, names: list[str], codebook: Codebook) -> None:
        self.values, self.text, self.names, self.codebook = values, text, names, codebook
        self.levels: Levels = {}

    def _found_in(self, j: int) -> list[tuple[np.ndarray, list[object]]]:
        value_labels = self.codebook.value_labels.get(self.names[j], {})
        return _cells_of(self.values[:, j], self.text[self.text["column"] == j], value_labels)

    def _code(self, j: int, listed: Sequence[str], numbers: np.ndarray, *, must_fit: bool) -> bool:
        """Whether the listed levels cover variable j, which then has their `numbers`."""
        if not must_fit and len(pd.unique(self.values[:, j])) > len(listed) + 1:
            return False
        found = self._found_in(j)
        positions = _positions(found, listed)
        unlisted = [
            names[0] for (_, names), position in zip(found, positions) if position is None and not _is_gap(names)
        ]
        if unlisted and must_fit:
            raise ValueError(f"column {self.names[j]!r} has {unlisted[0]!r}, which --levels does not list")
        if unlisted or all(position is None for position in positions):
            return False
        for (rows, _), position in zip(found, positions):
            self.values[rows, j] = np.nan if position is None else numbers[position]
        self.text = self.text[self.text["column"] != j]
        self.levels[self.names[j]] = dict(zip(numbers.tolist(), listed))
        self.codebook.value_labels.pop(self.names[j], None)  # they were of the old codes
        return True

    def code_listed(self, options: ReadOptions) -> None:
        """Levels without names hold for every variable that has no others. Those with names come first."""
        for names, listed in sorted(map(split_levels, options.levels), key=lambda given: given[0] is None):
            if len(set(listed)) < max(len(listed), 2) or "" in listed:
                raise ValueError(
                    f"--levels needs two or more different levels apart by commas, not {','.join(listed)!r}"
                )
            if names in options.factors:
                continue
            wanted = set(named_variables([names], self.names, "--levels") if names else self.names) - set(self.levels)
            numbers = numbers_of_levels(pd.Index(listed))
            coded = [
                self._code(j, listed, numbers, must_fit=bool(names))
                for j, name in enumerate(self.names)
                if name in wanted
            ]
            if not any(coded):
                raise ValueError(f"no variable has only the levels {', '.join(map(repr, listed))} that --levels lists")
        self.text = self.text[~self.text["cell"].str.lower().isin(MISSING)]  # as they are where they are no level

    def _two_words(self, j: int) -> list[str] | None:
        """The words of a variable, sorted, if it has at most two and nobody has arranged them."""
        name = self.names[j]
        in_file = list(self.codebook.factors.get(name, {}).values())
        if name in self.levels or in_file != sorted(in_file) or len(pd.unique(self.values[:, j])) > 3:
            return None
        words = [names[0] for _, names in self._found_in(j)]
        if not words or not all(isinstance(word, str) for word in words):
            return None
        distinct = sorted({plain_spelling(str(word)): str(word) for word in words}.values())
        return distinct if len(distinct) <= 2 else None

    def code_two_levels(self) -> None:
        """For a binary model: two words, or the labels of two codes, in the order that their meaning gives."""
        with_text = set(self.text["column"])
        untold = {}
        for j, name in enumerate(self.names):
            words = self._two_words(j) if j in with_text or name in self.codebook.value_labels else None
            told = no_then_yes(words) if words and len(words) == 2 else None
            if words and (told or j in with_text):  # codes whose labels do not tell keep their order
                self._code(j, told or words, np.arange(len(words), dtype=float), must_fit=True)
            if words and len(words) == 2 and not told and j in with_text:
                untold[j] = words
        if needs_an_order(list(untold.values()), len(self.names)):
            first, second = next(iter(untold.values()))
            remedy = " ".join(spelled_levels(None, pair) for pair in dict.fromkeys(map(tuple, untold.values())))
            raise ValueError(
                f"the words in {name_columns(untold, list(self.names))}, such as {first!r} and {second!r}, do not tell "
                f"which counts as 1; with that one last, pass {remedy}"
            )

    def _observed(self, j: int) -> list[float]:
        column = self.values[:, j]
        return np.unique(column[~np.isnan(column)]).tolist()

    def reject_lost_orders(self, declared: set[str]) -> None:
        lost = [
            j for j, name in enumerate(self.names) if name in self.codebook.order_lost - declared - set(self.levels)
        ]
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
        """Those coded here, the file's own, and the `declared` ones, whose numbers rise with their levels."""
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
