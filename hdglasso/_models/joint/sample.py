"""The covariance matrices of all the groups."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hdglasso import _ext
from hdglasso._base.advice import advice
from hdglasso._base.errors import NoSolutionError, naming_group
from hdglasso._base.resources import require_memory
from hdglasso._data.grouped import Grouped
from hdglasso._data.input import Input
from hdglasso._data.missing import Overlap
from hdglasso._data.rows import Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import labels_at, name_columns
from hdglasso._data.units import Variables, require_workable
from hdglasso._models.free_diagonal import with_variances


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupedSample(SampleCovariance):
    """Each group's S. As a whole it is their mean."""

    names: list[Hashable]
    inputs: Sequence[Input]
    parts: list[SampleCovariance]
    stack: np.ndarray  # of the parts' matrices


def _overlap(parts: list[SampleCovariance]) -> Overlap | None:
    """Under pairwise deletion, a pair's penalty is raised as far as it is in any group."""
    overlaps = [part.overlap for part in parts if part.overlap is not None]
    if not overlaps:
        return None
    rarities = [overlap.rarity for overlap in overlaps if overlap.rarity is not None]
    return Overlap(
        mean_count=sum(part.n_samples for part in parts),
        is_light=all(overlap.is_light for overlap in overlaps),
        rarity=np.max(rarities, axis=0) if rarities else None,
    )


def _sample_of_group(given: Input, team: _ext.Team, strict: bool) -> SampleCovariance:
    if isinstance(given, Rows) and given.n_samples < given.preparation.kind.fewest_rows:
        raise NoSolutionError(f"a resample has only {given.n_samples} of the rows")
    sample = with_variances(given, team, strict)
    flat = np.flatnonzero(sample.variances == 0)
    if flat.size:
        remedy = advice.get().drop_constant_columns(labels_at(flat, sample.labels))
        raise NoSolutionError(f"{name_columns(flat, sample.labels)} has zero variance; {remedy}")
    require_workable(sample.variances, "the variance", sample.labels, power=4)
    return sample


def grouped_sample(given: Grouped, team: _ext.Team, strict: bool) -> GroupedSample:
    """Each group is centred, scaled and transformed on its own."""
    inputs = given.by_group()
    require_memory(8.0 * (len(inputs) + 2) * given.p**2, f"{len(inputs)} covariance matrices")
    stack = np.empty((len(inputs), given.p, given.p))
    parts = []
    for name, own, matrix in zip(given.names, inputs, stack):
        with naming_group(name):
            part = _sample_of_group(own, team, strict)
        matrix[:] = part.dense(team)
        parts.append(replace(part, matrix=matrix))  # which frees its own copy
    mean = stack.mean(axis=0)
    return GroupedSample(
        names=given.names,
        inputs=inputs,
        parts=parts,
        stack=stack,
        matrix=mean,
        variances=mean.diagonal().copy(),
        variables=Variables(given.labels, columns=parts[0].variables.columns),
        n_samples=None if given.n_samples is None else sum(part.n_samples for part in parts),
        overlap=_overlap(parts),
    )
