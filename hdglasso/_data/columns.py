"""How each column was read: its kind, and its levels in order."""

from collections.abc import Sequence
from dataclasses import dataclass

from hdglasso._base.schema import saved_as

Level = str | float | int | bool


@saved_as("columns", usual_kind="text", with_levels="list of list of value")
@dataclass(frozen=True)
class Columns:
    """Only the columns that have levels are listed, since there may be a million others."""

    usual_kind: str = "continuous"
    with_levels: tuple[tuple[int, str, tuple[Level, ...]], ...] = ()  # each one's position, kind and levels

    def levels_by_position(self) -> dict[int, tuple[Level, ...]]:
        return {position: levels for position, _, levels in self.with_levels}

    def described(self, p: int) -> dict[str, list[object]]:
        """The kind and the levels of each of the p columns."""
        kinds: list[object] = [self.usual_kind] * p
        all_levels: list[object] = [None] * p
        for position, kind, levels in self.with_levels:
            kinds[position] = kind
            all_levels[position] = levels
        return {"kind": kinds, "levels": all_levels}


def plain_levels(levels: Sequence[object]) -> tuple[Level, ...]:
    """As text or numbers, which can be printed and saved. A whole number loses its decimal point."""

    def plain(level: object) -> Level:
        if isinstance(level, float) and level.is_integer():
            return int(level)
        return level if isinstance(level, str | int | float) else str(level)

    return tuple(map(plain, levels))
