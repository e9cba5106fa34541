"""Finds ordered levels that were only sorted by name, as "always" < "never" < "often" are.

If a column's levels are in their true order, its closest partner rises or falls along them. So each level is scored by
that partner, and the order is contradicted where no monotone scores come near those.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._base.resources import serial_blas
from hdglasso._data.tables import Labels, labels_at, name_columns

# Only so many rows and columns are looked at. More would notice weaker contradictions, and take longer.
MOST_ROWS = 20_000
MOST_COLUMNS = 200
RANK_TOLERANCE = 1e-8  # of the largest singular value; a direction with a smaller one is rounding
CHANCE = 1e-6  # that any pair of columns passes the test below by accident
LEAST_LOSS = 0.01  # the share of a pair's association that the order must cost, so that a small dip does not count


def is_alphabetical(levels: Sequence[object]) -> bool:
    if len(levels) <= 2 or not all(isinstance(level, str) for level in levels):
        return False
    names = list(map(str, levels))
    return names in (sorted(names), sorted(names, key=str.casefold))  # R's sort ignores case


def _basis(values: np.ndarray, by_level: bool) -> np.ndarray:
    """Orthonormal columns that span the centred values or, `by_level`, any scores of their levels. Gaps are 0."""
    seen = ~np.isnan(values)
    column = values[:, None]
    spanning = (column == np.unique(values[seen])) if by_level else np.nan_to_num(column)
    means = spanning[seen].sum(axis=0) / max(seen.sum(), 1)
    centred = (spanning - means) * seen[:, None]
    vectors, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    return vectors[:, sizes > RANK_TOLERANCE * sizes.max(initial=0)]


class _Misfit(NamedTuple):
    """How far the scores that a column's closest partner gives its levels are from monotone."""

    loss: float  # the share of their association that the order costs
    chi_square: float


def _misfit(values: np.ndarray, own: np.ndarray, partners: list[np.ndarray]) -> _Misfit | None:
    """Score a column's levels by its closest partner, and measure how far those scores are from monotone.

    `own` and `partners` are the bases of this column and of the others. The result is None if no partner is
    associated with it closely enough to tell.
    """
    from scipy.optimize import isotonic_regression
    from scipy.stats import chi2

    products = [own.T @ partner for partner in partners]
    closest = max(products, key=lambda product: np.sum(product**2), default=np.empty(0))
    if not closest.size:
        return None
    # The first canonical correlation, and Bonferroni's test of it over the partners.
    directions, correlations, _ = np.linalg.svd(closest)
    evidence = len(values) * correlations[0] ** 2
    if evidence < chi2.isf(CHANCE / len(partners), closest.size):
        return None
    seen = ~np.isnan(values)
    _, first_rows, counts = np.unique(values[seen], return_index=True, return_counts=True)
    scores = (own @ directions[:, 0])[seen][first_rows]  # their weighted squares sum to 1
    monotone = [isotonic_regression(sign * scores, weights=counts).x for sign in (1, -1)]
    loss = 1 - max(counts @ each**2 for each in monotone)
    return _Misfit(loss=loss, chi_square=loss * evidence)


def _contradict(misfits: list[_Misfit], n_levels: int) -> bool:
    """Whether columns with the same levels contradict their order, both by much and beyond chance.

    They are judged by the median, since a few columns may really have a partner that falls and rises.
    """
    from scipy.stats import chi2

    if not misfits:
        return False
    loss, chi_square = np.median(misfits, axis=0)
    degrees_of_freedom = len(misfits) * (n_levels - 2)
    return bool(loss > LEAST_LOSS and len(misfits) * chi_square > chi2.isf(CHANCE, degrees_of_freedom))


def reject_contradicted_orders(data: np.ndarray, levels: Mapping[int, Sequence[object]], labels: Labels | None) -> None:
    """Raise a ValueError if some columns' levels are in alphabetical order, and the data contradict that order.

    `levels` are those of each ordered column, by its position. Columns with the same ones are judged together.
    """
    suspects = [j for j, own in levels.items() if is_alphabetical(own)]
    if not suspects:
        return
    data = data[:: 1 + len(data) // MOST_ROWS]
    others = sorted(set(range(data.shape[1])) - set(suspects))
    misfits: dict[tuple[object, ...], list[_Misfit]] = defaultdict(list)
    with serial_blas:
        bases = {j: _basis(data[:, j], by_level=True) for j in suspects[:MOST_COLUMNS]}
        bases |= {j: _basis(data[:, j], by_level=False) for j in others[:MOST_COLUMNS]}
        for j in suspects[:MOST_COLUMNS]:
            misfit = _misfit(data[:, j], bases[j], [basis for k, basis in bases.items() if k != j])
            if misfit is not None:
                misfits[tuple(levels[j])].append(misfit)
    contradicted = {own for own, found in misfits.items() if _contradict(found, len(own))}
    wrong = [j for j in suspects if tuple(levels[j]) in contradicted]
    if wrong:
        found = dict(zip(labels_at(wrong, labels), (levels[j] for j in wrong)))
        raise ValueError(
            f"the levels of {name_columns(wrong, labels)} are in alphabetical order, "
            f"{' < '.join(map(repr, levels[wrong[0]]))}, which their correlations contradict as their order; "
            f"{advice.get().order_levels(found)}. If it is right, {advice.get().keep_alphabetical_order(found)}"
        )
