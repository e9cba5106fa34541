"""What the user may say about a file, where looking at it cannot settle the matter."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    header: bool | None = None
    row_names: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    skip_rows: int = 0
    transpose: bool = False
    exclude: tuple[str, ...] = ()
    allow_levels: bool = False  # two-level text columns, for Ising graphs
