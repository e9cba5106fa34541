"""Rows that are read a block at a time: sparse matrices, memory maps, Dask arrays and large arrays."""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso._base.optional import optional_module
from hdglasso._base.resources import require_memory
from hdglasso._data.cleaning import as_float, with_quiet_gaps

ENTRIES_PER_BLOCK = 2**19
FEWEST_ROWS_PER_BLOCK = 512  # fewer would spend the time on adding up p x p products
LARGEST_HELD_DENSE = 2**26  # bytes


def is_elsewhere(values: Any) -> bool:
    """On a disk or a cluster, as memory maps and the arrays of Dask, HDF5 and Zarr are."""
    return isinstance(values, np.memmap) or hasattr(values, "chunks") or hasattr(values, "to_memory")


def suits_blocks(values: Any) -> bool:
    """Wide data do not: their dense form is smaller than S, which they can do without."""
    shape: Any = getattr(values, "shape", ())
    if len(shape) != 2 or hasattr(values, "columns") or np.ma.isMaskedArray(values) or not shape[0] > shape[1] > 0:
        return False
    is_large = 8 * shape[0] * shape[1] > LARGEST_HELD_DENSE
    return np.dtype(values.dtype).kind in "biuf" and (is_large or sparse.issparse(values) or is_elsewhere(values))


def _mapped(place: tuple[Any, ...], picked: np.ndarray | None) -> "RowBlocks":
    return RowBlocks(np.memmap(*place), picked)


def _reopened(file: str, name: str, picked: np.ndarray | None) -> "RowBlocks":
    """A matrix in an HDF5 file, as a backed AnnData has it: a dense one is a dataset, and a sparse one a group."""
    stored = optional_module("h5py").File(file, "r", locking=False)[name]
    is_dense = hasattr(stored, "shape")
    return RowBlocks(stored if is_dense else optional_module("anndata.io").sparse_dataset(stored), picked)


@dataclass(frozen=True, eq=False)
class RowBlocks:
    """The rows of `source` or, in any order and with repeats, those `picked`."""

    source: Any
    picked: np.ndarray | None = None

    @classmethod
    def of(cls, values: Any, *, private: bool = True) -> "RowBlocks":
        """What lies in memory is copied, in its own type, if later changes to it must not show."""
        if sparse.issparse(values):
            return cls(sparse.csr_array(values, copy=private))
        return cls(values if is_elsewhere(values) or not private else np.array(values, order="C"))

    def __reduce__(self) -> Any:
        """A whole memory map, or a matrix in an HDF5 file, travels to workers as its file's name."""
        source = self.source
        stored = getattr(source, "group", source)
        if type(stored).__module__.startswith("h5py"):
            return _reopened, (stored.file.filename, stored.name, self.picked)
        if not (isinstance(source, np.memmap) and isinstance(source.base, mmap.mmap) and source.mode != "c"):
            return RowBlocks, (source, self.picked)
        order = "C" if source.flags.c_contiguous else "F"
        return _mapped, ((source.filename, source.dtype, "r", source.offset, source.shape, order), self.picked)

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape[0] if self.picked is None else len(self.picked), self.source.shape[1]

    def take(self, rows: np.ndarray) -> "RowBlocks":
        return replace(self, picked=rows if self.picked is None else self.picked[rows])

    def shuffled(self, rng: np.random.Generator) -> "RowBlocks | None":
        """With each column in an order of its own; None if the rows are elsewhere."""
        if is_elsewhere(self.source):
            return None
        rows = self.source if self.picked is None else self.source[self.picked]
        if not sparse.issparse(rows):
            return RowBlocks(rng.permuted(rows, axis=0))
        columns = rows.tocsc()
        for first, end in pairwise(columns.indptr):
            columns.indices[first:end] = rng.choice(rows.shape[0], end - first, replace=False)
        return RowBlocks(columns.tocsr())

    def _bounds(self, step: int) -> list[int]:
        """Of what is read at once. Dask would compute a whole chunk for any part of it."""
        n, chunks = self.source.shape[0], getattr(self.source, "chunks", None)
        if chunks and isinstance(chunks[0], tuple):
            return [0, *np.cumsum(chunks[0]).tolist()]
        is_at_hand = isinstance(self.source, np.ndarray) or sparse.issparse(self.source)
        return [0, n] if is_at_hand else [*range(0, n, 8 * step), n]

    def _read(self, first: int, end: int) -> Any:
        part = self.source if sparse.issparse(self.source) else self.source[first:end]  # the first is read whole
        part = part.compute() if hasattr(part, "compute") else part
        return sparse.csr_array(part) if sparse.issparse(part) else np.asanyarray(part)  # which keeps a mask

    def blocks(self, *, keep_sparse: bool = False) -> Iterator[Any]:
        """Fresh float64 matrices, in the order of the source."""
        (n, p), source = self.source.shape, self.source
        per_row = 1 + source.nnz // n if keep_sparse and sparse.issparse(source) else p
        step, picked = max(FEWEST_ROWS_PER_BLOCK, ENTRIES_PER_BLOCK // per_row), self._sorted()
        for first, end in pairwise(self._bounds(step)):
            rows = picked[slice(*picked.searchsorted([first, end]))] - first
            part = self._read(first, end) if len(rows) else None
            for start in range(0, len(rows), step):
                block = part[rows[start : start + step]]  # type: ignore[index]
                if not sparse.issparse(block):
                    yield with_quiet_gaps(np.asarray(as_float(block)))
                    continue
                block = sparse.csr_array(
                    (with_quiet_gaps(as_float(block.data)), block.indices, block.indptr), block.shape
                )
                block.sum_duplicates()
                yield block if keep_sparse else block.toarray()

    def signature(self) -> np.ndarray:
        """Two sums of each column: of its sizes, and of its values under weights that differ from row to row."""
        sums = np.zeros((2, self.shape[1]))
        done = 0
        for block in self.blocks():
            block = np.nan_to_num(block, copy=False) / self.shape[0]
            sums[0] += np.abs(block).sum(axis=0)
            sums[1] += np.einsum("i,ij->j", np.cos(done + np.arange(len(block))), block)
            done += len(block)
        return sums

    def _sorted(self) -> np.ndarray:
        return np.arange(self.source.shape[0]) if self.picked is None else np.sort(self.picked)

    def dense(self, purpose: str) -> np.ndarray:
        require_memory(8.0 * self.shape[0] * self.shape[1], purpose)
        matrix, done = np.empty(self.shape), 0
        places = np.arange(len(matrix)) if self.picked is None else np.argsort(self.picked, kind="stable")
        for block in self.blocks():
            matrix[places[done : done + len(block)]] = block
            done += len(block)
        return matrix
