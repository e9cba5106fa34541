"""What a criterion declares. It is a frozen dataclass, whose fields are its options in `select`.

For a deviance plus a price for each parameter, subclass `Information` in information.py.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from hdglasso._base.arguments import Seed
from hdglasso._base.citations import Bibliography
from hdglasso._base.options import Option
from hdglasso._paths.method import Method
from hdglasso._paths.path import GraphPath
from hdglasso._selection.result import Selection


class Effort(NamedTuple):
    """The arguments of `select` that no criterion owns."""

    seed: Seed = None
    n_jobs: int | None = None
    progress: bool | None = False


@dataclass(frozen=True, kw_only=True)
class Criterion(ABC):
    name: ClassVar[str]  # in `select` and `--select`
    score_name: ClassVar[str]  # for the axis of a plot
    needs: ClassVar[type] = Method  # the kind of method that it works on
    needs_in_words: ClassVar[str] = ""  # what any other method lacks, for the error: "a likelihood"
    resamples: ClassVar[bool] = False  # whether it needs the rows, and a seed
    uses_estimates: ClassVar[bool] = True  # if not, a resample gets a path with none
    compares_paths: ClassVar[bool] = True  # whether the least of its scores can choose a second penalty too
    command_options: ClassVar[tuple[Option, ...]] = ()  # each sets the field named by its `passed_as` or `name`

    @abstractmethod
    def choose(self, path: GraphPath, effort: Effort) -> Selection:
        """Score the path, and choose from it."""

    @abstractmethod
    def describe(self, path: GraphPath, cite: Bibliography) -> str:
        """For a report, the words that follow "The penalty was chosen by"."""

    def settled(self, path: GraphPath, seed: Seed) -> Self:
        """With its options checked, and made into plain values and arrays that hold for every resample."""
        return self

    def least_price(self, path: GraphPath) -> float:
        """By how much an edge must at least lower the deviance to be chosen, if there is such a bound."""
        return 0.0

    def on_rows(self, rows: np.ndarray) -> Self:
        """The settled criterion, for a resample that consists of these rows."""
        return self
