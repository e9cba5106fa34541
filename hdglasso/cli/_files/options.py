"""What the user may say about a file, where looking at it cannot settle the matter."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    header: bool | None = None
    row_names: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    object: str | None = None
    layer: str | None = None
    skip_rows: int = 0
    drop_lines: Sequence[int] = ()
    na_values: Sequence[str] = ()
    as_data: bool = False  # doubtful values get a note, and do not stop the reading
    covariance: bool = False
    transpose: bool | None = None
    exclude: Sequence[str] = ()
    variables: Sequence[str] = ()  # none means all
    factors: Sequence[str] = ()  # columns that group the rows
    ordinal: bool = False  # whether columns that the file calls ordinal become ordered categoricals
    allow_levels: bool = False  # two-level text columns, for Ising graphs
