"""How the rows came about. Whatever takes some of the rows takes their design along."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """The default is that of a simple random sample, in the caller's order."""

    origins: np.ndarray | None = None  # each row's position in the caller's table; a resample repeats some

    def take(self, rows: np.ndarray) -> "Design":
        return Design(origins=rows if self.origins is None else self.origins[rows])

    @cached_property
    def repetition(self) -> float:
        """How many rows are worth one independent row, by Kish's formula. It is about 2 in a bootstrap's resample."""
        if self.origins is None:
            return 1.0
        copies = np.bincount(self.origins)
        return float(copies @ copies / len(self.origins))


SIMPLE = Design()
