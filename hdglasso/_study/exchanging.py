"""What changes groups in a comparison's permutations: rows, blocks of a series, or whole subjects."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hdglasso._base.errors import option, warn
from hdglasso._data.row_labels import labels_of_rows
from hdglasso._data.rows import Rows
from hdglasso._data.series import Series
from hdglasso._resample.plans import Permutations, RunPermutations

FEWEST_ARRANGEMENTS = 40  # of the subjects; with fewer, no p-value can be below 0.05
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


def _runs_within(cells: np.ndarray, length: float) -> np.ndarray:
    """Each row's run among the consecutive rows of its cell, which is cut into runs of about this length."""
    sizes = np.bincount(cells)
    counts = np.maximum(np.round(sizes / length), 1).astype(int)
    places = np.argsort(np.argsort(cells, kind="stable")) - (sizes.cumsum() - sizes)[cells]
    return places * counts[cells] // sizes[cells]


def _check_arrangements(subjects_by_group: np.ndarray) -> None:
    n_subjects = int(subjects_by_group.sum())
    logarithm = math.lgamma(n_subjects + 1) - sum(math.lgamma(count + 1) for count in subjects_by_group.tolist())
    if logarithm < math.log(FEWEST_ARRANGEMENTS):
        warn(
            f"{n_subjects} subjects can be shared among the groups in only {round(math.exp(logarithm))} ways, "
            "so the tests cannot find a difference"
        )


def _of_subjects(given: Rows, numbers: np.ndarray, series: Series, seeds: Sequence[int]) -> Exchange:
    """A subject in one group changes it as a whole. One in several exchanges their own rows, or runs of a series."""
    subjects = given.design.subjects
    assert subjects is not None
    is_shared = is_in_several_groups(subjects, numbers)
    _, cells = np.unique(subjects * (numbers.max() + 1) + numbers, return_inverse=True)
    cell_sizes = np.bincount(cells)[cells]
    length = min(series.block_length, *(np.median(cell_sizes[numbers == k]) for k in range(numbers.max() + 1)))
    places = np.where(is_shared, _runs_within(cells, length), 0)
    _, first_rows, runs = np.unique(cells * len(cells) + places, return_index=True, return_inverse=True)
    plan = RunPermutations(seeds, numbers, runs, blocks=np.where(is_shared, subjects, WHOLE_SUBJECTS)[first_rows])

    runs_by_group = np.bincount(numbers[first_rows])
    if not is_shared.any():
        _check_arrangements(runs_by_group)
    # Where one group's subjects have fewer rows, permuted groups are more even than the real ones.
    mean_length = len(runs) / len(first_rows)
    unevenness = np.sum(1 / np.bincount(numbers)) / np.sum(1 / (runs_by_group * mean_length))
    widening = 1.0 if given.design.is_between else math.sqrt(max(unevenness, 1))
    if places.any():  # neighbouring runs of a subject are alike
        widening *= series.widening(mean_length)
    return Exchange(plan, widening)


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
