"""Which rows belong together, so that they are drawn together."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from hdglasso._data.frames import as_pandas
from hdglasso._data.input import Input


def groups_of_rows(groups: Any, given: Input, name: str = "groups") -> np.ndarray:
    """A group for each row of the path. `groups` may also cover the incomplete rows that were dropped."""
    import pandas as pd

    groups = as_pandas(groups)
    own, known = groups.index if hasattr(groups, "iloc") else None, given.row_names
    if (
        own is not None
        and known is not None
        and len(own) == len(known)
        and not own.equals(known)
        and own.isin(known).all()
    ):
        raise ValueError(
            f"{name} has the index of the data in another order; pass {name}.loc[data.index] to match the rows by "
            f"label, or {name}.to_numpy() to match them by position"
        )
    groups = np.asarray(groups)
    groups = groups[:, 0] if groups.shape[1:] == (1,) else groups
    if groups.ndim == 0:
        raise TypeError(f"{name} must hold a value for each row, such as a column of the table, not {groups.item()!r}")
    if given.kept is not None and len(groups) == len(given.kept):
        groups = groups[given.kept]
    if groups.shape != (given.n_samples,):
        size = " x ".join(map(str, groups.shape))
        raise ValueError(f"{name} has {size} entries, but the path was fitted to {given.n_samples} rows")
    if (unknown := np.flatnonzero(pd.isna(groups))).size:
        raise ValueError(f"{name} has missing values (NaN), the first in row {unknown[0]}")
    return groups


def numbered_groups(groups: Any, given: Input, fewest_rows: int) -> tuple[np.ndarray, list[Hashable]]:
    """Each row's group, of those to compare: in the order of a categorical's levels, or else sorted."""
    import pandas as pd

    levels = getattr(getattr(groups := as_pandas(groups), "dtype", None), "categories", None)
    found = pd.Categorical(groups_of_rows(groups, given), levels).remove_unused_categories()
    names, sizes = found.categories.tolist(), np.bincount(found.codes)
    if len(names) < 2:
        raise ValueError(f"groups has only the one value {names[0]!r}, so there is nothing to compare")
    if sizes.min() < fewest_rows:
        rows = f"{sizes.min()} row{'s' * int(sizes.min() > 1)}"
        raise ValueError(f"group {names[sizes.argmin()]!r} has {rows}, and a network needs at least {fewest_rows}")
    return np.asarray(found.codes), names


class Subjects:
    """Without groups, each row is a subject."""

    def __init__(self, groups: Any, given: Input) -> None:
        given.require_rows()
        self.count, self.noun, self.of_row = given.n_samples, "rows", None
        if groups is not None:
            import pandas as pd

            self.of_row = pd.factorize(groups_of_rows(groups, given))[0]
            self._sizes, self._order = np.bincount(self.of_row), np.argsort(self.of_row, kind="stable")
            self.count, self.noun = len(self._sizes), "groups"

    def rows_of(self, chosen: np.ndarray) -> np.ndarray:
        if self.of_row is None:
            return chosen
        sizes = self._sizes[chosen]
        return self._order[np.arange(sizes.sum()) + np.repeat(self._sizes.cumsum()[chosen] - sizes.cumsum(), sizes)]

    def subsample(self, size: int, seed: int) -> np.ndarray:
        return self.rows_of(np.random.default_rng(seed).choice(self.count, size, replace=False))

    def resample(self, seed: int) -> np.ndarray:
        return self.rows_of(np.random.default_rng(seed).integers(self.count, size=self.count))
