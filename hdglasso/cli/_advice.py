"""The library's advice, as options of the command."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from hdglasso._base.advice import Advice, advice
from hdglasso._io.files.levels import spelled_levels
from hdglasso._io.files.table import spelled_option

MOST_NAMED = 10  # samples; another option drops any number


class ShellAdvice(Advice):
    """`column` holds the groups that are being fitted or compared."""

    def __init__(self, column: str | None) -> None:
        self._column = column

    def drop_columns(self, labels: Sequence[Hashable]) -> str:
        return f"pass {spelled_option('--exclude', labels)}"

    def drop_one_of(self, labels: Sequence[Hashable]) -> str:
        return self.drop_columns(labels[-1:])

    def drop_constant_columns(self, labels: Sequence[Hashable]) -> str:
        return "pass --drop-constant"

    def drop_empty_samples(self, names: Sequence[Hashable]) -> str:
        by_name = f", or pass {spelled_option('--drop-samples', names)}" if len(names) <= MOST_NAMED else ""
        return f"pass --min-depth 1{by_name}"

    def drop_groups(self, names: Sequence[Hashable]) -> str:
        return "pass " + spelled_option("--na-values", (f"{self._column}={name}" for name in names))

    def keep_one_rank(self, rank: str | None, parents: Sequence[Hashable]) -> str:
        return f"pass --taxon-rank {rank}" if rank else self.drop_columns(parents)

    def declare_ordinal(self, labels: Sequence[Hashable]) -> str:
        return f"pass {spelled_option('--ordinal', labels)}"

    def declare_categorical(self, labels: Sequence[Hashable]) -> str:
        return f"pass {spelled_option('--nominal', labels)}"

    def order_levels(self, levels: Mapping[Hashable, Sequence[object]]) -> str:
        options = " ".join(spelled_levels(None, own) for own in dict.fromkeys(map(tuple, levels.values())))
        return f"with the lowest first, pass {options}"

    def fit_mixed_model(self) -> str:
        return "pass --method mixed"

    def keep_alphabetical_order(self, levels: Mapping[Hashable, Sequence[object]]) -> str:
        return self.declare_ordinal(list(levels))

    def order_groups(self, names: Sequence[object]) -> str:
        return f"with the earliest first, pass {spelled_levels(self._column, names)}"

    def make_missing(self, values: Mapping[Hashable, Sequence[float]]) -> str:
        codes = (f"{label}={np.format_float_positional(each)}" for label, own in values.items() for each in own)
        return f"pass {spelled_option('--na-values', codes)} --missing pairwise"


@contextmanager
def advising_on_groups(column: str | None) -> Iterator[None]:
    earlier = advice.set(ShellAdvice(column))
    try:
        yield
    finally:
        advice.reset(earlier)
