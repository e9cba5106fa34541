"""Matrices that carry their labels apart: AnnData, BIOM tables and sparse DataFrames."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse


def require_distinct(labels: list[Hashable], name: str, advice: str = "") -> None:
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"{name} has duplicate column names: {', '.join(map(repr, repeated[:10]))}{advice}")


@dataclass(frozen=True, eq=False, repr=False)
class LabelledMatrix:
    """Samples in rows, with a label for each column. It can be passed as ``data``, and stays sparse if it is.

    Attributes
    ----------
    values : array, sparse array, memory map or Dask array
        Of shape (n, p).
    labels : list
        One for each column.
    row_names : pandas Index, optional
        Messages name a sample by it.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from scipy import sparse
    >>> values = sparse.random_array((100, 3), density=0.3, rng=0)
    >>> hg.glasso_path(hg.LabelledMatrix(values, ["a", "b", "c"])).labels
    ['a', 'b', 'c']
    """

    values: Any
    labels: list[Hashable]
    row_names: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "labels", self.labels.tolist() if hasattr(self.labels, "tolist") else list(self.labels)
        )
        if len(self.shape) != 2 or self.shape[1] != len(self.labels):
            raise ValueError(f"there are {len(self.labels)} labels for a matrix of shape {self.shape}")
        require_distinct(self.labels, "data")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.labels)

    def __repr__(self) -> str:
        return "LabelledMatrix({} x {}, {})".format(*self.shape, type(self.values).__name__)

    def _indexable(self) -> Any:
        return sparse.csr_array(self.values) if sparse.issparse(self.values) else self.values

    def columns_at(self, positions: np.ndarray) -> "LabelledMatrix":
        """Only these columns."""
        return LabelledMatrix(self._indexable()[:, positions], [self.labels[j] for j in positions], self.row_names)

    def rows_at(self, positions: np.ndarray) -> "LabelledMatrix":
        """Only these rows."""
        names = None if self.row_names is None else self.row_names[positions]
        return LabelledMatrix(self._indexable()[positions], self.labels, names)


def _is_sparse_frame(data: Any) -> bool:
    if not (hasattr(data, "iloc") and data.ndim == 2 and data.shape[1] and hasattr(data.iloc[:0, 0], "sparse")):
        return False
    return all(getattr(dtype, "fill_value", None) == 0 for dtype in data.dtypes)


def unwrapped(data: Any, layer: str | None = None) -> Any:
    """Such a container as a `LabelledMatrix`. Anything else passes through."""
    if isinstance(data, np.ndarray) and layer is None:
        return data
    if hasattr(type(data), "var_names") and hasattr(type(data), "obs_names"):
        layers = [name for name in getattr(data, "layers", ()) if name is not None]
        if (data.X is None) if layer is None else (layer not in layers):
            missing = "no X" if layer is None else f"no layer {layer!r}"
            raise ValueError(f"data has {missing}; its layers are {', '.join(map(repr, layers)) or 'none'}")
        require_distinct(list(data.var_names), "data", "; var_names_make_unique() mends that")
        return LabelledMatrix(data.X if layer is None else data.layers[layer], data.var_names, data.obs_names)
    if layer is not None:
        raise ValueError(f"layer applies to AnnData, not to {type(data).__name__}")
    if hasattr(type(data), "matrix_data") and hasattr(type(data), "ids"):
        import pandas as pd

        return LabelledMatrix(data.matrix_data.T, data.ids("observation"), pd.Index(data.ids("sample")))
    if hasattr(type(data), "compute_chunk_sizes") and np.isnan(data.shape).any():  # Dask, after a filter
        return data.copy().compute_chunk_sizes()
    if _is_sparse_frame(data):
        return LabelledMatrix(data.sparse.to_coo(), data.columns, data.index)
    return data
