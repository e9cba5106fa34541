"""What changes groups in a comparison's permutations: rows, blocks of a series, or whole subjects."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hdglasso._base.errors import option, warn
from hdglasso._data.clusters import subjects_apart
from hdglasso._data.design import repeat_numbers
from hdglasso._data.row_labels import labels_of_rows
from hdglasso._data.rows import Rows
from hdglasso._data.series import Series
from hdglasso._resample.plans import Permutations, RunPermutations

FEWEST_ARRANGEMENTS = 40  # of the subjects; with fewer, no p-value can be below 0.05
LEAST_IMBALANCE = 1.25  # of the rows that two groups' subjects have, from which the shorter records are joined
LARGEST_BIAS = 0.5  # of the groups' difference, in standard errors
WHOLE_SUBJECTS = -1  # the block of those who are in one group


class Exchange(NamedTuple):
    plan: Permutations | RunPermutations
    widening: float = 1.0  # the standard error of the real groups' difference, over that of permuted ones


def _persons(paired: Any, groups: Any, given: Rows) -> np.ndarray:
    """Each row's person, within whom rows exchange their groups."""
    import pandas as pd

    if not isinstance(paired, bool | np.bool_):
        ids = labels_of_rows(paired, given, "paired")
        persons = pd.factorize(ids)[0]
        visits = pd.DataFrame({"person": persons, "group": labels_of_rows(groups, given)})
        if (repeated := np.flatnonzero(visits.duplicated())).size:
            person = ids.tolist()[repeated[0]]
            group = visits["group"].tolist()[repeated[0]]
            raise ValueError(
                f"{option('paired')} has the person {person!r} more than once in group {group!r}; "
                f"for repeated rows, fit with {option('subjects')} instead"
            )
        if persons.max() + 1 == len(persons):
            raise ValueError(f"{option('paired')} has nobody in more than one group, so rows cannot be paired")
        return persons
    labels = pd.Series(np.ravel(groups))  # before incomplete rows were dropped, if they cover those
    if (sizes := labels.value_counts(sort=False)).nunique() > 1:
        raise ValueError(
            f"paired groups must be of one size, unlike {sizes.to_dict()}; or pass each row's id as paired"
        )
    if given.kept is not None and len(labels) != len(given.kept):
        raise ValueError("incomplete rows were dropped, so groups must cover those too; or pass ids as paired")
    return labels_of_rows(labels.groupby(labels, dropna=False).cumcount().to_numpy(), given)


def is_in_several_groups(subjects: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """For each row, whether its subject has rows in another group too."""
    _, first_rows = np.unique(subjects, return_index=True)
    return np.bincount(subjects, numbers != numbers[first_rows][subjects])[subjects] > 0


def cells_of(subjects: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Each row's cell, which holds a subject's rows in one group."""
    return np.unique(subjects * (numbers.max() + 1) + numbers, return_inverse=True)[1]


def _runs_within(cells: np.ndarray, length: float) -> np.ndarray:
    """Each row's run among the consecutive rows of its cell, which is cut into runs of about this length."""
    sizes = np.bincount(cells)
    counts = np.maximum(np.round(sizes / length), 1).astype(int)
    return repeat_numbers(cells) * counts[cells] // sizes[cells]


def _check_arrangements(runs_by_group: np.ndarray) -> None:
    logarithm = math.lgamma(runs_by_group.sum() + 1) - sum(math.lgamma(count + 1) for count in runs_by_group.tolist())
    if logarithm < math.log(FEWEST_ARRANGEMENTS):
        warn(
            f"the subjects can be shared among groups of these sizes in only {round(math.exp(logarithm))} ways, "
            "so the tests cannot find a difference"
        )


def _shares_of_rows(given: Rows, cells: np.ndarray) -> np.ndarray:
    """How much of a free row each is to its group's fit."""
    is_fitted = given.is_fitted
    sizes = np.maximum(np.bincount(cells, is_fitted), 1)[cells]
    if given.design.is_between:
        return is_fitted / sizes
    return is_fitted * (1 - 1 / sizes if given.design.is_within and sizes.max() > 1 else 1.0)


def require_even_centring(given: Rows, numbers: np.ndarray) -> None:
    """For weights that centring biases by about 1 over a subject's rows: refuse groups whose biases differ."""
    if not given.design.is_within:
        return
    assert given.design.subjects is not None
    groups = numbers[given.is_fitted]
    cells = cells_of(given.design.subjects[given.is_fitted], groups)
    sizes = np.bincount(groups)
    lengths = sizes / np.bincount(groups, 1 / np.bincount(cells)[cells])
    if np.ptp(1 / lengths) > LARGEST_BIAS * math.sqrt(np.sum(1 / sizes)):
        raise ValueError(
            f"a subject has about {lengths.min():.0f} rows in one group and {lengths.max():.0f} in another, which "
            f"alone makes penalised weights differ; compare the graphs of {option('criterion', 'fdr')}"
        )


def _likeness(given: Rows) -> float:
    """The intraclass correlation of two variables' products, where the subjects' means stay in the rows."""
    if given.design.variation != "pooled" or given.design.n_subjects == given.n_samples:
        return 0.0
    return float(np.mean(subjects_apart(given.prepared().centered(), given.design)[1]) ** 2)


def _bundled(cells: np.ndarray, numbers: np.ndarray, shares: np.ndarray, is_whole: np.ndarray) -> np.ndarray:
    """The cells, with whole subjects of a group joined until they are worth as many rows as those of any other.

    Otherwise a small group of short records would gain rows in every permutation, and so get a better graph.
    """
    members = [rows for k in range(numbers.max() + 1) if len(rows := np.flatnonzero(is_whole & (numbers == k)))]
    owners = [np.unique(cells[rows], return_inverse=True) for rows in members]
    largest = max((shares[rows].sum() / len(own) for rows, (own, _) in zip(members, owners)), default=0)
    bundles = cells.copy()
    for rows, (own, positions) in zip(members, owners):
        worth = shares[rows].sum()
        if worth * LEAST_IMBALANCE < largest * len(own):
            bundles[rows] = own[positions % max(round(worth / largest), 1)]
    return bundles


def _unevenness(worths: np.ndarray, variances: np.ndarray, groups: np.ndarray, run_groups: np.ndarray) -> float:
    """The variance of the real groups' difference over that of permuted ones, and at least 1.

    A group's estimate is the sum of independent parts with these `variances`, over the sum of their `worths`.
    """
    real = np.sum(np.bincount(groups, variances) / np.bincount(groups, worths) ** 2)
    permuted = variances.sum() / worths.sum() ** 2 * np.sum(len(run_groups) / np.bincount(run_groups))
    return max(float(real / permuted), 1.0)


def _of_subjects(given: Rows, numbers: np.ndarray, series: Series, seeds: Sequence[int]) -> Exchange:
    """A subject in one group changes it as a whole. One in several exchanges their own rows, or runs of a series."""
    design = given.design
    assert design.subjects is not None
    is_shared = is_in_several_groups(design.subjects, numbers)
    cells = cells_of(design.subjects, numbers)
    shares = _shares_of_rows(given, cells)
    cell_sizes = np.bincount(cells)[cells]
    length = min(series.block_length, *(np.median(cell_sizes[numbers == k]) for k in range(numbers.max() + 1)))
    places = np.where(is_shared, _runs_within(cells, length), 0)
    bundles = _bundled(cells, numbers, shares / (1 + (cell_sizes - 1) * _likeness(given)), ~is_shared)
    _, first_rows, runs = np.unique(bundles * len(cells) + places, return_index=True, return_inverse=True)
    blocks = np.where(is_shared, design.subjects, WHOLE_SUBJECTS)[first_rows]

    unevenness = _unevenness(shares, shares, numbers, numbers[first_rows])
    if not is_shared.any():
        _check_arrangements(np.bincount(numbers[first_rows]))
        # Where subjects differ in their graphs, each counts as one part, however many rows they have.
        worths = np.bincount(cells, shares)
        groups = numbers[np.unique(cells, return_index=True)[1]]
        unevenness = max(unevenness, _unevenness(worths, worths**2, groups, numbers[first_rows]))
    widening = math.sqrt(unevenness)
    if places.any():  # neighbouring runs of a subject are alike
        widening *= series.widening(len(runs) / len(first_rows))
    return Exchange(RunPermutations(seeds, numbers, runs, blocks), widening)


def exchange_of(
    given: Rows, groups: Any, numbers: np.ndarray, paired: Any, series: Series, seeds: Sequence[int]
) -> Exchange:
    """`numbers` are those of the caller's `groups`."""
    is_unpaired = paired is None or (isinstance(paired, bool | np.bool_) and not paired)
    if not is_unpaired:
        return Exchange(Permutations(seeds, numbers, blocks=_persons(paired, groups, given)))
    if given.design.subjects is not None:
        return _of_subjects(given, numbers, series, seeds)
    if not series.is_series:
        return Exchange(Permutations(seeds, numbers, blocks=np.zeros(len(numbers), int)))
    runs = series.blocks(numbers)
    plan = RunPermutations(seeds, numbers, runs, blocks=np.zeros(runs.max() + 1, int))
    # Neighbouring blocks are alike too, so permuted groups differ less than the real ones do by chance.
    return Exchange(plan, series.widening(np.bincount(runs).mean()))
