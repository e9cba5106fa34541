"""Facts about the nodes that a user attaches to a graph, such as a taxonomy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hdglasso._data.frames import as_pandas
from hdglasso._graph.nodes import NODE_MEASURES


def attributes_by_node(attributes: Any, labels: Sequence[Any]) -> dict[str, list[Any]]:
    """Each column of a table that is indexed by label, as a list of text or of numbers with None for a gap."""
    import pandas as pd

    table = pd.DataFrame(as_pandas(attributes))
    names = pd.Index(labels, tupleize_cols=False)
    if not names.isin(table.index).any():
        raise ValueError(f"attributes must be indexed by the variables' labels, such as {labels[0]!r}, but has none")
    table = table[table.index.isin(names)]
    if table.index.has_duplicates:
        raise ValueError(f"attributes has {table.index[table.index.duplicated()][0]!r} more than once")
    if taken := [name for name in table if name in NODE_MEASURES]:
        raise ValueError(f"attributes has a column {taken[0]!r}, as nodes() does; rename it")
    with np.errstate(invalid="ignore"):  # pandas tries whether infinity is an integer
        table = table.convert_dtypes().reindex(names)
    by_name = {}
    for name, column in table.items():
        if column.dtype.kind not in "biuf":
            column = column.astype("string")
        by_name[str(name)] = [None if pd.isna(value) else value for value in column.tolist()]
    return by_name


def attribute_like(graph: Any, name: str) -> str | None:
    """The graph's attribute of this name. Case does not count, since taxonomies have both "Genus" and "genus"."""
    attributes = getattr(graph, "attributes", ())
    if name in attributes:
        return name
    return next((each for each in attributes if each.lower() == name.lower()), None)
