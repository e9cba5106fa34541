"""Plans for drawing rows. Each repetition has a seed of its own, so its rows do not depend on where or when it runs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hdglasso._resample.subjects import Subjects

Fold = tuple[np.ndarray, np.ndarray]  # the training rows and the test rows

ROUNDS_OF_SWAPS = 30  # in a tilted permutation; too few would cost power, and not validity


class Draw(NamedTuple):
    rows: np.ndarray  # to fit
    held_out: np.ndarray | None = None
    seed: int = 0  # for whatever else its fit draws
    offset: int = 0  # where the version of the rows that it takes begins, if the input holds several


class Plan(ABC):
    @abstractmethod
    def __len__(self) -> int:
        """The number of repetitions."""

    @abstractmethod
    def draws(self, number: int) -> list[Draw]:
        """The samples of one repetition: a single one, except that a permutation has one for each group."""


@dataclass(frozen=True)
class Folds(Plan):
    folds: Sequence[Fold]

    def __len__(self) -> int:
        return len(self.folds)

    def draws(self, number: int) -> list[Draw]:
        train, test = self.folds[number]
        return [Draw(train, held_out=test)]


@dataclass(frozen=True)
class GivenRows(Plan):
    """Samples that were drawn elsewhere, as by R's generator."""

    samples: Sequence[np.ndarray]

    def __len__(self) -> int:
        return len(self.samples)

    def draws(self, number: int) -> list[Draw]:
        return [Draw(np.asarray(self.samples[number]))]


@dataclass(frozen=True)
class SeededPlan(Plan):
    seeds: Sequence[int]

    def __len__(self) -> int:
        return len(self.seeds)


@dataclass(frozen=True)
class Resamples(SeededPlan):
    """The bootstrap: subjects drawn with replacement."""

    subjects: Subjects

    def draws(self, number: int) -> list[Draw]:
        seed = self.seeds[number]
        return [Draw(self.subjects.resample(seed), seed=seed)]


@dataclass(frozen=True)
class Subsamples(SeededPlan):
    """Subjects drawn without replacement, in a number for each repetition."""

    subjects: Subjects
    sizes: Sequence[int]
    keeps_order: bool = False  # of the rows in the data

    def draws(self, number: int) -> list[Draw]:
        seed = self.seeds[number]
        rows = self.subjects.subsample(self.sizes[number], seed)
        return [Draw(np.sort(rows) if self.keeps_order else rows, seed=seed)]


def _shuffled_within(groups: np.ndarray, blocks: np.ndarray, seed: int) -> np.ndarray:
    order = np.random.default_rng(seed).permutation(len(groups))
    # Both list the entries block by block: the one at random within a block, and the other as they stand.
    receivers = order[np.argsort(blocks[order], kind="stable")]
    givers = np.argsort(blocks, kind="stable")
    shuffled = np.empty_like(groups)
    shuffled[receivers] = groups[givers]
    return shuffled


def _draws_by_group(groups: np.ndarray, n_groups: int, seed: int) -> list[Draw]:
    return [Draw(np.flatnonzero(groups == k), seed=seed) for k in range(n_groups)]


@dataclass(frozen=True)
class Permutations(SeededPlan):
    """The rows exchange their `groups`, each within its block."""

    groups: np.ndarray
    blocks: np.ndarray

    def draws(self, number: int) -> list[Draw]:
        seed = self.seeds[number]
        return _draws_by_group(_shuffled_within(self.groups, self.blocks, seed), self.groups.max() + 1, seed)


@dataclass(frozen=True)
class RunPermutations(SeededPlan):
    """Whole runs of rows, such as subjects or parts of a series, exchange their `groups`. A run lies in one group."""

    groups: np.ndarray
    runs: np.ndarray  # each row's, numbered from 0
    blocks: np.ndarray  # each run's, within which it stays

    def draws(self, number: int) -> list[Draw]:
        seed = self.seeds[number]
        _, first_rows = np.unique(self.runs, return_index=True)
        shuffled = _shuffled_within(self.groups[first_rows], self.blocks, seed)
        return _draws_by_group(shuffled[self.runs], self.groups.max() + 1, seed)


class Pairings:
    """Random ways to pair off the units of each block. One is left over where their number is odd."""

    def __init__(self, blocks: np.ndarray) -> None:
        _, self._blocks, sizes = np.unique(blocks, return_inverse=True, return_counts=True)
        self.block_sizes = sizes[self._blocks]  # for each unit
        # With the units listed block by block, every second one is paired with the one before it.
        places = np.arange(len(blocks)) - np.repeat(sizes.cumsum() - sizes, sizes)
        seconds = np.flatnonzero(places % 2)
        self._partners = np.array([seconds - 1, seconds])

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Two rows of units, with a column for each pair."""
        return np.argsort(self._blocks + rng.random(len(self._blocks)))[self._partners]


def swapped(groups: np.ndarray, log_odds: np.ndarray, pairings: Pairings, rng: np.random.Generator) -> np.ndarray:
    """The groups after rounds of swaps, which keep the distribution of `TiltedPermutations`."""
    groups = groups.copy()
    for _ in range(ROUNDS_OF_SWAPS):
        units = pairings.draw(rng)
        held = groups[units]
        gains = (log_odds[units, held[::-1]] - log_odds[units, held]).sum(axis=0)
        groups[units] = np.where(rng.logistic(size=len(gains)) < gains, held[::-1], held)
    return groups


@dataclass(frozen=True)
class TiltedPermutations(SeededPlan):
    """Runs exchange their groups within blocks, with a chance in proportion to the product of their odds.

    Each permutation is reached by swaps from one `hub`, which was so reached from the real groups. That makes it
    exchangeable with those, however few the swaps are (Berrett, Wang, Barber and Samworth, 2020).
    """

    hub: np.ndarray  # a group for each run
    log_odds: np.ndarray  # by run and group
    pairings: Pairings  # of the runs
    runs: np.ndarray  # each row's

    def draws(self, number: int) -> list[Draw]:
        seed = self.seeds[number]
        groups = swapped(self.hub, self.log_odds, self.pairings, np.random.default_rng(seed))
        return _draws_by_group(groups[self.runs], self.log_odds.shape[1], seed)


@dataclass(frozen=True)
class VersionsByGroup(Plan):
    """Permutations of an input that holds all `n_rows` rows once for each group, as they would be in that group."""

    permutations: Plan
    n_rows: int

    def __len__(self) -> int:
        return len(self.permutations)

    def draws(self, number: int) -> list[Draw]:
        return [draw._replace(offset=k * self.n_rows) for k, draw in enumerate(self.permutations.draws(number))]
