"""The columns that group the rows, and are no variables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hdglasso.cli._files.table import Table


def factor_of(table: Table, name: str, na_values: Sequence[str]) -> pd.Categorical:
    """Numbers come first, in their order and under their labels; then text, which makes it unordered."""
    if (table.header or []).count(name) != 1:
        raise ValueError(f"it has {'several columns' if name in (table.header or []) else 'no column'} called {name!r}")
    assert table.header is not None
    j, labels = table.header.index(name), table.codebook.value_labels.get(name, {})
    codes, numbers = pd.factorize(table.values[:, j], sort=True)
    written = [np.format_float_positional(number, trim="-") for number in numbers]
    cells, words = np.array([*written, None], object)[codes], table.text[table.text["column"] == j]
    cells[words["row"].to_numpy(int)] = words["cell"]
    missing = {code.removeprefix(f"{name}=") for code in na_values}
    levels = [level for level in dict.fromkeys([*written, *sorted(set(words["cell"]))]) if level not in missing]
    named = {text: labels.get(number) or text for number, text in zip(numbers, written)}
    shown = [named.get(level) or labels.get(level) or level for level in levels]
    positions = pd.Index(levels, dtype=object).get_indexer(cells)
    is_ordered = set(levels) <= set(written)
    return pd.Categorical.from_codes(positions, shown if len(set(shown)) == len(shown) else levels, is_ordered)


def as_factor(column: pd.Series) -> pd.Categorical:
    """With text for its levels. Numbers keep their order."""
    factor = pd.Categorical(column)
    return (factor.as_ordered() if factor.categories.dtype.kind in "iufM" else factor).rename_categories(str)
