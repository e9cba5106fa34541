"""How each column was read: its kind, and its levels in order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hdglasso._base.schema import saved_as

Level = str | float | int | bool


@saved_as("columns", usual_kind="text", with_levels="list of list of value", reversed="list of list of number")
@dataclass(frozen=True)
class Columns:
    """Only the columns that have levels are listed, since there may be a million others."""

    usual_kind: str = "continuous"
    with_levels: tuple[tuple[int, str, tuple[Level, ...]], ...] = ()  # each one's position, kind and levels
    reversed: tuple[tuple[int, float], ...] = ()  # the position of each that was taken from a number, and that number

    def levels_by_position(self) -> dict[int, tuple[Level, ...]]:
        return {position: levels for position, _, levels in self.with_levels}

    def described(self, p: int) -> dict[str, list[object]]:
        """The kind and the levels of each of the p columns."""
        kinds: list[object] = [self.usual_kind] * p
        all_levels: list[object] = [None] * p
        for position, kind, levels in self.with_levels:
            kinds[position] = kind
            all_levels[position] = levels or None
        described = {"kind": kinds, "levels": all_levels}
        if self.reversed:
            described["reversed"] = np.isin(np.arange(p), list(dict(self.reversed))).tolist()
        return described

    def keyed(self, values: np.ndarray) -> np.ndarray:
        """Rows of these columns as they were stored, turned round where the fit's were."""
        if not self.reversed:
            return values
        values = values.copy()
        for position, pivot in self.reversed:
            values[:, position] = pivot - values[:, position]
        return values

    def unsigned(self) -> np.ndarray | None:
        """For a mixed table, which columns have levels without an order; None if none has."""
        if self.usual_kind != "mixed":
            return None
        is_unsigned = np.array([kind == "categorical" for _, kind, _ in self.with_levels])
        return is_unsigned if is_unsigned.any() else None


def plain_levels(levels: Sequence[object]) -> tuple[Level, ...]:
    """As text or numbers, which can be printed and saved. A whole number loses its decimal point."""

    def plain(level: object) -> Level:
        if isinstance(level, float) and level.is_integer():
            return int(level)
        return level if isinstance(level, str | int | float) else str(level)

    return tuple(map(plain, levels))
