"""The design as the caller states it, by names of columns or by values, and its way to a checked `Design`."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdglasso._base.arguments import check_choice, check_flag
from hdglasso._base.errors import option, warn
from hdglasso._data.containers import is_anndata
from hdglasso._data.covariates import Covariates, as_frame, coded
from hdglasso._data.depth import with_depth_adjusted
from hdglasso._data.design import VARIATIONS
from hdglasso._data.frames import as_pandas
from hdglasso._data.group_labels import spellings_of_one
from hdglasso._data.keying import keyed_rows
from hdglasso._data.preparation import Preparation
from hdglasso._data.row_labels import column_names, reject_other_order, split_off_column, values_of_rows
from hdglasso._data.rows import Rows
from hdglasso._data.tables import Labels, labels_at, name_columns
from hdglasso._data.transforms.clr import columns_by_block


@dataclass(frozen=True)
class Stated:
    """The arguments of `glasso_path` that have these names."""

    covariates: Any = None
    subjects: Any = None
    variation: str = "within"
    sample_weight: Any = None
    blocks: Any = None
    adjust_depth: bool = True
    reverse: Any = None
    annotations: Any = None  # once it is split from the data: the columns of theirs that are no variables

    def __post_init__(self) -> None:
        check_choice("variation", self.variation, VARIATIONS)
        check_flag("adjust_depth", self.adjust_depth)
        if self.subjects is None and self.variation == "between":
            raise ValueError(f"{option('variation', 'between')} needs {option('subjects')}")

    def reject_for_covariance(self) -> None:
        for name, value in self._given().items():
            if value is not None:
                raise ValueError(f"{name} applies to data, not to cov")

    def _given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("covariates", "subjects", "sample_weight", "blocks", "reverse")}

    def _named(self, data: Any) -> list[tuple[str, str]]:
        """Each argument that names a column, with that name. Weights that are a column of the data count so too."""
        named = [("covariates", name) for name in _names_of_covariates(self.covariates, data)]
        if isinstance(self.subjects, str):
            named.append(("subjects", self.subjects))
        weight = self.sample_weight
        if hasattr(weight, "iloc") and hasattr(data, "iloc") and weight.equals(data.get(getattr(weight, "name", None))):
            named.append(("sample_weight", weight.name))
        elif isinstance(weight, str):
            named.append(("sample_weight", weight))
        return named

    def split_off_groups(self, data: Any, groups: Any) -> tuple[Any, Any]:
        """The data, and the groups as values. A column of groups stays in the data if it is also named here."""
        if not isinstance(groups, str):
            return data, groups
        without, column = split_off_column(data, groups, "groups")
        return data if any(name == groups for _, name in self._named(data)) else without, column

    def split_from(self, data: Any) -> tuple[Any, Stated]:
        """The data without the columns that are named here, and the same statement with their values."""
        if not is_anndata(data) and all(each is None for each in self._given().values()):
            return data, self
        import pandas as pd

        names = _names_of_covariates(self.covariates, data)
        named = self._named(data)
        columns: dict[str, Any] = {}
        for argument, name in named:
            if name not in columns:
                data, columns[name] = split_off_column(data, name, argument)
        values = {argument: columns[name] for argument, name in named}
        if names:
            values["covariates"] = {name: columns[name] for name in names}
        elif isinstance(self.covariates, list | tuple) and not self.covariates:
            values["covariates"] = None
        if isinstance(self.blocks, str):
            if not is_anndata(data) or self.blocks not in data.var:
                raise ValueError(f"blocks is {self.blocks!r}, but data is no AnnData with such a column in its var")
            values["blocks"] = data.var[self.blocks]
        if is_anndata(data):
            values["annotations"] = data.obs.copy()
        elif columns:
            values["annotations"] = pd.DataFrame(columns)
        return data, replace(self, **values)


NOTHING_STATED = Stated(adjust_depth=False)


def _names_of_covariates(covariates: Any, data: Any) -> list[str]:
    """The columns that it names; none if it holds the values, as a list of text with one for each row does."""
    if isinstance(covariates, str):
        return [covariates]
    is_list = isinstance(covariates, list | tuple) or type(covariates).__name__ == "Index"
    if not is_list or not all(isinstance(each, str) for each in covariates):
        return []
    are_columns = set(covariates) <= set(column_names(data))
    return list(covariates) if are_columns or len(covariates) != len(data) else []


def with_blocks(preparation: Preparation, blocks: Any, labels: Labels | None, p: int) -> Preparation:
    """With each column's block as a setting of its transform."""
    import pandas as pd

    if blocks is None:
        return preparation
    if not preparation.kind.is_log_ratio:
        raise ValueError(f"{option('blocks')} goes with {option('transform', 'clr')} or {option('transform', 'mclr')}")
    blocks = as_pandas(blocks)
    is_by_label = hasattr(blocks, "iloc") and labels is not None and blocks.index.isin(labels).any()
    if isinstance(blocks, Mapping) or is_by_label:
        blocks = [blocks.get(label) for label in labels or range(p)]
    if np.shape(blocks) != (p,):
        raise ValueError(f"blocks must name a table for each of the {p:,} columns, but has {np.size(blocks):,} entries")
    numbers, names = pd.factorize(pd.Series(list(blocks)))
    if (numbers < 0).any():
        raise ValueError(f"blocks names no table for {name_columns(np.flatnonzero(numbers < 0), labels)}")
    sizes = np.bincount(numbers)
    if sizes.min() < 2:
        alone = name_columns(np.flatnonzero(numbers == sizes.argmin()), labels)
        raise ValueError(f"the block {names.tolist()[sizes.argmin()]!r} has only {alone}, and a log-ratio needs two")
    return replace(preparation, settings=preparation.settings | {"blocks": numbers})


def _check_each_block(given: Rows) -> None:
    """Each table must be one of counts by itself."""
    names = given.row_names if given.kept is None or given.row_names is None else given.row_names[given.kept]
    for own in columns_by_block(given.preparation.settings["blocks"]):
        try:
            blocks = (rows[:, own] for rows in given.row_blocks())
            given.preparation.kind.check(blocks, labels_at(own, given.labels), names)
        except ValueError as error:
            raise ValueError(f"in the block of {name_columns(own[:1], given.labels)}, {error}") from None


def _name_of(values: Any, unnamed: str) -> str:
    name = getattr(as_pandas(values), "name", None)
    return name if isinstance(name, str) else unnamed


def _covariates(stated: Any, given: Rows) -> Covariates:
    frame = as_frame(stated)
    reject_other_order(frame, given.row_names, "covariates")
    return coded(frame.iloc[values_of_rows(np.arange(len(frame)), given, "covariates")])


def subject_codes(stated: Any, given: Rows) -> np.ndarray:
    """A number for each row's subject, with -1 for a missing one."""
    import pandas as pd

    numbers, names = pd.factorize(values_of_rows(stated, given, "subjects"))
    if spellings := spellings_of_one(names):
        raise ValueError(f"subjects has {' beside '.join(map(repr, spellings))}; spell them alike, or number them")
    is_blank = np.array([isinstance(name, str) and not name.strip() for name in names] + [True])
    return np.where(is_blank[numbers], -1, numbers)


def _weights(stated: Any, given: Rows) -> np.ndarray:
    import pandas as pd

    values = pd.Series(values_of_rows(stated, given, "sample_weight"))
    try:
        weights = values.to_numpy(float, na_value=np.nan, copy=True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers ({error})") from None
    if (wrong := np.flatnonzero((weights < 0) | np.isinf(weights))).size:
        where = given.name_row(int(wrong[0]))
        raise ValueError(f"sample_weight must be finite and not negative, but is {weights[wrong[0]]:g} in {where}")
    return weights


def _usable_rows(gaps: dict[str, np.ndarray], given: Rows) -> np.ndarray:
    """Those that lack nothing. `gaps` marks, for each part of the design, the rows that lack it."""
    is_usable = np.ones(given.n_samples, bool)
    for name, is_missing in gaps.items():
        if not is_missing.any():
            continue
        if given.preparation.missing == "error":
            raise ValueError(
                f"{name} has missing values, the first in {given.name_row(int(is_missing.argmax()))}; "
                f"pass {option('missing', 'complete')} to leave those rows out"
            )
        if given.preparation.missing == "pairwise":
            warn(f"{name} is missing in {is_missing.sum():,} rows, which are left out")
        is_usable &= ~is_missing
    return is_usable


def with_design(given: Rows, stated: Stated) -> Rows:
    """The rows with their design, once `stated` holds values. One that lacks a part, or has no weight, is left out."""
    if stated.reverse is not None:
        given = keyed_rows(given, stated.reverse)
    if stated.annotations is not None:
        given = replace(given, annotations=stated.annotations)
    design = replace(given.design, variation=stated.variation)
    gaps = {}
    if stated.covariates is not None:
        covariates = _covariates(stated.covariates, given)
        design = replace(design, covariates=covariates.values, covariate_names=covariates.names)
        gaps[f"the covariate {covariates.first_with_gaps!r}"] = np.isnan(covariates.values).any(axis=1)
    if stated.subjects is not None:
        numbers = subject_codes(stated.subjects, given)
        design = replace(design, subjects=np.maximum(numbers, 0), subject_name=_name_of(stated.subjects, "subject"))
        gaps["subjects"] = numbers < 0
    if stated.sample_weight is not None:
        weights = _weights(stated.sample_weight, given)
        design = replace(design, weights=weights, weight_name=_name_of(stated.sample_weight, "weight"))
        gaps["sample_weight"] = np.isnan(weights)
    if gaps:
        is_usable = _usable_rows(gaps, given)
        if design.weights is not None:
            is_usable &= design.weights > 0
        if is_usable.sum() < given.preparation.kind.fewest_rows:
            raise ValueError(f"only {is_usable.sum()} rows have all their covariates, a subject and a positive weight")
        given = replace(given, design=design).keeping(is_usable)
    if stated.blocks is not None:
        _check_each_block(given)
    if stated.adjust_depth and given.preparation.kind.is_log_ratio:
        given = with_depth_adjusted(given)
    return given


def check_rows_of_subjects(given: Rows) -> None:
    """Refuse to look for variation within subjects who have next to none."""
    design = given.design
    if design.subjects is None or design.variation != "within":
        return
    n_lone = int(np.count_nonzero(design.subject_sizes == 1))
    remedy = f"pass {option('variation', 'pooled')} for the graph of all the rows"
    if n_lone == design.n_subjects:
        raise ValueError(f"each of the {n_lone:,} subjects has one row, so nothing varies within them; {remedy}")
    if n_lone > given.n_samples / 2:
        warn(
            f"{n_lone:,} of the {design.n_subjects:,} subjects have one row, "
            f"which adds nothing to a graph within subjects; {remedy}"
        )


def require_alike_within(given: Rows, numbers: np.ndarray, names: list[Hashable]) -> None:
    """Refuse groups of which some would get a graph within subjects, and others one across them."""
    is_within = [given.design.take(np.flatnonzero(numbers == k)).is_within for k in range(len(names))]
    if any(is_within) and not all(is_within):
        raise ValueError(
            f"subjects have one row in group {names[is_within.index(False)]!r}, and several in group "
            f"{names[is_within.index(True)]!r}, so only that has a graph within subjects; "
            f"pass {option('variation', 'pooled')}"
        )
