"""A caller's table, taken in once: out of its container, without its row names, and with its labels and levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hdglasso._data.blocks import LARGEST_HELD_DENSE, suits_blocks
from hdglasso._data.containers import LabelledMatrix, unwrapped
from hdglasso._data.frames import as_table
from hdglasso._data.identifiers import without_identifiers
from hdglasso._data.tables import Labels, as_labelled, declared_levels, numbers_in


@dataclass(frozen=True, eq=False)
class Table:
    """`contents` is a pandas DataFrame, a `LabelledMatrix` or a bare matrix. It may still be the caller's own."""

    contents: Any
    name: str  # of the argument, for messages
    lost_columns: bool = False

    @property
    def is_frame(self) -> bool:
        return hasattr(self.contents, "iloc") and self.contents.ndim == 2

    @property
    def row_names(self) -> Any:
        return self.contents.index if self.is_frame else getattr(self.contents, "row_names", None)

    @property
    def labels(self) -> Labels | None:
        return self.contents.columns.tolist() if self.is_frame else getattr(self.contents, "labels", None)

    @cached_property
    def levels(self) -> dict[Any, dict[float, Any]]:
        """For each ordered column, by label: the name of each of its values."""
        return declared_levels(self.contents)

    def numbers(self) -> tuple[np.ndarray, Labels | None]:
        """A dense float64 matrix, which may be the caller's own, and its column labels."""
        return numbers_in(self.contents, self.name)

    def for_blocks(self) -> tuple[Any, Labels | None] | None:
        """The values in their own storage, and their labels, if they are better read a block at a time."""
        if self.levels:
            return None
        contents = self.contents
        if self.is_frame and 8 * contents.size > LARGEST_HELD_DENSE:
            contents = as_labelled(contents, self.name)
        labels = None
        if isinstance(contents, LabelledMatrix):
            labels = contents.labels
            contents = contents.values
        return (contents, labels) if suits_blocks(contents) else None


def take_table(data: Any, name: str = "data", layer: str | None = None, *, keep_ids: bool = False) -> Table:
    """Open a table of any library. R's and scikit-learn's interfaces `keep_ids`, as their originals do."""
    opened = as_table(unwrapped(data, layer), name)
    contents = opened if keep_ids else without_identifiers(opened)
    return Table(contents, name, lost_columns=contents is not opened)
