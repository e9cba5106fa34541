"""Matrices that carry their labels apart: AnnData, BIOM tables and sparse DataFrames."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso._base.errors import warn

GENES = "Gene Expression"  # as Cell Ranger calls that type of feature


def require_distinct(labels: list[Hashable], name: str, advice: str = "") -> None:
    repeated = [label for label, count in Counter(labels).items() if count > 1]
    if repeated:
        raise ValueError(f"{name} has duplicate column names: {', '.join(map(repr, repeated[:10]))}{advice}")


@dataclass(frozen=True, eq=False, repr=False)
class LabelledMatrix:
    """Samples in rows, with a label for each column. It can be passed as ``data``, and stays sparse if it is.

    Parameters
    ----------
    values : array, sparse array, memory map or Dask array
        Of shape (n, p).
    labels : list
        One for each column.
    row_names : pandas Index, optional
        Messages name a sample by it.
    levels : dict, optional
        For each ordinal column, by label: the name of each of its values, in rising order.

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
    levels: dict[Hashable, dict[float, Any]] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        labels = self.labels.tolist() if hasattr(self.labels, "tolist") else list(self.labels)
        object.__setattr__(self, "labels", labels)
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

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        values = self.values.toarray() if sparse.issparse(self.values) else self.values
        return np.array(values, dtype, copy=copy)

    def __repr__(self) -> str:
        return "LabelledMatrix({} x {}, {})".format(*self.shape, type(self.values).__name__)

    def _indexable(self) -> Any:
        return sparse.csr_array(self.values) if sparse.issparse(self.values) else self.values

    def columns_at(self, positions: np.ndarray) -> "LabelledMatrix":
        """A new matrix with only the columns at these positions."""
        labels = [self.labels[j] for j in positions]
        levels = {label: self.levels[label] for label in labels if label in self.levels}
        return LabelledMatrix(self._indexable()[:, positions], labels, self.row_names, levels=levels)

    def rows_at(self, positions: np.ndarray) -> "LabelledMatrix":
        """A new matrix with only the rows at these positions."""
        names = None if self.row_names is None else self.row_names[positions]
        return LabelledMatrix(self._indexable()[positions], self.labels, names, levels=self.levels)


def _is_sparse_frame(data: Any) -> bool:
    """Whether it is a pandas DataFrame in which every column is sparse, with zero as its fill value."""
    if not hasattr(data, "iloc") or hasattr(data, "compute") or data.ndim != 2:
        return False
    if not (data.shape[1] and hasattr(data.iloc[:0, 0], "sparse")):
        return False
    return all(getattr(dtype, "fill_value", None) == 0 for dtype in data.dtypes)


def is_anndata(data: Any) -> bool:
    return hasattr(type(data), "var_names") and hasattr(type(data), "obs_names")


def is_biom_table(data: Any) -> bool:
    return hasattr(type(data), "matrix_data") and hasattr(type(data), "ids")


def matrix_of_anndata(data: Any, layer: str | None) -> LabelledMatrix:
    """The named layer of an AnnData, or else its X, with the names of its variables and its observations."""
    layers = [name for name in getattr(data, "layers", ()) if name is not None]
    listed = ", ".join(map(repr, layers)) or "none"
    if layer is None and data.X is None:
        raise ValueError(f"data has no X; its layers are {listed}")
    if layer is not None and layer not in layers:
        raise ValueError(f"data has no layer {layer!r}; its layers are {listed}")
    require_distinct(list(data.var_names), "data", "; var_names_make_unique() mends that")
    values = data.X if layer is None else data.layers[layer]
    return LabelledMatrix(values=values, labels=data.var_names, row_names=data.obs_names)


def _only_genes(data: Any) -> Any:
    """A 10x matrix may hold antibodies and sample tags beside its genes, on quite another scale."""
    types = data.var.get("feature_types")
    if types is None or not 0 < (types == GENES).sum() < len(types):
        return data
    others = ", ".join(sorted(set(map(str, types)) - {GENES}))
    warn(f"only the genes of data are variables, and not its {others}; drop var['feature_types'] to fit them all")
    return data[:, (types == GENES).to_numpy()]


def unwrapped(data: Any, layer: str | None = None) -> Any:
    """An AnnData, a BIOM table or a sparse DataFrame as a `LabelledMatrix`. Anything else passes through."""
    if isinstance(data, np.ndarray) and layer is None:
        return data
    if is_anndata(data):
        return matrix_of_anndata(_only_genes(data), layer)
    if layer is not None:
        raise ValueError(f"layer applies to AnnData, not to {type(data).__name__}")
    if is_biom_table(data):
        import pandas as pd

        return LabelledMatrix(data.matrix_data.T, data.ids("observation"), pd.Index(data.ids("sample")))
    if hasattr(type(data), "compute_chunk_sizes") and np.isnan(data.shape).any():  # Dask, after a filter
        return data.copy().compute_chunk_sizes()
    if _is_sparse_frame(data):
        return LabelledMatrix(data.sparse.to_coo(), data.columns, data.index)
    return data
